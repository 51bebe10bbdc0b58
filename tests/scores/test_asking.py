"""The options of `summarize`, and its answers in a terminal, a plot and a notebook."""

import csv
import inspect
import io
from xml.etree import ElementTree

import pytest

import compat
from tests.scores.suites import answer, stat, write_answers, write_json, write_run
from tests.scores.test_leaderboards import has_note, schema, values
from tests.support import main

RANKS = "--metric", "score", "--ranks"


@pytest.fixture
def suite(tmp_path):
    """On `test`, a is far ahead of b and c. On `valid`, it is last."""
    for model, hits in ("a", 28), ("b", 12), ("c", 11):
        answers = [answer(f"id{n}", int(n < hits), topic=[7, "7"][n % 2]) for n in range(30)]
        answers += [answer(f"v{n}", int(model != "a"), split="valid") for n in range(20)]
        write_answers(tmp_path / "runs", f"quiz:model={model}", answers, model=model)
    write_json(tmp_path / "runs" / "schema.json", schema())
    return tmp_path / "runs"


@pytest.mark.parametrize("name", ["summarize", "compare", "report"])
def test_the_function_takes_every_option_of_the_command(name):
    options = {option.name for option in main.get_command(None, name).params}

    keywords = inspect.signature(getattr(compat, name)).parameters.keys()
    filters = {"suite", "model", "scenario", "adapter", "group"}
    assert options - keywords - {"paths", "output_format", "limit"} == filters


def test_an_unknown_keyword_is_refused(suite):
    with pytest.raises(TypeError, match="stats_only"):
        compat.compare(suite, suite, "score", stats_only=True)


def test_ranks_and_pairs(cli, suite):
    options = "summarize", suite, "--metric", "score", "--pairs", "--where", "split=test"

    report = cli(*options, report=True).report

    assert [(r["model"], r["rank"]) for r in report["ranks"]] == [
        *(("a", [1, 1]), ("b", [2, 3]), ("c", [2, 3]))
    ]
    assert report["ranks"][0].keys() >= {"model", "score", "interval", "rank"}
    assert [pair["ahead"] for pair in report["pairs"]] == [True, True, False]
    assert (report["interval_method"], report["instances"]) == ("Agresti-Coull", {"quiz": 30})
    assert "b c +0.033" in " ".join(cli(*options).stdout.split())
    assert len(list(csv.DictReader(io.StringIO(cli(*options, "--format", "csv").stdout)))) == 3
    assert cli(*options, "--format", "latex").stdout.count(r"\toprule") == 2
    assert "pairs" not in cli("summarize", suite, *RANKS, report=True).report


def test_an_id_that_is_another_question_for_another_model_is_not_ranked(tmp_path):
    for model in "ab":
        answers = [answer("x", 1), answer("y", 0, text=f"Only for {model}?")]
        write_answers(tmp_path, model, answers, model=model)

    summary = compat.summarize(tmp_path, metric="score", ranks=True)

    assert [rank.score for rank in summary.ranks] == [1, 1]
    assert has_note(summary, "different inputs in different runs: 1 on quiz")


def test_a_local_path_does_not_keep_the_tasks_of_two_models_apart(tmp_path):
    for model in "ab":
        scenario = {"data_path": f"/home/{model}"}
        write_answers(tmp_path, model, [answer("x", 1)], model=model, scenario=scenario)

    assert compat.summarize(tmp_path, metric="score", ranks=True).as_json()["instances"] == {
        "quiz": 1
    }
    sliced = compat.summarize(tmp_path, metric="score", by="task").slices
    assert [part.by["task"] for part in sliced] == ["quiz", "quiz"]


def test_the_wide_table(cli, suite):
    result = cli("summarize", suite, "--metric", "score", "--by", "data.topic", "--wide")

    assert [line.split() for line in result.stdout.splitlines()[1:3]] == [
        ["Model", "7", '"7"'],
        ["a", "0.933", "0.933"],
    ]
    assert "15 instances" in result.stdout


def test_the_method_is_named(tmp_path):
    answers = [answer(n, 1, topic="hits") for n in "ab"] + [answer("c", 0.5, topic="other")]
    write_answers(tmp_path, "run", answers)

    report = compat.summarize(tmp_path, metric="score", by="data.topic").as_json()

    assert report["interval_method"].startswith("Student")
    assert report["slices"][0]["interval"] == (0, 1)


def test_several_paths_and_the_filters(cli, suite):
    a, b, _ = sorted(suite.glob("quiz*"))

    def models(*arguments):
        report = cli("summarize", *arguments, report=True).report
        return [row[0]["value"] for row in [*report["groups"].values()][-1][0]["rows"]]

    assert models(a, b) == models(suite, "--model", "[ab]", "--group", "qu*") == ["a", "b"]
    assert models(suite, *RANKS, "--model", "c", "--scenario", "quiz", "--suite", "runs") == ["c"]
    assert "adapter" in cli("summarize", suite, "--adapter", "chat").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--wide",), "needs --by"),
        (("--stats-only", "--cluster", "split"), "needs the instances"),
        (("--ranks", "--by", "split"), "--where"),
        (("--plot", "p.png", "--plot-size", "9"), "as in 8x5"),
        (("--plot", "p.png", "--plot-size", "1e9x2"), "as in 8x5"),
    ],
)
def test_options_that_do_not_go_together(cli, suite, options, message):
    result = cli("summarize", suite, "--metric", "score", *options)

    assert result.exit_code == 2
    assert message in result.stderr


def test_text_fits_the_terminal(cli, tmp_path, monkeypatch):
    for task in range(9):
        write_run(tmp_path, f"run{task}", [stat("score", task)], scenario={"subject": f"s{task}"})
    monkeypatch.setenv("COLUMNS", "50")

    printed = cli("summarize", tmp_path, "--metric", "score").stdout

    assert max(map(len, printed.splitlines())) <= 50
    assert printed.count(".000") == 10, "nine tasks and their mean"


def labels(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


def test_a_plot_puts_the_lowest_first_where_that_is_best(tmp_path):
    for model, score in ("a", 0.2), ("b", 0.3), ("c", 0.1):
        write_run(tmp_path, model, [stat("ece_1_bin", score)], model)
    write_json(tmp_path / "schema.json", schema([{"name": "ece_1_bin", "split": "test"}]))

    for options in {"group": "quiz"}, {"metric": "ece_1_bin"}:
        summary = compat.summarize(tmp_path, **options)
        assert labels(summary.plot()) == labels(summary.plot(order="best")) == ["c", "a", "b"]
    assert labels(summary.plot(order="name")) == ["a", "b", "c"]
    with pytest.raises(compat.CompatError, match="best, name or table"):
        summary.plot(order="size")


def test_a_plot_of_ranks_with_a_title_and_size(suite, tmp_path):
    file, options = tmp_path / "ranks.svg", {"plot_title": "$Who$ leads", "plot_size": "6x2"}

    compat.summarize(suite, metric="score", ranks=True, where="split=test", plot=file, **options)

    picture = ElementTree.parse(file).getroot()
    assert (picture.get("width"), picture.get("height")) == ("432pt", "144pt")
    assert {"$Who$ leads", "a (rank 1)", "b (rank 2 to 3)"} <= set(picture.itertext())


def test_in_a_notebook(suite):
    boards = compat.summarize(suite)
    slices = compat.summarize(suite, metric="score", by="instance_id")

    assert len(repr(boards)) + len(repr(slices)) < 200
    assert "<td>0.560</td>" in boards._repr_html_()
    assert slices._repr_html_().count("<tr>") == 61
    assert "The start of 90 rows" in slices._repr_html_()
    frame = boards.to_frame().query("group == 'quiz'")
    assert dict(zip(frame.model, frame.value, strict=True)) == {
        model: score for model, (score,) in values(boards.groups["quiz"][0]).items()
    }
    assert slices.to_frame()["Instances"].sum() == 90
    assert boards.plot(title="All")._repr_png_().startswith(b"\x89PNG")
    assert boards.to_markdown().startswith("## all: main")
