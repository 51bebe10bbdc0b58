"""``--drop`` for a page: applies the rule of ``migrate --drop`` to all that a page is made from."""

import copy
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from compat import model
from compat.codec import read_part
from compat.convert.fast import unstructure
from compat.errors import CompatError
from compat.paths import flatten, leaves
from compat.runs.folder import RunFolder
from compat.scores.instance_scores import InstanceScore
from compat.steps.dropping import DroppedField, Dropper, parse_drops
from compat.steps.dropping.leftovers import DroppedTexts
from compat.storage.documents import Part
from compat.tables.columns import RUN_ROOTS
from compat.tables.selection import root_of
from compat.tables.where import Columns

T = TypeVar("T")
Json = dict[str, Any]

_OF_SCORES = (model.Stat, model.PerInstanceStats, model.SlimPerInstanceStats, model.MetricName)
_DATA = ("data", "extra_data")
# A state that is rebuilt from display files has these keys of its prediction.
_OF_A_PREDICTION = ("annotations", "mapped_output", "truncated_predicted_text")


def fields_to_drop(names: Iterable[str]) -> tuple[DroppedField, ...]:
    """Raises ``CompatError`` for a wrong name, and for the scores, which a page is made of."""
    fields = parse_drops(names)
    for field in fields:
        if issubclass(field.cls, _OF_SCORES) or field.keys[0] == "stats":
            raise CompatError(f"cannot drop {field.name}: a report cannot do without the scores")
        if issubclass(field.cls, (model.DisplayPrediction, model.DisplayRequest)):
            raise CompatError(
                f"cannot drop {field.name}: a report reads display files as request states. Name "
                "the state's field, such as GeneratedOutput.text or Request.prompt"
            )
    return fields


class Omissions:
    """Takes the dropped fields out of specs, schemas, stats, request states and slices."""

    def __init__(self, fields: Iterable[DroppedField]) -> None:
        self._gone: list[Any] = []
        self._drop = Dropper(fields, self._remember)
        self.named_after = self._drop.named_after
        self.texts = DroppedTexts()

    def _remember(self, value: Any) -> None:
        self._gone.append(value)
        self.texts.add(value)

    @property
    def counts(self) -> Counter[str]:
        return self._drop.counts

    def of_object(self, value: T) -> T:
        kept: T = read_part(Part(self._drop(unstructure(value), type(value)), type(value)))
        return kept

    def of_run(self, run: RunFolder) -> RunFolder:
        """A copy of the run whose specs lack the dropped fields."""
        kept = copy.copy(run)
        if "run_spec.json" in run.files:
            self._gone.clear()
            spec = self.of_object(run.spec)
            has_all_args = spec.adapter_spec.args == run.spec.adapter_spec.args
            kept.spec = replace(spec, name=self._name(spec.name, has_all_args))
            kept.adapter_spec = kept.spec.adapter_spec
        elif run.adapter_spec:
            kept.adapter_spec = self.of_object(run.adapter_spec)
        return kept

    def _name(self, name: str, has_all_args: bool) -> str:
        """A run's name repeats settings, as in ``quiz:topic=law,args.hint=none``."""
        texts = {str(leaf) for _, leaf in leaves(self._gone)}
        start, _, settings = name.partition(":")
        kept = [
            each
            for each in settings.split(",")
            if each.partition("=")[2] not in texts and (has_all_args or not each.startswith("args"))
        ]
        return name if kept == settings.split(",") else f"{start}:{','.join(kept)}".rstrip(":")

    def of_calls(self, calls: list[Json]) -> list[Json]:
        kept: Json = self._drop({"model_calls": calls}, model.ScenarioState)
        return kept.get("model_calls") or []

    def of_instance(
        self, instance: InstanceScore, states: list[Json], columns: Columns
    ) -> tuple[InstanceScore, list[Json]]:
        """The instance's scores and slices, and its request states, without the dropped fields."""
        self._gone.clear()
        kept = list(map(self._of_state, states))
        lost = {repr(leaf) for _, leaf in leaves(self._gone)}
        texts = [leaf for _, leaf in leaves(self._gone) if leaf and isinstance(leaf, str)]
        left = {repr(leaf) for _, leaf in leaves(kept)}

        def is_lost(value: Any) -> bool:
            # A column such as `input` may join several texts.
            holds_one = isinstance(value, str) and any(text in value for text in texts)
            return repr(value) not in left and (holds_one or repr(value) in lost)

        of_states = set(instance.values) - {*columns.under([*RUN_ROOTS, "spec", "stats"])}
        values = {
            name: found
            for name, found in instance.values.items()
            if root_of(name) not in _DATA and not (name in of_states and any(map(is_lost, found)))
        }
        stored = kept[0].get("instance", {})
        values |= columns.of_row(flatten({key: stored[key] for key in _DATA if stored.get(key)}))
        scores = {name: it for name, it in instance.scores.items() if not self.named_after(name)}
        return instance._replace(values=values, scores=scores), kept

    def _of_state(self, state: Json) -> Json:
        shown = {key: state[key] for key in _OF_A_PREDICTION if key in state}
        state = {key: value for key, value in state.items() if key not in shown}
        state |= self._drop(shown, model.DisplayPrediction)
        kept: Json = self._drop(state, model.RequestState)
        return kept
