"""Leaderboards, on numbers small enough to check by eye. tests/helm compares them with HELM's."""

import csv
import gzip
import io
import json

import pytest

import compat
from tests.scores.suites import (
    perturbed,
    stat,
    write_json,
    write_random_suite,
    write_run,
)
from tests.support import FIXTURES, ROOT


def schema(metrics=({"name": "score", "split": "test"},), quiz=(), more=(), **metric_group):
    leaves = [{"name": name, "metric_groups": ["main"]} for name in ("quiz", "exam")]
    directions = {"score": False, "quasi_exact_match": False, "ece_1_bin": True, "size": None}
    return {
        "metrics": [{"name": name, "lower_is_better": low} for name, low in directions.items()],
        "metric_groups": [{"name": "main", "metrics": list(metrics)} | metric_group],
        "run_groups": [
            {"name": "all", "subgroups": ["quiz", "exam"]},
            leaves[0] | dict(quiz),
            leaves[1],
            *more,
        ],
    }


def summarized(suite, *arguments, **settings):
    write_json(suite / "schema.json", schema(*arguments, **settings))
    return compat.summarize(suite, on_error="raise")


def values(table):
    return {row[0].value: [cell.value for cell in row[1:]] for row in table.rows}


def titles(table):
    return [cell.value for cell in table.header]


def has_note(summary, words):
    return any(words in note for note in summary.notes)


@pytest.fixture
def suite(tmp_path):
    scores = {"a": (0.5, 1), "b": (0.5, 0), "c": (0.75, None)}
    for model, pair in scores.items():
        for group, score in zip(("quiz", "exam"), pair, strict=True):
            if score is not None:
                write_run(
                    tmp_path, f"{group}:model={model}", [stat("score", score)], model, [group]
                )
    write_json(tmp_path / "schema.json", schema(aggregation_strategies=["win_rate", "mean"]))
    return tmp_path


def test_win_rates_and_mean_scores(suite):
    (table,) = compat.summarize(suite).groups["all"]

    assert titles(table) == ["Model", "Mean win rate", "Mean score", "quiz - score", "exam - score"]
    assert values(table) == {
        "a": [0.625, 0.75, 0.5, 1],
        "b": [0.125, 0.25, 0.5, 0],
        "c": [1, 0.75, 0.75, None],
    }


def test_the_report_has_helms_shape_and_reads_back_as_tables(cli, suite):
    result = cli("summarize", suite, report=True)

    groups = result.report["groups"]
    assert result.exit_code == 0
    assert {name: [table["name"] for table in groups[name]] for name in groups} == {
        "all": ["main"],
        "quiz": ["quiz_"],
        "exam": ["exam_"],
    }
    assert groups["all"][0]["rows"][2][4]["value"] is None
    tables = compat.summarize(suite).groups["all"]
    assert compat.from_json(json.dumps(groups["all"]), list[type(tables[0])]) == tables


def test_text_and_markdown_are_ranked_and_csv_has_every_cell(cli, suite):
    text, markdown, as_csv = (
        cli("summarize", suite, "--group", "all", "--format", name).stdout
        for name in ("text", "markdown", "csv")
    )

    assert [line.split()[0] for line in text.splitlines()[:-1]] == ["all:", "Model", "c", "a", "b"]
    assert "| c | **1.000** | **0.750** | **0.750** | - |" in markdown
    cells = list(csv.DictReader(io.StringIO(as_csv)))
    assert len(cells) == 12
    assert list(cells[0].values()) == ["all", "main", "main", "a", "Mean win rate", "0.625"]


def test_a_models_name_stays_text_in_every_format(cli, tmp_path):
    write_run(tmp_path, "run", [stat("score", -1e-5)], "=[x](y)|<b>\x1b[2J")

    text, markdown, as_csv = (
        cli("summarize", tmp_path, "--metric", "score", "--format", name).stdout
        for name in ("text", "markdown", "csv")
    )

    assert "\x1b" not in text + markdown + as_csv
    assert r"| =\[x\](y)\|\<b\>\\x1b\[2J | -1e-05 |" in markdown
    assert list(csv.reader(io.StringIO(as_csv)))[1] == [r"'=[x](y)|<b>\x1b[2J", "-1e-05"]


def test_scenarios_sub_splits_and_their_pooled_table(tmp_path):
    for subject, hard in ("a/b c", 0), ("law", 1):
        stats = [stat("score", 1, 1, sub_split="easy"), stat("score", hard, sub_split="hard")]
        write_run(tmp_path, f"quiz:{subject}", stats, scenario={"subject": subject})

    tables = summarized(tmp_path, quiz={"sub_splits": ["hard"]}).groups["quiz"]

    assert [(table.name, *values(table)["m"]) for table in tables] == [
        ("quiz", 5 / 6),
        ("quiz_subject:a_bc", 2 / 3),
        ("quiz:sub_split=hard", 0),
        ("quiz_subject:law", 1),
        ("quiz:sub_split=hard", 1),
    ]


def test_a_column_takes_its_split_and_only_the_worst_case_of_its_perturbation(tmp_path):
    stats = [stat("score", 0.1), stat("score", 0.3, split="valid")]
    for computed_on, score in ("worst", 0.5), ("perturbed", 0.7):
        stats.append(stat("score", score, perturbation=perturbed("typos", computed_on)))
    write_run(tmp_path, "run", stats)
    columns = [{"name": "${name}", "split": split} for split in ("valid", "__all__")]
    columns.append({"name": "score", "split": "test", "perturbation_name": "typos"})

    summary = summarized(tmp_path, columns, quiz={"environment": {"name": "score"}})

    assert values(summary.groups["quiz"][0]) == {"m": [0.3, 0.2, 0.5]}
    assert has_note(summary, "several splits or perturbations")


def test_visibility(tmp_path):
    for model, extra in ("plain", []), ("ablated", ["ablation"]), ("old", ["retired"]):
        write_run(tmp_path, model, [stat("score", 1)], model, ["quiz", *extra])
    ablation = {"name": "ablation", "subgroups": ["quiz"], "visibility": "this_group_only"}

    groups = summarized(
        tmp_path, more=[ablation, {"name": "retired", "visibility": "no_groups"}]
    ).groups

    assert list(values(groups["all"][0])) == ["plain"]
    assert list(values(groups["ablation"][0])) == ["ablated"]
    assert values(groups["quiz"][0]) == {"ablated": [None], "old": [None], "plain": [1]}


def test_helms_special_cases_are_followed_and_noted(tmp_path):
    stats = [stat("exact_match", 1), stat("ece_1_bin", 0.5)]
    write_run(tmp_path, "run", stats, "meta/llama-7b")
    write_run(tmp_path, "run2", [stat("exact_match", 0)], "meta/llama-7b", method="chat")
    columns = [{"name": name, "split": "test"} for name in ("quasi_exact_match", "ece_1_bin")]

    summary = summarized(tmp_path, columns)

    assert values(summary.groups["quiz"][0]) == {"meta/llama-7b": [0.5, None]}
    for words in "exact_match stands in", "log probabilities", "different built-in methods":
        assert has_note(summary, words)


def test_args_and_custom_methods_get_rows_of_their_own():
    summary = compat.summarize(FIXTURES / "extended", ROOT / "examples/adapters/schema.yaml")

    assert values(summary.groups["record_questions"][0]) == {
        "example/toy [args.budget: 200]": [1],
        "example/toy [args.budget: 60]": [0.5],
    }


def test_rows_are_labelled_with_the_shown_keys_that_differ(tmp_path):
    write_run(tmp_path, "a", [stat("score", 0)], model_deployment="x/m", beams=1)
    write_run(tmp_path, "b", [stat("score", 1)], model_deployment="y/m", beams=2)
    keys = ["model", "model_deployment", "beams", "max_tokens"]

    (table,) = summarized(tmp_path, quiz={"adapter_keys_shown": keys}).groups["quiz"]

    assert values(table) == {
        'm [model_deployment: "x/m", beams: 1]': [0],
        'm [model_deployment: "y/m", beams: 2]': [1],
    }


def test_a_temperature_of_0_and_one_of_0_point_0_label_no_row(tmp_path):
    write_run(tmp_path, "a", [stat("score", 0)], model="a", temperature=0)
    write_run(tmp_path, "b", [stat("score", 1)], model="b", temperature=0.0)
    keys = ["model", "temperature"]

    (table,) = summarized(tmp_path, quiz={"adapter_keys_shown": keys}).groups["quiz"]

    assert values(table) == {"a": [0], "b": [1]}


def test_what_would_stop_helm_is_left_out_with_a_note(tmp_path):
    marker = tmp_path / "ran"
    write_run(tmp_path, "run", [stat("score", float("nan")), stat("size", 2)])
    names = ["score", "size", "undefined", "${unset}", f"${{open({str(marker)!r}, 'w')}}"]

    summary = summarized(
        tmp_path,
        [{"name": name, "split": "test", "sub_split": "easy"} for name in names],
        quiz={"metric_groups": ["main", "no_such_metrics"]},
        more=[{"name": "broken", "subgroups": ["no_such_group", "broken"]}],
        aggregation_strategies=["win_rate", "mean", "median"],
    )

    assert titles(summary.groups["all"][0])[:4] == [
        *("Model", "Mean win rate", "quiz - score", "quiz - size")
    ]
    assert not marker.exists()
    for words in (
        *("undefined", "${unset} in quiz", "no_such_metrics", "no_such_group", "median"),
        *("no mean score", "NaN cannot be ranked", "`sub_split` in a metric group"),
    ):
        assert has_note(summary, words)


@pytest.mark.parametrize(
    ("stats", "path"),
    [([stat("other", 1), stat("score") | {"count": "1"}], "$[1].count"), ([[]], "$[0]"), ({}, "$")],
)
def test_a_malformed_stat_is_reported_at_its_place(suite, stats, path):
    write_run(suite, "bad", stats)

    with pytest.raises(compat.CompatError) as raised:
        compat.summarize(suite, on_error="raise")

    assert (raised.value.file, raised.value.path) == (str(suite / "bad" / "stats.json"), path)


def test_bad_runs_are_reported_and_the_others_are_summarized(cli, suite):
    (suite / "quiz:model=a" / "stats.json").write_text("[{")
    (suite / "quiz:model=b" / "stats.json").unlink()
    write_run(suite, "stray", [], groups=["elsewhere"])

    result = cli("summarize", suite, report=True)

    assert result.exit_code == 1
    assert [row[0]["value"] for row in result.report["groups"]["quiz"][0]["rows"]] == ["c"]
    assert result.report["errors"][0]["file"] == str(suite / "quiz:model=a" / "stats.json")
    notes = "\n".join(result.report["notes"])
    assert "quiz:model=b" in notes
    assert "stray" in notes
    assert "error: " in cli("summarize", suite).stderr


@pytest.mark.parametrize("seed", range(2))
def test_one_group_alone_has_the_tables_that_it_has_among_all(tmp_path, seed):
    file = write_random_suite(tmp_path / "suite", seed, runs=12)

    every = compat.summarize(tmp_path / "suite", file).groups

    assert len(every) > 3
    for name in list(every)[::2]:
        assert compat.summarize(tmp_path / "suite", file, group=name).groups == {name: every[name]}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_yaml_schema_as_editors_save_it(suite, encoding):
    text = json.dumps(schema(aggregation_strategies=["win_rate", "mean"]), indent=1)
    text = text[:-1] + ", models: [{name: a, release_date: 2024-01-31}]}"
    file = suite / "schema.yaml"
    file.write_bytes(gzip.compress(text.replace("\n", "\r\n").encode(encoding)))

    (table,) = compat.summarize(suite, file).groups["all"]

    assert values(table) == values(compat.summarize(suite).groups["all"][0])
    assert list(values(table)) == ["b", "c", "a"], "as in HELM, listed models come last"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: [", "cannot be read as YAML"),
        ("a: !!python/object/apply:os.getcwd []", "cannot be read as YAML"),
        ("- " * 50_000, "nest"),
        ("a: &a [*a]", "aliases"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "aliases",
        ),
        ("#" * 5_000_001, "too long"),
        ("run_groups: [{name: a}]", "lists `run_groups` and `metrics`"),
        (
            "run_groups: [{name: a, subgroups: b}]\nmetrics: [{name: m}]",
            "$.run_groups[0].subgroups",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_schema_is_refused_by_name(cli, suite, text, message):
    (suite / "bad.yaml").write_text(text)

    result = cli("summarize", suite, "--schema", suite / "bad.yaml")

    assert result.exit_code == 2
    assert f"{suite / 'bad.yaml'}: " in result.stderr
    assert message in result.stderr


def test_each_dead_end_says_what_to_do(cli, tmp_path):
    def refusal(*arguments):
        result = cli("summarize", tmp_path, *arguments)
        assert result.exit_code == 2
        return result.stderr

    assert "no HELM run" in refusal()
    write_run(tmp_path / "one", "run", [stat("score", 1)], groups=["poll"])
    write_json(tmp_path / "one" / "schema.json", schema())
    assert "The runs are in the groups poll" in refusal()
    assert "Its groups are all, quiz, exam" in refusal("--group", "qiuz")
    assert "no run is in the group exam" in refusal("--group", "exam")
    write_run(tmp_path / "two", "run", [])
    write_json(tmp_path / "two" / "schema.json", schema(hide_win_rates=True))
    assert "different schemas" in refusal()


@pytest.mark.parametrize("arguments", [{"group": 3}, {"by": [None]}, {"metric": 3}, {"schema": 3}])
def test_a_wrong_argument_is_a_compat_error(suite, arguments):
    with pytest.raises(compat.CompatError):
        compat.summarize(suite, **arguments)
