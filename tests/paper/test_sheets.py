"""Reading a sheet as people and programs save it. tests/helm does the same for ``from_file``."""

import csv
import io

import pytest

from tests.runs.building import asked, column, make_run, table


def labels_of(folder, name, text):
    """The column x of a sheet about the instances id0, id1 and so on, and the notes."""
    (folder / name).write_bytes(text.encode())
    run = make_run(folder / "run", [asked(f"id{number}") for number in range(text.count("\nid"))])
    rows, notes = table(run, labels=folder / name)
    return column(rows, "labels.x"), notes


@pytest.mark.parametrize(
    "cells",
    [
        ['"Open', "Plain", 'Close"'],
        ['"To be" is from?', "Plain"],
        ['"Never closed', '"Whole"'],
    ],
)
def test_quotes_are_text_in_a_tsv_that_quotes_nothing(tmp_path, cells):
    text = "instance_id\tx\n" + "".join(f"id{n}\t{cell}\n" for n, cell in enumerate(cells))

    assert labels_of(tmp_path, "q.tsv", text) == (cells, "")


@pytest.mark.parametrize("cell", ['"To be" is from?', "Two\nlines", "A\ttab"])
def test_a_tsv_that_a_spreadsheet_quoted_is_read_as_it_was_meant(tmp_path, cell):
    rows, text = [["instance_id", "x"], ["id0", cell], ["id1", "Plain"]], io.StringIO()
    csv.writer(text, delimiter="\t").writerows(rows)

    assert labels_of(tmp_path, "q.tsv", text.getvalue()) == ([cell, "Plain"], "")


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[("12", 12), ("-0,5", -0.5), ("0.500", 0.5), ("1e3", 1000.0)],
        *[("1.234,5", 1234.5), ("1,234.5", 1234.5), ("1 000", 1000)],
        *[("", None), (".", "."), ("1e999", "1e999"), ("1.2.3", "1.2.3")],
    ],
)
def test_numbers(tmp_path, cell, value):
    assert repr(labels_of(tmp_path, "q.csv", f"instance_id;x\nid0;{cell}\n")) == repr(([value], ""))


@pytest.mark.parametrize(("cell", "delimiter"), [("1.000", ";"), ("12,500", ";"), ("1,000", ",")])
def test_a_number_with_two_readings_is_not_guessed(tmp_path, cell, delimiter):
    values, notes = labels_of(tmp_path, "q.csv", f'instance_id{delimiter}x\nid0{delimiter}"{cell}"')

    assert values == [cell]
    assert f'x is read as text, since "{cell}" may be' in notes


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.000", "0.5"], [1.0, 0.5]),
        (["1.000", "0,5"], [1000.0, 0.5]),
        (["1.000", "7"], ["1.000", "7"]),
        (["1.000", "0.5", "0,5"], ["1.000", "0.5", "0,5"]),
    ],
)
def test_other_cells_can_prove_the_decimal_mark(tmp_path, cells, values):
    text = "instance_id;x\n" + "".join(f"id{n};{cell}\n" for n, cell in enumerate(cells))

    assert repr(labels_of(tmp_path, "q.csv", text)[0]) == repr(values)
