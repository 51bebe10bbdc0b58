"""Laws of the rows of HELM's leaderboards, for any mix of runs."""

from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from tests.scores.suites import stat, write_json, write_run

GROUPS = ["first", "second"]
BUILT_IN = ["generation", "chat"]
SCHEMA = {
    "metrics": [{"name": "score"}],
    "metric_groups": [{"name": "main", "metrics": [{"name": "score", "split": "test"}]}],
    "run_groups": [
        {"name": "all", "subgroups": GROUPS},
        *({"name": name, "metric_groups": ["main"]} for name in GROUPS),
    ],
}


def rows_of(suite, runs):
    """The rows of the table over both groups. Each run is named after its place in ``runs``."""
    write_json(suite / "schema.json", SCHEMA)
    for number, run in enumerate(runs):
        write_run(suite, str(number), [stat("score", 1)], **run)
    return compat.summarize(suite, group="all", on_error="raise").groups["all"][0].rows


values = st.sampled_from([1, 1.0, True, "1", None, [], {}, [1], "x" * 50 + "a", "x" * 50 + "b"])
runs = st.fixed_dictionaries(
    {
        "model": st.sampled_from(["m", "n"]),
        "groups": st.lists(st.sampled_from(GROUPS), min_size=1, unique=True),
        "scenario": st.sampled_from([("s", {}), ("t", {})]),
        "method": st.sampled_from([*BUILT_IN, "a.Adapter", "b.Adapter"]),
        "args": st.none() | st.dictionaries(st.sampled_from("pq"), values),
    }
)


def variant(run):
    return run["method"], run["args"] and repr(sorted(run["args"].items()))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(runs, min_size=1, max_size=8))
def test_no_run_is_lost_no_cell_mixes_variants_and_labels_differ(tmp_path_factory, all_runs):
    rows = rows_of(tmp_path_factory.mktemp("suite"), all_runs)

    members = [{int(name) for cell in row for name in cell.run_spec_names or ()} for row in rows]
    assert len({row[0].value for row in rows}) == len(rows)
    assert sorted(number for own in members for number in own) == list(range(len(all_runs)))
    for own in members:
        for one, other in combinations((all_runs[number] for number in own), 2):
            if set(one["groups"]) & set(other["groups"]) and variant(one) != variant(other):
                # Only HELM's own average is left: built-in methods over different scenarios.
                assert all(
                    run["method"] in BUILT_IN and run["args"] is None for run in (one, other)
                )
                is_stock = all(
                    run["method"] in BUILT_IN and run["args"] is None for run in all_runs
                )
                assert is_stock or one["scenario"] != other["scenario"]


def test_a_label_shows_the_part_of_a_long_text_that_differs(tmp_path):
    start = "You are a careful geography teacher who never guesses. "
    runs = [
        {"groups": GROUPS, "method": "a.B", "args": {"n": 1, "system": start + end}}
        for end in ("Answer in one word.", "Answer in one sentence.")
    ]

    assert [row[0].value for row in rows_of(tmp_path, runs)] == [
        'm [args.system: "...in one word."]',
        'm [args.system: "...in one sentence."]',
    ]
