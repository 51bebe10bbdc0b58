"""The rules that every command shares: metric names, identity, damaged stats and outcomes."""

import json
import math

import pytest

import compat
from tests.runs.building import TYPOS, asked, column, make_run, scored, stat, table
from tests.scores import suites
from tests.support import CORPORA, FIXTURES, copy_run

DIALECT = {"name": "dialect", "robustness": False, "fairness": True, "computed_on": "perturbed"}


def sliced(run, by="split", metric="f1", **options):
    summary = compat.summarize(run, metric=metric, by=by, on_error="raise", **options)
    return [(*part.by.values(), part.mean, part.count) for part in summary.slices], summary.notes


def test_derived_metrics_average_to_what_helm_wrote():
    """Every perturbed exact_match of the corpus that only one perturbation's settings gave."""
    checked = set()
    for run in compat.find_runs(CORPORA, scenario="perturbed", on_error=lambda error: None):
        stats = [s for s in run.stats if s.name.name == "exact_match" and s.name.perturbation]
        labels = [
            f"exact_match@{s.name.perturbation.name}.{s.name.perturbation.computed_on}"
            for s in stats
        ]
        instances, _ = table(run, columns=[f"stats.{label}" for label in labels])
        for label, whole in zip(labels, stats, strict=True):
            scores = [row[key] for row in instances if (key := f'stats["{label}"]') in row]
            if labels.count(label) == 1:
                assert sum(scores) / len(scores) == pytest.approx(whole.mean), (run, label)
                checked.add(label.partition("@")[2])
    assert {"typos.worst", "typos.original", "typos.perturbed", "fairness.worst"} <= checked


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [
        ("typos.perturbed", [None, 0.9, None, None]),
        ("typos.original", [None, 0.5, None, None]),
        ("typos.worst", [None, 0.5, None, None]),
        ("dialect.worst", [None, None, 0.1, None]),
        ("robustness.worst", [0.5, None, None, 1]),
        ("fairness.worst", [0.1, None, None, 1]),
    ],
)
def test_one_name_selects_the_same_scores_everywhere(tmp_path, suffix, expected):
    rows = [("a", None, 0.5), ("a", TYPOS, 0.9), ("a", DIALECT, 0.1), ("b", None, 1)]
    states = [
        asked(name, instance={"perturbation": kind} if kind else {}) for name, kind, _ in rows
    ]
    run = make_run(tmp_path, states, [scored(n, perturbation=p, f1=s) for n, p, s in rows])
    metric, scores = f"f1@{suffix}", [score for score in expected if score is not None]

    found, _ = table(run, columns=[f"stats.{metric}"])

    assert found == [{} if score is None else {f'stats["{metric}"]': score} for score in expected]
    assert sliced(run, metric=metric) == ([("test", sum(scores) / len(scores), len(scores))], [])
    assert compat.compare(run, run, metric).mean_a == sum(scores) / len(scores)


def leaderboard(tmp_path, **matcher):
    metrics = [{"name": "f1", "split": "test"} | matcher]
    schema = {
        "metrics": [{"name": "f1"}, {"name": "em"}],
        "metric_groups": [{"name": "main", "metrics": metrics}],
        "run_groups": [{"name": "quiz", "metric_groups": ["main"]}],
    }
    summary = compat.summarize(tmp_path, suites.write_json(tmp_path / "schema.json", schema))
    return {row[0].value: row[-1].value for row in summary.groups["quiz"][0].rows}, summary.notes


@pytest.mark.parametrize(
    ("matcher", "shown"),
    [
        ({}, ["plain"]),
        ({"split": "__all__"}, ["plain"]),
        ({"name": "em"}, []),
        ({"split": "valid"}, []),
        ({"perturbation_name": "__all__"}, ["plain", "perturbed"]),
        ({"perturbation_name": "typos"}, ["worst"]),
        ({"perturbation_name": "dialect"}, []),
    ],
)
def test_a_schemas_column_shows_only_its_own_stats(tmp_path, matcher, shown):
    """Each model has one stat, and is named after what that stat was computed on."""
    for model in "plain", "perturbed", "worst", "original":
        kind = {} if model == "plain" else {"perturbation": TYPOS | {"computed_on": model}}
        suites.write_run(tmp_path, model, [stat("f1", 0.25, sub_split="a", **kind)], model=model)

    cells, _ = leaderboard(tmp_path, **matcher)

    assert {model: score for model, score in cells.items() if score == 0.25} == dict.fromkeys(
        shown, 0.25
    )


@pytest.mark.parametrize("number", [10**350, -1e200, math.inf, math.nan], ids=range(4))
def test_a_damaged_stat_is_left_out_by_every_command(cli, tmp_path, number):
    damaged = stat("f1", 0) | {"sum": number, "mean": number}
    for model, first in ("broken", damaged), ("whole", stat("f1", 0)):
        entries = [scored("a") | {"stats": [first]}, scored("b", f1=1), scored("c", f1=1)]
        spec, adapter = {"groups": ["quiz"]}, {"model": model}
        states = [asked(name) for name in "abc"]
        make_run(tmp_path / model, states, entries, stats=[first], spec=spec, adapter=adapter)
    summarize = ("summarize", tmp_path, "--metric", "f1")

    for command in (
        summarize,
        (*summarize, "--by", "split"),
        (*summarize, "--ranks"),
        ("compare", tmp_path / "broken", tmp_path / "whole", "--metric", "f1"),
        ("show", tmp_path),
    ):
        result = cli(*command)
        assert (result.exit_code, "too large to average" in result.stderr) == (0, True), command
    for suffix in "csv", "jsonl", "parquet":
        assert cli("export", tmp_path, "--out", tmp_path / f"out.{suffix}").exit_code == 0
    cells, _ = leaderboard(tmp_path)
    # HELM shows any float, and cannot read a larger number.
    assert repr(cells["broken"]) == repr(number if isinstance(number, float) else None)


def shared_id(tmp_path, order, **parts):
    """Two questions with one id. ``order`` names them, with a capital for a perturbed copy."""
    states, entries = [], []
    for letter in order:
        kind = TYPOS if letter.isupper() else None
        own = parts.get(letter.lower(), {}) | ({"perturbation": kind} if kind else {})
        states.append(asked("id0", f"{letter}?", instance=own))
        entries.append(scored("id0", perturbation=kind, f1=int(letter in "xX")))
    return make_run(tmp_path, states, entries)


def keyed(text):
    return {"references": [{"output": {"text": text}, "tags": ["correct"]}]}


@pytest.mark.parametrize("order", ["xyY", "xXy", "xyX", "Yxy", "xXyY", "xyYX", "XyY"])
def test_a_copy_counts_with_the_question_that_has_its_data(tmp_path, order):
    run = shared_id(tmp_path, order, x={"data": {"pier": 1}}, y={"data": {"pier": 2}})

    # The condition keeps the perturbed copies too.
    slices, notes = sliced(run, where="perturbation!=other")

    assert slices == [("test", 0.5, 2)]
    assert sliced(run, "data.pier", where="perturbation!=other")[0] == [(1, 1, 1), (2, 0, 1)]
    assert not any("cannot tell" in note for note in notes)


@pytest.mark.parametrize(
    ("order", "parts", "is_doubtful"),
    [
        ("xyX", {"x": keyed("Fog")}, False),
        ("xXyY", {}, False),
        ("xyY", {}, True),
        ("xXy", {}, True),
    ],
)
def test_a_copy_that_only_its_place_ties_to_a_question_gets_a_note(
    tmp_path, order, parts, is_doubtful
):
    slices, notes = sliced(shared_id(tmp_path, order, **parts))

    assert slices == [("test", 0.5, 2)]
    assert any("cannot tell whose" in note for note in notes) == is_doubtful


@pytest.mark.parametrize(
    ("request_keys", "result", "completion", "problem"),
    [
        ({}, {}, {"finish_reason": {"reason": "stop"}}, None),
        ({}, {"success": False, "error": "Timed out"}, {"text": ""}, "failed"),
        ({}, {"success": False, "error": "Content blocked: SAFETY"}, {"text": ""}, "blocked"),
        ({}, {}, {"text": "", "finish_reason": {"reason": "content_filter"}}, "blocked"),
        ({}, {}, {"text": "", "finish_reason": {"reason": "MAX_TOKENS"}}, "token_limit"),
        ({"max_tokens": 1}, {}, {"finish_reason": {"reason": "length"}}, None),
        ({"max_tokens": 0}, {}, {"text": ""}, None),
        ({}, {"success": False, "error": "[Errno 111] Connection refused"}, {}, "failed"),
        ({}, {}, {"text": "\n"}, "empty"),
        ({}, {"completions": []}, {}, "empty"),
        ({}, {}, {"text": "", "multimodal_content": {"media_objects": []}}, None),
    ],
)
def test_what_went_wrong_with_a_request(tmp_path, request_keys, result, completion, problem):
    state = asked("a")
    state["request"] = state["request"] | request_keys
    state["result"]["completions"][0] |= completion
    state["result"] |= result

    run = make_run(tmp_path, [state], [scored("a", f1=0)])

    counts = compat.summarize(run, metric="f1", by="split").requests.get("simple/model1", {})

    assert {kind: n for kind, n in counts.items() if n and kind != "total"} == (
        {problem: 1} if problem else {}
    )


@pytest.mark.parametrize("lost", [[], ["display_requests"], ["display_predictions", "instances"]])
def test_a_state_from_display_files_is_written_with_what_it_has(tmp_path, lost):
    run = copy_run("0.5.16", tmp_path / "run")
    for name in "scenario_state", *lost:
        (run / f"{name}.json").unlink()
    state = next(compat.open_run(run).records()).request_state

    text = compat.to_json(state)

    assert isinstance(state, compat.PartialRequestState)
    assert isinstance(state, compat.RequestState)
    assert "num_train_instances" not in json.loads(text)
    assert ("request" in json.loads(text)) == ("display_requests" not in lost)
    assert compat.from_json(text, compat.PartialRequestState) == state


def test_model_calls_are_in_the_tables_and_in_show(cli):
    run = FIXTURES / "extended" / "two_turns"
    stored = [
        call
        for s in compat.load(run / "scenario_state.json").request_states
        for call in s.model_calls
    ]

    calls, _ = table(run, "calls")
    records, _ = table(run, "records", columns=["model_calls"])

    assert column(calls, "instance_id") == ["id0", "id0", "id1", "id1"]
    assert column(calls, "prompt") == [call.request.prompt for call in stored]
    assert column(records, "model_calls[1].completion") == column(calls, "completion")[1::2]
    assert len(table(run, "calls", where="instance_id=id1")[0]) == 2
    shown = cli("show", run, report=True).report["model_calls"]
    assert column(shown, "num_prompt_tokens") == [call.num_prompt_tokens for call in stored]
    total = sum(call.num_prompt_tokens for call in stored)
    assert f"4 model calls, with {total} prompt tokens" in cli("show", run).stdout


def test_a_call_for_no_instance_and_without_counts(cli, tmp_path):
    call = {"format": 1, "caller": "x.Examiner", "request": asked("a")["request"]}
    state = {"adapter_spec": {}, "request_states": [asked("a")], "model_calls": [call]}
    run = make_run(tmp_path, scenario_state=state)

    ((row,), _), printed = table(run, "calls"), cli("show", run).stdout

    assert (row["instance_id"], row["completion"], row["num_output_tokens"]) == (None, None, None)
    assert "Model call for no instance" in printed
    assert "uncounted prompt tokens" in printed


def test_show_takes_several_paths_and_the_filters(cli):
    paths = (FIXTURES / "legacy" / release for release in ("0.1.0", "0.5.16"))

    report = cli("show", *paths, "--scenario", "mc", report=True).report

    assert [run["name"].partition(":")[0] for run in report["runs"]] == ["mc", "mc"]


def test_show_gives_the_data_of_a_dry_run(cli, tmp_path):
    state = asked("\ud83d", instance={"data": {"pier": 3}})
    del state["result"]

    report = cli("show", make_run(tmp_path, [state, state]), report=True).report

    assert column(report["instances"], "data") == [{"pier": 3}]
