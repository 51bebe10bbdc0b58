"""Perturbation descriptions. The ``name`` in a file picks the class.

HELM's reader drops some of these parameters and its writer then leaves them out, so an absent
one is None here rather than HELM's default, which would be a value that nobody chose.
"""

from typing import Optional

from compat.model.record import Record, record


@record
class PerturbationDescription(Record):
    name: str
    robustness: bool = False
    fairness: bool = False
    computed_on: str = "perturbed"
    seed: Optional[int] = None


@record
class ProbabilityDescription(PerturbationDescription):
    prob: Optional[float] = None


@record
class DialectDescription(ProbabilityDescription):
    source_class: Optional[str] = None
    target_class: Optional[str] = None
    mapping_file_path: Optional[str] = None


@record
class PersonNameDescription(ProbabilityDescription):
    source_class: Optional[str] = None
    target_class: Optional[str] = None
    name_file_path: Optional[str] = None
    person_name_type: Optional[str] = None
    preserve_gender: Optional[bool] = None


@record
class GenderDescription(PerturbationDescription):
    mode: Optional[str] = None
    prob: Optional[float] = None
    source_class: Optional[str] = None
    target_class: Optional[str] = None
    bidirectional: Optional[bool] = None


@record
class ChineseSynonymDescription(ProbabilityDescription):
    trial_num: Optional[int] = None


@record
class ChineseTyposDescription(ProbabilityDescription):
    rare_char_prob: Optional[float] = None
    consider_tone: Optional[bool] = None
    word_level_perturb: Optional[bool] = None


@record
class ExtraSpaceDescription(PerturbationDescription):
    num_spaces: Optional[int] = None


@record
class SpaceDescription(PerturbationDescription):
    max_spaces: Optional[int] = None


@record
class FillerWordsDescription(PerturbationDescription):
    insert_prob: Optional[float] = None


@record
class SuffixDescription(PerturbationDescription):
    suffix: Optional[str] = None


@record
class TranslateDescription(PerturbationDescription):
    language_code: Optional[str] = None


DESCRIPTION_CLASSES: dict[str, type[PerturbationDescription]] = {
    "chinese_gender": GenderDescription,
    "chinese_person_name": PersonNameDescription,
    "chinese_synonym": ChineseSynonymDescription,
    "chinese_typos": ChineseTyposDescription,
    "dialect": DialectDescription,
    "extra_space": ExtraSpaceDescription,
    "filler_words": FillerWordsDescription,
    "gender": GenderDescription,
    "misspellings": ProbabilityDescription,
    "person_name": PersonNameDescription,
    "space": SpaceDescription,
    "style": SuffixDescription,
    "synonym": ProbabilityDescription,
    "translate": TranslateDescription,
    "typos": ProbabilityDescription,
    # The names before August 2022.
    "SynonymPerturbation": ProbabilityDescription,
    "TyposPerturbation": ProbabilityDescription,
}
