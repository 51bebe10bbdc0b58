"""Ranks with ties: what they find, and what they leave out."""

import numpy as np
import pytest
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

import compat
from tests.scores.runs import TYPOS, has_note, question, write_scores


def ranked(suite, rows=(), metric="exact_match", **options):
    """``rows`` has the scores of the models m0, m1 and so on."""
    for number, scores in enumerate(rows):
        write_scores(suite, f"m{number}", list(scores), metric=metric)
    return compat.summarize(suite, metric=metric, pairs=True, on_error="raise", **options)


def ranges(summary):
    return {row.model: row.rank for row in summary.ranks}


def test_six_straight_wins_put_a_model_ahead_and_five_do_not(tmp_path):
    close, clear = (ranked(tmp_path, [[0] * wins, [1] * wins]) for wins in (5, 6))

    assert ranges(close) == {"m1": (1, 2), "m0": (1, 2)}
    assert ranges(clear) == {"m1": (1, 1), "m0": (2, 2)}
    assert "m1 and m0 are too close to call" in close.to_markdown()
    assert "m1 leads" in clear.to_markdown()
    assert [summary.to_markdown().count("**") // 2 for summary in (close, clear)] == [2, 1]


def test_a_small_steady_lead_is_found_although_the_intervals_overlap(tmp_path):
    rng = np.random.default_rng(0)
    scores = rng.uniform(0.1, 0.9, 100) + rng.normal(0, 0.005, (3, 100)) + [[0], [0.01], [0]]

    summary = ranked(tmp_path, scores)

    assert ranges(summary) == {"m1": (1, 1), "m0": (2, 3), "m2": (2, 3)}
    assert summary.ranks[0].interval[0] < summary.ranks[1].interval[1]


def test_on_one_task_of_hits_the_test_is_mcnemars_with_holms_correction(tmp_path):
    hits = (np.random.default_rng(1).random((4, 200)) < [[0.7], [0.6], [0.55], [0.4]]).astype(float)
    rows = {f"m{number}": row for number, row in enumerate(hits)}

    pairs = ranked(tmp_path, hits).pairs

    changes = [(rows[pair.model], rows[pair.other]) for pair in pairs]
    alone = [mcnemar([[0, sum(a > b)], [sum(a < b), 0]], exact=False).pvalue for a, b in changes]
    assert [pair.p_value for pair in pairs] == pytest.approx(multipletests(alone, method="holm")[1])
    assert [pair.difference for pair in pairs] == pytest.approx(
        [(a - b).mean() for a, b in changes]
    )


def test_trials_and_perturbed_copies_are_no_further_evidence(tmp_path):
    rows = [[1, 1, 1, 0], [0, 0, 0, 0]]
    copies = [
        [
            question(number, score, trial=trial, copy=copy)
            for trial in range(5)
            for copy in (None, TYPOS)
            for number, score in enumerate(row)
        ]
        for row in rows
    ]

    repeated = ranked(tmp_path, copies, where=["perturbation=", "perturbation=typos"])

    assert repeated.pairs == ranked(tmp_path, rows).pairs


def test_instances_are_paired_by_id_and_not_by_order(tmp_path):
    a = [question(number, number / 20) for number in range(10)]
    b = [question(number, number / 20 + 0.01 + number / 1000) for number in reversed(range(10))]

    assert ranges(ranked(tmp_path, [a, b])) == {"m1": (1, 1), "m0": (2, 2)}


def test_lower_can_be_better(tmp_path):
    known, unknown = (ranked(tmp_path, [[4], [9]], metric) for metric in ("perplexity", "mine"))

    assert (known.ranks[0].model, known.notes) == ("m0", [])
    assert unknown.ranks[0].model == "m1"
    assert has_note(unknown, "a higher mine is taken as better")


def test_only_what_all_models_have_is_ranked_and_the_rest_is_named(tmp_path):
    write_scores(tmp_path, "m0", [1], task="easy", metric="exact_match")

    summary = ranked(tmp_path, [[0, 1, 1], [1, 1]])

    assert [(row.model, row.score) for row in summary.ranks] == [("m1", 1), ("m0", 0.5)]
    assert summary.as_json()["instances"] == {"quiz:n=a": 2}
    assert "1 of 2 tasks" in summary.tables()[0].title
    assert has_note(summary, "quiz:n=easy (not scored for m1)")
    assert has_note(summary, "1 of 3 on quiz:n=a (m1 has the fewest)")


def test_models_that_share_nothing_are_refused(tmp_path):
    for model in "ab":
        write_scores(tmp_path, model, [1], task=model)

    with pytest.raises(compat.CompatError, match=r"--model.*not scored for b"):
        ranked(tmp_path, metric="score")


def test_rounding_puts_no_model_ahead(tmp_path):
    assert set(ranges(ranked(tmp_path, [[0.1 + 0.2] * 50, [0.3] * 50])).values()) == {(1, 2)}


def test_a_row_that_shares_no_task_with_the_others_is_named_and_not_ranked(tmp_path):
    for task, model, shots in ("x", "a", 0), ("x", "a", 5), ("y", "a", 3), ("x", "b", 5):
        name = f"quiz:n={task},model={model},shots={shots}"
        write_scores(tmp_path, model, [0, 1], task=task, name=name, max_train_instances=shots)
    summary = compat.summarize(tmp_path, metric="score", ranks=True)
    assert len(summary.ranks) == 3
    assert summary.tables()[0].title.endswith("Not ranked: a.")


def test_a_leader_is_not_named_without_the_model_that_could_not_be_paired(tmp_path):
    write_scores(tmp_path, "a", [1] * 10 + [0] * 10)
    write_scores(tmp_path, "b", [0] * 20)
    (write_scores(tmp_path, "c", [1] * 20) / "per_instance_stats.json").unlink()
    (table,) = compat.summarize(tmp_path, metric="score", ranks=True).tables()
    assert "a leads" in table.title
    assert table.title.endswith("Not ranked: c.")


def test_each_metric_has_its_own_leader(tmp_path):
    for model, score in ("a", 1), ("b", 0):
        scores = {"exact_match": score, "f1_score": 1 - score}
        write_scores(tmp_path, model, [question(number, scores) for number in range(10)])
    (table,) = compat.summarize(tmp_path, metric=["exact_match", "f1_score"], ranks=True).tables()
    assert table.title == (
        "exact_match: ranks on 1 task. a leads. f1_score: ranks on 1 task. b leads."
    )
