"""What ``show`` lists of a run."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from compat.codec import read_items
from compat.convert.fast import unstructure
from compat.errors import CompatError, ErrorHandler
from compat.model import Instance
from compat.model.notes import Notes, warn
from compat.paths import flatten
from compat.records.run_files import STATE_FILES
from compat.records.states import state_views
from compat.records.struct_decoding import state_json
from compat.runs.filters import Patterns, RunFilter
from compat.runs.find import required_runs
from compat.runs.names import current_model, task_of
from compat.runs.run import RunFolder
from compat.scores.groups import Groups
from compat.scores.leaderboards import scored_runs
from compat.scores.main_scores import main_scores
from compat.scores.schema_files import find_schema, read_schema
from compat.scores.specs import spec_of
from compat.storage.locations import archive_of, as_location, canonical
from compat.storage.scratch import Scratch
from compat.tables.columns import CALL_ROOTS, IDENTITY_ROOTS
from compat.tables.request import TableRequest
from compat.values import exact_text


class Shown(NamedTuple):
    runs: list[RunFolder]
    # Whether the path is itself a run, and not a suite that happens to hold only one.
    is_one_run: bool
    groups: Groups | None


def find_shown(
    paths: Sequence[str], schema: str | None, report: ErrorHandler, **filters: Patterns
) -> Shown:
    """A suite's schema only improves the choice of scores, so a fault in it is a warning."""
    errors: list[CompatError] = []
    runs = required_runs(paths, RunFilter(**filters), errors.append)
    for error in errors:
        report(error)
    is_alone = len(runs) == len(paths) == 1 and not errors
    is_one_run = is_alone and _stands_for(as_location(paths[0]), runs[0])
    try:
        root = paths[0] if len(paths) == 1 else paths
        found = find_schema(root, runs) if schema is None else read_schema(schema)
    except CompatError as error:
        if schema is not None:
            raise
        found = None
        warn(f"main scores are chosen without a schema: {error}")
    return Shown(runs, is_one_run, Groups(found, Notes()) if found else None)


def _stands_for(location: str, run: RunFolder) -> bool:
    """As for ``open_run``, an archive that holds one run stands for that run."""
    archive = archive_of(location)
    is_whole_archive = archive is not None and not archive[1].strip("/")
    return is_whole_archive or canonical(run.path) == canonical(location)


def overview(
    run: RunFolder, groups: Groups | None, notes: Notes, report: ErrorHandler
) -> dict[str, Any]:
    """What identifies the run, and its main scores. None for what its files do not say."""
    spec, has_spec = spec_of(run), "run_spec.json" in run.files
    adapter = run.adapter_spec
    scored = next(scored_runs([run], Notes(), report), None)
    return {
        "name": spec.name if has_spec else None,
        "path": run.path,
        "fingerprint": run.fingerprint if has_spec else None,
        "task": task_of(spec) if has_spec else None,
        "model": current_model(adapter) if adapter else None,
        "method": adapter.method if adapter else None,
        "args": adapter.args if adapter else None,
        "scores": main_scores(scored, groups, notes) if scored else [],
    }


def instance_views(run: RunFolder) -> Iterator[dict[str, Any]]:
    """Each instance once, however many requests and trials it has."""
    seen = Scratch()
    for instance in _instances(run):
        digest = hashlib.sha256(exact_text(instance).encode()).digest()
        if digest not in seen:
            seen[digest] = None
            yield {
                "id": instance.get("id"),
                "perturbation": instance.get("perturbation"),
                "data": flatten(instance.get("data")),
                "extra_data": flatten(instance.get("extra_data")),
            }


def _instances(run: RunFolder) -> Iterator[dict[str, Any]]:
    # The state comes first, because stock helm-summarize leaves `data` out of instances.json.
    if "instances.json" in run.files and not any(name in run.files for name in STATE_FILES):
        listed = read_items(run.location_of("instances.json"), list[Instance])
        yield from (unstructure(each) for each, _ in listed)
    elif run.has_records:
        yield from (state_json(state)["instance"] for state in state_views(run))


def call_views(run: RunFolder) -> list[dict[str, Any]]:
    """The requests of ``call_model``, as in the table ``calls`` without the columns of the run."""
    if not any(name in run.files for name in STATE_FILES):
        return []
    return list(TableRequest.of("calls", [*IDENTITY_ROOTS, *CALL_ROOTS]).rows(run, warn))


def token_totals(calls: Sequence[dict[str, Any]]) -> dict[str, int | None]:
    """The sums of the calls' token counts. A sum is None if some call has no count."""
    counts = {
        key: [call[key] for call in calls] for key in ("num_prompt_tokens", "num_output_tokens")
    }
    return {key: None if None in each else sum(each) for key, each in counts.items()}
