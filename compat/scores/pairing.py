"""Pairs the runs and the instances of two sides, and names what differs within a pair."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from compat.errors import CompatError
from compat.model import RunSpec
from compat.model.notes import did_you_mean, some_of
from compat.naming.runs import Variant
from compat.naming.values import differing_paths
from compat.paths import flatten
from compat.records.content import Content
from compat.runs.names import current_model, fingerprint, task_of
from compat.runs.run import RunFolder
from compat.scores.reading import RunScores
from compat.scores.rows import shared_specs, spec_settings, without_arguments
from compat.tables.instances import InstanceRow

PairBy = Literal["id", "input"]
Pair = tuple[InstanceRow, InstanceRow]

# The parts of an instance, in the order in which each leads to the next.
PARTS = ("input", "references", "prompt", "completion")
CAUSES = {
    "input": "another question",
    "references": "another answer key",
    "prompt": "another prompt",
    "completion": "another answer to the same prompt",
    "score": "the same answer scored differently",
    "unknown": "a cause that the files do not show",
}

_ALSO_COMPARED = {"input": "media", "completion": "other_completions"}
_NO_CONTENT = Content(None, None)


def _settings_but_model(spec: RunSpec) -> str:
    adapter = replace(spec.adapter_spec, model="", model_deployment="")
    return fingerprint(replace(spec, adapter_spec=adapter))


# The first of these that tells all runs of each side apart is the one that pairs them.
_RUN_KEYS: tuple[Callable[[RunSpec], Hashable], ...] = (
    task_of,
    lambda spec: (task_of(spec), current_model(spec.adapter_spec)),
    lambda spec: (task_of(spec), Variant.of(spec)),
    lambda spec: (task_of(spec), current_model(spec.adapter_spec), Variant.of(spec)),
    _settings_but_model,
    fingerprint,
)


def pair_runs(
    runs_a: Sequence[RunFolder], runs_b: Sequence[RunFolder], ignored: Collection[str] = ()
) -> tuple[list[RunSpec], list[tuple[int, int]]]:
    """Two single runs are a pair. Sets are paired by task, and by more where they must be.

    Gives the specs of A and then B, without the scenario arguments that are no part of the task,
    such as the ``ignored`` ones. Each pair is two indices into them. Raises ``CompatError`` if no
    run has an ignored argument, or if it is not clear which runs to pair.
    """
    runs = [*runs_a, *runs_b]
    known = {name for run in runs for name in run.spec.scenario_spec.args}
    if unknown := min(set(ignored) - known, default=None):
        raise CompatError(f"no scenario has the argument {unknown}{did_you_mean(unknown, known)}")
    sides = range(len(runs_a)), range(len(runs_a), len(runs))
    owners = [(index in sides[0], run.model) for index, run in enumerate(runs)]
    specs = shared_specs([without_arguments(run.spec, ignored) for run in runs], owners)
    if len(runs_a) == len(runs_b) == 1:
        return specs, [(0, 1)]
    for key_of in _RUN_KEYS:
        a, b = ({key_of(specs[index]): index for index in side} for side in sides)
        if len(a) + len(b) == len(runs) and a.keys() & b.keys():
            return specs, [(a[key], b[key]) for key in a if key in b]
    tasks_a, tasks_b = (
        [(task_of(specs[index]), runs[index].path) for index in side] for side in sides
    )
    raise CompatError(_why_unpaired({"A": tasks_a, "B": tasks_b}))


def _why_unpaired(sides: dict[str, list[tuple[str, str]]]) -> str:
    """``sides`` has the task and the path of each run."""
    tasks = {side: Counter(task for task, _ in runs) for side, runs in sides.items()}
    if tasks["A"].keys().isdisjoint(tasks["B"]):
        return (
            f"A and B have no task in common. A has {some_of(tasks['A'])}. B has "
            f"{some_of(tasks['B'])}. If an argument of the scenario makes no difference, name it "
            "with --ignore-arg"
        )
    side = max(tasks, key=lambda side: max(tasks[side].values()))
    ((repeated, _),) = tasks[side].most_common(1)
    paths = some_of(path for task, path in sides[side] if task == repeated)
    return (
        f"cannot tell which runs to pair, because {side} has several runs on the task {repeated}: "
        f"{paths}. Name single runs, or choose with --a-model, --b-model or --where"
    )


def spec_differences(a: RunScores, b: RunScores) -> list[dict[str, Any]]:
    """Each setting that differs, as ``{"path", "a", "b"}``. A side that lacks it has no key."""
    specs = [spec_settings(a.spec), spec_settings(b.spec)]
    if not (a.run.has_spec and b.run.has_spec):
        specs = [{"adapter_spec": spec["adapter_spec"]} for spec in specs]
    sides = {"a": flatten(specs[0]), "b": flatten(specs[1])}
    return [
        {"path": path} | {side: own[path] for side, own in sides.items() if path in own}
        for path in differing_paths(list(sides.values()))
    ]


class Paired(NamedTuple):
    pairs: list[Pair]
    # These have one id, trial and perturbation, and are not paired because their inputs differ.
    other_input: list[Pair]


def pair_instances(
    a: Iterable[InstanceRow],
    b: Iterable[InstanceRow],
    pair_by: PairBy = "id",
    ignore_inputs: bool = False,
) -> Paired:
    """Pair the instances of two runs, which were read with ``contents``, in the order of ``a``.

    The trial and the perturbation, with its parameters, must always agree. By ``"id"``, so must
    the id, and also the input with its media wherever both runs have it, unless ``ignore_inputs``:
    HELM numbers instances by position, so one id can be two questions in two runs. By ``"input"``,
    the id does not count.
    """
    pairs: list[Pair] = []
    other_input: list[Pair] = []
    rest_of_a, rest_of_b = list(a), list(b)
    for key_of in _BY_INPUT if pair_by == "input" else _BY_ID:
        if rest_of_a and rest_of_b:
            found, rest_of_a, rest_of_b = _paired_by(key_of, rest_of_a, rest_of_b)
            pairs += found
    if pair_by == "id":
        for pair in _paired_by(_position, rest_of_a, rest_of_b)[0]:
            is_refused = not ignore_inputs and all(_content(row).text for row in pair)
            (other_input if is_refused else pairs).append(pair)
    if not ignore_inputs and (other_media := [pair for pair in pairs if _has_other_media(pair)]):
        other_input += other_media
        pairs = [pair for pair in pairs if not _has_other_media(pair)]
    pairs.sort(key=lambda pair: pair[0].number)
    return Paired(pairs, other_input)


def differing_parts(a: InstanceRow, b: InstanceRow) -> list[str]:
    """The ``PARTS`` in which the two are known to differ."""
    left, right = _content(a), _content(b)
    if left == right:
        return []
    digests = zip(Content._fields, left, right, strict=True)
    fields = {name for name, one, other in digests if one != other and one and other}
    return [part for part in PARTS if part in fields or _ALSO_COMPARED.get(part) in fields]


def cause(a: InstanceRow, b: InstanceRow) -> str:
    """Why the scores of a pair differ: the first of the ``CAUSES`` that applies.

    It is ``"unknown"`` if the files lack a part that would have come first.
    """
    left, right, differing = _content(a), _content(b), differing_parts(a, b)
    for part in PARTS:
        if part in differing:
            return part
        # Another input would show in the prompt.
        if part != "input" and not (getattr(left, part) and getattr(right, part)):
            return "unknown"
    return "score"


def _has_other_media(pair: Pair) -> bool:
    """Whether files of the same names hold other bytes."""
    left, right = _content(pair[0]).media, _content(pair[1]).media
    return bool(left and right and left != right)


def _content(row: InstanceRow) -> Content:
    return row.content or _NO_CONTENT


def _content_key(*parts: str, with_id: bool) -> Callable[[InstanceRow], Hashable]:
    """A function that gives the key by which rows are paired, or None if the files lack a part."""
    digests_of = attrgetter("text", *parts)

    def key_of(row: InstanceRow) -> Hashable:
        digests = digests_of(row.content or _NO_CONTENT)
        if None in digests:
            return None
        return row.question[0] if with_id else None, row.trial, row.perturbation_settings, digests

    return key_of


def _position(row: InstanceRow) -> Hashable:
    return row.question, row.trial, row.perturbation_settings


# The strictest key comes first, since a run can have one id or one input several times.
_BY_ID = (
    _content_key("input", "references", with_id=True),
    _content_key("input", with_id=True),
    _content_key("text", with_id=True),
)
_BY_INPUT = (
    _content_key("input", "references", with_id=True),
    _content_key("input", "references", with_id=False),
    _content_key("input", with_id=True),
    _content_key("input", with_id=False),
)


def _paired_by(
    key_of: Callable[[InstanceRow], Hashable], a: list[InstanceRow], b: list[InstanceRow]
) -> tuple[list[Pair], list[InstanceRow], list[InstanceRow]]:
    """The pairs, and what is left of each side. A row whose key is None pairs with nothing."""
    keys_a, keys_b = list(map(key_of, a)), list(map(key_of, b))
    # Most runs on a task have the same instances in the same order.
    if keys_a == keys_b and None not in keys_a:
        return list(zip(a, b, strict=True)), [], []
    unpaired: dict[Hashable, list[InstanceRow]] = {}
    for key, row in zip(reversed(keys_b), reversed(b), strict=True):
        unpaired.setdefault(key, []).append(row)
    pairs, rest_of_a = [], []
    for key, row in zip(keys_a, a, strict=True):
        if key is not None and (partners := unpaired.get(key)):
            pairs.append((row, partners.pop()))
        else:
            rest_of_a.append(row)
    rest_of_b = (row for rows in unpaired.values() for row in rows)
    return pairs, rest_of_a, sorted(rest_of_b, key=lambda row: row.number)
