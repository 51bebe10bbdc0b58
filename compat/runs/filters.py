"""Choosing runs by suite, model, scenario, adapter and group."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import TypedDict

from compat.errors import CompatError, describe
from compat.model import RunSpec
from compat.runs.layout import Folder
from compat.runs.names import current_model, scenario_of
from compat.runs.run import RunFolder
from compat.runs.walk import Release, listed_folder, release_in
from compat.storage.entries import Entry
from compat.storage.fetching import in_order
from compat.storage.file_names import RELEASES_FOLDER, RUNS_FOLDER
from compat.storage.locations import list_folder
from compat.storage.urls import is_url, join, name_of, parent_of
from compat.values import exact_text, one_or_many

Patterns = str | Iterable[str] | None


class Filters(TypedDict, total=False):
    """The filters that every function which reads runs takes, as ``**filters``."""

    suite: Patterns
    model: Patterns
    scenario: Patterns
    adapter: Patterns
    group: Patterns


FILTER_NAMES = tuple(Filters.__annotations__)


class RunFilter:
    """The definition of ``--suite``, ``--model``, ``--scenario``, ``--adapter`` and ``--group``.

    Each argument is a name, a glob pattern, a list of them, or None; anything else raises
    ``CompatError``. A run passes if, for each kind given, one of its names fits one pattern.

    >>> RunFilter(model=["openai/*", "meta/*"]).fits("model", ["openai/gpt2"])
    True
    """

    def __init__(self, **patterns: Patterns) -> None:
        if unknown := patterns.keys() - set(FILTER_NAMES):
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        self._patterns = {
            kind: _as_list(kind, patterns[kind])
            for kind in FILTER_NAMES
            if patterns.get(kind) is not None
        }

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def __str__(self) -> str:
        return " and ".join(
            f"{kind} {' or '.join(map(describe, patterns)) or '[]'}"
            for kind, patterns in self._patterns.items()
        )

    def passes(self, run: RunFolder) -> bool:
        """Reads the run's spec, and raises ``CompatError`` if that is damaged."""

        def scenario_names() -> Iterator[str | None]:
            if "scenario.json" in run.files:
                yield run.scenario.name

        return self.fits("suite", [run.suite]) and self.passes_spec(run.spec, scenario_names())

    def passes_spec(self, spec: RunSpec, scenario_names: Iterable[str | None] = ()) -> bool:
        """By all but the suite. ``scenario_names`` is read only if the spec's own do not fit."""
        adapter, class_name = spec.adapter_spec, spec.scenario_spec.class_name
        names_in_spec = scenario_of(spec), class_name, class_name.rpartition(".")[2]
        return (
            self.fits("model", [adapter.model, adapter.model_deployment, current_model(adapter)])
            and self.fits("adapter", [adapter.method, adapter.method.rpartition(".")[2]])
            and self.fits("group", spec.groups)
            and (self.fits("scenario", names_in_spec) or self.fits("scenario", scenario_names))
        )

    def fits(self, kind: str, names: Iterable[str | None]) -> bool:
        return kind not in self._patterns or any(
            name == pattern or fnmatchcase(name, pattern)
            for name in filter(None, names)
            for pattern in self._patterns[kind]
        )

    @property
    def files_read(self) -> list[str]:
        """The files of a run that ``passes`` may read."""
        return ["run_spec.json", *(["scenario.json"] if "scenario" in self._patterns else [])]

    @property
    def needs_specs(self) -> bool:
        return bool(self._patterns.keys() - {"suite"})


def _as_list(kind: str, patterns: object) -> list[str]:
    listed = one_or_many(patterns)
    for pattern in listed:
        if not isinstance(pattern, str):
            expected = "a name, a pattern or a list of them"
            raise CompatError(f"{kind} must be {expected}, not {describe(pattern)}")
    return listed


class FolderFilter:
    """Applies a ``RunFilter`` to the folders of a walk. Give its ``enter`` to ``walk``.

    Each remote folder costs requests, so a remote run is judged by the ``run_specs.json`` of its
    suite or release. A run that no index lists is entered, and judged by its own files.
    """

    def __init__(self, wanted: RunFilter) -> None:
        self._wanted = wanted
        # The locations of the runs that did not pass.
        self.refused: set[str] = set()
        self._accepted: set[str] = set()
        # The walk asks about all subfolders of one folder in a row.
        self._specs_of_parent = lru_cache(1)(_specs_unless_damaged)
        self._specs_of_release = cache(_specs_unless_damaged)
        self._releases_in = cache(_releases_in)
        self._scenario_names: dict[str, str | None] = {}

    def enter(self, folder: Folder, entry: Entry) -> bool:
        """Whether the walk should go into ``entry``, a subfolder of ``folder``."""
        if not is_url(entry.location):
            return True
        if not folder.may_lead_to_runs(entry):
            return False
        if folder.is_summarized or ":" in entry.name:
            passes = self._passes_by_index(folder, entry)
            if passes is not None:
                (self._accepted if passes else self.refused).add(entry.location)
                return passes
        return True

    def files_to_read(self, folder: Folder) -> list[Entry]:
        """The remote files that ``passes`` will read, for ``fetched_ahead``."""
        if self._is_undecided(folder) and folder.is_run:
            return RunFolder(folder).remote_files(self._wanted.files_read)
        return []

    def passes(self, run: Folder) -> bool:
        """Whether a run's folder passes. Raises ``CompatError`` if its spec is damaged."""
        if self._is_undecided(run) and not self._wanted.passes(RunFolder(run)):
            self.refused.add(run.location)
        return run.location not in self.refused

    def _is_undecided(self, folder: Folder) -> bool:
        return bool(self._wanted) and folder.location not in self._accepted

    def _passes_by_index(self, folder: Folder, run: Entry) -> bool | None:
        """None if only the run's own files can tell."""
        if not self._wanted.fits("suite", [name_of(parent_of(run.location))]):
            return False
        if not self._wanted.needs_specs:
            return True
        specs = self._specs_of_parent(folder) or self._specs_in_a_release(folder, run.name)
        spec = specs.get(run.name)
        if spec is None:
            return None
        with suppress(CompatError):
            return self._wanted.passes_spec(spec, self._scenario_name(spec, run.location))
        return None

    def _specs_in_a_release(self, suite: Folder, run_name: str) -> dict[str, RunSpec]:
        """Where a project publishes releases, its suites have no index of their own."""
        if suite.names[-2:-1] == (RUNS_FOLDER,):
            for release in self._releases_in(parent_of(parent_of(suite.location))):
                if release.suite_of_each_run.get(run_name) == name_of(suite.location):
                    return self._specs_of_release(release.folder)
        return {}

    def _scenario_name(self, spec: RunSpec, run: str) -> Iterator[str | None]:
        """The name in ``scenario.json``, which is read once for each scenario."""
        prefix, scenario = scenario_of(spec), spec.scenario_spec
        # If the name is also that of the runs, do not read it again for other args of the class.
        with_any_args = exact_text([scenario.class_name, prefix])
        with_these_args = exact_text([scenario.class_name, prefix, scenario.args])
        if with_any_args in self._scenario_names:
            return
        if with_these_args not in self._scenario_names:
            files = RunFolder(listed_folder(run))
            name = files.scenario.name if "scenario.json" in files.files else None
            self._scenario_names[with_any_args if name == prefix else with_these_args] = name
        yield self._scenario_names.get(with_these_args)


def _releases_in(output: str) -> list[Release]:
    """Those that index their runs. The largest comes first, so that few others' specs are read."""
    releases = []
    # Without an index, each run is judged by its own spec.
    with suppress(CompatError):
        entries = list_folder(join(output, RELEASES_FOLDER))
        locations = [entry.location for entry in entries if entry.kind == "folder"]
        for folder in in_order(listed_folder, locations):
            if (release := release_in(folder)) and release.suite_of_each_run:
                releases.append(release)
    return sorted(releases, key=lambda release: -len(release.suite_of_each_run))


def _specs_unless_damaged(folder: Folder) -> dict[str, RunSpec]:
    with suppress(CompatError):
        return folder.read_specs()
    return {}
