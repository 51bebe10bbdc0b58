"""Keeps a search out of remote folders that its filter would refuse, since each costs requests."""

from collections.abc import Iterator

from compat.codec import load
from compat.errors import CompatError
from compat.model import RunSpec, Scenario
from compat.runs.filters import RunFilter, names_in_spec
from compat.storage.folders import DOWNLOADS_FOLDER, NOT_RUNS, Folder
from compat.storage.indexes import RUNS_FOLDER, folder_name
from compat.storage.locations import Entry, is_url, list_folder, name_of, parent_of
from compat.values import exact_text


class Preselection:
    """Judges by the ``run_specs.json`` of a suite or release. Runs not in it are let through.

    Give its ``enter`` to ``walk``. The index lacks the name that a scenario gives itself, so one
    ``scenario.json`` is read for each scenario. With ``trusts_index`` that is done only if some
    pattern fits no name in the index.
    """

    def __init__(self, wanted: RunFilter, *, trusts_index: bool = False) -> None:
        self._trusts_index = trusts_index
        self._reads_scenarios = True
        self.refused = 0
        # The runs that are known to pass without reading them.
        self.accepted: set[str] = set()
        self._wanted = wanted
        self._folder: Folder | None = None
        self._is_summarized = False
        self._specs: dict[str, RunSpec] | None = None
        self._scenario_names: dict[str, str | None] = {}

    def enter(self, folder: Folder, entry: Entry) -> bool:
        if not is_url(entry.location):
            return True
        if entry.name == DOWNLOADS_FOLDER:
            return not any(each.name == RUNS_FOLDER for each in folder.entries)
        if folder is not self._folder:
            self._folder, self._is_summarized, self._specs = folder, folder.is_summarized, None
        if entry.name in NOT_RUNS:
            return not self._is_summarized
        is_run = self._is_summarized or ":" in entry.name
        if is_run and not self._may_pass(folder, entry):
            self.refused += 1
            return False
        return True

    def _may_pass(self, folder: Folder, run: Entry) -> bool:
        if not self._wanted.fits("suite", [name_of(parent_of(run.location))]):
            return False
        if self._specs is None:
            self._specs = _indexed_specs(folder) if self._wanted.needs_specs else {}
            names = {name for spec in self._specs.values() for name in names_in_spec(spec)}
            self._reads_scenarios = not self._trusts_index or not all(
                RunFilter(scenario=each).fits("scenario", names)
                for each in self._wanted.patterns("scenario")
            )
        spec = self._specs.get(run.name)
        if spec is None and self._wanted.needs_specs:
            return True
        try:
            passes = spec is None or self._wanted.passes_spec(
                spec, self._names_of(spec, run.location)
            )
        except CompatError:
            return True
        if passes:
            self.accepted.add(run.location)
        return passes

    def _names_of(self, spec: RunSpec, run: str) -> Iterator[str | None]:
        """Only ``scenario.json`` has the scenario's own name, so one run speaks for its like."""
        prefix, class_name, _ = names = names_in_spec(spec)
        yield from names
        # A scenario that is named like its runs is so whatever its args. Others may differ by them.
        with_any_args = exact_text([class_name, prefix])
        with_these_args = exact_text([class_name, prefix, spec.scenario_spec.args])
        if with_any_args in self._scenario_names or not self._reads_scenarios:
            return
        if with_these_args not in self._scenario_names:
            file = Folder(run, (), list_folder(run)).run_files().get("scenario.json")
            name = load(file.location, cls=Scenario).name if file else None
            self._scenario_names[with_any_args if name == prefix else with_these_args] = name
        yield self._scenario_names.get(with_these_args)


def _indexed_specs(folder: Folder) -> dict[str, RunSpec]:
    index = folder.run_files().get("run_specs.json")
    try:
        specs = load(index.location, cls=list[RunSpec]) if index else []
        return {folder_name(spec.name): spec for spec in specs}
    except CompatError:
        # Then each run is judged by its own spec.
        return {}
