"""helm-compat compare."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import compat
from tests.scores.suites import answer, write_answers
from tests.support import FIXTURES, run_of


def compared(tmp_path, a, b, **options):
    runs = write_answers(tmp_path, "a", a), write_answers(tmp_path, "b", b)
    return compat.compare(*runs, "score", on_error="raise", **options)


def has_note(result, words):
    return any(words in note for note in result.notes)


def test_the_interval_is_scipys_on_the_means_of_each_instance(tmp_path):
    rng = random.Random(0)
    a, b = ([[rng.random() for _ in range(2)] for _ in range(15)] for _ in "ab")
    answers = [
        [answer(f"id{n}", side[n][trial], trial=trial) for trial in range(2) for n in range(15)]
        for side in (a, b)
    ]
    rng.shuffle(answers[1])

    result = compared(tmp_path, *answers)

    expected = stats.ttest_rel(*([sum(trials) / 2 for trials in side] for side in (b, a)))
    assert result.pairs == 15
    assert result.interval == pytest.approx(tuple(expected.confidence_interval()))


scores = st.dictionaries(st.integers(1, 6), st.sampled_from([0, 0.5, 1]))


@settings(max_examples=15)
@given(scores, scores)
def test_swapping_the_sides_negates_and_every_instance_is_counted(tmp_path, a, b):
    sides = [[answer(n, score) for n, score in ({0: 1} | side).items()] for side in (a, b)]

    forth, back = compared(tmp_path, *sides), compared(tmp_path, *sides[::-1])

    assert forth.difference == pytest.approx(-back.difference)
    assert forth.pairs == 1 + len(a.keys() & b.keys())
    assert forth.unpaired == {"a": len(a.keys() - b.keys()), "b": len(b.keys() - a.keys())}
    assert len(forth.changed) == sum(a[n] != b[n] for n in a.keys() & b.keys())


def test_the_report_on_two_runs_that_differ_in_args(cli):
    runs = [FIXTURES / "extended" / f"record_questions-budget-{n}" for n in (60, 200)]

    result = cli("compare", *runs, "--metric", "exact_match", report=True)

    report = result.report
    assert result.exit_code == 0
    assert (report["pairs"], report["difference"]) == (2, 0.5)
    assert report["interval"] == pytest.approx([-1, 1], abs=1e-4)
    assert report["runs"][0]["differences"] == [
        {"path": "adapter_spec.args.budget", "a": 60, "b": 200}
    ]
    assert [(change["instance_id"], change["a"], change["b"]) for change in report["changed"]] == [
        ("id0", 0, 1)
    ]


def test_the_text_report(cli, tmp_path):
    a = [answer("x", 0, topic="bees"), answer("y", 1, topic="bees"), answer("z", 0), answer("w", 0)]
    b = [answer("x", 1, topic="bees"), answer("y", 0.5), answer("z", 0, topic="ants")]
    runs = write_answers(tmp_path, "a", a), write_answers(tmp_path, "b", b, args={"hint": True})

    result = cli("compare", *runs, "--metric", "score", "--by", "data.topic", "--limit", 1)

    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    for line in (
        "score: A 0.333, B 0.500",
        "Paired 3 instances in 1 pair of runs; 1 of A and 0 of B have no partner.",
        "ants 1 0.000 0.000 +0.000 - -",
        "bees 2 0.500 0.750 +0.250 -1.000 +1.000",
        "adapter_spec.args.hint (absent) true 1",
        "2 scores changed: 1 higher in B, 1 lower.",
        "x 0.000 1.000",
        "and 1 more; raise --limit to list them",
    ):
        assert line in lines


def test_a_release_makes_no_difference(cli):
    runs = run_of("0.2.0", "mc"), run_of("0.5.16", "mc")

    result = cli("compare", *runs, "--metric", "exact_match")

    assert "The run specs do not differ." in result.stdout
    assert "0 scores changed" in result.stdout


def test_one_id_for_two_questions_is_no_pair(tmp_path):
    a = [answer("id0", 0), answer("id1", 0, text="Tides?"), answer(2, 0, text="[redacted]")]
    b = [answer("id0", 1), answer("id1", 1, text="Bees?"), answer("2", 1)]

    result = compared(tmp_path, a, b)

    assert (result.pairs, result.unpaired) == (2, {"a": 1, "b": 1})
    assert has_note(result, "--ignore-inputs")
    assert compared(tmp_path, a, b, ignore_inputs=True).pairs == 3
    with pytest.raises(compat.CompatError, match="different inputs"):
        compared(tmp_path, a[1:2], b[1:2])


def test_questions_that_share_an_id_are_paired_by_their_text(tmp_path):
    answers = [answer("id0", 1, text="Tides?"), answer("id0", 0, text="Bees?")]

    result = compared(tmp_path, answers, answers[::-1])

    assert (result.pairs, result.changed) == (2, [])


def test_a_missing_score_or_trial_is_not_a_zero(tmp_path):
    a = [answer("x", 1, topic=1), answer("y", 1), answer("x", 0, trial=1)]
    b = [answer("x", 1, topic=2), answer("y", None)]

    result = compared(tmp_path, a, b, by="data.topic")

    assert (result.pairs, result.difference, result.interval) == (1, 0.5, None)
    assert (result.unpaired, result.unscored) == ({"a": 1, "b": 0}, {"a": 0, "b": 1})
    for words in "without a partner are left out: 1 of A", "use A's value":
        assert has_note(result, words)


@pytest.fixture
def suite(tmp_path):
    for model, score in ("old", 0), ("new", 1):
        for task in (1, 2) if model == "old" else (2, 1, 3):
            answers = [answer("id0", score * task, text=f"On {task}?")]
            write_answers(tmp_path, f"{model}{task}", answers, model=model, scenario={"n": task})
    return tmp_path


def test_sets_are_paired_by_task(cli, suite):
    models = ("--a-model", "old", "--b-model", "new")

    report = cli("compare", suite, suite, "--metric", "score", *models, report=True).report

    assert (report["pairs"], report["difference"]) == (2, 1.5)
    assert report["unpaired"] == {"a": 0, "b": 1}
    assert [change["task"] for change in report["changed"]] == ["quiz:n=2", "quiz:n=1"]
    assert any("new3" in note for note in report["notes"])


def test_sets_with_several_models_are_paired_by_model_too(suite):
    result = compat.compare(suite, suite, "score")

    assert [pair["a"] for pair in result.runs] == [pair["b"] for pair in result.runs]
    assert (len(result.runs), result.pairs, result.difference) == (5, 3, 0)


def test_sets_with_several_recipes_for_a_task_are_paired_by_recipe(tmp_path):
    for model in "ab":
        for shots in 0, 5:
            answers = [answer("x", shots)]
            write_answers(
                tmp_path / model, str(shots), answers, model=model, max_train_instances=shots
            )

    result = compat.compare(tmp_path / "a", tmp_path / "b", "score")

    assert (len(result.runs), result.changed) == (2, [])


def test_runs_that_cannot_be_paired_are_refused(cli, suite, tmp_path_factory):
    other = tmp_path_factory.mktemp("other")

    def refusal(*options):
        result = cli("compare", suite, other, "--metric", "score", *options)
        assert result.exit_code == 2
        return result.stderr

    write_answers(other, "x", [answer("id0", 1)], scenario={"n": 9})
    assert "no task in common" in refusal()
    write_answers(other, "y", [answer("id0", 1)], scenario={"n": 1})
    assert "A has several runs on the task quiz:n=1" in refusal()
    assert "no run of the model absent" in refusal("--a-model", "absent")
