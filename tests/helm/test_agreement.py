"""``adapt``, ``preview`` and a real run make the same requests, and keep the same results."""

import json

import pytest
from helm.benchmark.scenarios.scenario import create_scenario
from helm.common.general import asdict_without_nones
from helm_example_adapters import toy_model

import compat.helm
from compat.helm.testing import adapt
from tests.helm.environments import EXAMPLES

TOPICS = f"from_file:path={EXAMPLES / 'topics.csv'},input=question,reference=answer,split=split"
REPLAYING = f"{TOPICS},adapter=tests.helm.probes.Replaying,args.votes="
ENTRIES = [
    "record_questions:budget=60",
    "two_turns:judge=example/toy",
    "minimal_pairs:temperature=0",
    "examiner:questions=2",
    f"{TOPICS},adapter=helm_example_adapters.same_topic.SameTopicAdapter",
    f"{REPLAYING}0",
    f"{REPLAYING}2",
]


def adapted(spec, model):
    settings = vars(spec.adapter_spec).copy()
    del settings["model"]  # It follows from the deployment.
    instances = create_scenario(spec.scenario_spec).get_instances("")
    states = adapt(settings.pop("method"), instances, model=model, **settings)
    return json.loads(json.dumps([asdict_without_nones(state) for state in states]))


def toy(request):
    return toy_model.reply(request.prompt, int(request.random or 0))


def text_of(state):
    return state["result"]["completions"][0]["text"] if "result" in state else None


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.partition(":")[0])
def test_on_every_example(bench, monkeypatch, entry):
    entry = f"{entry},model={toy_model.NAME}"
    (spec,) = bench.specs(entry)
    sent, answer = [], toy_model.ToyClient.make_request
    monkeypatch.setattr(
        toy_model.ToyClient, "make_request", lambda *pair: sent.append(pair[1]) or answer(*pair)
    )

    bench.run(spec)
    preview = compat.helm.preview(entry).to_json()

    # With the model's answers, adapt is the run. Without them, it is the preview.
    of_run = bench.read(spec.name, "scenario_state.json")["request_states"]
    with_answers, without = adapted(spec, toy), adapted(spec, None)
    assert [state["request"] for state in with_answers] == [state["request"] for state in of_run]
    assert [state["request"] for state in without] == [r["request"] for r in preview["requests"]]
    for tested, real, shown in zip(with_answers, of_run, preview["requests"], strict=True):
        assert text_of(tested) in (None, text_of(real))
        assert (text_of(tested) is not None) == ("answer" in shown) == (REPLAYING in entry)
    by_adapter = [request for request in sent if not request.prompt.startswith("Rate the")]
    assert preview["num_requests"] == len(by_adapter)


def test_no_example_is_left_out():
    modules = {file.stem for file in (EXAMPLES / "helm_example_adapters").glob("[a-z]*.py")}

    untested = {module for module in modules if not any(module in entry for entry in ENTRIES)}

    assert untested == {"run_specs", "toy_model"}
