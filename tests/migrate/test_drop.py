"""migrate --drop leaves a field out of every file, with the copies that were made of it."""

import json
import shutil
import zipfile

import pytest

import compat
from compat.steps.dropping import Dropper, parse_drops
from compat.steps.dropping.leftovers import MOST_TEXTS, DroppedTexts
from tests.migrate.step_files import steps_file
from tests.support import FIXTURES, copy_run, read, run_of, tree, write

NAME = "Zelda Quimby"
CATEGORY = f"exact_match[data.patient={NAME}]"
KEPT_CATEGORY = "exact_match[data.topic=knees]"


def table(title, *headers):
    cells = [{"value": "Model"}, *({"value": "x", "description": each} for each in headers)]
    return {"title": title, "header": cells, "rows": [[{"value": n} for n in range(len(cells))]]}


@pytest.fixture
def suite(tmp_path):
    """A summarized suite of one run, whose instances have a patient and a topic."""
    suite = tmp_path / "in" / "runs" / "v1"
    run = copy_run("0.5.16", suite / "qa")
    data = {"patient": NAME, "topic": "knees"}
    state = read(run / "scenario_state.json")
    for each in state["request_states"]:
        each["instance"]["data"] = data
    write(run / "scenario_state.json", state)
    write(run / "instances.json", [each | {"data": data} for each in read(run / "instances.json")])
    panel = {"annotations": {"instance data": data, "judge": {"score": 1}}, "stats": {CATEGORY: 1}}
    predictions = read(run / "display_predictions.json")
    write(run / "display_predictions.json", [each | panel for each in predictions])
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
    assert all(each in result.stdout for each in ("helm.log", "stats.json.orig", "outside"))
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
    count = sum(bool(each["tokens"]) for state in states for each in state["result"]["completions"])

    reports = [
        compat.migrate(run, tmp_path / "o", drop=["GeneratedOutput.tokens", "Instance.nickname"])
        for _ in "12"
    ]

    assert [each.as_json()["dropped"] for each in reports] == [
        {"GeneratedOutput.tokens": count, "Instance.nickname": 0}
    ] * 2


def test_a_migration_without_drop_is_not_taken_for_one_with_it(cli, suite, tmp_path):
    compat.migrate(suite, tmp_path / "out")

    result = cli(
        "migrate",
        suite,
        "--out",
        tmp_path / "out",
        "--drop",
        "Instance.data",
        "--drop",
        "Instance.nickname",
    )

    assert b"Quimby" not in (tmp_path / "out/runs/v1/qa/instances.json").read_bytes()
    assert result.stdout.startswith("warning: no file has Instance.nickname")
    assert "and 3 more: the destination still holds an older copy" in result.stdout


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_dropped_text_that_occurs_elsewhere_is_a_warning(suite, tmp_path, dry_run):
    run = suite / "runs/v1/qa"
    requests = read(run / "display_requests.json")
    requests[-1]["request"]["prompt"] = f"How is {NAME.upper()}'s knee?"
    write(run / "display_requests.json", requests)
    write(suite / "runs/v1/groups.json", [table(f"About {NAME}")])

    report = compat.migrate(suite, tmp_path / "out", drop="Instance.data.patient", dry_run=dry_run)

    assert leftovers(report) == {
        ("display_requests.json", "$[].request.prompt"),
        ("groups.json", "$[].title"),
    }
    assert "Quimby" not in json.dumps(report.as_json())


def test_a_dropped_placeholder_is_found_beside_its_key(tmp_path):
    run = copy_run("0.5.16", tmp_path / "run")
    write(run / "instances.json", [{"input": {"text": "[encrypted_text_7]"}, "references": []}])
    write(
        run / "encryption_data.json",
        {"[encrypted_text_7]": dict.fromkeys(("ciphertext", "key", "iv", "tag"), "")},
    )

    assert ("encryption_data.json", "$") in leftovers(
        compat.migrate(run, tmp_path / "o", drop="Input.text")
    )


@pytest.mark.parametrize(
    ("dropped", "value", "is_found"),
    [
        ("Ann", "Annual", False),
        ("Ann", "for ann.", True),
        ("no", "no", False),
        (1234, "1234", False),
        (7654321, {"id": 7654321}, True),
        ("\u5f20\u4e09", "\u60a3\u8005\u5f20\u4e09\u7684", True),
        ("a long name", "a long time", False),
        ("Quimby", {"tokens": [{"text": "Qui"}, {"text": "mby"}]}, True),
    ],
)
def test_what_counts_as_an_occurrence(dropped, value, is_found):
    texts = DroppedTexts()

    texts.add([dropped])

    assert bool(list(texts.occurrences(value))) is is_found


def test_the_report_says_when_not_every_text_was_looked_for(tmp_path):
    data = {"ids": list(range(10**5, 10**5 + MOST_TEXTS + 1))}
    source = write(tmp_path / "instances.json", [{"input": {}, "references": [], "data": data}])

    (file,) = compat.migrate(source, tmp_path / "out", drop="Instance.data").files

    assert [note.message for note in file.notes] == [
        "only the first 50,000 dropped texts were looked for"
    ]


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
    report = compat.migrate(run_of(release), tmp_path, drop=name)

    assert (report.ok, report.dropped[name] > 0) == (True, True)
    assert cli("check", tmp_path, "--against", "0.5.16").exit_code == 0


def test_the_pages_copies_of_an_answer_and_the_stored_calls_go_too(tmp_path):
    run = FIXTURES / "extended" / "two_turns"

    compat.migrate(
        run,
        tmp_path,
        drop=["GeneratedOutput.text", "RequestState.request.prompt", "ModelCall.request"],
    )

    (state, *_) = compat.load(tmp_path / "scenario_state.json").request_states
    assert {
        call.request.prompt + call.result.completions[0].text for call in state.model_calls
    } == {""}
    assert {each["predicted_text"] for each in read(tmp_path / "display_predictions.json")} == {""}
    assert not any("prompt" in each["request"] for each in read(tmp_path / "display_requests.json"))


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
def test_a_panels_path_is_matched_as_the_page_spells_it(name, title, label):
    prediction = {"annotations": {title: {label: "secret", "other": "kept"}}}

    drop = Dropper(parse_drops(name))

    result = drop(prediction, compat.DisplayPrediction)

    assert result == {"annotations": {title: {"other": "kept"}}}
    assert drop.counts == {name: 1}


def test_a_key_is_dropped_from_args_that_are_text():
    spec = {"args": '{"key": "secret", "n": 1}'}

    assert Dropper(parse_drops("AdapterSpec.args.key"))(spec, compat.AdapterSpec) == {
        "args": '{"n": 1}'
    }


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
    compat.migrate(run_of("0.1.0"), tmp_path, to="0.1.0", drop="Input.text")

    assert {
        each["instance"]["input"]
        for each in read(tmp_path / "scenario_state.json")["request_states"]
    } == {""}


def test_a_filtered_archive_holds_nothing_dropped(suite, tmp_path):
    shutil.copytree(suite / "runs/v1/qa", suite / "runs/v2/qa")

    report = compat.migrate(suite, tmp_path / "runs.zip", suite="v1", drop="Instance.data", jobs=2)

    with zipfile.ZipFile(tmp_path / "runs.zip") as archive:
        contents = [archive.read(name) for name in archive.namelist()]
    assert (report.ok, len(contents) > 8, any(b"Quimby" in each for each in contents)) == (
        True,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--in-place", "--drop", "Instance.data"], "--drop needs --out"),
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
