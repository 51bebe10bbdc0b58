"""Looking up an instance's scores, in each of the files that can hold them."""

from math import inf, nan

import pytest

import compat
from tests.runs.building import TYPOS, asked, make_run, scored, stat, table

SPACES = {"name": "extra_space", "robustness": True, "fairness": False, "computed_on": "perturbed"}
DIALECT = {"name": "dialect", "robustness": False, "fairness": True, "computed_on": "perturbed"}


def scores_of(run, *names):
    """Each instance's scores by metric, and the warnings."""
    rows, warned = table(run, columns=[f"stats.{name}" for name in names or ["*"]])
    return [
        {key.removeprefix("stats").strip('.["]'): score for key, score in row.items()}
        for row in rows
    ], warned


def slim(instance_id, **means):
    stats = [{"name": {"name": name}, "mean": mean} for name, mean in means.items()]
    return {"instance_id": instance_id, "train_trial_index": 0, "stats": stats}


def displayed(instance_id, **means):
    return slim(instance_id) | {"predicted_text": "", "stats": means}


def counted(count, total, mean):
    numbers = {"count": count, "sum": total, "mean": mean}
    return scored("a") | {"stats": [stat("f1", 0) | numbers]}


def test_only_the_metrics_that_are_asked_for_are_kept(tmp_path):
    entries = [scored("b", em=1, f1=0.25), scored("a", f1=0.5, em=0), scored("z", f1=1)]
    run = make_run(tmp_path, [asked("a"), asked("b"), asked("c")], entries)

    scores, warned = scores_of(run, "f1")

    assert scores == [{"f1": 0.5}, {"f1": 0.25}, {}]
    assert warned.startswith(f"{tmp_path / 'per_instance_stats.json'}: 1 of its 3 entries")
    assert "\n" not in warned


@pytest.mark.parametrize(
    ("stats", "expected"),
    [
        ([(1, 1, 1), (3, 1.5, 0.5)], {"f1": 0.625}),
        ([(0, 0, None), (2, 1, 0.5)], {"f1": 0.5}),
        ([(1, 0, 0), (1, 0, 0), (2, 1, 0.5)], {"f1": 0.25}),
        ([(1, 1, 1), (1, -1, -1)], {"f1": 0}),
        ([(0, 0, None), (0, 0, None)], {"f1": None}),
        ([(1, 10**350, 1), (1, 1, 1)], {}),
    ],
    ids=range(6),
)
def test_stats_of_one_name_merge_by_their_sums_and_counts(tmp_path, stats, expected):
    entries = [scored("a", em=1), *(counted(*numbers) for numbers in stats)]

    scores, warned = scores_of(make_run(tmp_path, [asked("a")], entries))

    assert scores == [expected | {"em": 1}]
    assert warned.count("too large") == bool(warned) == (not expected)


@pytest.mark.parametrize(
    ("name", "entry"), [("per_instance_stats_slim", slim), ("display_predictions", displayed)]
)
def test_means_without_counts_merge_only_if_they_are_equal(tmp_path, name, entry):
    entries = [entry("a", f1=0.5, em=1), entry("a", f1=0.5, em=0), entry("b", f1=0.5, em=1)]

    scores, warned = scores_of(make_run(tmp_path, [asked("a"), asked("b")], **{name: entries}))

    assert scores == [{"f1": 0.5}, {"f1": 0.5, "em": 1}]
    assert warned.count("lacks the counts") == 1


def test_the_predictions_of_one_instance_repeat_its_stats(tmp_path):
    states, predictions = [asked("a"), asked("a", "Another?")], [displayed("a", f1=0.5)] * 2

    assert scores_of(make_run(tmp_path, states, display_predictions=predictions))[0] == [{}, {}]


def test_the_fullest_file_is_used(tmp_path):
    files = {"per_instance_stats_slim": [slim("a", f1=0.5)]}
    files["display_predictions"] = [displayed("a", f1=0.25)]
    run = make_run(tmp_path, [asked("a")], **files)

    assert scores_of(run)[0] == [{"f1": 0.5}]
    with pytest.raises(compat.CompatError, match=r"per_instance_stats\.json"):
        _ = next(compat.open_run(run).records()).stats
    assert scores_of(make_run(tmp_path, [asked("a")], [scored("a", f1=1)]))[0] == [{"f1": 1}]


def test_a_stat_of_unknown_owner_is_withheld_and_the_rest_is_given(tmp_path):
    entries = [scored("a", f1=0.25, em=0), scored("a", f1=0.5), *[scored("a", em=1)] * 2]
    run = make_run(tmp_path, [asked("a"), asked("a", "Another?")], entries)

    with pytest.warns(compat.CompatWarning, match="share an id"):
        stats = next(compat.open_run(run).records()).stats

    assert scores_of(run)[0] == [{"f1": 0.25}, {"f1": 0.5}]
    assert [(given.name.name, given.mean) for given in stats] == [("f1", 0.25)]


def test_whole_stats_come_in_the_order_of_the_file(tmp_path):
    run = make_run(tmp_path, [asked("a")], [scored("a", z=1), scored("a", b=2)])

    (record,) = compat.open_run(run).records()

    assert [(given.name.name, given.sum) for given in record.stats] == [("z", 1), ("b", 2)]


def original_and_copy(folder, *stored_with_the_copy):
    states = [asked("a"), asked("a", instance={"perturbation": TYPOS})]
    entries = [scored("a", f1=0.25, em=1), scored("a", perturbation=TYPOS, f1=0.5)]
    entries[1]["stats"] += stored_with_the_copy
    return make_run(folder, states, entries)


@pytest.mark.parametrize("kept", [{"f1@typos.worst"}, {"f1@typos.worst", "f1"}])
def test_a_derived_score_needs_no_column_for_its_source(tmp_path, kept):
    scores, _ = scores_of(original_and_copy(tmp_path), *kept)

    rows = [{"f1": 0.25}, {"f1": 0.5, "f1@typos.worst": 0.25}]
    assert scores == [{name: row[name] for name in kept & set(row)} for row in rows]


def test_a_stored_score_of_a_perturbation_outranks_a_derived_one(tmp_path):
    worst = stat("f1", 0.125, perturbation=TYPOS | {"computed_on": "worst"})

    scores, _ = scores_of(original_and_copy(tmp_path, worst), "f1", "f1@typos.worst")

    assert scores[1] == {"f1": 0.5, "f1@typos.worst": 0.125}


@pytest.mark.parametrize("name", ["f1", "pass@1"])
@pytest.mark.parametrize(
    ("suffix", "expected"),
    [
        ("typos.perturbed", {1: 0.4, 5: 0.9, 7: 0.6}),
        ("typos.original", {1: 0.8, 5: 0.5}),
        ("typos.worst", {1: 0.4, 5: 0.5, 7: 0.6}),
        ("robustness.worst", {0: 0.3, 4: 0.5, 6: 0.6, 8: 0.7}),
        ("fairness.worst", {0: 0.0, 4: 0.5, 8: 0.7}),
        ("fairness.perturbed", {}),
        ("synonym.worst", {}),
    ],
)
def test_the_scores_that_a_perturbations_name_derives(tmp_path, name, suffix, expected):
    questions = {
        "all": [(None, 0.8), (TYPOS, 0.4), (SPACES, 0.3), (DIALECT, 0.0)],
        "better with typos": [(None, 0.5), (TYPOS, 0.9)],
        "unscored original": [(None, None), (TYPOS, 0.6)],
        "unscored copy": [(None, 0.7), (TYPOS, None)],
    }
    states, entries = [], []
    for question, copies in questions.items():
        for kind, score in copies:
            states.append(asked(question, instance={"perturbation": kind} if kind else {}))
            if score is not None:
                entries.append(scored(question, perturbation=kind, **{name: score}))

    scores, _ = scores_of(make_run(tmp_path, states, entries), f"{name}@{suffix}")

    assert {row: own[f"{name}@{suffix}"] for row, own in enumerate(scores) if own} == expected


@pytest.mark.parametrize("name", ["pass@1", "pass@0.5", "a@b.c", "@typos.worst"])
def test_a_name_with_an_at_sign_of_its_own_is_plain(tmp_path, name):
    entries = [scored("a", **{name: 0.25})]
    run = make_run(tmp_path, [asked("a")], entries, stats=[stat(name, 0.25)])

    assert [part.mean for part in compat.summarize(run, metric=name, by="split").slices] == [0.25]


def test_a_file_that_seems_to_be_another_runs_gets_a_warning(tmp_path):
    def warnings(*stats):
        entries = [scored("a", f1=0.25, num_prompt_tokens=7)]
        return table(make_run(tmp_path, [asked("a")], entries, stats=stats))[1]

    assert warnings(stat("f1", 0.5), stat("num_prompt_tokens", 7)) == ""
    assert warnings(stat("num_prompt_tokens", 9)).count("num_prompt_tokens") == 1


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("per_instance_stats", scored),
        ("per_instance_stats_slim", slim),
        ("display_predictions", displayed),
    ],
)
def test_scores_of_any_file_are_held_against_stats_json_before_any_condition(tmp_path, name, entry):
    entries = [entry("a", f1=0.25, em=1), entry("b", f1=0.25, em=0)]
    files = {name: entries, "stats": [stat("f1", 1), stat("em", 0.5)]}
    run = make_run(tmp_path, [asked("a"), asked("b")], **files)
    options = {"by": "split", "where": "instance_id=a"}

    with pytest.raises(compat.CompatError, match="do not give the mean in stats"):
        compat.summarize(run, metric="f1", **options)
    assert [part.mean for part in compat.summarize(run, metric="em", **options).slices] == [1]


def test_a_displayed_score_goes_to_its_own_perturbation(tmp_path):
    states = [asked("a"), asked("a", instance={"perturbation": TYPOS})]
    predictions = [displayed("a", f1=0.25) | {"perturbation": TYPOS}, displayed("a", f1=0.5)]

    scores, _ = scores_of(make_run(tmp_path, states, display_predictions=predictions))

    assert scores == [{"f1": 0.5}, {"f1": 0.25}]


@pytest.mark.parametrize(
    ("count", "total", "is_sound"),
    [
        (1e150, -1e150, True),
        (1, -2e150, False),
        (1, inf, False),
        (1, nan, False),
        (1, 10**350, False),
        (-1, 1.0, False),
        (10**350, 1.0, False),
    ],
    ids=range(7),
)
def test_a_damaged_stat_of_a_run_is_left_out_with_a_note(tmp_path, count, total, is_sound):
    numbers = {"count": int(count), "sum": total}
    make_run(tmp_path / "one", stats=[stat("f1", 0) | numbers], adapter={"model": "one"})
    make_run(tmp_path / "two", stats=[stat("f1", 1)], adapter={"model": "two"})

    summary = compat.summarize(tmp_path, metric="f1")

    assert any("too large to average" in note for note in summary.notes) != is_sound
    assert summary.to_frame().iloc[:, -1].count() == 1 + is_sound
