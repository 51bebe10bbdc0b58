"""The fixtures against 0.5.16: the release that wrote them and that ``check`` warns about."""

import json

import pytest

from tests.helm.environments import REPOSITORY, STOCK, read
from tests.helm.remake_fixtures import FIXTURES, folder_name

pytestmark = pytest.mark.newest_only


def test_checks_warnings_are_what_stock_helm_does(tmp_path):
    corpus = [FIXTURES, REPOSITORY / "fixtures" / "legacy"]
    report = STOCK.run("helm-compat", "check", *corpus, "--format", "json", cwd=tmp_path)
    warnings = {result["file"]: result["warnings"] for result in json.loads(report.stdout)["files"]}
    reader = REPOSITORY / "tests" / "helm" / "stock_reader.py"
    observed = json.loads(STOCK.run_python(reader, *warnings, cwd=tmp_path).stdout.splitlines()[-1])

    def predicted(file):
        if any(warning["kind"] == "crash" for warning in warnings[file]):
            return "crash"
        return sorted({warning["path"] for warning in warnings[file] if warning["kind"] == "drop"})

    assert {file: predicted(file) for file in observed} == observed
    assert observed[str(FIXTURES / "minimal_pairs" / "scenario_state.json")] == [
        "$.adapter_spec.args",
        "$.adapter_spec.behaves_like",
        "$.request_states[].instance.data",
    ]


def test_the_fixtures_are_what_the_examples_write_today(examples):
    """If this fails after a change to the examples, run `tox -e helm-fixtures`."""
    names = [spec["name"] for spec in read(examples / "run_specs.json")]

    assert sorted(map(folder_name, names)) == sorted(read(FIXTURES / "manifest.json")["runs"])
    for name in names:
        # The other files hold timings and GPT-2's log probabilities, which vary by machine.
        for file in ("run_spec", "instances", "display_requests", "display_predictions"):
            fixture = FIXTURES / folder_name(name) / f"{file}.json"
            assert fixture.read_bytes() == (examples / name / f"{file}.json").read_bytes()
