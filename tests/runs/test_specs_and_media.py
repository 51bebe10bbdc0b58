"""Every run has a spec, a model and a task, and its media are part of its instances."""

from urllib.parse import quote

import pytest

import compat
from compat.runs.names import short_task_names
from compat.tables.instances import read_instances
from compat.tables.query import Query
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


def test_short_names_of_tasks_stay_apart():
    def spec(class_name, **args):
        return compat.RunSpec(
            "run", compat.ScenarioSpec(class_name, args), compat.AdapterSpec(), []
        )

    sheet = "compat.helm.scenarios.FileScenario"
    specs = [
        spec(sheet, path="sheets/qa.csv", sha256="1"),
        spec("harbor.scenarios.Tides", year=2020),
        spec("helm.benchmark.scenarios.mmlu_scenario.MMLUScenario", subject="law"),
    ]

    assert [*short_task_names(specs).values()] == ["qa.csv", "Tides:year=2020", "mmlu:subject=law"]
    versions = short_task_names([specs[0], spec(sheet, path="sheets/qa.csv", sha256="2")]).values()
    assert [name[:6] for name in set(versions)] == ["qa.csv", "qa.csv"]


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
    def content(output, name, stored=None):
        image = tmp_path / output / "scenarios" / name
        question = {"input": {"text": "What is it?", "multimedia_content": media(image)}}
        run = make_run(tmp_path / output / "runs/v1/run", [asked("a", instance=question)])
        if stored:
            (tmp_path / output / "scenarios").mkdir()
            image.write_text(stored)
        return read_instances(compat.open_run(run), Query.of(contents=True)).instances[0].content

    cat, same = content("one", "0.png", "cat"), content("two", "0.png", "cat")
    dog, absent = content("three", "0.png", "dog"), content("four", "0.png")

    assert cat == same
    assert cat.text == dog.text == absent.text != content("five", "1.png").text
    assert len({cat.media, dog.media, None}) == 3
    assert absent.media is content("six", "../outside.png", "cat").media is None


def test_media_on_the_web_are_known_by_their_whole_address(tmp_path):
    def run(version):
        image = media(f"https://images.invalid/{version}/scenarios/0.png")
        question = {"input": {"text": "What is it?", "multimedia_content": image}}
        return make_run(tmp_path / version, [asked("a", instance=question)], [scored("a", f1=1)])

    with pytest.raises(compat.CompatError, match="different inputs are not paired"):
        compat.compare(run("v1"), run("v2"), metric="f1")
