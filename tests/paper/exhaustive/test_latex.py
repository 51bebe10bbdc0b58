"""Tables compile in an article and fit its page."""

from random import Random

from compat.tables.render import Heading, ResultTable, Score, Style
from tests.paper.latex import compiled
from tests.paper.test_tables import ODD


def test_any_text_compiles(tmp_path):
    codes = [*range(1, 0x250), *range(0x390, 0x3D0), *range(0x1E00, 0x1E10), *range(0x2000, 0x2270)]
    signs = "".join(map(chr, codes))
    rows = [[signs[start : start + 8]] for start in range(0, len(signs), 8)]
    tables = ODD.latex() + ResultTable("All", [Heading("Signs")], rows).latex()

    assert compiled(tmp_path, tables) == []
    assert r"\textbackslash{}input\{x\}" in tables
    assert "{[}Model{]}" in tables


def test_european_words_print_as_themselves(tmp_path):
    words = ["Straße", "Łódź", "18\u201325", "Çağrı Øster", "Dvořák", "Győr €"]  # noqa: RUF001
    rows = [[word] for word in (*words, "Wałęsa", "Þórður", "≥ 5")]
    latex = ResultTable("Words", [Heading("Word")], rows).latex()

    assert compiled(tmp_path, latex) == []
    assert all(word in latex for word in words)
    assert "U+" not in latex


def random_table(random):
    def name():
        words = [
            "WWW",
            "mmlu",
            "anthropic",
            "SimpleSafetyTests",
            "20240620",
            "法律",
            "ill",
            "x" * 50,
        ]
        parts = random.choices(words, [2, 5, 5, 3, 3, 1, 2, 0.3], k=random.randint(1, 5))
        return "".join(part + random.choice("-/_ .:=") for part in parts)

    def score():
        value = random.choice([random.random(), random.random(), 12345.678])
        return Score(value, (0, value), random.random() < 0.3, random.choice(["", "", "30 failed"]))

    keys, scores = random.randint(1, 3), random.choice([0, 1, 3, 5, 12])
    columns = [Heading(name(), "text" if n < keys else "score") for n in range(keys + scores)]
    rows = [
        [name() if column.kind == "text" else score() for column in columns]
        for _ in range(random.choice([1, 4, 9, 50]))
    ]
    style = Style(None, *(random.random() < 0.3 for _ in range(3)))
    return ResultTable(name(), columns, rows, name(), style=style)


def test_tables_of_any_shape_fit_the_page(tmp_path):
    tables = [random_table(Random(seed)).latex() for seed in range(60)]

    assert compiled(tmp_path, "\n\\clearpage\n".join(tables)) == []


def test_a_table_of_very_many_pages_compiles(tmp_path):
    table = ResultTable("Long", [Heading("Row")], [[number] for number in range(5000)])

    assert compiled(tmp_path, table.latex()) == []


def test_a_table_that_is_continued_keeps_every_score_beside_its_model():
    columns = [Heading("Model"), *(Heading(f"task{n}", "score") for n in range(30))]
    rows = [[f"model{row}", *(row * 100 + n for n in range(30))] for row in range(70)]

    lines = ResultTable("Large", columns, rows).latex().splitlines()

    cells = [line.removesuffix(r" \\").split(" & ") for line in lines]
    for model, *scores in rows:
        assert [float(text) for row in cells if row[0] == model for text in row[1:]] == scores


def test_intervals_go_below_their_scores_before_a_table_is_split(tmp_path):
    columns = [Heading("Model"), *(Heading(f"Quiz:subject=s{n}", "score") for n in range(4))]
    rows = [["anthropic/claude-3-opus-20240229", *[Score(0.5, (0.4, 0.6), is_best=True)] * 4]]

    latex = ResultTable("Quiz", columns, rows, style=Style(intervals=True)).latex()

    assert compiled(tmp_path, latex) == []
    assert latex.count(r"\begin{table}") == 1
    assert latex.count(r"\textbf{0.500}\par {[}0.400, 0.600{]}") == 4
