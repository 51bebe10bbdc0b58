"""The printed forms of a table."""

import csv
import io
from html.parser import HTMLParser

import pytest
from rich.cells import cell_len

from compat import CompatError
from compat.tables.render import Heading, ResultTable, Score, Style, mark_best, pick_table

ODD_TEXTS = [
    r"\input{x} $a_b^c$ & 5% #1 ~ <b>|",
    '[first] "quoted" -- `tick`',
    "*star",
    "Ångström, façade, 蜂, ð, 🐝",
    "line\nbreak \x1b[2J \ud83d",
]
ODD = ResultTable(
    "exact_match ]by} 100%",
    [Heading("[Model]"), Heading("data.x_y", "value"), Heading("F1 %", "score")],
    [[text, text, 0.5] for text in ODD_TEXTS],
    "A & B.",
)


def test_html_shows_text_as_text():
    parser, found = HTMLParser(), []
    parser.handle_data = found.append

    parser.feed(ODD.html())

    assert ODD_TEXTS[0] in "".join(found)
    assert "<b>" not in ODD.html()


@pytest.mark.parametrize("width", [30, 60, 100])
def test_text_fits_its_width_and_keeps_every_score_beside_its_model(width):
    columns = [Heading(f"a rather long title of task {n}", "score") for n in range(12)]
    rows = [
        [model, *(start + n for n in range(12))] for model, start in (("蜂/a", 100), ("b", 200))
    ]

    lines = ResultTable("Title " * 30, [Heading("Model"), *columns], rows).text(width).splitlines()

    assert max(map(cell_len, lines)) <= width
    for model, *scores in rows:
        printed = [word for line in lines if line.startswith(model) for word in line.split()[1:]]
        assert list(map(float, printed)) == scores


def test_text_omits_scores_that_are_all_blank_and_a_frame_keeps_them():
    columns = [Heading("Model"), Heading("none", "score"), Heading("some", "score")]
    table = ResultTable("T", columns, [["a", None, None], ["b", None, 1]])

    assert table.text().split() == ["T", "Model", "some", "a", "-", "b", "1.000"]
    assert table.to_frame().isna().sum().to_dict() == {"Model": 0, "none": 2, "some": 1}


RANKS = ResultTable(
    "F1",
    [
        Heading("Model"),
        Heading("F1", "score"),
        Heading("95% low", "number", is_bound=True),
        Heading("95% high", "number", is_bound=True),
        Heading("Seconds", "number", is_share=False),
        Heading("p", "p"),
    ],
    [
        ["a", Score(0.07, (0.05, 0.125), is_best=True), 0.05, 0.125, 0.5, 0.04],
        ["b", Score(0.0004, remark="3 failed"), None, None, 12, 1],
    ],
    "F1 of two models.",
)


def markdown_rows(table):
    lines = [line for line in table.markdown().splitlines() if line.startswith("|")]
    return [line[2:-2].replace("\\", "").split(" | ") for line in lines[:1] + lines[2:]]


def csv_rows(table):
    return list(csv.reader(io.StringIO(table.csv(), newline=""), quoting=csv.QUOTE_NONNUMERIC))


def test_the_best_is_bold_in_each_format_that_has_bold():
    assert markdown_rows(RANKS)[1:] == [
        ["a", "**0.070**", "0.050", "0.125", "0.500", "0.040"],
        ["b", "0.0004 (3 failed)", "-", "-", "12.000", "1.000"],
    ]
    assert r"a & \textbf{0.070} & 0.050" in RANKS.latex()
    assert RANKS.html().count("<b>") == 1
    assert "*" not in RANKS.text()


def test_percent_and_digits_leave_seconds_and_p_alone():
    table = RANKS.styled(Style(percent=True, intervals=True))

    assert markdown_rows(table)[:2] == [
        ["Model", "F1 (%)", "Seconds", "p"],
        ["a", "**7.0** [5.0, 12.5]", "0.500", "0.040"],
    ]
    assert csv_rows(table)[1] == ["a", 7.0, 5.0, 12.5, 0.5, 0.04]
    assert markdown_rows(RANKS.styled(Style(digits=1)))[1][1::4] == ["**0.1**", "0.040"]


def test_a_caption_says_when_all_scores_are_in_percent():
    table = ResultTable("T", [Heading("Model"), Heading("F1", "score")], [["a", 0.5]], "F1.")

    assert table.styled(Style(percent=True)).text().splitlines()[2:] == [
        "a      50.0",
        "F1. Scores are in percent.",
    ]


def test_intervals_get_columns_of_their_own_in_csv():
    columns = [Heading("Model"), Heading("quiz", "score")]
    table = ResultTable("T", columns, [["a", Score(0.5, (0.25, 0.75))], ["b", None]])

    assert csv_rows(table.styled(Style(intervals=True))) == [
        ["Model", "quiz", "quiz 95% low", "quiz 95% high"],
        ["a", 0.5, 0.25, 0.75],
        ["b", "", "", ""],
    ]


def test_transposing_turns_every_format():
    table = RANKS.styled(Style(transpose=True))

    assert markdown_rows(table) == [list(row) for row in zip(*markdown_rows(RANKS), strict=True)]
    assert csv_rows(table) == [list(row) for row in zip(*csv_rows(RANKS), strict=True)]
    assert table.to_frame().set_index("Model").loc["Seconds"].to_dict() == {"a": 0.5, "b": 12}


@pytest.mark.parametrize("digits", [-1, 99, 1.5, True, "2"])
def test_digits_must_be_a_small_whole_number(digits):
    with pytest.raises(CompatError, match="--digits"):
        Style(digits=digits)


def test_all_equal_best_scores_are_marked_and_no_missing_one():
    cells = [0.1 + 0.2, None, float("nan"), Score(0.3), 0.1]

    def marked(cells, lower_is_better):
        return [n for n, score in enumerate(mark_best(cells, lower_is_better)) if score.is_best]

    assert (marked(cells, False), marked(cells, True), marked([1, None], False)) == (
        [0, 3],
        [4],
        [],
    )


def test_a_table_is_picked_by_its_name_or_title():
    tables = [ResultTable("all: General information", [], [], name="general"), RANKS]

    assert pick_table(tables, "general") == pick_table(tables, "general information") == tables[:1]
    with pytest.raises(CompatError, match="did you mean general"):
        pick_table(tables, "genral")


@pytest.mark.parametrize(
    "text", ["-5", "+1.5e-3", "-.5", "\n\nParis", "10\xa0kg", "\u0645\u06cc\u200c\u0631", "'tis"]
)
def test_csv_keeps_text_that_is_no_formula(text):
    assert csv_rows(ResultTable("", [Heading(text)], [[text]])) == [[text], [text]]


@pytest.mark.parametrize("text", ["=1+1", "-2+3", "+SUM(A1)", "@x", "\t=1", "- item", "'=1"])
def test_csv_keeps_a_formula_from_running(text):
    assert csv_rows(ResultTable("", [Heading(text)], [[text]])) == [[f"'{text}"]] * 2


def test_documents_keep_a_no_break_space_and_a_non_joiner():
    word = "\u0645\u06cc\u200c\u0631"
    table = ResultTable("", [Heading("k", "value")], [["10\xa0kg"], [word]])

    assert markdown_rows(table)[1:] == [["10\xa0kg"], [word]]
    assert "10~kg" in table.latex()
    assert word in table.latex()
    assert word in table.text()


def test_a_row_without_a_name_is_transposed_too():
    columns = [Heading("Pairs", "count"), Heading("A", "score")]
    table = ResultTable("", columns, [[40, 0.5]], style=Style(transpose=True))

    assert table.text().split() == ["Name", "Value", "Pairs", "40", "A", "0.500"]
    assert table.to_frame().to_dict("list") == {"Name": ["Pairs", "A"], "Value": [40, 0.5]}
