"""Which type each run file holds."""

from typing import Any

from compat.model.instances import Instance
from compat.model.leaderboard_schema import RunGroupMetadata, Schema
from compat.model.specs import RunSpec
from compat.model.states import (
    EncryptedText,
    REEvalTrajectory,
    RequestState,
    Scenario,
    ScenarioState,
)
from compat.model.stats import PerInstanceStats, SlimPerInstanceStats, Stat
from compat.model.summaries import DisplayPrediction, DisplayRequest, ExecutiveSummary, Run, Table

FILES_OF_A_RUN: dict[str, Any] = {
    "run_spec.json": RunSpec,
    "scenario.json": Scenario,
    "scenario_state.json": ScenarioState,
    "scenario_state_slim.json": ScenarioState,
    "stats.json": list[Stat],
    "per_instance_stats.json": list[PerInstanceStats],
    "per_instance_stats_slim.json": list[SlimPerInstanceStats],
    "instances.json": list[Instance],
    "display_predictions.json": list[DisplayPrediction],
    "display_requests.json": list[DisplayRequest],
    "reeval_trajectory.json": REEvalTrajectory,
    "encryption_data.json": dict[str, EncryptedText],
}
# What helm-summarize writes for the web page. No change to these files needs a migration step.
LEADERBOARD_FILES: dict[str, Any] = {
    "runs_to_run_suites.json": dict[str, str],
    "groups.json": list[Table],
    "groups_metadata.json": dict[str, RunGroupMetadata],
    "schema.json": Schema,
    "costs.json": dict[str, dict[str, float]],
}
# A release has the same files as a suite.
FILES_OF_A_SUITE: dict[str, Any] = {
    "run_specs.json": list[RunSpec],
    "runs.json": list[Run],
    "summary.json": ExecutiveSummary,
    **LEADERBOARD_FILES,
}
FILE_TYPES = FILES_OF_A_RUN | {"input_instances.json": list[Instance]} | FILES_OF_A_SUITE

# The files in these folders of a suite are named after run groups, so the folder gives the type.
TABLES_FOLDER = "groups"
TABLE_TYPES: dict[tuple[str, ...], Any] = {
    (TABLES_FOLDER,): list[Table],
    (TABLES_FOLDER, "json"): Table,
}

# What `load` gives where it is not told a class.
FileContent = (
    RunSpec
    | Scenario
    | ScenarioState
    | ExecutiveSummary
    | REEvalTrajectory
    | list[Stat]
    | list[PerInstanceStats]
    | list[SlimPerInstanceStats]
    | list[Instance]
    | list[DisplayPrediction]
    | list[DisplayRequest]
    | list[RunSpec]
    | list[Run]
    | dict[str, EncryptedText]
    | Schema
    | Table
    | list[Table]
    | dict[str, RunGroupMetadata]
    | dict[str, str]
    | dict[str, dict[str, float]]
)

# Names from before August 2022, and what replaced them.
FORMER_NAMES = {
    "metrics.json": "stats.json",
    "per_instance_metrics.json": "per_instance_stats.json",
}

# The one member of an object that can grow to gigabytes.
LONG_LISTS: dict[Any, tuple[str, Any]] = {
    ScenarioState: ("request_states", list[RequestState]),
    Scenario: ("instances", list[Instance]),
}
