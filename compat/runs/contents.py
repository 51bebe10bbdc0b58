"""What lies under a path, by index files and listings, so that a user can find what to ask for."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from compat.codec import read_items
from compat.errors import CompatError, ErrorHandler, OnError, error_handler
from compat.model import AdapterSpec, RunSpec, ScenarioSpec
from compat.model.notes import Notes
from compat.progress import current_progress
from compat.runs.filters import Filters, RunFilter, names_in_spec
from compat.runs.find import Path
from compat.runs.indexes import folder_name, run_names
from compat.runs.layout import DOWNLOADS_FOLDER, NOT_RUNS, Folder, Release, release_in
from compat.runs.names import current_model
from compat.runs.run import RunFolder, read_runs_file
from compat.runs.walk import NotStoredError, nothing_found, walk
from compat.storage.fetching import is_remote
from compat.storage.file_names import RELEASES_FOLDER, RUNS_FOLDER
from compat.storage.locations import (
    Entry,
    as_location,
    canonical,
    join,
    name_of,
    parent_of,
    require,
)
from compat.storage.trees import with_files_ahead
from compat.values import one_or_many

if TYPE_CHECKING:
    from typing_extensions import Unpack

_NO_RUNS = (*NOT_RUNS, RUNS_FOLDER, RELEASES_FOLDER, "benchmark_output")
_GUESSED = "suites without run_specs.json show only the models and scenarios in their runs' names"


@dataclass(frozen=True)
class Contents:
    """What ``list_contents`` found.

    ``suites`` and ``releases`` have a dict for each, with its ``name``, ``path`` and number of
    ``runs``; a release also has its ``suites``. The next four give the number of runs for each name
    that the filter of that kind takes.
    """

    suites: list[dict[str, Any]]
    releases: list[dict[str, Any]]
    models: dict[str, int]
    scenarios: dict[str, int]
    groups: dict[str, int]
    adapters: dict[str, int]
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        """What ``helm-compat list --format json`` prints."""
        return asdict(self)


class _Run(NamedTuple):
    # The location of its suite.
    suite: str
    model: str
    scenario: str
    groups: list[str]
    adapter: str


def list_contents(
    paths: Path | Iterable[Path], *, on_error: OnError = "warn", **filters: "Unpack[Filters]"
) -> Contents:
    """The suites, releases, models, scenarios, groups and adapters under some paths or URLs.

    Of a bucket or web server, only listings and index files are read. The filters are those of
    ``find_runs``. An index that cannot be read goes to ``on_error``. Raises ``CompatError`` if a
    path holds no HELM files, or no run passes the filters.

    >>> list_contents("fixtures/extended").models
    {'example/toy': 4, 'openai/gpt2': 1}
    """
    wanted, roots = RunFilter(**filters), [as_location(each) for each in one_or_many(paths)]
    inventory = _Inventory(wanted, error_handler(on_error))
    for root in roots:
        inventory.add_tree(root)
    if wanted and not inventory.runs:
        raise CompatError(f"no matching run found: none has {wanted}", file=", ".join(roots))

    def count(names_of: Callable[[_Run], Iterable[str]]) -> dict[str, int]:
        names = (name for run in inventory.runs.values() for name in set(names_of(run)) if name)
        return dict(sorted(Counter(names).items()))

    return Contents(
        [
            {"name": _suite_name(path), "path": path, "runs": runs}
            for path, runs in count(lambda run: [run.suite]).items()
        ],
        [each for each in inventory.releases.values() if each["runs"] or not wanted],
        count(lambda run: [run.model]),
        count(lambda run: [run.scenario]),
        count(lambda run: run.groups),
        count(lambda run: [run.adapter]),
        inventory.notes.as_list(),
    )


class _Inventory:
    def __init__(self, wanted: RunFilter, report: ErrorHandler) -> None:
        self._wanted, self._report = wanted, report
        self.notes = Notes()
        # Each by its canonical location, so that it counts once.
        self.runs: dict[str, _Run] = {}
        self.releases: dict[str, dict[str, Any]] = {}
        self._suites: dict[str, str] = {}
        self._seen: set[str] = set()
        self._has_files = False

    def add_tree(self, root: str) -> None:
        if require(root).kind != "folder":
            raise CompatError("expected a folder or an archive, and this is a file", file=root)
        self._has_files = False
        folders = walk(root, self._handle, _enter)
        top = next(folders)
        # The walk would go on to list the suites of a release, whose index says enough.
        rest = () if release_in(top) else folders
        for folder in with_files_ahead(chain([top], rest), ["run_specs.json"]):
            current_progress().found(len(folder.entries))
            self._has_files |= bool(folder.run_files())
            try:
                self._add_folder(folder)
            except CompatError as error:
                self._report(error)
        if not self._has_files:
            raise nothing_found(root)

    def _handle(self, error: CompatError) -> None:
        if isinstance(error, NotStoredError):
            self.notes.add(str(error))
        else:
            self._report(error)

    def _add_folder(self, folder: Folder) -> None:
        if folder.is_run:
            path = folder.location if folder.names else canonical(folder.location)
            # On disk, a run that no index has is quickly read.
            if join(canonical(parent_of(path)), name_of(path)) not in self._seen:
                run = RunFolder(folder)
                is_read = "run_spec.json" in run.files and not (folder.names and is_remote(path))
                self._add_run(parent_of(path), name_of(path), run.spec if is_read else None)
        elif release := release_in(folder):
            self._add_release(folder, release)
        else:
            self._add_suite(folder)

    def _add_suite(self, folder: Folder) -> None:
        specs = self._indexed_specs(folder)
        names = [each.name for each in folder.entries if _is_run_by_name(folder, each)]
        inner = {each.name for each in folder.entries if each.kind == "folder"} - set(NOT_RUNS)
        # Only the index files of a suite may have been downloaded.
        for name in {*names, *(specs.keys() & inner if inner else specs)}:
            self._add_run(folder.location, name, specs.get(name))

    def _add_release(self, folder: Folder, release: Release) -> None:
        specs, suite_of = self._indexed_specs(folder), release.suite_of_each_run
        latest = next(reversed(release.suites), None)
        suites = {name: suite_of.get(name, latest) for name in suite_of or specs}
        passing = [
            suite
            for name, suite in suites.items()
            if suite and self._add_run(release.suites[suite], name, specs.get(name))
        ]
        self.releases[canonical(folder.location)] = {
            "name": release.name,
            "path": folder.location,
            "runs": len(passing),
            "suites": list(release.suites),
        }

    def _indexed_specs(self, folder: Folder) -> dict[str, RunSpec | None]:
        """By the name of each run's folder; None where the index has only that name."""
        files = {name: entry.location for name, entry in folder.run_files().items()}
        try:
            if "run_specs.json" in files:
                specs = (spec for spec, _ in read_items(files["run_specs.json"], list[RunSpec]))
                return {folder_name(spec.name): spec for spec in specs}
            if "runs.json" in files and "runs_to_run_suites.json" not in files:
                return {name_of(run.path): run.spec for run in self._listed(files["runs.json"])}
            return dict.fromkeys(run_names(files) or ())
        except CompatError as error:
            self._report(error)
            return {}

    def _listed(self, runs_file: str) -> Iterator[RunFolder]:
        for found in read_runs_file(runs_file, checks_stats=False):
            if isinstance(found, CompatError):
                raise found
            yield found

    def _add_run(self, suite: str, name: str, spec: RunSpec | None) -> bool:
        """Whether it passes the filters."""
        self._has_files = True
        place = canonical(suite)
        suite = self._suites.setdefault(place, suite)
        if join(place, name) in self._seen:
            return join(place, name) in self.runs
        self._seen.add(join(place, name))
        if spec is None:
            self.notes.add(_GUESSED, _suite_name(suite))
            spec = _spec_from_name(name)
        names = names_in_spec(spec)
        is_of_suite = self._wanted.fits("suite", [name_of(place)])
        if not (is_of_suite and self._wanted.passes_spec(spec, names)):
            return False
        adapter = spec.adapter_spec
        run = _Run(suite, current_model(adapter), names[0], spec.groups, adapter.method)
        self.runs[join(place, name)] = run
        return True


def _enter(folder: Folder, entry: Entry) -> bool:
    if entry.name == DOWNLOADS_FOLDER:
        return not any(each.name == RUNS_FOLDER for each in folder.entries)
    if folder.is_run or (entry.name in NOT_RUNS and folder.may_be_suite):
        return False
    return not _is_run_by_name(folder, entry)


def _is_run_by_name(folder: Folder, entry: Entry) -> bool:
    """A remote folder is not entered to find out, since that takes a request for each run."""
    if entry.kind != "folder" or entry.name in _NO_RUNS or not is_remote(entry.location):
        return False
    return ":" in entry.name or folder.may_be_suite


def _spec_from_name(name: str) -> RunSpec:
    """HELM puts ``model=ORGANIZATION_NAME`` in a run's name, for ``ORGANIZATION/NAME``."""
    model = re.search(r"[:,]model=([^,]+)", name)
    adapter = AdapterSpec(method="", model=model[1].replace("_", "/", 1) if model else "")
    return RunSpec(name, ScenarioSpec(name.partition(":")[0]), adapter, [])


def _suite_name(location: str) -> str:
    return name_of(canonical(location))
