"""The values of a run entry's args, and the names that they give to runs."""

import json
import re
from functools import partial
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compat import CompatError
from compat.helm.entry_syntax import (
    FileValue,
    Numeral,
    extended_name,
    keep_args_as_text,
    read_name,
    read_names,
    read_values,
    value_name,
)
from compat.helm.metrics import category_name
from compat.values import identical

leaves = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.sampled_from(["0", "1.0", "true", "null", '"0"', "[]", "", "NaN"])
)
values = leaves | st.lists(leaves, max_size=2) | st.dictionaries(st.text(), leaves, max_size=2)
quick = settings(derandomize=True, deadline=None, max_examples=60)


def helms_parse(description):
    name, _, rest = description.partition(":")
    return SimpleNamespace(name=name, args=dict([rest.split("=", 1)] if rest else []))


parse = partial(keep_args_as_text, helms_parse)


def undeclared(text):
    return [e.value if isinstance(e, Numeral) else e for e in read_values("args.x", text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("60+120", [60, 120]),
        ("-1+0.5+2.0+1e-05+1e+22", [-1, 0.5, 2.0, 1e-05, 1e22]),
        (
            "3.10+.5+1e+3+-0+1e999+0.10000000000000001",
            ["3.10", ".5", "1e+3", "-0", "1e999", "0.10000000000000001"],
        ),
        pytest.param("9" * 5000, ["9" * 5000], id="huge"),
        ("true+False+null", [True, False, None]),
        ("007+nan+1_000+1.2.3+none+a=b:c d", ["007", "nan", "1_000", "1.2.3", "none", "a=b:c d"]),
        ('"60"+"a, b+c"+""+"line\\n"', ["60", "a, b+c", "", "line\n"]),
        ('[1,2]+{"a":[true]}', [[1, 2], {"a": [True]}]),
    ],
)
def test_values_keep_their_type(text, expected):
    assert identical(undeclared(text), expected)


@quick
@given(st.lists(values, min_size=1, max_size=3))
def test_any_json_passes_through_an_entry(swept):
    text = "+".join(map(json.dumps, swept))

    args = parse(f"name:model=m,args.x={text},last=1").args

    assert list(args) == ["model", "args.x", "last"]
    assert identical(undeclared(args["args.x"]), swept)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("args.x=C++", "empty value.*double quotes"),
        ("args.x=", "empty value"),
        ("args.x=Hello, world", "expected key=value.*' world'.*double quotes"),
        ("args.x=[MASK]", "not valid JSON.*single quotes"),
        ('args.x="a"b', 'more text after "a"'),
        ('args.x={"a":1,"a":2}', "appears twice"),
        ("args.x=1,args.x=2", "gives args.x twice"),
        pytest.param("args.x=" + "[" * 200_000, "nested too deeply", id="deep"),
        pytest.param(f"args.x=[{'9' * 5000}]", "cannot be read", id="huge"),
    ],
)
def test_a_bad_value_says_how_to_write_it(entry, message):
    with pytest.raises(CompatError, match=message):
        parse(f"name:{entry}")


PIECES = [*',=+:@"[]{}.\\-e0 é\0', "args", "args.x=", "path=", "1", "null", "9" * 5000, "[" * 3000]


@settings(quick, max_examples=500)
@given(st.sampled_from(["name", "from_file"]), st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_entry_gives_values_with_safe_names_or_a_message(name, pieces):
    try:
        given = parse(f"{name}:args.y={''.join(pieces)}").args
        found = [v for key in given if key.startswith("args.") for v in undeclared(given[key])]
        found = [each.read() if isinstance(each, FileValue) else each for each in found]
    except CompatError as error:
        assert error.reason  # noqa: PT017
    else:
        assert all(re.fullmatch(r"[\w.-]{1,60}", value_name(each), re.ASCII) for each in found)


def test_the_names_of_files_and_columns_stay_text():
    args = parse('from_file:path="a, b.csv",input=C++,id=007,choices=1.10+"x+y, z",model=m').args

    assert [read_name(args[key]) for key in ("path", "input", "id")] == ["a, b.csv", "C++", "007"]
    assert read_names(args["choices"]) == ["1.10", "x+y, z"]


def test_a_program_that_builds_the_entry_itself_loses_nothing_after_a_comma():
    with pytest.raises(CompatError, match="has a comma"):
        read_values("args.x", "a,b")


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("prompt.txt", "\ufeffOne, é\r\ntwo\r\n".encode(), "One, é\ntwo\n"),
        ("value.JSON", b'\xef\xbb\xbf{"a": [1.0]}', {"a": [1.0]}),
    ],
)
def test_a_file_gives_its_text_or_its_json(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)

    (value,) = read_values("args.x", f"@{tmp_path / name}")

    assert identical(value.read(), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "no such file"), (b"{", "not valid JSON"), ("1".encode("utf-16"), "not UTF-8")],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "value.json").write_bytes(content)

    with pytest.raises(CompatError, match=rf"value\.json: .*{message}"):
        FileValue(str(tmp_path / "value.json")).read()


@quick
@given(values, values)
def test_names_are_safe_and_tell_values_apart(one, other):
    assert re.fullmatch(r"[\w.-]{1,60}", value_name(one), re.ASCII)
    assert (value_name(one) == value_name(other)) == identical(one, other)


def test_a_name_fits_in_a_folder_name_and_still_differs():
    settings = [f"args.key{index}={'x' * 50}" for index in range(9)]

    one, other = (extended_name("mmlu", [*settings, last]) for last in ("a=1", "a=2"))

    assert one != other
    assert one.startswith("mmlu:args.key0=")
    assert len(one) <= 230


@quick
@given(leaves, leaves)
def test_different_leaves_look_different_on_the_page(one, other):
    assert (category_name(one) == category_name(other)) == identical(one, other)
