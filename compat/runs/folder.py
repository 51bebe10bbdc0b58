"""The files of one run. Each is read when it is first asked for."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from compat.codec import load
from compat.files.locations import (
    absolute,
    canonical,
    join,
    name_of,
    parent_of,
)
from compat.files.trees import Folder
from compat.model import RunSpec, Scenario, Stat
from compat.model.errors import CompatError
from compat.runs.fingerprint import fingerprint
from compat.runs.join import JoinedRecord, joined, request_states


class RunFolder:
    """The files of one run. Get one from ``find_runs`` or ``open_run``."""

    def __init__(self, folder: Folder) -> None:
        self.path = folder.location
        self._files = {name: absolute(entry.location) for name, entry in folder.run_files().items()}
        self._place = canonical(self.path)

    @property
    def suite(self) -> str:
        """The name of the folder that holds this one."""
        return name_of(parent_of(self._place))

    @property
    def files(self) -> list[str]:
        """The names that ``load`` accepts."""
        return list(self._files)

    @cached_property
    def spec(self) -> RunSpec:
        spec: RunSpec = self.load("run_spec.json")
        return spec

    @cached_property
    def scenario(self) -> Scenario:
        scenario: Scenario = self.load("scenario.json")
        return scenario

    @cached_property
    def stats(self) -> list[Stat]:
        stats: list[Stat] = self.load("stats.json")
        return stats

    @cached_property
    def fingerprint(self) -> str:
        """Equal for one recipe in any release; different if anything in it differs."""
        return fingerprint(self.spec)

    def load(self, name: str) -> Any:
        """Read any file of the run whole, such as ``"instances.json"``."""
        return load(self._file(name))

    def records(self, *, tokens: bool = True) -> Iterator[JoinedRecord]:
        """Stream the request states with their stats. Without ``tokens``, those lists are empty."""
        states = request_states(self._file("scenario_state.json"), tokens=tokens)
        return joined(states, lambda: self._file("per_instance_stats.json"))

    def _file(self, name: str) -> str:
        if name not in self._files:
            raise CompatError("the run has no such file", file=join(self.path, name))
        return self._files[name]

    def __repr__(self) -> str:
        return f"<RunFolder {self.path!r}>"
