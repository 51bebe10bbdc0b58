"""The paths of a steps file, such as ``RequestResult.charges[].usd``. Here ``[]`` is the key 0."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from compat.errors import CompatError, mismatch
from compat.model import BUILT_IN_METHODS, PerturbationDescription, Record
from compat.model.file_types import FILE_TYPES, LONG_LISTS
from compat.model.notes import did_you_mean
from compat.model.shapes import Items, Leaf, Nested, Shape, classes_within, field_rules, shape_of
from compat.paths import Keys, grouped_path, parse_path, value_at

_LONGEST_PATH = 300
_SPLITS = ("train", "valid", "test")
_NAMED_VALUES = {
    "Instance.split": _SPLITS,
    "MetricName.split": _SPLITS,
    "AdapterSpec.eval_splits": _SPLITS,
    "AdapterSpec.method": tuple(sorted(BUILT_IN_METHODS)),
    "RequestState.request_mode": ("original", "calibration"),
    "PerturbationDescription.computed_on": ("original", "perturbed", "worst"),
}


def parse_keys(text: str) -> Keys:
    """The keys of a path. Only a key with a dot, a bracket or a space has to be quoted."""
    keys = parse_path(text, grouped=True) if len(text) <= _LONGEST_PATH else None
    if not keys or keys[0] == 0:
        raise mismatch('keys joined by dots, with [] after a list, such as "charges[].usd"', text)
    return keys


def parse_step_path(text: str) -> tuple[type, Keys]:
    """The class that a path starts at, and the keys from there."""
    name, *keys = parse_keys(text)
    if name not in _classes():
        advice = did_you_mean(str(name), _classes()) or "; start at the HELM class that holds it"
        raise CompatError(f"{name} is not a class of HELM's run files{advice}")
    cls = _classes()[str(name)]
    if cls in LONG_LISTS and keys[:1] == [LONG_LISTS[cls][0]]:
        # The long list is streamed, so a step sees either its items or what surrounds it.
        item_class = LONG_LISTS[cls][1].__args__[0].__name__
        raise CompatError(f"this list is streamed and stays; for its items, start at {item_class}")
    return cls, tuple(keys)


def path_text(cls: type, keys: Keys) -> str:
    """The path as a steps file spells it."""
    return cls.__name__ + grouped_path(keys)[1:]


def without_indexes(keys: Keys) -> Keys:
    """The path with 0, for ``[]``, in place of each index."""
    return tuple([0 if type(key) is int else key for key in keys])


@cache
def _classes() -> dict[str, type]:
    stored = set().union(*(classes_within(shape_of(hint)) for hint in FILE_TYPES.values()))
    classes = {base for cls in stored for base in cls.__mro__} - {Record, object}
    # A perturbation's name picks its class, so a step picks it with `where`.
    return {cls.__name__: cls for cls in classes if PerturbationDescription not in cls.__mro__[1:]}


def shape_at(cls: type, keys: Keys) -> Shape | None:
    """What the model declares there, if anything."""
    shape: Shape = Nested(cls)
    for key in keys:
        if isinstance(shape, Items) and key == 0:
            shape = shape.item
        elif isinstance(shape, Nested) and key in field_rules(shape.cls):
            shape = field_rules(shape.cls)[str(key)].shape
        else:
            return None
    return shape


def owner_of(cls: type, keys: Keys) -> tuple[type, Keys]:
    """The innermost class of the model on a path, and the rest of the path from there."""
    for depth in reversed(range(len(keys))):
        if isinstance(shape := shape_at(cls, keys[:depth]), Nested):
            return shape.cls, keys[depth:]
    return cls, keys


def field_at(cls: type, keys: Keys) -> tuple[type, str | None]:
    """The innermost class of the model on a path, and the key that the path takes from it."""
    owner, rest = owner_of(cls, keys)
    return owner, str(rest[0]) if rest else None


def paths_from(inner: type, cls: type, keys: Keys) -> Iterator[Keys]:
    """The rest of a path that starts at ``cls``, from each object of the class ``inner`` on it."""
    for depth in range(len(keys)):
        shape = shape_at(cls, keys[:depth])
        if isinstance(shape, Nested) and issubclass(shape.cls, inner):
            yield keys[depth:]


def helms_values(cls: type, keys: Keys) -> tuple[Any, ...]:
    """The values that HELM itself stores there, where they are few."""
    shape = shape_at(cls, keys)
    if isinstance(shape, Leaf) and shape.declared == (bool,):
        return False, True
    owner, key = field_at(cls, keys)
    return _NAMED_VALUES.get(f"{owner.__name__}.{key}", ())


def places(node: Any, keys: Keys, walked: Keys = ()) -> Iterator[Keys]:
    """The path with each ``[]`` replaced by every index that the node has there."""
    if 0 not in keys:
        yield (*walked, *keys)
        return
    before, after = keys[: keys.index(0)], keys[keys.index(0) + 1 :]
    items = value_at(node, before)
    for index, item in enumerate(items if isinstance(items, list) else ()):
        yield from places(item, after, (*walked, *before, index))
