"""Perturbations keep data, and their descriptions keep the fields that stock HELM drops."""

import json
import pickle
from dataclasses import replace

import pytest
from helm.benchmark.augmentations.data_augmenter import DataAugmenterSpec
from helm.benchmark.augmentations.perturbation import PerturbationSpec
from helm.benchmark.augmentations.perturbation_description import PerturbationDescription
from helm.benchmark.augmentations.typos_perturbation import TyposPerturbation
from helm.common.codec import from_json, to_json

from compat import CompatError
from tests.helm import probes
from tests.helm.probes import DATA, Accent, spec

pytestmark = pytest.mark.usefixtures("extended")


def read_description(**fields):
    return from_json(json.dumps(fields), PerturbationDescription)


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "translate", "language_code": "fr"},
        {"name": "style", "suffix": "!"},
        {"name": "style", "modifications": ["ink"]},
        {"name": "typos", "prob": 0.5, "keyboard": {"layout": "azerty"}},
    ],
)
def test_fields_survive_the_codec_and_count_in_equality(fields):
    description = read_description(**fields)
    *_, last = fields

    assert json.loads(to_json(description)).items() >= fields.items()
    assert {description} == {read_description(**fields), pickle.loads(pickle.dumps(description))}
    assert description != read_description(**fields | {last: "other"})


@pytest.mark.parametrize("perturbation", [Accent("de"), TyposPerturbation(0.5)])
def test_a_description_returns_as_its_own_class(perturbation):
    description = perturbation.description

    assert from_json(to_json(description), PerturbationDescription) == description


def test_two_perturbations_of_one_name_stay_apart_and_share_a_cell(bench):
    accents = [
        PerturbationSpec("tests.helm.probes.Accent", {"language_code": code})
        for code in ("fr", "de")
    ]
    augmenter = DataAugmenterSpec(
        accents, should_augment_eval_instances=True, should_include_original_eval=True
    )

    bench.run(replace(spec("run"), data_augmenter_spec=augmenter))
    bench.summarize(perturbation="accent")

    assert [instance["data"] for instance in bench.read("run", "instances.json")] == [DATA] * 3
    scores = {
        prediction.get("perturbation", {}).get("language_code"): prediction["predicted_text"]
        for prediction in bench.read("run", "display_predictions.json")
    }
    assert scores == {None: "yes", "fr": "yes", "de": "nein"}
    assert bench.rows() == {"probe/one": [0.5]}


def perturbed(run_spec, language_code):
    accent = PerturbationSpec("tests.helm.probes.Accent", {"language_code": language_code})
    augmenter = DataAugmenterSpec(
        [accent], should_augment_eval_instances=True, should_include_original_eval=True
    )
    return replace(run_spec, data_augmenter_spec=augmenter)


class Splitting(probes.Suffix):
    def adapt(self, instances, parallelism):
        parts = [replace(instance, id=f"{instance.id}-{n}") for instance in instances for n in "ab"]
        return super().adapt(parts, parallelism)


class ChatBesideThePrompt(probes.GenerationAdapter):
    def generate_requests(self, instance, trial, examples):
        (state,) = super().generate_requests(instance, trial, examples)
        messages = [{"role": "user", "content": "Say yes"}]
        return [replace(state, request=replace(state.request, messages=messages))]


@pytest.mark.parametrize(
    "adapter", ["Suffix", f"{__name__}.Splitting", f"{__name__}.ChatBesideThePrompt"]
)
def test_a_changed_input_that_reaches_no_request_stops_the_run(bench, adapter):
    with pytest.raises(CompatError, match="accent changed the input of instance q, but"):
        bench.run(perturbed(spec("run", adapter), "de"))

    assert probes.PROMPTS == []


@pytest.mark.parametrize(
    ("adapter", "language_code"), [("Suffix", "fr"), ("Letter", "de"), ("TwoTurns", "de")]
)
def test_an_unchanged_input_or_any_changed_request_is_fine(bench, adapter, language_code):
    bench.run(perturbed(spec("run", adapter), language_code))

    assert len(bench.read("run", "scenario_state.json")["request_states"]) == 2
