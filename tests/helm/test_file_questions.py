"""From the bytes of a CSV, JSON Lines or Parquet file to the instances of ``from_file``."""

import csv
import datetime
import gzip
import io
import json
from pathlib import Path
from typing import NamedTuple

import pyarrow
import pyarrow.parquet
import pytest
from helm.benchmark.run_spec_factory import construct_run_specs
from helm.benchmark.scenarios.scenario import create_scenario
from helm.common.object_spec import parse_object_spec
from hypothesis import given, settings
from hypothesis import strategies as st

import compat.helm
from compat import CompatError
from tests.runs.building import asked, make_run

pytestmark = pytest.mark.usefixtures("bench")

CLEAN = 'id,q,a,team\n007,"One, two\nthree?",é,app\n8,Four?,no,\n'
RIGHT = ["correct"]


class Question(NamedTuple):
    id: str | None
    split: str
    input: str
    references: list
    data: dict


def entry_for(content, name="f.csv", **columns):
    """Saves the file, and gives a run entry for it."""
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    keys = {"path": name, "input": "q", "reference": "a", "model": "probe/one"} | columns
    texts = {key: "+".join(value) if type(value) is list else value for key, value in keys.items()}
    return "from_file:" + ",".join(f"{key}={text}" for key, text in texts.items() if text)


def read(content, name="f.csv", **columns):
    (spec,) = construct_run_specs(parse_object_spec(entry_for(content, name, **columns)))
    return [
        Question(
            instance.id,
            instance.split,
            instance.input.text,
            [(reference.output.text, reference.tags) for reference in instance.references],
            instance.data or {},
        )
        for instance in create_scenario(spec.scenario_spec).get_instances("unused")
    ]


def answered(content, name="f.csv", **columns):
    """The requests that a preview shows of a file with answers."""
    return compat.helm.preview(entry_for(content, name, **columns)).to_json()["requests"]


def identical(left, right):
    return json.dumps(left) == json.dumps(right)


def lines(*rows):
    return "".join(json.dumps({"q": "Q", "a": "A"} | row) + "\n" for row in rows)


def parquet(*rows):
    table = pyarrow.Table.from_pylist([{"q": "Q", "a": "A"} | row for row in rows])
    pyarrow.parquet.write_table(table, stream := io.BytesIO())
    return stream.getvalue()


def test_other_columns_become_data_as_text_and_an_empty_cell_is_no_key():
    assert read(CLEAN) == [
        Question(None, "test", "One, two\nthree?", [("é", RIGHT)], {"id": "007", "team": "app"}),
        Question(None, "test", "Four?", [("no", RIGHT)], {"id": "8"}),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").replace("One\t", "One,").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("One;", "One,"),
        "Tickets, March\n\n,,,\n" + CLEAN + ",,,\n\n",
        CLEAN.replace("id,q,a,team", " id , q,a,team,,"),
        CLEAN.replace(",", ", ").replace(",  ", ", "),
        gzip.compress(CLEAN.encode()),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_questions(saved):
    assert read(saved) == read(CLEAN)


def test_lines_above_the_header_are_pointed_out(warnings):
    read(f"Tickets\n{CLEAN}")

    assert warnings == ["f.csv: the header is on line 2, and what is above it is not read"]


def test_a_cell_may_hold_a_whole_document():
    assert len(read(f"q,a\n{'x' * 200_000},y\n")[0].input) == 200_000


def test_the_entry_says_which_columns_are_numbers_json_or_not_wanted():
    text = 'q,a,n,m,j,x,s,i\nQ,A,007, 1.50 ,"{""k"":[1.5,""2""]}",x,Validation,01\n'

    (question,) = read(text, numbers=["n", "m"], json=["j"], ignore=["x"], split="s", id="i")

    assert (question.id, question.split) == ("01", "valid")
    assert identical(question.data, {"n": 7, "m": 1.5, "j": {"k": [1.5, "2"]}})


@pytest.mark.parametrize(
    ("cells", "decimal", "numbers"),
    [
        ("1.000 12.500 950", ",", [1000, 12500, 950]),
        ("1.000 12.500 950", ".", [1.0, 12.5, 950]),
        ("1.000 0,5", None, [1000, 0.5]),
        ("1.000 0.5", None, [1.0, 0.5]),
    ],
)
def test_the_entry_or_the_columns_other_cells_give_the_decimal_mark(cells, decimal, numbers):
    text = "q;a;n\n" + "".join(f"Q;A;{cell}\n" for cell in cells.split())

    questions = read(text, numbers=["n"], decimal=decimal)

    assert identical([question.data["n"] for question in questions], numbers)


def test_a_quote_in_a_tsv_is_text():
    questions = read('q\ta\n"Why\tA\nNot\tB\n12"\tC\n', "f.tsv")

    assert [question.input for question in questions] == ['"Why', "Not", '12"']


def test_a_stored_answer_is_the_text_that_the_file_has_and_is_no_data():
    said = ['" yes\\n"', "3.10", "true", "null", "NaN", '""']
    text = "".join(f'{{"q": "Q", "a": "A", "s": {cell}}}\n' for cell in said)

    requests = answered(text, "f.jsonl", answer="s")

    assert [request["answer"] for request in requests] == [" yes\n", "3.10", "true", "", "", ""]
    assert not any(request["data"] for request in requests)


texts = st.lists(st.sampled_from([*"'\"=-+@,;\t\n 5a\xa0\u200c", "\r\n", "\r"]), max_size=5)


@given(st.lists(texts.map("".join), max_size=4), st.sampled_from(",;\t"))
def test_what_export_wrote_comes_back_also_from_a_spreadsheet(drawn, delimiter):
    completions, saved = ["Yes", *drawn], io.StringIO()
    states = [asked(f"id{number}", answer=text) for number, text in enumerate(completions)]
    compat.export(make_run(Path("run"), states), "a.csv", columns=["instance_id", "completion"])
    exported = Path("a.csv").read_bytes().decode()
    csv.writer(saved, delimiter=delimiter).writerows(csv.reader(io.StringIO(exported, newline="")))

    for content in (exported, "\ufeff" + saved.getvalue()):
        requests = answered(content, input="instance_id", reference=None, answer="completion")
        assert [request["answer"] for request in requests] == completions


def test_a_leading_quote_stays_in_a_sheet_that_is_no_export():
    assert read("q,a\n'-ing' is what?,suffix\n")[0].input == "'-ing' is what?"


@pytest.mark.parametrize(
    ("reference", "said", "choice"),
    [("no", "no", "no"), ("no", " C", "no"), ("no", "y", "no"), ("no", "B", "")],
)
def test_a_stored_answer_names_a_choice_as_a_reference_may(bench, reference, said, choice):
    text = f"q,a,x,e,y,s\nQ,{reference},yes,,no,{said}\n"

    (spec,) = bench.specs(entry_for(text, choices=["x", "e", "y"], answer="s"))
    bench.run(spec)

    (state,) = bench.read(spec.name, "scenario_state.json")["request_states"]
    assert state["result"]["completions"][0]["text"] == said
    assert state["output_mapping"][said.strip()] == choice


@pytest.mark.parametrize(("write", "name"), [(lines, "f.jsonl"), (parquet, "f.parquet")])
def test_nested_values_are_kept_and_a_null_is_no_key(write, name):
    rows = [{"r": {"v": [{"day": 1}], "w": 0.5}, "n": None}, {"r": {"v": [], "w": None}, "n": "x"}]

    found = [question.data for question in read(write(*rows), name)]

    assert identical(found, [{"r": {"v": [{"day": 1}], "w": 0.5}}, {"r": {"v": []}, "n": "x"}])
    assert type(found[0]["r"]["w"]) is float


def test_answers_are_the_text_that_the_file_has():
    (question,) = read('[{"q": 12, "a": [3.10, true, "x\u2028y "]}]', "f.json")

    assert question.input == "12"
    assert question.references == [("3.10", RIGHT), ("true", RIGHT), ("x\u2028y", RIGHT)]


def test_the_way_out_keeps_what_data_cannot_hold_as_text():
    row = {"day": datetime.date(2024, 1, 2), "flags": [True, None], "raw": b"x"}

    (question,) = read(parquet(row), "f.parquet", text=list(row))

    assert question.data == {"day": "2024-01-02", "flags": ["true", "null"], "raw": "x"}


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        ("q,a,x,y\nQ,no,yes,no\n", ["x", "y"]),
        ("q,a,x,y\nQ,y,yes,no\n", ["x", "y"]),
        ("q,a,x,e,y\nQ,C,yes,,no\n", ["x", "e", "y"]),
        ('q,a,c\nQ,B,"[""yes"",""no""]"\n', ["c"]),
    ],
)
def test_the_correct_choice_is_named_by_its_text_its_column_or_its_letter(text, choices):
    (question,) = read(text, choices=choices)

    assert (question.references, question.data) == ([("yes", []), ("no", RIGHT)], {})


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (
            CLEAN,
            {"input": "teem"},
            "input=teem names no column.* id, q, a, team; did you mean team",
        ),
        ("Q;A\n1;2\n", {}, "the columns are Q, A; did you mean Q"),
        ("", {}, "the file is empty"),
        (",,\n", {}, "no header"),
        ("q,a\n", {}, "no rows"),
        ("q,a,a\n1,2,3\n", {}, "2 columns are named 'a'"),
        ("q,a\n1,2,3\n", {}, "line 2 has 3 cells, but the header has 2"),
        (CLEAN + "9,Five?\n", {}, "line 5 has 2 cells"),
        (CLEAN + CLEAN, {}, "line 5 repeats the header"),
        ('q,a\n"1,2\n3,4\n', {}, "line 2 is not valid CSV"),
        (CLEAN.encode("cp1252"), {}, "not UTF-8 text at byte"),
        ("q,a\nQ, \n", {}, "line 2, column a: the cell is empty"),
        ("q,a,n\nQ,A,1 kg\n", {"numbers": ["n"]}, 'line 2, column n: "1 kg" is not a number'),
        ("q;a;n\nQ;A;950\nR;B;1.000\n", {"numbers": ["n"]}, "line 3, column n: .*decimal=comma"),
        ('q,a,n\nQ,A,"1,000"\n', {"numbers": ["n"]}, "line 2, column n: .*decimal=comma"),
        ("q;a;n\nQ;A;1,5\nR;B;2.5\n", {"numbers": ["n"]}, '"1,5" is not a number'),
        ("q;a;n\nQ;A;1.5\n", {"numbers": ["n"], "decimal": ","}, '"1.5" is not a number'),
        ("q;a;n\nQ;A;1,5\n", {"numbers": ["n"], "decimal": "."}, '"1,5" is not a number'),
        ("q;a;n\nQ;A;1.000\nR;B;0,5\nS;C;x\n", {"numbers": ["n"]}, '"x" is not a number'),
        (CLEAN, {"answer": "said"}, "answer=said names no column"),
        ("q,a,said\nQ,A,\n", {"answer": "said"}, "said is empty in every row"),
        (CLEAN, {"answer": "team", "ignore": ["team"]}, "take it out of ignore="),
        (lines({"s": ["x"]}), {"name": "f.jsonl", "answer": "s"}, "column s: expected text"),
        (CLEAN, {"json": ["team"]}, "line 2, column team: not valid JSON"),
        (CLEAN, {"split": "team"}, '"app" is no split'),
        ("q,a,s\nQ,A,train\n", {"split": "s"}, "every row is in the split train"),
        ("q,a,i\nQ,A,1\nR,B,1\n", {"id": "i"}, 'line 2 and line 3 have the same id, "1"'),
        (CLEAN, {"numbers": ["id"], "text": ["id"]}, "id is in more than one of"),
        ("q,a,x,y\nQ,1,yes,no\n", {"choices": ["x", "y"]}, '"1" is none of the row.s choices'),
        ("q,a,x,y\nQ,A,yes,\n", {"choices": ["x", "y"]}, "line 2 has 1 of the 2 to 26 choices"),
        (CLEAN, {"name": "f.xlsx"}, "save the sheet as CSV"),
        (CLEAN, {"name": "f.parquet"}, "not a readable Parquet file"),
        (
            lines({}, {"r": {"ok": [True]}}),
            {"name": "f.jsonl"},
            r"line 2, column r: .*not true at ok\[0\]; add text=r .* ignore=r",
        ),
        (lines({"n": float("nan")}), {"name": "f.jsonl"}, "line 1, column n: .*not NaN"),
        (
            parquet({"d": datetime.date.min}),
            {"name": "f.parquet"},
            "row 1, column d: .*Python date",
        ),
        (lines({"q": {"k": 1}}), {"name": "f.jsonl"}, "column q: expected text, found an object"),
        (lines({"q": ["k"]}), {"name": "f.jsonl"}, "column q: expected text, found a list"),
        (lines({}) + '{"q":\n', {"name": "f.jsonl"}, "line 2: not valid JSON"),
        (lines({}) + "5\n", {"name": "f.jsonl"}, "line 2 is 5; each row must be a JSON object"),
        ('{"q": 1, "q": 2}', {"name": "f.jsonl"}, "appears twice"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and value.isascii() else "",
)
def test_what_would_be_lost_or_guessed_is_refused_with_its_place(content, options, message):
    with pytest.raises(CompatError, match=message):
        read(content, **options)


@pytest.mark.parametrize("depth", [200, 200_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(CompatError, match="levels deep"):
        read(f'{{"q": 1, "a": 1, "d": {"[" * depth}{"]" * depth}}}', "f.jsonl")


PIECES = [*',;"\n\r\t[]{}:\0 é1', "q", "a", "null", "true", "1e999", "9" * 5000, '"q":', '"a":']


@settings(max_examples=300)
@given(
    st.sampled_from(
        [("f.csv", ""), ("f.csv", "q,a,d\n1,2,"), ("f.jsonl", '{"q":1,"a":2,"d":'), ("f.json", "")]
    ),
    st.lists(st.sampled_from(PIECES), max_size=10),
    st.sampled_from([{}, *({key: ["d"]} for key in ("numbers", "json", "text", "choices"))]),
)
def test_any_file_gives_questions_or_a_message(file, pieces, columns):
    name, start = file
    try:
        questions = read(start + "".join(pieces), name, **columns)
    except CompatError as error:
        assert error.reason  # noqa: PT017
    else:
        # The model's own class checks `data`.
        assert all(
            row.input and compat.Instance(compat.Input(""), [], data=row.data) for row in questions
        )
