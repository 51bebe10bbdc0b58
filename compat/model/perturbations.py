"""Perturbation descriptions. The ``name`` in a file picks the class.

HELM's reader drops some of these parameters and its writer then leaves them out, so an absent
one is None here rather than HELM's default, which would be a value that nobody chose.
"""

from dataclasses import field, fields
from typing import TYPE_CHECKING, Any, Optional

from compat.model.record import Record, record


@record
class PerturbationDescription(Record):
    """How an instance was perturbed. A parameter that it lacks, such as ``prob``, is None."""

    name: str
    robustness: bool = False
    fairness: bool = False
    computed_on: str = "perturbed"
    seed: Optional[int] = None

    if TYPE_CHECKING:
        prob: Optional[float] = field(init=False, default=None)
        insert_prob: Optional[float] = field(init=False, default=None)
        rare_char_prob: Optional[float] = field(init=False, default=None)
        max_spaces: Optional[int] = field(init=False, default=None)
        num_spaces: Optional[int] = field(init=False, default=None)
        trial_num: Optional[int] = field(init=False, default=None)
        bidirectional: Optional[bool] = field(init=False, default=None)
        consider_tone: Optional[bool] = field(init=False, default=None)
        preserve_gender: Optional[bool] = field(init=False, default=None)
        word_level_perturb: Optional[bool] = field(init=False, default=None)
        language_code: Optional[str] = field(init=False, default=None)
        mapping_file_path: Optional[str] = field(init=False, default=None)
        mode: Optional[str] = field(init=False, default=None)
        name_file_path: Optional[str] = field(init=False, default=None)
        person_name_type: Optional[str] = field(init=False, default=None)
        source_class: Optional[str] = field(init=False, default=None)
        suffix: Optional[str] = field(init=False, default=None)
        target_class: Optional[str] = field(init=False, default=None)
    else:

        def __getattr__(self, name):
            if name not in _PARAMETERS:
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return self.unknown_fields.get(name)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PerturbationDescription):
            return NotImplemented
        return Record.__eq__(self._as_read(), other._as_read()) is True

    def __hash__(self) -> int:
        return Record.__hash__(self._as_read())

    def _as_read(self) -> "PerturbationDescription":
        """The same values in the class that the name picks, as a round trip gives them."""
        cls = DESCRIPTION_CLASSES.get(self.name, PerturbationDescription)
        if type(self) is cls:
            return self
        pairs = ((field.name, getattr(self, field.name)) for field in fields(self))
        values: dict[str, Any] = {name: value for name, value in pairs if value is not None}
        values |= values.pop("unknown_fields")
        declared = {
            field.name: values.pop(field.name) for field in fields(cls) if field.name in values
        }
        return cls(**declared, unknown_fields=values)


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
_PARAMETERS = {
    field.name for cls in DESCRIPTION_CLASSES.values() for field in fields(cls)
} - PerturbationDescription.__dataclass_fields__.keys()
