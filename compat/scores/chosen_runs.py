"""Which runs a summary uses, and under which schema."""

import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from compat.errors import CompatError, ErrorHandler
from compat.model.notes import Notes, some_of
from compat.records.run_files import NO_CLASS_NAME
from compat.runs.filters import Patterns, RunFilter
from compat.runs.folder import RunFolder
from compat.runs.search import Runs
from compat.scores.groups import Groups, groups_text
from compat.scores.schema_files import find_schema, schema_for
from compat.scores.specs import groups_of
from compat.scores.table_runs import TableRuns
from compat.storage.locations import as_location
from compat.values import one_or_many

Names = str | Iterable[str] | None


class ChosenRuns(NamedTuple):
    runs: list[RunFolder]
    # None without a schema.
    groups: Groups | None
    # Those that were asked for, with patterns written out. Empty for all.
    group_names: list[str]


def choose_runs(
    roots: Runs,
    schema: str | os.PathLike[str] | None,
    notes: Notes,
    report: ErrorHandler,
    *,
    for_leaderboards: bool = False,
    needs_schema: bool = False,
    own_files: bool = True,
    group: Patterns = None,
    **filters: Patterns,
) -> ChosenRuns:
    """The runs that pass the filters, and the groups of ``schema`` or else of the runs' own.

    A schema's ``group`` includes its subgroups. ``for_leaderboards`` takes a release's runs as
    HELM does. A fault in the runs' own schema is a note, unless ``needs_schema`` is true or a
    group is named. Without ``own_files``, runs may come from a ``runs.json`` with only their specs
    and stats. Raises ``CompatError`` if no run is left.
    """
    patterns = as_names(group, "group")
    roots = list(roots) if isinstance(roots, Iterator) else roots
    wanted = RunFilter(**filters)
    runs = TableRuns(wanted, for_leaderboards, own_files, notes, report).under(roots)
    _require_some(runs, roots, wanted)
    for run in runs:
        if "run_spec.json" in run.files and not run.spec.scenario_spec.class_name:
            notes.add(f"{NO_CLASS_NAME}: {run.path}")
    if schema is None and (patterns or needs_schema):
        found = find_schema(roots, runs)
    else:
        found = schema_for(roots, runs, schema, notes)
    groups = Groups(found, notes) if found else None
    known = list(groups.by_name) if groups else [name for run in runs for name in groups_of(run)]
    names = list(dict.fromkeys(name for each in patterns for name in _fitting(each, known)))
    return ChosenRuns(_in_groups(runs, names, groups) if names else runs, groups, names)


def as_names(names: Names, argument: str) -> list[str]:
    listed = [] if names is None else one_or_many(names)
    if not all(isinstance(name, str) for name in listed):
        raise CompatError(f"`{argument}` must be a name or a list of names, not {names!r}")
    return list(dict.fromkeys(listed))


def _require_some(found: list[RunFolder], roots: Runs, wanted: RunFilter | None) -> None:
    if not found:
        paths = [as_location(e) for e in one_or_many(roots) if isinstance(e, (str, os.PathLike))]
        kind = f"of {wanted} " if wanted else ""
        raise CompatError(f"found no HELM run {kind}that can be read", file=some_of(paths) or None)


def _fitting(pattern: str, known: list[str]) -> list[str]:
    """A pattern that fits no group stays, to be refused by name."""
    fitting = [] if pattern in known else [name for name in known if fnmatchcase(name, pattern)]
    return fitting or [pattern]


def _in_groups(runs: list[RunFolder], names: list[str], groups: Groups | None) -> list[RunFolder]:
    wanted = set(names)
    if groups:
        wanted = {each.name for top in groups.named(names) for each in groups.with_subgroups(top)}
    chosen = [run for run in runs if wanted.intersection(groups_of(run))]
    if not chosen:
        named = [name for run in runs for name in groups_of(run)]
        raise CompatError(f"no run is in the group {' or '.join(names)}. {groups_text(named)}")
    return chosen
