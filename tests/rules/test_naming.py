"""The labels of values, and of settings that differ."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from tests.scores.suites import answer, stat, write_answers, write_run


def exact_text(value):
    return json.dumps(value, sort_keys=True)


@pytest.fixture
def labels_of(tmp_path_factory):
    """The label of each row, for one model's runs that have these further adapter settings."""

    def labels(settings):
        suite = tmp_path_factory.mktemp("suite")
        for number, own in enumerate(settings):
            write_run(suite, str(number), [stat("score", number)], **own)
        (table,) = compat.summarize(suite, metric="score", on_error="raise").groups["score"]
        rows = sorted(table.rows, key=lambda row: row[1].value)
        return [row[0].value.removeprefix("m [").removesuffix("]") for row in rows]

    return labels


def slice_titles(suite, values):
    """The header of each value's slice, by the value's place."""
    answers = [answer(f"id{n}", n) for n in range(len(values))]
    for (instance, _, _), value in zip(answers, values, strict=True):
        instance["extra_data"] = {"key": value}
    write_answers(suite, "run", answers)
    summary = compat.summarize(suite, metric="score", by="extra_data.key", wide=True)
    (table,) = summary.groups["score"]
    titles = {
        cell.value: head.value for head, cell in zip(table.header, table.rows[0], strict=True)
    }
    return [titles[place] for place in range(len(values))]


def test_text_is_quoted_only_where_it_could_be_misread(tmp_path):
    labels = {"é": "é", "8": "8", "7": '"7"', 7: "7", None: "(none)", "(none)": '"(none)"'}
    labels |= {"": '""', " a": '" a"', "a ": '"a "', '"a"': r'"\"a\""', "é\nb": r'"é\nb"'}

    assert slice_titles(tmp_path, list(labels)) == list(labels.values())


@pytest.mark.parametrize(
    ("score", "text"),
    [
        (0, "0.000"),
        (0.001, "0.001"),
        (0.0012, "0.001"),
        (-0.00012345, "-0.000123"),
        (12.5, "12.500"),
        (0.0005, "0.0005"),
    ],
)
def test_a_small_number_is_not_shown_as_zero(tmp_path, score, text):
    a, b = (write_answers(tmp_path, str(n), [answer("x", own)]) for n, own in enumerate((0, score)))

    row = compat.compare(a, b, "score").to_markdown().splitlines()[4]

    signed = text if score < 0 else f"+{text}"
    assert row.replace("\\", "") == f"| 1 | 0.000 | {text} | {signed} | - | - |"


def test_a_short_label_has_every_difference_and_nothing_else(labels_of):
    settings = [{"same": 1, "n": 7, "m": 1}, {"same": 1, "n": "7", "m": 2}, {"same": 1}]

    assert labels_of(settings) == ["n: 7, m: 1", 'n: "7", m: 2', "n: (absent)"]
    assert labels_of([{"n": 1}, {"n": 1}]) == ['run: "0"', 'run: "1"']
    assert labels_of([{"n": 1}, {}]) == ["n: 1", "n: (absent)"]


def test_a_temperature_is_one_setting_with_or_without_a_decimal_point(labels_of):
    assert labels_of([{"temperature": 2}, {"temperature": 2.0}]) == ['run: "0"', 'run: "1"']


@pytest.mark.parametrize(("length", "is_whole"), [(100, True), (101, False)])
def test_a_label_of_up_to_100_characters_is_whole(labels_of, length, is_whole):
    long = "k" * (length - 4)

    first, _ = labels_of([{long: 10, "n": 1}, {long: 20, "n": 2}])

    assert first == f"{long}: 10, " * is_whole + "n: 1"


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
        (["11-", "11-", "---"], ["arun", "arun", "a"]),
    ],
)
def test_a_long_label_keeps_only_what_tells_the_settings_apart(labels_of, rows, shown):
    """A row has the values of a, b and c, or a dash for none."""
    settings = [
        {key: int(digit) for key, digit in zip("abc", row, strict=True) if digit != "-"}
        for row in rows
    ]
    padded = [own | {"long" * 30: own["a"] * 100} if "a" in own else own for own in settings]

    assert ["".join(re.findall(r"(\w+): ", label)) for label in labels_of(padded)] == shown


def test_labels_that_are_still_too_long_are_cut_and_stay_distinct(labels_of):
    labels = labels_of([{"n": 10**99}, {"n": 10**99 + 1}, {"n": 10**98}])

    assert len(set(labels)) == 3
    assert labels[0].startswith(f"n: {10**49}... #")
    assert labels[2] == f"n: {10**98}"


def test_a_long_text_is_cut_to_the_words_that_differ(labels_of):
    start = "Answer the question below. " * 3

    first, _ = labels_of([{"hint": start + end} for end in ("Be brief.", "Say why.")])

    assert first == 'hint: "...below. Be brief."'


leaves = st.sampled_from([7, 7.0, "7", '"7"', True, "true", None, "(none)", "", " ", "x" * 120])
values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=12), max_leaves=12)


@settings(derandomize=True, max_examples=30)
@given(st.lists(leaves, unique_by=exact_text, min_size=2))
def test_values_that_differ_get_labels_that_differ(tmp_path, distinct):
    assert len(set(slice_titles(tmp_path, distinct))) == len(distinct)


def length(label):
    """That of its paths and values. None of the values here has a comma or a colon."""
    return len(label.replace(": ", "").replace(", ", ""))


@settings(derandomize=True, max_examples=80)
@given(
    st.lists(
        st.dictionaries(st.sampled_from("pqr"), values),
        unique_by=exact_text,
        min_size=2,
        max_size=6,
    )
)
def test_settings_that_differ_get_short_labels_that_differ(labels_of, distinct):
    labels = labels_of([{"args": own} for own in distinct])

    assert len(set(labels)) == len(distinct)
    assert all(length(label) <= 100 and "run: " not in label for label in labels)


def test_a_label_has_only_what_tells_large_args_apart(labels_of):
    shared = {f"rule{n}": f"Follow rule number {n} to the letter." for n in range(30)}
    examples = [{"examples": [f"Example {n} of set {k}" for n in range(30)]} for k in (1, 2)]

    assert labels_of([shared, shared | {"hint": True}]) == ["hint: (absent)", "hint: true"]
    assert labels_of([shared | own for own in examples]) == [
        f'examples[0]: "Example 0 of set {k}"' for k in (1, 2)
    ]


def test_a_label_stays_short_where_each_of_many_settings_matters(labels_of):
    base = {f"setting_number_{n}": 0 for n in range(20)}

    labels = labels_of([base | {name: 1} for name in base])

    assert len(set(labels)) == 20
    assert all(length(label) <= 100 and "run: " not in label for label in labels)


def test_each_text_of_a_long_sweep_is_cut_to_where_it_differs(labels_of):
    labels = labels_of([{"hint": f"{'Be brief. ' * 200}Seed {n}."} for n in range(150)])

    assert len(set(labels)) == 150
    assert labels[123] == 'hint: "...brief. Seed 123."'


pieces = st.sampled_from(["a", "b", " ", "...", "word " * 9, "x" * 45])


@settings(derandomize=True, max_examples=50)
@given(st.sets(st.lists(pieces, max_size=6).map("".join), min_size=2, max_size=5))
def test_excerpts_differ_and_are_short(labels_of, texts):
    labels = labels_of([{"hint": text} for text in sorted(texts)])

    assert len(set(labels)) == len(texts)
    assert not any("run: " in label for label in labels)
    assert all(len(label) - len('hint: ""') <= 46 * (len(texts) - 1) + 10 for label in labels)
