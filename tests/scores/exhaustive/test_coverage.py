"""How often a 95% interval holds the truth, and how often equal models are told apart.

Each bound here is a figure of docs/leaderboards.md. The draws are seeded.
"""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from compat.scores.intervals import Sample, critical_value, holm, scale_of, two_sided_p

HITS, SHARES = scale_of("exact_match", [0, 1]), scale_of("f1_score", [0.5])

# Each draws scores between 0 and 1.
SKEWED = {
    "mostly near 0": lambda rng, shape: rng.beta(0.5, 4, shape),
    "mostly near 1": lambda rng, shape: rng.beta(6, 0.8, shape),
    "in the middle": lambda rng, shape: rng.beta(3, 5, shape),
    "at both ends": lambda rng, shape: rng.beta(0.2, 0.3, shape),
    "nearly all at 0": lambda rng, shape: rng.beta(0.2, 4, shape),
}
FEW_VALUES = {
    "0 or partly right": lambda rng, shape: (rng.random(shape) < 0.1) * rng.random(shape),
    "rarely high": lambda rng, shape: np.where(rng.random(shape) < 0.05, 0.95, 0.05),
    "five steps": lambda rng, shape: rng.choice([0, 0.75, 1], shape, p=[0.08, 0.46, 0.46]),
}
UNBOUNDED = {
    "lognormal": lambda rng, shape: rng.lognormal(0, 1, shape),
    "exponential": lambda rng, shape: rng.exponential(1, shape),
    "rarely long": lambda rng, shape: np.where(
        rng.random(shape) < 0.05, 1000, rng.integers(10, 31, shape)
    ),
}


def covers(estimates, truth):
    low, high = np.array([estimate.interval for estimate in estimates]).T
    return (low <= truth) & (truth <= high)


def simulated(draw, count, scale_for, times=1000):
    """The coverage of a mean, and of a paired difference whose truth is a tenth of that mean."""
    rng = np.random.default_rng(0)
    truth = draw(rng, 1_000_000).mean()
    a, b = draw(rng, (times, count)), 0.9 * draw(rng, (times, count))
    means = [scale_for(x).mean(Sample.of([x])) for x in a]
    changes = [
        scale_for([*x, *y]).difference(Sample.of([x - y])) for x, y in zip(a, b, strict=True)
    ]
    means, changes = ([one for one in found if one.interval] for found in (means, changes))
    return covers(means, truth).mean(), covers(changes, 0.1 * truth).mean()


@pytest.mark.parametrize("count", [*range(10, 31), 50, 100, 400])
def test_a_share_of_hits(count):
    hits = np.arange(count + 1)
    estimates = [HITS.mean(Sample.of([[1] * hit + [0] * (count - hit)])) for hit in hits]
    shares = np.linspace(0.001, 0.999, 999)[:, None]

    coverage = (stats.binom.pmf(hits, count, shares) * covers(estimates, shares)).sum(axis=1)

    assert coverage.min() >= 0.92


@pytest.mark.parametrize("count", [10, 11, 13, 15, 20, 30, 50, 100])
def test_a_paired_difference_of_hits(count):
    outcomes = [
        (up, down, count - up - down) for up in range(count + 1) for down in range(count + 1 - up)
    ]
    estimates = [
        HITS.difference(Sample.of([[1] * up + [-1] * down + [0] * same]))
        for up, down, same in outcomes
    ]
    chances = [1e-9, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, *np.arange(0.1, 1, 0.05) - 0.001]

    coverage = [
        stats.multinomial.pmf(outcomes, count, [up, down, 1 - up - down])
        @ covers(estimates, up - down)
        for up in chances
        for down in chances
        if down <= min(up, 1 - up)
    ]

    assert min(coverage) >= 0.92


@pytest.mark.parametrize("sizes", [(10, 10, 10), (10, 300), (3,) * 10])
@pytest.mark.parametrize("share", [0.03, 0.15, 0.5])
def test_a_mean_of_hits_over_tasks(sizes, share):
    rng = np.random.default_rng(0)
    suites = [Sample.of([rng.random(size) < share for size in sizes]) for _ in range(600)]

    assert covers(map(HITS.mean, suites), share).mean() >= 0.92


@pytest.mark.parametrize("count", [10, 20, 100])
@pytest.mark.parametrize("draw", FEW_VALUES.values(), ids=FEW_VALUES)
def test_bounded_scores_with_few_values(draw, count):
    found = simulated(draw, count, lambda scores: SHARES)

    assert min(found) >= 0.92


@pytest.mark.parametrize("count", [10, 30, 100])
@pytest.mark.parametrize("name", SKEWED)
def test_bounded_scores_with_many_values(name, count):
    found = simulated(SKEWED[name], count, lambda scores: SHARES)

    assert min(found) >= (0.8 if (name, count) == ("nearly all at 0", 10) else 0.89)


@pytest.mark.parametrize("count", [10, 30, 120])
@pytest.mark.parametrize("changed", [0.05, 0.15, 0.35])
def test_scores_with_many_values_of_which_few_change(changed, count):
    rng, shape = np.random.default_rng(0), (600, count)
    before = rng.beta(2, 4, shape)
    after = np.where(rng.random(shape) < changed, rng.beta(4, 2, shape), before)
    differences = (Sample([b]).minus(Sample([a])) for a, b in zip(before, after, strict=True))

    assert covers(map(SHARES.difference, differences), changed / 3).mean() >= 0.85


@pytest.mark.parametrize("count", [100, 300])
@pytest.mark.parametrize("name", UNBOUNDED)
def test_scores_without_an_upper_bound(name, count):
    found = simulated(UNBOUNDED[name], count, lambda scores: scale_of("inference_runtime", scores))

    assert min(found) >= 0.93


@pytest.mark.parametrize("count", [10, 30, 100])
def test_ratings_on_a_scale_that_is_not_stated(count):
    def draw(rng, shape):
        return rng.choice([1, 4, 5], shape, p=[0.08, 0.46, 0.46])

    found = simulated(draw, count, lambda scores: scale_of("my_judge", scores))

    assert min(found) >= (0.84 if count == 10 else 0.92)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: [rng.random((10, 120)) < rng.random(120)],
        lambda rng: [rng.beta(0.3, 2, (10, size)) for size in (10, 60)],
    ],
    ids=["hits", "skewed scores on unequal tasks"],
)
def test_among_ten_equal_models_one_is_ahead_in_at_most_one_suite_of_twenty(draw):
    rng, wrong = np.random.default_rng(0), []
    for _ in range(300):
        tasks = draw(rng)
        scale = scale_of("f1_score", tasks[0].flat)
        models = [Sample.of([task[model] for task in tasks]) for model in range(10)]
        tests = [scale.difference(a.minus(b)) for n, a in enumerate(models) for b in models[:n]]
        wrong.append(min(holm([test.p_value for test in tests])) <= 0.05)

    assert np.mean(wrong) <= 0.05


@pytest.mark.parametrize("clusters", [10, 20, 50])
@pytest.mark.parametrize("sizes", [(15, 16), (2, 31)], ids=["equal", "unequal"])
@pytest.mark.parametrize("likeness", [2, 0.05], ids=["loose", "tight"])
def test_equal_models_on_clustered_questions(clusters, sizes, likeness):
    """Each model has its own chance on each passage, whose questions are then alike."""
    rng, with_clusters, without = np.random.default_rng(0), [], []
    for _ in range(2000):
        passages = np.repeat(np.arange(clusters), rng.integers(*sizes, clusters))
        chances = rng.beta(likeness, likeness, (2, clusters))[:, passages]
        a, b = (rng.random(chances.shape) < chances).astype(float)
        with_clusters.append(HITS.difference(Sample([a - b], [passages])).p_value <= 0.05)
        without.append(HITS.difference(Sample([a - b])).p_value <= 0.05)

    assert np.mean(with_clusters) <= (0.06 if sizes == (15, 16) else 0.075)
    assert np.mean(without) >= 0.25


def test_equal_models_on_tasks_of_two_clusters_each():
    tasks, clusters = 5, 2
    rng, ahead = np.random.default_rng(0), []
    passages = np.repeat(np.arange(tasks * clusters), 15).reshape(tasks, -1)
    for _ in range(2000):
        chances = rng.beta(2, 2, (2, tasks * clusters))[:, passages]
        a, b = (rng.random(chances.shape) < chances).astype(float)
        ahead.append(HITS.difference(Sample(list(a - b), list(passages))).p_value <= 0.05)

    assert np.mean(ahead) <= 0.06


@pytest.mark.parametrize("degrees", [1, 2, 3, 4, 9, 30, 200, 1000, 10**6])
def test_students_distribution(degrees):
    assert critical_value(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-7)
    for t in 0, 0.1, 1, 1.7, 1.8, 3, 30:
        assert two_sided_p(t, degrees) == pytest.approx(2 * stats.t.sf(t, degrees), rel=1e-6, abs=0)


@given(
    st.lists(st.tuples(*[st.floats(-1e150, 1e150) | st.floats(0, 1)] * 2), min_size=1, max_size=6),
    st.sampled_from([1, 3, 100]),
    st.booleans(),
)
@settings(derandomize=True, max_examples=60)
def test_any_scores_give_an_interval_of_numbers_or_a_reason(pairs, copies, in_clusters):
    a, b = np.array(pairs * copies).T
    clusters = [[number % 3 for number in range(len(a))]] if in_clusters else None
    scale, sample = scale_of("mine", [*a, *b]), Sample.of([a], clusters)

    for found in scale.mean(sample), scale.difference(sample.minus(Sample.of([b]))):
        if found.interval:
            assert -math.inf < found.interval[0] <= found.interval[1] < math.inf
        else:
            assert found.reason
