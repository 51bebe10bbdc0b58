"""Finding and opening runs."""

import os
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice

from compat.files.folders import Folder, current_name
from compat.files.locations import (
    Entry,
    archive_of,
    as_location,
    canonical,
    list_folder,
    require,
)
from compat.files.releases import release_in
from compat.files.trees import walk
from compat.model.errors import CompatError, CompatWarning, ErrorHandler, OnError, error_handler
from compat.runs.filters import Patterns, RunFilter, one_or_many
from compat.runs.folder import RunFolder
from compat.runs.preselection import Preselection
from compat.runs.source import RunSource

Path = str | os.PathLike[str]


def open_run(path: Path) -> RunFolder:
    """The run in the folder at a path or URL, or in an archive that holds one run."""
    location = as_location(path)
    if require(location).kind != "folder":
        raise CompatError("a run is a folder, and this is a file", file=location)
    folder = Folder(location, (), list_folder(location))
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
    on_error: OnError = "warn",
    _on_empty: ErrorHandler | None = None,
) -> Iterator[RunFolder]:
    """Every run at or under one or several paths or URLs, each run once.

    A filter is a name, a glob pattern, or a list of them. Only each run's spec is read. If that is
    broken, ``on_error`` decides: warn and go on, raise, or call a function with the error. Where
    nothing is found, a ``CompatWarning`` says why.
    """
    wanted = RunFilter(suite=suite, model=model, scenario=scenario, adapter=adapter)
    report = error_handler(on_error)
    roots = [_searchable(require(as_location(path))) for path in one_or_many(root)]
    return _matching(roots, wanted, report, _on_empty or _warn)


def _warn(reason: CompatError) -> None:
    warnings.warn(str(reason), CompatWarning, stacklevel=3)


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
    for root in roots:
        source = RunSource(root, Preselection(wanted), report)
        for run in source.runs():
            try:
                # This also reports a broken spec here, and not in the caller's loop.
                passes = wanted.passes(run)
            except CompatError as error:
                report(error)
                continue
            if not passes:
                refused += 1
            elif (place := (run.suite, canonical(run.path))) not in given:
                given.add(place)
                yield run
        refused += source.preselection.refused
        if reason := source.why_empty():
            on_empty(reason)
    if not roots:
        on_empty(CompatError("no run found, because the list of paths is empty"))
    elif refused and not given:
        cause = f"no matching run found: of {refused:,}, none has {wanted}"
        on_empty(CompatError(cause, file=", ".join(root.location for root in roots)))
