"""Every generated wrong step fails the gate, and no right one is refused."""

import json

import pytest

import compat
from compat.paths import ABSENT
from compat.schemas.releases import newest
from compat.steps.fork_file import read_steps
from tests.gate.stock_classes import ROOT, write_classes
from tests.step_generator import right_steps, wrong_steps


def cases(generate):
    distinct = {case.name: case for case in generate(0)}
    return pytest.mark.parametrize("case", distinct.values(), ids=list(distinct))


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    folder = write_classes(tmp_path_factory.mktemp("stock"))
    (file := folder / "schema.json").write_text(json.dumps(compat.schema(source=folder, root=ROOT)))
    return file


def gated(case, baseline, folder):
    steps = case.write(folder)
    default = newest().classes[case.cls][case.old].default
    if default not in (ABSENT, None):
        # A file without the key must mean what it meant, so the new default is the old one's image.
        node = {case.old: default}
        for step in read_steps(steps).declared:
            node = step.run(node)
        default = node.get(case.new, default)
    write_classes(folder, {f"{case.cls}.{case.old}": (case.new, case.new_type, default)})
    return compat.run_gate(baseline, source=folder, root=ROOT, steps=steps).as_json()


@cases(wrong_steps)
def test_a_wrong_step_fails_with_the_value_that_it_loses(case, baseline, tmp_path):
    report = gated(case, baseline, tmp_path)

    losses = {each["path"]: each["loss"] for each in report["findings"] if each["breaking"]}
    assert not report["ok"]
    assert f".{case.old}" in losses[f"{case.cls}.{case.old}"]["path"]


@cases(right_steps)
def test_a_right_step_passes(case, baseline, tmp_path):
    report = gated(case, baseline, tmp_path)

    assert [finding for finding in report["findings"] if not finding["covered"]] == []
    assert (bool(report["findings"]), report["warnings"]) == (True, [])
    assert all(step["changed"] and step["real"] for step in report["steps"])
