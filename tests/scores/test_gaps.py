"""A table says what is missing from it."""

import json

import pytest

import compat
from tests.scores.suites import answer, perturbed, stat, write_answers, write_json, write_run
from tests.scores.test_leaderboards import has_note, schema, summarized, values
from tests.support import read


def size(count, split="test"):
    return stat("num_instances", count, split=split)


def write_hits(suite, model, hits, count, **spec):
    """As in HELM, the run's stat counts 1 for its one trial. It has no `num_instances`."""
    answers = [answer(f"id{n}", int(n < hits)) for n in range(count)]
    folder = write_answers(suite, f"quiz:model={model}", answers, model=model, **spec)
    write_json(folder / "stats.json", [stat("score", hits / count)])
    return folder


@pytest.mark.parametrize(
    ("stats", "groups", "reason"),
    [
        ([stat("scores", 1)], ["quiz"], "no such metric [score (nearest: scores)]"),
        ([stat("score", 1, split="valid")], ["quiz"], "no such split [it has valid, not test]"),
        ([stat("score", 1, perturbation=perturbed("typos"))], ["quiz"], "[score without one]"),
        ([stat("score")], ["quiz"], "counted no values"),
        ([stat("score", 1)], ["exam"], "has no run"),
        ([stat("score", 1)], ["quiz", "retired"], "hidden by the `visibility`"),
    ],
)
def test_a_blank_cell_has_its_reason(tmp_path, stats, groups, reason):
    write_run(tmp_path, "odd", stats, groups=groups)
    write_run(tmp_path, "other", [stat("score", 1)], groups=["exam"])

    summary = summarized(tmp_path, more=[{"name": "retired", "visibility": "no_groups"}])

    cell = summary.as_json()["groups"]["all"][0]["rows"][0][2]
    assert cell["value"] is None
    assert reason in cell["reason"]
    assert any("blank" in note and "m in quiz" in note for note in summary.notes)


def test_so_has_one_of_a_sub_split(tmp_path):
    write_run(tmp_path, "run", [stat("score", 1, sub_split="easy")])

    assert has_note(summarized(tmp_path, quiz={"sub_splits": ["hard"]}), "it has easy, not hard")


def test_a_run_that_is_in_no_table_has_its_reason(tmp_path):
    reasons = {"quizz": "none of the schema's", "retired": "hidden", "bare": "have no metric"}
    for group in "quiz", *reasons:
        write_run(tmp_path, f"on-{group}", [stat("score", 1)], groups=[group])
    more = [{"name": "retired", "visibility": "no_groups"}, {"name": "bare"}]

    notes = summarized(tmp_path, more=more).notes

    for group, words in reasons.items():
        assert any(words in note and f"on-{group}" in note for note in notes)
    assert any("quizz (nearest: quiz)" in note for note in notes)


def test_rows_that_rest_on_different_things_are_named(tmp_path):
    write_run(tmp_path, "a1", [stat("score", 1), size(10)], "a", scenario={"n": 1})
    write_run(tmp_path, "a2", [stat("score", 0), size(30)], "a", scenario={"n": 2})
    write_run(tmp_path, "a3", [stat("score", 0), size(5)], "a", groups=["exam"])
    write_run(
        tmp_path, "b1", [stat("score", 1), size(10), size(3, "valid")], "b", scenario={"n": 1}
    )

    summary = summarized(tmp_path)

    assert [row[2]["instances"] for row in summary.as_json()["groups"]["all"][0]["rows"]] == [
        40,
        10,
    ]
    for words in "quiz (of 2 tasks, b has 1)", "(of 2 columns, b has 1)", "(b has 10, a has 40)":
        assert has_note(summary, words)
    assert values(summary.groups["quiz"][0])["a"] == [0.5], "HELM's number"


def test_a_leaderboard_averages_a_trial_run_with_a_full_one_and_says_so(tmp_path):
    for suite, hits, count in ("full", 1, 5), ("try", 1, 1):
        run = write_hits(tmp_path / suite, "a", hits, count)
        write_json(run / "stats.json", [stat("score", hits / count), size(count)])

    summary = summarized(tmp_path)

    assert values(summary.groups["quiz"][0])["a"] == [0.6]
    assert has_note(summary, "whatever their numbers of instances: a in quiz")


def test_slices_that_rest_on_different_tasks_are_named(tmp_path):
    for suite, model, task in ("x", "a", 1), ("y", "a", 2), ("x", "b", 1):
        write_hits(tmp_path / suite, model, 1, 2, scenario={"n": task})

    summary = compat.summarize(tmp_path, metric="score", by="split")

    assert has_note(summary, "rest on different tasks")
    assert compat.summarize(tmp_path, metric="score", by="scenario_spec.args.n").notes == []


@pytest.mark.parametrize(
    ("place", "cause"), [(None, None), (1, "a tie as half a win"), (2, "have changed")]
)
def test_tables_that_differ_from_the_stored_ones(tmp_path, place, cause):
    suite = tmp_path / "runs" / "v1"
    for model in "ab":
        write_run(suite, model, [stat("score", 0.5)], model)
    (table,) = summarized(suite).as_json()["groups"]["all"]
    table["rows"][0][0]["value"] = "Model A (7B)"
    table["header"][2]["value"] += " \u2191"
    if place:
        table["rows"][0][place]["value"] = 0
    write_json(suite / "groups" / "all.json", [table])

    for path in suite, tmp_path:
        found = [note for note in compat.summarize(path).notes if "stored" in note]
        assert [cause in note and "groups/all.json" in note for note in found] == [True] * bool(
            place
        )
    for part in compat.summarize(suite, model="a"), compat.summarize(suite / "a"):
        assert not has_note(part, "stored")
    named = write_json(tmp_path / "named.json", schema())
    assert not has_note(compat.summarize(suite, named), "stored")
    write_json(suite / "groups" / "all.json", [7])
    assert has_note(compat.summarize(suite), "stored tables that cannot be read")


@pytest.fixture
def troubled(tmp_path):
    def result(text, reason="stop", **more):
        completion = {"text": text, "logprob": 0, "tokens": [], "finish_reason": {"reason": reason}}
        return {
            "success": True,
            "embedding": [],
            "completions": [completion],
            "cached": False,
        } | more

    results = [result("Yes"), result(""), result("Well", "length"), result("", "content_filter")]
    results.append(result("", success=False, error="Timed out"))
    file = write_hits(tmp_path, "m", 1, 5) / "scenario_state.json"
    state = read(file)
    for request_state, answered in zip(state["request_states"], results, strict=True):
        request_state["result"] = answered
    write_json(file, state)
    write_json(tmp_path / "schema.json", schema())
    return tmp_path


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("--metric", "score"),
        ("--metric", "score", "--by", "split"),
        ("--metric", "score", "--ranks"),
    ],
)
def test_requests_without_a_proper_answer_are_counted(cli, troubled, options):
    report = cli("summarize", troubled, *options, report=True).report

    problems = dict.fromkeys(["failed", "blocked", "token_limit", "empty"], 1)
    assert report["requests"] == {"m": {"total": 5} | problems}
    assert sum("wrong answers: m (1 of 5)" in note for note in report["notes"]) == 4


def test_large_runs_are_read_only_on_request(troubled):
    state = troubled / "quiz:model=m" / "scenario_state.json"
    write_json(state, read(state) | {"padding": "x" * 64_000_000})

    unasked, asked = compat.summarize(troubled), compat.summarize(troubled, check_requests=True)

    assert unasked.requests == {}
    assert has_note(unasked, "--check-requests reads those of 1 run")
    assert asked.requests["m"]["failed"] == 1


def test_a_damaged_state_does_not_cost_a_run_its_score(troubled):
    (troubled / "quiz:model=m" / "scenario_state.json").write_text("{")

    summary = compat.summarize(troubled, on_error="raise")

    assert values(summary.groups["quiz"][0]) == {"m": [0.2]}
    assert has_note(summary, "cannot be read are not counted")


@pytest.mark.parametrize("options", [(), ("--by", "task"), ("--ranks",)])
@pytest.mark.parametrize("scenario", [{"args": {}}, {"class_name": None, "args": {}}])
def test_a_scenario_without_a_class_name(cli, tmp_path, scenario, options):
    file = write_hits(tmp_path, "m", 1, 4) / "run_spec.json"
    write_json(file, read(file) | {"scenario_spec": scenario})

    result = cli("summarize", tmp_path, "--metric", "score", *options, report=True)

    assert result.exit_code == 0
    assert '{"value": 0.25' in json.dumps(result.report["groups"])
    assert sum("class_name" in note for note in result.report["notes"]) == 1
