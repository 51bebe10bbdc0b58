"""Every generated wrong step is named by migrate, and no right one is refused."""

import copy

import pytest

import compat
from compat.steps.fork_steps import read_steps
from compat.steps.fork_steps.effects import same_meaning
from tests.step_generator import right_steps, wrong_steps
from tests.support import exact, one_request, read, write

SEEDS = (0, 1, 2)
TEXTS = ["Why?", " Zoë asks:\nwhy  not? " + "Because. " * 40 + "\n", ""]
NUMBERS = [0.680312345678, -123.456789012345, 0.5]
LISTS = [["zz", "b", "zz", "aaa", "c"], [], ["correct"]]


def cases(generate):
    distinct = {case.name: case for seed in SEEDS for case in generate(seed)}
    return pytest.mark.parametrize("case", distinct.values(), ids=list(distinct))


@pytest.fixture(scope="module")
def state():
    """Three records that differ in each field that the generator knows."""
    state, first = one_request()
    state["request_states"] = []
    for index, (text, number, items) in enumerate(zip(TEXTS, NUMBERS, LISTS, strict=True)):
        record, flag = copy.deepcopy(first), index == 1
        completion = {"text": text, "logprob": number, "tokens": [{"text": "a", "logprob": number}]}
        record["prompt_truncated"] = flag
        record["instance"] |= {"input": {"text": text}, "split": ["train", "valid", "test"][index]}
        record["instance"]["references"][0]["tags"] = items
        record["request"] |= {"prompt": text, "stop_sequences": items, "echo_prompt": flag}
        record["request"] |= {"max_tokens": 5003 + index, "num_completions": 1 + index}
        record["result"] |= {"cached": flag, "success": not flag, "completions": [completion]}
        record["result"] |= {"request_time": number, "request_datetime": 1700000001 + index}
        state["request_states"].append(record)
    return state


def entries_of(case, state, folder):
    """Migrates in place, where a file with a loss must be left alone and any other must not."""
    source = write(folder / "run" / "scenario_state.json", state)
    report = compat.migrate(source, in_place=True, steps=case.write(folder))
    assert report.ok == (not report.losses)
    assert report.ok or exact(read(source)) == exact(state)
    return report.account


@cases(wrong_steps)
def test_a_wrong_step_is_named(case, state, tmp_path):
    named = [
        each for each in entries_of(case, state, tmp_path) if each.loss or each.kind == "skipped"
    ]

    assert named
    assert all(f".{case.old}" in each.path for each in named)


@cases(right_steps)
def test_a_right_step_loses_nothing_and_its_inverse_leads_back(case, state, tmp_path):
    entries = entries_of(case, state, tmp_path)

    assert entries
    assert [each for each in entries if each.loss or each.kind in ("skipped", "dropped")] == []
    if not case.module or "undo" in case.toml:
        steps = read_steps(case.write(tmp_path))
        there = steps.apply(state, "scenario_state.json")
        assert same_meaning(steps.inverse().apply(there, "scenario_state.json"), state)
