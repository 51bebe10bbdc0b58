"""Whatever a snapshot or the settings hold, the outcome is a result or a `CompatError`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from compat import CompatError
from tests.gate.damaged import damaged
from tests.support import read, run_of, write

SPEC = run_of("0.5.16") / "run_spec.json"


@settings(max_examples=150)
@given(st.data())
def test_a_snapshot_with_any_value_at_any_place(fork_snapshot, tmp_path, data):
    file = damaged(fork_snapshot, tmp_path, data)

    try:
        compat.check(SPEC, against=file)
    except CompatError as error:
        assert error.file == str(file)  # noqa: PT017


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("list[" * 500 + "int" + "]" * 500, "is not a type"),
        ("list[" * 150 + "int" + "]" * 150, "is not a type"),
        ("Literal[[1]]", "is not a type"),
        ("tuple[int, AdapterSpec]", "AdapterSpec must hold itself"),
    ],
    ids=["very deep", "deep", "list as a choice", "endless"],
)
def test_a_type_that_no_value_can_have(fork_snapshot, tmp_path, spelling, cause):
    snapshot = read(fork_snapshot)
    snapshot["classes"]["AdapterSpec"]["fields"]["model"] = {"type": spelling}

    with pytest.raises(CompatError, match=cause):
        compat.run_gate(write(tmp_path / "schema.json", snapshot))


TOML_VALUES = st.sampled_from(
    ['"field-removed"', '""', "1", "9" * 5000, "true", "[]", "[[1]]", "{}", "[{}]", "1979-05-27"]
)


@settings(max_examples=50)
@given(
    st.sampled_from(
        ["[tool.helm-compat]", "[tool.helm-compat.gate]", "[[tool.helm-compat.gate.accept]]"]
    ),
    st.dictionaries(
        st.sampled_from(["rule", "path", "reason", "accept", "version", "gate"]), TOML_VALUES
    ),
)
def test_settings_with_any_keys_and_values(tmp_path, table, values):
    lines = [table, *(f"{key} = {value}" for key, value in values.items())]
    (file := tmp_path / "pyproject.toml").write_text("\n".join(lines))

    # The baseline is read after the settings, and this one ends the run before it costs any time.
    with pytest.raises(CompatError) as caught:
        compat.run_gate(SPEC, config=file)

    assert caught.value.file in (str(file), str(SPEC))
