"""Choosing runs by suite, model, scenario, adapter and group."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TypedDict

from compat.codec import load
from compat.errors import CompatError, describe
from compat.model import RunSpec
from compat.records.spellings import require_same_content
from compat.runs.indexes import folder_name
from compat.runs.layout import DOWNLOADS_FOLDER, NOT_RUNS, Folder, release_in
from compat.runs.names import current_model, scenario_of
from compat.runs.run import RunFolder
from compat.runs.walk import listed_folder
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

    def patterns(self, kind: str) -> list[str]:
        return self._patterns.get(kind, [])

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
        # The folder whose subfolders are being judged, and the specs that its index lists.
        self._parent: Folder | None = None
        self._parent_is_summarized = False
        self._specs: dict[str, RunSpec] | None = None
        self._releases: dict[str, list[_ReleaseIndex]] = {}
        self._scenario_names: dict[str, str | None] = {}

    def enter(self, folder: Folder, entry: Entry) -> bool:
        """Whether the walk should go into ``entry``, a subfolder of ``folder``."""
        if not is_url(entry.location):
            return True
        if entry.name == DOWNLOADS_FOLDER:
            return not any(other.name == RUNS_FOLDER for other in folder.entries)
        if folder is not self._parent:
            self._parent, self._specs = folder, None
            self._parent_is_summarized = folder.is_summarized
        if entry.name in NOT_RUNS:
            return not self._parent_is_summarized
        if self._parent_is_summarized or ":" in entry.name:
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
        if self._specs is None:
            self._specs = _indexed_specs(folder)
        spec = self._specs.get(run.name) or self._spec_in_a_release(folder, run.name)
        if spec is None:
            return None
        with suppress(CompatError):
            return self._wanted.passes_spec(spec, self._scenario_name(spec, run.location))
        return None

    def _spec_in_a_release(self, suite: Folder, run_name: str) -> RunSpec | None:
        """Where a project publishes releases, its suites have no index of their own."""
        if self._specs or suite.names[-2:-1] != (RUNS_FOLDER,):
            return None
        releases = join(parent_of(parent_of(suite.location)), RELEASES_FOLDER)
        if releases not in self._releases:
            self._releases[releases] = _release_indexes(releases)
        for index in self._releases[releases]:
            if index.suite_of_each_run.get(run_name) == name_of(suite.location):
                return index.specs.get(run_name)
        return None

    def _scenario_name(self, spec: RunSpec, run: str) -> Iterator[str | None]:
        """The name in ``scenario.json``, which is read once for each scenario."""
        prefix, scenario = scenario_of(spec), spec.scenario_spec
        # A scenario that is named like its runs is so with any args. Others may differ by them.
        with_any_args = exact_text([scenario.class_name, prefix])
        with_these_args = exact_text([scenario.class_name, prefix, scenario.args])
        if with_any_args in self._scenario_names:
            return
        if with_these_args not in self._scenario_names:
            files = RunFolder(listed_folder(run))
            name = files.scenario.name if "scenario.json" in files.files else None
            self._scenario_names[with_any_args if name == prefix else with_these_args] = name
        yield self._scenario_names.get(with_these_args)


class _ReleaseIndex:
    def __init__(self, folder: Folder, suite_of_each_run: dict[str, str]) -> None:
        self._folder, self.suite_of_each_run = folder, suite_of_each_run

    @cached_property
    def specs(self) -> dict[str, RunSpec]:
        return _indexed_specs(self._folder)


def _release_indexes(releases: str) -> list[_ReleaseIndex]:
    """The largest comes first, so that the specs of few others are read."""
    indexes = []
    # Without an index, each run is judged by its own spec.
    with suppress(CompatError):
        locations = [entry.location for entry in list_folder(releases) if entry.kind == "folder"]
        for folder in in_order(listed_folder, locations):
            if release := release_in(folder):
                indexes.append(_ReleaseIndex(folder, release.suite_of_each_run))
    return sorted(indexes, key=lambda index: -len(index.suite_of_each_run))


def _indexed_specs(folder: Folder) -> dict[str, RunSpec]:
    """The specs in a folder's ``run_specs.json`` by folder name, or none if it is damaged."""
    if index := folder.run_files().get("run_specs.json"):
        with suppress(CompatError):
            require_same_content(index)
            specs = load(index.location, cls=list[RunSpec])
            return {folder_name(spec.name): spec for spec in specs}
    return {}
