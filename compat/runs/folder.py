"""The files of one run. Each is read when it is first asked for."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, overload

from compat import model
from compat.codec import load
from compat.files.locations import absolute, canonical, join, name_of, parent_of
from compat.files.trees import Folder
from compat.model import AdapterSpec, RunSpec, Scenario, Stat
from compat.model.errors import CompatError
from compat.model.file_types import FileContent
from compat.runs.fingerprint import fingerprint
from compat.runs.join import JoinedRecord, joined_records
from compat.runs.states import RECORD_FILES, STATE_FILES
from compat.runs.streams import state_adapter_spec


class RunFolder:
    """The files of one run. Get one from ``find_runs`` or ``open_run``."""

    def __init__(self, folder: Folder) -> None:
        self.path = folder.location
        entries = folder.run_files()
        self._files = {name: absolute(entry.location) for name, entry in entries.items()}
        self._sizes = {name: entry.size for name, entry in entries.items()}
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
        return self.load("run_spec.json")

    @cached_property
    def adapter_spec(self) -> AdapterSpec | None:
        """From ``run_spec.json``, or else from the state. None if the run has neither."""
        if "run_spec.json" in self.files:
            return self.spec.adapter_spec
        name = next((name for name in STATE_FILES if name in self.files), None)
        return state_adapter_spec(self.location_of(name)) if name else None

    @cached_property
    def scenario(self) -> Scenario:
        return self.load("scenario.json")

    @cached_property
    def stats(self) -> list[Stat]:
        return self.load("stats.json")

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the run's spec that is the same in every release. Its name does not count."""
        return fingerprint(self.spec)

    @property
    def has_records(self) -> bool:
        """Whether the run has a file that ``records`` can work from."""
        return any(name in self.files for name in RECORD_FILES)

    @overload
    def load(self, name: Literal["run_spec.json"]) -> RunSpec: ...
    @overload
    def load(self, name: Literal["scenario.json"]) -> Scenario: ...
    @overload
    def load(
        self, name: Literal["scenario_state.json", "scenario_state_slim.json"]
    ) -> model.ScenarioState: ...
    @overload
    def load(self, name: Literal["stats.json"]) -> list[Stat]: ...
    @overload
    def load(self, name: Literal["per_instance_stats.json"]) -> list[model.PerInstanceStats]: ...
    @overload
    def load(
        self, name: Literal["per_instance_stats_slim.json"]
    ) -> list[model.SlimPerInstanceStats]: ...
    @overload
    def load(
        self, name: Literal["instances.json", "input_instances.json"]
    ) -> list[model.Instance]: ...
    @overload
    def load(self, name: Literal["display_predictions.json"]) -> list[model.DisplayPrediction]: ...
    @overload
    def load(self, name: Literal["display_requests.json"]) -> list[model.DisplayRequest]: ...
    @overload
    def load(self, name: Literal["reeval_trajectory.json"]) -> model.REEvalTrajectory: ...
    @overload
    def load(self, name: Literal["encryption_data.json"]) -> dict[str, model.EncryptedText]: ...
    @overload
    def load(self, name: str) -> FileContent: ...
    def load(self, name: str) -> Any:
        """Read any file of the run whole, such as ``"instances.json"``."""
        return load(self.location_of(name))

    def records(self, *, tokens: bool = True) -> Iterator[JoinedRecord]:
        """Stream the request states with their stats. ``tokens=False`` leaves the tokens out."""
        return joined_records(self, tokens=tokens)

    def location_of(self, name: str) -> str:
        """The path or URL of one of the run's files, which may be stored under another name."""
        if name not in self._files:
            raise CompatError("the run has no such file", file=join(self.path, str(name)))
        return self._files[name]

    def __repr__(self) -> str:
        return f"<RunFolder {self.path!r}>"


def stored_size(run: RunFolder, names: tuple[str, ...]) -> int:
    """The size in bytes of the first of these files that the run has."""
    return next((run._sizes[name] for name in names if name in run._sizes), 0)
