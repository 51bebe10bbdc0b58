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
from compat.paths import Keys
from compat.progress import current_progress
from compat.runs.filters import Filters, RunFilter
from compat.steps.driver import Migrator
from compat.steps.edits import Replace, Step
from compat.storage.fetching import fetched_ahead
from compat.storage.folders import current_name, is_known_name, type_of
from compat.storage.json_stream import open_document
from compat.storage.locations import as_location, require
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
    **filters: "Unpack[Filters]",
) -> DiffReport:
    """List the differences between two files, runs or trees, apart from their eras.

    Runs are matched by name, and records by instance. Two numbers that are at most ``tolerance``
    apart do not differ. Each file lists its first ``limit`` differences and counts the rest. The
    filters are those of ``find_runs``. Raises ``CompatError`` if a path holds no run files; a file
    that cannot be read is in the report.

    Example::

        for file in compat.diff("runs/v1", "runs/v2", tolerance=1e-9).files:
            print(file.name, file.status, file.count)
    """
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise CompatError(f"the tolerance must be a finite number, 0 or more, not {tolerance}")
    wanted = RunFilter(**filters)
    roots = [require(as_location(path)) for path in (a, b)]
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
    found = [_diff_file(pair, hint, limit, tolerance) for pair in fetched]
    different = [file for file in found if file.count or file.status != "different"]
    return DiffReport(len(found), different, tolerance)


def _diff_file(pair: FilePair, hint: Any, limit: int, tolerance: float | None) -> FileDiff:
    if pair.a is None or pair.b is None:
        return FileDiff(pair.name, "only in A" if pair.a else "only in B")
    found = FileDiff(pair.name, "different")
    if pair.name_in_b != pair.name:
        found.name_in_b = pair.name_in_b
    a, b = pair.a.location, pair.b.location
    try:
        for difference in _differences(a, b, hint or type_of(a), tolerance):
            found.count += 1
            if found.count <= limit:
                found.differences.append(difference)
    except CompatError as error:
        found.status, found.error = "unreadable", str(error)
    return found


def _differences(a: str, b: str, hint: Any, tolerance: float | None) -> Iterator[TitledDifference]:
    def of_pair(
        pair: Pair, identity: Identity | None, keys: Keys, titles: tuple[str, ...]
    ) -> Iterator[TitledDifference]:
        """``keys`` and ``titles`` say where the list that holds the pair is."""
        before, after = ([item.value] if item else [] for item in pair)
        if exact_text(before) == exact_text(after):
            return
        position, value = next(filter(None, pair))
        keys = (*keys, position)
        if identity:
            titles = (*titles, identity.title(value))
        if identity and identity.has_stats and before and after:
            for stats in by_identity(before[0].pop("stats"), after[0].pop("stats"), STAT):
                yield from of_pair(stats, STAT, (*keys, "stats"), titles)
        for found in differences(before, after, tolerance):
            yield TitledDifference(found._replace(keys=(*keys, *found.keys[1:])), titles)

    shells: tuple[list[Any], list[Any]] = ([], [])
    items = _items(a, hint, shells[0]), _items(b, hint, shells[1])
    identity = IDENTITIES.get(hint)
    for pair in by_identity(*items, identity) if identity else by_position(*items):
        yield from of_pair(pair, identity, LONG_LISTS.get(hint, ())[:1], ())
    yield from map(TitledDifference, differences(shells[0][0], shells[1][0], tolerance))


def _items(location: str, hint: Any, shell: list[Any]) -> Iterator[Any]:
    """The items of the file's long list. The rest of it is appended to ``shell`` at the end."""
    with open_document(location, hint, current_progress().advance) as document:
        for part in document.parts():
            value = _one_spelling(unstructure(read_part(part)), part.hint)
            if part.start is None:
                shell.append(value)
            else:
                yield from value
