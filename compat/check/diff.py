"""Differences between two files, runs or trees, once both are read as the current shape."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from compat.check.differences import Difference, differences
from compat.check.pairing import (
    IDENTITIES,
    STAT,
    FilePair,
    Identity,
    Pair,
    file_pairs,
    item_pairs,
    or_none,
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


@dataclass
class FileDiff:
    """How one file differs. ``count`` is of all its differences, listed or not.

    The path of a difference is the one in A, unless only B has the item.
    """

    name: str
    # "different", "only in A", "only in B" or "unreadable".
    status: str
    count: int = 0
    differences: list[Difference] = field(default_factory=list)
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
        for difference in _differences(pair.a, pair.b, hint, tolerance, steps):
            file.count += 1
            if file.count <= limit:
                file.differences.append(difference)
    except CompatError as error:
        file.status, file.error = "unreadable", str(error)
    return file


def _differences(
    a: Entry, b: Entry, hint: Any, tolerance: float | None, steps: ForkSteps | None
) -> Iterator[Difference]:
    # What surrounds the long list of each side. It is complete once the list has been read.
    shells: dict[int, Any] = {}

    def items(side: int, entry: Entry) -> Iterator[Any]:
        require_same_content(entry)
        with open_document(entry.location, hint, current_progress().advance) as document:
            for part in document.parts():
                if part.start is None:
                    shells[side] = _up_to_date(part, steps)
                else:
                    yield from _up_to_date(part, steps)

    identity = IDENTITIES.get(hint)
    for pair in item_pairs(items(0, a), items(1, b), identity):
        yield from _item_differences(pair, identity, LONG_LISTS.get(hint, ())[:1], None, tolerance)
    yield from differences(shells.get(0), shells.get(1), tolerance)


def _up_to_date(part: Part, steps: ForkSteps | None) -> Any:
    if steps is None:
        return _one_spelling(unstructure(read_part(part)), part.hint)
    # What a fork's steps give need not fit the model, so it is compared as it is.
    with part.locating():
        return _one_spelling(steps.migrate(part.value, part.hint, part.keys), part.hint)


def _item_differences(
    pair: Pair, identity: Identity | None, keys: Keys, about: str | None, tolerance: float | None
) -> Iterator[Difference]:
    """``keys`` and ``about`` say where the list that holds the pair is."""
    before, after = ([item.value] if item else [] for item in pair)
    if exact_text(before) == exact_text(after):
        return
    position, value = next(filter(None, pair))
    keys = (*keys, position)
    if identity and (title := or_none(identity.title, value)):
        about = f"{about}, {title}" if about else title
    stat_lists = [value_at(side, (0, "stats")) for side in (before, after)]
    if identity and identity.has_stats and all(isinstance(stats, list) for stats in stat_lists):
        for stats in item_pairs(before[0].pop("stats"), after[0].pop("stats"), STAT):
            yield from _item_differences(stats, STAT, (*keys, "stats"), about, tolerance)
    for found in differences(before, after, tolerance):
        yield found._replace(keys=(*keys, *found.keys[1:]), about=about)
