"""The page's numbers are those of `summarize` and `compare`."""

import json
from itertools import accumulate

import pytest

import compat
from compat.labels.values import value_labels
from compat.scores.instance_pairs import CAUSES
from tests.report.pages import Page, cells, label_text
from tests.report.suites import request_state, write_scored_run
from tests.scores.suites import answer, stat, write_answers, write_json, write_random_suite
from tests.support import ROOT

LEGACY = ROOT / "fixtures" / "legacy"


def as_stored(value):
    return json.loads(json.dumps(value))


def table_cells(table):
    return {
        (row[0].value, head.value): cell.value
        for row in table.rows
        for head, cell in zip(table.header[1:], row[1:], strict=True)
        if cell.value is not None
    }


def values(table):
    return {place: cell["value"] for place, cell in cells(table).items()}


def assert_same_slices(page, runs, metric, by, **options):
    expected = compat.summarize(runs, metric=metric, by=by, **options).slices
    labels = value_labels(each.by[by] for each in expected)

    found = cells(page.slices(metric, by))

    assert found
    assert {place: [it["value"], it["interval"], it["count"]] for place, it in found.items()} == {
        (each.model, label): as_stored([each.mean, each.interval, each.count])
        for each, label in zip(expected, labels, strict=True)
    }


def assert_same_comparison(page, folders, a, b, metric):
    expected = compat.compare(folders[a], folders[b], metric)

    piece = page[f"comparison/{a}/{b}"]

    found = piece["metrics"][metric]
    assert [found[key] for key in ("pairs", "difference", "interval", "means", "unpaired")] == (
        as_stored(
            [
                *(expected.pairs, expected.difference, expected.interval),
                *([expected.mean_a, expected.mean_b], list(expected.unpaired.values())),
            ]
        )
    )
    assert [path for path, *_ in piece["differences"]] == [
        each["path"] for each in expected.runs[0]["differences"]
    ]
    rows_a, rows_b = page[f"rows/{a}"], page[f"rows/{b}"]
    places = zip(*map(accumulate, (piece["stepsA"], piece["stepsB"])), piece["causes"], strict=True)
    changed = [
        (rows_a["id"][i], before, after, piece["causeNames"][cause])
        for i, j, cause in places
        for before, after in [(rows_a["scores"][metric][i], rows_b["scores"][metric][j])]
        if before != after and None not in (before, after)
    ]
    assert sorted(changed) == sorted(
        (each["instance_id"], each["a"], each["b"], CAUSES[each["cause"]])
        for each in expected.changed
    )


@pytest.mark.parametrize("metric", ["exact_match", "f1_score"])
@pytest.mark.parametrize("task", [None, "cargo"])
def test_ranks(quiz, metric, task):
    where = task and f"task={task}"
    expected = compat.summarize(quiz.suite, metric=metric, ranks=True, where=where).ranks

    found = cells(quiz.page.leaderboard("Ranks", metric))

    assert {
        model: [cell["value"], cell["interval"], cell["rank"]]
        for (model, column), cell in found.items()
        if column == (task or "All tasks")
    } == {each.model: as_stored([each.score, each.interval, each.rank]) for each in expected}
    assert len({each.rank for each in expected}) > 1


@pytest.mark.parametrize("by", ["data.difficulty", "data.route.port", "args.hints", "task"])
def test_slices(quiz, by):
    assert_same_slices(quiz.page, quiz.suite, "f1_score", by)


@pytest.mark.parametrize(("a", "b"), [(0, 1), (1, 4), (7, 9)])
@pytest.mark.parametrize("metric", ["exact_match", "f1_score"])
def test_comparisons(quiz, a, b, metric):
    assert_same_comparison(quiz.page, list(compat.find_runs(quiz.suite)), a, b, metric)


def test_by_task(quiz):
    (expected,) = compat.summarize(quiz.suite, metric="f1_score").groups["f1_score"]

    assert values(quiz.page.leaderboard("By task", "f1_score")) == table_cells(expected)


@pytest.mark.parametrize("seed", range(3))
def test_tables_of_a_schema(tmp_path, seed):
    schema = write_random_suite(tmp_path / "v1", seed, runs=12)
    summary = compat.summarize(tmp_path / "v1", schema)

    page = Page.of(tmp_path / "v1", tmp_path, schema=schema)

    expected = [table for tables in summary.groups.values() for table in tables]
    found = [page[f"leaderboard/{number}"] for number in range(len(expected))]
    assert expected
    assert list(map(values, found)) == list(map(table_cells, expected))


def test_a_schemas_column_has_the_intervals_and_ranks_of_its_instances(quiz, tmp_path):
    options = {"schema": quiz.schema, "group": "cargo"}
    ranks = compat.summarize(quiz.suite, ranks=True, **options).ranks

    page = Page.of(quiz.suite, tmp_path, schema=quiz.schema)

    found = cells(page.leaderboard("All Scenarios", "Accuracy"))
    assert [each["name"] for each in page.index["metrics"]] == ["exact_match"]
    for each in ranks:
        cell = found[each.model, "Cargo - EM"]
        assert [cell["interval"], cell["rank"]] == as_stored([each.interval, each.rank])


def test_a_score_that_its_instances_do_not_give_has_no_interval(tmp_path):
    for model in "ab":
        answers = [answer(f"id{n}", n % 2) for n in range(4)]
        folder = write_answers(tmp_path / "v1", model, answers, model=model)
    write_json(folder / "stats.json", [stat("score", 0.9)])

    found = cells(Page.of(tmp_path / "v1", tmp_path).leaderboard("By task", "score"))

    assert {model: ("interval" in it, "rank" in it) for (model, _), it in found.items()} == {
        "a": (True, False),
        "b": (False, False),
    }


def test_trials_perturbations_lists_and_gaps(tmp_path):
    typos = {"name": "typos", "computed_on": "perturbed", "prob": 0.1}
    for side, model in enumerate("ab"):
        answers = [
            answer("id0", side, tags=["x", "y"], level=7),
            answer("id0", 1, trial=1, tags=["x", "y"], level=7),
            answer("id0", 0, text="Qeustion", perturbation=typos, tags=["x", "y"], level=7),
            answer("id1", 0.25, tags=["y"], level="7", split="valid"),
            answer("id2", None if side else 1, level=""),
            answer("id3", side, text=f"Only for {model}"),
        ]
        write_answers(tmp_path / "v1", model, answers, model=model)

    page = Page.of(tmp_path / "v1", tmp_path)

    for by in ("data.tags", "data.level", "split", "perturbation", "train_trial_index"):
        assert_same_slices(page, tmp_path / "v1", "score", by)
    assert_same_comparison(page, [tmp_path / "v1" / model for model in "ab"], 0, 1, "score")
    assert page["comparison/0/1"]["notes"] == [
        "rows with the same id and different inputs are not paired: 1"
    ]


def test_where_and_by(quiz, tmp_path):
    where = "data.difficulty=hard"

    page = Page.of(quiz.suite, tmp_path, where=where, by="data.route.port", metric="f1_score")

    assert_same_slices(page, quiz.suite, "f1_score", "data.route.port", where=where)
    assert page.index["leaderboards"] == [{"group": "Ranks", "title": "f1_score"}]
    assert {page.record(0, row)[0]["data.difficulty"] for row in range(3)} == {"hard"}


def test_a_metric_of_a_perturbation(tmp_path):
    run, metric = LEGACY / "0.5.16/runs/v1/perturbed", "exact_match@typos.worst"

    assert_same_slices(Page.of(run, tmp_path, metric=metric, by="split"), run, metric, "split")


def test_a_corpus_metric_is_not_sliced_or_paired(tmp_path):
    folder = write_scored_run(
        tmp_path / "v1",
        "a",
        [(request_state(answer(n, 0, k=1)[0], "", "A"), {"bleu": 0.5}) for n in "xy"],
    )
    write_json(folder / "stats.json", [stat("bleu", 0.2)])

    page = Page.of(folder, tmp_path)

    assert page.index["metrics"] == []
    assert list(values(page.leaderboard("By task", "bleu")).values()) == [0.2]
    assert "is not a mean of its instances' scores" in page.index["notes"][0]


def test_of_many_runs_each_is_compared_with_the_best_and_its_neighbours(tmp_path):
    for number in range(18):
        model = f"m{number:02}"
        write_answers(tmp_path / "v1", model, [answer("id0", number / 20)], model=model)

    index = Page.of(tmp_path / "v1", tmp_path).index

    expected = {(n, 17) for n in range(17)} | {(n, n + 1) for n in range(17)}
    assert set(map(tuple, index["comparisons"])) == expected
    assert not index["hasEveryComparison"]


def test_a_row_says_how_its_adapter_differs(tmp_path):
    settings = {"a": {"temperature": 0}, "b": {"temperature": 0.0}, "c": {"temperature": 0.7}}
    for model, adapter in settings.items():
        for task in (1, 2):
            own = adapter if task == 1 else {}
            where = {"model": model, "scenario": {"n": task}}
            write_answers(tmp_path / "v1", f"{model}{task}", [answer("id0", 1)], **where, **own)

    rows = Page.of(tmp_path / "v1", tmp_path).leaderboard("Ranks", "score")["rows"]

    assert [row["label"]["others"] for row in rows] == [
        *([], []),
        [["temperature on quiz:n=1", "0.7"]],
    ]


def test_copies_of_a_run_are_told_apart(tmp_path):
    suites = "x/v1", "x/v2", "y/v1"
    for suite in suites:
        write_answers(tmp_path / suite, "run", [answer("id0", 1)])

    def labels(runs):
        return [label_text(run["label"]) for run in Page.of(runs, tmp_path).index["runs"]]

    assert labels(tmp_path / "x") == ['m [suite: "v1"]', 'm [suite: "v2"]']
    assert labels([tmp_path / "x", tmp_path / "y"]) == [f'm [folder: "{it}"]' for it in suites]
