"""How a run spec asks for lifted data and for scores by category.

Both are entries of ``RunSpec.metric_specs``, which every reader of run files keeps, so they need
no new field. Run files name these classes, so they must stay in this module.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from compat.errors import CompatError
from compat.helm.active_run import Evaluation, current_run
from compat.model.notes import did_you_mean, some_of
from compat.paths import flatten

_NO_DATA = "they have no data at all, so for a built-in scenario add lift_data=true"


class LiftData:
    """Asks for ``Instance.data`` to be filled in before adaptation. It adds no stat.

    ``layouts`` is a TOML file of layouts, as for ``helm-compat migrate --layouts``.
    """

    def __init__(self, layouts: str | None = None) -> None:
        self.layouts = layouts

    def evaluate(self, *_: Any) -> Any:
        from helm.benchmark.metrics.metric import MetricResult

        return MetricResult([], [])

    def get_metadata(self) -> list[Any]:
        return []


class ScoreBy:
    """Adds a stat of ``metric`` for each value at ``path``, such as ``data.category``.

    It must come after the metric spec that computes ``metric``.
    """

    def __init__(self, metric: str, path: str) -> None:
        self.metric = metric
        self.path = full_path(path)

    def evaluate(self, scenario_state: Any, *_: Any) -> Any:
        from helm.benchmark.metrics.metric import MetricResult

        evaluations = [e for e in current_run().evaluations if e.scenario_state is scenario_state]
        return MetricResult(_category_stats(self.metric, self.path, evaluations), [])

    def get_metadata(self) -> list[Any]:
        return []


def full_path(path: str) -> str:
    """``category`` is short for ``data.category``."""
    if path.startswith(("data.", "data[", "extra_data.", "extra_data[")):
        return path
    return "data" + ("" if path.startswith("[") else ".") + path


def class_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}"


def asked_of(run_spec: Any, cls: Any) -> list[Any]:
    """An object for each entry of the run's metric specs that names ``cls``."""
    specs = run_spec.metric_specs
    return [cls(**each.args) for each in specs if each.class_name == class_name(cls)]


def stat_prefix(metric: str, path: str) -> str:
    """A category's stat is named ``exact_match[data.category=Fraud]``."""
    return f"{metric}[{path}="


def check_path(path: str, instances: list[Any]) -> None:
    """Refuse a path that no instance has. This runs before the model is called."""
    from helm.common.hierarchical_logger import hwarn

    leaves = [_leaves(instance) for instance in instances]
    lacking = sum(path not in each for each in leaves)
    if instances and lacking == len(instances):
        paths = list(dict.fromkeys(key for each in leaves for key in each))
        advice = (
            f"use one of {some_of(paths, 20)}{did_you_mean(path, paths)}" if paths else _NO_DATA
        )
        raise CompatError(f"score_by names {path}, but no instance has a value there; {advice}")
    if lacking:
        hwarn(f"{lacking} of {len(instances)} instances have no {path}, so no category counts them")


def _leaves(instance: Any) -> dict[str, Any]:
    fields = {"data": instance.data, "extra_data": instance.extra_data}
    return flatten({name: value for name, value in fields.items() if value})


def _category_stats(metric: str, path: str, evaluations: list[Evaluation]) -> list[Any]:
    from helm.common.hierarchical_logger import hwarn

    sources = [e for e in evaluations if _named(metric, e.result.aggregated_stats)]
    if not sources:
        # The model has been called by now, and an error would throw the whole run away.
        names = sorted({s.name.name for e in evaluations for s in e.result.aggregated_stats})
        hwarn(f"score_by.{metric} is ignored: this run's metrics are {', '.join(names)}")
        return []
    found = {}
    for source in sources:
        by_instance = any(_named(metric, each.stats) for each in source.result.per_instance_stats)
        for category, stat in (_averaged if by_instance else _recomputed)(metric, path, source):
            name = replace(stat.name, name=f"{stat_prefix(metric, path)}{category}]")
            found[name] = replace(stat, name=name)
    return list(found.values())


def _named(metric: str, among: list[Any]) -> list[Any]:
    return [stat for stat in among if stat.name.name == metric and stat.count]


def _categories(path: str, source: Evaluation) -> dict[Any, str]:
    leaves = {instance: _leaves(instance) for instance in source.scenario_state.instances}
    return {instance: shown(each[path]) for instance, each in leaves.items() if path in each}


def _averaged(metric: str, path: str, source: Evaluation) -> Iterator[tuple[str, Any]]:
    """Average as HELM does: over the instances of each trial, and then over the trials."""
    from helm.benchmark.metrics.statistic import Stat, merge_stat

    categories = defaultdict(set)
    for instance, category in _categories(path, source).items():
        categories[instance.id, instance.perturbation].add(category)
    if any(len(each) > 1 for each in categories.values()):
        # Scores name their instance by id, and instances of two categories share one.
        yield from _recomputed(metric, path, source)
        return
    trials: dict[tuple[str, int], dict[Any, Any]] = defaultdict(dict)
    for entry in source.result.per_instance_stats:
        for category in categories[entry.instance_id, entry.perturbation]:
            for stat in _named(metric, entry.stats):
                whole_split = Stat(replace(stat.name, sub_split=None)).merge(stat)
                merge_stat(trials[category, entry.train_trial_index], whole_split)
    totals: dict[str, dict[Any, Any]] = defaultdict(dict)
    for (category, _), trial in trials.items():
        for stat in trial.values():
            merge_stat(totals[category], stat.take_mean())
    yield from ((category, stat) for category in totals for stat in totals[category].values())


def _recomputed(metric: str, path: str, source: Evaluation) -> Iterator[tuple[str, Any]]:
    """A metric such as F1 has no score for one instance, so it is run on each category."""
    from helm.common.hierarchical_logger import hwarn

    categories, states = _categories(path, source), defaultdict(list)
    for state in source.scenario_state.request_states:
        if state.instance in categories:
            states[categories[state.instance]].append(state)
    for category, members in states.items():
        try:
            result = source.evaluate(replace(source.scenario_state, request_states=members))
        except Exception as error:  # Such as a division by zero in a small category.
            hwarn(f"{metric} could not be computed for {path}={category}: {error!r}")
            continue
        yield from ((category, stat) for stat in _named(metric, result.aggregated_stats))


def shown(value: Any) -> str:
    """Text as it is, unless it could be taken for another value, as ``"0"`` could for ``0``."""
    if isinstance(value, str) and value and value == value.strip() and not _reads_as_json(value):
        return value
    return json.dumps(value, ensure_ascii=False)


def _reads_as_json(text: str) -> bool:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return False
    # A list or an object with members is shown leaf by leaf, so its text is like no leaf.
    return not (value and isinstance(value, (dict, list)))
