"""What lies under a path, by index files and listings, so that a user can find what to ask for."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from compat.errors import CompatError, ErrorHandler, OnError, error_handler
from compat.model import RunSpec
from compat.model.notes import Notes
from compat.progress import current_progress
from compat.records.run_files import spec_from_name
from compat.runs.filters import Filters, RunFilter
from compat.runs.find import OTHERS_MAY_EXIST, Path
from compat.runs.layout import NOT_RUNS, Folder
from compat.runs.names import current_model, scenario_of
from compat.runs.run import RunFolder, read_runs_file
from compat.runs.walk import NotStoredError, Release, nothing_found, release_in, require_root, walk
from compat.storage.entries import Entry
from compat.storage.fetching import fetched_ahead
from compat.storage.file_names import RELEASES_FOLDER, RUNS_FOLDER
from compat.storage.locations import canonical, is_remote
from compat.storage.urls import as_location, join, name_of, parent_of
from compat.values import one_or_many

if TYPE_CHECKING:
    from typing_extensions import Unpack

_NO_RUNS = (*NOT_RUNS, RUNS_FOLDER, RELEASES_FOLDER, "benchmark_output")
_BY_NAME = "suites without run_specs.json show only the models and scenarios in their runs' names"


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
    for root in [require_root(root) for root in roots]:
        inventory.add_tree(root)
    runs = list(filter(None, inventory.runs.values()))
    if wanted and not runs:
        raise CompatError(f"no matching run found: none has {wanted}", file=", ".join(roots))

    def count(names_of: Callable[[_RunNames], Iterable[str]]) -> dict[str, int]:
        names = (name for run in runs for name in set(names_of(run)) if name)
        return dict(sorted(Counter(names).items()))

    return Contents(
        [
            {"name": name_of(canonical(path)), "path": path, "runs": number}
            for path, number in count(lambda run: [run.suite]).items()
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
        # Each by its canonical location, so that it counts once. None if the filter refuses it.
        self.runs: dict[str, _RunNames | None] = {}
        self.releases: dict[str, dict[str, Any]] = {}
        self._suites: dict[str, str] = {}
        self._without_folder: set[str] = set()
        self._has_files = False

    def add_tree(self, entry: Entry) -> None:
        root = entry.location
        if entry.kind != "folder":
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
            self._add_release(release)
        else:
            self._add_suite(folder)

    def _add_run_folder(self, folder: Folder) -> None:
        """A run that no index lists is read, unless that takes a request for each of many."""
        path = folder.location if folder.names else canonical(folder.location)
        suite, name = parent_of(path), name_of(path)
        if join(canonical(suite), name) in self.runs:
            return
        spec = None if folder.names and is_remote(path) else RunFolder(folder).spec
        # The index may have this run under the name that its folder had before it was renamed.
        former = spec and join(canonical(suite), spec.name.replace("/", "_"))
        if former and former in self._without_folder:
            self.runs[former] = None
        self._add_run(suite, name, spec)

    def _add_suite(self, folder: Folder) -> None:
        specs = self._indexed_specs(folder)
        inner = folder.run_folders.keys()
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

    def _add_release(self, release: Release) -> None:
        folder = release.folder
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
            if "run_specs.json" in files:
                return {**folder.read_specs()}
            if "runs.json" in files and "runs_to_run_suites.json" not in files:
                return dict(_specs_in(files["runs.json"]))
            return dict.fromkeys(folder.run_names or ())
        except CompatError as error:
            self._report(error)
            return {}

    def _add_run(self, suite: str, name: str, spec: RunSpec | None) -> bool:
        """Whether it passes the filters."""
        self._has_files = True
        place = canonical(suite)
        if (key := join(place, name)) not in self.runs:
            if spec is None:
                self.notes.add(_BY_NAME, name_of(place))
                spec = spec_from_name(name)
            suite, adapter = self._suites.setdefault(place, suite), spec.adapter_spec
            run = _RunNames(
                suite, current_model(adapter), scenario_of(spec), spec.groups, adapter.method
            )
            passes = self._wanted.fits("suite", [name_of(place)]) and self._wanted.passes_spec(spec)
            self.runs[key] = run if passes else None
        return self.runs[key] is not None


def _specs_in(runs_file: Entry) -> Iterator[tuple[str, RunSpec]]:
    for found in read_runs_file(runs_file, checks_stats=False):
        if isinstance(found, CompatError):
            raise found
        yield name_of(found.path), found.spec


def _index_file(folder: Folder) -> list[Entry]:
    return [entry for name, entry in folder.run_files().items() if name == "run_specs.json"]


def _enter(folder: Folder, entry: Entry) -> bool:
    return folder.may_lead_to_runs(entry) and not (folder.is_run or _is_run_by_name(folder, entry))


def _is_run_by_name(folder: Folder, entry: Entry) -> bool:
    """A remote folder is not entered to find out, since that takes a request for each run."""
    if entry.kind != "folder" or entry.name in _NO_RUNS or not is_remote(entry.location):
        return False
    return ":" in entry.name or folder.may_be_suite
