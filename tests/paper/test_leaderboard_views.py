"""HELM's leaderboards as they go into a paper, and with conditions."""

import gzip
import json

import pytest

import compat
from tests.scores.suites import stat, write_json, write_run

SCHEMA = {
    "metrics": [
        {"name": "judged", "display_name": "HarmQuiz - Judged safety", "lower_is_better": False},
        {"name": "exact_match", "display_name": "Exam accuracy", "lower_is_better": False},
        {"name": "inference_runtime", "display_name": "Seconds", "lower_is_better": True},
    ],
    "metric_groups": [
        {"name": "accuracy", "metrics": [{"name": "${main_name}", "split": "test"}]},
        {"name": "speed", "metrics": [{"name": "inference_runtime", "split": "test"}]},
    ],
    "run_groups": [
        {"name": "all", "subgroups": ["quiz", "exam"]},
        *(
            {
                "name": name,
                "display_name": title,
                "metric_groups": ["accuracy", "speed"],
                "environment": {"main_name": metric},
            }
            for name, title, metric in [
                ("quiz", "HarmQuiz", "judged"),
                ("exam", "Exam", "exact_match"),
            ]
        ),
    ],
}


@pytest.fixture
def suite(tmp_path):
    write_json(tmp_path / "schema.json", SCHEMA)
    for group, metric in (("quiz", "judged"), ("exam", "exact_match")):
        for model, score, shots in (("a", 0.25, 0), ("b", 0.75, 5)):
            stats = [stat(metric, score), stat(metric, 1 - score, split="valid")]
            stats += stat("inference_runtime", score), stat("num_instances", 40)
            settings = {"scenario": (f"lab.{group}", {}), "max_train_instances": shots}
            write_run(tmp_path, f"{group}:model={model}", stats, model, [group], **settings)
    return tmp_path


def test_a_table_names_each_thing_once_and_its_caption_says_the_rest(suite, cli):
    options = "--group", "all", "--table", "accuracy", "--format", "markdown", "--percent"

    lines = cli("summarize", suite, *options).stdout.splitlines()

    assert lines[2] == "| Model | Mean win rate | HarmQuiz | Exam |"
    assert lines[4:6] == ["| b | **100.0** | **75.0** | **75.0** |", "| a | 0.0 | 25.0 | 25.0 |"]
    assert lines[7].startswith("Judged safety on HarmQuiz; accuracy on Exam. Each score covers 40")
    assert len(lines) == 8


def test_the_lowest_time_is_bold_and_never_in_percent(suite, cli):
    options = "--group", "quiz", "--format", "markdown", "--percent"

    lines = cli("summarize", suite, *options).stdout.splitlines()

    assert lines[2] == "| Model | Judged safety (%) | Seconds |"
    assert lines[4:6] == ["| b | **75.0** | 0.750 |", "| a | 25.0 | **0.250** |"]


def test_each_table_has_a_frame(suite):
    accuracy, speed = compat.summarize(suite, group="all").tables()

    assert accuracy.to_frame().set_index("Model")["Exam"].to_dict() == {"b": 0.75, "a": 0.25}
    assert list(speed.to_frame()["Model"]) == ["a", "b"]


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("split=test", [["a", 0.25, 0.25], ["b", 0.75, 0.75]]),
        ("split!=train", [["a", 0.25, 0.25], ["b", 0.75, 0.75]]),
        ("split=valid", [["a", 0.75, 0.75], ["b", 0.25, 0.25]]),
        ("max_train_instances>0", [["b", 0.75, 0.75]]),
        ("task=lab.exam", [["a", None, 0.25], ["b", None, 0.75]]),
    ],
)
def test_conditions_choose_a_split_a_setting_or_a_task(suite, where, rows):
    table = compat.summarize(suite, where=where).groups["all"][0]

    assert [[cell.value for cell in (row[0], *row[2:])] for row in table.rows] == rows


@pytest.mark.parametrize(
    ("where", "words"),
    [("data.topic=law", "--metric"), ("split=train", "split=train"), ("model=z", "model=z")],
)
def test_conditions_that_cannot_be_met_from_stats_are_refused(suite, where, words):
    with pytest.raises(compat.CompatError, match=words):
        compat.summarize(suite, where=where)


def test_scores_are_added_in_helms_order_of_folder_names(tmp_path):
    write_json(tmp_path / "schema.json", SCHEMA)
    for name, score in (("run9", 0.1), ("run10", 0.2), ("run11", 0.3)):
        write_run(tmp_path, name, [stat("exact_match", score)], "m", ["exam"])

    table = compat.summarize(tmp_path).groups["all"][0]

    assert table.rows[0][-1].value == (0.2 + 0.3 + 0.1) / 3 != (0.1 + 0.2 + 0.3) / 3


def test_two_versions_of_a_sheet_never_share_a_cell(tmp_path):
    write_json(tmp_path / "schema.json", SCHEMA)
    for digest, score in (("a" * 64, 0), ("b" * 64, 1)):
        scenario = "compat.helm.scenarios.FileScenario", {"path": "x/q.csv", "sha256": digest}
        write_run(tmp_path, digest, [stat("exact_match", score)], "m", ["exam"], scenario)

    summary = compat.summarize(tmp_path)

    table = summary.groups["all"][0]
    assert not any("different tasks" in note for note in summary.notes)
    assert {row[0].value: row[-1].value for row in table.rows} == {
        'm [sha256: "aaaaaaaa"]': 0,
        'm [sha256: "bbbbbbbb"]': 1,
    }


def test_a_gzipped_schema_beside_the_plain_one_must_hold_the_same(suite):
    gzipped = suite / "schema.json.gz"
    gzipped.write_bytes(gzip.compress(json.dumps(SCHEMA).encode()))
    assert "all" in compat.summarize(suite).groups

    newer = SCHEMA | {"run_groups": SCHEMA["run_groups"][1:]}
    gzipped.write_bytes(gzip.compress(json.dumps(newer).encode()))

    with pytest.raises(compat.CompatError, match=r"schema\.json\.gz beside it .* the two differ"):
        compat.summarize(suite)


def test_a_caption_starts_with_a_capital(suite):
    table, *_ = compat.summarize(suite, group="exam").tables()

    assert table.caption.startswith("Accuracy and Seconds on Exam.")
