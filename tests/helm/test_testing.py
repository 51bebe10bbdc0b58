"""``compat.helm.testing.adapt``, on each example adapter and on wrong ones."""

import copy
import re
from dataclasses import replace

import pytest
from helm.benchmark.metrics.common_metric_specs import get_exact_match_metric_specs
from helm.benchmark.metrics.metric import MetricSpec
from helm.benchmark.scenarios.scenario import Input, Instance
from helm_example_adapters import examiner, minimal_pairs, record_questions, same_topic, two_turns

import compat
from compat.helm.testing import adapt
from tests.helm import probes
from tests.helm.quiz import question

pytestmark = pytest.mark.usefixtures("bench")


def test_the_record_is_cut_from_its_start_and_no_file_is_written(bench):
    visits = [{"day": 1, "note": "old"}, {"day": 2, "note": "new"}]
    instance = Instance(Input("Why?"), [], data={"record": {"visits": visits}})

    (state,) = adapt(record_questions.RecordAdapter, [instance], args={"budget": 11})

    assert state.request.prompt == "Day 2, new\nQuestion: Why?\nOutput:"
    assert (state.prompt_truncated, state.instance.id, state.result) == (True, "id0", None)
    assert list(bench.folder.iterdir()) == []


@pytest.mark.parametrize(("model", "reply"), [(lambda r: r.prompt[6:8].upper(), "HI"), (None, "")])
def test_the_reply_joins_the_history(model, reply):
    instance = Instance(Input("hi"), [], data={"follow_ups": ["More."]})

    (state,) = adapt(two_turns.MultiTurnAdapter, [instance], model=model)

    assert state.request.prompt == f"User: hi\nAssistant: {reply}\nUser: More.\nAssistant:"


def test_each_sentence_of_a_pair_is_scored_and_no_training_instance_is():
    instances = [question("yes"), question("no", split="train")]

    states = adapt(minimal_pairs.PairAdapter, instances, args={"prefix": "So"})

    assert [(s.reference_index, s.request.prompt) for s in states] == [(0, "So zzz"), (1, "So yes")]


def test_the_examiners_questions_become_the_instances():
    states = adapt(
        examiner.ExaminerAdapter,
        examiner.TopicScenario().get_instances(""),
        args={"examiner": "simple/model1", "questions": 2},
        model=lambda request: f"Say {request.random} | {request.random}",
        metric_specs=get_exact_match_metric_specs(),
        input_prefix="Q: ",
    )

    assert [s.request.prompt for s in states] == ["Q: Say 0\nOutput:", "Q: Say 1\nOutput:"]
    assert [s.instance.references[0].output.text for s in states] == ["0", "1"]


def test_the_examples_are_the_first_of_the_instances_own_topic():
    topics = ["law"] * 6 + ["art", "art", "art"]
    pool = [question(n, split="train", data={"topic": topic}) for n, topic in enumerate(topics)]
    asked = question("it", data={"topic": "art"})

    (state,) = adapt(
        same_topic.SameTopicAdapter, [*pool, asked], args={"shots": 2}, max_train_instances=1
    )

    assert re.findall(r"Say (\w+)", state.request.prompt) == ["6", "7", "it"]


def test_a_class_that_cannot_be_imported_may_be_tested_and_warnings_are_given():
    class Local(probes.Letter):
        pass

    with pytest.warns(compat.CompatWarning, match="only 0 training instances"):
        (state,) = adapt(Local, [question("yes")], args={"letter": "B"}, max_train_instances=1)

    assert state.request.prompt.endswith("Output: B")


def test_a_copy_of_an_adapter_runs_with_its_own_settings():
    class Twice(probes.Suffix):
        def adapt(self, instances, parallelism):
            other = copy.copy(self)
            other.adapter_spec = replace(self.adapter_spec, args={"word": "no"})
            return other.generate_requests(instances[0], 0, [])

    assert adapt(Twice, [question("yes")])[0].request.prompt == "Say no"


class Forgetful(probes.Suffix):
    def adapt(self, instances, parallelism):
        super().adapt(instances, parallelism)


class Blunt(probes.Suffix):
    def generate_requests(self, *arguments):
        return [replace(state, result="yes") for state in super().generate_requests(*arguments)]


class Prompting(probes.Suffix):
    def adapt(self, instances, parallelism):
        compat.helm.call_model(self, "a prompt")


@pytest.mark.parametrize(
    ("adapter", "options", "message"),
    [
        ("tests.helm.probes.Letter", {"args": {"leter": "A"}}, "did you mean letter"),
        (probes.Suffix, {"args": {"word": {1}}}, "use a list"),
        (probes.Copying, {"args": {}}, "two Instance objects with the id"),
        (probes.Abstract, {}, "abstract; define adapt"),
        (probes.Misdeclared, {}, "did you mean generation"),
        (Forgetful, {}, "returned null; return a list of RequestState"),
        (Blunt, {}, 'gave "yes" as a result; give a RequestResult'),
        (Prompting, {}, 'takes a HELM Request, not "a prompt"'),
        (probes.Suffix, {"max_token": 1}, "no field max_token; did you mean max_tokens"),
        (probes.Asking, {"args": {"first": "?"}, "model": id}, "return the answer's text"),
        (
            probes.Suffix,
            {"metric_specs": [MetricSpec("tests.helm.probes.Unready")]},
            "cannot be built: no word list",
        ),
    ],
)
def test_it_refuses_what_a_run_refuses(adapter, options, message):
    with pytest.raises(compat.CompatError, match=message):
        adapt(adapter, [question("yes")], **options)


def test_the_instances_are_checked_too():
    spoiled = replace(question("yes"), data={})
    spoiled.data["late"] = None

    with pytest.raises(compat.CompatError, match=r"\$\.data\.late"):
        adapt(probes.Suffix, [spoiled])
    with pytest.raises(compat.CompatError, match=r"give objects of helm\.benchmark"):
        adapt(probes.Suffix, [compat.Instance(compat.Input("?"), [])])
