"""A 95% interval covers: by enumeration for 0/1 scores, and by seeded simulation for the rest."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from compat import Field, Schema
from compat.model.notes import Notes
from compat.scores.intervals import Sample, student_quantile
from compat.scores.scales import lower_is_better, scale_of

LEAST_COVERAGE = 0.92
HITS, SHARES = scale_of("score", [0, 1]), scale_of("score", [0.5])

# Each is a way to draw scores between 0 and 1.
SKEWED = {
    "mostly near 0": lambda rng, shape: rng.beta(0.2, 4, shape),
    "mostly near 1": lambda rng, shape: rng.beta(6, 0.3, shape),
    "at both ends": lambda rng, shape: rng.beta(0.2, 0.3, shape),
    "0 or partly right": lambda rng, shape: (rng.random(shape) < 0.1) * rng.random(shape),
    "rarely high": lambda rng, shape: np.where(rng.random(shape) < 0.05, 0.95, 0.05),
}


def covers(intervals, truth):
    low, high = np.array(intervals).T
    return (low <= truth) & (truth <= high)


@pytest.mark.parametrize("degrees", [1, 2, 3, 4, 9, 30, 199, 200, 1000, 10**6])
def test_students_quantile(degrees):
    assert student_quantile(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-9)


@given(st.lists(st.sampled_from([0.0, 1.0]), min_size=2))
@settings(derandomize=True, max_examples=30)
def test_hits_and_misses_get_agresti_and_coulls_interval(scores):
    expected = proportion_confint(sum(scores), len(scores), method="agresti_coull")

    assert HITS.mean_interval(scores) == pytest.approx(expected)


def test_other_scores_get_students_interval_with_a_value_at_each_end():
    scores = [0.2, 0.5, 0.55, 0.4, 0.7, 0.3, 0.45, 0.6]

    for found, low in (SHARES.mean_interval(scores), 0), (SHARES.paired_interval(scores), -1):
        expected = stats.ttest_1samp([*scores, low, 1], 0).confidence_interval()
        assert found == pytest.approx(tuple(expected))


@pytest.mark.parametrize("count", [*range(10, 31), 50, 100, 400])
def test_coverage_of_a_share_of_hits(count):
    hits = np.arange(count + 1)
    intervals = [HITS.mean_interval([1] * each + [0] * (count - each)) for each in hits]
    shares = np.linspace(0.001, 0.999, 999)[:, None]

    coverage = (stats.binom.pmf(hits, count, shares) * covers(intervals, shares)).sum(axis=1)

    assert coverage.min() >= LEAST_COVERAGE


@pytest.mark.parametrize("count", [10, 11, 13, 15, 20, 30, 50, 100])
def test_coverage_of_a_paired_difference_of_hits(count):
    outcomes = [
        (up, down, count - up - down) for up in range(count + 1) for down in range(count + 1 - up)
    ]
    intervals = [HITS.paired_interval([1] * up + [-1] * down + [0] * n) for up, down, n in outcomes]
    chances = [1e-9, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, *np.arange(0.1, 1, 0.05) - 0.001]

    coverage = [
        stats.multinomial.pmf(outcomes, count, [up, down, 1 - up - down])
        @ covers(intervals, up - down)
        for up in chances
        for down in chances
        if down <= min(up, 1 - up)
    ]

    assert min(coverage) >= LEAST_COVERAGE


@pytest.mark.parametrize("count", [10, 20, 100])
@pytest.mark.parametrize("draw", SKEWED.values(), ids=SKEWED)
def test_coverage_of_skewed_scores_and_their_differences(draw, count):
    rng = np.random.default_rng(0)
    truth = draw(rng, 400_000).mean()
    a = draw(rng, (1000, count))
    # One instance in ten becomes right.
    b = np.where(rng.random(a.shape) < 0.1, 1, a)

    means = [SHARES.mean_interval(each) for each in a.tolist()]
    differences = [SHARES.paired_interval(each) for each in (b - a).tolist()]

    assert covers(means, truth).mean() >= LEAST_COVERAGE
    assert covers(differences, 0.1 * (1 - truth)).mean() >= LEAST_COVERAGE


@pytest.mark.parametrize("sizes", [(10, 10, 10), (10, 300), (3,) * 10])
@pytest.mark.parametrize("share", [0.03, 0.15, 0.5])
def test_coverage_of_a_mean_over_tasks(sizes, share):
    rng = np.random.default_rng(0)
    suites = [[(rng.random(size) < share).tolist() for size in sizes] for _ in range(600)]

    intervals = [HITS.interval_over_tasks(list(map(Sample.of, suite))) for suite in suites]

    assert covers(intervals, share).mean() >= LEAST_COVERAGE


@pytest.mark.parametrize(("up", "down"), [(15, 0), (8, 7), (40, 25), (200, 100)])
@pytest.mark.parametrize("scale", [HITS, SHARES, scale_of("num_tokens", [0, 3])])
def test_an_interval_is_not_wasteful(scale, up, down):
    differences = [1] * up + [-1] * down + [0] * (400 - up - down)
    usual = stats.ttest_1samp(differences, 0).confidence_interval()

    low, high = scale.paired_interval(differences)

    assert (high - low) / (usual.high - usual.low) == pytest.approx(1, abs=0.1)


@given(st.lists(st.tuples(*[st.floats(-1e100, 1e100) | st.floats(0, 1)] * 2), min_size=2))
@settings(derandomize=True, max_examples=60)
def test_an_interval_stays_within_the_scale(pairs):
    scale = scale_of("score", [score for pair in pairs for score in pair])
    width = scale.high - scale.low

    mean = scale.mean_interval([a for a, _ in pairs])
    difference = scale.paired_interval([b - a for a, b in pairs])

    if width:
        assert scale.low <= mean[0] <= mean[1] <= scale.high
        assert -width <= difference[0] <= difference[1] <= width
    else:
        assert (mean, difference) == (None, None)


def test_equal_runs_get_a_wide_interval_and_one_instance_none():
    assert HITS.paired_interval([0] * 4) == pytest.approx((-0.664, 0.664), abs=0.001)
    assert HITS.mean_interval([1]) is HITS.paired_interval([1]) is None


@pytest.mark.parametrize(
    ("metric", "scores", "expected"),
    [
        ("stars", [2, 3], (0, 4, "schema", False)),
        ("stars@typos.worst", [0, 4], (0, 4, "schema", True)),
        ("wildbench_score", [7, 8], (1, 10, "helm", False)),
        ("medalign_accuracy", [1, 1], (1, 5, "helm", True)),
        ("mine", [1, 1], (0, 1, "values", True)),
        ("mine", [0.2, 1], (0, 1, "values", False)),
        ("mine", [-2, 30], (-2, 30, "values", False)),
        ("inference_runtime", [0.2, 0.4], (0.2, 0.4, "values", False)),
    ],
)
def test_where_a_scale_comes_from(metric, scores, expected):
    schema = Schema([Field("stars", unknown_fields={"min": 0, "max": 4})])

    scale = scale_of(metric, scores, schema)

    assert (scale.low, scale.high, scale.source, scale.is_binary) == expected


def test_a_scale_that_the_scores_leave_is_not_used():
    notes = Notes()

    scale = scale_of("prometheus_vision", [0, 5], None, notes)

    assert (scale.low, scale.high) == (0, 5)
    assert "outside its scale of 1 to 5" in notes.as_list()[0]


def test_the_schema_says_which_score_is_best_before_helm_does():
    schema = Schema([Field("exact_match", lower_is_better=True), Field("perplexity")])
    names = "exact_match@typos.worst", "perplexity", "f1_score", "mine"

    assert [lower_is_better(name, schema) for name in names] == [True, True, False, None]
