"""Keeps subclasses of ``Instance``, ``Input``, ``Reference`` and ``Output``, called parts here.

They survive perturbations, HELM's codec and ``--cache-instances``, as do the subclasses that
describe perturbations. The cache holds an outline of an instance's classes, under a key that stock
HELM ignores. Reading imports nothing: it finds a class among the loaded modules, or makes one.
"""

import copy
import dataclasses
import enum
import json
import keyword
import sys
from collections.abc import Iterator
from functools import cache, cached_property, partial, reduce, wraps
from types import SimpleNamespace
from typing import Any

from compat.errors import CompatError
from compat.helm.messages import log_warning
from compat.paths import Keys, json_path

_OUTLINE_KEY = "helm_compat_classes"
_OUTLINE_FORMAT = 1
_CLASSES_ARE_LOST = (
    "These cached instances were written without their subclasses, so they come back with their "
    "fields only. To get the classes, delete the scenario's folder in scenario_instances."
)
_warn_once = cache(log_warning)
# One class for each set of fields, so that equal objects in two files compare equal.
_STAND_IN_CLASSES: dict[tuple[type, frozenset[str]], Any] = {}


def base_classes() -> tuple[Any, ...]:
    """HELM's four classes. Each comes before the classes that hold it."""
    from helm.benchmark.scenarios.scenario import Input, Instance, Output, Reference

    return Input, Output, Reference, Instance


@cache
def _base_of(cls: Any) -> Any:
    return next((base for base in base_classes() if issubclass(cls, base)), None)


@cache
def _added_names(cls: Any) -> list[str]:
    base = _base_of(cls)
    fields = dataclasses.fields(cls) if base else ()
    return [field.name for field in fields if field.name not in base.__dataclass_fields__]


def added_fields(part: Any) -> dict[str, Any]:
    """The fields that the part's class adds to HELM's, without those that are None."""
    values = {name: getattr(part, name) for name in _added_names(part.__class__)}
    return {name: value for name, value in values.items() if value is not None}


def _is_subclassed(part: Any) -> bool:
    """Whether the part is of a subclass, other than one of HELM's own that adds no field."""
    cls = part.__class__
    return bool(_base_of(cls) and (_added_names(cls) or not cls.__module__.startswith("helm.")))


def parts_of(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """An instance and the parts inside it, each with its place."""
    if isinstance(value, (list, tuple)):
        for index, item in enumerate(value):
            yield from parts_of(item, (*keys, index))
    elif base := _base_of(value.__class__):
        yield keys, value
        for name in base.__dataclass_fields__:
            yield from parts_of(getattr(value, name), (*keys, name))


def _unsaved_attributes(obj: Any) -> list[str]:
    """Attributes that are no dataclass field, and that HELM therefore writes to no file."""
    names = getattr(obj, "__dict__", {}).keys() - obj.__dataclass_fields__.keys()
    return sorted(name for name in names if not _is_cached(obj, name))


def _is_cached(obj: Any, name: str) -> bool:
    return isinstance(getattr(obj.__class__, name, None), cached_property)


def check_parts(instances: list[Any]) -> None:
    """Refuse a field that JSON cannot hold, and warn of an attribute that no file will have."""
    from helm.common.general import asdict_without_nones

    unsaved = set()
    for instance in instances:
        for keys, part in parts_of(instance):
            if not _is_subclassed(part):
                continue
            unsaved |= {f"{type(part).__name__}.{name}" for name in _unsaved_attributes(part)}
            written = asdict_without_nones(part) if added_fields(part) else {}
            for name in added_fields(part):
                try:
                    json.dumps(written[name])
                except (TypeError, ValueError) as error:
                    place = json_path((*keys, name)).removeprefix("$.")
                    raise CompatError(
                        f"{place} of instance {instance.id} cannot be written as JSON ({error}); "
                        "use text, numbers, lists, dicts and dataclasses"
                    ) from None
    if unsaved:
        log_warning(
            f"{', '.join(sorted(unsaved))} will be in no file, because HELM writes only dataclass "
            "fields. Declare them as fields, and put @dataclass(frozen=True) above the class."
        )


def with_unknown_keys(part: Any, raw: dict[str, Any]) -> Any:
    """The part that was read from ``raw``, with an attribute for each key that it lacks."""
    unknown = {key: value for key, value in raw.items() if key not in part.__dataclass_fields__}
    for key in [key for key in unknown if not _is_field_name(key)]:
        _warn_once(
            f"The key {key!r} of an {type(part).__name__} is left out, since no "
            "attribute can have that name"
        )
        del unknown[key]
    return stand_in(type(part), _field_values(part) | unknown) if unknown else part


def keep_in_perturbations(perturbation_class: Any) -> Any:
    """Wrap ``apply`` in every perturbation, including those that are yet to be defined."""

    def wrap(cls: Any) -> None:
        if "apply" in vars(cls):
            cls.apply = _keeping_classes(cls.apply)

    def on_subclass(cls: Any, /, **options: Any) -> None:
        super(perturbation_class, cls).__init_subclass__(**options)
        wrap(cls)

    for child in descendants(perturbation_class):
        wrap(child)
    perturbation_class.__init_subclass__ = classmethod(on_subclass)
    return perturbation_class


def _keeping_classes(apply: Any) -> Any:
    @wraps(apply)
    def apply_and_restore(perturbation: Any, instance: Any, *args: Any, **kwargs: Any) -> Any:
        perturbed = apply(perturbation, instance, *args, **kwargs)
        if not any(_is_subclassed(part) for _, part in parts_of(instance)):
            return perturbed
        # Parts that the instance already had, such as a contrast set's input, stay as they are.
        return _restored(instance, perturbed, {id(part) for _, part in parts_of(instance)})

    return apply_and_restore


def _restored(original: Any, perturbed: Any, untouched: set[int]) -> Any:
    """``perturbed``, with the class and the added fields that it lost from ``original``."""
    if isinstance(original, list) and isinstance(perturbed, list):
        if [part.tags for part in original] != [part.tags for part in perturbed]:
            return perturbed  # These are other references, or in another order.
        return [_restored(*pair, untouched) for pair in zip(original, perturbed, strict=True)]
    base = _base_of(original.__class__)
    if base is None or not isinstance(perturbed, base) or id(perturbed) in untouched:
        return perturbed
    restored = copy.copy(
        original if type(perturbed) is base and _is_subclassed(original) else perturbed
    )
    for name in [name for name in vars(restored) if _is_cached(restored, name)]:
        del vars(restored)[name]  # It was computed from the text before the perturbation.
    for name in base.__dataclass_fields__:
        value = getattr(perturbed, name)
        if name in ("input", "references", "output"):
            value = _restored(getattr(original, name), value, untouched)
        object.__setattr__(restored, name, value)
    return restored


def _is_field_name(key: str) -> bool:
    return key.isidentifier() and not keyword.iskeyword(key) and not key.startswith("__")


def stand_in(base: Any, values: dict[str, Any]) -> Any:
    """An object of a subclass of ``base`` that has a field for each of ``values``."""
    extra = [key for key in values if key not in base.__dataclass_fields__]
    key = (base, frozenset(extra))
    if key not in _STAND_IN_CLASSES:
        # Of two threads, the first one's class is kept.
        _STAND_IN_CLASSES.setdefault(key, _subclass(base, extra))
    return _STAND_IN_CLASSES[key](**values)


def _subclass(base: Any, extra: list[str]) -> Any:
    return dataclasses.make_dataclass(
        f"Extended{base.__name__}",
        # The values may be lists, and HELM uses some of these objects as dictionary keys.
        [(key, Any, dataclasses.field(default=None, hash=False, kw_only=True)) for key in extra],
        bases=(base,),
        frozen=True,
        eq=base.__dataclass_params__.eq,
        namespace={"__reduce__": lambda self: (stand_in, (base, _field_values(self)))},
    )


def _field_values(obj: Any) -> dict[str, Any]:
    return {field.name: getattr(obj, field.name) for field in dataclasses.fields(obj)}


class UnusableCacheError(Exception):
    """The cache cannot give the instances back as they were, so the scenario must make them."""


def add_outline(instance: Any, raw: dict[str, Any]) -> None:
    if any(_is_subclassed(part) for _, part in parts_of(instance)):
        raw[_OUTLINE_KEY] = {"format": _OUTLINE_FORMAT, "outline": _outline(instance)}


def _outline(value: Any) -> dict[str, Any]:
    """The Python types within a value, which its JSON loses. It is empty for plain JSON."""
    cls = type(value)
    name = f"{cls.__module__}:{cls.__qualname__}"
    if dataclasses.is_dataclass(value):
        if _unsaved_attributes(value):
            return {"unsaved": name}
        fields = list(value.__dataclass_fields__)
        return {"dataclass": name, "fields": fields} | _inner(_field_values(value).items())
    if isinstance(value, enum.Enum):
        return {"enum": name}
    if cls in (list, tuple):
        return ({"tuple": True} if cls is tuple else {}) | _inner(enumerate(value))
    if cls is dict and all(type(key) is str for key in value):
        return _inner(value.items())
    return {"unsaved": name} if isinstance(value, (dict, list, tuple)) else {}


def _inner(children: Any) -> dict[str, Any]:
    inner = {str(key): outline for key, child in children if (outline := _outline(child))}
    return {"inner": inner} if inner else {}


def _rebuild(raw: Any, outline: dict[str, Any]) -> Any:
    if "unsaved" in outline:
        raise UnusableCacheError(f"JSON cannot hold all of a {outline['unsaved']} object")
    if "enum" in outline:
        return _loaded_class(outline["enum"], lambda cls: issubclass(cls, enum.Enum))(raw)
    inner = outline.get("inner", {})
    if isinstance(raw, list):
        items = [_rebuild(item, inner.get(str(index), {})) for index, item in enumerate(raw)]
        return tuple(items) if outline.get("tuple") else items
    if not (outline and isinstance(raw, dict)):
        return raw
    values = {key: _rebuild(value, inner.get(key, {})) for key, value in raw.items()}
    if "dataclass" not in outline:
        return values
    cls = _loaded_class(outline["dataclass"], dataclasses.is_dataclass)
    if not set(cls.__dataclass_fields__) == set(outline["fields"]) >= values.keys():
        raise UnusableCacheError(f"the fields of {outline['dataclass']} have changed")
    # A constructor may take other arguments than the fields. HELM writes no field that is None.
    obj = object.__new__(cls)
    for field in dataclasses.fields(cls):
        object.__setattr__(obj, field.name, values.get(field.name))
    return obj


def _loaded_class(name: str, is_expected_kind: Any) -> Any:
    module, _, path = name.partition(":")
    cls = reduce(
        lambda owner, key: getattr(owner, "__dict__", {}).get(key),
        path.split("."),
        sys.modules.get(module),
    )
    if not (isinstance(cls, type) and is_expected_kind(cls)):
        raise UnusableCacheError(f"the scenario's module does not define or import {name}")
    return cls


def read_with_classes(dacite: Any) -> Any:
    from helm.benchmark.augmentations.perturbation_description import PerturbationDescription

    def without_outline(cls: Any, raw: dict[str, Any]) -> Any:
        # Hook only the classes that `cls` can hold, since a hook for `cls` would call itself.
        inner = base_classes()[: base_classes().index(cls)]
        hooks = {base: partial(without_outline, base) for base in inner}
        config = dacite.Config(type_hooks=hooks | {PerturbationDescription: read_description})
        return with_unknown_keys(dacite.from_dict(cls, raw, config), raw)

    def from_dict(cls: Any, raw: Any, *args: Any, **kwargs: Any) -> Any:
        if cls not in base_classes():
            return dacite.from_dict(cls, raw, *args, **kwargs)
        if (classes := raw.pop(_OUTLINE_KEY, None)) is None:
            instance = without_outline(cls, raw)
            if any(_is_subclassed(part) for _, part in parts_of(instance)):
                _warn_once(_CLASSES_ARE_LOST)
            return instance
        if classes.get("format") != _OUTLINE_FORMAT:
            raise UnusableCacheError("a later version of helm-compat wrote it")
        return _rebuild(raw, classes["outline"])

    return SimpleNamespace(**vars(dacite) | {"from_dict": from_dict})


def read_description(raw: dict[str, Any]) -> Any:
    """Build a ``PerturbationDescription`` that holds every key. Nothing is imported for it."""
    from helm.benchmark.augmentations.perturbation_description import PerturbationDescription

    present = {key: value for key, value in raw.items() if value is not None}
    extra = frozenset(present.keys() - PerturbationDescription.__dataclass_fields__.keys())
    if not extra:
        return PerturbationDescription(**present)
    for name in extra:
        if not _is_field_name(name):
            raise CompatError("HELM cannot hold a field of this name", keys=("perturbation", name))
    cls = _declared_description(raw["name"], extra)
    return cls(**present) if cls else stand_in(PerturbationDescription, present)


@cache
def _declared_description(name: str, extra: frozenset[str]) -> Any:
    """The ``Description`` of a loaded perturbation of this name that adds just these fields.

    The first answer is kept, so that two files give one class whatever is imported between them.
    """
    from helm.benchmark.augmentations.perturbation import Perturbation
    from helm.benchmark.augmentations.perturbation_description import PerturbationDescription

    declared = (
        cls.Description
        for cls in descendants(Perturbation)
        if getattr(cls, "name", None) == name and hasattr(cls, "Description")
    )
    return next((cls for cls in declared if _fits(cls, PerturbationDescription, extra)), None)


def descendants(cls: Any) -> list[Any]:
    """The classes that are derived from ``cls`` so far."""
    found = (member for child in cls.__subclasses__() for member in (child, *descendants(child)))
    return list(dict.fromkeys(found))


def _fits(cls: Any, base: Any, extra: frozenset[str]) -> bool:
    """Whether the class holds these keys without inventing a value or turning a list to a tuple."""
    own = [
        field for field in dataclasses.fields(cls) if field.name not in base.__dataclass_fields__
    ]
    scalars = {field.name for field in own if field.type in (str, int, float, bool)}
    return extra == scalars and len(own) == len(scalars)
