"""``compat.show``: what identifies a run, its main scores, and the data of its instances."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from compat.codec import AnyPath
from compat.convert.fast import unstructure
from compat.errors import CompatError, OnError, error_handler
from compat.model.notes import Notes
from compat.paths import flatten
from compat.records.decode import state_json
from compat.records.states import state_views
from compat.runs.filters import Filters, RunFilter
from compat.runs.find import required_runs
from compat.runs.run import RunFolder
from compat.scores.schema import find_groups
from compat.scores.table import main_scores
from compat.storage.fetching import fetched_ahead
from compat.storage.locations import archive_of, canonical
from compat.storage.scratch import Scratch
from compat.storage.urls import as_location
from compat.tables.columns import stored_spec
from compat.tables.rows import call_rows
from compat.values import exact_text, one_or_many

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class ShownRun:
    """A run and its main ``scores``, each with a ``name``, a ``split`` and a ``mean``."""

    folder: RunFolder
    scores: list[dict[str, Any]]

    def instances(self) -> Iterator[dict[str, Any]]:
        """Stream each instance once, with its ``data`` and ``extra_data`` by JSON path."""
        seen = Scratch()
        for instance in self._stored_instances():
            digest = hashlib.sha256(exact_text(instance).encode()).digest()
            if digest not in seen:
                seen[digest] = None
                yield {
                    "id": instance.get("id"),
                    "perturbation": instance.get("perturbation"),
                    "data": flatten(instance.get("data")),
                    "extra_data": flatten(instance.get("extra_data")),
                }

    def model_calls(self) -> list[dict[str, Any]]:
        """The requests of ``call_model``, as in the table ``calls`` without the run's columns."""
        if not self.folder.has_state:
            return []
        return list(call_rows(self.folder))

    def as_json(self) -> dict[str, Any]:
        """What identifies the run, and its scores. None stands for what its files do not say."""
        run, adapter = self.folder, self.folder.adapter_spec
        return {
            "name": run.spec.name if run.has_spec else None,
            "path": run.path,
            "fingerprint": run.fingerprint if run.has_spec else None,
            "task": run.task or None,
            "model": run.model or None,
            "method": adapter.method if adapter else None,
            "args": adapter.args if adapter else None,
            "scores": self.scores,
        }

    def details(self) -> dict[str, Any]:
        """As ``as_json``, with the whole spec and the model calls."""
        return self.as_json() | {
            "spec": stored_spec(self.folder),
            "model_calls": self.model_calls(),
        }

    def _stored_instances(self) -> Iterator[dict[str, Any]]:
        run = self.folder
        # Prefer the state, because stock helm-summarize leaves `data` out of instances.json.
        if "instances.json" in run.files and not run.has_state:
            yield from (unstructure(instance) for instance, _ in run.items("instances.json"))
        elif run.has_records:
            yield from (state_json(state)["instance"] for state in state_views(run))


@dataclass(frozen=True)
class ShowReport:
    """The ``runs`` that ``show`` found. ``is_one_run`` says that the path is itself a run."""

    runs: list[ShownRun]
    is_one_run: bool
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        """What ``helm-compat show --format json`` prints. It holds all of one run's instances."""
        if self.is_one_run:
            (run,) = self.runs
            return run.details() | {"notes": self.notes, "instances": list(run.instances())}
        return {"runs": [run.as_json() for run in self.runs], "notes": self.notes}


def show(
    paths: AnyPath | Sequence[AnyPath],
    *,
    schema: AnyPath | None = None,
    on_error: OnError = "warn",
    **filters: "Unpack[Filters]",
) -> ShowReport:
    """Describe the runs at or under some paths: their main scores, and their instances' data.

    ``schema`` is a leaderboard schema that names the main metrics, in place of the suite's own.
    The filters and ``on_error`` are those of ``find_runs``. Raises ``CompatError`` if there is no
    run.

    >>> (run,) = show("fixtures/extended/record_questions-budget-60").runs
    >>> next(run.instances())["data"]["record.patient"]
    'P-17'
    """
    report, listed = error_handler(on_error), one_or_many(paths)
    errors: list[CompatError] = []
    runs = required_runs(listed, RunFilter(**filters), errors.append)
    for error in errors:
        report(error)
    is_one_run = len(runs) == len(listed) == 1 and not errors and _is_path_of(listed[0], runs[0])

    notes = Notes()
    groups = find_groups(listed, runs, schema, notes)
    shown = []
    for run in fetched_ahead(runs, lambda run: run.remote_files(["stats.json"])):
        try:
            scores = main_scores(run, groups, notes)
        except CompatError as error:
            report(error)
            scores = []
        shown.append(ShownRun(run, scores))
    return ShowReport(shown, is_one_run, notes.as_list())


def _is_path_of(path: AnyPath, run: RunFolder) -> bool:
    """Whether the path is the run's. As for ``open_run``, so is an archive that holds one run."""
    location = as_location(path)
    archive = archive_of(location)
    is_whole_archive = archive is not None and not archive[1].strip("/")
    return is_whole_archive or canonical(run.path) == canonical(location)
