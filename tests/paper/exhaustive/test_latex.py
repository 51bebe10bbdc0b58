"""Tables compile in an article and fit its page."""

import re
from random import Random

import compat
from tests.paper.latex import compiled
from tests.paper.test_tables import ODD_TEXTS, sliced, table_of_texts
from tests.scores.suites import answer, write_answers


def listed(folder, values):
    """The LaTeX of a table with a row for each value."""
    return sliced(folder, {"a": {value: [1] for value in values}}, wide=False).latex()


def test_any_text_compiles(tmp_path):
    codes = [*range(1, 0x250), *range(0x390, 0x3D0), *range(0x1E00, 0x1E10), *range(0x2000, 0x2270)]
    signs = "".join(map(chr, codes))
    pieces = [signs[start : start + 8] for start in range(0, len(signs), 8)]
    tables = table_of_texts(tmp_path / "odd", ODD_TEXTS).latex() + listed(tmp_path / "all", pieces)

    assert compiled(tmp_path, tables) == []
    assert r"\textbackslash{}input\{x\}" in tables.replace(r"\allowbreak{}", "")
    assert "{[}first{]}" in tables


def test_european_words_print_as_themselves(tmp_path):
    words = ["Straße", "Łódź", "18\u201325", "Çağrı Øster", "Dvořák", "Győr €"]  # noqa: RUF001
    latex = listed(tmp_path, [*words, "Wałęsa", "Þórður", "≥ 5"])

    assert compiled(tmp_path, latex) == []
    assert all(word in latex for word in words)
    assert "U+" not in latex


def random_table(folder, random):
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

    def scores():
        scale = random.choice([1, 1, 12345.678])
        return [scale * random.random() for _ in range(3)] + random.choice([[], [], [None] * 30])

    is_wide, models = random.random() < 0.6, random.choice([1, 4, 9, 50])
    keys = [name() for _ in range(1 if is_wide else random.randint(1, 2))]
    slices = [{key: name() for key in keys} for _ in range(random.choice([1, 3, 5, 12]))]
    for model in range(models if is_wide else 2):
        answers = [
            answer(f"id{place}-{index}", score, **data)
            for place, data in enumerate(slices)
            for index, score in enumerate(scores())
        ]
        write_answers(folder, f"run{model}", answers, model=f"{name()}{model}")
    by = list(compat.flatten({"data": dict.fromkeys(keys, 0)}))
    style = {option: random.random() < 0.3 for option in ("percent", "transpose", "intervals")}
    return compat.summarize(folder, metric="score", by=by, wide=is_wide, **style)


def test_tables_of_any_shape_fit_the_page(tmp_path):
    tables = [random_table(tmp_path / str(seed), Random(seed)).to_latex() for seed in range(60)]

    assert compiled(tmp_path, "\n\\clearpage\n".join(tables)) == []


def test_a_table_of_very_many_pages_compiles(tmp_path):
    assert compiled(tmp_path, listed(tmp_path, range(5000))) == []


def test_a_table_that_is_continued_keeps_every_score_beside_its_model(tmp_path):
    rows = [[f"model{row}", *(row * 100 + n for n in range(30))] for row in range(70)]
    by_model = {model: {f"task{n:02}": [row[n]] for n in range(30)} for model, *row in rows}

    lines = re.sub(r"\\textbf\{(.*?)\}", r"\1", sliced(tmp_path, by_model).latex()).splitlines()

    cells = [line.removesuffix(r" \\").split(" & ") for line in lines]
    for model, *scores in rows:
        assert [float(text) for row in cells if row[0] == model for text in row[1:]] == scores


def test_intervals_go_below_their_scores_before_a_table_is_split(tmp_path):
    slices = {f"Quiz:subject=s{n}": [1, 1, 1, 1, 0] for n in range(4)}
    scores = {"anthropic/claude-3-opus-20240229": slices, "b": dict.fromkeys(slices, [0] * 5)}

    latex = sliced(tmp_path, scores, intervals=True).latex()

    assert compiled(tmp_path, latex) == []
    assert latex.count(r"\begin{table}") == 1
    assert len(re.findall(r"\\textbf\{0\.800\}\\par \{\[\}0\.3\d\d, 0\.9\d\d\{\]\}", latex)) == 4
