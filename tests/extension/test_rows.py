"""Laws of the table rows, for any mix of runs."""

import json
from collections import defaultdict
from dataclasses import dataclass
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from compat import ScenarioSpec
from compat.naming.runs import Variant, divide_rows, labels
from compat.naming.values import excerpts

GROUPS = ["first", "second"]


@dataclass(frozen=True)
class CoarseSpec:
    model: str
    args: None = None


values = st.sampled_from([1, 1.0, True, "1", None, [], {}, [1], "x" * 50 + "a", "x" * 50 + "b"])
runs = st.builds(
    SimpleNamespace,
    model=st.sampled_from(["m", "n"]),
    run_spec=st.builds(
        SimpleNamespace,
        groups=st.lists(st.sampled_from(GROUPS), min_size=1, unique=True),
        scenario_spec=st.sampled_from([ScenarioSpec("s"), ScenarioSpec("t")]),
        adapter_spec=st.builds(
            SimpleNamespace,
            method=st.sampled_from(["generation", "chat", "a.Adapter", "b.Adapter"]),
            args=st.none() | st.dictionaries(st.sampled_from("pq"), values),
        ),
    ),
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(runs, min_size=1, max_size=8))
def test_no_run_is_lost_no_cell_mixes_variants_and_labels_differ(all_runs):
    by_model = defaultdict(list)
    for run in all_runs:
        by_model[CoarseSpec(run.model)].append(run)

    divided = divide_rows(by_model, set(GROUPS))

    rows = {(key.model, label): members for key, label, members in divided}
    assert len(rows) == len(divided)
    assert sorted(id(run) for row in rows.values() for run in row) == sorted(map(id, all_runs))
    for row in rows.values():
        for one, other in ((a.run_spec, b.run_spec) for a in row for b in row):
            if set(one.groups) & set(other.groups) and Variant.of(one) != Variant.of(other):
                # Only HELM's own average is left: built-in methods over different scenarios.
                assert not Variant.of(one).is_extended
                assert one.scenario_spec != other.scenario_spec


def test_a_label_shows_the_part_of_a_long_text_that_differs():
    start = "You are a careful geography teacher who never guesses. "
    endings = ["Answer in one word.", "Answer in one sentence."]
    variants = [Variant("a.B", json.dumps({"n": 1, "system": start + end})) for end in endings]

    label_of = labels(set(variants))

    assert [label_of[variant] for variant in variants] == [
        (("args.system", '"...in one word."'),),
        (("args.system", '"...in one sentence."'),),
    ]


pieces = st.sampled_from(["a", "b", " ", "...", "word " * 9, "x" * 45])


@settings(derandomize=True, deadline=None)
@given(st.sets(st.lists(pieces, max_size=6).map("".join), min_size=1, max_size=5))
def test_excerpts_differ_and_are_short(texts):
    short = excerpts(texts)

    assert len(set(short.values())) == len(texts)
    assert all(len(each) <= 46 * max(1, len(texts) - 1) + 10 for each in short.values())
