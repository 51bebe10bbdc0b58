"""Subclasses of ``Instance``, ``Input``, ``Reference`` and ``Output``, called parts here."""

import copy
import dataclasses
import json
from collections.abc import Iterator
from functools import cache, cached_property, wraps
from typing import Any

from compat.errors import CompatError
from compat.helm.objects.stand_ins import field_values, is_field_name, stand_in
from compat.paths import Keys, json_path


def base_classes() -> tuple[Any, ...]:
    """Each comes before the classes that hold it."""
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


def is_custom(part: Any) -> bool:
    """HELM's own subclasses with no fields, such as ``PassageQuestionInput``, stay as in stock."""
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


def unsaved_attributes(obj: Any) -> list[str]:
    """Attributes that are no dataclass field, and that HELM therefore writes to no file."""
    names = getattr(obj, "__dict__", {}).keys() - obj.__dataclass_fields__.keys()
    return sorted(name for name in names if not _is_cached(obj, name))


def _is_cached(obj: Any, name: str) -> bool:
    return isinstance(getattr(obj.__class__, name, None), cached_property)


def check_parts(instances: list[Any]) -> None:
    """Say what will not reach the files, before the model is called."""
    from helm.common.general import asdict_without_nones
    from helm.common.hierarchical_logger import hwarn

    unsaved = set()
    for instance in instances:
        for keys, part in parts_of(instance):
            if not is_custom(part):
                continue
            unsaved |= {f"{type(part).__name__}.{name}" for name in unsaved_attributes(part)}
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
        hwarn(
            f"{', '.join(sorted(unsaved))} will be in no file, because HELM writes only dataclass "
            "fields. Declare them as fields, and put @dataclass(frozen=True) above the class."
        )


def with_unknown_keys(part: Any, raw: dict[str, Any]) -> Any:
    """The part that was read from ``raw``, with an attribute for each key that it lacks."""
    unknown = {key: value for key, value in raw.items() if key not in part.__dataclass_fields__}
    for key in [key for key in unknown if not is_field_name(key)]:
        _warn_of_key(type(part).__name__, key)
        del unknown[key]
    return stand_in(type(part), field_values(part) | unknown) if unknown else part


@cache
def _warn_of_key(class_name: str, key: str) -> None:
    from helm.common.hierarchical_logger import hwarn

    hwarn(f"The key {key!r} of an {class_name} is left out, since no attribute can have that name")


def keep_in_perturbations(perturbation_class: Any) -> Any:
    """Wrap ``apply`` in every perturbation, including those that are yet to be defined."""

    def wrap(cls: Any) -> None:
        if "apply" in vars(cls):
            cls.apply = _keeping_classes(cls.apply)
        for child in cls.__subclasses__():
            wrap(child)

    def on_subclass(cls: Any, /, **options: Any) -> None:
        super(perturbation_class, cls).__init_subclass__(**options)
        wrap(cls)

    for child in perturbation_class.__subclasses__():
        wrap(child)
    perturbation_class.__init_subclass__ = classmethod(on_subclass)
    return perturbation_class


def _keeping_classes(apply: Any) -> Any:
    @wraps(apply)
    def apply_and_restore(perturbation: Any, instance: Any, *args: Any, **kwargs: Any) -> Any:
        perturbed = apply(perturbation, instance, *args, **kwargs)
        if not any(is_custom(part) for _, part in parts_of(instance)):
            return perturbed
        # A contrast set's input is the scenario's own, and the original's fields are not its.
        return _restored(instance, perturbed, {id(part) for _, part in parts_of(instance)})

    return apply_and_restore


def _restored(original: Any, perturbed: Any, untouched: set[int]) -> Any:
    """``perturbed``, with the class and the added fields that it lost from ``original``."""
    if isinstance(original, list) and isinstance(perturbed, list):
        if [each.tags for each in original] != [each.tags for each in perturbed]:
            return perturbed  # These are other references, or in another order.
        return [_restored(*pair, untouched) for pair in zip(original, perturbed, strict=True)]
    base = _base_of(original.__class__)
    if base is None or not isinstance(perturbed, base) or id(perturbed) in untouched:
        return perturbed
    restored = copy.copy(original if type(perturbed) is base and is_custom(original) else perturbed)
    for name in [name for name in vars(restored) if _is_cached(restored, name)]:
        del vars(restored)[name]  # It was computed from the text before the perturbation.
    for name in base.__dataclass_fields__:
        value = getattr(perturbed, name)
        if name in ("input", "references", "output"):
            value = _restored(getattr(original, name), value, untouched)
        object.__setattr__(restored, name, value)
    return restored
