"""The output formats, and findings accepted in pyproject.toml."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.gate.driver import FORK, RUNNER, report, run
from tests.support import ROOT

ACCEPT = "[[tool.helm-compat.gate.accept]]\nrule = {}\npath = {}\nreason = {}\n"
# Text that means something to a terminal, to Markdown or to a CI runner.
HOSTILE = "\x1b[2J`<b>\n::error::%0A"


def accept(rule, path, reason="Every stored run sets it."):
    return ACCEPT.format(*map(json.dumps, (rule, path, reason)))


def documented_rules():
    page = (ROOT / "docs/gate-rules.md").read_text(encoding="utf-8")
    return sorted(re.findall(r"^### `(.+)`$", page, re.MULTILINE))


@pytest.fixture
def arguments(fork, fork_snapshot):
    source = fork((RUNNER, "int = 100", "int = 200"), (RUNNER, '    model: str = ""\n', ""))
    return "--against", fork_snapshot, "--source", source


def test_text(arguments):
    result = run("gate", *arguments)

    assert result.exit_code == 1
    assert result.stdout.splitlines()[3:6] == [
        "src/helm/benchmark/runner.py:14: default-changed: "
        "AdapterSpec.max_tokens had the default 100 and now has 200",
        '    witness: run_spec.json {"name": "a", "adapter_spec": {}}',
        "    changed value: $.adapter_spec.max_tokens goes from 100 to 200 "
        "in a round trip through from_json and to_json",
    ]


def test_github_annotations_point_at_the_field_or_its_class(arguments):
    Path("pyproject.toml").write_text(accept("field-removed", "AdapterSpec.model", HOSTILE))

    notice, error, _ = run("gate", *arguments, "--format", "github").stdout.splitlines()

    file = "file=src/helm/benchmark/runner.py"
    assert notice.startswith(f"::notice {file},line=12,title=field-removed::AdapterSpec.model")
    assert notice.endswith("accepted: \\x1b[2J`<b>\\n::error::%250A")
    assert error.startswith(f"::error {file},line=14,title=default-changed::")


def test_junit_lists_each_documented_rule_and_fails_only_what_is_not_accepted(arguments):
    Path("pyproject.toml").write_text(accept("field-removed", "AdapterSpec.model", HOSTILE))

    suites = ElementTree.fromstring(run("gate", *arguments, "--format", "junit").stdout)

    failed = [case.get("classname") for case in suites.findall(".//testcase[failure]")]
    assert failed == ["default-changed"]
    assert sorted(case.get("classname") for case in suites.iter("testcase")) == documented_rules()
    assert suites.get("tests") == str(len(documented_rules()))


def test_markdown_keeps_text_in_code_spans(arguments):
    Path("pyproject.toml").write_text(accept("field-removed", "AdapterSpec.model", HOSTILE))

    lines = run("gate", *arguments, "--format", "markdown").stdout.splitlines()

    assert lines[0] == "## helm-compat gate: failed"
    assert "- `` accepted: \\x1b[2J`<b>\\n::error::%0A ``" in lines


def test_accepted_findings_pass_and_a_stale_acceptance_is_reported(arguments):
    settings = (
        accept("field-removed", "AdapterSpec.model")
        + accept("default-changed", "AdapterSpec.max_tokens")
        + accept("default-changed", "AdapterSpec.model")
    )
    Path("pyproject.toml").write_text(settings, encoding="utf-8-sig", newline="\r\n")

    parsed = report(*arguments)

    assert parsed["ok"]
    assert [finding["accepted"] for finding in parsed["findings"]] == [
        "Every stored run sets it."
    ] * 2
    assert [stale["path"] for stale in parsed["stale_acceptances"]] == ["AdapterSpec.model"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (accept("field-removed", "A.b", " "), "accept[0].reason: expected text"),
        (accept("field-gone", "A.b"), 'accept[0].rule: "field-gone" is not one of'),
        (
            accept("field-removed", "A.b").rpartition("reason")[0],
            "accept[0].reason: this key is missing",
        ),
        ("[tool.helm-compat.gate.accept]", "double brackets"),
        ("[tool.helm-compat.gate]\nacept = []", "unknown setting"),
        ("[tool.helm-compat.gate]\nversion = 2", "a later helm-compat"),
        ("[tool", "not TOML"),
    ],
)
def test_bad_settings(tmp_path, settings, cause):
    (file := tmp_path / "gate.toml").write_text(settings)

    result = run("gate", "--against", "0.5.16", "--source", FORK, "--config", file)

    assert result.exit_code == 2
    assert str(file) in result.stderr
    assert cause in result.stderr


def test_every_rule_has_a_test():
    files = Path(__file__).parent.rglob("test_*_rules.py")
    tests = "".join(file.read_text("utf-8") for file in files)

    assert [rule for rule in documented_rules() if f'"{rule}' not in tests] == []
