"""``lift_data`` and ``score_by``: data for built-in scenarios, and scores by category.

Both are entries of ``RunSpec.metric_specs``, which every reader of run files keeps, so they need
no new field. Run files name these classes, so they must stay in this module.
"""

import copy
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from compat.errors import CompatError
from compat.helm.active_run import ACTIVE_RUN, Evaluation
from compat.helm.messages import log_warning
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

        if (run := ACTIVE_RUN.get()) is None:
            raise CompatError("this metric works only in HELM's runner, after `helm-compat enable`")
        evaluations = [done for done in run.evaluations if done.scenario_state is scenario_state]
        try:
            return MetricResult(_category_stats(self.metric, self.path, evaluations), [])
        except CompatError as error:
            run.refusals.append(error.reason)
            return MetricResult([], [])

    def get_metadata(self) -> list[Any]:
        return []


def full_path(path: str) -> str:
    """``category`` is short for ``data.category``."""
    if path.startswith(("data.", "data[", "extra_data.", "extra_data[")):
        return path
    return "data" + ("" if path.startswith("[") else ".") + path


def class_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}"


def metrics_of_class(run_spec: Any, cls: Any) -> list[Any]:
    """An object for each entry of the run's metric specs that names ``cls``."""
    specs = run_spec.metric_specs
    return [cls(**spec.args) for spec in specs if spec.class_name == class_name(cls)]


def layout_of(run_spec: Any) -> Any:
    """The layout that the run asks to lift data by, or None."""
    if not (lifts := metrics_of_class(run_spec, LiftData)):
        return None
    from compat.steps.lift import BUILT_IN_LAYOUTS, read_layouts

    file, scenario = lifts[-1].layouts, run_spec.scenario_spec.class_name
    layouts = BUILT_IN_LAYOUTS | (read_layouts(file) if file else {})
    if scenario not in layouts:
        known = ", ".join(sorted(name.rpartition(".")[2] for name in layouts))
        raise CompatError(
            f"lift_data does not know where {scenario} keeps its metadata. It knows {known}. "
            "Remove lift_data, or describe the layout in a file and give lift_data=layouts.toml"
        )
    return layouts[scenario]


def lift_data(preprocess: Any, preprocessor: Any, instances: Any, *args: Any, **kwargs: Any) -> Any:
    """Lift after the instance cache, which other runs share and so must not hold the data."""
    run = ACTIVE_RUN.get()
    if run and (layout := layout_of(run.spec)):
        instances = _lifted(instances, layout)
    return preprocess(preprocessor, instances, *args, **kwargs)


def _lifted(instances: list[Any], layout: Any) -> list[Any]:
    from helm.common.general import asdict_without_nones

    from compat.steps.engine import Add, Note
    from compat.steps.lift import lift_step

    step = lift_step(layout, lambda: map(asdict_without_nones, instances))
    lifted, notes = [], Counter[str]()
    for instance in instances:
        for edit in step.edits(asdict_without_nones(instance)):
            if isinstance(edit, Add):
                # `replace` would call a subclass's constructor, which may take other arguments.
                instance = copy.copy(instance)
                object.__setattr__(instance, "data", edit.value)
            elif isinstance(edit, Note):
                notes[f"{'.'.join(map(str, edit.keys))}: {edit.text}"] += 1
        lifted.append(instance)
    for note, count in notes.items():
        log_warning(f"lift_data, in {count} of {len(instances)} instances: {note}")
    return lifted


def stat_prefix(metric: str, path: str) -> str:
    """A category's stat is named ``exact_match[data.category=Fraud]``."""
    return f"{metric}[{path}="


def check_path(path: str, instances: list[Any]) -> None:
    """Refuse a path that no instance has. This runs before the model is called."""
    leaves_by_instance = [_leaves(instance) for instance in instances]
    lacking = sum(path not in leaves for leaves in leaves_by_instance)
    if instances and lacking == len(instances):
        paths = list(dict.fromkeys(key for leaves in leaves_by_instance for key in leaves))
        advice = (
            f"use one of {some_of(paths, 20)}{did_you_mean(path, paths)}" if paths else _NO_DATA
        )
        raise CompatError(f"score_by names {path}, but no instance has a value there; {advice}")
    if lacking:
        log_warning(
            f"{lacking} of {len(instances)} instances have no {path}, so no category counts them"
        )


def _leaves(instance: Any) -> dict[str, Any]:
    fields = {"data": instance.data, "extra_data": instance.extra_data}
    return flatten({name: value for name, value in fields.items() if value})


def _category_stats(metric: str, path: str, evaluations: list[Evaluation]) -> list[Any]:
    sources = [done for done in evaluations if _stats_named(metric, done.result.aggregated_stats)]
    if not sources:
        stats = (stat for done in evaluations for stat in done.result.aggregated_stats)
        names = sorted({stat.name.name for stat in stats if stat.count})
        advice = did_you_mean(metric, names) or f"; its metrics are {some_of(names, 40)}"
        raise CompatError(f"score_by.{metric} names no metric of the run{advice}")
    found = {}
    for source in sources:
        if any(_stats_named(metric, entry.stats) for entry in source.result.per_instance_stats):
            _refuse_corpus_metric(metric, source.result)
            by_category = _averaged(metric, path, source)
        else:
            by_category = _recomputed(metric, path, source)
        for category, stat in by_category:
            name = replace(stat.name, name=f"{stat_prefix(metric, path)}{category}]")
            found[name] = replace(stat, name=name)
    return list(found.values())


def _refuse_corpus_metric(metric: str, result: Any) -> None:
    """Refuse a metric whose score for the run is not the mean of its instances' scores."""
    from compat.records.metrics import same_mean

    scored = [
        (entry.train_trial_index, stat)
        for entry in result.per_instance_stats
        for stat in _stats_named(metric, entry.stats)
        if entry.perturbation is None and stat.name.perturbation is None
    ]
    for whole in _stats_named(metric, result.aggregated_stats):
        if whole.name.perturbation is not None or not scored:
            continue
        # A metric of one's own may give the run a single score for all splits.
        of_instances = _mean([pair for pair in scored if pair[1].name == whole.name] or scored)
        if not (same_mean(of_instances, whole.mean) or same_mean(_mean(scored), whole.mean)):
            raise CompatError(
                f"score_by.{metric} is refused: {metric} is computed over the whole run, and is "
                f"not a mean of its instances' scores (they average {of_instances:.4g}, and the "
                f"run has {whole.mean:.4g}); make a run of each category instead"
            )


def _mean(scored: list[tuple[int, Any]]) -> float:
    """The mean over trials of each trial's mean, from pairs of a trial and a stat."""
    sums: dict[int, float] = defaultdict(float)
    counts: dict[int, int] = defaultdict(int)
    for trial, stat in scored:
        sums[trial] += stat.sum
        counts[trial] += stat.count
    return sum(sums[trial] / counts[trial] for trial in sums) / len(sums)


def _stats_named(metric: str, among: list[Any]) -> list[Any]:
    return [stat for stat in among if stat.name.name == metric and stat.count]


def _categories(path: str, source: Evaluation) -> dict[Any, str]:
    pairs = ((instance, _leaves(instance)) for instance in source.scenario_state.instances)
    return {instance: _category_name(leaves[path]) for instance, leaves in pairs if path in leaves}


def _averaged(metric: str, path: str, source: Evaluation) -> Iterator[tuple[str, Any]]:
    """Average as HELM does: over the instances of each trial, and then over the trials."""
    from helm.benchmark.metrics.statistic import Stat, merge_stat

    categories = defaultdict(set)
    for instance, category in _categories(path, source).items():
        categories[instance.id, instance.perturbation].add(category)
    if any(len(of_one_id) > 1 for of_one_id in categories.values()):
        # Scores name their instance by id, and instances of two categories share one.
        yield from _recomputed(metric, path, source)
        return
    trials: dict[tuple[str, int], dict[Any, Any]] = defaultdict(dict)
    for entry in source.result.per_instance_stats:
        for category in categories[entry.instance_id, entry.perturbation]:
            for stat in _stats_named(metric, entry.stats):
                whole_split = Stat(replace(stat.name, sub_split=None)).merge(stat)
                merge_stat(trials[category, entry.train_trial_index], whole_split)
    totals: dict[str, dict[Any, Any]] = defaultdict(dict)
    for (category, _), trial in trials.items():
        for stat in trial.values():
            merge_stat(totals[category], stat.take_mean())
    yield from ((category, stat) for category in totals for stat in totals[category].values())


def _recomputed(metric: str, path: str, source: Evaluation) -> Iterator[tuple[str, Any]]:
    """A metric such as F1 has no score for one instance, so it is run on each category."""
    categories, states = _categories(path, source), defaultdict(list)
    for state in source.scenario_state.request_states:
        if state.instance in categories:
            states[categories[state.instance]].append(state)
    for category, members in states.items():
        try:
            result = source.evaluate(replace(source.scenario_state, request_states=members))
        except Exception as error:  # Such as a division by zero in a small category.
            log_warning(f"{metric} could not be computed for {path}={category}: {error!r}")
            continue
        yield from ((category, stat) for stat in _stats_named(metric, result.aggregated_stats))


def _category_name(value: Any) -> str:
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
