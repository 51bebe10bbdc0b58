"""A number that a float cannot hold is named, and never rounded in silence."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import compat
from tests.support import one_request

ROUNDED = [
    "12345678901234567.89",
    "1e-400",
    "-1E999",
    "9007199254740993.0",
    "0.12345678901234567",
    "1e99999999999999999999999",
]
KEPT = ["1.10", "1E5", "1e-05", "0e-400", "-0.0", "0.10000000000000001", "5e-324", "1" * 40]


def state_with(folder, number, *, indent=2, other=1):
    """An old state, which needs migrating, with the number in its request and in its spec."""
    state, request = one_request("0.2.4")
    request["instance"]["extra_data"] = {"other": other, "amounts": [0.5, "NUMBER"]}
    state["adapter_spec"]["fork_key"] = "NUMBER"
    file = folder / "scenario_state.json"
    file.write_text(json.dumps(state, indent=indent).replace('"NUMBER"', number))
    return file


@pytest.mark.parametrize("number", ROUNDED)
@pytest.mark.parametrize(("indent", "other"), [(2, 1), (None, "é, 1e-400,"), (2, float("nan"))])
def test_check_names_a_number_that_would_be_rounded(tmp_path, number, indent, other):
    (file,) = compat.check(state_with(tmp_path, number, indent=indent, other=other)).files

    assert file.verdict == "failed"
    assert {problem.path for problem in file.problems if number in problem.message} == {
        "$.request_states[].instance.extra_data.amounts[]",
        "$.adapter_spec.fork_key",
    }


@pytest.mark.parametrize("number", [*KEPT, '"12345678901234567.89"'])
def test_another_spelling_of_the_same_number_passes(tmp_path, number):
    assert compat.check(state_with(tmp_path, number)).ok


@given(st.floats())
def test_every_float_that_python_writes_passes(tmp_path, number):
    assert compat.check(state_with(tmp_path, json.dumps(number))).ok
