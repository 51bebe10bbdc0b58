"""The runs that ``helm-summarize`` uses for the tables of a release.

``find_runs`` gives each run of a release once, from its latest suite. HELM's tables instead
average the copies that several of the release's suites hold.
"""

import os
from collections.abc import Iterable, Iterator

from compat.files.folders import Folder
from compat.files.locations import as_location, has_listings, list_folder, look_up, name_of, require
from compat.files.releases import release_in
from compat.model.errors import ErrorHandler
from compat.runs.folder import RunFolder
from compat.runs.search import find_runs
from compat.runs.suite_file import ListedRun


def release_runs(root: object, report: ErrorHandler) -> list[RunFolder] | None:
    """In HELM's order, which is by suite and then by folder. None if ``root`` is no release."""
    location = as_location(root) if isinstance(root, (str, os.PathLike)) else None
    if location is None or require(location).kind != "folder":
        return None
    folder = Folder(location, (), list_folder(location))
    release = release_in(folder)
    if release is None:
        return None
    # HELM wrote exactly the runs that it used into this file.
    runs_file = folder.run_files().get("runs.json")
    if runs_file and not has_listings(location):
        return list(find_runs(runs_file.location, on_error=report))
    latest = list(find_runs(location, on_error=report))
    if runs_file and any(isinstance(run, ListedRun) for run in latest):
        return list(find_runs(runs_file.location, on_error=report))
    if len(release.suites) < 2 or not has_listings(location):
        return latest
    return list(_with_other_copies(latest, release.suites.values(), report))


def _with_other_copies(
    latest: list[RunFolder], suites: Iterable[str], report: ErrorHandler
) -> Iterator[RunFolder]:
    """A run that was added to a suite after the release is not part of it."""
    by_name = {name_of(run.path): run for run in latest}
    for suite in filter(look_up, suites):
        for entry in list_folder(suite):
            run = by_name.get(entry.name)
            if run and run.path == entry.location:
                yield run
            elif run:
                yield from find_runs(entry.location, on_error=report)
