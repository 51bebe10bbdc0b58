"""Snapshot files, the shipped data, and our own model against every release."""

import json
import re
import sys

import pytest

from compat.gate import corpus
from compat.gate.baselines import declared, since
from compat.gate.process import Source, run_file_types, start
from compat.gate.rules import compare
from compat.model.file_types import FILE_TYPES
from compat.schemas.releases import releases
from compat.schemas.snapshot import load_snapshot
from scripts.gate_data import distinct_documents
from scripts.published import RELEASES
from tests.gate.driver import FORK, RUNNER, STATISTIC, report, run, verdicts


def test_a_snapshot_reads_one_field_to_a_line(fork_snapshot):
    text = fork_snapshot.read_text()

    assert '        "max_tokens": {"type": "int", "default": 100},' in text.splitlines()
    assert json.loads(text)["adapter_methods"] == ["chat", "generation"]
    assert json.loads(text)["perturbations"]["typos"] == "Typos.Description"


def test_spelling_layout_and_docstrings_leave_a_snapshot_as_it_is(fork, fork_snapshot):
    source = fork(
        (
            RUNNER,
            "from dataclasses",
            "from __future__ import annotations\nimport typing\nfrom dataclasses",
        ),
        (RUNNER, "list[str]", "typing.List[str]"),
        (STATISTIC, "class Stat:", 'class Stat:\n    """A number."""\n'),
    )

    assert run("schema", "--source", source).stdout == fork_snapshot.read_text()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"helm_compat_schema": 1', '"helm_compat_schema": 2', "needs a later helm-compat"),
        ('"helm_compat_schema"', '"other"', "not a schema snapshot"),
        ('"classes"', '"other"', "lacks 'classes'"),
        ('"type": "int"', '"type": "print(1)"', "'print(1)' is not a type"),
        ('"type": "int"', '"type": "Gone"', "lacks the class Gone"),
        ('"extends": "PerturbationDescription"', '"extends": "Typos.Description"', "damaged"),
        ('"subclasses": {}', '"subclasses": {"Input": 1}', "not a list of class names"),
        ('"subclasses": {}', '"subclasses": {"Input": ["Gone"]}', "lacks the class Gone"),
        ("\n}\n", "", "cut off"),
    ],
)
def test_a_damaged_snapshot(fork_snapshot, tmp_path, old, new, cause):
    (file := tmp_path / "damaged.json").write_text(fork_snapshot.read_text().replace(old, new))

    result = run("gate", "--against", file, "--source", FORK)

    assert result.exit_code == 2
    assert str(file) in result.stderr
    assert cause in result.stderr


def test_a_snapshot_redirected_by_powershell_reads_the_same(fork_snapshot, tmp_path):
    (file := tmp_path / "s.json").write_text(fork_snapshot.read_text(), "utf-16", newline="\r\n")

    assert load_snapshot(file).data == load_snapshot(fork_snapshot).data


@pytest.mark.parametrize("arguments", [["--against", "0.5.99"], ["--since", "1"], []])
def test_a_baseline_that_is_not_there(arguments):
    assert run("gate", "--source", FORK, *arguments).exit_code == 2


def test_every_release_ships():
    assert tuple(releases()) == RELEASES
    printed = json.loads(run("schema", "--release", "0.5.4").stdout)
    assert "MMLUScenario" in printed.pop("spec_classes")["helm.benchmark.scenarios.mmlu_scenario"]
    assert printed == releases()["0.5.4"].data


def test_the_gates_files_have_the_types_that_the_model_gives_them():
    for name, spelling in run_file_types().items():
        assert re.sub(r"<class '|'>|\w+\.", "", str(FILE_TYPES[name])) == spelling


def test_since_covers_each_later_release_once():
    labels = [baseline.snapshot.label for baseline in since("0.5.3")]

    assert labels == ["0.5.9-0.5.16", "0.5.8", "0.5.6-0.5.7", "0.5.5", "0.5.3-0.5.4"]


def test_a_finding_names_the_releases_that_it_holds_for():
    root = ("--source", FORK, "--root", "helm.benchmark.runner:AdapterSpec")

    parsed = report("--since", "0.3.0", *root, "--python", sys.executable)

    (finding,) = (each for each in parsed["findings"] if each["path"].endswith(".num_trials"))
    assert finding["baselines"] == ["0.5.9-0.5.16", "0.5.8", "0.5.6-0.5.7", "0.5.5", "0.5.0-0.5.4"]
    assert ("field-removed", "AdapterSpec.num_trials", "dropped") in verdicts(parsed)


def test_the_shipped_corpus_is_that_of_the_fixtures():
    """`python -m scripts.gate_data` refreshes it."""
    assert [list(each[:3]) for each in corpus.shipped()] == distinct_documents()


def test_our_model_has_every_field_of_every_release():
    with start(Source(roots=("compat.model",), codec="compat")) as process:
        ours = declared(process)

    lacking = [
        (baseline.snapshot.label, finding.path)
        for baseline in since(RELEASES[0])
        for finding in compare(baseline.snapshot, ours)
        if finding.direction == "backward"
        and (
            finding.rule in ("field-removed", "field-renamed", "file-removed")
            or (finding.rule == "perturbation-removed" and finding.explains)
            or finding.rule == "adapter-method-removed"
        )
    ]
    assert lacking == []
