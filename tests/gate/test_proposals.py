"""`gate --write-steps`."""

import math
from pathlib import Path

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from tests.gate import changed_fork, stats_fork
from tests.gate.changed_fork import STATE
from tests.gate.driver import PERTURBATIONS, RUNNER, read_toml, report, run
from tests.support import exact, read, write

CERTAIN = [
    {"remove": "Token.logprob"},
    {"rename": "RequestResult.charges[].usd", "to": "dollars"},
    {"add": "Request.echo_prompt", "value": False},
    {"add": "Request.top_p", "value": 1.0},
    {"wrap": "Request.prompt", "key": "text"},
    {"wrap": "Request.random", "list": True},
    {"wrap": "Request.stop_sequences[]", "key": "text"},
    {"move": "RequestState.num_train_instances", "to": "request.num_train_instances"},
    {"rename_class": "helm.benchmark.old.Quiz", "to": "helm.benchmark.new.Quiz"},
]
# What the maintainer uncomments, and puts in the blanks.
DECISIONS = [
    ('scale = "RequestResult.batch_request_time"\nby = ...\nto = "batch_seconds"', ["1"]),
    ('map = "Request.echo_prompt"\nvalues = [[true, ...], [false, ...]]', ['"yes"', '"no"']),
    ('add = "RequestState.worker"\nvalue = ...', ['"unknown"']),
    ('map = "PerturbationDescription.name"\nvalues = { typos = "slips" }', []),
    ('map = "AdapterSpec.method"\nvalues = { chat = "dialog" }', []),
]
REMOVE, RENAME = {"remove": "Stat.max"}, {"rename": "Stat.count", "to": "size"}


def test_from_the_failing_gate_to_a_passing_one(tmp_path, before_changes, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = Path("steps.toml")
    Path("pyproject.toml").write_text('[tool.helm-compat]\nsteps = "steps.toml"')
    source = changed_fork.after(tmp_path)
    arguments = "--against", before_changes, "--source", source, "--write-steps", file

    result = run("gate", *arguments)

    assert result.exit_code == 1
    assert "Added 9 steps to steps.toml. It also has 5 comments" in result.stderr
    assert read_toml(file)["step"] == CERTAIN
    text = file.read_text()
    assert '# to = "cost"' in text

    for step, values in DECISIONS:
        table = f"[[step]]\n{step}"
        commented = "# " + table.replace("\n", "\n# ")
        assert commented in text
        for value in values:
            table = table.replace("...", value, 1)
        text = text.replace(commented, table)
    file.write_text(text)
    parsed = report(*arguments)

    assert parsed["ok"]
    assert {finding["covered"] for finding in parsed["findings"]} == {True}
    assert file.read_text() == text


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

    assert read_toml(tmp_path / "new.toml")["step"] == [CERTAIN[1]]
    assert "This step would be refused" in (tmp_path / "new.toml").read_text()


def test_changes_for_which_no_step_is_certain(tmp_path):
    hosts = (STATE, "charges: list[Charge]", "charges: dict[str, Charge]")
    (baseline := tmp_path / "schema.json").write_text(
        run("schema", "--source", changed_fork.before(tmp_path / "old", hosts)).stdout
    )
    source = changed_fork.before(
        tmp_path / "new",
        hosts,
        (STATE, "usd", "dollars"),
        # Either of two lost fields may have become the new one.
        (STATE, "request_time: float | None = None\n    batch_request_time", "duration"),
        (STATE, "    logprob: float\n", ""),
        (STATE, "tokens: list[Token]", "tokens: list[Token]\n    logprob: float = 0"),
        (STATE, "top_p: float = 1.0", "top_p: float | None = None"),
        (STATE, "prompt: str\n", "prompt: dict[str, str]\n"),
        (PERTURBATIONS, "prob: float = 0.0", "rate: float = 0.5"),
        (RUNNER, ", hash=False", ""),
        (RUNNER, "adapter_spec:", "adapter:"),
        (RUNNER, "max_tokens", "limit"),
    )
    file = tmp_path / "steps.toml"

    run("gate", "--against", baseline, "--source", source, "--write-steps", file)

    # These two are certain, although one is inside the other.
    assert read_toml(file)["step"] == [
        {"rename": "AdapterSpec.max_tokens", "to": "limit"},
        {"rename": "RunSpec.adapter_spec", "to": "adapter"},
    ]
    for expected in (
        'function = ...\n# on = "RequestResult"',
        'rename = "RequestResult.request_time"\n# to = "duration"',
        'rename = "RequestResult.batch_request_time"\n# to = "duration"',
        'function = ...\n# on = "Token"',
        'add = "Request.top_p"\n# value = 1.0',
        'wrap = "Request.prompt"\n# key = ...',
        'to = "rate"\n# where = { name = "typos" }',
        "No step can cover",
    ):
        assert expected in file.read_text()
