"""Differences between two files, runs or trees, once both are read as the current shape."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from compat.check.differences import Difference, differences
from compat.check.pairing import (
    IDENTITIES,
    STAT,
    FilePair,
    Identity,
    Pair,
    by_identity,
    by_position,
    file_pairs,
)
from compat.codec import AnyPath, read_part
from compat.convert.fast import unstructure
from compat.errors import CompatError
from compat.model import AdapterSpec, parse_args_text
from compat.model.file_types import LONG_LISTS
from compat.paths import Keys, value_at
from compat.progress import current_progress
from compat.records.spellings import require_same_content
from compat.runs.filters import Filters, RunFilter
from compat.runs.walk import require_root
from compat.steps.engine import Migrator, Replace, Step
from compat.steps.fork import ForkSteps
from compat.steps.fork_file import read_steps
from compat.steps.fork_run import StepRun
from compat.storage.entries import Entry
from compat.storage.fetching import fetched_ahead
from compat.storage.file_names import current_name, is_known_name, type_of
from compat.storage.json_stream import Part, open_document
from compat.values import exact_text

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _args_as_object(spec: dict[str, Any]) -> Iterator[Replace]:
    if isinstance(spec.get("args"), str):
        yield Replace(("args",), parse_args_text(spec["args"]))


_one_spelling = Migrator([Step("args-as-object", AdapterSpec, _args_as_object)], counting=False)


class TitledDifference(NamedTuple):
    """A difference, with the run, instance and stat that it is about where those are matched.

    Its path is the one in A, unless only B has the item.
    """

    difference: Difference
    titles: tuple[str, ...] = ()

    @property
    def about(self) -> str | None:
        return ", ".join(self.titles) or None

    def as_json(self) -> dict[str, Any]:
        found = self.difference
        values = {"before": found.before, "after": found.after}
        return {"kind": found.kind, "path": found.path, "about": self.about} | values


@dataclass
class FileDiff:
    """How one file differs. ``count`` is of all its differences, listed or not."""

    name: str
    # "different", "only in A", "only in B" or "unreadable".
    status: str
    count: int = 0
    differences: list[TitledDifference] = field(default_factory=list)
    error: str | None = None
    # Set where the run lies in another folder in B.
    name_in_b: str | None = None

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"differences": [found.as_json() for found in self.differences]}


@dataclass(frozen=True)
class DiffReport:
    """What ``diff`` found: how many files it ``compared``, and the ``files`` that differ."""

    compared: int
    files: list[FileDiff]
    tolerance: float | None = None

    @property
    def ok(self) -> bool:
        """Whether nothing differs."""
        return not self.files

    def as_json(self) -> dict[str, Any]:
        """What ``helm-compat diff --format json`` prints."""
        return {
            "summary": {"files": self.compared, "different": len(self.files)},
            "tolerance": self.tolerance,
            "files": [file.as_json() for file in self.files],
        }


def diff(
    a: AnyPath,
    b: AnyPath,
    *,
    tolerance: float | None = None,
    limit: int = 100,
    steps: AnyPath | None = None,
    **filters: "Unpack[Filters]",
) -> DiffReport:
    """List the differences between two files, runs or trees, apart from their eras.

    Runs are matched by name, and records by instance. Two numbers that are at most ``tolerance``
    apart do not differ. Each file lists its first ``limit`` differences and counts the rest. The
    filters are those of ``find_runs``. With ``steps``, a fork's steps file, both sides first go
    through those steps. Raises ``CompatError`` if a path holds no run files; a file that cannot be
    read is in the report.

    Example::

        for file in compat.diff("runs/v1", "runs/v2", tolerance=1e-9).files:
            print(file.name, file.status, file.count)
    """
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise CompatError(f"the tolerance must be a finite number, 0 or more, not {tolerance}")
    wanted, fork_steps = RunFilter(**filters), None if steps is None else read_steps(steps)
    roots = [require_root(path) for path in (a, b)]
    if (roots[0].kind == "folder") != (roots[1].kind == "folder"):
        raise CompatError("cannot compare a file with a folder; give two files or two folders")
    hint = None
    if roots[0].kind == "folder":
        pairs = file_pairs(roots[0].location, roots[1].location, wanted)
    elif wanted:
        raise CompatError("a filter chooses runs, so it needs two folders and not two files")
    else:
        # A copy may have any name, as long as one of the two says what they hold.
        named = next((root for root in roots if is_known_name(root.location)), roots[0]).location
        hint, name = type_of(named), current_name(named)
        pairs = [FilePair(name, roots[0], roots[1], name)]
    current_progress().start(sum(pair.a.size + pair.b.size for pair in pairs if pair.a and pair.b))
    fetched = fetched_ahead(pairs, lambda pair: [pair.a, pair.b] if pair.a and pair.b else [])
    found = [_diff_file(pair, hint, limit, tolerance, fork_steps) for pair in fetched]
    different = [file for file in found if file.count or file.status != "different"]
    return DiffReport(len(found), different, tolerance)


def _diff_file(
    pair: FilePair, hint: Any, limit: int, tolerance: float | None, steps: ForkSteps | None
) -> FileDiff:
    if pair.a is None or pair.b is None:
        return FileDiff(pair.name, "only in A" if pair.a else "only in B")
    file = FileDiff(pair.name, "different")
    if pair.name_in_b != pair.name:
        file.name_in_b = pair.name_in_b
    try:
        hint = hint or type_of(pair.a.location)
        sides = _Side(pair.a, hint, steps), _Side(pair.b, hint, steps)
        for difference in _differences(*sides, tolerance):
            file.count += 1
            if file.count <= limit:
                file.differences.append(difference)
    except CompatError as error:
        file.status, file.error = "unreadable", str(error)
    return file


class _Side:
    """One file's JSON, brought up to date. ``shell`` is set once ``items`` has ended."""

    def __init__(self, entry: Entry, hint: Any, steps: ForkSteps | None) -> None:
        require_same_content(entry)
        self.hint, self._location = hint, entry.location
        self._step_run = steps and StepRun(steps, current_name(entry.location), checked=False)
        self.shell: Any = None

    def items(self) -> Iterator[Any]:
        """The items of the file's long list."""
        with open_document(self._location, self.hint, current_progress().advance) as document:
            for part in document.parts():
                value = _one_spelling(self._up_to_date(part), part.hint)
                if part.start is None:
                    self.shell = value
                else:
                    yield from value

    def _up_to_date(self, part: Part) -> Any:
        if not self._step_run:
            return unstructure(read_part(part))
        # What a fork's steps give need not fit the model, so it is compared as it is.
        with part.locating():
            upgraded = self._step_run.upgrade(part.value, part.hint, part.keys)
            return self._step_run(upgraded, part.hint, part.keys)


def _differences(a: _Side, b: _Side, tolerance: float | None) -> Iterator[TitledDifference]:
    def of_pair(
        pair: Pair, identity: Identity | None, keys: Keys, titles: tuple[str, ...]
    ) -> Iterator[TitledDifference]:
        """``keys`` and ``titles`` say where the list that holds the pair is."""
        before, after = ([item.value] if item else [] for item in pair)
        if exact_text(before) == exact_text(after):
            return
        position, value = next(filter(None, pair))
        keys = (*keys, position)
        if identity and (title := identity.title_of(value)):
            titles = (*titles, title)
        stat_lists = [value_at(side, (0, "stats")) for side in (before, after)]
        if identity and identity.has_stats and all(isinstance(stats, list) for stats in stat_lists):
            for stats in by_identity(before[0].pop("stats"), after[0].pop("stats"), STAT):
                yield from of_pair(stats, STAT, (*keys, "stats"), titles)
        for found in differences(before, after, tolerance):
            yield TitledDifference(found._replace(keys=(*keys, *found.keys[1:])), titles)

    identity, items = IDENTITIES.get(a.hint), (a.items(), b.items())
    for pair in by_identity(*items, identity) if identity else by_position(*items):
        yield from of_pair(pair, identity, LONG_LISTS.get(a.hint, ())[:1], ())
    yield from map(TitledDifference, differences(a.shell, b.shell, tolerance))
