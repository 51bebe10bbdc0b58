"""A finding is covered only if each of its values arrives, and a wrong step fails."""

import json
from pathlib import Path

import pytest

import compat
from tests.gate import changed_fork
from tests.gate.changed_fork import STATE
from tests.gate.driver import CODEC, breaking, report, run, verdicts
from tests.gate.stats_fork import LOSES
from tests.migrate.step_files import function_step
from tests.support import exact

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
def moved(old, new, convert):
    def step(result):
        if result.get(old) is not None:
            result[new] = convert(result.pop(old))
        return result
    return step

def converted(convert):
    return moved("batch_request_time", "batch_seconds", convert)

in_seconds = converted(lambda milliseconds: milliseconds / 1000)
rounded = converted(lambda value: round(value / 1000, 3))
without_zero = converted(lambda value: value / 1000 or None)
refusing_real_values = converted(lambda value: value / 1000 if value < 100 else 1 / 0)
back = moved("batch_seconds", "batch_request_time", lambda seconds: seconds * 1000)

def doubling(request):
    return request | {"top_p": request.get("top_p", 1) * 2}
"""
WRAPPING = """
import dataclasses, json
@dataclasses.dataclass
class Text:
    text: str
@dataclasses.dataclass
class Row:
    x: {hint}
def from_json(text, cls):
    x = json.loads(text)["x"]
    return Row({value})
def to_json(row):
    return json.dumps(dataclasses.asdict(row))
"""
DOUBLING = 'function = "gate_test_steps:doubling"\non = "Request"\nloses = "The original."'


def function(name):
    return (
        f'function = "gate_test_steps:{name}"\non = "RequestResult"\nundo = "gate_test_steps:back"'
    )


@pytest.fixture(scope="module")
def gate(tmp_path_factory, before_changes):
    """The verdict with the right steps, after some of them are replaced."""
    folder = tmp_path_factory.mktemp("steps")
    (folder / "gate_test_steps.py").write_text(FUNCTIONS)
    result = {"completions": [], "charges": [], "batch_request_time": 1500.0}
    state = {"request": {"prompt": "Hi"}, "num_train_instances": 0, "result": result}
    (corpus := folder / "scenario_state.json").write_text(json.dumps({"request_states": [state]}))
    source = changed_fork.after(folder)

    def with_steps(replaced):
        tables = (f"[[step]]\n{step}\n" for step in (RIGHT | replaced).values() if step)
        (file := folder / "steps.toml").write_text("format = 1\n" + "".join(tables))
        return compat.run_gate(before_changes, source=source, corpus=corpus, steps=file).as_json()

    return with_steps


@pytest.mark.parametrize(
    "replaced", [{}, {BATCH: function("in_seconds")}], ids=["plain", "function"]
)
def test_the_right_steps_cover_every_finding(gate, replaced):
    parsed = gate(replaced)

    assert [finding["covered"] for finding in parsed["findings"]] == [True] * 14
    assert [step["declared_losses"] for step in parsed["steps"] if step["loses"]] == [
        ["Token.logprob"]
    ]
    assert len(parsed["warnings"]) == 1


# Each case has several wrong steps that do not affect each other, since a run takes a while.
WRONG = {
    "missing": (
        {BATCH: None, "Request.top_p": None, "chat": None, "Request.random": None},
        {
            ("field-removed", BATCH),
            ("default-changed", "Request.top_p"),
            ("adapter-method-removed", "chat"),
            ("type-changed", "Request.random"),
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
            ("field-removed", BATCH),
            ("default-changed", "Request.top_p"),
            ("required-field-added", "RequestState.worker"),
            ("adapter-method-removed", "chat"),
            ("step-fails", "helm.benchmark.old.Quiz"),
        },
    ),
    "onto another field or value": (
        {
            BATCH: f'rename = "{BATCH}"\nto = "request_time"',
            "chat": 'map = "AdapterSpec.method"\nvalues = { chat = "generation" }',
        },
        {("field-removed", BATCH), ("adapter-method-removed", "chat")},
    ),
    "giving up too much": (
        {
            BATCH: function("rounded"),
            "Request.random": 'remove = "Request.random"',
            "extra": 'remove = "RequestResult.request_time"',
        },
        {
            ("field-removed", BATCH),
            ("type-changed", "Request.random"),
            ("step-fails", "RequestResult.request_time"),
        },
    ),
    "half of the values": (
        {
            BATCH: function("without_zero"),
            "Request.echo_prompt": 'map = "Request.echo_prompt"\nvalues = [[false, "no"]]',
        },
        {
            ("field-removed", BATCH),
            ("type-changed", "Request.echo_prompt"),
            ("default-changed", "Request.echo_prompt"),
        },
    ),
    "only in the corpus, or the second time": (
        {BATCH: function("refusing_real_values"), "extra": DOUBLING},
        {("default-changed", "Request.top_p"), ("step-fails", "RequestState.result")},
    ),
}


@pytest.mark.parametrize("case", WRONG)
def test_wrong_steps(gate, case):
    replaced, expected = WRONG[case]

    assert breaking(gate(replaced)) == expected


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
    assert [finding["breaking"] for finding in parsed["findings"]] == [True, True, False, False]


@pytest.mark.parametrize(
    ("old", "new", "converted", "is_moved"),
    [
        ("str", "Text", "{'text': x}", True),
        ("list[str]", "list[Text]", "[{'text': item} for item in x]", True),
        ("str | list[str]", "list[str]", "[x] if isinstance(x, str) else x", True),
        ("str", "Text", "{'text': x.strip()}", False),
        ("list[str]", "list[Text]", "[{'text': item} for item in sorted(x)]", False),
        ("list[str]", "list[Text]", "[{'text': item} for item in x[:9]]", False),
    ],
)
def test_a_codec_may_wrap_each_value_in_the_new_type(tmp_path, old, new, converted, is_moved):
    for side, hint, value in [("old", old, "x"), ("new", new, converted)]:
        (tmp_path / side).mkdir()
        (tmp_path / side / "rows.py").write_text(WRAPPING.format(hint=hint, value=value))

    verdict = compat.run_gate(
        tmp_path / "old", source=tmp_path / "new", root="rows:Row", codec="rows"
    )

    (finding,) = verdict.as_json()["findings"]
    assert (finding["evidence"]["effect"] == "moved", verdict.ok) == (is_moved, is_moved)


@pytest.mark.parametrize(
    ("statement", "effect"),
    [
        ("self.top = self.top and round(self.top)", "changed"),
        ("assert self.top is None", "crash"),
    ],
)
def test_the_real_reader_must_hold_what_a_step_wrote(project, statement, effect):
    method = f"    def __post_init__(self):\n        {statement}\n"
    project.edit(" max: Optional[float] = None\n", f" top: Optional[float] = None\n{method}")
    project.steps('rename = "Stat.max"\nto = "top"')

    parsed = project.gate()

    assert ("field-renamed", "Stat.max", effect) in verdicts(parsed)
    assert ("field-renamed", "Stat.max") in breaking(parsed)


def test_steps_need_run_files(tmp_path):
    result = run("gate", "--against=0.5.16", "--root=json:Spec", "--steps", tmp_path / "steps.toml")

    assert result.exit_code == 2
    assert "steps act on run files" in result.stderr


def test_a_function_is_given_many_values_of_each_field(project):
    spellings = ["dict[str, list[int]]", "tuple[int, str]", "set[str]", "Literal['a', 'b']", "Any"]
    spellings += ["Union[list['Row'], 'Row', None] = None"]
    fields = "".join(f"    f{number}: {spelling}\n" for number, spelling in enumerate(spellings))
    project.edit(
        "Literal, Optional", f"Any, Literal, Optional, Union\n@dataclass\nclass Row:\n{fields}"
    )
    project.edit("    count:", f"{fields.replace(' = None', '')}    count:")
    project.merge("snapshot")
    seen = Path("seen.jsonl").resolve()
    record = (
        f"with open({str(seen)!r}, 'a') as log: print(__import__('json').dumps(node), file=log)"
    )
    function_step(project.folder, "Stat", record, "node.update(f0={}, f5=None)", more=LOSES)

    project.gate()

    # The shipped runs have none of the new fields.
    objects = [node for node in map(json.loads, seen.read_text().splitlines()) if "sum" not in node]
    values = {
        key: {exact(node.get(key, "absent")) for node in objects} for key in set().union(*objects)
    }
    assert [key for key in values if len(values[key]) < 2] == []
    assert {key for key in values if '"absent"' in values[key]} == {"f5", "count", "min", "max"}
    assert {key for key in values if "null" in values[key]} >= {"f5", "min", "max"}
