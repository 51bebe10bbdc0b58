"""Adds the new fields to HELM's dataclasses and to its codec.

The classes are changed in place, since other modules may already hold them.
"""

import dataclasses
import inspect
import math
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, Dict, Optional  # noqa: UP035

from compat.errors import CompatError, mismatch
from compat.helm import subclasses
from compat.paths import flatten
from compat.values import check_args, check_data, copy_json, identical, parse_args_text

# HELM's codec omits a None only from fields that are declared with `typing.Optional`.
_JSON_OBJECT: Any = Optional[Dict[str, Any]]  # noqa: UP006, UP045
_TEXT: Any = Optional[str]  # noqa: UP045


def add_data(instance_class: Any) -> Any:
    _add_field(instance_class, "data", _JSON_OBJECT, check_data)
    _clear_converter_caches()
    return instance_class


def add_args(spec_class: Any) -> Any:
    _add_field(spec_class, "args", _JSON_OBJECT, check_finite_args)
    _add_field(spec_class, "behaves_like", _TEXT, _check_behaves_like)
    for cls in _family(spec_class):
        if "__eq__" in vars(cls):
            cls.__eq__ = _comparing_args(cls.__eq__)
    _clear_converter_caches()
    return spec_class


def check_finite_args(args: Any) -> None:
    check_args(args)
    for path, leaf in flatten(args).items():
        if isinstance(leaf, float) and not math.isfinite(leaf):
            reason = f"{path} is {leaf}, which browsers refuse in JSON; use a string or None"
            raise CompatError(reason, keys=("args",))


def _check_behaves_like(method: Any) -> None:
    if method is not None and not isinstance(method, str):
        raise mismatch("the name of a built-in method", method).within("behaves_like")


class _CheckedField:
    """Checks and copies each value, so that ``replace`` gives every copy a dict of its own.

    Unlike ``__post_init__``, a subclass cannot displace it by accident.
    """

    def __init__(self, name: str, check: Callable[[Any], None]) -> None:
        self._name = name
        self._check = check

    def __get__(self, obj: Any, cls: Any = None) -> Any:
        # Objects made before the field was added have no entry.
        return None if obj is None else vars(obj).get(self._name)

    def __set__(self, obj: Any, value: Any) -> None:
        self._check(value)
        vars(obj)[self._name] = copy_json(value)


def _add_field(base: Any, name: str, annotation: Any, check: Callable[[Any], None]) -> None:
    if name in base.__dataclass_fields__:
        raise CompatError(
            f"this HELM has its own {base.__name__}.{name}; run `helm-compat disable` to use it"
        )
    # Keyword-only, so that the positional arguments of subclasses stay where they are.
    declaration = dataclasses.field(default=None, hash=False, kw_only=True)
    (field,) = dataclasses.fields(
        dataclasses.make_dataclass("_", [(name, annotation, declaration)])
    )
    base.__annotations__[name] = annotation
    setattr(base, name, _CheckedField(name, check))
    for cls in _family(base):
        if name in cls.__dataclass_fields__:
            continue
        cls.__dataclass_fields__[name] = field
        cls.__init__ = _accepting(name, cls.__init__)
        if "__repr__" in vars(cls):
            cls.__repr__ = _showing(name, cls.__repr__)


def _family(base: Any) -> list[Any]:
    """The class and the dataclasses derived from it so far, which copied its fields."""
    family = [base, *subclasses.descendants(base)]
    return [cls for cls in family if "__dataclass_fields__" in vars(cls)]


def _accepting(name: str, init: Any) -> Any:
    @wraps(init)
    def accept(self: Any, /, *args: Any, **kwargs: Any) -> None:
        # Set first for `__post_init__`, and again because a parent's `__init__` resets it.
        value = kwargs.pop(name, None)
        object.__setattr__(self, name, value)
        init(self, *args, **kwargs)
        if value is not None and getattr(self, name) is None:
            object.__setattr__(self, name, value)

    signature = inspect.signature(init)
    if name in signature.parameters:
        return init
    added = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
    parameters = sorted(
        [*signature.parameters.values(), added], key=lambda parameter: parameter.kind
    )
    vars(accept)["__signature__"] = signature.replace(parameters=parameters)
    return accept


def _showing(name: str, to_text: Any) -> Any:
    def show(self: Any) -> Any:
        text, value = to_text(self), getattr(self, name)
        return text if value is None else f"{text.removesuffix(')')}, {name}={value!r})"

    return show


def _comparing_args(equal: Any) -> Any:
    def compare(self: Any, other: Any) -> Any:
        verdict = equal(self, other)
        if verdict is not True:
            return verdict
        return self.behaves_like == other.behaves_like and identical(self.args, other.args)

    return compare


def _clear_converter_caches() -> None:
    """Make cattrs and dacite forget the classes, or they go on dropping the new fields."""
    if cattrs := sys.modules.get("cattrs"):
        # Registering any hook is the public way to empty the caches.
        cattrs.global_converter.register_structure_hook_func(lambda _: False, None)
        cattrs.global_converter.register_unstructure_hook_func(lambda _: False, None)
    # dacite's own `clear_cache` misses the functions that were cached at import.
    for name, module in list(sys.modules.items()):
        if name.startswith("dacite."):
            for member in vars(module).values():
                if hasattr(member, "cache_clear"):
                    member.cache_clear()


def rebuild_converter(stale_converter: Any) -> Any:
    """HELM's cattrs converter, made to keep the new fields and the fields of subclasses."""
    from helm.benchmark.adaptation.adapter_spec import AdapterSpec
    from helm.benchmark.augmentations.perturbation_description import PerturbationDescription
    from helm.common import codec

    # A new hook would displace HELM's handling of None, so each hands over to a second converter.
    converter, stock = codec._build_converter(), codec._build_converter()

    def read_adapter_spec(raw: dict[str, Any], cls: Any) -> Any:
        for key in ("class_name", "custom_adapter_spec"):
            if raw.get(key) is not None:
                reason = "HELM would drop this key; run `helm-compat migrate` on the run first"
                raise CompatError(reason, keys=("adapter_spec", key))
        if isinstance(raw.get("args"), str):
            raw = {**raw, "args": parse_args_text(raw["args"])}
        return stock.structure(raw, cls)

    def read_perturbation(raw: dict[str, Any], cls: Any) -> Any:
        known = codec.PERTURBATION_NAME_TO_DESCRIPTION.get(raw["name"], PerturbationDescription)
        if raw.keys() <= known.__dataclass_fields__.keys():
            return stock.structure(raw, cls)
        return subclasses.read_description(raw)

    converter.register_structure_hook(AdapterSpec, read_adapter_spec)
    converter.register_structure_hook(PerturbationDescription, read_perturbation)
    for base in subclasses.base_classes():
        _keep_added_fields(converter, base)
    return converter


def _keep_added_fields(converter: Any, base: Any) -> None:
    from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn

    read_known = make_dict_structure_fn(base, converter)
    write_known = make_dict_unstructure_fn(base, converter)
    optional = {field.name for field in dataclasses.fields(base) if field.default is None}

    def read(raw: dict[str, Any], _: Any) -> Any:
        return subclasses.with_unknown_keys(read_known(raw, base), raw)

    def write(part: Any) -> dict[str, Any]:
        known = {
            name: value
            for name, value in write_known(part).items()
            if value is not None or name not in optional
        }
        added = subclasses.added_fields(part)
        return known | {name: converter.unstructure(value) for name, value in added.items()}

    # A caller who names a subclass gets HELM's own reading of that class.
    converter.register_structure_hook_func(lambda cls: cls is base, read)
    converter.register_unstructure_hook(base, write)
