"""A column, a function or a sheet of labels as the metric, and the options for a paper's table."""

import pytest

import compat
from tests.scores.runs import cells, question, write_scores
from tests.scores.suites import stat, write_json


def is_polite(record):
    text = record.request_state.result.completions[0].text
    return None if text == "?" else text.startswith("Please")


def score(record):
    """It has the name of a stat, whose values it must not take."""
    return 0.25


def broken(record):
    return 1 / (record.request_state.instance.id != "id2")


@pytest.fixture
def suite(tmp_path):
    for model, answers in ("a", ["Please do", "Please", "No", "?"]), ("b", ["No"] * 4):
        judged = [{"judge": {"stars": len(text) % 3}} for text in answers]
        questions = [
            question(number, int(model == "a"), completion=text, annotations=judged[number])
            for number, text in enumerate(answers)
        ]
        write_scores(tmp_path / "runs", model, questions)
    return tmp_path / "runs"


@pytest.mark.parametrize("metric", [is_polite, f"{__name__}:is_polite"])
def test_a_function_scores_each_record(suite, metric):
    cell = cells(compat.summarize(suite, metric=metric), "is_polite")["a", "quiz:n=a"]
    best = compat.summarize(suite, metric=metric, ranks=True).ranks[0]
    paired = compat.compare(*sorted(suite.iterdir()), metric)

    assert (cell["instances"], cell["unscored"]) == (3, 1)
    assert cell["value"] == best.score == paired.mean_a == pytest.approx(2 / 3)


def test_a_function_is_not_confused_with_a_stat(suite):
    write_json(suite / "quiz:n=a,model=a" / "stats.json", [stat("score", 0.9)])

    assert [cell["value"] for cell in cells(compat.summarize(suite, metric=score)).values()] == [
        0.25
    ] * 2


def test_an_exception_names_the_run_and_the_instance(cli, suite):
    result = cli("summarize", suite, "--metric", f"{__name__}:broken")

    assert result.exit_code == 2
    assert all(words in result.stderr for words in ("model=a", "id2", "ZeroDivisionError"))


def test_a_column_is_a_metric(suite):
    metric = "annotations.judge.stars"

    ranks = compat.summarize(suite, metric=metric, ranks=True).ranks

    assert [(row.model, row.score) for row in ranks] == [("b", 2), ("a", 0.75)]
    assert compat.compare(*sorted(suite.iterdir()), metric).difference == 1.25


def test_labels_serve_as_slices_conditions_metrics_and_clusters(cli, suite, tmp_path):
    sheet = tmp_path / "labels.csv"
    sheet.write_text("instance_id,topic,fair\nid0,law,1\nid1,law,0\nid2,art,1\nid9,art,1\n")
    options = {"labels": sheet, "model": "a"}

    sliced = compat.summarize(suite, metric="labels.fair", by="labels.topic", **options)
    paired = compat.compare(*sorted(suite.iterdir()), "score", labels=sheet, where="labels.fair=1")
    arguments = "--metric", "score", "--labels", sheet, "--cluster", "labels.topic", "--ranks"

    assert [(*row.by.values(), row.mean) for row in sliced.slices] == [("art", 1), ("law", 0.5)]
    assert any("label" in note and "match" in note for note in sliced.notes)
    assert paired.pairs == 2
    assert "clustered by labels.topic" in cli("summarize", suite, *arguments).stdout


def test_the_options_for_a_papers_table(cli, suite):
    style = "--percent", "--digits", "0", "--intervals", "--format", "markdown"

    table = cli("summarize", suite, "--metric", "score", *style).stdout
    turned = cli("summarize", suite, "--metric", "score", "--transpose", *style).stdout
    paired = cli("compare", *sorted(suite.iterdir()), "--metric", "score", *style[:3]).stdout

    assert "| a | **100** [45, 100] |" in table.replace("\\", "")
    assert "Mean score by task, over 4 instances of the test split" in table
    assert "Agresti-Coull" in table
    assert "| Model | a | b |" in turned
    assert "score: A 100, B 0" in paired


def test_one_table_is_picked_by_name(suite):
    ranks = compat.summarize(suite, metric="score", pairs=True, table="ranks")
    causes = compat.compare(*sorted(suite.iterdir()), "score", table="causes")

    assert [len(result.tables()) for result in (ranks, causes)] == [1, 1]
    assert "Best rank" in ranks.to_frame()
    assert "First cause" in causes.to_frame()
    with pytest.raises(compat.CompatError, match="ranks, pairs"):
        compat.summarize(suite, metric="score", pairs=True, table="rank")
