"""Every run has a spec, a model and a task, and its media are part of its instances."""

from urllib.parse import quote

import pytest

import compat
from tests.runs.building import asked, column, make_run, scored, table
from tests.support import read, write

NAME = "tides:harbor=Oban,method=generation,model=lab_big_2,max_train_instances=0"


@pytest.mark.parametrize("folder", [NAME, quote(NAME)])
def test_a_folders_name_gives_the_model_and_the_task(tmp_path, folder):
    (make_run(tmp_path / folder, None, [scored("a", f1=1)]) / "run_spec.json").unlink()

    (row,), warned = table(tmp_path, model="lab/big_2", scenario="tides", adapter="generation")

    assert (row["run"], row["task"], row["model"]) == (NAME, "tides:harbor=Oban", "lab/big_2")
    assert (row["fingerprint"], warned) == (None, "")
    assert table(tmp_path, where="scenario_spec.args.harbor=Oban")[0] == [row]
    assert compat.list_contents(tmp_path).scenarios == {"tides": 1}


@pytest.mark.parametrize(
    "spec",
    [
        {},
        {"name": NAME},
        {"scenario_spec": None, "adapter_spec": {"model": "lab/own"}},
        {"scenario_spec": {}, "adapter_spec": {}, "metric_specs": [{"args": {}}]},
    ],
)
def test_a_thin_spec_gives_no_less_than_a_missing_one(tmp_path, spec):
    adapter = {"model": "lab/own", "model_deployment": "host/own", "temperature": 0.5}
    run = make_run(tmp_path / NAME, [asked("a")], [scored("a", f1=1)], adapter=adapter)
    (run / "run_spec.json").unlink()
    (missing,), _ = table(run, where="temperature=0.5")
    write(run / "run_spec.json", spec)

    (thin,), warned = table(run, where="temperature=0.5")

    assert thin | {"fingerprint": None} == missing
    assert (thin["model_deployment"], "run_spec.json lacks" in warned) == ("host/own", True)


def test_a_spec_without_a_model_takes_the_states(tmp_path):
    run = make_run(tmp_path, [asked("a")], adapter={"model": "lab/own"})
    write(run / "run_spec.json", read(run / "run_spec.json") | {"adapter_spec": {}})

    assert column(table(run)[0], "model") == ["lab/own"]


def test_short_names_of_tasks_stay_apart(tmp_path):
    def add(folder, class_name, **args):
        spec = {"name": folder, "scenario_spec": {"class_name": class_name, "args": args}}
        make_run(tmp_path / folder, [asked("a")], [scored("a", f1=1)], spec=spec)

    def tasks():
        (shown,) = compat.summarize(tmp_path, metric="f1", by="task").tables()
        rows = [line.split(" | ") for line in shown.markdown().splitlines()]
        return {row[1].strip() for row in rows if row[0].startswith("| simple/")}

    sheet = "compat.helm.scenarios.FileScenario"
    add("sheet", sheet, path="sheets/qa.csv", sha256="1")
    add("tides", "harbor.scenarios.Tides", year=2020)
    add("law", "helm.benchmark.scenarios.mmlu_scenario.MMLUScenario", subject="law")
    assert tasks() == {"qa.csv", "Tides:year=2020", "mmlu:subject=law"}

    add("edited", sheet, path="sheets/qa.csv", sha256="2")
    assert [name[:6] for name in sorted(tasks())[2:]] == ["qa.csv", "qa.csv"]


def media(location):
    return {"media_objects": [{"content_type": "image/png", "location": str(location)}]}


def test_a_table_has_the_media_of_inputs_references_and_completions(tmp_path):
    reference = {"output": {"text": "", "multimedia_content": media("gold.png")}, "tags": []}
    question = {"input": {"text": "", "multimedia_content": media("asked.png")}}
    state = asked("a", instance=question | {"references": [reference]})
    first = state["result"]["completions"][0]
    state["result"]["completions"] = [first | {"multimodal_content": media(n)} for n in "01"]
    run = make_run(tmp_path, [state])

    (row,), _ = table(run, "records")

    assert {name.partition(".media_")[0]: row[name] for name in row if "location" in name} == {
        "input.multimedia_content": "asked.png",
        "references[0].multimedia_content": "gold.png",
        "completion.multimodal_content": "0",
        "other_completions[0].multimodal_content": "1",
    }
    assert table(run, "records", columns=["completion"])[0] == [{"completion": "Yes"}]


def test_media_are_known_by_their_names_and_where_they_are_at_hand_by_their_bytes(tmp_path):
    def run(output, name, stored=None):
        image = tmp_path / output / "scenarios" / name
        question = {"input": {"text": "What is it?", "multimedia_content": media(image)}}
        states, entries = (
            [asked("a", instance=question), asked("b")],
            [scored(n, f1=1) for n in "ab"],
        )
        folder = make_run(tmp_path / output / "runs/v1/run", states, entries)
        if stored:
            (tmp_path / output / "scenarios").mkdir()
            image.write_text(stored)
        return folder

    cat = run("one", "0.png", "cat")

    def is_paired(one, other):
        return compat.compare(one, other, "f1").pairs == 2

    assert is_paired(cat, run("two", "0.png", "cat"))
    assert not is_paired(cat, run("three", "0.png", "dog"))
    assert is_paired(cat, run("four", "0.png"))
    assert not is_paired(cat, run("five", "1.png"))
    # A file outside the folder of scenarios is not opened.
    assert is_paired(run("six", "../outside.png", "cat"), run("seven", "../outside.png", "dog"))


def test_media_on_the_web_are_known_by_their_whole_address(tmp_path):
    def run(version):
        image = media(f"https://images.invalid/{version}/scenarios/0.png")
        question = {"input": {"text": "What is it?", "multimedia_content": image}}
        return make_run(tmp_path / version, [asked("a", instance=question)], [scored("a", f1=1)])

    with pytest.raises(compat.CompatError, match="different inputs are not paired"):
        compat.compare(run("v1"), run("v2"), metric="f1")
