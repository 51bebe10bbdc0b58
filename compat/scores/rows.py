"""Which runs count, which task each is on, and which row of a table each belongs to."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from compat.convert.fast import unstructure
from compat.model import RunSpec
from compat.model.notes import Notes
from compat.naming.values import Label, differing_parts, labelled
from compat.runs.names import current_model, task_of
from compat.runs.run import RunFolder
from compat.storage.locations import canonical
from compat.storage.urls import parent_of
from compat.tables.query import Query
from compat.values import exact_text

_NAMES_A_PATH = re.compile(r"(.*_)?(path|dir|directory|folder|file)")

# The value of each setting, by its keys.
_Settings = dict[tuple[str, ...], Any]


class ScoreRow(NamedTuple):
    """A model, and the settings that tell this row from the model's others."""

    model: str
    label: Label = ()

    def __str__(self) -> str:
        return labelled(self.model, self.label)


def latest_runs(
    runs: Sequence[RunFolder], notes: Notes, query: Query | None = None
) -> list[RunFolder]:
    """The runs without those that a later suite has again under the same name.

    As in a HELM release, a run that ended before it was scored replaces no other. Nor does one
    that the query's conditions exclude. Slices by suite or path are there to show every copy.
    """
    if query and {"suite", "path"} & {*query.columns.names}:
        return list(runs)
    suites = [parent_of(canonical(run.path)) for run in runs]
    names = [(run.spec.name, run.model, task_of(_without_paths(run.spec))) for run in runs]
    is_wanted = [query is None or query.passes_run(run) for run in runs]
    last_suite = {
        names[index]: suites[index]
        for index, run in enumerate(runs)
        if is_wanted[index] and run.has_scores
    }
    latest = []
    for index, run in enumerate(runs):
        if is_wanted[index] and last_suite.get(names[index], suites[index]) != suites[index]:
            sentence = "runs that a later suite has again under the same name are left out"
            notes.add(sentence, run.path)
        else:
            latest.append(run)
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
    for indices in _grouped(range(len(specs)), lambda index: task_of(pathless[index])):
        owned = {(owners[index], tasks[index]) for index in indices}
        has_one_each = len(owned) == len({owner for owner, _ in owned})
        if has_one_each and len({task for _, task in owned}) > 1 and may_merge(indices):
            for index in indices:
                shared[index] = pathless[index]
    return shared


def file_names(spec: RunSpec) -> tuple[str, ...]:
    """The last part of each local path among the scenario's arguments."""
    paths = (spec.scenario_spec.args[name] for name in sorted(_path_arguments(spec)))
    return tuple(re.split(r"[/\\]", path.rstrip("/\\"))[-1] for path in paths)


def without_arguments(spec: RunSpec, names: Collection[str]) -> RunSpec:
    args = {name: value for name, value in spec.scenario_spec.args.items() if name not in names}
    return replace(spec, scenario_spec=replace(spec.scenario_spec, args=args))


def _path_arguments(spec: RunSpec) -> list[str]:
    texts = (name for name, value in spec.scenario_spec.args.items() if isinstance(value, str))
    return list(filter(_NAMES_A_PATH.fullmatch, texts))


def _without_paths(spec: RunSpec) -> RunSpec:
    return without_arguments(spec, _path_arguments(spec))


def rows_of(specs: Sequence[RunSpec], runs: Sequence[RunFolder]) -> list[ScoreRow]:
    """The row of each run, such that no row has two runs on one task.

    Tasks differ in their settings by design, so only a setting in which two runs of a model on one
    task differ divides that model's row. Runs that agree in all are told apart by name or place.
    """
    tasks = list(map(task_of, specs))
    rows = [ScoreRow(current_model(spec.adapter_spec) or "(unknown model)") for spec in specs]
    ways_to_differ: list[Callable[[int], dict[str, Any]]] = [
        lambda index: _adapter_settings(specs[index]),
        lambda index: _other_settings(specs[index]),
        lambda index: {"run": specs[index].name},
        lambda index: {"suite": runs[index].suite},
        lambda index: {"path": runs[index].path},
    ]
    for settings_of in ways_to_differ:
        for indices in _grouped(range(len(specs)), rows.__getitem__):
            own_tasks = [tasks[index] for index in indices]
            if len(set(own_tasks)) < len(indices):
                settings = [_flat(settings_of(index)) for index in indices]
                for index, label in zip(indices, _labels(settings, own_tasks), strict=True):
                    rows[index] = ScoreRow(rows[index].model, rows[index].label + label)
    return rows


def _labels(settings: list[_Settings], tasks: list[str]) -> list[Label]:
    """Label the runs of one row by the settings that differ within a task.

    A run that is alone on its task joins the new row whose settings it has, if there is one.
    """
    differing: dict[tuple[str, ...], None] = {}
    divided: list[int] = []
    for indices in _grouped(range(len(tasks)), tasks.__getitem__):
        counts = Counter(
            (keys, exact_text(value))
            for index in indices
            for keys, value in settings[index].items()
        )
        if found := [keys for (keys, _), count in counts.items() if count < len(indices)]:
            differing |= dict.fromkeys(found)
            divided += indices
    shown = [_nested({keys: own[keys] for keys in own if keys in differing}) for own in settings]
    variants = {exact_text(shown[index]): shown[index] for index in divided}
    labels = dict(zip(variants, differing_parts(list(variants.values())), strict=True))
    return [labels.get(exact_text(own), ()) for own in shown]


def _adapter_settings(spec: RunSpec) -> dict[str, Any]:
    # `behaves_like` and the spelling of `args` follow from the other settings.
    adapter = replace(spec.adapter_spec, model="", behaves_like=None, args_text=None)
    settings: dict[str, Any] = unstructure(adapter)
    # HELM versions write 0 or 0.0, which is one setting.
    if adapter.temperature in (0, 1):
        settings["temperature"] = float(adapter.temperature)
    return settings


def _other_settings(spec: RunSpec) -> dict[str, Any]:
    settings: dict[str, Any] = unstructure(spec)
    return {key: settings[key] for key in settings if key not in ("name", "adapter_spec", "groups")}


def _flat(settings: dict[str, Any], above: tuple[str, ...] = ()) -> _Settings:
    """A list is one setting."""
    flat: _Settings = {}
    for key, value in settings.items():
        keys = (*above, key)
        flat |= _flat(value, keys) if isinstance(value, dict) and value else {keys: value}
    return flat


def _nested(flat: _Settings) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for (*above, last), value in flat.items():
        place = nested
        for key in above:
            place = place.setdefault(key, {})
        place[last] = value
    return nested


def _grouped(indices: Iterable[int], key_of: Callable[[int], Hashable]) -> list[list[int]]:
    groups = defaultdict(list)
    for index in indices:
        groups[key_of(index)].append(index)
    return list(groups.values())
