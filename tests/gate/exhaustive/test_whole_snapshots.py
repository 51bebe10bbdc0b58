"""The gate on damaged snapshots, and on those of every release."""

import sys

from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from scripts.published import RELEASES
from tests.gate.damaged import damaged
from tests.gate.driver import FORK


@settings(max_examples=150)
@given(st.data())
def test_a_baseline_with_any_value_at_any_place(fork_snapshot, tmp_path, data):
    file = damaged(fork_snapshot, tmp_path, data)

    try:
        compat.run_gate(file, source=FORK, python=sys.executable)
    except compat.CompatError as error:
        assert error.file == str(file)  # noqa: PT017


def test_our_model_has_every_field_of_every_release():
    report = compat.run_gate(since=RELEASES[0], root="compat.model", codec="compat").as_json()

    described = {
        name
        for version in RELEASES
        for name, cls in compat.schema(release=version)["perturbations"].items()
        if cls != "PerturbationDescription"
    }
    rules = ("field-removed", "field-renamed", "file-removed", "adapter-method-removed")
    assert [
        (found["rule"], found["path"])
        for found in report["findings"]
        if found["rule"] in rules
        or (found["rule"] == "perturbation-removed" and found["path"] in described)
    ] == []
