"""The page's numbers are those of `summarize` and `compare`."""

import json
from itertools import accumulate
from statistics import fmean

import pytest

import compat
from tests.report.pages import Page, cells, label_text, page_scores
from tests.report.suites import KNOTS, request_state, write_scored_run, write_study
from tests.scores.suites import answer, stat, write_answers, write_json, write_random_suite
from tests.scores.test_leaderboards import schema
from tests.support import ROOT

CAUSES = {
    "input": "another question",
    "references": "another answer key",
    "prompt": "another prompt",
    "completion": "another answer to the same prompt",
    "score": "the same answer scored differently",
    "unknown": "a cause that the files do not show",
}
LEGACY = ROOT / "fixtures" / "legacy"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_study(folder / "v1")
    return Page.of(folder / "v1", folder)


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
    (wide,) = compat.summarize(runs, metric=metric, by=by, wide=True, **options).tables()
    titles = {
        model: iter(
            [name for name, cell in zip(wide.names[1:], own, strict=True) if cell.value is not None]
        )
        for model, *own in wide.rows
    }
    labels = [next(titles[found.model]) for found in expected]

    found = cells(page.slices(metric, by))

    assert found
    assert {
        place: [it["value"], it.get("interval"), it["count"]] for place, it in found.items()
    } == {
        (part.model, label): as_stored([part.mean, part.interval, part.count])
        for part, label in zip(expected, labels, strict=True)
    }


def assert_same_comparison(page, folders, a, b, metric, **options):
    expected = compat.compare(folders[a], folders[b], metric, **options)

    piece = page.comparison(a, b)

    sides, paired = (piece["metrics"][metric][key] for key in ("sides", "paired"))
    assert [paired[key] for key in ("count", "difference", "interval")] == as_stored(
        [expected.pairs, expected.difference, expected.interval]
    )
    assert [side["value"] for side in sides] == [expected.mean_a, expected.mean_b]
    assert [side["unpaired"] for side in sides] == list(expected.unpaired.values())
    assert [path for path, *_ in piece["differences"]] == [
        found["path"] for found in expected.runs[0]["differences"]
    ]
    rows_a, rows_b = page[f"rows/{a}"], page[f"rows/{b}"]
    places = zip(*map(accumulate, (piece["stepsA"], piece["stepsB"])), piece["causes"], strict=True)
    changed = [
        (rows_a["id"][i], before, after, page.index["causes"][cause])
        for i, j, cause in places
        for before, after in [(rows_a["scores"][metric][i], rows_b["scores"][metric][j])]
        if before != after and None not in (before, after)
    ]
    assert sorted(changed) == sorted(
        (change["instance_id"], change["a"], change["b"], CAUSES[change["cause"]])
        for change in expected.changed
    )


def means_behind(page, cell, metric):
    """For each run, the mean of each instance that the cell's link opens."""
    means = []
    for run, chosen in page.rows_behind(cell).items():
        rows, trials = page[f"rows/{run}"], {}
        for row in chosen:
            trials.setdefault(rows["instance"][row], []).append(rows["scores"][metric][row])
        means.append(list(map(fmean, trials.values())))
    return means


def test_each_link_opens_the_instances_behind_its_score(study, quiz, tmp_path):
    for page in (study, Page.of(quiz.suite, tmp_path, schema=quiz.schema)):
        scores = [
            (cell, column["metric"], "by" in table)
            for table in page.tables()
            for row in table["rows"]
            for column, cell in zip(table["columns"], row["cells"], strict=True)
        ]
        for a, b in page.index["comparisons"]:
            for metric, found in page.comparison(a, b)["metrics"].items():
                scores += ((side, metric, True) for side in found["sides"])
        for run in range(len(page.index["runs"])):
            scores += ((it["cell"], it["metric"], True) for it in page.run(run)["scores"])

        assert sum("behind" in cell for cell, _, _ in scores) > 50
        for cell, metric, is_pooled in scores:
            means = means_behind(page, cell, metric)
            assert sum(map(len, means)) == cell.get("count", 0)
            if means:
                pooled = fmean(mean for of_run in means for mean in of_run)
                assert cell["value"] == pytest.approx(
                    pooled if is_pooled else fmean(map(fmean, means))
                )


def test_a_model_has_one_score_on_a_task(study):
    scores = page_scores(study.path)

    ranked = {
        key[1:]: cell for key, cell in scores.items() if key[0] == "Ranks" and "sky" in key[3]
    }

    assert len(ranked) == 2
    for (metric, model, task), cell in ranked.items():
        assert cell["value"] == scores["By task", metric, model, f"{task} (test)"]["value"]


def test_a_run_without_per_instance_scores_has_its_score_and_the_reason(study):
    table = study.leaderboard("Ranks", "score")

    cell = cells(table)["lab/c", KNOTS]

    assert cell.keys() == {"value", "reason"}
    assert cell["reason"] == "no per-instance scores"
    assert table["columns"][0]["title"] == "1 of 2 tasks"
    compared = study.comparison(0, 2)["metrics"]["score"]
    assert (compared["paired"], compared["sides"][1]) == (None, cell)


def test_functions_columns_labels_and_clusters(quiz, tmp_path):
    def is_short(record):
        return len(record.request_state.result.completions[0].text) < 17

    lines = (f"id{n},cargo,{'xy'[n % 2]},{n % 5},{n // 2}" for n in range(24))
    sheet = tmp_path / "labels.csv"
    sheet.write_text("\n".join(["instance_id,task,kind,grade,passage", *lines]))
    options = {"labels": sheet, "cluster": "labels.passage"}
    options["where"] = ["task=cargo", "labels.grade>=1", "input!~*Aster*"]

    page = Page.of(quiz.suite, tmp_path, metric=[is_short, "labels.grade"], jobs=2, **options)

    assert page.result.metrics == ["is_short", "labels.grade"]
    assert "exact_match" in page["rows/0"]["scores"]
    assert_same_slices(page, quiz.suite, "labels.grade", "labels.kind", **options)
    ranks = compat.summarize(quiz.suite, metric=is_short, ranks=True, **options).ranks
    assert {
        model: [cell["value"], cell.get("interval"), cell["rank"]]
        for (model, _), cell in cells(page.leaderboard("Ranks", "is_short")).items()
    } == {rank.model: as_stored([rank.score, rank.interval, rank.rank]) for rank in ranks}


def test_the_same_options_as_flags(cli, quiz, tmp_path, monkeypatch):
    (tmp_path / "page_metrics.py").write_text("def always(record):\n    return True\n")
    (tmp_path / "labels.csv").write_text("instance_id,task,kind\nid0,cargo,x\nid1,cargo,y\n")
    monkeypatch.chdir(tmp_path)
    options = ["--metric", "page_metrics:always", "--labels", "labels.csv"]
    options += ["--cluster", "data.route.port", "--where", "data.difficulty!=hard"]

    found = cli("report", quiz.suite, "--out", "a.html", *options, report=True).report

    rows = compat.rows(quiz.suite, "records", where="data.difficulty!=hard")
    assert (found["metrics"], found["instances"]) == (["always"], len(list(rows)))
    assert {cell["value"] for cell in page_scores(tmp_path / "a.html").values()} == {1}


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
    } == {rank.model: as_stored([rank.score, rank.interval, rank.rank]) for rank in expected}
    assert len({rank.rank for rank in expected}) > 1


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
    found = [table for table in page.tables() if table.get("isHelms")]
    filled = [table for table in expected if table_cells(table)]
    assert filled
    assert [list(values(table).values()) for table in found] == [
        list(table_cells(table).values()) for table in filled
    ]
    assert page.index["emptyTables"] == len(expected) - len(filled)
    assert [len(table["columns"]) + table["emptyColumns"] for table in found] == [
        len(table.header) - 1 for table in filled
    ]


def test_a_schemas_column_has_the_intervals_and_ranks_of_its_instances(quiz, tmp_path):
    options = {"schema": quiz.schema, "group": "cargo"}
    ranks = compat.summarize(quiz.suite, ranks=True, **options).ranks

    page = Page.of(quiz.suite, tmp_path, schema=quiz.schema)

    found = cells(page.leaderboard("All Scenarios", "Accuracy"))
    assert [metric["name"] for metric in page.index["metrics"]] == ["exact_match"]
    assert sorted(
        [cell["value"], cell["interval"], cell["rank"]]
        for (_, column), cell in found.items()
        if column == "Cargo - EM"
    ) == sorted(as_stored([rank.score, rank.interval, rank.rank]) for rank in ranks)


def test_a_schemas_column_says_when_no_test_was_possible(tmp_path):
    for model, score in ("a", 0), ("b", 1):
        write_answers(tmp_path / "v1", model, [answer("x", score)], model=model, args={"n": score})
    write_json(tmp_path / "v1" / "schema.json", schema())

    (column,) = Page.of(tmp_path / "v1", tmp_path).leaderboard("quiz", "quiz")["columns"]

    assert "the scores allow no test between b [args.n: 1] and a [args.n: 0]" in column["verdict"]


def test_a_schemas_cell_that_averages_two_runs_on_one_task_is_not_ranked(tmp_path):
    for model, shots, score in ("a", 0, 0), ("a", 5, 1), ("b", 5, 1):
        answers = [answer(f"id{n}", score) for n in range(10)]
        write_answers(
            tmp_path / "v1", f"{model}{shots}", answers, model=model, max_train_instances=shots
        )
    write_json(tmp_path / "v1" / "schema.json", schema())

    found = cells(Page.of(tmp_path / "v1", tmp_path).leaderboard("quiz", "quiz")).values()

    assert [(cell["value"], "rank" in cell) for cell in found] == [(0.5, False), (1, False)]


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
    assert page.comparison(0, 1)["notes"] == [
        "rows with the same id and different inputs are not paired: 1"
    ]


def test_where_and_by(quiz, tmp_path):
    where = "data.difficulty=hard"

    page = Page.of(quiz.suite, tmp_path, where=where, by="data.route.port", metric="f1_score")

    assert_same_slices(page, quiz.suite, "f1_score", "data.route.port", where=where)
    assert page.index["leaderboards"] == [
        {"group": group, "title": "f1_score"} for group in ("Ranks", "By task")
    ]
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

    assert "data.k" not in page.result.slices
    (cell,) = cells(page.leaderboard("By task", "bleu")).values()
    assert cell == {"value": 0.2, "reason": cell["reason"]}
    assert "do not give the mean in stats.json" in cell["reason"]


def test_of_many_runs_each_is_compared_with_the_best_and_its_neighbours(tmp_path):
    for number in range(18):
        model = f"m{number:02}"
        write_answers(tmp_path / "v1", model, [answer("id0", number / 20)], model=model)

    index = Page.of(tmp_path / "v1", tmp_path).index

    expected = {(n, 17) for n in range(17)} | {(n, n + 1) for n in range(17)}
    assert set(map(tuple, index["comparisons"])) == expected
    assert not index["hasEveryComparison"]


def test_of_runs_with_one_name_the_last_suite_counts(tmp_path):
    for score, suite in enumerate(("x/v1", "x/v2", "y/v1")):
        write_answers(tmp_path / "private" / suite, "run", [answer("id0", score / 2)])

    page = Page.of(tmp_path / "private" / "x", tmp_path)
    every = Page.of(tmp_path / "private", tmp_path, by="suite")

    assert list(values(page.leaderboard("By task", "score")).values()) == [0.5]
    assert page.index["replaced"] == ["v1/run"]
    earlier = Page.of(tmp_path / "private" / "x", tmp_path, where="suite=v1")
    assert list(values(earlier.leaderboard("By task", "score")).values()) == [0]
    assert len({label_text(run["label"]) for run in every.index["runs"]}) == 3
    assert "private" not in every.everything()
