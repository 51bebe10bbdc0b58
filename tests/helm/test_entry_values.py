"""The values of a run entry's args, and the names that they give to runs."""

import json
import re

import pytest
from helm.benchmark.run_spec_factory import construct_run_specs
from helm.common.object_spec import ObjectSpec, parse_object_spec
from hypothesis import given, settings
from hypothesis import strategies as st

from compat import CompatError

pytestmark = pytest.mark.usefixtures("bench")

ENTRY = "probe:method=Suffix,model=probe/one"
leaves = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.sampled_from(["0", "1.0", "true", "null", '"0"', "[]", "", "NaN"])
)
values = leaves | st.lists(leaves, max_size=2) | st.dictionaries(st.text(), leaves, max_size=2)


def spelt(value):
    """Text that tells 1 from 1.0 and true."""
    return json.dumps(value, sort_keys=True)


def specs(settings):
    return construct_run_specs(parse_object_spec(f"{ENTRY},{settings}"))


def swept(text):
    return [spec.adapter_spec.args["x"] for spec in specs(f"args.x={text}")]


def name_of(spec):
    return spec.name.rpartition("=")[2]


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
    assert spelt(swept(text)) == spelt(expected)


@given(st.lists(values, min_size=1, max_size=3, unique_by=spelt))
def test_any_json_passes_through_an_entry_and_gets_a_safe_name_of_its_own(given_values):
    found = specs(f"args.last=1,args.x={'+'.join(map(json.dumps, given_values))},temperature=2")

    assert [spelt(spec.adapter_spec.args) for spec in found] == [
        spelt({"last": 1, "x": value}) for value in given_values
    ]
    assert {spec.adapter_spec.temperature for spec in found} == {2}
    assert len({spec.name for spec in found}) == len(found)
    assert all(re.fullmatch(r"[\w.-]{1,60}", name_of(spec), re.ASCII) for spec in found)


@given(values)
def test_a_value_has_one_name_however_it_is_spelt(value):
    texts = json.dumps(value), json.dumps(value, indent=1, ensure_ascii=False)

    assert len({spec.name for text in texts for spec in specs(f"args.x={text}")}) == 1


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
        specs(entry)


PIECES = [*',=+:@"[]{}.\\-e0 é\0', "args", "args.x=", "path=", "1", "null", "9" * 5000, "[" * 3000]


@settings(max_examples=500)
@given(st.booleans(), st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_entry_gives_runs_with_safe_names_or_a_message(bench, is_from_file, pieces):
    (bench.folder / "q.csv").write_text("q\nWhy?\n")
    start = "from_file:path=q.csv,input=q,model=probe/one" if is_from_file else ENTRY
    try:
        found = bench.specs(f"{start},args.y={''.join(pieces)}")
    except CompatError as error:
        assert error.reason  # noqa: PT017
    else:
        assert all(re.fullmatch(r"[\w.-]{1,60}", name_of(spec), re.ASCII) for spec in found)


def test_the_names_of_files_and_columns_stay_text(bench):
    (bench.folder / "a, b.csv").write_text('C++,007,1.10,"x+y, z",a\nWhy?,1,yes,no,no\n')
    names = 'path="a, b.csv",input=C++,id=007,choices=1.10+"x+y, z",reference=a'

    (spec,) = bench.specs(f"from_file:{names},model=probe/one")

    args = spec.scenario_spec.args
    assert [args[key] for key in ("path", "input", "id")] == ["a, b.csv", "C++", "007"]
    assert args["choices"] == ["1.10", "x+y, z"]


def test_a_program_that_builds_the_entry_itself_loses_nothing_after_a_comma():
    entry = ObjectSpec("probe", {"method": "Suffix", "model": "probe/one", "args.x": "a,b"})

    with pytest.raises(CompatError, match="has a comma"):
        construct_run_specs(entry)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("prompt.txt", "\ufeffOne, é\r\ntwo\r\n".encode(), "One, é\ntwo\n"),
        ("value.JSON", b'\xef\xbb\xbf{"a": [1.0]}', {"a": [1.0]}),
    ],
)
def test_a_file_gives_its_text_or_its_json(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)

    assert spelt(swept(f"@{name}")) == spelt([expected])


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "no such file"), (b"{", "not valid JSON"), ("1".encode("utf-16"), "not UTF-8")],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "value.json").write_bytes(content)

    with pytest.raises(CompatError, match=rf"value\.json: .*{message}"):
        swept("@value.json")


def test_a_name_fits_in_a_folder_name_and_still_differs():
    many = ",".join(f"args.key{index}={'x' * 50}" for index in range(9))

    one, other = (spec.name for spec in specs(f"{many},args.last=1+2"))

    assert one != other
    assert one.startswith("probe:model=probe_one,args.key0=")
    assert len(one) <= 230
