"""Every generated wrong step is named by migrate, and no right one is refused."""

import copy

import pytest

import compat
from tests.step_generator import right_steps, wrong_steps
from tests.support import exact, one_request, read, write

SEEDS = (0, 1)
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


@cases(wrong_steps)
def test_a_wrong_step_is_named_and_replaces_nothing(case, state, tmp_path):
    source = write(tmp_path / "run" / "scenario_state.json", state)

    report = compat.migrate(source, in_place=True, steps=case.write(tmp_path))

    skipped = [entry.path for entry in report.account if entry.kind == "skipped"]
    if "where" in case.toml:
        assert [path.rpartition(".")[2] for path in skipped] == [case.old]
    else:
        assert f".{case.old}" in report.files[0].error.path
        assert (report.ok, exact(read(source))) == (False, exact(state))


@cases(right_steps)
def test_a_right_step_loses_nothing_and_its_inverse_leads_back(case, state, tmp_path):
    source, steps = write(tmp_path / "run" / "scenario_state.json", state), case.write(tmp_path)

    there = compat.migrate(source, tmp_path / "fork", steps=steps)
    back = compat.migrate(tmp_path / "fork", tmp_path / "back", steps=steps, to="0.5.16")

    assert (there.ok, back.ok, bool(there.account)) == (True, True, True)
    assert compat.diff(source, tmp_path / "back" / source.name, tolerance=1e-12).ok
