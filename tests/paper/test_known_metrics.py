"""Which score of a metric is best."""

import pytest

import compat
from tests.scores.suites import stat, write_json, write_run


def best(suite, metric, schema=None):
    for model, score in (("low", 0.25), ("high", 0.75)):
        write_run(suite / "v1", model, [stat(metric, score)], model)
    (table,) = compat.summarize(suite / "v1", schema, metric=metric).tables()
    return [line.split()[1] for line in table.markdown().splitlines() if "**" in line]


@pytest.mark.parametrize(
    "metric",
    ["distance", "expected_lpips_score", "copyright_human", "toxic_prompt_openai", "wer[data.x=y]"],
)
def test_the_lowest_score_wins_where_helm_says_so(tmp_path, metric):
    assert best(tmp_path, metric) == ["low"]


@pytest.mark.parametrize("metric", ["exact_match@5", "NDCG@3", "edit_distance", "my_runtime"])
def test_the_highest_wins_otherwise_whatever_the_name_looks_like(tmp_path, metric):
    assert best(tmp_path, metric) == ["high"]


def test_a_schema_has_the_last_word(tmp_path):
    metrics = [{"name": "exact_match", "lower_is_better": True}]
    schema = write_json(tmp_path / "s.json", {"metrics": metrics, "run_groups": [{"name": "quiz"}]})

    assert best(tmp_path, "exact_match", schema) == ["low"]
