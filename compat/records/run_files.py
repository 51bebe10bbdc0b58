"""The files of one run, and its spec. Each file is read when it is first asked for."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import fields
from functools import cached_property
from typing import Any, Literal, NamedTuple, overload
from urllib.parse import unquote

from compat import model
from compat.codec import load, read_items, read_part
from compat.convert.fast import unstructure
from compat.convert.rules import upgrade
from compat.errors import CompatError, in_file
from compat.model import AdapterSpec, RunSpec, Scenario, ScenarioSpec, Stat
from compat.model.file_types import FILES_OF_A_RUN, FileContent
from compat.model.notes import warn
from compat.model.shapes import field_rules, objects_within, shape_of
from compat.paths import Keys, json_path, value_at
from compat.records.spellings import require_same_content
from compat.storage.decoding import Advance
from compat.storage.entries import Entry
from compat.storage.json_stream import Document, Part, open_document, read_json
from compat.storage.locations import canonical, is_remote
from compat.storage.urls import absolute, join, name_of
from compat.values import copy_json

STATE_FILES = ("scenario_state.json", "scenario_state_slim.json")
# The files that say which instances a run has, the most complete first.
RECORD_FILES = (
    *STATE_FILES,
    "display_predictions.json",
    "display_requests.json",
    "per_instance_stats.json",
    "per_instance_stats_slim.json",
    "instances.json",
)
STATS_FILE = "per_instance_stats.json"
# The other two hold only the mean of each stat, and the last only the stats that HELM's page shows.
SCORE_FILES = (STATS_FILE, "per_instance_stats_slim.json", "display_predictions.json")

# The settings in a run's name that are not arguments of its scenario.
_NOT_SCENARIO_ARGS = {"data_augmentation", "groups", *(field.name for field in fields(AdapterSpec))}
# The lists of a spec whose items each name a class.


class SpecFile(NamedTuple):
    """What ``run_spec.json`` holds. It is completed only if required keys are ``missing``."""

    spec: RunSpec
    missing: list[Keys]


class RunFiles:
    """The files of the run at ``path``. ``entries`` has each by the name that HELM looks for."""

    def __init__(self, path: str, entries: Mapping[str, Entry]) -> None:
        self.path = path
        # These still lead to the files after a change of the working directory.
        self._canonical_path = canonical(path)
        self._entries = {name: _absolute(entry) for name, entry in entries.items()}

    @property
    def files(self) -> list[str]:
        """The names that ``load`` accepts."""
        return list(self._entries)

    @property
    def has_spec(self) -> bool:
        return "run_spec.json" in self.files

    @property
    def has_state(self) -> bool:
        return self.first_of(STATE_FILES) is not None

    @property
    def has_records(self) -> bool:
        """Whether the run has a file that ``records`` can work from."""
        return self.first_of(RECORD_FILES) is not None

    @property
    def has_scores(self) -> bool:
        """Whether the run has scores, of the whole or of its instances."""
        return "stats.json" in self.files or self.first_of(SCORE_FILES) is not None

    def first_of(self, names: Iterable[str]) -> str | None:
        """The first of these files that the run has."""
        return next((name for name in names if name in self._entries), None)

    def stored_size(self, names: Iterable[str]) -> int:
        """The size in bytes of the first of these files that the run has."""
        name = self.first_of(names)
        return self._entries[name].size if name else 0

    def remote_files(self, names: Iterable[str]) -> list[Entry]:
        """Those of the named files that take a request, for ``fetched_ahead`` or ``Workers``."""
        entries = (self._entries[name] for name in names if name in self._entries)
        return [entry for entry in entries if is_remote(entry.location)]

    @cached_property
    def spec(self) -> RunSpec:
        """From ``run_spec.json``. What that lacks comes from the state and the folder's name."""
        if self.has_spec and (missing := self._spec_file.missing):
            paths = ", ".join(json_path(keys).removeprefix("$.") for keys in missing)
            location = self.location_of("run_spec.json")
            warn(f"{location} lacks {paths}, so the run's other files and its name fill the gaps")
        return self._usable_spec

    @property
    def adapter_spec(self) -> AdapterSpec | None:
        """From ``run_spec.json``, or else from the state. None if the run has neither."""
        return self._usable_spec.adapter_spec if self.has_spec or self.has_state else None

    @cached_property
    def scenario(self) -> Scenario:
        return self.load("scenario.json")

    @cached_property
    def stats(self) -> list[Stat]:
        return self.load("stats.json")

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

    def items(self, name: str, advance: Advance | None = None) -> Iterator[tuple[Any, Any]]:
        """Stream the long list of a file: each item, with the JSON that it was read from."""
        return read_items(self.location_of(name), FILES_OF_A_RUN[name], advance)

    def open(self, name: str, advance: Advance | None = None) -> AbstractContextManager[Document]:
        """Stream the JSON of a file. An error that is raised inside the block names the file."""
        return open_document(self.location_of(name), FILES_OF_A_RUN[name], advance)

    @contextmanager
    def stored_stats(self) -> Iterator[Iterable[Part]]:
        """The JSON of the run's stats, also where they come from a suite's ``runs.json``."""
        with self.open("stats.json") as document:
            yield document.parts()

    def location_of(self, name: str) -> str:
        """The path or URL of one of the run's files, which may be stored under another name."""
        if name not in self._entries:
            raise CompatError("the run has no such file", file=join(self.path, str(name)))
        require_same_content(self._entries[name])
        return self._entries[name].location

    @cached_property
    def _usable_spec(self) -> RunSpec:
        if not self.has_spec:
            return self._inferred_spec()
        spec = self._spec_file.spec
        if spec.adapter_spec.model or spec.adapter_spec.model_deployment:
            return spec
        return self._completed_spec(read_json(self.location_of("run_spec.json")))

    @cached_property
    def _spec_file(self) -> SpecFile:
        location = self.location_of("run_spec.json")
        stored = read_json(location)
        with in_file(location):
            # The oldest specs have other names for some keys, which the steps know.
            missing = missing_keys(stored, RunSpec) and missing_keys(_upgraded(stored), RunSpec)
            spec = self._completed_spec(stored) if missing else read_part(Part(stored, RunSpec))
        return SpecFile(spec, missing)

    def _completed_spec(self, original: dict[str, Any]) -> RunSpec:
        # The steps give an adapter spec defaults, which must not hide the state's values.
        stored = _upgraded(original) | {"adapter_spec": original.get("adapter_spec")}
        for keys in missing_keys(stored, RunSpec):
            if keys[0] != "scenario_spec" and keys[-1] == "class_name":
                value_at(stored, keys[:-1])["class_name"] = ""
        name = stored.get("name")
        inferred = self._inferred_spec(name if isinstance(name, str) else None)
        defaults = unstructure(inferred)
        completed = defaults | _without_nulls(stored)
        for key in ("scenario_spec", "adapter_spec"):
            if isinstance(completed[key], dict):
                completed[key] = defaults[key] | _without_nulls(completed[key])
        with in_file(self.location_of("run_spec.json")):
            spec: RunSpec = read_part(Part(completed, RunSpec))
        return spec

    def _inferred_spec(self, name: str | None = None) -> RunSpec:
        """The spec as far as the run's name and its other files give it."""
        named = spec_from_name(name or name_of(self._canonical_path))
        scenario = None
        # A broken scenario.json is reported where it is asked for.
        with suppress(CompatError):
            scenario = self.scenario.scenario_spec
        state = self.first_of(STATE_FILES)
        adapter = self._adapter_spec_in(state) if state else named.adapter_spec
        return RunSpec(named.name, scenario or named.scenario_spec, adapter, [])

    def _adapter_spec_in(self, state_file: str) -> AdapterSpec:
        """HELM writes it ahead of the request states, so little of the file is read."""
        with self.open(state_file) as document:
            for _ in document.batches():
                if "adapter_spec" in document.shell:
                    break
            state: model.ScenarioState = read_part(Part(document.shell, model.ScenarioState))
            return state.adapter_spec


def spec_from_name(name: str) -> RunSpec:
    """What a name such as ``mmlu:subject=law,model=openai_gpt2`` says of its run.

    The name may be percent-encoded, as downloaders write it. Its scenario gets no class name.

    >>> spec = spec_from_name("mmlu%3Asubject%3Dlaw%2Cmodel%3Dopenai_gpt2")
    >>> spec.scenario_spec.args, spec.adapter_spec.model
    ({'subject': 'law'}, 'openai/gpt2')
    """
    name = name if ":" in name else unquote(name)
    pairs = (setting.partition("=") for setting in name.partition(":")[2].split(","))
    settings = {key: value for key, _, value in pairs if key}
    # HELM writes the model ORGANIZATION/NAME as ORGANIZATION_NAME.
    model_name, deployment = (
        value if "/" in value else value.replace("_", "/", 1)
        for value in (settings.get("model", ""), settings.get("model_deployment", ""))
    )
    adapter = AdapterSpec(
        settings.get("method", ""), model=model_name or deployment, model_deployment=deployment
    )
    args = {key: value for key, value in settings.items() if key not in _NOT_SCENARIO_ARGS}
    return RunSpec(name, ScenarioSpec("", args), adapter, [])


def _absolute(entry: Entry) -> Entry:
    others = tuple(map(_absolute, entry.other_spellings))
    return entry._replace(location=absolute(entry.location), other_spellings=others)


def missing_keys(value: Any, hint: Any) -> list[Keys]:
    """The keys that the model requires, and that are absent or null in the JSON of a ``hint``."""
    return [
        (*found.keys, name)
        for found in objects_within(value, shape_of(hint))
        for name, rule in field_rules(found.cls).items()
        if found.value.get(name) is None and rule.required
    ]


def _upgraded(spec: dict[str, Any]) -> dict[str, Any]:
    upgraded: dict[str, Any] = upgrade(copy_json(spec), RunSpec)
    return upgraded


def _without_nulls(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in stored.items() if value is not None}
