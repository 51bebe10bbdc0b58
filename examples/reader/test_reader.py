import pytest
from reader import read_stats, round_trip


@pytest.mark.helm_cases(only="stats.json", known_failures="known-failures.txt")
def test_conformance(helm_conform):
    helm_conform(round_trip)


def test_a_run_of_each_era(helm_run):
    stats = read_stats((helm_run / "stats.json").read_text(encoding="utf-8"))

    assert all(stat.name["name"] for stat in stats)
