"""helm-compat check."""

import gzip
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

import compat
from compat.check import round_trip
from tests.support import CORPORA, EDGE, FIXTURES, copy_run, long_state, one_request, run_of, write

# The corpus itself is checked, file by file, for its expected output.
MORE_RUNS = [FIXTURES / "extended", *CORPORA[1:]]


def use_reader(monkeypatch, name, reader):
    monkeypatch.setitem(
        round_trip.BACKENDS, name, round_trip.BACKENDS[name]._replace(reader=reader)
    )


def with_request(**changes):
    return lambda state: replace(state, request=replace(state.request, **changes))


@pytest.mark.parametrize("faulty", ["cattrs", "dacite"])
@pytest.mark.parametrize(
    ("fault", "kind", "path"),
    [
        (lambda state: replace(state, unknown_fields={}), "lost", "cost"),
        (
            lambda state: replace(state, instance=replace(state.instance, data=None)),
            "lost",
            "instance.data",
        ),
        (with_request(stop_sequences=[]), "lost", "request.stop_sequences[]"),
        (with_request(top_p=1.0), "retyped", "request.top_p"),
        (with_request(temperature=-0.0), "changed", "request.temperature"),
        (with_request(random="1"), "invented", "request.random"),
        (with_request(unknown_fields={"__seed": None}), "invented", "request.__seed"),
    ],
)
def test_check_fails_when_a_converter_is_wrong(cli, monkeypatch, faulty, fault, kind, path):
    sound = round_trip.BACKENDS[faulty].reader

    def reader(hint):
        if hint != list[compat.RequestState]:
            return sound(hint)
        return lambda raw: list(map(fault, sound(hint)(raw)))

    use_reader(monkeypatch, faulty, reader)

    result = cli("check", EDGE / "fork", report=True)

    (problem,) = result.report["files"][0]["problems"]
    assert (result.exit_code, result.report["files"][0]["verdict"]) == (1, "failed")
    assert (problem["kind"], problem["path"]) == (kind, f"$.request_states[].{path}")
    assert f"by {faulty} at $.request_states[0]" in problem["message"]


def test_check_fails_when_an_absent_key_gets_anything_but_its_default(cli, monkeypatch):
    sound = round_trip.BACKENDS["dacite"].reader

    def guessing(hint):
        if hint != list[compat.RequestState]:
            return sound(hint)
        return lambda raw: list(map(with_request(model_deployment="guess"), sound(hint)(raw)))

    use_reader(monkeypatch, "dacite", guessing)

    assert cli("check", EDGE / "unlisted-model").exit_code == 1


def test_check_fails_when_only_one_converter_refuses(cli, monkeypatch):
    def refuse(raw):
        raise compat.CompatError("no")

    use_reader(monkeypatch, "dacite", lambda hint: refuse)

    result = cli("check", run_of("0.5.16") / "run_spec.json")

    assert result.exit_code == 1
    assert "only dacite refuses it: no" in result.stdout


@pytest.mark.parametrize("corpus", MORE_RUNS, ids=lambda path: path.name)
def test_a_whole_tree_passes(cli, corpus):
    result = cli("check", corpus)

    assert result.exit_code == 0
    assert re.match(r"OK. \d+ files: each was read and written back", result.stdout)


@pytest.mark.parametrize(
    ("file", "kind", "path"),
    [
        (run_of("0.1.0") / "scenario_state.json", "crash", "$.request_states[].instance.input"),
        (run_of("0.3.0") / "run_spec.json", "misread", "$.adapter_spec.model_deployment"),
        (run_of("0.5.16", "perturbed") / "stats.json", "drop", "$[].name.perturbation.suffix"),
        (EDGE / "fork", "drop", "$.request_states[].instance.data"),
        (EDGE / "fork", "drop", "$.request_states[].result.completions[].tokens[].id"),
        (EDGE / "class-name", "page", "$.adapter_spec.args"),
        (EDGE / "early-2024", "crash", "$.request_states[].annotations"),
        (EDGE / "odd-values" / "per_instance_stats.json", "change", "$[].instance_id"),
        (EDGE / "odd-values" / "per_instance_stats.json", "page", "$[].stats[].stddev"),
        (EDGE / "before-0.1.0" / "run_spec.json", "crash", "$.scenario_spec"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_what_stock_helm_would_do_is_a_warning(cli, file, kind, path):
    result = cli("check", file, report=True)

    assert result.exit_code == 0
    assert (kind, path) in [
        (warning["kind"], warning["path"]) for warning in result.report["files"][0]["warnings"]
    ]


@pytest.mark.parametrize(
    ("path", "next_step"),
    [
        (run_of("0.5.16"), "Nothing to do"),
        (run_of("0.5.16", "perturbed"), "Next: read these files with helm-compat"),
        (run_of("0.1.0"), "Next: `helm-compat migrate"),
    ],
)
def test_the_verdict_and_the_next_step_come_without_the_detail(cli, path, next_step):
    text = cli("check", path).stdout

    assert text.startswith("OK. ")
    assert next_step in text
    assert "$" not in text


def test_a_large_tree_has_a_row_for_each_folder(cli):
    text = cli("check", run_of("0.2.4").parent, "--verbose").stdout

    assert re.search(r"/qa +0\.2\.4 +8 ok", text)


def test_an_ordinary_current_state_has_no_warning_or_note(cli):
    (file,) = cli("check", run_of("0.5.16") / "scenario_state.json", report=True).report["files"]

    assert (file["era"], file["warnings"], file["notes"]) == ("0.5.5-0.5.16", [], [])


def test_warnings_are_counted_over_the_whole_file(cli, tmp_path):
    path = write(tmp_path / "scenario_state.json", long_state("0.1.0", 300))
    path.write_bytes(gzip.compress(path.read_bytes()))

    (file,) = cli("check", path, report=True).report["files"]

    counts = {warning["path"]: warning["count"] for warning in file["warnings"]}
    assert (file["era"], counts["$"], counts["$.request_states[].instance.input"]) == (
        "0.1.0",
        1,
        300,
    )


def test_what_is_not_known_is_a_note(cli):
    unlisted = cli("check", EDGE / "unlisted-model", "-v").stdout
    early = cli("check", EDGE / "before-0.1.0" / "scenario_state.json", "-v").stdout

    assert 'HELM 0.4.0 lists no deployment for "lab/private-7b"' in unlisted
    assert "before 0.1.0" in early
    assert "$.request_states[].instance.perturbation.computed_on" in early


def test_a_bad_file_gets_one_line_and_the_others_are_checked(cli, tmp_path):
    run = copy_run("0.5.16", tmp_path / "run")
    (run / "stats.json").write_text('[{"name": "exact_m')
    (run / "instances.json").unlink()
    (run / "instances.json").symlink_to("gone")

    text, junit = cli("check", run), cli("check", run, "--format", "junit")

    assert (text.exit_code, junit.exit_code) == (1, 1)
    assert f"{run / 'stats.json'}: $[0]: the file is cut off at byte 18\n" in text.stdout
    assert text.stdout.startswith("FAILED. 8 files: 6 ok, 2 unreadable.\n")
    suite = ElementTree.fromstring(junit.stdout).find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), len(suite.findall("*/failure"))) == (
        "8",
        "2",
        2,
    )


def test_text_from_a_file_stays_text(cli, tmp_path, monkeypatch):
    state, record = one_request()
    record["[red]\x1b[2J\n::error::x\ud83d"] = 1
    write(tmp_path / "::error::[bold]\x07" / "scenario_state.json", state)
    monkeypatch.chdir(tmp_path)

    text = cli("check", "::error::[bold]\x07", "--verbose").stdout
    junit = cli("check", ".", "--format", "junit").stdout

    assert "[bold]\\x07" in text
    assert "[red]\\u001b" in text
    assert all(
        line.isprintable() and not line.strip().startswith("::") for line in text.split("\n")
    )
    assert "[red]" in ElementTree.fromstring(junit).find("*/*/system-out").text


@pytest.mark.parametrize(
    ("name", "message"), [("absent", "no such file"), (".", "no HELM run files")]
)
def test_nothing_to_check_is_exit_2(cli, tmp_path, name, message):
    result = cli("check", tmp_path / name)

    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_several_processes_give_the_same_report(cli):
    assert cli("check", EDGE, "--jobs", 2).stdout == cli("check", EDGE, "--jobs", 1).stdout


def test_every_missing_key_is_named(cli, tmp_path):
    spec = {"name": "quiz", "scenario_spec": {}, "adapter_spec": {"method": "generation"}}

    (file,) = cli("check", write(tmp_path / "run_spec.json", spec), report=True).report["files"]

    assert file["verdict"] == "unreadable"
    assert [problem["path"] for problem in file["problems"]] == [
        "$.scenario_spec.class_name",
        "$.metric_specs",
    ]


def test_media_that_may_be_absent_are_not_called_a_crash(cli):
    printed = cli("check", run_of("0.5.16", "media"), "--against", "0.5.16").stdout

    assert "can read them" in printed
    assert "need the media of" in printed
    assert "crash" not in printed
