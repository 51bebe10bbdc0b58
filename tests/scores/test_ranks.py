"""Ranks with ties: how often they are wrong, and what they find."""

import numpy as np
import pytest
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

import compat
from compat.model.notes import Notes
from compat.scores.ranks import ModelScore, rank_models


def scores_of(tasks, perturbation=None):
    """Each task has a row of scores for each model."""
    return [
        ModelScore(f"m{model}", f"t{task}", instance, perturbation, score)
        for task, rows in enumerate(tasks)
        for model, row in enumerate(np.array(rows, float).tolist())
        for instance, score in enumerate(row)
    ]


def ranked(scores, metric="exact_match"):
    notes = Notes()
    return rank_models(scores, metric, None, notes), notes.as_list()


def ranges(ranking):
    return {each.model: each.rank for each in ranking.ranks}


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: [rng.random((10, 120)) < rng.random(120)],
        lambda rng: [rng.beta(0.3, 2, (10, size)) for size in (10, 60)],
    ],
    ids=["hits", "skewed scores on unequal tasks"],
)
def test_among_ten_equal_models_one_is_ahead_in_at_most_one_suite_of_twenty(draw):
    rng = np.random.default_rng(0)

    rankings = [ranked(scores_of(draw(rng)))[0] for _ in range(300)]

    assert np.mean([set(ranges(each).values()) != {(1, 10)} for each in rankings]) <= 0.05


def test_a_small_steady_lead_is_found_although_the_intervals_overlap():
    rng = np.random.default_rng(0)
    for _ in range(20):
        # Ten models that mostly agree, of which the first gets four more in a hundred right.
        hits = (rng.random(1000) < 0.6) ^ (rng.random((10, 1000)) < 0.005)
        hits[0] |= rng.random(1000) < 0.1

        first, second, *_ = ranked(scores_of([hits]))[0].ranks

        assert (first.model, first.rank) == ("m0", (1, 1))
        assert first.interval[0] < second.interval[1]


def test_so_is_one_in_scores_between_0_and_1():
    rng = np.random.default_rng(0)
    scores = rng.uniform(0.1, 0.9, 100) + rng.normal(0, 0.005, (3, 100)) + [[0], [0.01], [0]]

    assert ranges(ranked(scores_of([scores]))[0]) == {"m1": (1, 1), "m0": (2, 3), "m2": (2, 3)}


def test_on_one_task_of_hits_the_test_is_mcnemars_with_holms_correction():
    hits = np.random.default_rng(1).random((4, 200)) < [[0.7], [0.6], [0.55], [0.4]]
    rows = {f"m{number}": row for number, row in enumerate(hits)}

    pairs = ranked(scores_of([hits]))[0].pairs

    changes = [(rows[each.model], rows[each.other]) for each in pairs]
    alone = [mcnemar([[0, sum(a > b)], [sum(a < b), 0]], exact=False).pvalue for a, b in changes]
    assert [each.p_value for each in pairs] == pytest.approx(multipletests(alone, method="holm")[1])
    assert [each.difference for each in pairs] == pytest.approx(
        [a.mean() - b.mean() for a, b in changes]
    )
    assert all(each.interval[0] < each.difference < each.interval[1] for each in pairs)


def test_trials_and_perturbations_are_no_further_evidence():
    task = [[1, 1, 1, 0], [0, 0, 0, 0]]
    copies = [score for kind in range(10) for score in scores_of([task], kind) * 3]

    ranking, _ = ranked(copies)

    assert ranking == ranked(scores_of([task]))[0]
    assert ranges(ranking) == {"m0": (1, 2), "m1": (1, 2)}


def test_each_task_counts_the_same_and_lower_can_be_better():
    scores = scores_of([[[4] * 10, [9] * 10], [[3] * 90, [2] * 90]])

    ranking, notes = ranked(scores, "perplexity")

    assert [(each.model, each.score) for each in ranking.ranks] == [("m0", 3.5), ("m1", 5.5)]
    assert notes == []
    ranking, notes = ranked(scores, "mine")
    assert ranking.ranks[0].model == "m1"
    assert "a higher mine is taken as better" in notes[0]


def test_only_what_all_models_have_is_ranked_and_the_rest_is_named():
    scores = scores_of([[[0, 1], [1, 1]]])
    scores += [ModelScore("m0", "t0", 2, None, 1), ModelScore("m0", "t0", 0, "typos", 1)]
    scores.append(ModelScore("m0", "easy", 0, None, 1))

    ranking, notes = ranked(scores)

    assert [(each.model, each.score) for each in ranking.ranks] == [("m1", 1), ("m0", 0.5)]
    assert ranking.instances == {"t0": 2}
    assert notes == [
        "ranks leave out the tasks that some model lacks: easy (not run by m1)",
        "ranks leave out the instances that some model lacks: 1 of 3 on t0 (m1 has the fewest)",
        "ranks leave out the perturbations that some model lacks, on: t0",
    ]


def test_models_that_share_nothing_are_refused():
    with pytest.raises(compat.CompatError, match=r"--model.*a \(not run by n\)"):
        ranked([ModelScore("m", "a", 0, None, 1), ModelScore("n", "b", 0, None, 1)])


def test_rounding_puts_no_model_ahead():
    ranking, _ = ranked(scores_of([[[0.1 + 0.2] * 50, [0.3] * 50]]))

    assert set(ranges(ranking).values()) == {(1, 2)}
