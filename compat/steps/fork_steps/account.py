"""What a fork's steps did to many objects, by step and by JSON path without indexes."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from compat.model.notes import counted
from compat.paths import ABSENT, Keys, grouped_path, value_at
from compat.steps.edits import Edit, edited
from compat.steps.fork_steps.effects import COLLAPSED, Effect, Kind, effects_of
from compat.steps.fork_steps.kinds import DeclaredStep, FunctionStep, Json, MapStep
from compat.steps.fork_steps.matching import changed_places
from compat.steps.fork_steps.near_values import is_name
from compat.steps.fork_steps.paths import places, without_indexes
from compat.values import exact_text

# These keep memory flat where ids serve as keys, or every value is another.
_MOST_PATHS = 200
_MOST_VALUES = 1000
_MOST_RIVALS = 8
_LONGEST_EXAMPLE = 60


@dataclass(frozen=True)
class Entry:
    """``count`` values at ``path`` that one step moved, changed, added, dropped or skipped.

    ``loss`` says why they cannot be told from the result, and is empty if they can. ``declared``
    is the reason that the steps file gives for that loss.
    """

    step: int
    name: str
    kind: Kind
    path: str
    to: str | None
    count: int
    example: str
    loss: str = ""
    declared: str | None = None

    @property
    def is_undeclared_loss(self) -> bool:
        return bool(self.loss) and self.declared is None

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def as_warning(self) -> str:
        """The same in each file, since it has no count or example."""
        return f"step {self.step} ({self.name}) loses values here: {self.loss}"

    def __str__(self) -> str:
        verb = "loses" if self.loss else self.kind
        why = f": {self.loss}" if self.loss else ""
        example = f" ({self.example})" if self.example else ""
        return f"step {self.step} ({self.name}) {verb} {counted(self.count, 'value')}{why}{example}"


def added_up(entries: Iterable[Entry]) -> list[Entry]:
    """Make one of the entries that differ only in their counts and examples."""
    found: dict[Entry, Entry] = {}
    for entry in entries:
        key = replace(entry, count=0, example="")
        first = found.get(key)
        found[key] = replace(first, count=first.count + entry.count) if first else entry
    return sorted(found.values(), key=lambda entry: entry.step)


class Account:
    """Adds up the effects of steps. Pass it to ``ForkSteps.apply``, then read ``entries()``.

    It also sees what one object cannot show: a new value that another object held already, and
    values that a function left where it took others away. ``watch`` is shown each object that a
    step meets, with its path in the file.
    """

    def __init__(self, watch: Callable[[DeclaredStep, Json, Keys], None] | None = None) -> None:
        self._watch = watch
        self._tallies: dict[tuple[int, type, Keys], _Tally] = {}

    def edits(
        self, step: DeclaredStep, takes: Collection[Keys], site: Keys, node: Json, times: int = 1
    ) -> Iterable[Edit]:
        """Give and record the step's edits of ``node``, which stands for that many like it.

        ``site`` is its path in the file. ``takes`` are the keys that the step, if it is a
        function, is known to take away.
        """
        if self._watch:
            self._watch(step, node, site)
        key = step.number, step.cls, site
        if key not in self._tallies:
            self._tallies[key] = _Tally(step, takes, site)
        return self._tallies[key].edits(node, times)

    @property
    def reached(self) -> Counter[int]:
        """How many objects each step was shown, by its number."""
        counts: Counter[int] = Counter()
        for tally in self._tallies.values():
            counts[tally.step.number] += tally.objects
        return counts

    def entries(self) -> list[Entry]:
        return added_up(entry for tally in self._tallies.values() for entry in tally.entries())

    def forget(self) -> None:
        self._tallies.clear()


class _Census:
    """How many values stood at a path and below it, and which names and whole numbers."""

    def __init__(self) -> None:
        self.count = 0
        self.values: set[str] = set()
        self.below: dict[Any, _Census] = {}

    def add(self, value: Any) -> None:
        self.count += value is not None
        if isinstance(value, (dict, list)):
            for key, child in value.items() if isinstance(value, dict) else ((0, v) for v in value):
                if key in self.below or len(self.below) < _MOST_PATHS:
                    self.at((key,)).add(child)
        elif len(self.values) < _MOST_VALUES and _is_one_of_few(value):
            self.values.add(exact_text(value))

    def at(self, path: Keys) -> "_Census":
        census = self
        for key in path:
            census = census.below.get(key) or census.below.setdefault(key, _Census())
        return census


class _Tally:
    """One step's effects on the objects at one path."""

    def __init__(self, step: DeclaredStep, takes: Collection[Keys], site: Keys) -> None:
        self.step, self._site = step, site
        self.objects = 0
        # The first effect of each sort, and how many values it stands for.
        self._sorts: dict[Any, list[Any]] = {}
        self._census = _Census()
        self._taken = Counter(dict.fromkeys(sorted(takes, key=str), 0))
        # By path and by the text of the old value: its first change, and how many there were.
        self._renamed: dict[Keys, dict[str, list[Any]]] = {}

    def edits(self, node: Json, times: int) -> Iterable[Edit]:
        step = self.step
        self.objects += times
        edits = step.edits(node)
        effects = effects_of(step, node, edits, self._rivals) if edits or step.where else ()
        for effect in effects:
            self._count(effect._replace(values=effect.values * times))
        if isinstance(step, FunctionStep):
            self._census.add(node)
            for keys, _, new in changed_places(node, edited(node, edits)):
                path = without_indexes(keys)
                if new is ABSENT and (path in self._taken or len(self._taken) < _MOST_PATHS):
                    self._taken[path] += 1
        elif isinstance(step, MapStep) and step.applies_to(node):
            for keys in places(node, step.keys):
                if any(new == value_at(node, keys) for _, new in step.pairs):
                    self._census.at(step.keys).values.add(exact_text(value_at(node, keys)))
        return edits

    def entries(self) -> Iterator[Entry]:
        counts = {sort: count for sort, (_, count) in self._sorts.items()}
        for effect, count in self._collapsed():
            counts[_sort(effect)] = counts.get(_sort(effect), count) - count
            yield self._entry(effect._replace(loss=COLLAPSED, twin=effect.after), count)
        for sort, (effect, _) in self._sorts.items():
            if counts[sort] > 0:
                yield self._entry(effect, counts[sort])
        for path, taken in self._taken.items():
            if (left := self._census.at(path).count - taken) > 0:
                yield self._entry(Effect("skipped", path), left)

    def _count(self, effect: Effect) -> None:
        sort = _sort(effect)
        if sort not in self._sorts and len(self._sorts) >= _MOST_PATHS:
            effect = effect._replace(keys=(), target=None)
            sort = _sort(effect)
        self._sorts.setdefault(sort, [effect, 0])[1] += effect.values
        is_open = effect.kind == "changed" and effect.keys and not (effect.loss or self.step.undo)
        if is_open and (isinstance(self.step, MapStep) or _is_one_of_few(effect.before)):
            renamed = self._renamed.setdefault(sort[1], {})
            if len(renamed) < _MOST_VALUES:
                renamed.setdefault(exact_text(effect.before), [effect, 0])[1] += effect.values

    def _rivals(self, path: Keys) -> list[Any]:
        earlier = list(self._renamed.get(path, {}).values())[:_MOST_RIVALS]
        return [effect.before for effect, _ in earlier]

    def _collapsed(self) -> Iterator[tuple[Effect, int]]:
        """The changes onto a value that another object holds and keeps."""
        for path, renamed in self._renamed.items():
            kept = self._census.at(path).values - renamed.keys()
            for effect, count in renamed.values() if len(renamed) < _MOST_VALUES else ():
                # Of a function's changes within a list, one stands for all, so `kept` is unsure.
                is_sure = isinstance(self.step, MapStep) or (
                    is_name(effect.after) and 0 not in path
                )
                if is_sure and exact_text(effect.after) in kept:
                    yield effect, count

    def _entry(self, effect: Effect, count: int) -> Entry:
        step, path = self.step, grouped_path((*self._site, *effect.keys))
        to = grouped_path((*self._site, *effect.target)) if effect.target else None
        declared = step.loses if effect.loss else None
        example = _example(effect)
        return Entry(
            step.number, step.title, effect.kind, path, to, count, example, effect.loss, declared
        )


def _sort(effect: Effect) -> tuple[Kind, Keys, Keys | None, str]:
    target = effect.target and without_indexes(effect.target)
    return effect.kind, without_indexes(effect.keys), target, effect.loss


def _is_one_of_few(value: Any) -> bool:
    return isinstance(value, int) or is_name(value)


def _example(effect: Effect) -> str:
    before, after = effect.before, effect.after
    if effect.kind != "changed" or after is ABSENT:
        return _shown(after if before is ABSENT else before)
    example = f"{_shown(before)} became {_shown(after)}"
    return example if effect.twin is ABSENT else f"{example}, as does {_shown(effect.twin)}"


def _shown(value: Any) -> str:
    """Both ends of a long value, since a cut shows only at one."""
    text, half = "" if value is ABSENT else json.dumps(value), _LONGEST_EXAMPLE // 2
    return text if len(text) <= _LONGEST_EXAMPLE else f"{text[:half]}...{text[-half:]}"
