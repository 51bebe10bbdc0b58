"""The printed forms of a table, and the labels in it."""

import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from compat.labels.excerpts import excerpts
from compat.labels.values import differing_parts, value_labels
from compat.tables.render import Heading, ResultTable
from compat.values import exact_text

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

leaves = st.sampled_from([7, 7.0, "7", '"7"', True, "true", None, "(none)", "", " ", "x" * 120])
values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=12), max_leaves=12)


def test_latex_compiles_with_any_text(tmp_path):
    assert shutil.which("pdflatex"), "this test needs pdflatex and the package booktabs"
    every_sign = "".join(map(chr, range(1, 0x250)))
    tables = ODD.latex() + ResultTable("All", [Heading(every_sign)], []).latex()
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(start + tables + r"\end{document}", "utf-8")

    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)

    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]
    assert r"\textbackslash{}input\{x\} \$a\_b" in tables
    assert r"{[}Model{]}" in tables
    assert "Ångström" in tables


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
