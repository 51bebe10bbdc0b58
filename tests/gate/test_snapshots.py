"""Snapshot files, and the shipped data."""

import gzip
import json
import sys

import pytest

import compat
from scripts.gate_data import distinct_documents
from scripts.published import RELEASES
from tests.gate.driver import FORK, RUNNER, STATISTIC, report, run, verdicts
from tests.support import ROOT


def shipped(name):
    return json.loads(gzip.decompress((ROOT / "compat" / name).read_bytes()))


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
        (
            '"subclasses": {}',
            '"subclasses": {"Input": 1}',
            "Expected `array`, got `int` - at `$.subclasses",
        ),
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

    parsed = report("--against", file, "--source", FORK, "--mode=full")

    assert parsed["findings"] == []
    assert parsed["known_losses"][str(file)] == {
        "stats.json": {"Style.Description.suffix": "dropped"}
    }


@pytest.mark.parametrize("arguments", [["--against", "0.5.99"], ["--since", "1"], []])
def test_a_baseline_that_is_not_there(arguments):
    assert run("gate", "--source", FORK, *arguments).exit_code == 2


def test_every_release_ships():
    groups = shipped("schemas/releases.json.gz")
    snapshots = {version: group["snapshot"] for group in groups for version in group["versions"]}

    printed = json.loads(run("schema", "--release", "0.5.4").stdout)

    assert tuple(snapshots) == RELEASES
    assert "MMLUScenario" in printed.pop("spec_classes")["helm.benchmark.scenarios.mmlu_scenario"]
    assert printed == snapshots["0.5.4"]


def test_the_gates_files_have_the_types_that_the_model_gives_them():
    for name in compat.schema(release=RELEASES[-1])["files"]:
        helms, ours = (
            compat.schema(release=side, json_schema=name) for side in (RELEASES[-1], None)
        )

        assert helms.get("$ref", helms.get("items")) == ours.get("$ref", ours.get("items"))


@pytest.mark.parametrize(
    ("since", "with_the_field", "without"),
    [("0.5.3", "0.5.3-0.5.4", []), ("0.3.0", "0.5.0-0.5.4", ["0.4.0", "0.3.0"])],
)
def test_a_finding_names_the_releases_that_it_holds_for(since, with_the_field, without):
    root = ("--source", FORK, "--root", "helm.benchmark.runner:AdapterSpec")

    parsed = report("--since", since, *root, "--python", sys.executable)

    (finding,) = (found for found in parsed["findings"] if found["path"].endswith(".num_trials"))
    assert finding["baselines"] == ["0.5.9-0.5.16", "0.5.8", "0.5.6-0.5.7", "0.5.5", with_the_field]
    assert parsed["baselines"] == finding["baselines"] + without
    assert ("field-removed", "AdapterSpec.num_trials", "dropped") in verdicts(parsed)


def test_the_shipped_corpus_is_that_of_the_fixtures():
    """`python -m scripts.gate_data` refreshes it."""
    assert shipped("gate/corpus.json.gz") == distinct_documents()
