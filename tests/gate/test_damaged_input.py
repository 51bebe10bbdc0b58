"""Whatever a snapshot or the settings hold, the outcome is a result or a `CompatError`."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compat import CompatError
from compat.gate.corpus import generated
from compat.gate.findings import read_acceptances
from compat.gate.rules import compare
from compat.gate.witnesses import with_value
from compat.paths import ABSENT, walk
from compat.schemas.json_schema import json_schema
from compat.schemas.snapshot import load_snapshot

NAMES = [
    "int",
    "str",
    "None",
    "Any",
    "RunSpec",
    "AdapterSpec",
    "...",
    "1",
    "'a'",
    "[1]",
    "9" * 5000,
]
TYPES = st.recursive(
    st.sampled_from(NAMES),
    lambda inner: (
        st.builds(
            "{}[{}]".format,
            st.sampled_from(["list", "dict", "tuple", "set", "Literal", "Enum", "Python"]),
            st.lists(inner, max_size=2).map(lambda parts: ", ".join(parts) or "()"),
        )
        | st.builds("{} | {}".format, inner, inner)
    ),
    max_leaves=4,
)
VALUES = TYPES | st.sampled_from([ABSENT, None, True, 10**400, 0.5, "", [], [1], {}, {"a": []}])


def use(file, original):
    snapshot = load_snapshot(file)
    compare(snapshot, original)
    list(generated(snapshot))
    for name in snapshot.files:
        json_schema(name, snapshot)


@settings(max_examples=150)
@given(st.data(), VALUES)
def test_a_snapshot_with_any_value_at_any_place(fork_snapshot, tmp_path, data, value):
    original = load_snapshot(fork_snapshot)
    keys = data.draw(st.sampled_from([keys for keys, _ in walk(original.data) if keys]))
    (file := tmp_path / "schema.json").write_text(
        json.dumps(with_value(original.data, keys, value))
    )

    try:
        use(file, original)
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
    keys = "classes", "AdapterSpec", "fields", "model"
    data = with_value(json.loads(fork_snapshot.read_text()), keys, {"type": spelling})
    (file := tmp_path / "schema.json").write_text(json.dumps(data))

    with pytest.raises(CompatError, match=cause):
        load_snapshot(file)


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

    with suppress(CompatError):
        assert all(isinstance(part, str) for each in read_acceptances(file) for part in each)
