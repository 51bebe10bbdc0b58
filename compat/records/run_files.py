"""The files of one run. Each is read when it is first asked for."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal, overload

from compat import model
from compat.codec import load, read_part
from compat.errors import CompatError, in_file
from compat.model import AdapterSpec, RunSpec, Scenario, Stat
from compat.model.file_types import FileContent
from compat.model.notes import warn
from compat.storage.documents import Part, open_document, read_json
from compat.storage.locations import absolute, join
from compat.storage.trees import Folder

STATE_FILES = ("scenario_state.json", "scenario_state_slim.json")
# The files that say which instances a run has, the most telling first.
RECORD_FILES = (
    *STATE_FILES,
    "display_predictions.json",
    "display_requests.json",
    "per_instance_stats.json",
    "per_instance_stats_slim.json",
    "instances.json",
)
NO_CLASS_NAME = "run_spec.json has no class_name for its scenario, so the run's name stands for it"


class RunFiles:
    """The files of one run, which is all that joining them needs to know of it."""

    def __init__(self, folder: Folder) -> None:
        self.path = folder.location
        entries = folder.run_files()
        self._files = {name: absolute(entry.location) for name, entry in entries.items()}
        self._sizes = {name: entry.size for name, entry in entries.items()}

    @property
    def files(self) -> list[str]:
        """The names that ``load`` accepts."""
        return list(self._files)

    @cached_property
    def spec(self) -> RunSpec:
        """A scenario without a ``class_name`` gets an empty one, with a warning."""
        try:
            return self.load("run_spec.json")
        except CompatError as error:
            if error.keys != ("scenario_spec", "class_name"):
                raise
        location = self.location_of("run_spec.json")
        raw = read_json(location)
        raw["scenario_spec"]["class_name"] = raw["scenario_spec"].get("class_name") or ""
        with in_file(location):
            spec: RunSpec = read_part(Part(raw, RunSpec))
        warn(f"{NO_CLASS_NAME}: {self.path}")
        return spec

    @cached_property
    def adapter_spec(self) -> AdapterSpec | None:
        """From ``run_spec.json``, or else from the state. None if the run has neither."""
        if "run_spec.json" in self.files:
            return self.spec.adapter_spec
        name = next((name for name in STATE_FILES if name in self.files), None)
        return _state_adapter_spec(self.location_of(name)) if name else None

    @cached_property
    def scenario(self) -> Scenario:
        return self.load("scenario.json")

    @cached_property
    def stats(self) -> list[Stat]:
        return self.load("stats.json")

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

    def location_of(self, name: str) -> str:
        """The path or URL of one of the run's files, which may be stored under another name."""
        if name not in self._files:
            raise CompatError("the run has no such file", file=join(self.path, str(name)))
        return self._files[name]


def stored_size(run: RunFiles, names: Iterable[str]) -> int:
    """The size in bytes of the first of these files that the run has."""
    return next((run._sizes[name] for name in names if name in run._sizes), 0)


def _state_adapter_spec(location: str) -> AdapterSpec:
    """HELM writes it ahead of the request states, so little of the file is read."""
    with open_document(location, model.ScenarioState) as document:
        for _ in document.batches():
            if "adapter_spec" in document.shell:
                break
        state: model.ScenarioState = read_part(Part(document.shell, model.ScenarioState))
        return state.adapter_spec
