"""The example package, through real helm-run and helm-summarize."""

import shutil

import pytest

from tests.helm.environments import EXAMPLES, STOCK, read, table_rows

TOY = "model=example_toy"


def states(examples, run_name):
    return read(examples / run_name / "scenario_state.json")["request_states"]


def prompts(examples, run_name):
    return [state["request"]["prompt"] for state in states(examples, run_name)]


def test_the_record_is_cut_to_its_budget_and_the_question_is_whole(examples):
    record = (
        "Day 1, allergy: walnuts\nDay 9, complaint: sore left knee\n"
        "Day 30, treatment: rest and ice\nDay 44, pulse: 64\n"
    )
    question = "Question: What is the patient's allergy?\nAnswer:"

    for budget in (60, 200):
        state = states(examples, f"record_questions:budget={budget},{TOY}")[0]
        assert state["request"]["prompt"] == record[-budget:] + question
        assert state["prompt_truncated"] == (budget == 60)
    assert table_rows(examples, "record_questions") == {
        "example/toy [args.budget: 60]": [0.5],
        "example/toy [args.budget: 200]": [1],
    }


def test_replies_join_the_history_and_the_category_chooses_the_judges_prompt(examples):
    math, writing = states(examples, f"two_turns:{TOY}")

    assert prompts(examples, f"two_turns:{TOY}") == [
        "User: What is 6 + 7?\nAssistant: 13\nUser: Double that.\nAssistant:",
        "User: Name a colour.\nAssistant: teal\nUser: Now shout it.\nAssistant:",
    ]
    assert math["annotations"]["turns"] == {"replies": ["13"]}
    assert "The correct result is 26." in math["annotations"]["judge"]["prompt"]
    assert writing["annotations"]["judge"]["prompt"].startswith("Rate the style")
    assert table_rows(examples, "two_turns") == {"example/toy": [(10 + 7) / 2]}


def test_gpt2_prefers_the_grammatical_sentence_of_each_pair(examples):
    run = "minimal_pairs:model=openai_gpt2"
    shown = [item["request"]["prompt"] for item in read(examples / run / "display_requests.json")]
    logprobs = [state["result"]["completions"][0]["logprob"] for state in states(examples, run)]

    assert prompts(examples, run)[:2] == [
        "Sentence: The dogs are barking.",
        "Sentence: The dogs is barking.",
    ]
    assert len(logprobs) == 6
    assert 0 > logprobs[0] > logprobs[1]
    assert shown == [
        "Sentence: The dogs are barking.",
        "Sentence: These books are heavy.",
        "Sentence: She opened the door.",
    ]
    assert table_rows(examples, "minimal_pairs") == {"GPT-2 (1.5B)": [1]}


def test_the_examiner_writes_the_instances(examples):
    run = f"examiner:examiner=example_toy,questions=3,{TOY}"
    instances = read(examples / run / "instances.json")

    assert prompts(examples, run) == [f"What is {q}?\nAnswer:" for q in ("2 + 3", "5 + 4", "8 + 5")]
    assert [instance["references"][0]["output"]["text"] for instance in instances] == [
        "5",
        "9",
        "13",
    ]
    assert instances[0]["data"] == {"topic": "addition", "set_by": "example/toy"}
    assert table_rows(examples, "examiner") == {"example/toy": [pytest.approx(2 / 3)]}


def test_check_passes_the_output(examples):
    result = STOCK.run("helm-compat", "check", examples, cwd=examples)

    assert "no value was lost" in result.stdout


@pytest.mark.newest_only
def test_the_summarizer_is_extended_under_python_dash_m(enabled, examples, tmp_path):
    suite = tmp_path / "benchmark_output" / "runs" / "copy"
    for run in examples.glob("record_questions*"):
        shutil.copytree(run, suite / run.name)

    options = ("--suite", "copy", "--schema-path", EXAMPLES / "schema.yaml")
    enabled.run_python(
        "-m", "helm.benchmark.presentation.summarize", *options, "--num-threads", 1, cwd=tmp_path
    )

    assert table_rows(suite, "record_questions") == table_rows(examples, "record_questions")
