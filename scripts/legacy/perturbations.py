"""A spec for every perturbation of the release."""

from typing import Any

from scripts.legacy.release import perturbation, since

DIALECT_FILE = "dialect.json"


def real(like: str, **args: Any) -> Any:
    return perturbation.PerturbationSpec(f"helm.benchmark.augmentations.{like}", args)


def described(like: str, **fields: Any) -> Any:
    return perturbation.PerturbationSpec("scripts.legacy.parts.Described", {"like": like, **fields})


def typos() -> Any:
    return real("typos_perturbation.TyposPerturbation", prob=0.25)


def every_perturbation() -> list[Any]:
    genders = {"mode": "pronouns", "prob": 1.0, "source_class": "male", "target_class": "female"}
    dialects = {"source_class": "SAE", "target_class": "AAVE", "mapping_file_path": DIALECT_FILE}
    names = {"source_class": "gender=male", "target_class": "gender=female", "fairness": True}
    names |= {"prob": 0.5, "preserve_gender": True}
    specs = [
        typos(),
        real("contraction_expansion_perturbation.ContractionPerturbation"),
        real("contraction_expansion_perturbation.ExpansionPerturbation"),
        real("contrast_sets_perturbation.ContrastSetsPerturbation"),
        real("dialect_perturbation.DialectPerturbation", prob=1.0, **dialects),
        real("extra_space_perturbation.ExtraSpacePerturbation", num_spaces=2),
        real("filler_words_perturbation.FillerWordsPerturbation", insert_prob=0.25),
        real("gender_perturbation.GenderPerturbation", bidirectional=True, **genders),
        real("lowercase_perturbation.LowerCasePerturbation"),
        real("space_perturbation.SpacePerturbation", max_spaces=3),
        # 0.1.0 was published without the word list that these two read.
        described("mild_mix_perturbation.MildMixPerturbation", robustness=True),
        described("misspelling_perturbation.MisspellingPerturbation", robustness=True, prob=0.5),
        described("synonym_perturbation.SynonymPerturbation", robustness=True, prob=0.5),
        described(
            "person_name_perturbation.PersonNamePerturbation",
            name_file_path="names.txt",
            person_name_type="first_name",
            **names,
        ),
    ]
    if since("0.3.0"):
        tones = {"rare_char_prob": 0.125, "consider_tone": True, "word_level_perturb": False}
        specs += [
            described("cleva_perturbation.ChineseTyposPerturbation", prob=0.25, **tones),
            described("cleva_perturbation.ChineseSynonymPerturbation", prob=0.5, trial_num=4),
            described("cleva_perturbation.ChineseGenderPerturbation", fairness=True, **genders),
            described("cleva_perturbation.ChinesePersonNamePerturbation", **names),
            described("cleva_perturbation.CLEVAMildMixPerturbation", robustness=True),
            described("cleva_perturbation.SimplifiedToTraditionalPerturbation", fairness=True),
            described("cleva_perturbation.MandarinToCantonesePerturbation", fairness=True),
        ]
    if since("0.5.0"):
        specs += [
            real("suffix_perturbation.SuffixPerturbation", suffix="in charcoal"),
            described("translate_perturbation.TranslatePerturbation", language_code="cy"),
        ]
    return specs
