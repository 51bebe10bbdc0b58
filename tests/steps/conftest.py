import json

import pytest

from tests.support import long_state, write


@pytest.fixture
def source(tmp_path):
    """Three records, with times, splits and stop sequences of their own."""
    state = json.loads(json.dumps(long_state("0.5.16", 3)))
    values = zip((0.6803, 0.6785, 0.5), ("valid", "test", "test"), strict=True)
    for record, (time, split) in zip(state["request_states"], values, strict=True):
        record["result"] |= {"request_time": time, "cached": time == 0.5}
        record["instance"] |= {"split": split, "sub_split": split}
        record["request"]["stop_sequences"] = ["a", "b", "c"]
    return write(tmp_path / "in" / "scenario_state.json", state)
