"""Conditions, and the names of columns and settings that they share with slices."""

import json
import re
from contextlib import suppress
from itertools import product
from operator import eq, ge, gt, le, lt, ne

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from tests.runs.building import TYPOS, asked, column, make_run, scored, stat, table


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    def data(**values):
        return {"data": values}

    states = [
        asked("a", instance=data(tags=["easy", "new", "easy"], n=7, by=[{"name": "Ann"}])),
        asked("b", instance=data(tags=[], n="7", **{"a=b c": "x"}) | {"split": "valid"}),
        asked("c", instance=data(tags=["new"], n=7.5), reference_index=0),
        asked("c", instance=data(tags=["new"], n=7.5), reference_index=1, answer="No"),
        asked("a", instance={"perturbation": TYPOS}),
    ]
    entries = [scored("a", f1=1), scored("b", f1=0, split="valid"), scored("c", f1=0)]
    entries.append(scored("a", perturbation=TYPOS, f1=1))
    adapter = {"temperature": 0, "stop_sequences": ["\n", "."], "args": {"hints": [1, 2]}}
    spec = {"groups": ["quiz", "all"], "scenario_spec": {"class_name": "x.Q", "args": {"pier": 3}}}
    stats = [stat("f1", 0.5), stat("f1", 1, perturbation=TYPOS)]
    folder = tmp_path_factory.mktemp("run")
    return compat.open_run(
        make_run(folder, states, entries, adapter=adapter, spec=spec, stats=stats)
    )


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("split=test", "aca"),
        (["split=test", "perturbation="], "ac"),
        (["split=valid", "split=test"], "abca"),
        ({"split": ["valid"], "perturbation": None}, "b"),
        ("perturbation.prob=0.10", "a"),
        ("data.n=7", "ab"),
        ({"data.n": 7.5}, "c"),
        ("data.tags=new", "ac"),
        ("data.tags[0]=new", "c"),
        ("data.tags=", "ba"),
        ("data.by[*].name=Ann", "a"),
        ('data["a=b c"]=x', "b"),
        ("completion=No", "c"),
        ("success=True", "abca"),
        ("stats.f1=0", "bc"),
        ("stats.f1@typos.worst=1", "a"),
        ("temperature=0", "abca"),
        ("scenario_spec.args.pier=3", "abca"),
        ("spec.adapter_spec.args.hints=[1,2]", "abca"),
        ("groups=all", "abca"),
        ("task=x.Q:pier=3", "abca"),
        ("task=Q:pier=3", "abca"),
        ("split!=test", "b"),
        (["instance_id!=a", "instance_id!=b"], "c"),
        ("perturbation!=", "a"),
        ("data.tags!=new", "ba"),
        ("data.n>7", "c"),
        ("data.n >= 7", "abc"),
        ("data.n<10", "abc"),
        (["data.n>=7", "data.n<7.5"], "ab"),
        ("data.n<=7.0", "ab"),
        ("instance_id>a", "bc"),
        ("stats.f1<1", "bc"),
        ("temperature<0.5", "abca"),
        ("completion~N*", "c"),
        ("data.tags~e?sy", "a"),
        (["instance_id~[b]", "instance_id=c"], "bc"),
        ("perturbation~*", "a"),
        ("perturbation!~ty*", "abc"),
    ],
)
def test_a_condition_keeps_the_same_instances_everywhere(run, where, ids):
    rows, warned = table(run, columns=["instance_id"], where=where)
    by = ["instance_id", "perturbation", "split"]
    summary = compat.summarize(run, metric="f1", by=by, where=where)

    assert (rows, warned) == ([{"instance_id": name} for name in ids], "")
    assert sorted(part.by["instance_id"] for part in summary.slices) == sorted(ids)


def test_equals_is_literal_and_a_glob_spans_lines(tmp_path):
    answers = ["Sorry*", "Sorry,\nno.", "<b", "a!=b"]
    run = make_run(tmp_path, [asked(place, answer=text) for place, text in enumerate(answers)])

    def kept(where):
        return column(table(run, "records", where=where)[0], "completion")

    assert kept("completion=Sorry*") == ["Sorry*"]
    assert kept("completion!~Sorry*") == ["<b", "a!=b"]
    assert kept(["completion=<b", "completion=a!=b"]) == ["<b", "a!=b"]


@settings(max_examples=25)
@given(
    st.lists(st.integers() | st.floats(allow_nan=False), min_size=1, max_size=8),
    st.integers() | st.floats(-1e30, 1e30),
)
def test_numbers_are_compared_as_python_does(tmp_path, drawn, limit):
    values = [*drawn, limit]
    states = [asked(n, instance={"extra_data": {"x": value}}) for n, value in enumerate(values)]
    run = compat.open_run(make_run(tmp_path, states))

    for sign, compare in {"<": lt, "<=": le, ">": gt, ">=": ge, "=": eq, "!=": ne}.items():
        rows, _ = table(run, columns=["extra_data.x"], where=f"extra_data.x{sign}{limit}")
        assert column(rows, "extra_data.x") == [value for value in values if compare(value, limit)]


@pytest.mark.parametrize(
    ("options", "nearest"),
    [
        ({"where": "tags=new"}, "data.tags"),
        ({"where": "f1>0"}, "stats.f1"),
        ({"where": "pier=3"}, "scenario_spec.args.pier"),
        ({"columns": ["instance_di"]}, "instance_id"),
        ({"columns": ["n"]}, "data.n"),
    ],
)
def test_an_unknown_column_gets_the_nearest_name(run, options, nearest):
    with pytest.raises(compat.CompatError) as caught:
        compat.frame(run, **options)

    assert str(caught.value).endswith(f"; did you mean {nearest}?")


@pytest.mark.parametrize("where", ["data.tgas=new", "data.tgas~n*"])
def test_a_condition_on_a_column_that_no_row_has_gets_a_warning(run, where):
    assert table(run, where=where)[1].endswith("data.tgas; did you mean data.tags?")


def test_a_column_is_not_called_unknown_because_another_condition_kept_nothing(run):
    assert "the column" not in table(run, where=["model=other", "data.n!=1", "stats.f1>0"])[1]
    assert "the column" not in table(run, where=["split=none", "data.n!=1", "stats.f1!=0"])[1]


@pytest.mark.parametrize("condition", ["data.n!=1", "data.n="])
def test_a_column_is_known_if_only_an_excluded_run_has_it(tmp_path, condition):
    for model, data in {"a": {}, "b": {"n": 1}}.items():
        states = [asked("x", instance={"data": data})]
        make_run(tmp_path / model, states, [scored("x", f1=1)], adapter={"model": model})
    where = ["model=a", condition]

    assert table(tmp_path, columns=["model"], where=where) == ([{"model": "a"}], "")
    assert len(compat.summarize(tmp_path, metric="f1", by="split", where=where).slices) == 1
    with pytest.raises(compat.CompatError, match=r"no column .data\.m"):
        table(tmp_path, where=["model=a", "data.m!=1"])


def test_a_column_is_known_however_late_in_the_runs_it_comes(tmp_path):
    late = [asked(300, instance={"split": "valid", "data": {"tags": []}})]
    for number in range(12):
        states = [*map(asked, range(300)), *late] if number == 11 else [asked(0)]
        entries = [scored(300, split="valid", rare=1)] if number == 11 else None
        make_run(tmp_path / f"run{number}", states, entries)

    rows, warned = table(tmp_path, where=["split=test", "data.tags!=x", "stats.rare!=1"])

    assert (len(rows), warned) == (311, "")


def test_the_other_tables_take_conditions_on_their_own_columns(run):
    assert column(table(run, "records", where="completion=No")[0], "reference_index") == [1]
    assert column(table(run, "stats", where="perturbation=")[0], "mean") == [0.5]
    assert table(run, "runs", where="max_tokens=-1") == (
        [],
        "the table is empty, because no row has max_tokens=-1",
    )
    with pytest.raises(compat.CompatError, match="no column"):
        table(run, "runs", where="split=test")


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("data.tags", {"a": ["easy", "new"], "b": [None], "c": ["new"]}),
        ("completion", {"a": ["Yes"], "b": ["Yes"], "c": ["No", "Yes"]}),
        ("temperature", {name: [0.0] for name in "abc"}),
        ("stop_sequences", {name: [["\n", "."]] for name in "abc"}),
        ("data.a=b c", {"a": [None], "b": ["x"], "c": [None]}),
    ],
)
def test_the_values_of_a_list_a_request_or_a_setting(run, by, expected):
    found = {}
    for part in compat.summarize(run, metric="f1", by=["instance_id", "split", by]).slices:
        assert part.count == 1
        found.setdefault(part.by["instance_id"], []).append(part.by[by])

    assert repr(found) == repr(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "split", "--where", "split"], "COLUMN=VALUE"),
        (["--by", "split", "--where", "spilt=test"], "did you mean split?"),
        (["--by", "split", "--where", "split=tset"], "did you mean test?"),
        (["--by", "split", "--where", "data.tgas=new"], "did you mean data.tags?"),
        (["--by", "split", "--where", "split=valid", "--where", "data.n=7.5"], "valid and data.n"),
        (["--by", "temprature"], "did you mean temperature?"),
        (["--by", "data.by"], "data.by[].name"),
        (["--where", "data.tgas~n*"], "did you mean data.tags?"),
        (["--where", "tags=new"], "did you mean data.tags?"),
        (["--where", "data.n>"], "COLUMN=VALUE"),
    ],
)
def test_a_mistake_is_named(cli, run, options, message):
    result = cli("summarize", run.path, "--metric", "f1", *options)

    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


def test_the_function_exports_what_the_command_does(cli, run, tmp_path):
    options = ("--table", "instances", "--where", "split=valid", "--group", "quiz")

    printed = cli("export", run.path, "--out", tmp_path / "a.jsonl", *options, report=True).report
    report = compat.export(
        run, tmp_path / "b.jsonl", "instances", where="split=valid", group="quiz"
    )

    assert printed == report.as_json() | {"file": str(tmp_path / "a.jsonl"), "errors": []}
    assert (tmp_path / "a.jsonl").read_bytes() == (tmp_path / "b.jsonl").read_bytes()
    assert json.loads((tmp_path / "a.jsonl").read_text())["instance_id"] == "b"
    assert len(compat.frame(run, where="split=valid", group="quiz")) == 1


def test_a_pattern_with_many_stars_ends(tmp_path):
    run = make_run(tmp_path, [asked("a", instance={"data": {"a" * 5000: 1}})])
    names = ["data." + "*a" * 3000 + "b", "*" * 30 + "x", "*" * 30 + "_id"]

    assert list(table(run, columns=names)[0][0]) == ["instance_id", "train_trial_index"]


@given(st.text("ab*?", max_size=6))
def test_a_star_stands_for_any_text(tmp_path, pattern):
    keys = ["x" + "".join(letters) for size in range(6) for letters in product("ab", repeat=size)]
    run = make_run(tmp_path, [asked("a", instance={"data": dict.fromkeys(keys, 1)})])

    (row,), _ = table(run, columns=[f"data.x{pattern}"])

    expression = re.escape(f"x{pattern}").replace(r"\*", ".*")
    assert list(row) == [f"data.{key}" for key in keys if re.fullmatch(expression, key)]


def test_a_quoted_comma_ends_no_name(cli, run, tmp_path):
    names = 'split, data["a,b"]'

    result = cli("export", run.path, "--out", tmp_path / "a.csv", "--columns", names, report=True)

    assert result.report["columns"] == ["split", 'data["a,b"]']


PIECES = [
    *("data", "stats", "spec", "args", "split", "temperature", "tags", "f1", "@typos.worst"),
    *(".", "*", "[", "]", "[0]", "[]", '"', '["', '"]', "\\", "=", ",", " ", "\ud83d", "NaN"),
    *("9" * 5000, "1e999", "[" * 5000, '"' * 999),
]
names = st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.text(max_size=8)
values = st.recursive(
    names
    | st.none()
    | st.floats()
    | st.integers()
    | st.just(5000).map(lambda n: 10**n)
    | st.binary(),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(names | st.none(), inner, max_size=2)
    ),
    max_leaves=3,
)


@settings(max_examples=60)
@given(names, names, values)
@pytest.mark.filterwarnings("ignore::compat.CompatWarning")
def test_any_name_or_condition_gives_a_result_or_a_clear_error(run, name, text, anything):
    for attempt in (
        lambda: list(compat.rows(run, columns=name.split(","))),
        lambda: list(compat.rows(run, columns=["split"], where=f"{name}={text}")),
        lambda: list(
            compat.rows(run, columns=["split"], where=[f"data.n={text}", f"stats.{name}="])
        ),
        lambda: list(compat.rows(run, "runs", where={"temperature": anything})),
        lambda: list(compat.rows(run, "runs", where=anything)),
    ):
        with suppress(compat.CompatError):
            assert all(isinstance(row, dict) for row in attempt())


def test_a_long_list_gives_each_of_its_items(tmp_path):
    state = asked("a", instance={"data": {"tides": [n // 2 for n in range(10_000)]}})
    run = make_run(tmp_path, [state], [scored("a", f1=1)])

    slices = compat.summarize(run, metric="f1", by="data.tides").slices

    assert [(part.by["data.tides"], part.count) for part in slices] == [(n, 1) for n in range(5000)]


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("completion != Yes", ["b", "c"]),
        ("completion !~ Sorry*", ["a", "b"]),
        ("completion = Yes", ["a"]),
        ("completion= Yes", ["b"]),
    ],
)
def test_spaces_on_both_sides_of_an_operator_are_no_part_of_the_value(tmp_path, condition, kept):
    answers = {"a": "Yes", "b": " Yes", "c": "Sorry"}
    run = make_run(tmp_path, [asked(name, answer=text) for name, text in answers.items()])

    assert column(table(run, where=condition)[0], "instance_id") == kept


def test_nothing_is_exported_if_a_misspelled_column_was_to_exclude_rows(tmp_path):
    run = make_run(tmp_path / "run", [asked("a", instance={"data": {"level": 1}})])

    with pytest.raises(compat.CompatError, match=r"did you mean data\.level"):
        compat.export(run, tmp_path / "out.csv", where="data.levle!=1")

    assert not (tmp_path / "out.csv").exists()


def test_a_column_of_another_table_gets_that_tables_name(tmp_path):
    with pytest.raises(compat.CompatError, match="runs has no column prompt; choose the table rec"):
        table(make_run(tmp_path, [asked("a")]), "runs", where="prompt~Q*")
