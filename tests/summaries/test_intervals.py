"""The intervals agree with SciPy's and statsmodels'."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from compat.summaries.intervals import score_interval, student_interval, student_quantile


@pytest.mark.parametrize("degrees", [1, 2, 3, 4, 9, 30, 199, 200, 1000, 10**6])
def test_students_quantile(degrees):
    assert student_quantile(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-9)


@given(st.lists(st.integers(-1000, 1000), min_size=2, unique=True))
def test_students_interval(numbers):
    values = [number / 7 for number in numbers]

    expected = stats.ttest_1samp(values, 0).confidence_interval()

    assert student_interval(values) == pytest.approx(tuple(expected), abs=1e-6)


@given(st.lists(st.sampled_from([0.0, 1.0]), min_size=2))
def test_hits_and_misses_get_wilsons_interval(scores):
    low, high = score_interval(scores)

    assert (low, high) == pytest.approx(
        proportion_confint(sum(scores), len(scores), method="wilson")
    )
    assert 0 <= low <= sum(scores) / len(scores) <= high <= 1


def test_one_value_has_no_interval():
    assert score_interval([1.0]) is None
