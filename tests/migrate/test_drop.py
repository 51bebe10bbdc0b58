"""migrate --drop leaves a field out of every file, with the copies that were made of it."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

import compat
from tests.migrate.project import listed_in, runs_in
from tests.migrate.step_files import steps_file
from tests.support import FIXTURES, copy_run, one_request, read, run_of, tree, write

NAME = "Zelda Quimby"
CATEGORY = f"exact_match[data.patient={NAME}]"
KEPT_CATEGORY = "exact_match[data.topic=knees]"


def table(title, *headers):
    cells = [{"value": "Model"}, *({"value": "x", "description": header} for header in headers)]
    return {"title": title, "header": cells, "rows": [[{"value": n} for n in range(len(cells))]]}


@pytest.fixture
def suite(tmp_path):
    """A summarized suite of one run, whose instances have a patient and a topic."""
    suite = tmp_path / "in" / "runs" / "v1"
    run = copy_run("0.5.16", suite / "qa")
    data = {"patient": NAME, "topic": "knees"}
    state = read(run / "scenario_state.json")
    for record in state["request_states"]:
        record["instance"]["data"] = data
    write(run / "scenario_state.json", state)
    write(
        run / "instances.json",
        [instance | {"data": data} for instance in read(run / "instances.json")],
    )
    panel = {"annotations": {"instance data": data, "judge": {"score": 1}}, "stats": {CATEGORY: 1}}
    predictions = read(run / "display_predictions.json")
    write(run / "display_predictions.json", [prediction | panel for prediction in predictions])
    stats = [{"name": {"name": name}, "count": 1} for name in (CATEGORY, KEPT_CATEGORY)]
    write(run / "stats.json", stats)
    spec = read(run / "run_spec.json")
    write(suite / "run_specs.json", [spec])
    write(suite / "runs.json", [{"run_path": "qa", "run_spec": spec, "stats": stats}])
    write(suite / "schema.json", {"metrics": [{"name": CATEGORY}, {"name": KEPT_CATEGORY}]})
    by_patient = table("EM by data.patient (valid)", NAME)
    mixed = table("Main", f"EM where data.patient is {NAME}", "EM")
    write(suite / "groups" / "qa.json", [mixed, by_patient, table("EM by data.topic", "knees")])
    write(suite / "groups" / "json" / "qa_by_patient.json", by_patient)
    (run / "helm.log").write_text(NAME)
    (run / "stats.json.orig").write_text(NAME)
    (suite.parent / "latest").symlink_to("v1")
    (tmp_path / "secret").mkdir()
    (tmp_path / "in" / "outside").symlink_to(tmp_path / "secret")
    return tmp_path / "in"


def leftovers(report):
    notes = ((file.file.rpartition("/")[2], note) for file in report.files for note in file.notes)
    return {(name, note.path) for name, note in notes if note.kind == "leftover"}


@pytest.mark.parametrize(
    ("name", "keeps_topic"),
    [
        ("Instance.data", False),
        ("Instance.data.patient", True),
        ("RequestState.instance.data.patient", True),
    ],
)
def test_no_copy_of_a_dropped_value_is_left(cli, suite, tmp_path, name, keeps_topic):
    out = tmp_path / "out"

    result = cli("migrate", suite, "--out", out, "--drop", name)

    files = tree(out)
    assert (result.exit_code, "warning" in result.stdout) == (0, False)
    assert [file for file, text in files.items() if b"Quimby" in text or b"patient" in text] == []
    assert sum(b"knees" in text for text in files.values()) == 7 * keeps_topic
    assert all(name in result.stdout for name in ("helm.log", "stats.json.orig", "outside"))
    assert ((out / "runs" / "latest").is_symlink(), (out / "outside").exists()) == (True, False)
    assert [len(row) for row in read(out / "runs/v1/groups/qa.json")[0]["rows"]] == [2]
    assert read(out / "runs/v1/qa/display_predictions.json")[0]["annotations"]["judge"] == {
        "score": 1
    }
    assert cli("check", out).exit_code == 0
    assert compat.migrate(out, tmp_path / "again", drop=name).counts.keys() <= {
        "unchanged",
        "copied",
    }


def test_the_report_counts_what_went_each_time(tmp_path):
    run = run_of("0.5.16")
    states = read(run / "scenario_state.json")["request_states"]
    count = sum(
        bool(output["tokens"]) for state in states for output in state["result"]["completions"]
    )

    reports = [
        compat.migrate(run, tmp_path / "o", drop=["GeneratedOutput.tokens", "Instance.nickname"])
        for _ in "12"
    ]

    assert [report.as_json()["dropped"] for report in reports] == [
        {"GeneratedOutput.tokens": count, "Instance.nickname": 0}
    ] * 2


def test_a_destination_with_older_copies_is_refused(cli, suite, tmp_path):
    out = tmp_path / "out"
    compat.migrate(suite, out)
    before = tree(out)
    command = ["migrate", suite, "--out", out, "--drop", "Instance.data"]

    refused = cli(*command)
    assert (refused.exit_code, tree(out)) == (1, before)
    assert "helm.log" in refused.stdout

    allowed = cli(*command, "--drop", "Instance.nickname", "--allow-copies")
    assert allowed.exit_code == 0
    assert b"Quimby" not in (out / "runs/v1/qa/instances.json").read_bytes()
    assert allowed.stdout.startswith("warning: no file has Instance.nickname")


@pytest.mark.parametrize("out", ["out", "out.zip"])
@pytest.mark.parametrize("dry_run", [False, True])
def test_nothing_is_written_while_a_record_holds_a_dropped_value(suite, tmp_path, out, dry_run):
    run, out = suite / "runs/v1/qa", tmp_path / out
    requests = read(run / "display_requests.json")
    requests[-1]["request"]["prompt"] = f"How is {NAME.upper()}'s knee?"
    write(run / "display_requests.json", requests)
    options = {"drop": ["Instance.data.patient"], "dry_run": dry_run}

    report = compat.migrate(suite, out, **options)

    assert (report.ok, out.exists(), report.copies) == (False, False, ("Request.prompt",))
    assert leftovers(report) == {("display_requests.json", "$[].request.prompt")}
    assert "--drop Request.prompt" in report.refusal
    assert "Quimby" not in json.dumps(report.as_json())
    assert compat.migrate(suite, out, drop=[*options["drop"], *report.copies], dry_run=True).ok
    allowed = compat.migrate(suite, out, allow_copies=True, **options)
    assert (allowed.ok, out.exists()) == (True, not dry_run)
    assert leftovers(allowed) == leftovers(report)


def test_a_run_with_a_file_that_cannot_be_searched_is_not_written(suite, tmp_path):
    shutil.copytree(suite / "runs/v1/qa", suite / "runs/v1/whole")
    (suite / "runs/v1/qa/instances.json").write_text("[")

    report = compat.migrate(suite, tmp_path / "out", drop="Instance.data")

    assert (report.ok, tree(tmp_path / "out/runs/v1/qa")) == (False, {})
    assert "stats.json" in tree(tmp_path / "out/runs/v1/whole")


def test_a_dropped_placeholder_is_found_beside_its_key(tmp_path):
    run = copy_run("0.5.16", tmp_path / "run")
    write(run / "instances.json", [{"input": {"text": "[encrypted_text_7]"}, "references": []}])
    write(
        run / "encryption_data.json",
        {"[encrypted_text_7]": dict.fromkeys(("ciphertext", "key", "iv", "tag"), "AA==")},
    )

    assert ("encryption_data.json", "$") in leftovers(
        compat.migrate(run, tmp_path / "o", drop="Input.text")
    )


def state_of(folder, *records):
    """A state with a request for each pair of an instance's data and its prompt."""
    state, request = one_request()
    state["request_states"] = [
        request
        | {"instance": request["instance"] | {"id": f"id{number}", "data": data}}
        | {"request": request["request"] | {"prompt": prompt}}
        for number, (data, prompt) in enumerate(records)
    ]
    return write(folder / "scenario_state.json", state)


@pytest.mark.parametrize(
    ("dropped", "prompt", "verdict"),
    [
        ("Ann", "Annual", "clean"),
        ("Ann", "for ann.", "found"),
        ("Ann", "scan_ann.png", "found"),
        (4711, "Bed 4711, next?", "found"),
        (4711, "Bed 47110 or 1.4711", "clean"),
        (4711.0, "Bed 4711.", "found"),
        (9.8, "HbA1c 9.80%", "found"),
        (9.8, "19.8, 9.81 and 9, 8", "clean"),
        (100, "max_tokens is a setting", "clean"),
        ("Zo\u00eb", "Zoe\u0308 is here", "found"),
        ("\u5f20\u4e09", "\u60a3\u8005\u5f20\u4e09\u7684", "found"),
        ("\uae40\ucca0\uc218", "\ud658\uc790 \uae40\ucca0\uc218\ub294", "found"),
        ("\u0e2a\u0e21\u0e0a\u0e32\u0e22", "\u0e22\u0e2a\u0e21\u0e0a\u0e32\u0e22\u0e21", "found"),
        ("Jos\u00e9", r'{"name": "Jos\u00e9"}', "found"),
        ("Ann", r'{"note": "Name:\nAnn"}', "found"),
        ("nadia", r"C:\nadia", "found"),
        (1234567.5, "paid 1,234,567.50", "found"),
        (234, "beds 1,234,567", "found"),
        (1234, "beds 12,34", "clean"),
        ("a long name", "a long time", "clean"),
        (" ".join(f"w{n}" for n in range(40)), " ".join(f"w{n}" for n in range(25)), "found"),
        ("no", "no", "not checked"),
        (36, "aged 36", "not checked"),
    ],
)
def test_what_counts_as_a_copy(tmp_path, dropped, prompt, verdict):
    source = state_of(tmp_path, ({"secret": [dropped]}, prompt))

    report = compat.migrate(source, tmp_path / "out", drop="Instance.data")

    assert (report.ok, report.not_checked) == (verdict != "found", verdict == "not checked")


def test_a_value_is_looked_for_in_its_own_record_only(cli, tmp_path):
    source = state_of(tmp_path, ({"bed": 4711, "age": 36}, "Next?"), ({"bed": 815}, "Take 4711 mg"))

    result = cli("migrate", source, "--out", tmp_path / "out", "--drop", "Instance.data")

    assert result.exit_code == 0
    assert "not checked for copies: 1 dropped value " in result.stdout


def test_a_field_that_goes_with_another_is_not_named_beside_it(tmp_path):
    state, request = one_request()
    tokens = [{"text": text, "logprob": 0} for text in ("Qui", "mby")]
    request["instance"]["data"] = {"name": "Quimby"}
    request["result"]["completions"] = [{"text": "Quimby", "logprob": 0, "tokens": tokens}]
    source = write(tmp_path / "scenario_state.json", state)

    report = compat.migrate(source, tmp_path / "out", drop="Instance.data")

    assert report.copies == ("GeneratedOutput.text",)
    assert len(leftovers(report)) == 2


def test_the_field_to_drop_is_named_without_the_value(tmp_path):
    data = {"name": "Quimby", "notes": [{"text": "saw Quimby"}], "ward": {"Quimby": {"a": NAME}}}

    report = compat.migrate(
        state_of(tmp_path, (data, "")), tmp_path / "out", drop="Instance.data.name"
    )

    assert report.copies == ("Instance.data.notes[].text", "Instance.data.ward")
    assert "Quimby" not in json.dumps(report.as_json())


@pytest.mark.parametrize(
    "name", ["GeneratedOutput.text", "RequestState.result.completions[].text", "Input.text"]
)
def test_a_text_takes_what_helm_derives_from_it(tmp_path, name):
    state, request = one_request()
    tokens = [{"text": text, "logprob": 0, "top_logprobs": {text: 0}} for text in ("Qui", "mby")]
    if name == "Input.text":
        request["instance"]["input"]["text"] = "Who is Quimby?"
        request["request"] |= {"prompt": "Q: Who is Qui", "messages": [{"content": "Quimby"}]}
    else:
        request["result"]["completions"] = [{"text": "Quimby", "logprob": 0, "tokens": tokens}]
    source = write(tmp_path / "scenario_state.json", state)

    assert compat.migrate(source, tmp_path / "out", drop=name).ok

    assert "Qui" not in (tmp_path / "out" / source.name).read_text()


def with_args(output, args_of):
    """Give each run of the project the args for its name, as the extension would."""
    for file in sorted(output.rglob("*.json")):
        text = file.read_text()
        for model, args in args_of.items():
            settings = "".join(f",args.{key}={value}" for key, value in args.items())
            text = text.replace(f':model={model}"', f':model={model}{settings}"')
            text = text.replace(
                f'"model": "{model}"', f'"model": "{model}", "args": {json.dumps(args)}'
            )
        file.write_text(text)
    for model, args in args_of.items():
        for run in list(output.glob(f"runs/*/*:model={model}")):
            run.rename(f"{run}" + "".join(f",args.{key}={value}" for key, value in args.items()))


@pytest.mark.parametrize("filters", [{}, {"model": "[ac]"}], ids=str)
@pytest.mark.parametrize("path", ["", "releases/r2"])
def test_dropped_args_leave_the_names_of_runs(output, tmp_path, path, filters):
    out = tmp_path / "out"
    with_args(output, {"a": {"client": "AcmeBank", "n": 5}})
    write(output / "runs/v1/groups/tides.json", [table("About AcmeBank")])

    report = compat.migrate(output / path, out, drop="AdapterSpec.args", **filters)

    assert report.ok
    assert not any("Acme" in name or b"Acme" in text for name, text in tree(out).items())
    assert not [folder for folder in out.rglob("*") if "args" in folder.name]
    assert "v1/tides:model=a" in runs_in(out)
    assert listed_in(out / "releases/r2") == runs_in(out)
    assert compat.migrate(output / path, out, drop="AdapterSpec.args", **filters).ok


def test_runs_that_only_their_dropped_args_tell_apart_are_refused(output, tmp_path):
    with_args(output, {"a": {"client": "AcmeBank"}})
    run = next(output.glob("runs/v1/tides:model=a*"))
    other = shutil.copytree(run, str(run).replace("Acme", "Zenith"))
    spec = Path(other, "run_spec.json")
    spec.write_text(spec.read_text().replace("Acme", "Zenith"))

    with pytest.raises(compat.CompatError, match=r"dropped settings.*would both be written to"):
        compat.migrate(output, tmp_path / "out", drop="AdapterSpec.args")


def test_a_folders_name_that_holds_a_dropped_value_is_refused(tmp_path):
    run = copy_run("0.5.16", tmp_path / "in" / "for AcmeBank")
    spec = read(run / "run_spec.json")
    spec["adapter_spec"]["args"] = json.dumps({"client": "AcmeBank"})
    write(run / "run_spec.json", spec)

    report = compat.migrate(run.parent, tmp_path / "out", drop="AdapterSpec.args")

    assert (report.ok, (tmp_path / "out").exists()) == (False, False)
    assert compat.migrate(run, tmp_path / "out", drop="AdapterSpec.args").ok


@pytest.mark.parametrize("release", ["0.1.0", "0.2.4", "0.5.16"])
@pytest.mark.parametrize(
    "name",
    [
        "GeneratedOutput.tokens",
        "GeneratedOutput.text",
        "RequestState.result",
        "RequestState.instance",
        "Instance.references",
        "Request.prompt",
    ],
)
def test_stock_helm_still_reads_the_files(cli, tmp_path, release, name):
    report = compat.migrate(run_of(release), tmp_path, drop=name, allow_copies=True)

    assert (report.ok, report.dropped[name] > 0) == (True, True)
    assert cli("check", tmp_path, "--against", "0.5.16").exit_code == 0


def test_the_pages_copies_of_an_answer_and_the_stored_calls_go_too(tmp_path):
    run = FIXTURES / "extended" / "two_turns"

    compat.migrate(
        run,
        tmp_path,
        drop=["GeneratedOutput.text", "RequestState.request.prompt", "ModelCall.request"],
        allow_copies=True,
    )

    (state, *_) = compat.load(tmp_path / "scenario_state.json").request_states
    assert {
        call.request.prompt + call.result.completions[0].text for call in state.model_calls
    } == {""}
    assert {
        prediction["predicted_text"] for prediction in read(tmp_path / "display_predictions.json")
    } == {""}
    assert not any(
        "prompt" in shown["request"] for shown in read(tmp_path / "display_requests.json")
    )


@pytest.mark.parametrize(
    ("name", "title", "label"),
    [
        ('Instance.data["date  of birth"]', "instance data", '["date\u2423\u2423of birth"].year'),
        (
            "Instance.data.visits[].note",
            "instance data (from the scenario)",
            "vis\u200bits[12].no\nte",
        ),
        ("Instance.data.constructor", "instance data", '["constructor"]'),
        ("Instance.extra_data.a", "instance extra_data", "a[0]"),
        ("Reference.rationale", "instance fields", "references[1].rationale"),
        ("Instance.nickname", "instance fields", "nickname"),
    ],
)
def test_a_panels_path_is_matched_as_the_page_spells_it(tmp_path, name, title, label):
    (prediction, *_) = read(run_of("0.5.16") / "display_predictions.json")
    prediction["annotations"] = {title: {label: "secret", "other": "kept"}}
    source = write(tmp_path / "display_predictions.json", [prediction])

    report = compat.migrate(source, tmp_path / "out", drop=name)

    assert read(tmp_path / "out" / source.name)[0]["annotations"] == {title: {"other": "kept"}}
    assert report.dropped == {name: 1}


def test_a_key_is_dropped_from_args_that_are_text(tmp_path):
    spec = read(run_of("0.5.16") / "run_spec.json")
    spec["adapter_spec"]["args"] = '{"key": "secret", "n": 1}'
    source = write(tmp_path / "run_spec.json", spec)

    compat.migrate(source, tmp_path / "out", drop="AdapterSpec.args.key")

    assert read(tmp_path / "out" / source.name)["adapter_spec"]["args"] == '{"n": 1}'


@pytest.mark.parametrize(
    "table",
    [
        'rename = "Instance.data"\nto = "facts"',
        'wrap = "Instance.data"\nkey = "all"',
        'move = "RequestState.instance.data.patient"\nto = "who"',
    ],
)
def test_a_field_is_dropped_wherever_the_steps_have_put_it(suite, tmp_path, table):
    run, steps = suite / "runs/v1/qa/scenario_state.json", steps_file(tmp_path, table)
    compat.migrate(run, tmp_path / "fork", steps=steps)

    for index, source in enumerate([run, tmp_path / "fork"]):
        assert compat.migrate(
            source, tmp_path / f"o{index}", steps=steps, drop="Instance.data.patient"
        ).ok
        text = (tmp_path / f"o{index}" / run.name).read_text()
        assert (NAME in text, "knees" in text) == (False, True)


def test_texts_are_dropped_for_the_first_release_too(tmp_path):
    compat.migrate(run_of("0.1.0"), tmp_path, to="0.1.0", drop="Input.text", allow_copies=True)

    assert {
        record["instance"]["input"]
        for record in read(tmp_path / "scenario_state.json")["request_states"]
    } == {""}


def test_a_filtered_archive_holds_nothing_dropped(suite, tmp_path):
    shutil.copytree(suite / "runs/v1/qa", suite / "runs/v2/qa")

    report = compat.migrate(suite, tmp_path / "runs.zip", suite="v1", drop="Instance.data")

    with zipfile.ZipFile(tmp_path / "runs.zip") as archive:
        contents = [archive.read(name) for name in archive.namelist()]
    assert (report.ok, len(contents) > 8, any(b"Quimby" in content for content in contents)) == (
        True,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--in-place", "--drop", "Instance.data"], "--drop needs --out"),
        (["--allow-copies"], "needs --drop"),
        (["--drop", "Instanc.data"], "did you mean Instance?"),
        (["--drop", "Instance.dat"], "did you mean data?"),
        (["--drop", "Instance"], "a class and a key"),
        (["--drop", "Token.logprob"], "any other would be invented"),
        (["--drop", "Instance.references.tags"], "write [] after it"),
        (["--drop", "Instance.id.x"], "holds one value"),
    ],
)
def test_a_wrong_request_stops_everything(cli, suite, tmp_path, arguments, message):
    out = [] if "--in-place" in arguments else ["--out", tmp_path / "out"]

    result = cli("migrate", suite, *out, *arguments)

    assert (result.exit_code, (tmp_path / "out").exists()) == (2, False)
    assert message in result.stderr
