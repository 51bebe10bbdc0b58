"""Runs, stats, instances and records as flat rows."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from compat.convert.fast import unstructure
from compat.model import Instance, PerturbationDescription, RequestState, Stat
from compat.model.errors import CompatError, OnError, error_handler
from compat.model.paths import flatten
from compat.runs.folder import RunFolder
from compat.runs.join import JoinedRecord, JoinKey, join_key
from compat.runs.search import find_runs

Row = dict[str, Any]
Table = Literal["runs", "stats", "instances", "records"]
Runs = str | os.PathLike[str] | RunFolder | Iterable[RunFolder]


def rows(runs: Runs, table: Table = "records", *, on_error: OnError = "warn") -> Iterator[Row]:
    """Stream a table of the runs under a root, or of runs already found, as plain dicts.

    A run that breaks midway is reported after the rows that it has given.
    """
    rows_of, report = table_function(table), error_handler(on_error)

    def stream() -> Iterator[Row]:
        for run in each_run(runs, on_error):
            try:
                yield from rows_of(run)
            except CompatError as error:
                report(error)

    return stream()


def each_run(runs: Runs, on_error: OnError) -> Iterable[RunFolder]:
    if isinstance(runs, (str, os.PathLike)):
        return find_runs(runs, on_error=on_error)
    return [runs] if isinstance(runs, RunFolder) else runs


def table_function(table: str) -> Callable[[RunFolder], Iterator[Row]]:
    if table not in TABLES:
        raise CompatError(f"the table must be one of {', '.join(TABLES)}, not {table!r}")
    return TABLES[table]


def _run_rows(run: RunFolder) -> Iterator[Row]:
    spec = unstructure(run.spec)
    del spec["name"]
    spec["adapter_spec"].pop("args", None)
    yield _run_columns(run) | flatten({"spec": spec})


def _stat_rows(run: RunFolder) -> Iterator[Row]:
    common = _run_columns(run)
    for stat in run.stats:
        name = stat.name
        numbers = ("count", "sum", "sum_squared", "min", "max", "mean", "variance", "stddev")
        yield (
            common
            | {"name": name.name, "split": name.split, "sub_split": name.sub_split}
            | _perturbation_columns(name.perturbation)
            | {number: getattr(stat, number) for number in numbers}
        )


def _instance_rows(run: RunFolder) -> Iterator[Row]:
    common = _run_columns(run)
    seen: set[JoinKey] = set()
    for record in run.records(tokens=False):
        key = join_key(record.request_state)
        if key not in seen or record.request_state.instance.id is None:
            seen.add(key)
            yield common | _instance_columns(record.request_state) | _stat_columns(run, record)


def _record_rows(run: RunFolder) -> Iterator[Row]:
    common = _run_columns(run)
    for record in run.records(tokens=False):
        state = record.request_state
        yield (
            common | _instance_columns(state) | _request_columns(state) | _stat_columns(run, record)
        )


def _run_columns(run: RunFolder) -> Row:
    adapter = run.spec.adapter_spec
    return {
        "suite": run.suite,
        "run": run.spec.name,
        "path": run.path,
        "fingerprint": run.fingerprint,
        "scenario": run.spec.name.partition(":")[0],
        "model": adapter.model,
        "model_deployment": adapter.model_deployment,
        "method": adapter.method,
    } | _nested(args=adapter.args)


def _instance_columns(state: RequestState) -> Row:
    instance = state.instance
    return (
        {
            "instance_id": instance.id,
            "train_trial_index": state.train_trial_index,
            "split": instance.split,
            "sub_split": instance.sub_split,
        }
        | _perturbation_columns(instance.perturbation)
        | {"input": instance.input.text}
        | _nested(
            references=_references(instance), data=instance.data, extra_data=instance.extra_data
        )
    )


def _references(instance: Instance) -> list[Row]:
    return [
        {"text": each.output.text, "is_correct": each.is_correct} for each in instance.references
    ]


def _request_columns(state: RequestState) -> Row:
    completions = [each.text for each in state.result.completions] if state.result else []
    return {
        "reference_index": state.reference_index,
        "request_mode": state.request_mode,
        "prompt": state.request.prompt,
        "completion": completions[0] if completions else None,
        "logprob": state.result.completions[0].logprob if state.result and completions else None,
    } | _nested(
        other_completions=completions[1:],
        messages=state.request.messages,
        annotations=state.annotations,
    )


def _perturbation_columns(perturbation: PerturbationDescription | None) -> Row:
    parameters = unstructure(perturbation) or {}
    return {"perturbation": parameters.pop("name", None)} | _nested(perturbation=parameters)


def _stat_columns(run: RunFolder, record: JoinedRecord) -> Row:
    if "per_instance_stats.json" not in run.files:
        return {}
    own = record.request_state.instance.perturbation
    by_column: dict[str, list[Stat]] = {}
    for stat in record.stats:
        name, other = stat.name.name, stat.name.perturbation
        if other is not None and other != own:
            name = f"{name}@{other.name}.{other.computed_on}"
        by_column.setdefault(name, []).append(stat)
    return _nested(stats={name: _mean(stats) for name, stats in by_column.items()})


def _mean(stats: list[Stat]) -> float | None:
    """Stats of one name merge as they do in HELM: by their sums and counts."""
    count = sum(stat.count for stat in stats)
    return sum(stat.sum for stat in stats) / count if len(stats) > 1 and count else stats[0].mean


def _nested(**values: Any) -> Row:
    return flatten({name: value for name, value in values.items() if value})


TABLES: dict[str, Callable[[RunFolder], Iterator[Row]]] = {
    "runs": _run_rows,
    "stats": _stat_rows,
    "instances": _instance_rows,
    "records": _record_rows,
}
