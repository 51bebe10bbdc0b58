"""What `gate --write-steps` does to the file."""

import math
from pathlib import Path

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from tests.gate import changed_fork, stats_fork
from tests.gate.changed_fork import STATE
from tests.gate.driver import read_toml, run
from tests.support import exact, read, write

REMOVE, RENAME = {"remove": "Stat.max"}, {"rename": "Stat.count", "to": "size"}


def test_a_file_of_the_users_own_is_only_added_to_and_only_once(project):
    own = b"\xef\xbb\xbfformat = 1\r\n[[step]] # mine\r\nremove='Stat.max'\r\nwhere={count=-9}"
    (file := Path("mine.toml")).write_bytes(own)
    project.edit("    max: Optional[float] = None\n", "")
    project.edit("count:", "size:")
    project.edit("    min:", "    labels: Optional[set[str]] = None\n    min:")

    project.gate("--write-steps", file)
    first = file.read_bytes()
    project.gate("--write-steps", file)

    assert first.startswith(own)
    assert first.count(b"No step can cover") == 1
    assert file.read_bytes() == first
    assert read_toml(file)["step"] == [REMOVE | {"where": {"count": -9}}, RENAME]


def test_a_new_file_starts_with_the_steps_in_use(project):
    project.edit("    max: Optional[float] = None\n", "")
    project.edit("count:", "size:")
    project.steps('remove = "Stat.max"')

    project.gate("--write-steps", "new.toml")

    assert read_toml("new.toml")["step"] == [REMOVE, RENAME]


@pytest.mark.parametrize(
    ("text", "cause"), [("format = 1\nstep = []\n", "[[step]] tables"), ("[project]\n", "format")]
)
def test_a_file_that_cannot_be_added_to_is_left_alone(project, text, cause):
    (file := Path("mine.toml")).write_text(text)

    result = run("gate", "--against", project.against, "--root", "fork", "--write-steps", file)

    assert (result.exit_code, file.read_text()) == (2, text)
    assert cause in result.stderr


VALUES = st.recursive(
    st.text() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.just(math.nan),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=2, phases=[Phase.explicit, Phase.generate])
@example(
    ['\x7f"\\\n\u2028\U0001f642', {"a.b": {}, "": [-0.0, 1e22]}, math.nan, -math.inf, 2**63 - 1]
)
@given(st.lists(VALUES, min_size=12, max_size=12))
def test_any_default_is_written_as_it_is(project, stats_snapshot, defaults):
    names = [f"f{number:02}" for number in range(len(defaults))]
    old, fields = read(stats_snapshot), "".join(f"    {name}: object = print\n" for name in names)
    for name, default in zip(names, defaults, strict=True):
        old["classes"]["Stat"]["fields"][name] = {"type": "Any", "default": default}
    project.against = write(Path("old.json"), old)
    Path("fork.py").write_text(stats_fork.FORK + fields)
    (file := Path("new.toml")).write_text("")

    project.gate("--write-steps", file)

    steps = read_toml(file)["step"]
    assert [step["add"] for step in steps] == [f"Stat.{name}" for name in names]
    assert exact([step["value"] for step in steps]) == exact(defaults)


def test_a_step_that_would_be_refused_is_only_a_comment(tmp_path, before_changes):
    source = changed_fork.before(
        tmp_path, (STATE, "request_states", "states"), (STATE, "usd", "dollars")
    )

    run(
        "gate",
        "--against",
        before_changes,
        "--source",
        source,
        "--write-steps",
        tmp_path / "new.toml",
    )

    assert read_toml(tmp_path / "new.toml")["step"] == [
        {"rename": "RequestResult.charges[].usd", "to": "dollars"}
    ]
    assert "This step would be refused" in (tmp_path / "new.toml").read_text()
