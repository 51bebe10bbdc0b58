"""What the columns hold, and choosing among them."""

import json

import pandas
import pytest

import compat
from tests.runs.building import TYPOS, asked, column, make_run, scored, table
from tests.support import EDGE, LEGACY, ROOT, run_of

HELM = "helm.benchmark.scenarios."


def scenario(class_name, **args):
    return {"scenario_spec": {"class_name": class_name, "args": args}}


@pytest.mark.parametrize(
    ("spec", "task"),
    [
        (scenario(f"{HELM}mmlu_scenario.MMLUScenario", subject="law"), "mmlu:subject=law"),
        (scenario("benchmark.scenarios.mmlu_scenario.MMLUScenario", subject="law"), None),
        (
            scenario(f"{HELM}commonsense_scenario.CommonSenseScenario", dataset="hellaswag"),
            "commonsense.HellaSwagScenario",
        ),
        (scenario("lab.Ferries", b=[1], a="x,y=z", c=None), 'lab.Ferries:a="x,y=z",b=[1]'),
    ],
)
def test_the_task_is_the_scenario_with_its_arguments(tmp_path, spec, task):
    (row,), _ = table(make_run(tmp_path, spec=spec), "runs")

    assert row["task"] == (task or "mmlu:subject=law")


def test_two_models_merge_on_task_and_id_across_eras(tmp_path):
    models = {
        "old": {"model": "huggingface/gpt2", "model_deployment": "huggingface/gpt2"},
        "rewritten": {"model": "huggingface/gpt2", "model_deployment": ""},
        "new": {"model": "openai/gpt2", "model_deployment": "huggingface/gpt2"},
    }
    for era, adapter in models.items():
        for subject in ("law", "art"):
            spec = scenario("lab.Exam", subject=subject) | {"name": f"exam:{subject},{era}"}
            make_run(tmp_path / era / subject, [asked("a"), asked("b")], spec=spec, adapter=adapter)

    old, new = (compat.frame(tmp_path / era, "instances") for era in ("old", "new"))

    assert len(old.merge(new, on=["task", "instance_id"])) == len(old) == 4
    assert set(compat.frame(tmp_path, "runs")["current_model"]) == {"openai/gpt2"}


def test_a_record_has_thinking_the_mapped_answer_tags_groups_and_errors(tmp_path):
    answered = asked("a", answer=" B\n", output_mapping={"A": "Yes", "B": "No"})
    answered["result"]["completions"][0] |= {
        "thinking": {"text": "The tide is out."},
        "finish_reason": {"reason": "length", "length": 5},
    }
    answered["result"]["completions"].append({"text": "A", "logprob": -2, "tokens": []})
    answered["instance"]["references"][0]["tags"].append("harbour")
    refusal = {"success": False, "embedding": [], "completions": [], "cached": False}
    refusal |= {"error": "Refused.", "error_flags": {"is_fatal": False}}
    states = [answered, asked("b", result=refusal), asked("c", result=None)]

    rows, _ = table(make_run(tmp_path, states, spec={"groups": ["sea", "all"]}), "records")

    expected = {
        "groups[1]": ["all"] * 3,
        "references[0].tags[1]": ["harbour", None, None],
        "mapped_output": ["No", None, None],
        "thinking": ["The tide is out.", None, None],
        "finish_reason": ["length", None, None],
        "finish_reason.length": [5, None, None],
        "other_completions[0]": ["A", None, None],
        "success": [True, False, None],
        "error": [None, "Refused.", None],
        "error_flags.is_fatal": [None, False, None],
    }
    assert {name: column(rows, name) for name in expected} == expected


def test_the_input_is_the_text_of_chat_and_multimedia_too(tmp_path):
    picture = {"content_type": "image/png", "location": "gone.png"}
    media = {"media_objects": [picture, {"content_type": "text/plain", "text": "Which buoy?"}]}
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Tide?"}]
    inputs = [
        {"text": "", "multimedia_content": media},
        {"text": "", "messages": chat},
        {"text": "Why?", "passage": "Fog.", "sources": ["log"]},
    ]
    states = [asked(number, instance={"input": question}) for number, question in enumerate(inputs)]
    states[0]["request"] |= {"prompt": "", "multimodal_prompt": media}

    (seen, said, subclassed), _ = table(make_run(tmp_path, states), "records")

    assert (seen["input"], seen["prompt"]) == ("Which buoy?", "Which buoy?")
    assert seen["input.multimedia_content.media_objects[0].location"] == "gone.png"
    assert (said["input"], said["input.messages[1].role"]) == ("Be brief.\nTide?", "user")
    assert (subclassed["input.passage"], subclassed["input.sources[0]"]) == ("Fog.", "log")


@pytest.mark.parametrize(
    ("pattern", "answer", "mapped", "warns"),
    [
        (r"answer is\s*\(?([AB])", "The answer is (B).", "No", False),
        ("A|B", "So A", "Yes", False),
        ("(A|B)", "Neither", None, False),
        (r"(?:\w+\s)+?([AB])\b", "I choose B here", "No", False),
        ("(a|aa)+$", "a" * 60 + "!", None, True),
        ("(?:(?:a{999}){999}){999}", "a", None, True),
        ("(", "A", None, True),
        ("A" * 2000, "A", None, True),
    ],
    ids=range(8),
)
def test_an_output_mapping_pattern_is_used_where_it_is_safe(
    tmp_path, pattern, answer, mapped, warns
):
    state = asked("a", answer=answer, output_mapping={"A": "Yes", "B": "No"})
    run = make_run(tmp_path, [state], adapter={"output_mapping_pattern": pattern})

    (row,), warned = table(run, "records")

    assert (row["mapped_output"], "could take too long" in warned) == (mapped, warns)


@pytest.mark.parametrize("text", ["[encrypted_text_12]", "[redacted]"])
def test_a_placeholder_is_exported_with_a_note(cli, tmp_path, text):
    run = make_run(tmp_path / "run", [asked("a"), asked("b", text)])

    result = cli("export", run, "--out", tmp_path / "out.jsonl", report=True)

    assert json.loads((tmp_path / "out.jsonl").read_text().splitlines()[1])["input"] == text
    assert (result.exit_code, ["placeholder" in n for n in result.report["notes"]]) == (0, [True])
    assert "placeholder" in table(run)[1]
    assert table(run, columns=["instance_id"])[1] == ""


@pytest.fixture
def run(tmp_path):
    instance = {"perturbation": TYPOS, "data": {"pier": {"n": 1}, "pier2": 2, "a,b": 3}}
    entry = scored("a", perturbation=TYPOS, f1=1, f1_strict=0, **{"f1@5": 1})
    return make_run(tmp_path / "run", [asked("a", instance=instance)], [entry])


@pytest.mark.parametrize(
    ("names", "selected"),
    [
        (["stats.f1", "model", "perturbation"], ["stats.f1", "model", "perturbation"]),
        ("instance_id", ["instance_id"]),
        (["data"], ["data.pier.n", "data.pier2", 'data["a,b"]']),
        (["stats.f1@5"], ['stats["f1@5"]']),
        (["data.pier"], ["data.pier.n"]),
        (["stats.*"], ["stats.f1", "stats.f1_strict", 'stats["f1@5"]']),
        (["references[*].text", "*.prob"], ["references[0].text", "perturbation.prob"]),
    ],
)
def test_columns_are_chosen_by_name_or_pattern(run, names, selected):
    (whole,), _ = table(run, "records")

    assert table(run, "records", columns=names) == ([{name: whole[name] for name in selected}], "")
    pandas.testing.assert_frame_equal(compat.frame(run, columns=names), compat.frame(run)[selected])


@pytest.mark.parametrize("name", ["runs", "stats", "instances", "records"])
def test_every_column_can_be_chosen_alone(name):
    runs = [compat.open_run(run_of("0.5.16", name)) for name in ("chat", "mc")]
    whole, _ = table(runs, name)

    for chosen in {key.partition(".")[0]: key for row in whole for key in row}.values():
        assert column(table(runs, name, columns=[chosen])[0], chosen) == column(whole, chosen)


def test_a_column_that_no_row_has_is_empty_with_a_warning(run):
    with pytest.warns(compat.CompatWarning, match="no row has the column") as caught:
        frame = compat.frame(run, columns=["stats.f2", "instance_id", "args.*"])

    assert (frame.to_dict("list"), len(caught)) == ({"stats.f2": [None], "instance_id": ["a"]}, 2)


def test_the_command_takes_columns_with_commas(cli, run, tmp_path):
    out = tmp_path / "out.csv"

    result = cli(
        "export", run, "--out", out, "--columns", 'data["a,b"], split', "--columns", "args"
    )

    assert out.read_text().splitlines() == ['"data[""a,b""]","split","args"', '3,"test",""']
    assert "warning: no row has the column args" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"runs": 7}, "runs must be a path.* int"),
        ({"runs": None}, "runs must be a path"),
        ({"runs": b"runs"}, "runs must be a path"),
        ({"runs": [LEGACY, 7]}, "runs must be a path"),
        ({"runs": [LEGACY, "absent"]}, "absent: no such file"),
        ({"table": ["runs"]}, "the table must be one of"),
        ({"columns": []}, "columns must be a list"),
        ({"columns": 3}, "columns must be a list"),
        ({"columns": ["instanc_id"]}, "did you mean instance_id"),
        ({"columns": ["prompt"], "table": "instances"}, "instances has no column prompt"),
        ({"layouts": 3}, "layouts must be the path"),
        ({"on_error": "ignore"}, "on_error must be"),
    ],
)
@pytest.mark.parametrize("function", [compat.rows, compat.frame])
def test_a_wrong_argument_is_refused_at_the_call(function, arguments, message):
    with pytest.raises(compat.CompatError, match=message):
        function(**{"runs": LEGACY} | arguments)


def test_paths_and_runs_can_be_listed_and_overlap():
    first, second = run_of("0.1.0"), run_of("0.2.0")

    rows, _ = table([first, str(first), compat.open_run(second)], "runs")

    assert column(rows, "path") == [str(first), str(second)]
    assert table(iter([first, second]), "runs")[0] == rows


@pytest.mark.parametrize("function", [compat.rows, compat.frame])
def test_an_empty_table_says_why(function, tmp_path):
    reasons = {
        "the list of paths is empty": [],
        "no HELM run files found": tmp_path,
        "the runs have no request states": EDGE / "no-requests",
    }

    for reason, runs in reasons.items():
        with pytest.warns(compat.CompatWarning, match=reason):
            assert list(function(runs)) == []


def test_an_empty_export_says_why(cli, tmp_path):
    result = cli("export", EDGE / "no-requests", "--out", tmp_path / "out.jsonl")

    assert (result.exit_code, (tmp_path / "out.jsonl").read_text()) == (0, "")
    assert "warning: the table is empty, because the runs have no request" in result.stdout


def test_lifted_data_is_what_migrate_would_write(cli, tmp_path):
    layouts, suite = ROOT / "examples" / "layouts.toml", LEGACY / "0.1.0"
    compat.migrate(suite, tmp_path / "lifted", layouts=layouts)
    out = tmp_path / "out.jsonl"

    rows, _ = table(suite, columns=["data"], layouts=layouts)
    cli("export", suite, "--out", out, "--table=instances", "--columns=data", "--layouts", layouts)

    assert rows == table(tmp_path / "lifted", columns=["data"])[0]
    assert rows == list(map(json.loads, out.read_text().splitlines()))
    assert {"data.answer": "Yes"} in rows


def test_lifting_takes_a_perturbed_instances_data_from_its_original(tmp_path):
    def question(name, *texts, **more):
        references = [{"output": {"text": text}, "tags": []} for text in texts]
        return asked(name, instance={"references": references, **more})

    dialect = {"perturbation": {"name": "dialect"}}
    states = [question("a", "frawd", **dialect), question("a", "fraud"), question("b", "x", "y")]
    run = make_run(tmp_path, states, spec=scenario(f"{HELM}harm_bench_scenario.HarmBenchScenario"))

    rows, warned = table(run, lift_data=True)

    assert column(rows, "data.semantic_category") == ["fraud", "fraud", None]
    assert "data is not lifted" in warned
    assert table(run) == (rows, warned)
    assert "data.semantic_category" not in table(run, lift_data=False)[0][0]
