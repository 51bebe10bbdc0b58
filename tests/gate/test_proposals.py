"""`gate --write-steps`."""

import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compat import CompatError
from compat.gate.steps_file import Proposal, write_steps
from compat.storage.toml import read_toml
from compat.values import identical
from tests.gate import changed_fork
from tests.gate.changed_fork import STATE
from tests.gate.driver import PERTURBATIONS, RUNNER, report, run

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
RENAME = Proposal("A rename.", [{"rename": "Token.text", "to": "piece"}])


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
    assert {each["covered"] for each in parsed["findings"]} == {True}
    assert file.read_text() == text


def test_a_file_of_the_users_own_is_only_added_to_and_only_once(tmp_path):
    own = b"\xef\xbb\xbfformat = 1\r\n[[step]] # mine\r\nremove='Token.logprob'"
    (file := tmp_path / "steps.toml").write_bytes(own)
    proposals = [
        Proposal("Gone.", [{"remove": "Token.logprob"}]),
        RENAME,
        Proposal("Odd.", [], "?"),
    ]

    assert write_steps(file, proposals, None) == proposals[1:]
    assert write_steps(file, proposals, None) == []

    assert file.read_bytes().startswith(own)
    assert read_toml(file)["step"] == [{"remove": "Token.logprob"}, *RENAME.options]


def test_a_new_file_starts_with_the_steps_in_use(tmp_path):
    (old := tmp_path / "old.toml").write_text('format = 1\n[[step]]\nremove = "Token.logprob"\n')

    write_steps(tmp_path / "new.toml", [RENAME], old)

    assert read_toml(tmp_path / "new.toml")["step"] == [*read_toml(old)["step"], *RENAME.options]


def test_a_file_that_cannot_be_added_to_is_left_alone(tmp_path):
    (file := tmp_path / "steps.toml").write_text("format = 1\nstep = []\n")
    with pytest.raises(CompatError, match=r"\[\[step\]\] tables"):
        write_steps(file, [RENAME], None)

    file.write_text("[project]\n")
    assert run("gate", "--against", "0.5.16", "--write-steps", file).exit_code == 2
    assert file.read_text() == "[project]\n"


VALUES = st.recursive(
    st.text() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.just(math.nan),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=25)
@given(VALUES, st.text())
def test_any_default_is_written_as_it_is(tmp_path, value, about):
    (file := tmp_path / "steps.toml").write_text("")
    step = {"add": "Request.extra", "value": value}

    write_steps(file, [Proposal(about, [step]), Proposal(about, [step], "Choose.")], None)

    assert identical(read_toml(file)["step"], [step])


def test_a_step_that_would_be_refused_is_only_a_comment(tmp_path):
    refused = Proposal("A rename.", [{"rename": "ScenarioState.request_states", "to": "states"}])

    write_steps(file := tmp_path / "steps.toml", [refused, RENAME], None)

    assert read_toml(file)["step"] == RENAME.options
    assert "This step would be refused" in file.read_text()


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
