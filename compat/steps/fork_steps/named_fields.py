"""Which of HELM's fields a fork's steps name, and so may remove or give another type.

The answer follows from the steps alone. It is thus the same for a file before and after them, so
a file that one migration wrote passes the next.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from types import CodeType, FunctionType
from typing import Any

from compat.errors import CompatError
from compat.model import PerturbationDescription
from compat.model.file_types import LONG_LISTS
from compat.model.shapes import (
    FieldRule,
    Free,
    Items,
    Leaf,
    Nested,
    Nullable,
    Shape,
    classes_within,
    field_rules,
    nested_class,
)
from compat.paths import ABSENT, Keys, value_at
from compat.schemas.releases import former_names, newest, release
from compat.steps.edits import Step
from compat.steps.fork_steps import kinds
from compat.steps.fork_steps.kinds import DeclaredStep, FunctionStep
from compat.steps.fork_steps.matching import changed_places
from compat.steps.fork_steps.paths import field_at, shape_at, without_indexes
from compat.values import identical

_SAMPLE_VALUES: dict[type, tuple[Any, Any]] = {
    bool: (False, True),
    int: (1, 20),
    float: (0.5, 2.25),
    str: ("a", "B c\nd"),
}


class NamedFields:
    def __init__(self, steps: Sequence[DeclaredStep], base: str | None) -> None:
        self._base = release(base) if base else None
        # By class and key: whether the field keeps its type where it is present.
        self._named: list[tuple[type, str | None, bool]] = []
        # By step number, the keys that a function was seen to take away.
        self.taken: dict[int, set[Keys]] = {}
        self.may_break_types = any(map(_may_break_types, steps))
        for step in steps:
            if isinstance(step, FunctionStep):
                self._named += self._of_function(step)
            else:
                keeps_type = not isinstance(step, (kinds.MapStep, kinds.WrapStep))
                self._named.append((*field_at(step.cls, step.keys), keeps_type))

    def relaxed(self, cls: type, rule: FieldRule) -> FieldRule:
        """What can be asked of a field in a file that may have been through the steps."""
        if self._is_later_than_base(cls, rule):
            return rule._replace(optional=True, shape=Free())
        for owner, key, keeps_type in self._named:
            if key == rule.name and issubclass(cls, owner):
                rule = rule._replace(optional=True, shape=rule.shape if keeps_type else Free())
        return rule

    def _is_later_than_base(self, cls: type, rule: FieldRule) -> bool:
        """The fork never had HELM's field of that name, so it may have one of its own."""
        names = former_names(self._base) if self._base else {}
        if not (self._base and cls.__name__ in names):
            return False
        inner = getattr(nested_class(rule.shape), "__name__", None)
        is_new_key = rule.name not in self._base.classes[names[cls.__name__]]
        is_new_class = inner in newest().classes and inner not in names
        return rule.name in newest().classes[cls.__name__] and (is_new_key or is_new_class)

    def _of_function(self, step: FunctionStep) -> Iterator[tuple[type, str | None, bool]]:
        """The keys that stand in its code, and those that it changes in two sample objects."""
        words = set(_words(step.function.imported, set()))
        trials = []
        for variant in (0, 1):
            sample = _sample(Nested(step.cls), variant, ()) | step.where
            with suppress(CompatError):
                trials.append((sample, step.run(sample)))
        changed = [each for trial in trials for each in changed_places(*trial)]
        self.taken[step.number] = {without_indexes(k) for k, _, new in changed if new is ABSENT}
        overwritten = set()
        for keys, old, new in changed:
            field = field_at(step.cls, without_indexes(keys))
            results = [value_at(after, keys) for _, after in trials]
            # A constant is no new form of the old value, so it must fit the old type.
            if new is not ABSENT and len(results) == 2 and identical(*results) and not step.loses:
                overwritten.add(field)
            elif old is not ABSENT:
                yield *field, False
        for cls in classes_within(Nested(step.cls)):
            for key in words & field_rules(cls).keys():
                # A function names the objects on its way down, which stay what they are.
                is_on_the_way = len(trials) == 2 and nested_class(field_rules(cls)[key].shape)
                yield cls, key, bool(is_on_the_way) or (cls, key) in overwritten


def are_independent(steps: Sequence[DeclaredStep]) -> bool:
    """Whether it is plain that a second pass changes nothing, as no two steps share a key."""
    keys = [key for step in steps for key in {*step.where, *chain(*_ways(step))} - {0}]
    is_plain = not any(isinstance(each, kinds.ClassNameStep) or _held(each) for each in steps)
    return is_plain and len(keys) == len(set(keys))


def may_disturb(steps: Sequence[DeclaredStep], helms: Step) -> bool:
    """Whether ``steps`` may change something that one of HELM's own steps looks at."""
    words = set(_words(helms.edits, set()))
    return any(
        any(issubclass(cls, helms.cls) for cls in _held(step))
        or not words.isdisjoint(chain(*_ways(step)))
        for step in steps
    )


def _ways(step: DeclaredStep) -> tuple[Keys, Keys]:
    return step.keys, getattr(step, "target", ()) or step.keys


def _held(step: DeclaredStep) -> set[type]:
    """The classes of the objects that a step writes whole. For a function, all that it is given."""
    shapes = (shape_at(step.cls, way) for way in _ways(step))
    return {cls for shape in shapes if shape for cls in classes_within(shape)}


def _may_break_types(step: DeclaredStep) -> bool:
    """False for a step that writes only to a key of the fork's own, or to the field it names."""
    owner, key = field_at(step.cls, _ways(step)[1])
    # A perturbation's keys depend on its name, and these two fields have rules of their own.
    if key in (None, "data", "args") or owner is PerturbationDescription:
        return True
    is_filled = isinstance(step, (kinds.MoveStep, kinds.AddStep))
    return is_filled and key in field_rules(owner)


def _words(thing: Any, seen: set[int]) -> Iterator[str]:
    """The strings in a function's code, and in its package's functions and tables that it uses."""
    if isinstance(thing, str):
        yield thing
    elif id(thing) not in seen:
        seen.add(id(thing))
        for part in _parts(thing):
            yield from _words(part, seen)


def _parts(thing: Any) -> list[Any]:
    if isinstance(thing, FunctionType):
        used = (thing.__globals__.get(name) for name in _names(thing.__code__))
        own = [
            each
            for each in used
            if not isinstance(each, FunctionType) or _package(each) == _package(thing)
        ]
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *cells, *own]
    if isinstance(thing, CodeType):
        return list(thing.co_consts)
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, dict):
        return [*thing, *thing.values()]
    return list(thing) if isinstance(thing, (list, tuple, set, frozenset)) else []


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _package(function: FunctionType) -> str:
    return str(function.__module__).partition(".")[0]


def _sample(shape: Shape, variant: int, enclosing: tuple[type, ...]) -> Any:
    """A value with every field filled. The two variants differ in each of them."""
    if isinstance(shape, Nullable):
        return _sample(shape.item, variant, enclosing)
    if isinstance(shape, Leaf):
        return _SAMPLE_VALUES[shape.declared[0]][variant]
    if isinstance(shape, Items):
        items = [_sample(shape.item, each, enclosing) for each in range(variant + 1)]
        return dict(zip("ab", items, strict=False)) if shape.container is dict else items
    if isinstance(shape, Nested) and shape.cls not in enclosing:
        inside, streamed = (*enclosing, shape.cls), LONG_LISTS.get(shape.cls, ("",))[0]
        return {
            key: [] if key == streamed else _sample(rule.shape, variant, inside)
            for key, rule in field_rules(shape.cls).items()
        }
    return {"a": variant}
