"""Which records are one instance, and which question a perturbed copy is of."""

from math import nan

import pytest

import compat
from tests.runs.building import TYPOS, asked, column, make_run, scored, table

CUSTOM = "my.Adapter"


def state(text="Late?", *, answer="Yes", tags=(), given=(), request=(), trial=0, keys=(), **own):
    """``own`` has keys of the instance, ``given`` of its input, and ``keys`` of the state."""
    instance = {
        "input": {"text": text, **dict(given)},
        "references": [{"output": {"text": answer}, "tags": list(tags)}],
    }
    made = asked("id1", trial=trial, instance=instance | own, **dict(keys))
    return made | {"request": made["request"] | dict(request)}


def occurrences(folder, states, method="generation"):
    """The ``id_occurrence`` of each record."""
    run = compat.open_run(make_run(folder, states, adapter={"method": method}))
    return [record.id_occurrence for record in run.records()]


def medium(**keys):
    media = [{"content_type": "image/png", **keys}]
    return {"given": {"multimedia_content": {"media_objects": media}}}


DIFFERENCES = [
    {},
    {"id": "id2"},
    {"trial": 1},
    {"perturbation": TYPOS},
    {"perturbation": TYPOS | {"seed": 1}},
    {"text": "Early?"},
    {"text": nan},
    {"text": None},
    {"answer": "No"},
    {"tags": ["correct"]},
    {"split": "valid"},
    {"sub_split": "a"},
    {"sub_split": nan},
    {"data": {"n": 1}},
    {"data": {"n": 2}},
    {"extra_data": {"n": 1}},
    {"given": {"messages": [{"content": "a"}]}},
    {"given": {"messages": [{"content": "b"}]}},
    {"given": {"hint": "a"}},
    {"given": {"hint": "b"}},
    medium(location="a.png"),
    medium(location="b.png"),
    medium(text="a"),
]


def test_whatever_differs_in_a_question_makes_another_instance(tmp_path):
    states = [state(**difference) for difference in DIFFERENCES]
    # The second to the fifth differ in what ties an instance to its stats, and the rest share it.
    expected = [0, 0, 0, 0, 0, *range(1, len(states) - 4)]

    assert occurrences(tmp_path, states * 2, CUSTOM) == expected * 2
    assert len(table(tmp_path)[0]) == len(states)


@pytest.mark.parametrize(
    "other",
    [
        {"keys": {"reference_index": 1}},
        {"keys": {"request_mode": "x"}},
        {"request": {"random": "1"}},
        {"request": {"prompt": "P"}},
    ],
)
def test_only_the_same_request_again_is_another_instance(tmp_path, other):
    assert occurrences(tmp_path, [state(), state(**other)] * 3) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("method", "expected"),
    [("generation", [0, 1]), ("", [0, 1]), ("language_modeling", [0, 0]), (CUSTOM, [0, 0])],
)
def test_the_method_says_whether_a_request_may_repeat(tmp_path, method, expected):
    assert occurrences(tmp_path, [state(), state()], method) == expected


def test_an_id_is_the_same_as_a_number_and_as_text(tmp_path):
    states = [state(id=7), state(id=7, perturbation=TYPOS)]
    entries = [scored("7", f1=1), scored(7, perturbation=TYPOS, f1=0)]
    run = compat.open_run(make_run(tmp_path, states, entries))

    keys = list(map(compat.join_key, run.load("scenario_state.json").request_states))

    assert keys == list(map(compat.join_key, run.load("per_instance_stats.json")))
    assert [key[:2] for key in keys] == [("7", 0)] * 2
    assert column(table(run)[0], "stats.f1") == [1, 0]


def test_an_instance_does_not_depend_on_which_of_its_values_are_one_object(tmp_path):
    """The parser shares keys between the records of one batch, and not between batches."""
    own = {"data": {"the ferry": "the ferry"}, "given": {"messages": [{"a": "a", "b": "a"}]}}
    states = [state(tags=["a", "a"], **own)] * 300
    states[150] = states[150] | {"left_to_the_exact_reader": True}

    assert set(occurrences(tmp_path, states, CUSTOM)) == {0}


A, B = {"text": "A"}, {"text": "B"}
COPY = {"text": "Z", "perturbation": TYPOS}
ONE, TWO, NO = {"data": {"n": 1}}, {"data": {"n": 2}}, {"answer": "No"}


@pytest.mark.parametrize(
    ("instances", "originals", "is_doubtful"),
    [
        ([A, COPY], [0], False),
        ([A, B, COPY, COPY], [0, 1], False),
        ([A, B | NO, COPY | NO, COPY], [0, 1], False),
        ([A | ONE, B | TWO, COPY | TWO, COPY | ONE], [1, 0], False),
        ([A | ONE, B | TWO, COPY | ONE], [0], False),
        ([A | NO, B, COPY | NO], [0], False),
        ([A | ONE, B | TWO | NO, COPY | ONE | NO], [0], False),
        ([A, COPY, B], [0], True),
        ([A, B, COPY], [1], True),
        ([COPY, A, B], [1], True),
        ([A, B, COPY | ONE | NO], [1], True),
        ([COPY | ONE, A | TWO, COPY | TWO], [None, 1], False),
        ([COPY | TWO, COPY | ONE, A | ONE, B | TWO], [3, 2], False),
        ([A, B, A | {"trial": 1}, COPY | {"trial": 1}], [2], False),
    ],
)
def test_which_question_a_copy_is_of(tmp_path, instances, originals, is_doubtful):
    """``originals`` has, for each copy, the position of its original, which is that one's score."""
    entries = [
        scored("id1", trial=own.get("trial", 0), perturbation=own.get("perturbation"), f1=position)
        for position, own in enumerate(instances)
    ]
    run = make_run(tmp_path, [state(**own) for own in instances], entries)

    copies, _ = table(run, columns=["stats.f1@typos.original"], where="perturbation=typos")
    notes = compat.summarize(run, metric="f1", by="split").notes

    assert column(copies, 'stats["f1@typos.original"]') == originals
    assert any("cannot tell whose" in note for note in notes) == is_doubtful
