"""The printed forms of a table."""

import csv
import io
from html.parser import HTMLParser

import pytest
from rich.cells import cell_len

import compat
from tests.paper.test_leaderboard_views import SCHEMA
from tests.scores.suites import answer, stat, write_answers, write_json, write_run

ODD_TEXTS = [
    r"\input{x} $a_b^c$ & 5% #1 ~ <b>|",
    '[first] "quoted" -- `tick`',
    "*star",
    "Ångström, façade, 蜂, ð, 🐝",
    "line\nbreak \x1b[2J \ud83d",
]


def write_scores(folder, scores):
    """``scores`` has, by model and then by value of ``data.k``, the scores of some instances."""
    for number, (model, slices) in enumerate(scores.items()):
        answers = [
            answer(f"id{place}-{index}", score, k=value)
            for place, (value, of_slice) in enumerate(slices.items())
            for index, score in enumerate(of_slice)
        ]
        write_answers(folder, f"run{number}", answers, model=model)
    return folder


def sliced(folder, scores, **options):
    """The table with a row for each model, and a column for each value."""
    options = {"metric": "score", "by": "data.k", "wide": True} | options
    (table,) = compat.summarize(write_scores(folder, scores), **options).tables()
    return table


def table_of_texts(folder, texts):
    """A table that has each text as a model's name, and as the title of a column."""
    return sliced(folder, {text: {text: [0.5]} for text in texts})


def markdown_rows(table):
    lines = [line for line in table.markdown().splitlines() if line.startswith("|")]
    return [line[2:-2].replace("\\", "").split(" | ") for line in lines[:1] + lines[2:]]


def csv_rows(table):
    return list(csv.reader(io.StringIO(table.csv(), newline=""), quoting=csv.QUOTE_NONNUMERIC))


def test_html_shows_text_as_text(tmp_path):
    html, parser, found = table_of_texts(tmp_path, ODD_TEXTS).html(), HTMLParser(), []
    parser.handle_data = found.append

    parser.feed(html)

    assert ODD_TEXTS[0] in "".join(found)
    assert "<b>" not in html


@pytest.mark.parametrize("width", [30, 60, 100])
def test_text_fits_its_width_and_keeps_every_score_beside_its_model(tmp_path, width):
    scores = {
        model: {f"a rather long title of task {n:02}": [start + n] for n in range(12)}
        for model, start in (("蜂/a", 100), ("m/b", 200))
    }

    lines = sliced(tmp_path, scores).text(width).splitlines()

    assert max(map(cell_len, lines)) <= width
    for model, slices in scores.items():
        printed = [word for line in lines if line.startswith(model) for word in line.split()[1:]]
        assert [[float(word)] for word in printed] == list(slices.values())


@pytest.fixture
def leaderboard(tmp_path):
    """A group's table with a score, and with a time that only some runs have."""

    def build(seconds, **options):
        write_json(tmp_path / "schema.json", SCHEMA)
        for model, score in (("a", 0.07), ("b", 0.0004)):
            stats = [stat("judged", score), stat("inference_runtime", *seconds.get(model, ()))]
            write_run(tmp_path, model, stats, model, ["quiz"])
        return compat.summarize(tmp_path, group="quiz", **options).tables()[0]

    return build


def test_text_omits_scores_that_are_all_blank_and_a_frame_keeps_them(leaderboard):
    table = leaderboard({})

    assert [line.split() for line in table.text().splitlines()[1:4]] == [
        ["Model", "Judged", "safety"],
        ["a", "0.070"],
        ["b", "0.0004"],
    ]
    assert table.to_frame().isna().sum().to_dict() == {"Model": 0, "Judged safety": 0, "Seconds": 2}


def test_percent_leaves_seconds_alone_and_a_missing_score_is_a_dash(leaderboard):
    table = leaderboard({"a": [0.5]}, percent=True)

    assert markdown_rows(table) == [
        ["Model", "Judged safety (%)", "Seconds"],
        ["a", "**7.0**", "0.500"],
        ["b", "0.0", "-"],
    ]
    assert csv_rows(table)[1:] == [["a", 7.0, 0.5], ["b", 0.04, ""]]


@pytest.fixture
def ranked(tmp_path):
    """The tables of the ranks and of the pairs of two models."""
    write_scores(tmp_path, {"a": {"x": [1] * 10}, "b": {"x": [0.004, *[0] * 6, *[None] * 3]}})

    def tables(**options):
        return compat.summarize(
            tmp_path, metric="score", pairs=True, ranks=True, **options
        ).tables()

    return tables


def test_the_best_is_bold_in_each_format_that_has_bold(ranked):
    table, _ = ranked()

    assert [row[:5] for row in markdown_rows(table)[1:]] == [
        ["a", "**1.000**", "0", "0.633", "1.000"],
        ["b", "0.000571", "3", "0.000", "0.368"],
    ]
    assert r"a & \textbf{1.000} & 0 & 0.633" in table.latex()
    assert table.html().count("<b>") == 1
    assert "*" not in table.text()


def test_intervals_go_into_their_cells_and_percent_and_digits_leave_p_alone(ranked):
    _, pairs = ranked(percent=True, intervals=True)

    assert markdown_rows(pairs) == [
        ["Model", "Other", "Difference", "p", "Ahead"],
        ["a", "b", "+99.9 [+26.5, +100.0]", "0.023", "yes"],
    ]
    assert csv_rows(pairs)[1][2:6] == pytest.approx([99.94, 26.5, 100, 0.02334], rel=1e-3)
    assert pairs.text().endswith(". Scores are in percent.")
    assert markdown_rows(ranked(digits=1)[1])[1][2:6] == ["+1.0", "+0.3", "+1.0", "0.023"]


def test_intervals_get_columns_of_their_own_in_csv(tmp_path):
    scores = {"a": {"x": [1, 1, 1, 1, 0]}, "b": {"y": [0]}}

    table = sliced(tmp_path, scores, intervals=True, digits=2)

    assert [row[:4] for row in csv_rows(table)] == [
        ["Model", "x", "x 95% low", "x 95% high"],
        ["a", 0.8, 0.36, 0.98],
        ["b", "", "", ""],
    ]


def test_transposing_turns_every_format(ranked):
    (table, _), (transposed, _) = ranked(), ranked(transpose=True)

    for rows_of in (markdown_rows, csv_rows):
        assert rows_of(transposed) == [list(row) for row in zip(*rows_of(table), strict=True)]
    assert transposed.to_frame().set_index("Model").loc["Unscored"].to_dict() == {"a": 0, "b": 3}


def test_a_row_without_a_name_is_transposed_too(tmp_path):
    write_scores(tmp_path, {"a": {"x": [1, 0]}, "b": {"x": [1, 1]}})

    table = compat.compare(tmp_path / "run0", tmp_path / "run1", "score", transpose=True).tables()[
        0
    ]

    assert " ".join(table.text().splitlines()[1:4]).split() == [
        *("Name", "Value", "Pairs", "2", "A", "0.500")
    ]
    assert table.to_frame()[:2].to_dict("list") == {"Name": ["Pairs", "A"], "Value": [2, 0.5]}


@pytest.mark.parametrize("digits", [-1, 99, 1.5, True, "2"])
def test_digits_must_be_a_small_whole_number(ranked, digits):
    with pytest.raises(compat.CompatError, match="--digits"):
        ranked(digits=digits)


def test_all_equal_best_scores_are_bold_and_no_missing_or_lone_one(tmp_path):
    write_json(tmp_path / "schema.json", SCHEMA)
    values = {"a": [0.1 + 0.2], "b": [], "c": [float("nan")], "d": [0.3], "e": [0.1]}
    for model, found in values.items():
        stats = [stat("judged", *found), stat("inference_runtime", *found)]
        write_run(tmp_path, model, stats, model, ["quiz"])

    def bold(column, **filters):
        rows = markdown_rows(compat.summarize(tmp_path, group="quiz", **filters).tables()[0])
        return sorted(row[0] for row in rows if "**" in row[column])

    assert (bold(1), bold(2), bold(1, model=["a", "b"])) == (["a", "d"], ["e"], [])


def test_a_table_is_picked_by_its_name_or_title(tmp_path):
    write_json(tmp_path / "schema.json", SCHEMA)
    write_run(tmp_path, "a", [stat("judged", 1), stat("inference_runtime", 2)], "a", ["quiz"])

    def picked(name):
        return compat.summarize(tmp_path, group="all", table=name).tables()

    (speed,) = picked("speed")
    assert picked(speed.title.upper()) == picked(speed.title.partition(": ")[2]) == [speed]
    with pytest.raises(compat.CompatError, match="did you mean speed"):
        picked("sped")


def exported_cell(folder, text):
    """The cell of a text in the CSV of a summary, which is also that in an export."""
    write_scores(folder, {"a": {text: [1]}})
    (table,) = compat.summarize(folder, metric="score", by="data.k").tables()
    compat.export(folder, folder / "out.csv", columns=["data.k"])
    with open(folder / "out.csv", encoding="utf-8", newline="") as file:
        assert list(csv.reader(file))[1] == [csv_rows(table)[1][1]]
    return csv_rows(table)[1][1]


@pytest.mark.parametrize(
    "text", ["-5", "+1.5e-3", "-.5", "\n\nParis", "10\xa0kg", "\u0645\u06cc\u200c\u0631", "'tis"]
)
def test_csv_keeps_text_that_is_no_formula(tmp_path, text):
    assert exported_cell(tmp_path, text) == text


@pytest.mark.parametrize("text", ["=1+1", "-2+3", "+SUM(A1)", "@x", "\t=1", "- item", "'=1"])
def test_csv_keeps_a_formula_from_running(tmp_path, text):
    assert exported_cell(tmp_path, text) == f"'{text}"


def test_a_header_is_no_formula_either(tmp_path):
    assert csv_rows(table_of_texts(tmp_path, ["=1+1"])) == [["Model", "'=1+1"], ["'=1+1", 0.5]]


def test_documents_keep_a_no_break_space_and_a_non_joiner(tmp_path):
    word = "\u0645\u06cc\u200c\u0631"
    table = table_of_texts(tmp_path, ["10\xa0kg", word])

    assert markdown_rows(table)[0][1:] == ["10\xa0kg", word]
    assert "10~kg" in table.latex()
    assert word in table.latex()
    assert word in table.text()
