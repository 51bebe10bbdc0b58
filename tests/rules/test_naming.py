"""The labels of values, and of settings that differ."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compat.naming.values import differing_parts, excerpts, number_text, value_labels
from compat.values import exact_text


def test_text_is_quoted_only_where_it_could_be_misread():
    labels = {"é": "é", "8": "8", "7": '"7"', 7: "7", None: "(none)", "(none)": '"(none)"'}
    labels |= {"": '""', " a": '" a"', "a ": '"a "', '"a"': r'"\"a\""', "é\nb": r'"é\nb"'}

    assert value_labels(iter(labels)) == list(labels.values())


def test_a_small_number_is_not_shown_as_zero():
    texts = {None: "-", 0: "0.000", 0.001: "0.001", 0.0012: "0.001", -0.00012345: "-0.000123"}

    assert list(map(number_text, texts)) == list(texts.values())
    assert [number_text(each, "+") for each in (12.5, 0.0005)] == ["+12.500", "+0.0005"]


def test_a_short_label_has_every_difference_and_nothing_else():
    settings = [{"same": 1, "n": 7, "m": 1}, {"same": 1, "n": "7", "m": 2}, {"same": 1}]

    assert differing_parts(settings) == [
        (("n", "7"), ("m", "1")),
        (("n", '"7"'), ("m", "2")),
        (("n", "(absent)"),),
    ]
    assert differing_parts([{"n": 1}, {"n": 1}]) == [(), ()]
    assert differing_parts([{"n": 1}, {}]) == [(("n", "1"),), (("n", "(absent)"),)]


@pytest.mark.parametrize(("length", "is_whole"), [(100, True), (101, False)])
def test_a_label_of_up_to_100_characters_is_whole(length, is_whole):
    long = "k" * (length - 4)

    first, _ = differing_parts([{long: 10, "n": 1}, {long: 20, "n": 2}])

    assert first == ((long, "10"),) * is_whole + (("n", "1"),)


@pytest.mark.parametrize(
    ("rows", "shown"),
    [
        (["111", "222"], ["a", "a"]),
        (["111", "112", "221", "222"], ["ac"] * 4),
        (["111", "122", "233", "244"], ["ab"] * 4),
        (["111", "112", "223"], ["ac"] * 3),
        (["111", "222", "323"], ["a"] * 3),
        (["111", "122", "123", "213"], ["abc"] * 4),
        (["11-", "1--", "2-1"], ["ab", "a", "a"]),
        (["11-", "--1", "---"], ["a", "c", "a"]),
        (["1--", "-11", "-12"], ["a", "c", "c"]),
        (["11-", "11-", "---"], ["a", "a", "a"]),
    ],
)
def test_a_long_label_keeps_only_what_tells_the_settings_apart(rows, shown):
    """A row has the values of a, b and c, or a dash for none."""
    settings = [
        {key: int(digit) for key, digit in zip("abc", row, strict=True) if digit != "-"}
        for row in rows
    ]
    padded = [each | {"long" * 30: each["a"] * 100} if "a" in each else each for each in settings]

    assert ["".join(path for path, _ in label) for label in differing_parts(padded)] == shown


def test_labels_that_are_still_too_long_are_cut_and_stay_distinct():
    labels = differing_parts([{"n": 10**99}, {"n": 10**99 + 1}, {"n": 10**98}])

    assert len(set(labels)) == 3
    assert labels[0][0][1].startswith(f"{10**49}... #")
    assert labels[2] == (("n", str(10**98)),)


def test_a_long_text_is_cut_to_the_words_that_differ():
    start = "Answer the question below. " * 3

    ((first,), _) = differing_parts([{"hint": start + each} for each in ("Be brief.", "Say why.")])

    assert first == ("hint", '"...below. Be brief."')


leaves = st.sampled_from([7, 7.0, "7", '"7"', True, "true", None, "(none)", "", " ", "x" * 120])
values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=12), max_leaves=12)


@settings(derandomize=True)
@given(st.lists(values, unique_by=exact_text))
def test_values_that_differ_get_labels_that_differ(distinct):
    assert len(set(value_labels(distinct))) == len(distinct)


@settings(derandomize=True, max_examples=150)
@given(st.lists(st.dictionaries(st.sampled_from("pqr"), values), unique_by=exact_text, max_size=6))
def test_settings_that_differ_get_short_labels_that_differ(distinct):
    labels = differing_parts(distinct)

    assert len(set(labels)) == len(distinct)
    assert all(len("".join(map("".join, label))) <= 100 for label in labels)


def test_a_label_has_only_what_tells_large_args_apart():
    shared = {f"rule{n}": f"Follow rule number {n} to the letter." for n in range(30)}
    examples = [{"examples": [f"Example {n} of set {k}" for n in range(30)]} for k in (1, 2)]

    assert differing_parts([shared, shared | {"hint": True}]) == [
        (("hint", "(absent)"),),
        (("hint", "true"),),
    ]
    assert differing_parts([shared | each for each in examples]) == [
        (("examples[0]", f'"Example 0 of set {k}"'),) for k in (1, 2)
    ]


def test_a_label_stays_short_where_each_of_many_settings_matters():
    base = {f"setting_number_{n}": 0 for n in range(20)}

    labels = differing_parts([base | {name: 1} for name in base])

    assert len(set(labels)) == 20
    assert max(len("".join(map("".join, label))) for label in labels) <= 100


def test_each_text_of_a_long_sweep_is_cut_to_where_it_differs():
    short = excerpts({f"{'Be brief. ' * 200}Seed {n}." for n in range(3000)})

    assert len(set(short.values())) == 3000
    assert "...brief. Seed 1234." in short.values()
