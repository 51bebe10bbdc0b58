"""The place of each run in a table of scores: its task and its row."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from compat.convert.fast import unstructure
from compat.model import AdapterSpec, RunSpec
from compat.model.notes import Notes
from compat.naming.values import Label, RowName, Settings, differing_paths, setting_labels
from compat.paths import flatten
from compat.runs.names import current_model, task_of
from compat.runs.run import RunFolder
from compat.storage.locations import canonical
from compat.storage.urls import parent_of
from compat.values import exact_text

_NAMES_A_PATH = re.compile(r"(.*_)?(path|dir|directory|folder|file)")


def latest_runs(
    runs: Sequence[RunFolder], notes: Notes, by: Collection[str] = ()
) -> list[RunFolder]:
    """The runs without those that a later suite has again under the same name.

    As in a HELM release, a run that ended before it was scored replaces no other. Slices ``by``
    suite or path are there to show every copy.
    """
    if "suite" in by or "path" in by:
        return list(runs)
    suites = {run: parent_of(canonical(run.path)) for run in runs}
    names = {run: (run.spec.name, run.model, task_of(_without_paths(run.spec))) for run in runs}
    last_suite = {names[run]: suites[run] for run in runs if run.has_scores}
    latest = []
    for run in runs:
        if last_suite.get(names[run], suites[run]) == suites[run]:
            latest.append(run)
        else:
            sentence = "runs that a later suite has again under the same name are left out"
            notes.add(sentence, run.path)
    return latest


def shared_specs(
    specs: Sequence[RunSpec],
    owners: Sequence[Hashable],
    may_merge: Callable[[list[int]], bool] = lambda indices: True,
) -> list[RunSpec]:
    """The specs without a local path, such as ``data_path``, in which runs on one task differ.

    A path stays if it tells two tasks of one owner, such as a model, apart. It also stays unless
    ``may_merge`` accepts the indices of the specs that differ in it.
    """
    shared, tasks = list(specs), list(map(task_of, specs))
    pathless = list(map(_without_paths, specs))
    for indices in _indices_by(range(len(specs)), lambda index: task_of(pathless[index])):
        owned = {(owners[index], tasks[index]) for index in indices}
        has_one_each = len(owned) == len({owner for owner, _ in owned})
        if has_one_each and len({task for _, task in owned}) > 1 and may_merge(indices):
            for index in indices:
                shared[index] = pathless[index]
    return shared


def file_names(spec: RunSpec) -> tuple[str, ...]:
    """The last part of each local path among the scenario's arguments."""
    paths = (spec.scenario_spec.args[name] for name in sorted(path_arguments(spec)))
    return tuple(re.split(r"[/\\]", path.rstrip("/\\"))[-1] for path in paths)


def without_arguments(spec: RunSpec, names: Collection[str]) -> RunSpec:
    args = {name: value for name, value in spec.scenario_spec.args.items() if name not in names}
    return replace(spec, scenario_spec=replace(spec.scenario_spec, args=args))


def path_arguments(spec: RunSpec) -> list[str]:
    """The names of the scenario's arguments that hold a local path."""
    texts = (name for name, value in spec.scenario_spec.args.items() if isinstance(value, str))
    return list(filter(_NAMES_A_PATH.fullmatch, texts))


def _without_paths(spec: RunSpec) -> RunSpec:
    return without_arguments(spec, path_arguments(spec))


def rows_of(specs: Sequence[RunSpec], runs: Sequence[RunFolder]) -> list[RowName]:
    """The row of each run, such that no row has two runs on one task.

    Tasks differ in their settings by design, so only a setting in which two runs of a model on one
    task differ divides that model's row. Runs that agree in all are told apart by name or place.
    """
    tasks = list(map(task_of, specs))
    rows = [RowName(current_model(spec.adapter_spec) or "(unknown model)") for spec in specs]
    ways_to_differ: list[Callable[[int], dict[str, Any]]] = [
        lambda index: _adapter_settings(specs[index]),
        lambda index: _other_settings(specs[index]),
        lambda index: {"run": specs[index].name},
        lambda index: {"suite": runs[index].suite},
        lambda index: {"path": runs[index].path},
    ]
    for settings_of in ways_to_differ:
        for indices in _indices_by(range(len(specs)), rows.__getitem__):
            own_tasks = [tasks[index] for index in indices]
            if len(set(own_tasks)) < len(indices):
                settings = [flatten(settings_of(index)) for index in indices]
                for index, label in zip(
                    indices, _labels_within_tasks(settings, own_tasks), strict=True
                ):
                    rows[index] = RowName(rows[index].model, rows[index].label + label)
    return rows


def _labels_within_tasks(settings: Sequence[Settings], tasks: list[str]) -> list[Label]:
    """Label the runs of one row by the settings that differ within a task.

    A run that is alone on its task joins the new row whose settings it has, if there is one.
    """
    paths: set[str] = set()
    divided: list[int] = []
    for indices in _indices_by(range(len(tasks)), tasks.__getitem__):
        if differing := differing_paths([settings[index] for index in indices]):
            paths.update(differing)
            divided += indices
    shown = [{path: leaf for path, leaf in own.items() if path in paths} for own in settings]
    variants = {exact_text(shown[index]): shown[index] for index in divided}
    labels = dict(zip(variants, setting_labels(list(variants.values())), strict=True))
    return [labels.get(exact_text(own), ()) for own in shown]


def spec_settings(spec: RunSpec) -> dict[str, Any]:
    """The spec as JSON that is the same for the same settings, whichever HELM version wrote it."""
    settings: dict[str, Any] = unstructure(
        replace(spec, adapter_spec=in_one_spelling(spec.adapter_spec))
    )
    del settings["name"]  # It only repeats some of the settings.
    return settings


def in_one_spelling(adapter: AdapterSpec) -> AdapterSpec:
    """HELM versions write ``args`` as an object or as text, and a temperature as 0 or 0.0."""
    temperature = adapter.temperature
    with suppress(OverflowError):  # An integer may be too large for a float.
        temperature = float(temperature)
    return replace(adapter, args_text=None, temperature=temperature)


def _adapter_settings(spec: RunSpec) -> dict[str, Any]:
    # `behaves_like` follows from the other settings.
    return {**spec_settings(spec)["adapter_spec"], "model": None, "behaves_like": None}


def _other_settings(spec: RunSpec) -> dict[str, Any]:
    return spec_settings(spec) | {"adapter_spec": None, "groups": None}


def _indices_by(indices: Iterable[int], key_of: Callable[[int], Hashable]) -> list[list[int]]:
    groups = defaultdict(list)
    for index in indices:
        groups[key_of(index)].append(index)
    return list(groups.values())
