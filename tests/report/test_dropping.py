"""What `--drop` leaves out is nowhere in the file."""

import shutil

import pytest

import compat
from tests.report.pages import Page, cells
from tests.report.suites import request_state, write_scored_run
from tests.scores.suites import stat, write_json
from tests.support import ROOT

CATEGORY = "exact_match[data.patient=Zebedee]"
# Each field, and the word that only it holds.
SECRETS = {
    "Instance.data.patient": "Zebedee",
    "Instance.data": "Zebedee",
    "Instance.extra_data": "Xanthe",
    "Instance.ward": "Wisteria",
    "Instance.sub_split": "Umbria",
    "Input.text": "Quillon",
    "Instance.references": "Rosamund",
    "Request.prompt": "Peregrine",
    "GeneratedOutput.text": "Gwendolyn",
    "GeneratedOutput.thinking": "Thaddeus",
    "RequestState.annotations": "Anastasia",
    "RequestState.model_calls": "Montgomery",
    "AdapterSpec.args": "Horatio",
    "AdapterSpec.instructions": "Ignatius",
    "ScenarioSpec.args": "Septimus",
}


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    suite = tmp_path_factory.mktemp("clinic") / "v1"
    for side in "ab":
        instance = {
            "id": "id0",
            "input": {"text": "Quillon asks"},
            "references": [{"output": {"text": "Rosamund"}, "tags": ["correct"]}],
            "split": "test",
            "sub_split": "Umbria",
            "data": {"patient": "Zebedee", "age": 36},
            "extra_data": {"doctor": "Xanthe"},
            "ward": "Wisteria",
        }
        call = {"format": 1, "caller": "lab.Judge", "request": {"model": "Montgomery"}}
        others = {"annotations": {"judge": "Anastasia"}, "model_calls": [call]}
        state = request_state(instance, "Peregrine", "Gwendolyn", **others)
        state["output_mapping"] = {"Gwen": "Rosamund"}
        state["result"]["completions"][0]["thinking"] = {"text": "Thaddeus"}
        adapter = {"method": "lab.Adapter", "args": {"by": f"Horatio {side}"}}
        adapter |= {"instructions": f"Ignatius {side}", "scenario": {"place": "Septimus"}}
        scores = {"exact_match": float(side == "a"), CATEGORY: 1.0}
        write_scored_run(
            suite,
            f"{side}:place=Septimus,args.by=Horatio",
            [(state, scores)],
            model=side,
            **adapter,
        )
    columns = [{"name": name, "split": "test"} for name in ("exact_match", CATEGORY)]
    schema = {
        "metrics": [{"name": "exact_match"}, {"name": CATEGORY}],
        "metric_groups": [{"name": "accuracy", "metrics": columns}],
        "run_groups": [{"name": "quiz", "metric_groups": ["accuracy"]}],
    }
    write_json(suite / "schema.json", schema)
    return suite


BY = ["input", "completion", "prompt", "extra_data.doctor", "annotations.judge"]


def test_without_drop_the_page_holds_each_secret(clinic, tmp_path):
    everything = Page.of(clinic, tmp_path).everything()

    assert [word for word in SECRETS.values() if word not in everything] == []


@pytest.mark.parametrize(("field", "word"), SECRETS.items())
def test_a_dropped_field_is_nowhere(clinic, tmp_path, field, word):
    page = Page.of(clinic, tmp_path, drop=field)

    everything = page.everything()
    assert [each for each in set(SECRETS.values()) if each not in everything] == [word]
    assert page.result.dropped[field] >= 2
    assert page.index["dropped"] == [field]
    assert [it["value"] for it in cells(page.leaderboard("Ranks", "exact_match")).values()] == [
        1,
        0,
    ]
    assert page.result.notes == []


@pytest.mark.parametrize(
    ("field", "by"),
    [
        ("Input.text", "input"),
        ("Instance.extra_data", "extra_data.doctor"),
        ("RequestState.annotations", "annotations.judge"),
        ("AdapterSpec.args", "args.by"),
    ],
)
def test_a_dropped_field_is_no_slice(clinic, tmp_path, field, by):
    assert by in Page.of(clinic, tmp_path, by=by).result.slices

    with pytest.raises(compat.CompatError, match=by):
        Page.of(clinic, tmp_path, by=by, drop=field)


def test_calls_and_settings_of_a_run_without_a_spec(tmp_path):
    (source,) = ROOT.glob("fixtures/extended/examiner*")
    run = shutil.copytree(source, tmp_path / "v1/run", ignore=shutil.ignore_patterns("run_spec*"))

    page = Page.of(run, tmp_path, drop=["ScenarioState.model_calls", "AdapterSpec.args"])

    details = page["run/0"]
    assert details["calls"] == details["callTotals"] == []
    assert {"adapter_spec.method"} == {
        path for path, _ in details["spec"] if "method" in path or "args" in path
    }


def test_a_condition_does_not_quote_a_dropped_text(clinic, tmp_path):
    page = Page.of(clinic, tmp_path, where="data.patient=Zebedee", drop="Instance.data")

    assert page.result.instances == 2
    assert "Zebedee" not in page.everything()


def test_copies_in_display_files_go_too(tmp_path):
    run = shutil.copytree(
        ROOT / "fixtures/extended/record_questions-budget-60", tmp_path / "v1/run"
    )
    (run / "scenario_state.json").unlink()
    panel = "instance data"
    assert panel in Page.of(run, tmp_path).everything()

    page = Page.of(run, tmp_path, drop="Instance.data")

    assert not [path for each in page.record(0, 0) for path in each if "data" in path]


def test_a_dropped_text_in_another_field_is_named_to_the_author_alone(tmp_path):
    instance = {"id": "id0", "input": {"text": "?"}, "references": [], "data": {"who": "Zebedee"}}
    scored = [(request_state(instance, "Is Zebedee well?", "Yes"), {"score": 1})]
    run = write_scored_run(tmp_path / "v1", "run", scored)

    page = Page.of(run, tmp_path, drop=["Instance.data", "Instance.extra_data"])

    assert page.result.notes == [
        "a dropped text is still in the page, as part of other fields: request.prompt",
        "there was nothing to drop for: Instance.extra_data",
    ]
    assert page.index["notes"] == []


def test_notes_and_errors_do_not_quote_a_dropped_text(clinic, tmp_path):
    suite = shutil.copytree(clinic, tmp_path / "v1")
    for folder in suite.glob("*:*"):
        folder.rename(suite / folder.name[0])
    write_json(suite / "a" / "stats.json", [stat("exact_match") | {"count": "Zebedee"}])
    shutil.copytree(suite / "b", suite / "Zebedee", ignore=shutil.ignore_patterns("stats.json"))
    errors = []

    page = Page.of(suite, tmp_path, drop="Instance.data", on_error=errors.append)

    assert "Zebedee" in str(errors[0])
    assert "runs without a stats.json are left out" in page.index["schemaNotes"]
    assert page.index["errors"] == ["v1/a/stats.json: cannot be read"]
    assert "Zebedee" not in page.everything()


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("Instance.dat", "did you mean data"),
        ("Stat.mean", "cannot do without the scores"),
        ("DisplayPrediction.predicted_text", "GeneratedOutput.text"),
    ],
)
def test_what_cannot_be_dropped(clinic, tmp_path, field, message):
    with pytest.raises(compat.CompatError, match=message):
        Page.of(clinic, tmp_path, drop=field)
