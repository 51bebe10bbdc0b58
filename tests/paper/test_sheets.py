"""Reading the sheets of ``from_file`` and ``--labels`` as people and programs save them."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compat.storage.sheets import TwoReadings, decimal_mark, read_number, read_sheet, write_csv


def rows_of(name, text):
    return [list(row.cells.values()) for row in read_sheet(name, text.encode(), []).rows]


@pytest.mark.parametrize(
    "questions",
    [
        ['"Open', "Plain", 'Close"'],
        ['"To be" is from?', "Plain"],
        ['"Never closed', '"Whole"'],
    ],
)
def test_quotes_are_text_in_a_tsv_that_quotes_nothing(questions):
    text = "q\ta\n" + "".join(f"{question}\tyes\n" for question in questions)

    assert rows_of("q.tsv", text) == [[question, "yes"] for question in questions]


@pytest.mark.parametrize("question", ['"To be" is from?', "Two\nlines", "A\ttab"])
def test_a_tsv_that_a_spreadsheet_quoted_is_read_as_it_was_meant(question):
    rows, text = [["q", "a"], [question, "yes"], ["Plain", "no"]], io.StringIO()
    csv.writer(text, delimiter="\t").writerows(rows)

    assert rows_of("q.tsv", text.getvalue()) == rows[1:]


texts = st.lists(st.sampled_from([*"'\"=-+@,;\t\n 5a\xa0\u200c", "\r\n", "\r"]), max_size=5)


@given(st.lists(texts.map("".join), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_what_export_wrote_comes_back_also_from_a_spreadsheet(completions, delimiter):
    rows, exported, saved = [["id0", text] for text in completions], io.StringIO(), io.StringIO()
    write_csv(["instance_id", "completion"], rows, exported, set())
    cells = csv.reader(io.StringIO(exported.getvalue(), newline=""))
    csv.writer(saved, delimiter=delimiter).writerows(cells)

    assert rows_of("a.csv", exported.getvalue()) == rows
    assert rows_of("a.csv", "\ufeff" + saved.getvalue()) == rows


def test_a_leading_quote_stays_in_a_sheet_that_is_no_export():
    assert rows_of("q.csv", "q,a\n'-ing' is what?,suffix\n") == [["'-ing' is what?", "suffix"]]


@pytest.mark.parametrize(
    ("text", "decimal", "number"),
    [
        *[("12", None, 12), ("-0,5", None, -0.5), ("0.500", None, 0.5), ("1e3", None, 1000.0)],
        *[("1.234,5", None, 1234.5), ("1,234.5", None, 1234.5), ("1 000", None, 1000)],
        *[("1.000", ",", 1000), ("1.000", ".", 1.0), ("1,5", ".", None)],
        *[("", None, None), (".", None, None), ("1e999", None, None), ("1.2.3", None, None)],
    ],
)
def test_numbers(text, decimal, number):
    assert repr(read_number(text, decimal, ";")) == repr(number)


@pytest.mark.parametrize(("text", "delimiter"), [("1.000", ";"), ("12,500", ";"), ("1,000", ",")])
def test_a_number_with_two_readings_is_not_guessed(text, delimiter):
    with pytest.raises(TwoReadings):
        read_number(text, None, delimiter)


def test_other_cells_can_prove_the_decimal_mark():
    columns = ["1.000", "0.5", "x"], ["1.000", "0,5"], ["1.000", "7"], ["0.5", "0,5"]

    assert list(map(decimal_mark, columns)) == [".", ",", None, None]
