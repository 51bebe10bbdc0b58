"""Finding and opening runs."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, groupby, islice, starmap
from typing import Any

from compat.errors import CompatError, ErrorHandler, OnError, error_handler
from compat.model.notes import warn
from compat.runs.filters import Patterns, RunFilter
from compat.runs.folder import RunFolder, follow, remote_files
from compat.runs.preselection import Preselection
from compat.runs.read_ahead import RUNS_AHEAD
from compat.runs.source import Found, RunSource
from compat.storage.fetching import fetched_ahead, in_order, is_remote
from compat.storage.folders import current_name
from compat.storage.locations import (
    Entry,
    NotStoredError,
    archive_of,
    as_location,
    canonical,
    require,
)
from compat.storage.releases import release_in
from compat.storage.trees import listed_folder, walk
from compat.values import one_or_many

Path = str | os.PathLike[str]
# What the functions that read runs take.
Runs = Path | RunFolder | Iterable[Path | RunFolder]


def open_run(path: Path) -> RunFolder:
    """The run in the folder at a path or URL, or in an archive that holds one run.

    Only the folder is listed; each file is read when it is asked for. Raises ``CompatError`` if
    the path is no run.

    >>> open_run("fixtures/legacy/0.1.0/runs/v1/qa").adapter_spec.method
    'generation'
    """
    location = as_location(path)
    if require(location).kind != "folder":
        raise CompatError("a run is a folder, and this is a file", file=location)
    folder = listed_folder(location)
    if folder.is_run:
        return RunFolder(folder)
    holds_runs = archive_of(location) or release_in(folder)
    inner = list(islice((each for each in walk(location) if each.is_run), 2 if holds_runs else 0))
    if len(inner) == 1:
        return RunFolder(inner[0])
    hint = f"; give the folder of one run, such as {inner[0].location}" if inner else ""
    raise CompatError(f"not a run: there is no run_spec.json in it{hint}", file=location)


def find_runs(
    root: Path | Iterable[Path],
    *,
    suite: Patterns = None,
    model: Patterns = None,
    scenario: Patterns = None,
    adapter: Patterns = None,
    group: Patterns = None,
    on_error: OnError = "warn",
) -> Iterator[RunFolder]:
    """Every run at or under one or several paths or URLs, each run once.

    A filter is a name, a glob pattern, or a list of them. Only each run's spec is read. If that is
    broken, ``on_error`` decides: warn and go on, raise, or call a function with the error. Where
    nothing is found, a ``CompatWarning`` says why. A path that does not exist raises
    ``CompatError`` at once.

    >>> [run.spec.groups for run in find_runs("fixtures/extended", scenario="two_*")]
    [['two_turns']]
    """
    wanted = RunFilter(suite=suite, model=model, scenario=scenario, adapter=adapter, group=group)
    return _runs_under(one_or_many(root), wanted, error_handler(on_error), warn)


def each_run(
    runs: Runs, wanted: RunFilter, report: ErrorHandler, on_empty: ErrorHandler = warn
) -> Iterator[RunFolder]:
    """Stream the runs that a ``runs`` argument names and that pass the filter.

    ``report`` gets the error of each run that cannot be read, and ``on_empty`` the reason why a
    path gave no run. A wrong argument raises ``CompatError`` before any run is read.
    """
    if isinstance(runs, (str, os.PathLike, RunFolder)):
        runs = [runs]
    if not isinstance(runs, Iterable) or isinstance(runs, (bytes, Mapping)):
        raise _wrong_argument(runs)

    def runs_in(is_run: bool, sources: Iterable[Any]) -> Iterable[RunFolder]:
        if is_run:
            return _passing(sources, wanted, report)
        paths = list(sources)
        for path in paths:
            if not isinstance(path, (str, os.PathLike)):
                raise _wrong_argument(path)
        return _runs_under(paths, wanted, report, on_empty)

    stretches = groupby(runs, lambda source: isinstance(source, RunFolder))
    if isinstance(runs, Iterator):
        # Such as that of `find_runs`, which stays lazy.
        return chain.from_iterable(starmap(runs_in, stretches))
    listed = [runs_in(is_run, list(sources)) for is_run, sources in stretches]
    return chain.from_iterable(listed or [runs_in(False, [])])


def required_runs(runs: Runs, wanted: RunFilter, report: ErrorHandler) -> list[RunFolder]:
    """As ``each_run``, for work that needs a run: raises ``CompatError`` if there is none.

    The list is empty only if there were runs and all of them went to ``report``.
    """
    errors: list[CompatError] = []
    why_empty: list[CompatError] = []
    found = list(each_run(runs, wanted, errors.append, why_empty.append))
    if not found and not errors:
        raise why_empty[0] if why_empty else CompatError("no matching run found")
    for error in errors:
        report(error)
    for reason in why_empty:
        warn(reason)
    return found


def runs_in_folders(locations: Iterable[str], report: ErrorHandler) -> dict[str, list[RunFolder]]:
    """The runs at or under each of many folders, which are listed side by side."""

    def found_in(location: str) -> list[tuple[str, Found]]:
        found: list[Found] = []
        try:
            for each in walk(location, found.append):
                found += [RunFolder(each)] if each.is_run else []
        except CompatError as error:
            found.append(error)
        return [(location, each) for each in found]

    runs: dict[str, list[RunFolder]] = {location: [] for location in locations}
    lists = (in_order if any(map(is_remote, runs)) else map)(found_in, list(runs))
    any_run, last = RunFilter(), None
    for location, found in fetched_ahead(
        chain.from_iterable(lists), lambda each: _files_to_judge_by(each[1], any_run)
    ):
        if isinstance(found, NotStoredError) and not found.runs:
            warn(found)
        elif isinstance(found, CompatError):
            report(found)
        elif list(_passing([found], any_run, report)):
            runs[location].append(found)
            follow(found, last)
            last = found
    return runs


def _files_to_judge_by(found: Found, wanted: RunFilter) -> list[Entry]:
    return remote_files(found, wanted.files_read) if isinstance(found, RunFolder) else []


def _passing(
    runs: Iterable[RunFolder], wanted: RunFilter, report: ErrorHandler
) -> Iterator[RunFolder]:
    """Even an empty filter reads the spec, so a broken one is reported here and not in a loop."""
    for run in runs:
        try:
            passes = wanted.passes(run)
        except CompatError as error:
            report(error)
        else:
            if passes:
                yield run


def _wrong_argument(value: object) -> CompatError:
    return CompatError(
        "runs must be a path, a URL, a RunFolder or a list of those, "
        f"not a value of type {type(value).__name__}"
    )


def _runs_under(
    paths: list[Path], wanted: RunFilter, report: ErrorHandler, on_empty: ErrorHandler
) -> Iterator[RunFolder]:
    roots = [_searchable(require(as_location(path))) for path in paths]
    return _matching(roots, wanted, report, on_empty)


def _searchable(root: Entry) -> Entry:
    if root.kind != "folder" and current_name(root.location) != "runs.json":
        reason = "expected a folder, an archive or a runs.json; for one run, give its folder"
        raise CompatError(reason, file=root.location)
    return root


def _matching(
    roots: list[Entry], wanted: RunFilter, report: ErrorHandler, on_empty: ErrorHandler
) -> Iterator[RunFolder]:
    given: set[tuple[str, str]] = set()
    refused = 0

    def chosen(source: RunSource) -> Iterator[Found]:
        nonlocal refused
        for found in fetched_ahead(
            source.runs_and_errors(), partial(_files_to_judge_by, wanted=wanted)
        ):
            try:
                if isinstance(found, CompatError):
                    yield found
                # This also reports a broken spec here, and not in the caller's loop.
                elif not wanted.passes(found):
                    refused += 1
                elif (place := (found.suite, canonical(found.path))) not in given:
                    given.add(place)
                    yield found
            except CompatError as error:
                yield error

    for root in roots:
        source = RunSource(root, Preselection(wanted))
        for found in _linked(chosen(source)) if is_remote(root.location) else chosen(source):
            if isinstance(found, CompatError):
                report(found)
            else:
                yield found
        refused += source.preselection.refused
        if reason := source.why_empty():
            on_empty(reason)
    if not roots:
        on_empty(CompatError("no run found, because the list of paths is empty"))
    elif refused and not given:
        cause = f"no matching run found: of {refused:,}, none has {wanted}"
        on_empty(CompatError(cause, file=", ".join(root.location for root in roots)))


def _linked(stream: Iterator[Found]) -> Iterator[Found]:
    """Hold each run back until the next ones are known, so that their files can be read ahead."""
    waiting: deque[Found] = deque()
    last = None
    for found in stream:
        if isinstance(found, RunFolder):
            follow(found, last)
            last = found
        waiting.append(found)
        if len(waiting) > RUNS_AHEAD:
            yield waiting.popleft()
    yield from waiting
