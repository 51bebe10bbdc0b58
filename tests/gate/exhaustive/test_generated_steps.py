"""Every generated wrong step fails the gate, and no right one is refused."""

import json

import pytest

import compat
from tests.gate.stock_classes import REQUIRED, ROOT, stock_classes, write_classes
from tests.step_generator import right_steps, wrong_steps
from tests.support import one_request, write


def cases(generate):
    distinct = {case.name: case for case in generate(0)}
    return pytest.mark.parametrize("case", distinct.values(), ids=list(distinct))


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    folder = write_classes(tmp_path_factory.mktemp("stock"))
    (file := folder / "schema.json").write_text(json.dumps(compat.schema(source=folder, root=ROOT)))
    return file


def holder(record, case):
    """The object that holds the case's class. Only Request and Input have cases with a default."""
    return {"Request": record, "Input": record["instance"]}[case.cls]


def gated(case, baseline, folder):
    steps = case.write(folder)
    _, _, default = stock_classes()[case.cls][case.old]
    if default not in (REQUIRED, None):
        # A file without the key must mean what it meant, so the new default is the old one's image.
        state, record = one_request()
        holder(record, case)[case.cls.lower()] = {case.old: default}
        loaded = compat.load(write(folder / "scenario_state.json", state), steps=steps)
        (record,) = json.loads(compat.to_json(loaded))["request_states"]
        default = holder(record, case)[case.cls.lower()].get(case.new, default)
    write_classes(folder, {f"{case.cls}.{case.old}": (case.new, case.new_type, default)})
    return compat.run_gate(baseline, source=folder, root=ROOT, steps=steps).as_json()


@cases(wrong_steps)
def test_a_wrong_step_fails_with_the_value_that_it_loses(case, baseline, tmp_path):
    report = gated(case, baseline, tmp_path)

    losses = {
        finding["path"]: finding["loss"] for finding in report["findings"] if finding["breaking"]
    }
    assert not report["ok"]
    assert f".{case.old}" in losses[f"{case.cls}.{case.old}"]["path"]


@cases(right_steps)
def test_a_right_step_passes(case, baseline, tmp_path):
    report = gated(case, baseline, tmp_path)

    assert [finding for finding in report["findings"] if not finding["covered"]] == []
    assert (bool(report["findings"]), report["warnings"]) == (True, [])
    assert all(step["changed"] and step["real"] for step in report["steps"])
