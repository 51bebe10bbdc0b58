"""No speed-up may change a row: the quick decoders against the exact reader, bad input included."""

import json
import re
import warnings

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from compat.records import decode, scores, states
from tests.runs.building import TYPOS, asked, make_run, scored, table
from tests.support import CORPORA, run_of

# JSON text, as some of these are values that Python would not write that way.
ODD_VALUES = [
    *("null", "true", "0", "-0", "-0.0", "1.0", "1E2", "1e999", "5e-324", "0.1000000000000000055"),
    *("NaN", "-Infinity", str(2**63), str(-(2**64)), str(10**40), "9" * 5000, "01", "1."),
    *(
        '""',
        '"7"',
        '"a:b"',
        '"\\u003a"',
        '"\\ud83d"',
        '"\\ud83d\\ude00"',
        '"\\u0000"',
        '"\t"',
        '"é"',
    ),
    *(
        "[]",
        "{}",
        "[1]",
        '["a"]',
        '{"a": 1}',
        '{"a": true}',
        '{"a": 1, "a": 2}',
        '{"name": "typos"}',
    ),
    *('{"a": 1, "a": "\\u003a"}', '{"name": "a", "name": "b"}', '{"a": ' * 101 + "1" + "}" * 101),
    "[" * 3000 + "]" * 3000,
]
MEMBER = re.compile(r'^( +)("\w+"): ([^\[{\n]*?|\[\]|\{\}),?$', re.MULTILINE)
FIELDS = ["data", "extra_data", "perturbation", "sub_split", "annotations", "mean", "unknown"]


def sample_files():
    rich = {"perturbation": TYPOS, "data": {"pier": [1, 2.5]}, "extra_data": {"open": None}}
    requests = [asked("a", output_mapping={"Yes": "Aye"}), asked(7, instance=rich)]
    requests[1] |= {"annotations": {"judge": {"score": 1}}}
    requests[1]["result"]["completions"][0] |= {"finish_reason": {"reason": "stop"}}
    entries = [
        scored("a", f1=1.0, bleu=2),
        scored(7, perturbation=TYPOS, f1=0.5),
        scored("a", f1=0),
    ]
    entries[0]["stats"].append({"name": {"name": "cost"}, "count": 0, "sum": 0, "sum_squared": 0})
    return requests, entries


def outcome(runs, name, columns=None):
    """The rows with their types and key order, the warnings and the errors."""
    errors = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", compat.CompatWarning)
        rows = list(compat.rows(runs, name, columns=columns, on_error=errors.append))
    return repr(rows), [str(warning.message) for warning in caught], list(map(str, errors))


def refuse(text):
    raise ValueError


def assert_both_agree(runs, name="records", columns=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(states, "decode_request_states", refuse)
        patch.setattr(scores, "decode_per_instance_stats", refuse)
        exact = outcome(runs, name, columns)
    assert outcome(runs, name, columns) == exact


def edited(text, place, edit, key, value):
    members = list(MEMBER.finditer(text))
    member = members[place % len(members)]
    start, end = member.start(2), member.end(3)
    replacement = {
        "replace": f"{member[2]}: {value}",
        "repeat": f"{member[2]}: {value}, {text[start:end]}",
        "repeat, spaced": f"{member[2]} : {value}, {text[start:end]}",
        "add": f'"{key}": {value}, {text[start:end]}',
        "rename": f'"{key}": {member[3]}',
    }
    if edit == "remove":
        return text[:start] + text[member.end() :]
    return text[:end] if edit == "cut" else text[:start] + replacement[edit] + text[end:]


edits = st.tuples(
    st.integers(0, 199),
    st.sampled_from(["replace", "repeat", "repeat, spaced", "add", "rename", "remove", "cut"]),
    st.sampled_from(FIELDS),
    st.one_of(
        st.sampled_from(ODD_VALUES),
        st.one_of(st.floats(), st.integers(), st.text(max_size=5)).map(json.dumps),
    ),
)


@settings(max_examples=100)
@given(
    st.sampled_from(["scenario_state.json", "per_instance_stats.json"]),
    st.lists(edits, min_size=1, max_size=2),
    st.sampled_from([None, ["instance_id", "stats.f1"]]),
)
def test_any_edit_gives_the_same_rows_or_the_same_error(tmp_path, name, changes, columns):
    file = make_run(tmp_path, *sample_files()) / name
    text = file.read_text()
    for change in changes:
        text = edited(text, *change) if MEMBER.search(text) else text
    file.write_text(text, encoding="utf-8")

    assert_both_agree(compat.open_run(tmp_path), columns=columns)


@pytest.mark.parametrize(
    ("decoder", "cls", "index"),
    [
        (decode.decode_request_states, compat.RequestState, 0),
        (decode.decode_per_instance_stats, compat.PerInstanceStats, 1),
    ],
)
def test_whatever_a_decoder_accepts_the_exact_reader_reads_alike(decoder, cls, index):
    """Every odd value at every key, and every key twice."""
    text = json.dumps(sample_files()[index][:2], indent=2)
    short = [value for value in ODD_VALUES if len(value) < 1000]
    accepted = 0
    for place in range(len(MEMBER.findall(text))):
        changes = [("replace", value) for value in short] + [("repeat", '"\\u003a"')]
        for edit, value in [*changes, ("repeat", "1"), ("repeat, spaced", '"a"'), ("remove", "")]:
            changed = edited(text, place, edit, "", value)
            try:
                structs = decoder(changed)
            except (ValueError, msgspec.MsgspecError):
                continue
            accepted += 1
            assert_same_values(structs, compat.from_json(changed, list[cls]))
    assert accepted > 100


def assert_same_values(struct, exact):
    if isinstance(struct, msgspec.Struct):
        for name in set(struct.__struct_fields__) - {"stored_model_deployment"}:
            assert_same_values(getattr(struct, name), getattr(exact, name))
    elif isinstance(struct, list):
        for pair in zip(struct, exact, strict=True):
            assert_same_values(*pair)
    else:
        assert repr(struct) == repr(exact)


@pytest.mark.parametrize("corpus", CORPORA, ids=lambda path: path.name)
def test_the_corpus_gives_the_same_rows(corpus):
    assert_both_agree(list(compat.find_runs(corpus, on_error=lambda error: None)))


@pytest.mark.parametrize(
    "run", [run_of("0.2.0"), *(run_of("0.5.16", name) for name in ("perturbed", "chat", "media"))]
)
def test_what_helm_writes_takes_the_quick_path(run):
    views = list(states.state_views(compat.open_run(run)))

    assert all(isinstance(view, msgspec.Struct) for view in views)
    assert decode.decode_per_instance_stats((run / "per_instance_stats.json").read_text())
    with pytest.raises(AttributeError):
        _ = views[0].request.model_deployment


@pytest.mark.parametrize("corpus", CORPORA, ids=lambda path: path.name)
def test_a_view_has_nothing_that_a_step_would_have_changed(corpus):
    for run in compat.find_runs(corpus, on_error=lambda error: None):
        if "scenario_state.json" in run.files:
            exact = states.states_of(run, tokens=True)
            for view, state in zip(states.state_views(run), exact, strict=True):
                if isinstance(view, msgspec.Struct):
                    assert_same_values(view, state)
                    stored = json.dumps(decode.state_json(view))
                    assert compat.from_json(stored, compat.RequestState) == state


def test_one_odd_stretch_leaves_the_others_quick_and_an_instance_whole(tmp_path):
    """The requests of one instance, some read quickly and some exactly."""
    requests = [asked("a", reference_index=index) for index in range(300)]
    requests[-1]["result"]["completions"][0]["logprob"] = float("nan")
    run = make_run(tmp_path, requests, [scored("a", f1=1)])

    read = states.state_views(compat.open_run(run))

    assert {isinstance(state, compat.RequestState) for state in read} == {True, False}
    assert [row["stats.f1"] for row in table(run)[0]] == [1]
