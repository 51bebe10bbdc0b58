"""Which records are one instance, and which stats a name selects."""

from dataclasses import replace
from math import inf, nan

import pytest

from compat import (
    Input,
    Instance,
    MetricName,
    MetricNameMatcher,
    Output,
    PerturbationDescription,
    Reference,
    model,
)
from compat.model.notes import Notes
from compat.records.identity import InstanceIndex, join_key
from compat.records.metrics import Metric, as_score, matches, metric_label, sound_stats

TYPOS = PerturbationDescription("typos", robustness=True)
SPACES = PerturbationDescription("extra_space", robustness=True)
DIALECT = PerturbationDescription("dialect", fairness=True)


def state(text="Late?", perturbation=None, *, answer="Yes", tags=(), asked=(), **keys):
    """``keys`` are those of the instance, the request or the request state."""
    own = {name: keys.pop(name) for name in list(keys) if name in Instance.__dataclass_fields__}
    references = [Reference(Output(answer), list(tags))]
    instance = Instance(Input(text, **dict(asked)), references, "test", id="id1")
    request = model.Request(prompt=keys.pop("prompt", "Q"), random=keys.pop("random", None))
    instance = replace(instance, perturbation=perturbation, **own)
    return replace(
        model.RequestState(instance, None, None, 0, None, request, None, 0, False), **keys
    )


def indexed(*states, method="generation"):
    index = InstanceIndex(method)
    assert list(map(index.add, states)) == index.owners
    return index


def medium(**keys):
    media = model.MultimediaObject([model.MediaObject("image/png", **keys)])
    return {"asked": {"multimedia_content": media}}


DIFFERENCES = [
    {},
    {"id": "id2"},
    {"train_trial_index": 1},
    {"perturbation": TYPOS},
    {"perturbation": replace(TYPOS, seed=1)},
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
    {"asked": {"messages": [{"content": "a"}]}},
    {"asked": {"messages": [{"content": "b"}]}},
    {"asked": {"unknown_fields": {"hint": "a"}}},
    {"asked": {"unknown_fields": {"hint": "b"}}},
    medium(location="a.png"),
    medium(location="b.png"),
    medium(text="a"),
]


def test_whatever_differs_in_a_question_makes_another_instance():
    states = [state(**each) for each in DIFFERENCES]

    assert indexed(*states, *states, method="my.Adapter").owners == [*range(len(states))] * 2


@pytest.mark.parametrize("key", ["text", "sub_split"])
def test_a_blank_cell_equals_another(key):
    states = [state(**{key: float("nan")}) for _ in range(2)]

    assert indexed(*states, method="my.Adapter").owners == [0, 0]


@pytest.mark.parametrize(
    "other", [{"reference_index": 1}, {"request_mode": "x"}, {"random": "1"}, {"prompt": "P"}]
)
def test_only_the_same_request_again_is_another_instance(other):
    index = indexed(*[state(), state(**other)] * 3)

    assert (index.owners, index.occurrences) == ([0, 0, 1, 1, 2, 2], [0, 1, 2])


@pytest.mark.parametrize(
    ("method", "owners"),
    [("generation", [0, 1]), (None, [0, 1]), ("language_modeling", [0, 0]), ("a.B", [0, 0])],
)
def test_the_method_says_whether_a_request_may_repeat(method, owners):
    assert indexed(state(), state(), method=method).owners == owners


def test_an_index_says_what_its_files_hide():
    index, single = InstanceIndex("ranking_binary"), InstanceIndex("generation")
    assert (index.is_complete, index.is_cut_off, index.hides_requests) == (True, False, False)

    index.cut_off()
    index.has_every_request = single.has_every_request = False

    assert (index.is_complete, index.is_cut_off, index.hides_requests) == (False, True, True)
    assert not single.hides_requests
    assert [single.add(state(prompt=each)) for each in "PQ"] == [0, 1]


def test_an_id_is_the_same_as_a_number_and_as_text():
    index = indexed(state(id=7), state(id=7, perturbation=TYPOS, sub_split="a"))
    entry = model.PerInstanceStats(7, TYPOS, 0, [])

    assert join_key(state(id=7, perturbation=TYPOS)) == join_key(entry) == ("7", 0, TYPOS)
    assert index.keys == [index.key("7", 0, None), index.key("7", 0, TYPOS)]
    assert index.keys == [("7", 0, 0), ("7", 0, 1)]
    assert index.splits == [("test", None), ("test", "a")]


A, B = {"text": "A"}, {"text": "B"}
COPY = {"text": "Z", "perturbation": TYPOS}
ONE, TWO, NO = {"data": {"n": 1}}, {"data": {"n": 2}}, {"answer": "No"}


@pytest.mark.parametrize(
    ("states", "questions", "is_doubtful"),
    [
        ([A, COPY], [0, 0], False),
        ([A, B, COPY, COPY], [0, 1, 0, 1], False),
        ([A, B | NO, COPY | NO, COPY], [0, 1, 0, 1], False),
        ([A | ONE, B | TWO, COPY | TWO, COPY | ONE], [0, 1, 1, 0], False),
        ([A | ONE, B | TWO, COPY | ONE], [0, 1, 0], False),
        ([A | NO, B, COPY | NO], [0, 1, 0], False),
        ([A | ONE, B | TWO | NO, COPY | ONE | NO], [0, 1, 0], False),
        ([A, COPY, B], [0, 0, 1], True),
        ([A, B, COPY], [0, 1, 1], True),
        ([COPY, A, B], [0, 0, 1], True),
        ([A, B, COPY | ONE | NO], [0, 1, 1], True),
        ([COPY | ONE, A | TWO, COPY | TWO], [0, 1, 1], False),
        ([COPY | TWO, COPY | ONE, A | ONE, B | TWO], [1, 0, 0, 1], False),
        ([A, B, A | {"train_trial_index": 1}, B | {"id": "id2"}], [0, 1, 0, 0], False),
    ],
)
def test_which_question_a_copy_is_of(states, questions, is_doubtful):
    index = indexed(*(state(**each) for each in states))

    assert index.questions() == (questions, ["id1"] * is_doubtful)


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [
        ("typos.perturbed", {1: 0.4, 5: 0.9, 7: 0.6}),
        ("typos.original", {1: 0.8, 5: 0.5}),
        ("typos.worst", {1: 0.4, 5: 0.5, 7: 0.6}),
        ("robustness.worst", {0: 0.3, 4: 0.5, 6: 0.6, 8: 0.7}),
        ("fairness.worst", {0: 0.0, 4: 0.5, 8: 0.7}),
        ("fairness.perturbed", {}),
        ("synonym.worst", {}),
    ],
)
def test_the_scores_that_a_perturbations_name_derives(suffix, expected):
    questions = {
        "all": {None: 0.8, TYPOS: 0.4, SPACES: 0.3, DIALECT: 0.0},
        "better with typos": {None: 0.5, TYPOS: 0.9},
        "unscored original": {None: None, TYPOS: 0.6},
        "unscored copy": {None: 0.7, TYPOS: None},
    }
    index = indexed(*(state(id=id, perturbation=p) for id in questions for p in questions[id]))
    scores = [score for each in questions.values() for score in each.values()]

    assert Metric.named(f"f1@{suffix}").of_instances(index, scores.__getitem__) == expected


def test_a_stats_label_selects_it():
    worst = MetricName("pass@1", perturbation=replace(TYPOS, computed_on="worst"))

    assert Metric.named(metric_label(worst)) == ("pass@1@typos.worst", "pass@1", "typos", "worst")
    assert Metric.named(metric_label(MetricName("pass@1"))) == ("pass@1", "pass@1", None, None)


def test_a_column_shows_only_its_own_stats():
    plain = MetricName("f1", "test", "a")
    perturbed, worst, original = (
        replace(plain, perturbation=replace(TYPOS, computed_on=each))
        for each in ("perturbed", "worst", "original")
    )

    def shown(*matcher):
        names = plain, perturbed, worst, original
        return [name for name in names if matches(MetricNameMatcher(*matcher), name)]

    assert shown("f1", "test") == shown("f1", "__all__") == shown("f1", "test", "a") == [plain]
    assert shown("em", "test") == shown("f1", "valid") == shown("f1", "test", "b") == []
    assert shown("f1", "test", None, "__all__") == [plain, perturbed]
    assert shown("f1", "test", None, "typos") == [worst]
    assert shown("f1", "test", None, "dialect") == []


@pytest.mark.parametrize(
    ("count", "total", "is_sound", "is_shown"),
    [
        (0, 0, True, True),
        (1e150, -1e150, True, True),
        (1, -2e150, False, True),
        (1, inf, False, True),
        (1, nan, False, True),
        (1, 10**350, False, False),
        (-1, 1.0, False, False),
        (10**350, 1.0, False, False),
    ],
    ids=range(8),
)
def test_a_damaged_stat_keeps_only_its_name_and_is_noted(count, total, is_sound, is_shown):
    stat, notes = model.Stat(MetricName("f1"), count, total), Notes()

    (kept,) = sound_stats([stat], notes, "quiz")
    (shown,) = sound_stats([stat], Notes(), "quiz", keep_nan=True)

    assert kept == (stat if is_sound else model.Stat(stat.name))
    assert [note.endswith(" in: quiz") for note in notes.as_list()] == [True] * (not is_sound)
    assert (shown is stat) == is_shown


def test_only_a_number_that_can_be_averaged_is_a_score():
    assert list(map(as_score, [0, -2.5, None, nan, -inf])) == [0, -2.5, None, None, None]


@pytest.mark.parametrize(
    "holding",
    [
        lambda a, b: {"data": {"a": a, "b": b}},
        lambda a, b: {"asked": {"messages": [{"a": a, "b": b}]}},
        lambda a, b: {"tags": [a, b]},
    ],
)
def test_an_instance_does_not_depend_on_which_of_its_values_are_one_object(holding):
    text, twin = (" ".join(["the", "ferry"]) for _ in range(2))

    index = indexed(state(**holding(text, text)), state(**holding(text, twin)), method="a.B")

    assert index.owners == [0, 0]
