"""From a run spec to the files of a run."""

import json
from dataclasses import make_dataclass, replace

import pytest
from helm.benchmark.adaptation.adapters.adapter_factory import AdapterFactory
from helm.benchmark.annotation.annotator import AnnotatorSpec
from helm.benchmark.executor import ExecutorError
from helm.benchmark.metrics.common_metric_specs import get_basic_generation_metric_specs
from helm.benchmark.metrics.metric import MetricSpec
from helm.common.reeval_parameters import REEvalParameters

import compat
from compat import CompatError
from compat.helm import call_model
from tests.helm import probes
from tests.helm.probes import DATA, spec
from tests.helm.quiz import question, quiz


def first_state(bench, run="run"):
    return bench.read(run, "scenario_state.json")["request_states"][0]


def test_args_are_text_only_in_the_file_that_the_page_reads(bench):
    bench.run(spec("run", "Suffix", {"word": "sí"}), spec("empty", args={}))

    assert bench.read("run", "run_spec.json")["adapter_spec"]["args"] == '{"word": "sí"}'
    assert bench.read("empty", "run_spec.json")["adapter_spec"]["args"] == "{}"
    assert bench.read("run", "scenario_state.json")["adapter_spec"]["args"] == {"word": "sí"}


def test_the_instance_cache_keeps_data_and_perturbation_fields(bench):
    accented = {"kind": "accented"}

    bench.run(*(spec(name, scenario=accented) for name in ("cold", "run")), cache_instances=True)

    assert probes.LOADS == ["accented"]
    instance = first_state(bench)["instance"]
    assert json.dumps(instance["data"]) == json.dumps(DATA)
    assert instance["perturbation"]["language_code"] == "fr"


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("generation", {"scenario": {"kind": "spoiled"}}, r"\$\.data\.late.*use a list"),
        ("Copying", {"args": {"id": None}}, "instance with no id"),
        ("Copying", {"args": {}}, "two Instance objects with the id 'q'"),
    ],
)
def test_what_would_fail_after_the_model_calls_fails_before(bench, method, options, message):
    with pytest.raises(CompatError, match=message):
        bench.run(spec("run", method, **options))

    assert probes.PROMPTS == []


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (MetricSpec("tests.helm.probes.Absent"), r"probes\.Absent cannot be built"),
        (MetricSpec("tests.helm.probes.Length", {"unit": 1}), "cannot be built: .*'unit'"),
        (MetricSpec("tests.helm.probes.Unready"), "cannot be built: no word list"),
        (MetricSpec("tests.helm.probes.Suffix"), "make it a class that extends .*Metric"),
        (MetricSpec("helm.benchmark.metrics.basic_metrics.Basic"), "basic_metrics.Basic "),
        (*get_basic_generation_metric_specs(["f1_scor"]), "did you mean f1_score"),
    ],
)
@pytest.mark.parametrize("dry_run", [False, True])
def test_a_metric_that_cannot_be_built_stops_every_run_at_once(bench, metric, message, dry_run):
    faulty = replace(spec("run", "Asking", {"first": "Say first"}), metric_specs=[metric])

    with pytest.raises(CompatError, match=message):
        bench.run(spec("plain"), faulty, dry_run=dry_run)

    assert (probes.LOADS, probes.PROMPTS) == ([], [])


@pytest.mark.parametrize("votes", [0, 3])
class TestOwnResults:
    def test_a_run_keeps_it_and_sends_only_the_calls(self, bench, votes):
        bench.run(spec("run", "Replaying", {"votes": votes}), disable_cache=True)

        assert first_state(bench)["result"]["completions"][0]["text"] == "kept"
        assert len(probes.PROMPTS) == len(first_state(bench).get("model_calls", ())) == votes

    def test_a_dry_run_counts_only_the_calls(self, bench, votes):
        bench.run(spec("run", "Replaying", {"votes": votes}), dry_run=True)

        assert bench.stat("run", "num_requests")["sum"] == votes
        # A result that rests on a dry run's empty answers is in no file.
        assert ("result" in first_state(bench)) == (votes == 0)


class TestRunNames:
    @pytest.mark.parametrize(
        "second",
        [
            {"args": {"word": "no"}},
            {"args": {"word": "yes"}, "method": "generation"},
            {"args": {"word": "yes"}, "max_tokens": 7},
        ],
    )
    def test_two_runs_for_one_folder_are_refused(self, bench, second):
        first = spec("run", "Suffix", {"word": "yes"})

        with pytest.raises(CompatError, match=r"overwrite each other.*RunSpec\.name"):
            bench.run(first, spec("run", **{"method": "Suffix"} | second))

        assert probes.LOADS == []

    @pytest.mark.parametrize("skip_completed_runs", [False, True])
    def test_an_earlier_run_with_other_args_is_kept(self, bench, skip_completed_runs):
        bench.run(spec("run", "Suffix", {"n": 1}))

        with pytest.raises(CompatError, match=r'holds a run with .*\{"n": 1\}'):
            bench.run(spec("run", "Suffix", {"n": True}), skip_completed_runs=skip_completed_runs)

        assert bench.read("run", "run_spec.json")["adapter_spec"]["args"] == '{"n": 1}'

    def test_an_edited_default_does_not_overwrite_the_earlier_run(self, bench, monkeypatch):
        bench.run(spec("run", "Letter"))
        bench.run(spec("run", "Letter"))
        edited = make_dataclass("Args", [("letter", str, "B"), ("budget", int, 0)])
        monkeypatch.setattr(probes.Letter, "Args", edited)

        with pytest.raises(CompatError, match=r'holds a run with .*"A".* which one with .*"B"'):
            bench.run(spec("run", "Letter"))

        stored = compat.open_run(bench.suite / "run").spec.adapter_spec.args
        assert stored == {"letter": "A", "budget": 0}

    def test_the_same_run_and_ordinary_runs_may_be_repeated(self, bench):
        same = spec("run", "Suffix", {"b": 1, "a": 2})

        bench.run(same, same, spec("plain"))
        bench.run(same, spec("plain", "multiple_choice_joint"))
        (bench.suite / "run" / "run_spec.json").write_text('{"name": "cut o')
        bench.run(same)

        assert len(probes.LOADS) == 6


class TestCallModel:
    def asking(self, first="Say first", **fields):
        return spec("run", "Asking", {"first": first}, **fields)

    def test_a_second_run_is_answered_by_the_cache(self, bench):
        bench.run(self.asking())
        bench.run(self.asking())

        assert probes.PROMPTS == ["Say first", "Say yes\n"]
        assert first_state(bench)["result"]["cached"]

    def test_an_answered_request_is_not_sent_again(self, bench):
        bench.run(self.asking(), disable_cache=True)

        assert probes.PROMPTS == ["Say first", "Say yes\n"]
        assert bench.stat("run", "exact_match")["mean"] == 1

    def test_further_trials_of_an_answered_request_are_sent(self, bench):
        bench.run(replace(self.asking(num_trials=2), metric_specs=[]), disable_cache=True)

        assert probes.PROMPTS == ["Say first", "Say yes\n", "Say yes\n"]

    def test_a_dry_run_sends_nothing_and_counts_each_request_once(self, bench):
        bench.run(self.asking(), spec("plain"), dry_run=True)

        assert probes.PROMPTS == []
        assert "result" not in first_state(bench)
        assert bench.stat("run", "num_requests")["sum"] == 2
        assert bench.stat("run", "num_prompt_tokens")["sum"] == len("Say first" + "Say yes\n")
        assert [stats["instance_id"] for stats in bench.read("run", "per_instance_stats.json")] == [
            "q"
        ]
        assert bench.stat("plain", "num_requests")["sum"] == 1

    def test_failures_are_handled_as_for_any_request(self, bench):
        with pytest.raises(ExecutorError, match="refused"):
            bench.run(self.asking("fail hard"))

        bench.run(self.asking("fail softly"))
        assert first_state(bench)["annotations"] == {"first": {"reply": ""}}

    def test_annotators_add_to_what_the_adapter_noted(self, bench):
        dummy = AnnotatorSpec("helm.benchmark.annotation.annotator.DummyAnnotator")

        bench.run(replace(self.asking(), annotators=[dummy]))

        expected = {"first": {"reply": "first"}, "dummy": [{"all_caps": "YES"}]}
        assert first_state(bench)["annotations"] == expected

    def test_calls_are_stored_with_their_instance_and_counted(self, bench, warnings):
        judge = AnnotatorSpec("tests.helm.probes.Judge")

        bench.run(replace(self.asking(), annotators=[judge]))

        state = compat.load(bench.suite / "run" / "scenario_state.json")
        # The adapter's second call became the state's own request, and is not repeated.
        first, verdict = state.request_states[0].model_calls
        assert (first.format, first.caller) == (1, "tests.helm.probes.Asking")
        assert (first.request.prompt, first.result.completions[0].text) == ("Say first", "first")
        assert (first.num_prompt_tokens, first.num_output_tokens) == (9, 5)
        assert (verdict.caller, verdict.result.completions[0].text) == (judge.class_name, "7")
        assert (verdict.num_prompt_tokens, verdict.num_output_tokens) == (None, 1)
        assert "requests to probe/blind are not counted" in warnings[0]
        assert state.model_calls is None

    def test_a_call_belongs_only_to_the_instance_that_it_names(self, bench):
        bench.run(spec("run", "Chatting"), spec("plain"))

        unnamed, unknown = bench.read("run", "scenario_state.json")["model_calls"]
        assert unnamed["request"]["messages"] == [{"role": "user", "content": "Hello"}]
        assert unnamed["num_prompt_tokens"] == len("Hello")
        assert unknown["request"]["prompt"] == "By none"
        named = [call["request"]["prompt"] for call in first_state(bench)["model_calls"]]
        assert named == ["By object", "By id"]
        assert "model_calls" not in json.dumps(bench.read("plain", "scenario_state.json"))

    def test_a_dry_run_stores_the_request_and_no_answer(self, bench):
        bench.run(self.asking(), dry_run=True)

        (call,) = first_state(bench)["model_calls"]
        assert list(call) == ["format", "caller", "request", "num_prompt_tokens"]

    def test_the_simple_model_answers_a_chat(self, bench):
        bench.run(spec("run", "TwoTurns", model="simple/model1"))

        state = first_state(bench)
        assert state["model_calls"][0]["result"]["completions"][0]["text"] == "yes"
        assert (state["request"]["prompt"], len(state["request"]["messages"])) == ("", 1)
        assert bench.stat("run", "exact_match")["mean"] == 1

    def test_the_simple_model_reads_the_messages_and_not_a_prompt_beside_them(self, bench):
        adapter = "tests.helm.test_perturbations.ChatBesideThePrompt"
        bench.run(quiz("run", [question("no")], adapter, model="simple/model1"))

        assert bench.stat("run", "exact_match")["mean"] == 1

    def test_outside_a_run_it_says_so(self, bench):
        adapter = AdapterFactory.get_adapter(self.asking().adapter_spec, None)

        with pytest.raises(CompatError, match="only during adapt"):
            call_model(adapter, None)


def test_the_reeval_runner_is_extended_too(bench, monkeypatch):
    from helm.benchmark import reeval_runner

    # It would download the difficulty of each prompt.
    difficulties = [{"request.prompt": "Say yes\n", "z": 0.0}]
    monkeypatch.setattr(reeval_runner, "load_dataset", lambda *_, **__: difficulties)
    monkeypatch.setitem(reeval_runner.scenario_to_metric_name, "probe", "exact_match")
    fields = {"max_eval_instances": 1, "reeval_parameters": REEvalParameters()}
    runs = [
        spec(name, "Asking", {"first": "Say first"}, scenario={"kind": "accented"}, **fields)
        for name in ("cold", "run")
    ]

    runner = "helm.benchmark.reeval_runner.REEvalRunner"
    bench.run(*runs, runner_class_name=runner, cache_instances=True)

    assert bench.read("run", "run_spec.json")["adapter_spec"]["args"] == '{"first": "Say first"}'
    assert bench.read("run", "reeval_trajectory.json")["response_correctness"] == [1]
    instance = first_state(bench)["instance"]
    assert (instance["data"], instance["perturbation"]["language_code"]) == (DATA, "fr")
