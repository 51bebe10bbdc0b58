"""What lies under a path, by index files and listings, so that a user can find what to ask for."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from compat.codec import read_items
from compat.errors import CompatError, ErrorHandler, OnError, error_handler
from compat.model import RunSpec
from compat.model.notes import Notes
from compat.progress import current_progress
from compat.records.run_files import spec_from_name
from compat.records.spellings import require_same_content
from compat.runs.filters import Filters, RunFilter
from compat.runs.find import OTHERS_MAY_EXIST, Path
from compat.runs.indexes import folder_name, run_names
from compat.runs.layout import DOWNLOADS_FOLDER, NOT_RUNS, Folder, Release, release_in
from compat.runs.names import current_model, scenario_of
from compat.runs.run import RunFolder, read_runs_file
from compat.runs.walk import NotStoredError, nothing_found, require_root, walk
from compat.storage.entries import Entry
from compat.storage.fetching import fetched_ahead
from compat.storage.file_names import RELEASES_FOLDER, RUNS_FOLDER
from compat.storage.locations import canonical, is_remote
from compat.storage.urls import as_location, join, name_of, parent_of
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


class _RunNames(NamedTuple):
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
    wanted, roots = RunFilter(**filters), list(map(as_location, one_or_many(paths)))
    inventory = _Inventory(wanted, error_handler(on_error))
    for root in roots:
        inventory.add_tree(root)
    if wanted and not inventory.runs:
        raise CompatError(f"no matching run found: none has {wanted}", file=", ".join(roots))

    def count(names_of: Callable[[_RunNames], Iterable[str]]) -> dict[str, int]:
        names = (name for run in inventory.runs.values() for name in set(names_of(run)) if name)
        return dict(sorted(Counter(names).items()))

    return Contents(
        [
            {"name": _suite_name(path), "path": path, "runs": runs}
            for path, runs in count(lambda run: [run.suite]).items()
        ],
        [release for release in inventory.releases.values() if release["runs"] or not wanted],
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
        self.runs: dict[str, _RunNames] = {}
        self.releases: dict[str, dict[str, Any]] = {}
        self._suites: dict[str, str] = {}
        self._seen: set[str] = set()
        self._without_folder: set[str] = set()
        self._has_files = False

    def add_tree(self, root: str) -> None:
        if require_root(root).kind != "folder":
            raise CompatError("expected a folder or an archive, and this is a file", file=root)
        self._has_files = False
        folders = walk(root, self._handle, _enter)
        top = next(folders)
        # The walk would go on to list the suites of a release, whose index says enough.
        rest = () if release_in(top) else folders
        for folder in fetched_ahead(chain([top], rest), _index_file):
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
            self._add_run_folder(folder)
        elif release := release_in(folder):
            self._add_release(folder, release)
        else:
            self._add_suite(folder)

    def _add_run_folder(self, folder: Folder) -> None:
        """A run that no index lists is read, unless that takes a request for each of many."""
        path = folder.location if folder.names else canonical(folder.location)
        suite, name = parent_of(path), name_of(path)
        if join(canonical(suite), name) in self._seen:
            return
        spec = None if folder.names and is_remote(path) else RunFolder(folder).spec
        # The index may have this run under the name that its folder had before it was renamed.
        if (
            spec
            and (former := join(canonical(suite), spec.name.replace("/", "_")))
            in self._without_folder
        ):
            self.runs.pop(former, None)
        self._add_run(suite, name, spec)

    def _add_suite(self, folder: Folder) -> None:
        specs = self._indexed_specs(folder)
        inner = {entry.name for entry in folder.entries if entry.kind == "folder"} - set(NOT_RUNS)
        names = {entry.name for entry in folder.entries if _is_run_by_name(folder, entry)}
        names |= specs.keys() & inner
        # As in `find_runs`, runs.json stands in for the runs whose folders are not there.
        if not inner or "runs.json" in folder.run_files():
            absent = specs.keys() - inner
            self._without_folder |= {join(canonical(folder.location), name) for name in absent}
            names |= absent
        if folder.is_from_index:
            self.notes.add(f"{folder.location}: {OTHERS_MAY_EXIST}")
        for name in names:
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
        files = folder.run_files()
        try:
            if index := files.get("run_specs.json"):
                require_same_content(index)
                specs = (spec for spec, _ in read_items(index.location, list[RunSpec]))
                return {folder_name(spec.name): spec for spec in specs}
            if "runs.json" in files and "runs_to_run_suites.json" not in files:
                return {name_of(run.path): run.spec for run in self._listed(files["runs.json"])}
            locations = {name: entry.location for name, entry in files.items()}
            return dict.fromkeys(run_names(locations) or ())
        except CompatError as error:
            self._report(error)
            return {}

    def _listed(self, runs_file: Entry) -> Iterator[RunFolder]:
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
            spec = spec_from_name(name)
        is_of_suite = self._wanted.fits("suite", [name_of(place)])
        if not (is_of_suite and self._wanted.passes_spec(spec)):
            return False
        adapter = spec.adapter_spec
        run = _RunNames(
            suite, current_model(adapter), scenario_of(spec), spec.groups, adapter.method
        )
        self.runs[join(place, name)] = run
        return True


def _index_file(folder: Folder) -> list[Entry]:
    return [entry for name, entry in folder.run_files().items() if name == "run_specs.json"]


def _enter(folder: Folder, entry: Entry) -> bool:
    if entry.name == DOWNLOADS_FOLDER:
        return not any(other.name == RUNS_FOLDER for other in folder.entries)
    if folder.is_run or (entry.name in NOT_RUNS and folder.may_be_suite):
        return False
    return not _is_run_by_name(folder, entry)


def _is_run_by_name(folder: Folder, entry: Entry) -> bool:
    """A remote folder is not entered to find out, since that takes a request for each run."""
    if entry.kind != "folder" or entry.name in _NO_RUNS or not is_remote(entry.location):
        return False
    return ":" in entry.name or folder.may_be_suite


def _suite_name(location: str) -> str:
    return name_of(canonical(location))
