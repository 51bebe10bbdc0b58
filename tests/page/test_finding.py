"""Filters, search, and the CSV files of what was found."""

import pytest

import compat
from tests.page.reader import in_both_browsers
from tests.report.suites import RATE_LIMIT, SKY, TIDES


def test_instances_by_model_and_task_each_with_its_own_metric(reader, pages):
    reader.open(pages.study, "instances")

    reader.choose("Model", "lab/a")
    assert reader.count() == 36
    assert set(reader.texts("td .metric")) == {"score", "f1_score"}
    assert "\N{EN DASH}" not in reader.texts("td data")
    reader.choose("Metric", "score")
    reader.choose("Task", SKY)
    assert (reader.count(), reader.chosen("Metric")) == (12, "f1_score")
    assert "\N{EN DASH}" not in reader.texts("td data")


def test_runs_are_searched_and_sorted(reader, pages):
    reader.open(pages.study, "runs")

    reader.control("Search").send_keys("LAB/C  exam")
    reader.settle()
    assert reader.texts("tbody th") == ["lab/c"] * 3
    for is_down in (False, True):
        reader.click("th:nth-child(2) .sort")
        tasks = reader.texts("tbody td:nth-child(2)")
        assert tasks == sorted(set(tasks), reverse=is_down)


@in_both_browsers
def test_search(reader, pages):
    found = {
        "quay 11": {"id11"},  # A reference.
        "seaworthy 3": {"id3"},  # An annotation.
        "5 on knots: where": {"id5"},  # Across a line break.
        "quay 7 ": {"id7"},
        "ID1": {"id1"},
        "watch: w5": {"id10", "id11"},
        "RateLimit": {"id1"},
    }
    reader.open(pages.study, "instances?runs=0")

    for words, ids in found.items():
        reader.control("Search").clear()
        reader.control("Search").send_keys(words)
        reader.settle()

        assert set(reader.texts("tbody th a")) == ids
        assert words == "ID1" or reader.texts("mark")


@in_both_browsers
def test_a_file_of_instances_has_values_and_tells_every_row_apart(reader, pages):
    expected = list(compat.rows(pages.study_runs / "tides-a", "records"))
    reader.open(pages.study, f"instances?model=lab/a&task={TIDES}")

    rows = reader.download()

    assert reader.file_name == "instances_lab-a_harbour_pilot_exam-subject-tides_score.csv"
    names = ["instance_id", "perturbation", "train_trial_index", "split", "data.deck"]
    names += ["data.depth", "data.watch", "error"]
    assert [[row[name] for name in names] for row in rows] == [
        ["" if row.get(name) is None else str(row[name]) for name in names] for row in expected
    ]
    assert rows[0]["reference"] == "Lyon quay 0"
    assert {(row["answer"], row["mapped_answer"], row["error"]) for row in rows} == {
        ("A", "North", ""),
        ("B", "South", ""),
        ("", "", RATE_LIMIT),
    }


def test_a_file_of_changes_tells_trials_apart(reader, pages):
    reader.open(pages.study, "compare?a=5&b=6")

    rows = reader.download()

    assert reader.file_name == "changes_harbour_pilot_exam-subject-tides_lab-a_vs_lab-b_score.csv"
    keys = {(row["instance_id"], row["train_trial_index"], row["perturbation"]) for row in rows}
    assert len({row["instance_id"] for row in rows}) < len(keys) == len(rows)
    assert all(row["reference_b"] and row["data.watch"] for row in rows)


@pytest.mark.parametrize(
    ("view", "name", "column", "values"),
    [
        ("slices?by=data.depth", "slices_score_data.depth.csv", "data.depth", {"1.5", ""}),
        ("leaderboard", "leaderboard_Ranks_score.csv", "model", {"lab/a", "lab/b", "lab/c"}),
    ],
)
def test_a_file_of_scores_has_values_and_not_labels(reader, pages, view, name, column, values):
    reader.open(pages.study, view)

    assert {row[column] for row in reader.download()} == values
    assert reader.file_name == name
