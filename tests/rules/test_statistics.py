"""Scales, intervals and ranks on inputs small enough to work out on paper."""

from math import erfc, nan, sqrt
from statistics import fmean, stdev

import pytest

from compat import CompatError, Field, Schema
from compat.model.notes import Notes
from compat.scores.intervals import Sample, student, student_quantile
from compat.scores.ranks import ModelScore, rank_models
from compat.scores.scales import Scale, best_first, lower_is_better, scale_of

HITS, SHARES = scale_of("exact_match", [0, 1]), scale_of("f1_score", [0.5])
TOKENS = scale_of("num_tokens", [100, 160])


def students(values):
    margin = student_quantile(len(values) - 1) * stdev(values) / sqrt(len(values))
    return pytest.approx((fmean(values) - margin, fmean(values) + margin))


@pytest.mark.parametrize(
    ("degrees", "t"),
    [
        (1, 12.7062047362),
        (2, 4.3026527297),
        (5, 2.5705818356),
        (10, 2.2281388520),
        (200, 1.9718962236),
    ],
)
def test_the_quantiles_of_a_printed_table(degrees, t):
    assert student_quantile(degrees) == pytest.approx(t, abs=1e-10)


def test_an_interval_moves_and_stretches_with_its_scale():
    stars, hits = scale_of("Helpfulness", [1, 5]), [1, 0, 1, 1, 0, 0, 1, 1, 1, 1]

    assert HITS.mean_interval(hits) == pytest.approx((0.3923, 0.8967), abs=1e-4)
    assert stars.mean_interval([1 + 4 * each for each in hits]) == pytest.approx(
        [1 + 4 * end for end in HITS.mean_interval(hits)]
    )
    assert TOKENS.mean_interval([120, 130, 135]) == students([120, 130, 135, 100, 160])


def test_the_smaller_task_gets_more_of_the_added_values():
    small, large = [0.2, 0.6], [0.1, 0.3, 0.5, 0.5, 0.7, 0.9]
    means, variances = [], []
    for values, share in (small, 0.75), (large, 0.25):
        size = len(values) + 2 * share
        means.append(mean := (sum(values) + share) / size)
        squares = sum(each**2 for each in values) + share - size * mean**2
        variances.append(squares / (size - 1) / size)
    # 1 / (0.75² / 2.5 + 0.25² / 5.5) is 4.2 degrees of freedom.
    margin = student_quantile(4) * sqrt(sum(variances)) / 2

    assert student([Sample.of(small), Sample.of(large)], (0, 1)) == pytest.approx(
        (fmean(means) - margin, fmean(means) + margin)
    )


def test_hits_over_several_tasks_get_students_interval():
    tasks = [Sample.of([0, 1] * 5)] * 2

    assert HITS.interval_over_tasks(tasks) == student(tasks, (0, 1))


def test_two_scores_are_the_fewest_for_an_interval_which_ends_with_the_scale():
    assert SHARES.mean_interval([0.5]) is SHARES.paired_interval([0.5]) is None
    assert SHARES.mean_interval([0, 1]) == (0, 1)
    assert TOKENS.paired_interval([-60, 60]) == (-60, 60)
    assert scale_of("mine", [7]).mean_interval([7, 7]) is None


@pytest.mark.parametrize(
    ("scale", "differences", "reach"),
    [
        (scale_of("Helpfulness", [2]), [0, 0.5, -0.5, 0], 4),
        (TOKENS, [0] * 5, 60),
        (scale_of("num_tokens", [0, 0.5]), [0] * 5, 0.5),
        (TOKENS, [0, 0, 1, -2, 0], 20),
        (TOKENS, [0, 0, 1, -30, 0], 30),
    ],
)
def test_how_large_a_difference_is_allowed_for(scale, differences, reach):
    assert scale.paired_interval(differences) == students([*differences, -reach, reach])


def stars(**keys):
    return Schema([Field("stars", lower_is_better=True, unknown_fields=keys)])


@pytest.mark.parametrize(
    ("metric", "scores", "schema", "expected"),
    [
        ("stars", [2, 4], stars(min=2, max=4.0), (2, 4, "schema", True, True, True)),
        ("stars@typos.worst", [3], stars(min=2, max=4), (2, 4, "schema", False, True, True)),
        ("stars@5@typos.worst", [3], stars(min=2, max=4), (3, 3, "values", False, False, None)),
        ("stars", [1, 3], stars(min=2, max=4), (1, 3, "values", False, False, True)),
        ("stars", [3, 5], stars(min=2, max=4), (3, 5, "values", False, False, True)),
        ("stars", [3], stars(min=2), (3, 3, "values", False, False, True)),
        ("stars", [3], stars(min=True, max=4), (3, 3, "values", False, False, True)),
        ("stars", [3], stars(min=-1e100, max=4), (3, 3, "values", False, False, True)),
        ("stars", [0, 1], stars(), (0, 1, "values", True, True, True)),
        ("Helpfulness@5@typos.worst", [2], None, (1, 5, "helm", False, True, False)),
        ("mine", [], None, (0, 1, "values", True, True, None)),
        ("num_tokens", [], None, (0, 0, "values", False, False, None)),
        ("mine", [0.5], None, (0, 1, "values", False, True, None)),
        ("mine", [0, 1.5], None, (0, 1.5, "values", False, False, None)),
        ("mine", [-0.5, 1], None, (-0.5, 1, "values", False, False, None)),
    ],
)
def test_the_whole_scale(metric, scores, schema, expected):
    assert scale_of(metric, scores, schema) == Scale(*expected)


def test_a_report_names_the_method_that_was_used():
    ways = [(HITS, {}), (HITS, {"paired": True}), (HITS, {"tasks": 2}), (SHARES, {})]

    for (scale, options), name in zip(ways, ["Agresti-Coull", *["Student"] * 3], strict=True):
        method = scale.method(**options)
        assert method.startswith(name)
        assert method in scale.describe(**options)
        assert "0 to 1" in scale.describe(**options)
        assert scale.as_json(**options) == {
            "interval_method": method,
            "scale": {"low": 0, "high": 1, "source": "helm", "lower_is_better": False},
        }
    assert "95%" not in scale_of("mine", [7]).describe()


@pytest.mark.parametrize(
    ("metric", "order"),
    [("perplexity", [-2, 0, 3]), ("classification_macro_f1", [3, 0, -2]), ("mine", [3, 0, -2])],
)
def test_the_best_score_is_first_and_a_missing_one_last(metric, order):
    direction = lower_is_better(metric)

    found = sorted([None, 0, nan, 3, -2], key=lambda score: best_first(score, direction))

    assert found == [*order, None, nan]


def scores_of(**tasks):
    return [
        ModelScore(model, task, instance, None, score)
        for task, rows in tasks.items()
        for model, row in zip("abc", rows, strict=False)
        for instance, score in enumerate(row)
    ]


def ranked(metric="exact_match", **tasks):
    return rank_models(scores_of(**tasks), metric, None, Notes())


def test_six_straight_wins_put_a_model_ahead_and_five_do_not():
    for wins, ranks in (5, [(1, 2), (1, 2)]), (6, [(1, 1), (2, 2)]):
        ranking = ranked(quiz=[[0] * wins, [1] * wins])

        (pair,) = ranking.pairs
        assert (pair.model, pair.other, pair.difference, pair.ahead) == ("b", "a", 1, wins == 6)
        assert pair.p_value == pytest.approx(erfc((wins - 1) / sqrt(2 * wins)))
        assert [each.rank for each in ranking.ranks] == ranks


def test_each_clear_lead_counts_in_a_rank():
    ranking = ranked("f1_score", quiz=[[0.5] * 20, [0.75] * 20, [0.25] * 20])

    assert [(each.model, each.rank) for each in ranking.ranks] == [
        ("b", (1, 1)),
        ("a", (2, 2)),
        ("c", (3, 3)),
    ]


@pytest.mark.parametrize("metric", ["num_tokens", "wildbench_score"])
@pytest.mark.parametrize("a", [[9, 4, 5, 2, 7, 3], [9, 2, 4, 9, 7, 3], [9, 3, 4, 2, 7, 3]])
def test_a_ranking_has_the_intervals_of_its_scale(metric, a):
    b = [9, 2, 4, 2, 7, 3]

    ranking = ranked(metric, quiz=[a, b])

    scale, differences = ranking.scale, [x - y for x, y in zip(a, b, strict=True)]
    assert scale == scale_of(metric, a + b)
    assert [each.interval for each in ranking.ranks] == list(map(scale.mean_interval, (a, b)))
    assert ranking.pairs[0].interval == pytest.approx(scale.paired_interval(differences))


@pytest.mark.parametrize("unit", [1, 1e-20, 1e140, -1])
def test_the_p_value_weighs_tasks_equally_in_any_unit(unit):
    small, large = [2 * unit, unit], [unit, unit, 0, unit]

    (pair,) = ranked("num_tokens", small=[small, [0] * 2], large=[large, [0] * 4]).pairs

    total, variance = 1 + 1 / 2 + 3 / 4, 1 + 1 / 4 + 3 / 16
    assert pair.p_value == pytest.approx(erfc((total - variance / total) / sqrt(2 * variance)))


@pytest.mark.parametrize("rows", [[[0, 0]] * 3, [[1, 0], [0, 1], [1, 0]]])
def test_equal_means_are_no_evidence(rows):
    assert [each.p_value for each in ranked("num_tokens", quiz=rows).pairs] == [1, 1, 1]


def test_trials_are_averaged_before_perturbations():
    scores = [(None, 1), (None, 0), ("typos", 0)]

    ranking = rank_models([ModelScore("a", "t", 0, *each) for each in scores], "f1", None, Notes())

    assert (ranking.ranks[0].score, ranking.instances) == (0.25, {"t": 1})


def test_a_ranking_follows_the_schema_and_says_where_it_cannot():
    notes = Notes()

    ranking = rank_models(scores_of(quiz=[[9], [3]]), "stars", stars(min=0, max=4), notes)

    assert [each.model for each in ranking.ranks] == ["b", "a"]
    assert ["0 to 4" in each for each in notes.as_list()] == [True]


def test_the_model_with_the_fewest_instances_is_named():
    notes = Notes()

    rank_models(scores_of(quiz=[[1, 1, 1], [1]]), "exact_match", None, notes)

    assert ["2 of 3 on quiz (b " in each for each in notes.as_list()] == [True]


def test_a_refusal_repeats_only_the_notes_that_explain_it():
    notes = Notes()
    notes.add("ranks leave out dry runs")
    notes.add("something else")

    with pytest.raises(CompatError, match="dry runs") as raised:
        rank_models([], "exact_match", None, notes)

    assert "something else" not in str(raised.value)


def test_an_instance_that_only_the_smallest_run_has_is_left_out():
    scores = [*scores_of(quiz=[[0], [1, 1, 1]]), ModelScore("a", "quiz", "own", None, 1)]

    ranking = rank_models(scores, "exact_match", None, Notes())

    assert ([each.score for each in ranking.ranks], ranking.instances) == ([1, 0], {"quiz": 1})
