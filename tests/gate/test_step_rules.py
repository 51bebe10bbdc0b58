"""A finding is covered only if each of its values arrives, and a wrong step fails."""

import json

import pytest

from compat.gate.baselines import Baseline
from compat.gate.process import Source, start
from compat.gate.run import judge
from compat.schemas.snapshot import load_snapshot
from compat.steps.fork_file import read_steps
from tests.gate import changed_fork
from tests.gate.changed_fork import STATE
from tests.gate.driver import CODEC, report, run, verdicts

BATCH = "RequestResult.batch_request_time"
RIGHT = {
    BATCH: f'rename = "{BATCH}"\nto = "batch_seconds"',
    "RequestState.num_train_instances": (
        'move = "RequestState.num_train_instances"\nto = "request.num_train_instances"'
    ),
    "Token.logprob": 'remove = "Token.logprob"',
    "Charge.usd": 'rename = "RequestResult.charges[].usd"\nto = "dollars"',
    "RequestState.worker": 'add = "RequestState.worker"\nvalue = "unknown"',
    "echo default": 'add = "Request.echo_prompt"\nvalue = "no"',
    "Request.echo_prompt": 'map = "Request.echo_prompt"\nvalues = [[true, "yes"], [false, "no"]]',
    "Request.prompt": 'wrap = "Request.prompt"\nkey = "text"',
    "Request.random": 'wrap = "Request.random"\nlist = true',
    "Request.stop_sequences": 'wrap = "Request.stop_sequences[]"\nkey = "text"',
    "Request.top_p": 'add = "Request.top_p"\nvalue = 1.0',
    "typos": 'map = "PerturbationDescription.name"\nvalues = { typos = "slips" }',
    "chat": 'map = "AdapterSpec.method"\nvalues = { chat = "dialog" }',
    "Quiz": 'rename_class = "helm.benchmark.old"\nto = "helm.benchmark.new"',
}
FUNCTIONS = """
def converted(convert):
    def step(result):
        result = dict(result)
        if "batch_request_time" in result:
            result["batch_seconds"] = convert(result.pop("batch_request_time"))
        return result
    return step

in_seconds = converted(lambda milliseconds: milliseconds / 1000)
rounded = converted(lambda value: float(int(value)))
without_zero = converted(lambda value: value or None)
refusing_real_values = converted(lambda value: value if value < 100 else 1 / 0)

def doubling(request):
    return request | {"top_p": request.get("top_p", 1) * 2}
"""


def function(name, on="RequestResult"):
    return f'function = "gate_test_steps:{name}"\non = "{on}"'


@pytest.fixture(scope="module")
def gate(tmp_path_factory, before_changes):
    """The verdict with the right steps, after some of them are replaced."""
    folder = tmp_path_factory.mktemp("steps")
    (folder / "gate_test_steps.py").write_text(FUNCTIONS)
    result = {"completions": [], "charges": [], "batch_request_time": 1500.0}
    state = {"request": {"prompt": "Hi"}, "num_train_instances": 0, "result": result}
    (corpus := folder / "scenario_state.json").write_text(json.dumps({"request_states": [state]}))
    baselines = [Baseline(load_snapshot(before_changes))]

    def with_steps(replaced):
        tables = (f"[[step]]\n{step}\n" for step in (RIGHT | replaced).values() if step)
        (file := folder / "steps.toml").write_text("format = 1\n" + "".join(tables))
        return judge(process, baselines, corpora=[str(corpus)], steps=read_steps(file))

    with start(Source(changed_fork.after(folder))) as process:
        yield with_steps


def broken(verdict):
    return {(each.rule, each.path): each.evidence.detail for each in verdict.breaking}


def test_the_right_steps_cover_every_finding(gate):
    verdict = gate({})

    assert [each.evidence.effect for each in verdict.findings] == ["covered"] * 14
    assert verdict.notes == [
        "step 3 (remove Token.logprob) loses values of Token.logprob, as declared"
    ]


def test_a_function_may_convert_a_value(gate):
    verdict = gate({BATCH: function("in_seconds")})

    assert broken(verdict) == {}
    assert verdict.findings[0].evidence.detail.endswith("batch_seconds = 0.0005")


# Each case has several wrong steps that do not affect each other, since a run takes a while.
WRONG = {
    "missing": (
        {BATCH: None, "Request.top_p": None, "chat": None, "Request.random": None},
        {
            ("field-removed", BATCH): "is lost",
            ("default-changed", "Request.top_p"): "from 1.0 to 0.9",
            ("adapter-method-removed", "chat"): "no adapter for chat",
            ("type-changed", "Request.random"): "to a list",
        },
    ),
    "mistyped": (
        {
            BATCH: f'rename = "{BATCH}"\nto = "batch_secnods"',
            "Request.top_p": 'add = "Request.top_p"\nvalue = 0.5',
            "RequestState.worker": 'add = "RequestState.worker"\nvalue = 3',
            "chat": 'map = "AdapterSpec.method"\nvalues = { chat = "dialogue" }',
            "Quiz": 'rename_class = "helm.benchmark.old"\nto = "helm.benchmark.nwe"',
        },
        {
            ("field-removed", BATCH): "reaches no field",
            ("default-changed", "Request.top_p"): "meant 1.0, and is now read as",
            ("required-field-added", "RequestState.worker"): 'to 3, which is read as "3"',
            ("adapter-method-removed", "chat"): "which the candidate does not know",
            ("step-fails", "helm.benchmark.old.Quiz"): "has no helm.benchmark.nwe.Quiz",
        },
    ),
    "onto another field": (
        {BATCH: f'rename = "{BATCH}"\nto = "request_time"'},
        {("field-removed", BATCH): "the steps fail"},
    ),
    "giving up too much": (
        {
            BATCH: function("rounded"),
            "Request.random": 'remove = "Request.random"',
            "extra": 'remove = "RequestResult.request_time"',
        },
        {
            ("field-removed", BATCH): "= 3.5 becomes",
            ("type-changed", "Request.random"): "which the candidate still reads",
            ("step-fails", "RequestResult.request_time"): "which the candidate still reads",
        },
    ),
    "half of the values": (
        {
            BATCH: function("without_zero"),
            "Request.echo_prompt": 'map = "Request.echo_prompt"\nvalues = [[false, "no"]]',
        },
        {
            ("field-removed", BATCH): "= 0.0 is gone",
            ("type-changed", "Request.echo_prompt"): "raises",
        },
    ),
    "only in the corpus": (
        {BATCH: function("refusing_real_values"), "extra": function("doubling", "Request")},
        {("step-fails", "Request.top_p"): "second time", ("step-fails", "RequestState.result"): ""},
    ),
}


@pytest.mark.parametrize("case", WRONG)
def test_wrong_steps(gate, case):
    replaced, expected = WRONG[case]

    found = broken(gate(replaced))

    assert {key: text for key, text in expected.items() if text not in found.get(key, "?")} == {}
    assert expected.keys() <= found.keys()
    assert ("type-changed", "Request.prompt") not in found


def test_a_codec_that_moves_a_value_passes_and_one_that_damages_it_does_not(
    tmp_path, before_changes
):
    hook = """def from_json(text, cls):
    for old, new in [("batch_request_time", "batch_seconds"), ("usd", "dollars"),
                     ("logprob", "whole"), ("top_p", "nucleus")]:
        text = text.replace(f'"{old}":', f'"{new}":')
"""
    source = changed_fork.before(
        tmp_path,
        (CODEC, "def from_json(text, cls):\n", hook),
        (STATE, "batch_request_time", "batch_seconds"),
        (STATE, "usd: float", "dollars: float"),
        (STATE, "logprob: float", "whole: int = 0"),
        (STATE, "top_p: float = 1.0", "nucleus: float = 0.9"),
    )

    parsed = report("--against", before_changes, "--source", source)

    assert verdicts(parsed) == {
        ("field-renamed", BATCH, "moved"),
        ("field-renamed", "Charge.usd", "moved"),
        ("field-removed", "Token.logprob", "dropped"),
        ("field-removed", "Request.top_p", "changed"),
    }
    assert [each["breaking"] for each in parsed["findings"]] == [True, True, False, False]


def test_steps_need_run_files(tmp_path):
    result = run("gate", "--against=0.5.16", "--root=json:Spec", "--steps", tmp_path / "steps.toml")

    assert result.exit_code == 2
    assert "steps act on run files" in result.stderr
