"""Keeps the fields of perturbations that HELM's readers do not know, such as ``language_code``."""

import dataclasses
from collections.abc import Iterator
from functools import wraps
from typing import Any

from compat.errors import CompatError
from compat.helm.objects.stand_ins import is_field_name, stand_in

# One class for each name and set of keys, so that equal descriptions in two files compare equal.
_CLASSES: dict[tuple[str, frozenset[str]], Any] = {}


def read_description(raw: dict[str, Any]) -> Any:
    """Build a ``PerturbationDescription`` that holds every key. Nothing is imported for it."""
    from helm.benchmark.augmentations.perturbation import Perturbation
    from helm.benchmark.augmentations.perturbation_description import PerturbationDescription

    present = {key: value for key, value in raw.items() if value is not None}
    extra = frozenset(present.keys() - PerturbationDescription.__dataclass_fields__.keys())
    if not extra:
        return PerturbationDescription(**present)
    for name in extra:
        if not is_field_name(name):
            raise CompatError("HELM cannot hold a field of this name", keys=("perturbation", name))
    key = (raw["name"], extra)
    if key not in _CLASSES:
        declared = (
            cls.Description
            for cls in _subclasses(Perturbation)
            if getattr(cls, "name", None) == raw["name"] and hasattr(cls, "Description")
        )
        fitting = (cls for cls in declared if _fits(cls, PerturbationDescription, extra))
        _CLASSES.setdefault(key, next(fitting, None))
    cls = _CLASSES[key]
    return cls(**present) if cls else stand_in(PerturbationDescription, present)


def _subclasses(cls: Any) -> Iterator[Any]:
    for child in cls.__subclasses__():
        yield child
        yield from _subclasses(child)


def _fits(cls: Any, base: Any, extra: frozenset[str]) -> bool:
    """Whether the class holds these keys without inventing a value or turning a list to a tuple."""
    own = [
        field for field in dataclasses.fields(cls) if field.name not in base.__dataclass_fields__
    ]
    scalars = {field.name for field in own if field.type in (str, int, float, bool)}
    return extra == scalars and len(own) == len(scalars)


def merge_in_cells(get_unique_stat: Any) -> Any:
    from helm.benchmark.augmentations.perturbation_description import PerturbationDescription
    from helm.common.codec import PERTURBATION_NAME_TO_DESCRIPTION

    def as_stock_reads_it(stat: Any) -> Any:
        full = stat.name.perturbation
        if full is None:
            return stat
        cls = PERTURBATION_NAME_TO_DESCRIPTION.get(full.name, PerturbationDescription)
        known = {key: value for key, value in vars(full).items() if key in cls.__dataclass_fields__}
        name = dataclasses.replace(stat.name, perturbation=cls(**known))
        return dataclasses.replace(stat, name=name)

    @wraps(get_unique_stat)
    def get(stats: list[Any], matcher: Any) -> Any:
        if matcher.perturbation_name is not None:
            stats = [as_stock_reads_it(stat) for stat in stats]
        return get_unique_stat(stats, matcher)

    return get
