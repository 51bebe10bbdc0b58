"""A metric for each model and each value of some columns, with its count and interval."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, starmap
from statistics import fmean
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from compat.errors import CompatError, ErrorHandler
from compat.labels.values import value_labels
from compat.model import RunSpec
from compat.model.leaderboard_schema import Schema
from compat.model.notes import Notes
from compat.records.content import input_text
from compat.records.views import StateView
from compat.runs.folder import RunFolder
from compat.runs.names import current_model, task_of
from compat.scores.gaps import note_unequal_counts, note_unequal_tasks
from compat.scores.instance_scores import InstanceScore, cluster_means
from compat.scores.old_intervals import Interval
from compat.scores.model_rows import ModelRow, labelled, rows_by_model
from compat.scores.old_ranks import ModelScore, Ranking, rank_models
from compat.scores.request_counts import by_model, has_state, requests_of
from compat.scores.run_pairs import shared_specs
from compat.scores.scales import Scale, scale_of
from compat.scores.score_reader import ScoreReader
from compat.scores.specs import spec_of
from compat.steps.lift import HIDDEN_TEXT
from compat.values import exact_text

T = TypeVar("T")


@dataclass(frozen=True)
class Slice:
    """One model's score on the instances that have the values in ``by``.

    ``count`` is the number of instances. ``interval`` is the 95% interval, or None for just one.
    """

    model: str
    by: dict[str, Any]
    mean: float
    count: int
    interval: Interval | None


def grouped(items: Iterable[tuple[tuple[Any, ...], T]]) -> list[tuple[tuple[Any, ...], list[T]]]:
    """The items of each distinct tuple of values, in the order of the values."""
    groups: dict[str, tuple[tuple[Any, ...], list[T]]] = {}
    for values, item in items:
        groups.setdefault(exact_text(values), (values, []))[1].append(item)
    return sorted(groups.values(), key=lambda group: list(map(_sort_key, group[0])))


def _sort_key(value: Any) -> tuple[int, Any]:
    if isinstance(value, (int, float)) and value == value:
        return 0, value
    return (2, "") if value is None else (1, str(value))


class ScoredInstances(NamedTuple):
    """The instances of one run, with their scores."""

    spec: RunSpec
    path: str
    instances: list[InstanceScore]
    # A hash of each known input by its instance's number, for instances without their `content`.
    inputs: Mapping[int, int] = MappingProxyType({})


def scored_instances(
    runs: Iterable[RunFolder], reader: ScoreReader, report: ErrorHandler, with_inputs: bool = False
) -> tuple[list[ScoredInstances], dict[str, dict[str, int]]]:
    """The runs that have the reader's metric, and each model's requests, scored or not."""
    scored, requests = [], []
    for run in runs:
        inputs: dict[int, int] = {}
        try:
            spec = spec_of(run)
            found = reader.query.read(run, partial(_hash_input, inputs) if with_inputs else None)
        except CompatError as error:
            report(error)
            continue
        if instances := reader.take(run, found):
            scored.append(ScoredInstances(spec, run.path, instances, inputs))
        if found.instances and has_state(run):
            requests.append((current_model(spec.adapter_spec), requests_of(found.instances)))
    reader.finish()
    return scored, by_model(requests, reader.notes)


def _hash_input(inputs: dict[int, int], number: int, state: StateView) -> None:
    """All of ``Content`` would take longer than the ranking."""
    text = input_text(state.instance.input)
    if text and isinstance(text, str) and not HIDDEN_TEXT.search(text):
        inputs[number] = hash(text)


def ranking_of(
    runs: Sequence[ScoredInstances], metric: str, schema: Schema | None, notes: Notes
) -> Ranking:
    """Rank the rows of ``rows_by_model(specs, pool_tasks=False)``, as ``rank_models`` does.

    Where the inputs are known, an id that is not one question in all runs on a task is left out.
    """
    rows = rows_by_model([run.spec for run in runs], pool_tasks=False)
    tasks = _tasks(runs, rows)
    ambiguous = _other_questions(runs, tasks, notes)
    if len(set(zip(rows, tasks, strict=True))) < len(runs):
        notes.add("an instance that several runs of one model share gets the mean of their scores")
    scores = (
        ModelScore(model, task, each.question, each.perturbation_settings, each.scores[metric])
        for model, task, run in zip(starmap(labelled, rows), tasks, runs, strict=True)
        for each in run.instances
        if not (ambiguous and (task, each.question) in ambiguous)
    )
    return rank_models(scores, metric, schema, notes)


def _tasks(runs: Sequence[ScoredInstances], rows: Sequence[ModelRow]) -> list[str]:
    return list(map(task_of, shared_specs([run.spec for run in runs], rows)))


def _other_questions(
    runs: Sequence[ScoredInstances], tasks: Sequence[str], notes: Notes
) -> set[tuple[str, Hashable]]:
    """HELM numbers instances by position, so one id can be two questions in two runs."""
    texts: dict[tuple[str, Hashable], Hashable] = {}
    found: set[tuple[str, Hashable]] = set()
    for task, run in zip(tasks, runs, strict=True):
        for each in run.instances:
            text = each.content.text if each.content else run.inputs.get(each.number)
            key = task, each.question
            if text and not each.perturbation and texts.setdefault(key, text) != text:
                found.add(key)
    for task, count in sorted(Counter(task for task, _ in found).items()):
        sentence = "ranks leave out the ids that stand for different inputs in different runs"
        notes.add(sentence, f"{count:,} on {task}")
    return found


class _Score(NamedTuple):
    cluster: Hashable
    value: float
    task: str
    run: ScoredInstances


def slices_of(
    runs: Sequence[ScoredInstances],
    metric: str,
    by: Sequence[str],
    schema: Schema | None,
    notes: Notes,
) -> tuple[list[Slice], Scale]:
    """Each model's slices, and the one scale that all their intervals use. No file is read."""
    by_row: dict[ModelRow, list[tuple[tuple[Any, ...], _Score]]] = {}
    rows = rows_by_model([run.spec for run in runs], pool_tasks=True)
    for row, task, run in zip(rows, _tasks(runs, rows), runs, strict=True):
        by_row.setdefault(row, []).extend(
            (values, _Score(each.cluster(task), each.scores[metric], task, run))
            for each in run.instances
            for values in each.slices(by)
        )
    cells = [
        # What has a column of its own need not be in the label too.
        (labelled(row.model, [part for part in row.label if part[0] not in by]), values, scores)
        for row in sorted(by_row)
        for values, scores in grouped(by_row[row])
    ]
    means = [cluster_means(each[:2] for each in scores) for _, _, scores in cells]
    scale = scale_of(metric, chain.from_iterable(means), schema, notes)
    slices = [
        Slice(
            model,
            dict(zip(by, values, strict=True)),
            fmean(own),
            len(own),
            scale.mean_interval(own),
        )
        for (model, values, _), own in zip(cells, means, strict=True)
    ]
    _note_what_is_pooled(slices, [scores for _, _, scores in cells], notes)
    return slices, scale


def slice_labels(slices: Sequence[Slice]) -> list[str]:
    """For each slice, its values as one text."""
    texts = (value_labels(each.by[name] for each in slices) for name in slices[0].by)
    return list(map(", ".join, zip(*texts, strict=True)))


def _note_what_is_pooled(slices: list[Slice], scores: list[list[_Score]], notes: Notes) -> None:
    tasks: dict[str, dict[str, set[str]]] = {}
    counts: dict[str, dict[str, int]] = {}
    for each, label, own in zip(
        slices, slice_labels(slices) if slices else (), scores, strict=True
    ):
        names: dict[str, dict[int, str]] = {}
        for score in own:
            names.setdefault(score.task, {})[id(score.run)] = score.run.spec.name
        if len(names) > 1:
            notes.add("instances of several tasks are pooled; `--by task` separates them")
        for of_task in (found for found in names.values() if len(found) > 1):
            sentence = "several runs of one model on one task are pooled; `--by path` separates"
            notes.add(sentence, *of_task.values())
        tasks.setdefault(label, {})[each.model] = set(names)
        counts.setdefault(label, {})[each.model] = each.count
    for label in tasks:
        note_unequal_tasks(tasks[label], label, notes)
        note_unequal_counts(counts[label], label, notes)
