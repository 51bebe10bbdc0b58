"""Joining the user's own labels onto instances."""

import csv
import json
import warnings

import pandas
import pytest

import compat
from tests.scores.suites import answer, perturbed, write_answers
from tests.support import FIXTURES


@pytest.fixture
def suite(tmp_path):
    """Two models on a quiz and on an exam, whose instances have the same ids."""
    for task in ("quiz", "exam"):
        for model in "ab":
            answers = [answer(f"id{n}", int(n < 2)) for n in range(3)]
            name, scenario = f"{task}:model={model}", (f"lab.{task.title()}", {})
            write_answers(tmp_path / "v1", name, answers, model=model, scenario=scenario)
    return tmp_path / "v1"


def sheet(suite, text, name="labels.csv"):
    (suite.parent / name).write_text(text, "utf-8")
    return suite.parent / name


def joined(runs, labels, column="labels.x", **options):
    """The column's value in each record, and the notes."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", compat.CompatWarning)
        rows = list(compat.rows(runs, labels=labels, columns=["instance_id", column], **options))
    return [row.get(column) for row in rows], " ".join(str(note.message) for note in caught)


ONE_RUN = {"scenario": "quiz", "model": "a"}


def test_unmatched_rows_and_unlabelled_instances_are_counted(suite):
    labels = sheet(suite, "instance_id,x\nid0,easy\nid2,hard\nid7,easy\n")

    values, notes = joined(suite, labels, scenario="quiz")

    assert values == ["easy", None, "hard"] * 2
    assert "1 row matched nothing: line 4" in notes
    assert "2 instances had no row" in notes


def test_headers_may_be_typed_as_words_and_rows_without_an_id_match_nothing(suite):
    labels = sheet(suite, "Instance ID,Model,labels.x\nid0,a,easy\nid1,b,hard\n,,sum\n,,mean\n")

    values, notes = joined(suite, labels, **ONE_RUN)

    assert values == ["easy", None, None]
    assert "3 rows matched nothing" in notes


def test_bare_ids_over_several_tasks_are_refused(suite):
    with pytest.raises(compat.CompatError, match=r"line 2 labels id0.*several tasks"):
        joined(suite, sheet(suite, "instance_id,model,x\nid0,a,easy\n"))


def test_a_row_must_agree_in_each_of_run_model_and_task(suite):
    by_run = sheet(suite, "run,instance_id,x\nexam:model=b,id1,1\n", "run.csv")
    by_task = sheet(suite, "task,model,instance_id,x\nlab.Exam,b,id1,1\n", "task.csv")

    assert joined(suite, by_run)[0] == joined(suite, by_task)[0] == [*[None] * 4, 1, *[None] * 7]


def test_rows_that_disagree_are_refused_and_an_empty_cell_disagrees_with_nothing(suite):
    same = sheet(suite, "instance_id,x\nid0,easy\nid0,\nid0,easy\n", "same.csv")

    assert joined(suite, same, **ONE_RUN)[0] == ["easy", None, None]
    with pytest.raises(compat.CompatError, match="line 2 and line 3 both label id0"):
        joined(suite, sheet(suite, "instance_id,x\nid0,easy\nid0,hard\n"), **ONE_RUN)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,x\nid0,1\n", "column named instance_id"),
        ("instance_id\nid0\n", "no labels"),
        ("instance_id,x\n0,1\n", "line 2 has instance_id '0', and the first instance has .*'id0'"),
    ],
)
def test_a_sheet_that_cannot_be_meant_is_refused_by_name(suite, text, words):
    with pytest.raises(compat.CompatError, match=rf"labels\.csv.*{words}"):
        joined(suite, sheet(suite, text), **ONE_RUN)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "0,5", "NA"], [1.0, 0.5, None]),
        (["TRUE", "false", ""], [True, False, None]),
        (["007", "12", "13"], ["007", "12", "13"]),
        (["1", "two", " two "], ["1", "two", "two"]),
        (["1.000", "2", "3"], ["1.000", "2", "3"]),
        (["1.000", "0.5", "3"], [1.0, 0.5, 3.0]),
    ],
)
def test_a_csv_column_has_one_type(suite, cells, values):
    text = "instance_id;x\n" + "".join(f"id{n};{cell}\n" for n, cell in enumerate(cells))

    assert repr(joined(suite, sheet(suite, text), **ONE_RUN)[0]) == repr(values)


def test_every_kind_of_source_gives_the_same_labels(suite, tmp_path):
    frame = pandas.DataFrame({"instance_id": ["id0", "id1", "id2"], "x": [0.5, None, 2.0]})
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "a.parquet")

    for source in (frame, frame.set_index("instance_id"), *tmp_path.glob("a.*")):
        assert joined(suite, source, **ONE_RUN) == ([0.5, None, 2.0], "")


def graded_in_a_spreadsheet(runs, folder, grade):
    """Export the runs, add the column x, and save as a spreadsheet in Germany does."""
    compat.export(runs, folder / "sheet.csv")
    with open(folder / "sheet.csv", encoding="utf-8", newline="") as file:
        rows = [row | {"x": grade(row)} for row in csv.DictReader(file)]
    with open(folder / "sheet.csv", "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    return folder / "sheet.csv"


@pytest.mark.filterwarnings("ignore::compat.CompatWarning")
@pytest.mark.parametrize("runs", ["legacy/0.1.0", "legacy/0.5.16", "extended"])
def test_an_export_with_a_new_column_just_works(runs, tmp_path):
    labels = graded_in_a_spreadsheet(FIXTURES / runs, tmp_path, lambda row: "0,5")

    values, notes = joined(FIXTURES / runs, labels)

    assert set(values) == {0.5}
    assert "labels:" not in notes


def test_each_trial_and_perturbed_copy_of_an_export_keeps_its_own_label(tmp_path):
    typos = perturbed("typos", "perturbed")
    answers = [answer("id0", 1), answer("id0", 1, trial=1), answer("id0", 0, perturbation=typos)]
    run = write_answers(tmp_path / "v1", "quiz", answers)
    grades = iter("123")

    labels = graded_in_a_spreadsheet(run, tmp_path, lambda row: next(grades))

    assert joined(run, labels)[0] == [1, 2, 3]


def test_labels_slice_filter_and_score(suite, cli):
    rows = [{"instance_id": f"id{n}", "level": "hard" if n else "easy", "ok": n} for n in range(3)]
    labels = sheet(suite, "\n".join(map(json.dumps, rows)), "labels.jsonl")

    def means(*words):
        command = "summarize", suite, "--scenario", "quiz", "--model", "a", "--labels", labels
        return [row["mean"] for row in cli(*command, *words, report=True).report["slices"]]

    assert means("--metric", "score", "--by", "labels.level") == [1, 0.5]
    assert means("--metric", "labels.ok", "--by", "model", "--where", "labels.level=hard") == [1.5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("instance_id,x\nid0,4\nid1,?\nid2,?\n", r'line 3 has "\?"'),
        ("instance_id,x\nid0,NA\nid1,yes\n", 'line 3 has "yes"'),
        ("instance_id;x\nid0;1.000\n", "may be 1 or 1000"),
    ],
)
def test_a_metric_from_a_column_with_text_names_the_cell(suite, text, cause):
    with pytest.raises(compat.CompatError, match=rf"labels\.x cannot be a metric, since .*{cause}"):
        compat.summarize(suite, metric="labels.x", labels=sheet(suite, text), **ONE_RUN)
