"""Which run of one set is compared with which run of the other, and how their specs differ."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from compat.convert.fast import unstructure
from compat.errors import CompatError
from compat.labels.variants import Variant
from compat.model import RunSpec
from compat.model.notes import did_you_mean, some_of
from compat.paths import flatten
from compat.runs.folder import RunFolder
from compat.runs.names import current_model, fingerprint, task_of
from compat.scores.specs import spec_of
from compat.values import identical

_NAMES_A_PATH = re.compile(r"(.*_)?(path|dir|directory|folder|file)")


class TaskRun(NamedTuple):
    """A run, with its spec as ``shared_specs`` gives it."""

    run: RunFolder
    spec: RunSpec

    @property
    def task(self) -> str:
        return task_of(self.spec)


# A run of A and its partner in B. A side that has none is None.
RunPair = tuple[TaskRun | None, TaskRun | None]


def shared_specs(
    specs: Sequence[RunSpec], owners: Sequence[Hashable], ignored: Collection[str] = ()
) -> list[RunSpec]:
    """The specs without the scenario arguments that must not keep their tasks apart.

    These are the ``ignored`` ones, and a local path such as ``data_path`` that differs between
    runs. A path stays if it tells two tasks of one owner apart. ``owners`` has one for each spec,
    such as its model.
    """
    kept = [_without(spec, lambda name, _: name in ignored) for spec in specs]
    pathless = [_without(spec, _is_a_path) for spec in kept]
    names = list(map(task_of, pathless))
    tasks: dict[str, dict[Hashable, set[str]]] = defaultdict(lambda: defaultdict(set))
    for name, owner, spec in zip(names, owners, kept, strict=True):
        tasks[name][owner].add(task_of(spec))
    merged = {
        name
        for name, by_owner in tasks.items()
        if max(map(len, by_owner.values())) == 1 < len(set().union(*by_owner.values()))
    }
    return [b if name in merged else a for name, a, b in zip(names, kept, pathless, strict=True)]


def _is_a_path(name: str, value: object) -> bool:
    return isinstance(value, str) and _NAMES_A_PATH.fullmatch(name) is not None


def _without(spec: RunSpec, is_dropped: Callable[[str, object], bool]) -> RunSpec:
    args = {name: it for name, it in spec.scenario_spec.args.items() if not is_dropped(name, it)}
    return replace(spec, scenario_spec=replace(spec.scenario_spec, args=args))


def _recipe_for_any_model(spec: RunSpec) -> str:
    adapter = replace(spec.adapter_spec, model="", model_deployment="")
    return fingerprint(replace(spec, adapter_spec=adapter))


# The first of these that tells all runs of each side apart is the one that pairs them.
_KEYS: tuple[Callable[[RunSpec], Hashable], ...] = (
    task_of,
    lambda spec: (task_of(spec), current_model(spec.adapter_spec)),
    lambda spec: (task_of(spec), Variant.of(spec)),
    lambda spec: (task_of(spec), current_model(spec.adapter_spec), Variant.of(spec)),
    _recipe_for_any_model,
    fingerprint,
)


def pair_runs(
    runs_a: Sequence[RunFolder], runs_b: Sequence[RunFolder], ignored: Collection[str] = ()
) -> list[RunPair]:
    """Two single runs are a pair. Sets are paired by task, and by more where they must be.

    ``ignored`` names scenario arguments that are no part of the task. Raises ``CompatError`` if no
    run has such an argument, or if it is not clear which runs to pair.
    """
    runs = [*runs_a, *runs_b]
    specs = list(map(spec_of, runs))
    known = {name for spec in specs for name in spec.scenario_spec.args}
    for name in sorted(set(ignored) - known):
        raise CompatError(f"no scenario has the argument {name}{did_you_mean(name, known)}")
    owners = [(n < len(runs_a), spec.adapter_spec.model) for n, spec in enumerate(specs)]
    both = list(map(TaskRun, runs, shared_specs(specs, owners, ignored)))
    a, b = both[: len(runs_a)], both[len(runs_a) :]
    if len(a) == len(b) == 1:
        return [(a[0], b[0])]
    for key_of in _KEYS:
        left, right = ({key_of(each.spec): each for each in side} for side in (a, b))
        if (len(left), len(right)) == (len(a), len(b)) and left.keys() & right.keys():
            return [(left.get(key), right.get(key)) for key in left | right]
    raise CompatError(_why_not(a, b))


def _why_not(a: Sequence[TaskRun], b: Sequence[TaskRun]) -> str:
    tasks = [Counter(each.task for each in side) for side in (a, b)]
    if not tasks[0].keys() & tasks[1].keys():
        return (
            f"A and B have no task in common. A has {some_of(tasks[0])}. B has "
            f"{some_of(tasks[1])}. If an argument of the scenario makes no difference, name it "
            "with --ignore-arg"
        )
    side, runs, counts = max(
        ("A", a, tasks[0]), ("B", b, tasks[1]), key=lambda s: max(s[2].values())
    )
    task = max(counts, key=counts.__getitem__)
    paths = some_of(each.run.path for each in runs if each.task == task)
    return (
        f"cannot tell which runs to pair, because {side} has several runs on the task {task}: "
        f"{paths}. Name single runs, or choose with --a-model and --b-model"
    )


def spec_differences(a: RunSpec, b: RunSpec, adapter_only: bool = False) -> list[dict[str, Any]]:
    """Each setting that differs, as ``{"path", "a", "b"}``. A side that lacks it has no key."""
    settings = {"a": _settings(a, adapter_only), "b": _settings(b, adapter_only)}
    found = []
    for path in settings["a"] | settings["b"]:
        values = {side: each[path] for side, each in settings.items() if path in each}
        if len(values) == 1 or not _same(path, values["a"], values["b"]):
            found.append({"path": path} | values)
    return found


def _settings(spec: RunSpec, adapter_only: bool) -> dict[str, Any]:
    settings = unstructure(replace(spec, adapter_spec=replace(spec.adapter_spec, args_text=None)))
    # The name only repeats some of the settings.
    del settings["name"]
    return flatten({"adapter_spec": settings["adapter_spec"]} if adapter_only else settings)


def _same(path: str, a: Any, b: Any) -> bool:
    # A temperature is written as 0 or 0.0 depending on the release. In `args` the type counts.
    return identical(a, b) or (a == b and ".args" not in path)
