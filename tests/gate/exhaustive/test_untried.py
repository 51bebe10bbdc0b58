"""A change that the gate could not try gets no verdict."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import compat
from tests.gate.driver import FORK, RUNNER, breaking, edited, run

EVENT = '''
from dataclasses import dataclass
from datetime import datetime

@dataclass
class Event:
    """One thing that happened."""
    at: datetime
    score: float

@dataclass
class Note:
    text: str
'''
CODEC = """
import dataclasses, datetime, json

def from_json(text, cls):
    values = json.loads(text)
    if "at" in values:
        values["at"] = datetime.datetime.fromisoformat(values["at"])
    return cls(**values)

def to_json(value):
    return json.dumps(dataclasses.asdict(value), default=datetime.datetime.isoformat)
"""
ROOTS = ["events:Event", "events:Note"]
ROUNDING = (
    "score: float\n",
    "score: float\n    def __post_init__(self): self.score = round(self.score)\n",
)


def project(folder, old="", new=""):
    folder.mkdir()
    (folder / "events.py").write_text(EVENT.replace(old, new))
    (folder / "iso.py").write_text(CODEC)
    return folder


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    folder = project(tmp_path_factory.mktemp("events") / "old")
    (file := folder / "schema.json").write_text(
        json.dumps(compat.schema(source=folder, root=ROOTS))
    )
    return file


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        (ROUNDING, 2),
        (("score: float\n", "score: float\n    place: str = ''\n"), 2),
        (("One thing", "Something"), 0),
        (("text: str", "text: str = ''"), 0),
        (("    score: float\n", ""), 1),
    ],
)
def test_a_class_without_a_witness_is_listed_and_its_change_is_not_passed(
    baseline, tmp_path, edit, status
):
    report = compat.run_gate(baseline, source=project(tmp_path / "new", *edit), root=ROOTS)

    (untried,) = report.as_json()["not_tried"]
    assert (report.exit_status, report.ok) == (status, status == 0)
    assert (untried["path"], untried["changed"]) == ("Event", status != 0)
    assert "a witness for Event.at" in untried["reason"]


def test_each_format_says_that_there_is_no_verdict_until_it_is_accepted(
    baseline, tmp_path, monkeypatch
):
    monkeypatch.chdir(project(tmp_path / "new", *ROUNDING))
    arguments = "gate", "--against", baseline, *(f"--root={root}" for root in ROOTS)

    text, markdown, junit = (
        run(*arguments, "--format", form) for form in ("text", "markdown", "junit")
    )
    Path("pyproject.toml").write_text(
        '[[tool.helm-compat.gate.accept]]\nrule = "not-tried"\npath = "Event"\nreason = "Tested."'
    )
    accepted = run(*arguments)

    assert text.exit_code == 2
    assert "No verdict: the change to Event was not tried" in text.stdout
    assert markdown.stdout.startswith("## helm-compat gate: no verdict")
    assert ElementTree.fromstring(junit.stdout).get("failures") == "1"
    assert accepted.exit_code == 0
    assert "(accepted: Tested.)" in accepted.stdout


def test_with_a_codec_that_reads_times_the_change_is_tried(tmp_path):
    old, new = project(tmp_path / "old"), project(tmp_path / "new", *ROUNDING)

    parsed = compat.run_gate(old, source=new, root=ROOTS, codec="iso").as_json()

    assert breaking(parsed) == {("codec-changes-value", "Event.score")}
    assert parsed["not_tried"] == []


@pytest.mark.parametrize(("field", "status"), [("page", 0), ("sheet", 2)])
def test_a_subclass_that_cannot_be_imported_and_has_other_fields(tmp_path, field, status):
    base = (
        RUNNER,
        "class RunSpec:\n",
        "class Input:\n    text: str\n@dataclass(frozen=True)\nclass RunSpec:\n    input: Input\n",
    )
    head = "from dataclasses import dataclass\nfrom helm.benchmark.runner import Input\n"
    typed = "@dataclass(frozen=True)\nclass Typed(Input):\n    {}: int\n"
    old = edited(
        FORK, tmp_path / "old", base, ("benchmark/typed.py", "", head + typed.format("page"))
    )
    broken = ("benchmark/typed.py", "", f"{head}open('no data')\n{typed.format(field)}")

    report = compat.run_gate(old, source=edited(FORK, tmp_path / "new", base, broken))

    assert report.exit_status == status
    assert [untried["path"] for untried in report.as_json()["not_tried"]] == ["Typed"]


def test_a_client_does_not_import_its_installed_library(fork, fork_snapshot, tmp_path):
    source = fork(
        (
            RUNNER,
            "import torch\n",
            "import helm.clients, torch, shared_library\nshared_library.VERSION + 'a'\n",
        )
    )
    client = "import provider.errors, shared_library\nfrom provider.old import Gone"
    (source / "helm/clients.py").write_text(client)
    (source / "provider.py").write_text("raise RuntimeError('this version is too new')")
    (source / "shared_library.py").write_text("VERSION = '1'\nopen('imported', 'w').close()")

    assert compat.run_gate(fork_snapshot, source=source).ok
    assert (tmp_path / "imported").exists()
