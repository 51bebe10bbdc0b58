"""Leaves out what a page must not share: dropped values, local paths, and flags in notes."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar

from compat import model
from compat.codec import read_part
from compat.convert.fast import unstructure
from compat.errors import CompatError
from compat.paths import flatten, leaves
from compat.runs.run import RunFolder
from compat.scores.reading import RunScores
from compat.steps.drop import DroppedField, Dropper, parse_drops
from compat.steps.drop_copies import DroppedValues
from compat.storage.json_stream import Part
from compat.storage.locations import canonical
from compat.storage.urls import name_of, parent_of
from compat.tables.columns import root_of, stored_spec
from compat.tables.instances import InstanceRow
from compat.tables.query import Query
from compat.tables.selection import SETTING_ROOTS, Columns, Values
from compat.values import exact_text, identical

T = TypeVar("T")
Json = dict[str, Any]

_SCORE_CLASSES = model.Stat, model.PerInstanceStats, model.SlimPerInstanceStats, model.MetricName
# The page's request states also have these keys of a display prediction.
_PREDICTION_KEYS = "mapped_output", "truncated_predicted_text"
_DATA = "data", "extra_data"
# The part of a note that names a flag, as in "; choose one with --where split=NAME".
_ADVICE = re.compile(r"; [^;:]*(?<![\w-])--[a-z](?:(?!: ).)*")


def fields_to_drop(names: Iterable[str]) -> tuple[DroppedField, ...]:
    """Raises ``CompatError`` for a wrong name, and for the scores, which a page is made of."""
    fields = parse_drops(names)
    for dropped in fields:
        if issubclass(dropped.cls, _SCORE_CLASSES) or dropped.keys[0] == "stats":
            raise CompatError(f"cannot drop {dropped.name}: a report cannot do without the scores")
        if (dropped.cls, dropped.keys[0]) == (model.Instance, "split"):
            raise CompatError(f"cannot drop {dropped.name}: each score names its split")
        is_display = issubclass(dropped.cls, (model.DisplayPrediction, model.DisplayRequest))
        if is_display and dropped.keys[0] not in _PREDICTION_KEYS:
            raise CompatError(
                f"cannot drop {dropped.name}: a report reads display files as request states. "
                "Name the state's field, such as GeneratedOutput.text or Request.prompt"
            )
    return fields


class ColumnCopiesError(CompatError):
    """Nothing was written, because a metric, a slice or a label would show dropped values."""

    def __init__(self, columns: Iterable[str]) -> None:
        super().__init__(
            f"dropped values are still in {', '.join(sorted(columns))}, so nothing was written; "
            "leave that out of --metric, --by and --labels, or pass --allow-copies"
        )


@dataclass
class Dropped:
    """What ``drop`` took out: ``counts`` by name, and the ``values`` themselves.

    ``copies`` names the fields that still hold one, and ``columns`` the metrics and labels that
    do. ``not_checked`` counts the values that were too short to search for.
    """

    counts: Counter[str] = field(default_factory=Counter)
    values: set[str | float] = field(default_factory=set)
    copies: set[str] = field(default_factory=set)
    columns: set[str] = field(default_factory=set)
    not_checked: int = 0

    def add(self, other: "Dropped") -> None:
        self.counts += other.counts
        self.values |= other.values
        self.copies |= other.copies
        self.columns |= other.columns
        self.not_checked += other.not_checked

    def take(self, dropper: Dropper) -> DroppedValues:
        """Note the values that the dropper has taken out since the last call, and return them."""
        values = dropper.take_dropped()
        self.values.update(values.leaves)
        self.not_checked += values.not_checked
        return values

    def look_for(self, values: DroppedValues, kept: Any, hint: Any) -> None:
        self.copies.update(copy.field for copy in values.copies_in(kept, hint))


def without_dropped(value: T, dropper: Dropper) -> T:
    kept: T = read_part(Part(dropper(unstructure(value), type(value)), type(value)))
    return kept


class SharedRun(NamedTuple):
    """A run as it is ``stored``, and as it is ``shown``: without dropped settings or local folders.

    ``dropped`` has the values that its spec lost.
    """

    stored: RunFolder
    shown: RunFolder
    dropped: DroppedValues


def shared_runs(
    runs: Sequence[RunFolder], fields: Sequence[DroppedField], dropped: Dropped
) -> list[SharedRun]:
    """A run's path starts at its suite, or higher up if that tells suites of one name apart."""
    dropper, specs, lost = Dropper(fields), [], []
    for run in runs:
        specs.append(without_dropped(run.spec, dropper) if fields else run.spec)
        lost.append(dropped.take(dropper))
    dropped.counts += dropper.counts
    for part in ("scenario_spec", "adapter_spec") if fields else ():
        specs = _numbered_apart(part, [run.spec for run in runs], specs)
    suites = [re.split(r"[/\\]", parent_of(canonical(run.path))) for run in runs]
    levels = zip(*(suite[:-1] for suite in suites), strict=False)
    shared_depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    shared, taken = [], Counter[str]()
    for run, spec, values, suite in zip(runs, specs, lost, suites, strict=True):
        name = name_of(canonical(run.path))
        if spec.name != run.spec.name or values.occur_in(name):
            name = spec.name
        path = "/".join([*suite[shared_depth:], name])
        taken[path] += 1
        shown = run.renamed(f"{path} ({taken[path]})" if taken[path] > 1 else path, spec)
        dropped.look_for(values, stored_spec(shown), model.RunSpec)
        shared.append(SharedRun(run, shown, values))
    return shared


def _numbered_apart(
    part: str, stored: Sequence[model.RunSpec], kept: Sequence[model.RunSpec]
) -> list[model.RunSpec]:
    """Number the scenarios or adapters that differed only in dropped ``args``.

    They would otherwise become one task or one row, and the scores would change.
    """
    variants: dict[str, dict[str, int]] = defaultdict(dict)
    texts = [
        [exact_text(getattr(spec, part).args) for spec in pair]
        for pair in zip(stored, kept, strict=True)
    ]
    for before, after in texts:
        variants[after].setdefault(before, len(variants[after]) + 1)
    numbered = list(kept)
    for index, (before, after) in enumerate(texts):
        if before != after and len(variants[after]) > 1:
            own = getattr(kept[index], part)
            args = {**(own.args or {}), "variant": variants[after][before]}
            numbered[index] = replace(kept[index], **{part: replace(own, args=args)})
    return numbered


def show_settings(run: SharedRun, query: Query, scores: RunScores) -> None:
    """Give the instances the settings of the run as it is shown."""
    stored, shown = query.columns.of_run(run.stored), query.columns.of_run(run.shown)
    if not identical(stored, shown):
        scores.instances = [
            row._replace(
                values={name: own for name, own in row.values.items() if name not in stored} | shown
            )
            for row in scores.instances
        ]


class RunDropper:
    """Takes fields out of what was read of one run, and notes them in ``dropped``.

    The values of the ``cluster`` column stay, since the intervals need them. The page hides them.
    """

    def __init__(
        self, run: SharedRun, fields: Sequence[DroppedField], query: Query, cluster: str | None
    ) -> None:
        self._run, self._dropper, self._query, self._cluster = run, Dropper(fields), query, cluster
        self.dropped = Dropped()

    def drop(self, scores: RunScores, states: list[list[Json]], calls: list[Json]) -> list[Json]:
        """Change ``scores`` and each instance's ``states``, and return the rest of ``calls``."""
        dropper, dropped = self._dropper, self.dropped
        # The trials and perturbed copies of an instance are searched for each other's values.
        by_id: dict[Hashable, list[int]] = defaultdict(list)
        for place, row in enumerate(scores.instances):
            by_id[row.question[0]].append(place)
        for places in by_id.values():
            for place in places:
                states[place] = list(map(self._state_without, states[place]))
            values = dropped.take(dropper) | self._run.dropped
            for place in places:
                row = scores.instances[place]
                scores.instances[place] = self._row_without(row, states[place], values)
                for state in states[place]:
                    of_state, of_prediction = _split_off(state, _PREDICTION_KEYS)
                    dropped.look_for(values, of_state, model.RequestState)
                    dropped.look_for(values, of_prediction, model.DisplayPrediction)
        for by_metric in (scores.stats, scores.disagreements):
            for name in list(filter(dropper.named_after, by_metric)):
                del by_metric[name]
        kept: Json = dropper({"model_calls": calls}, model.ScenarioState) if calls else {}
        dropped.look_for(dropped.take(dropper) | self._run.dropped, kept, model.ScenarioState)
        dropped.counts += dropper.counts
        stored, shown = map(self._query.scored.of_run, (self._run.stored, self._run.shown))
        dropped.columns.update(
            name for name in stored if not identical(stored[name], shown.get(name))
        )
        return kept.get("model_calls") or []

    def _state_without(self, state: Json) -> Json:
        # In display files, the annotations may repeat an instance's data.
        rest, prediction = _split_off(state, (*_PREDICTION_KEYS, "annotations"))
        prediction = self._dropper(prediction, model.DisplayPrediction)
        kept: Json = self._dropper(rest | prediction, model.RequestState)
        return kept

    def _row_without(
        self, row: InstanceRow, states: list[Json], dropped: DroppedValues
    ) -> InstanceRow:
        """The row without the column values and the scores that came from dropped fields."""
        values = _columns_left(self._query.columns, row.values, states, dropped)
        for name, found in row.values.items():
            if root_of(name) == "labels":
                holds_one = any(dropped.occur_in(str(label)) for label in found)
            else:
                is_used = name in self._query.scored.names or name == self._cluster
                holds_one = is_used and name not in values
            if holds_one:
                self.dropped.columns.add(name)
            if name == self._cluster:
                values[name] = found
        scores = {
            name: score for name, score in row.scores.items() if not self._dropper.named_after(name)
        }
        return row._replace(values=values, scores=scores)


def _columns_left(
    columns: Columns, values: Values, states: list[Json], dropped: DroppedValues
) -> Values:
    """Those of an instance's column values that its states still give."""
    instance = states[0].get("instance", {})
    data = columns.of_row(flatten({key: instance[key] for key in _DATA if instance.get(key)}))
    annotated = {
        name
        for state in states
        for name in columns.of_row(flatten({"annotations": state.get("annotations")}))
    }
    left = {leaf for _, leaf in leaves(states) if isinstance(leaf, str | int | float)}
    not_of_states = columns.under([*SETTING_ROOTS, "stats"])

    def is_lost(value: Any) -> bool:
        # A column such as `input` may join several texts.
        holds_one = isinstance(value, str) and dropped.occur_in(value)
        return value not in left and (holds_one or value in dropped.leaves)

    def is_left(name: str) -> bool:
        root = root_of(name)
        if root == "labels" or name in not_of_states:
            return True
        if root in _DATA or (root == "annotations" and name not in annotated):
            return False
        return not any(map(is_lost, values[name]))

    return data | {name: values[name] for name in filter(is_left, values)}


def _split_off(state: Json, keys: Sequence[str]) -> tuple[Json, Json]:
    rest = {key: value for key, value in state.items() if key not in keys}
    return rest, {key: state[key] for key in keys if key in state}


class NoteFilter:
    """Makes notes fit for those who have only the page: no flags, local paths or dropped values."""

    def __init__(self, runs: Sequence[SharedRun], where: str, dropped: Dropped | None) -> None:
        self._paths = {run.stored.path: run.shown.path for run in runs}
        longest_first = "|".join(map(re.escape, sorted(self._paths, key=len, reverse=True)))
        self._stored_path = re.compile(rf"(?<!\S)({longest_first})(?![\w.])")
        self._dropped = DroppedValues(dropped.values) if dropped else None
        # A condition may quote a dropped value.
        self._hidden = where if dropped else ""

    def __call__(self, notes: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self._shared, notes))))

    def _shared(self, note: str) -> str:
        note = _ADVICE.sub("", note)
        note = self._stored_path.sub(lambda found: self._paths[found[0]], note)
        if self._hidden:
            note = note.replace(self._hidden, "chosen values")
        # A note's subjects follow its colon.
        sentence, _, subjects = note.partition(": ")
        return sentence if self._dropped and self._dropped.occur_in(subjects) else note
