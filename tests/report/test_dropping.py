"""What `--drop` leaves out is nowhere in the file."""

import re
import shutil

import pytest

import compat
from tests.report.pages import Page, cells, page_scores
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
# What HELM makes from a field goes with it.
DERIVED = {
    "Input.text": ["Request.prompt"],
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
        state["output_mapping"] = {"Gwen": "Yolanda"}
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


def test_without_drop_the_page_holds_each_secret(clinic, tmp_path):
    everything = Page.of(clinic, tmp_path).everything()

    assert [word for word in SECRETS.values() if word not in everything] == []


@pytest.mark.parametrize(("field", "word"), SECRETS.items())
def test_a_dropped_field_is_nowhere(clinic, tmp_path, field, word):
    page = Page.of(clinic, tmp_path, drop=field)

    everything = page.everything()
    gone = {secret for secret in SECRETS.values() if secret not in everything}
    assert gone == {word, *(SECRETS[name] for name in DERIVED.get(field, ()))}
    assert page.result.dropped[field] >= 2
    assert page.index["dropped"] == [field]
    assert [it["value"] for it in cells(page.leaderboard("Ranks", "exact_match")).values()] == [
        1,
        0,
    ]
    assert all("too short" in note for note in page.result.notes)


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

    page = Page.of(
        run, tmp_path, drop=["ScenarioState.model_calls", "AdapterSpec.args"], allow_copies=True
    )

    details = page.run(0)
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

    page = Page.of(run, tmp_path, drop=["Instance.data", "Request.prompt"])

    assert not [path for fields in page.record(0, 0) for path in fields if "data" in path]


def write_visits(suite, *visits):
    """Each visit is an instance's data and its prompt."""
    scored = []
    for number, (data, prompt) in enumerate(visits):
        instance = {"id": f"id{number}", "input": {"text": "?"}, "references": [], "data": data}
        scored.append((request_state(instance, prompt, "Yes"), {"score": number % 2}))
    return write_scored_run(suite, "run", scored)


@pytest.mark.parametrize(("data", "prompt"), [("Zebedee", "Is Zebedee well?"), (4711, "Bed 4711")])
def test_a_copy_stops_the_page_and_names_its_field(cli, tmp_path, data, prompt):
    run, out = write_visits(tmp_path / "v1", ({"who": data}, prompt)), tmp_path / "out" / "a.html"
    out.parent.mkdir()
    command = "report", run, "--out", out, "--drop", "Instance.data"

    refused, as_json = cli(*command), cli(*command, report=True)

    assert (refused.exit_code, as_json.exit_code, as_json.report["file"]) == (1, 1, None)
    assert "--drop Request.prompt" in refused.stderr
    assert list(out.parent.iterdir()) == []
    assert cli(*command, "--drop", "Request.prompt").exit_code == 0
    assert "request.prompt" not in Page(out).record(0, 0)[1]


def test_allow_copies_goes_on_and_tells_the_author_alone(tmp_path):
    run = write_visits(tmp_path / "v1", ({"who": "Zebedee", "age": 36}, "Is Zebedee well?"))
    drop = ["Instance.data", "Instance.extra_data"]
    with pytest.raises(compat.CompatError, match=r"Request\.prompt"):
        Page.of(run, tmp_path, drop=drop)

    page = Page.of(run, tmp_path, drop=drop, allow_copies=True)

    copies, not_checked, unused = page.result.notes
    assert copies.endswith(": Request.prompt")
    assert "1 dropped value too short" in not_checked
    assert unused == "there was nothing to drop for: Instance.extra_data"
    assert page.index["notes"] == []


@pytest.mark.parametrize(
    ("field", "metric"),
    [
        ("Instance.data.bed", "data.bed"),
        ("RequestState.annotations", "annotations.judge.score"),
        ("AdapterSpec.args", "args.dose"),
    ],
)
def test_a_dropped_column_is_no_metric(cli, tmp_path, field, metric):
    instance = {"id": "id0", "input": {"text": "?"}, "references": [], "data": {"bed": 4711}}
    state = request_state(instance, "?", "Yes", annotations={"judge": {"score": 1}})
    settings = {"method": "lab.Adapter", "args": {"dose": 250}}
    run = write_scored_run(tmp_path / "v1", "run", [(state, {"score": 1})], **settings)
    command = "report", run, "--out", tmp_path / "a.html", "--metric", metric

    refused = cli(*command, "--drop", field)

    assert refused.exit_code == 1
    assert f"still in {metric}" in refused.stderr
    assert not (tmp_path / "a.html").exists()
    assert cli(*command, "--drop", field, "--allow-copies").exit_code == 0
    assert cli(*command, "--drop", "Request.prompt").exit_code == 0


def test_a_label_stops_the_page_only_if_it_shows_a_dropped_value(tmp_path):
    run = write_visits(tmp_path / "v1", *(({"who": "Zebedee", "bed": n}, "?") for n in (0, 7)))
    sheet = tmp_path / "labels.csv"
    sheet.write_text("instance_id,grade,remark\nid0,0,fine\nid1,7,fine\n")
    whole = page_scores(Page.of(run, tmp_path, labels=sheet).path)

    page = Page.of(run, tmp_path, labels=sheet, drop="Instance.data")

    assert "labels.grade" in page.result.slices
    assert page_scores(page.path) == {k: whole[k] for k in whole if not k[0].startswith("data.")}
    columns = {column["name"]: column["values"] for column in page.index["columns"]}
    assert columns["train_trial_index"] == [["0", False]]
    sheet.write_text("instance_id,remark\nid0,ask Zebedee\nid1,fine\n")
    with pytest.raises(compat.CompatError, match=r"still in labels\.remark"):
        Page.of(run, tmp_path, labels=sheet, drop="Instance.data")


def test_a_sheet_that_began_as_an_export_adds_only_its_new_column(cli, tmp_path):
    run = write_visits(tmp_path / "v1", ({"who": "Zebedee"}, "?"), ({"who": "Xanthe"}, "?"))
    sheet = tmp_path / "labels.csv"
    assert cli("export", run, "--out", sheet).exit_code == 0
    lines = zip(sheet.read_text("utf-8").splitlines(), ("grade", "good", "poor"), strict=True)
    sheet.write_text("".join(f"{line},{added}\n" for line, added in lines), "utf-8")

    page = Page.of(run, tmp_path, labels=sheet, drop="Instance.data")

    assert page.result.slices == ["labels.grade"]
    assert not re.search(f"Zebedee|{tmp_path.name}", page.everything())


def test_a_value_is_looked_for_in_its_own_record(tmp_path):
    visits = ({"who": "Zebedee"}, "Is Xanthe well?"), ({"who": "Xanthe"}, "Is Zebedees well?")

    page = Page.of(write_visits(tmp_path / "v1", *visits), tmp_path, drop="Instance.data")

    assert page.result.dropped == {"Instance.data": 2}


def test_a_dropped_column_still_makes_the_clusters(tmp_path):
    visits = [({"who": f"Zebedee{number // 3}"}, "?") for number in range(30)]
    run = write_visits(tmp_path / "v1", *visits)
    whole = page_scores(Page.of(run, tmp_path, cluster="data.who").path)

    page = Page.of(run, tmp_path, cluster="data.who", drop="Instance.data.who")

    assert page_scores(page.path) == {key: whole[key] for key in whole if key[0] != "data.who"}
    assert "Zebedee" not in page.everything()
    with pytest.raises(compat.CompatError, match=r"still in data\.who"):
        Page.of(run, tmp_path, cluster="data.who", by="data.who", drop="Instance.data.who")


def test_runs_that_differ_only_in_dropped_args_stay_apart(tmp_path):
    scores = {("Umbria", "Horatio"): 0, ("Umbria", "Ignatius"): 0.25}
    scores |= {("Wisteria", "Horatio"): 0.5, ("Wisteria", "Ignatius"): 1}
    for (ward, nurse), score in scores.items():
        instance = {"id": "id0", "input": {"text": "?"}, "references": [], "split": "test"}
        settings = {"scenario": {"ward": ward}, "method": "lab.Adapter", "args": {"by": nurse}}
        scored = [(request_state(instance, "?", "Yes"), {"score": score})]
        write_scored_run(tmp_path / "v1", f"quiz:ward={ward},args.by={nurse}", scored, **settings)
    drop = ["ScenarioSpec.args", "AdapterSpec.args"]

    page = Page.of(tmp_path / "v1", tmp_path, drop=drop)
    chosen = Page.of(tmp_path / "v1", tmp_path, drop=drop, where="args.by=Ignatius")

    for found, means in ((page, [0.25, 0.625]), (chosen, [0.625])):
        rows = found.leaderboard("By task", "score")["rows"]
        assert [row["cells"][0]["value"] for row in rows] == means
        assert not re.search("Umbria|Wisteria|Horatio|Ignatius", found.everything())


def test_notes_and_errors_do_not_quote_a_dropped_text(clinic, tmp_path):
    suite = shutil.copytree(clinic, tmp_path / "v1")
    for folder in suite.glob("*:*"):
        folder.rename(suite / folder.name[0])
    write_json(suite / "a" / "stats.json", [stat("exact_match") | {"count": "Zebedee"}])
    shutil.copytree(suite / "b", suite / "Septimus", ignore=shutil.ignore_patterns("stats.json"))
    errors = []

    page = Page.of(
        suite, tmp_path, drop=["Instance.data", "ScenarioSpec.args"], on_error=errors.append
    )

    assert "Zebedee" in str(errors[0])
    assert "runs without a stats.json are left out" in str(page.index["boardNotes"])
    assert page.run(1)["errors"] == ["stats.json cannot be read"]
    assert not re.search("Zebedee|Septimus", page.everything())


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("Instance.dat", "did you mean data"),
        ("Instance.split", "each score names its split"),
        ("Stat.mean", "cannot do without the scores"),
        ("DisplayPrediction.predicted_text", "GeneratedOutput.text"),
    ],
)
def test_what_cannot_be_dropped(clinic, tmp_path, field, message):
    with pytest.raises(compat.CompatError, match=message):
        Page.of(clinic, tmp_path, drop=field)
