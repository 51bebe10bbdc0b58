"""`gate --write-steps`."""

from pathlib import Path

from tests.gate import changed_fork
from tests.gate.changed_fork import STATE
from tests.gate.driver import PERTURBATIONS, RUNNER, read_toml, report, run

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
