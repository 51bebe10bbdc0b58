"""Subclasses of Instance, Input, Reference and Output keep their fields and their class."""

import json
import pickle
import sys
from dataclasses import dataclass, replace

import pytest
from helm.benchmark.adaptation.scenario_state import ScenarioState
from helm.benchmark.augmentations.contrast_sets_perturbation import ContrastSetsPerturbation
from helm.benchmark.augmentations.data_augmenter import DataAugmenterSpec
from helm.benchmark.augmentations.perturbation import Perturbation, PerturbationSpec
from helm.benchmark.scenarios.scenario import Input, Instance, Output, PassageQuestionInput
from helm.common.codec import from_json, to_json

from compat import CompatError
from tests.helm import probes
from tests.helm.environments import read
from tests.helm.quiz import SEEN, Level, RecordInput, Source, question, quiz, typed_question

pytestmark = pytest.mark.usefixtures("extended")

WATCHING = "tests.helm.quiz.Watching"


class Everywhere(probes.Accent):
    should_perturb_references = True


def added_values(raw):
    (reference,) = raw["references"]
    record = {key: value for key, value in raw["input"].items() if key != "text"}
    return record, reference["votes"], reference["output"]["unit"], raw["level"]


ADDED = ({"source": {"page": 7}, "span": [1, 2]}, 0, "0", "hard")


def cache_file(bench):
    (file,) = (bench.folder / "out" / "scenario_instances").glob("*/input_instances.json")
    return file


def test_classes_reach_the_adapter_and_fields_reach_every_file(bench):
    perturbation = PerturbationSpec(f"{__name__}.Everywhere", {"language_code": "de"})
    augmenter = DataAugmenterSpec(
        [perturbation], should_augment_eval_instances=True, should_include_original_eval=True
    )
    expected = typed_question()
    spec = replace(quiz("run", [expected], WATCHING), data_augmenter_spec=augmenter)

    for _ in ("the scenario", "the cache"):
        bench.run(spec, cache_instances=True)

        original, perturbed = SEEN
        assert repr(original) == repr(replace(expected, id="id0"))
        assert (type(perturbed), perturbed.level) == (type(expected), Level.HARD)
        assert perturbed.input == replace(expected.input, text="Say nein")
        (reference,) = expected.references
        output = replace(reference.output, text="Say nein")
        assert perturbed.references == [replace(reference, output=output)]
    bench.summarize()

    assert probes.LOADS == ["run"]
    states = bench.read("run", "scenario_state.json")["request_states"]
    written = [state["instance"] for state in states]
    assert bench.read("run", "instances.json") == written
    assert [added_values(raw) for raw in written + read(cache_file(bench))] == [ADDED] * 3


def test_helms_codec_gives_the_fields_as_attributes(bench):
    bench.run(quiz("run", [typed_question()]))
    text = (bench.suite / "run" / "scenario_state.json").read_text()

    state = from_json(text, ScenarioState)

    (instance,) = state.instances
    assert (instance.input.source, instance.references[0].output.unit) == ({"page": 7}, "0")
    assert isinstance(instance.input, Input)
    assert instance.input == from_json(text, ScenarioState).instances[0].input
    assert json.loads(to_json(state)) == json.loads(text)
    for copy in (replace(instance), pickle.loads(pickle.dumps(instance)), typed_question()):
        assert added_values(json.loads(to_json(copy))) == ADDED
    assert from_json('{"source": {"page": 7}}', RecordInput).source == Source(7)


def test_a_key_that_cannot_be_an_attribute_is_reported(warnings):
    assert from_json('{"text": "t", "my key": 1}', Input) == Input("t")
    assert "'my key'" in warnings[0]


class Rebuilding(Perturbation):
    name = "rebuilding"

    def apply(self, instance, seed=None):
        return Instance(Input("new"), [], "test", id=instance.id)


def test_a_users_perturbation_keeps_the_classes_and_no_stale_value():
    original = replace(typed_question(), id="q")
    assert original.input.shouted == "SAY YES"

    perturbed = Rebuilding().apply(original)

    assert (perturbed.input.shouted, perturbed.input.span) == ("NEW", (1, 2))
    assert (type(perturbed), perturbed.references) == (type(original), [])


def test_a_contrast_input_does_not_take_the_fields_of_the_original():
    references = question("no").references
    contrast = {"contrast_inputs": [Input("other")], "contrast_references": [references]}

    perturbed = ContrastSetsPerturbation().apply(replace(typed_question(), id="q", **contrast))

    assert (perturbed.input, perturbed.references) == (Input("other"), references)


def test_helms_own_input_subclass_is_treated_as_in_stock_helm(bench):
    instance = replace(question("yes", id="q"), input=PassageQuestionInput("Passage", "Why?"))

    bench.run(quiz("run", [instance]), cache_instances=True)

    assert type(probes.Accent("fr").apply(instance).input) is Input
    assert set(read(cache_file(bench))[0]) == {"input", "references", "split", "id"}


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("tests.helm.quiz:RecordInput", "planted:RecordInput", "does not define or import"),
        ("tests.helm.quiz:Level", "os:system", "does not define or import"),
        ('"hint"', '"hint", "gone"', "have changed"),
        ('"format": 1', '"format": 2', "later version"),
    ],
)
def test_a_cache_whose_classes_are_not_at_hand_is_passed_over(
    bench, warnings, monkeypatch, old, new, reason
):
    spec = quiz("run", [typed_question()], WATCHING)
    bench.run(spec, cache_instances=True)
    cache_file(bench).write_text(cache_file(bench).read_text().replace(old, new))
    (bench.folder / "planted.py").write_text("from tests.helm.quiz import RecordInput")
    monkeypatch.syspath_prepend(bench.folder)

    bench.run(spec, cache_instances=True)

    assert "planted" not in sys.modules
    assert (probes.LOADS, SEEN[0].input) == (["run", "run"], typed_question().input)
    assert reason in warnings[0]


def test_a_cache_from_stock_helm_keeps_the_fields(bench, warnings):
    spec = quiz("run", [typed_question()], WATCHING)
    bench.run(spec, cache_instances=True)
    (raw,) = read(cache_file(bench))
    del raw["helm_compat_classes"]
    cache_file(bench).write_text(json.dumps([raw]))

    bench.run(spec, cache_instances=True)

    assert (SEEN[0].input.span, SEEN[0].references[0].output.unit) == ([1, 2], "0")
    assert "without their subclasses" in warnings[0]


class Undecorated(Input):
    def __init__(self, text):
        super().__init__(text)
        self.note = "no field"


def test_an_attribute_that_is_no_field_is_reported_and_survives_the_cache(bench, warnings):
    spec = quiz("run", [replace(question("yes"), input=Undecorated("Say yes"))], WATCHING)

    for _ in range(2):
        bench.run(spec, cache_instances=True)

    assert SEEN[0].input.note == "no field"
    assert "Undecorated.note will be in no file" in warnings[0]


@dataclass(frozen=True)
class SetOutput(Output):
    members: frozenset = frozenset()


def test_a_field_that_json_cannot_hold_stops_the_run_before_any_request(bench):
    instance = question("yes")
    instance.references[1] = replace(instance.references[1], output=SetOutput("yes"))

    with pytest.raises(CompatError, match=r"references\[1\].output.members of instance id0"):
        bench.run(quiz("run", [instance]))

    assert probes.PROMPTS == []
