"""Looking up an instance's scores, in each of the files that can hold them."""

import pytest

import compat
from compat.records.identity import InstanceIndex
from compat.records.metrics import Metric
from compat.records.scores import Scores
from compat.tables.instances import read_instances
from compat.tables.query import Query
from tests.runs.building import TYPOS, asked, make_run, scored, stat


def scores_in(folder, states, entries=None, files=(), key_of=str, **options):
    (run,) = compat.find_runs(make_run(folder, states, entries, **dict(files)))
    index = InstanceIndex("generation")
    for state in run.load("scenario_state.json").request_states:
        index.add(state)
    return Scores(run, index, key_of, **options)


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
    states = [asked("a"), asked("b"), asked("c")]

    scores = scores_in(tmp_path, states, entries, key_of={"f1": "F"}.get)

    assert list(map(scores.of, range(3))) == [{"F": 0.5}, {"F": 0.25}, {}]
    assert (scores.unmatched_count, len(scores.warnings)) == (1, 1)
    assert scores.location == str(tmp_path / "per_instance_stats.json")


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
    entries = [scored("a", em=1), *(counted(*each) for each in stats)]

    scores = scores_in(tmp_path, [asked("a")], entries)

    assert scores.of(0) == scores.of(0) == expected | {"em": 1}
    assert ["too large" in each for each in scores.warnings] == [True] * (not expected)


@pytest.mark.parametrize(
    ("name", "entry"), [("per_instance_stats_slim", slim), ("display_predictions", displayed)]
)
def test_means_without_counts_merge_only_if_they_are_equal(tmp_path, name, entry):
    entries = [entry("a", f1=0.5, em=1), entry("a", f1=0.5, em=0), entry("b", f1=0.5, em=1)]

    scores = scores_in(tmp_path, [asked("a"), asked("b")], files={name: entries})

    assert [scores.of(0), scores.of(1)] == [{"f1": 0.5}, {"f1": 0.5, "em": 1}]
    assert ["counts" in each for each in scores.warnings] == [True]


def test_the_predictions_of_one_instance_repeat_its_stats(tmp_path):
    files = {"display_predictions": [displayed("a", f1=0.5)] * 2}

    scores = scores_in(tmp_path, [asked("a"), asked("a", "Another?")], files=files)

    assert [scores.of(0), scores.of(1)] == [{}, {}]


def test_the_fullest_file_is_used(tmp_path):
    files = {"per_instance_stats_slim": [slim("a", f1=0.5)]}
    files["display_predictions"] = [displayed("a", f1=0.25)]

    assert scores_in(tmp_path, [asked("a")], None, files).of(0) == {"f1": 0.5}
    with pytest.raises(compat.CompatError, match=r"per_instance_stats\.json"):
        scores_in(tmp_path, [asked("a")], None, files, whole=True)
    assert scores_in(tmp_path, [asked("a")], [scored("a", f1=1)], files).of(0) == {"f1": 1}


def test_a_stat_of_unknown_owner_is_withheld_and_the_rest_is_given(tmp_path):
    entries = [scored("a", f1=0.25, em=0), scored("a", f1=0.5), scored("a", em=1)]
    entries.append(scored("a", em=1))
    states = [asked("a"), asked("a", "Another?")]

    means = scores_in(tmp_path, states, entries)
    whole = scores_in(tmp_path, states, entries, whole=True)

    assert [means.of(0), means.of(1)] == [{"f1": 0.25}, {"f1": 0.5}]
    assert [(each.name.name, each.mean) for each in whole.stats_of(0)] == [("f1", 0.25)]


def test_whole_stats_come_in_the_order_of_the_file(tmp_path):
    scores = scores_in(tmp_path, [asked("a")], [scored("a", z=1), scored("a", b=2)], whole=True)

    assert [(each.name.name, each.sum) for each in scores.stats_of(0)] == [("z", 1), ("b", 2)]


@pytest.mark.parametrize("kept", [{"f1@typos.worst"}, {"f1@typos.worst", "f1"}])
def test_a_derived_score_needs_no_column_for_its_source(tmp_path, kept):
    states = [asked("a"), asked("a", instance={"perturbation": TYPOS})]
    entries = [scored("a", f1=0.25, em=1), scored("a", perturbation=TYPOS, f1=0.5)]
    metrics = list(map(Metric.named, ["f1@typos.worst", "f1@typos.original", "em"]))

    scores = scores_in(
        tmp_path, states, entries, key_of={name: name for name in kept}.get, metrics=metrics
    )

    rows = [{"f1": 0.25}, {"f1": 0.5, "f1@typos.worst": 0.25}]
    assert [scores.of(0), scores.of(1)] == [{k: row[k] for k in kept & set(row)} for row in rows]


def test_a_stored_score_of_a_perturbation_outranks_a_derived_one(tmp_path):
    states = [asked("a"), asked("a", instance={"perturbation": TYPOS})]
    entries = [scored("a", f1=0.25), scored("a", perturbation=TYPOS, f1=0.5)]
    entries[1]["stats"].append(stat("f1", 0.125, perturbation=TYPOS | {"computed_on": "worst"}))

    scores = scores_in(tmp_path, states, entries, metrics=[Metric.named("f1@typos.worst")])

    assert scores.of(1) == {"f1": 0.5, "f1@typos.worst": 0.125}


def test_a_file_that_seems_to_be_another_runs_gets_a_warning(tmp_path):
    entries = [scored("a", f1=0.25, num_prompt_tokens=7)]

    def warnings(*stats):
        return scores_in(tmp_path, [asked("a")], entries, {"stats": stats}).warnings

    assert warnings(stat("f1", 0.5), stat("num_prompt_tokens", 7)) == []
    assert ["num_prompt_tokens" in text for text in warnings(stat("num_prompt_tokens", 9))] == [
        True
    ]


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
    run = compat.open_run(make_run(tmp_path, [asked("a"), asked("b")], **files))

    assert read_instances(run, Query.of(where="instance_id=a")).disagreements == {"f1": (0.25, 1)}
    assert read_instances(run, Query.of("em")).disagreements == {}


def test_a_displayed_score_goes_to_its_own_perturbation(tmp_path):
    states = [asked("a"), asked("a", instance={"perturbation": TYPOS})]
    predictions = [displayed("a", f1=0.25) | {"perturbation": TYPOS}, displayed("a", f1=0.5)]

    scores = scores_in(tmp_path, states, files={"display_predictions": predictions})

    assert [scores.of(0), scores.of(1)] == [{"f1": 0.5}, {"f1": 0.25}]


@pytest.mark.parametrize(
    ("name", "entry", "whole"),
    [
        ("per_instance_stats", scored, False),
        ("per_instance_stats", scored, True),
        ("per_instance_stats_slim", slim, False),
    ],
)
def test_progress_is_told_of_every_byte(tmp_path, name, entry, whole):
    sizes, files = [], {name: [entry("a", f1=1)]}

    scores_in(tmp_path, [asked("a")], None, files, whole=whole, advance=sizes.append)

    assert sum(sizes) == (tmp_path / f"{name}.json").stat().st_size
