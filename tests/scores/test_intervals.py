"""Which method each kind of score gets, held against SciPy and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import compat
from tests.scores.runs import has_note, question, write_scores
from tests.scores.suites import write_json


def measured(suite, a, b, metric="f1_score", **options):
    """The rank of the model b, the pair of both, and their comparison."""
    runs = [
        write_scores(suite, model, list(own), metric=metric) for model, own in (("a", a), ("b", b))
    ]
    summary = compat.summarize(suite, metric=metric, pairs=True, on_error="raise", **options)
    (rank,) = (row for row in summary.ranks if row.model == "b")
    return rank, summary.pairs[0], compat.compare(*runs, metric, on_error="raise", **options)


def students(values):
    return pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))


def test_hits_and_misses_get_agresti_and_coulls_interval(tmp_path):
    rank, _, paired = measured(tmp_path, [0] * 10, [1] * 7 + [0] * 3, "exact_match")

    assert rank.interval == pytest.approx(proportion_confint(7, 10, method="agresti_coull"))
    assert paired.interval[0] == pytest.approx(students([1] * 7 + [0] * 3 + [-1, 1]).expected[0])


def test_scores_with_few_values_get_a_value_added_at_each_end(tmp_path):
    a, b = [0.25] * 12, [0.5] * 8 + [0.25] * 4

    rank, _, paired = measured(tmp_path, a, b)

    assert rank.interval == students([*b, 0, 1])
    assert paired.interval == students([0.25] * 8 + [0] * 4 + [-1, 1])


def test_scores_with_many_values_get_a_paired_t_although_most_do_not_change(tmp_path):
    rng = np.random.default_rng(0)
    a = rng.uniform(0.2, 0.6, 30)
    b = a + rng.uniform(0.001, 0.05, 30) * (np.arange(30) % 3 == 0)

    _, pair, paired = measured(tmp_path, a, b)

    assert paired.interval == students(b - a)
    assert pair.p_value == pytest.approx(stats.ttest_rel(b, a).pvalue)


def test_scores_with_many_values_get_plain_students_t(tmp_path):
    rng = np.random.default_rng(0)
    a = rng.uniform(0.2, 0.6, 10)
    b = a + rng.uniform(0.001, 0.05, 10)

    rank, pair, paired = measured(tmp_path, a, b, "rouge_l")

    assert rank.interval == students(b)
    assert pair.interval == students(b - a)
    assert paired.interval == students(b - a)
    assert pair.p_value == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert pair.ahead
    assert paired.as_json()["interval_method"] == "Student's t"


def test_over_several_tasks_it_is_welchs_t(tmp_path):
    rng = np.random.default_rng(0)
    small, large = rng.uniform(0, 1, 8), rng.uniform(0.4, 0.6, 40)
    for task, scores in ("small", small), ("large", large):
        write_scores(tmp_path, "a", list(scores), task=task, metric="f1_score")

    (found,) = compat.summarize(tmp_path, metric="f1_score", ranks=True).ranks

    of_sum = stats.ttest_ind(small, -large, equal_var=False).confidence_interval()
    assert found.interval == pytest.approx((of_sum.low / 2, of_sum.high / 2), rel=0.01)


@pytest.mark.parametrize("metric", ["inference_runtime", "my_latency"])
def test_a_metric_without_bounds_needs_100_instances(tmp_path, metric):
    rng = np.random.default_rng(0)
    a = rng.lognormal(0, 1, 100)
    b = a + rng.lognormal(0, 1, 100)

    rank, pair, paired = measured(tmp_path, a[:99], b[:99], metric)
    assert (rank.interval, pair.interval, paired.interval, pair.p_value) == (None,) * 4
    assert (pair.ahead, rank.rank) == (False, (1, 2))
    assert "100 instances" in rank.reason

    rank, pair, paired = measured(tmp_path, a, b, metric)
    low, high = rank.interval
    assert high - rank.score > rank.score - low > 0, "it follows the skew of the scores"
    assert pair.ahead
    assert paired.interval_method == "bootstrap-t"
    assert measured(tmp_path, a, b, metric)[0].interval == rank.interval


def test_clusters_get_the_interval_and_test_of_statsmodels(tmp_path):
    rng = np.random.default_rng(0)
    passages = np.repeat(np.arange(12), rng.integers(2, 9, 12))
    a, b = (rng.random((2, len(passages))) < rng.random((2, 12))[:, passages]).astype(float)
    runs = (
        [question(n, score, data={"passage": int(passages[n])}) for n, score in enumerate(scores)]
        for scores in (a, b)
    )

    rank, pair, paired = measured(tmp_path, *runs, "exact_match", cluster="data.passage")

    def fitted(values):
        model = sm.OLS(values, np.ones(len(values)))
        return model.fit(cov_type="cluster", cov_kwds={"groups": passages}, use_t=True)

    assert rank.interval == pytest.approx(tuple(fitted(b).conf_int()[0]))
    assert paired.interval == pytest.approx(tuple(fitted(b - a).conf_int()[0]))
    assert pair.p_value == pytest.approx(fitted(b - a).pvalues[0])
    options = {"metric": "exact_match", "cluster": "data.passage"}
    assert compat.summarize(tmp_path, by="split", **options).slices[1].interval == rank.interval
    assert "clustered by data.passage" in paired.to_latex()


def test_a_lead_on_a_few_passages_is_no_lead(tmp_path):
    def answers(passages_right):
        places = [(number, number // 15) for number in range(150)]
        return [question(n, int(p in passages_right), data={"passage": p}) for n, p in places]

    runs = answers({0, 1, 5}), answers({2, 5})

    assert measured(tmp_path, *runs)[1].ahead
    assert not measured(tmp_path, *runs, cluster="data.passage")[1].ahead
    assert measured(tmp_path, *runs, cluster="split")[1].interval is None
    with pytest.raises(compat.CompatError, match=r"data\.passage"):
        measured(tmp_path, *runs, cluster="data.pasage")


def test_one_instance_has_no_interval_and_equal_runs_have_a_wide_one(tmp_path):
    assert measured(tmp_path, [1], [0])[2].interval is None
    assert measured(tmp_path, [1] * 4, [1] * 4)[2].interval == students([0] * 4 + [-1, 1])


@pytest.mark.parametrize(
    ("metric", "scores", "expected"),
    [
        ("stars", [2, 3], (0, 4, "schema")),
        ("wildbench_score", [7, 8], (1, 10, "helm")),
        ("mine", [0.2, 1], (0, 1, "values")),
        ("mine", [-2, 30], (-2, 30, "values")),
        ("inference_runtime", [0.2, 0.4], (0.2, 0.4, "values")),
        ("stars", [2, 5], (2, 5, "values")),
    ],
)
def test_where_a_scale_comes_from(tmp_path, metric, scores, expected):
    stars = {"name": "stars", "min": 0, "max": 4}
    write_json(tmp_path / "schema.json", {"metrics": [stars], "run_groups": [{"name": "quiz"}]})

    paired = measured(tmp_path, scores, scores, metric)[2]

    scale = paired.as_json()["scale"]
    assert (scale["low"], scale["high"], scale["source"]) == expected
    assert has_note(paired, "outside its range") == (scores == [2, 5])


@pytest.mark.parametrize("older", ["a", "b"])
def test_a_run_without_the_column_of_clusters_takes_them_from_the_other(tmp_path, older):
    def answers(model, passages_right):
        for number in range(60):
            data = None if model == older else {"passage": number // 6}
            yield question(number, float(number // 6 in passages_right), data=data)

    runs = answers("a", {0}), answers("b", {0, 1, 2})
    _, pair, paired = measured(tmp_path, *runs, "exact_match", cluster="data.passage")

    assert paired.interval == pair.interval == students([1, 1] + [0] * 8)


def test_instances_without_a_cluster_stand_alone(tmp_path):
    write_scores(tmp_path, "a", [0, 1, 1, 0, 1])
    sheet = tmp_path / "labels.csv"
    sheet.write_text("instance_id,passage\nid0,p\nid1,p\nid2,\nid3,\n")

    options = {"labels": sheet, "cluster": "labels.passage"}
    summary = compat.summarize(tmp_path, metric="score", ranks=True, **options)

    assert "(4 clusters)" in summary.tables()[0].caption
