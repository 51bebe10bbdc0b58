"""A function step is lossless only if its `undo` gives the stored object back."""

import math

import pytest

import compat
from tests.migrate.step_files import function_step, steps_file
from tests.support import read, tree, write

RECORD = "$.request_states[0]"
CONVERT = """
import math, uuid
from datetime import datetime, timezone

def there(node):
    if "{key}" in node:
        value = node.pop("{key}")
        node["new"] = {there}
    return node

def back(node):
    if "new" in node:
        value = node.pop("new")
        node["{key}"] = {back}
    return node
"""
HOLDERS = {"RequestResult": "result", "Request": "request", "Instance": "instance"}


def converted(source, folder, field, value, there, back, more='undo = "MODULE:back"'):
    cls, key = field.split(".")
    state = read(source)
    del state["request_states"][1:]
    state["request_states"][0][HOLDERS[cls]][key] = value
    module = CONVERT.format(key=key, there=there, back=back)
    steps = steps_file(folder, f'function = "MODULE:there"\non = "{cls}"\n{more}', module=module)
    return compat.migrate(write(source, state), folder / "out", steps=steps)


@pytest.mark.parametrize(
    ("field", "value", "there", "back", "place"),
    [
        ("Request.prompt", "a\nb\n", "value.splitlines()", "'\\n'.join(value)", ""),
        ("Request.model", "gpt-4-0613", "value[:5]", "value", ""),
        ("Instance.id", "id1", "uuid.uuid4().hex", "value", ""),
        ("Request.max_tokens", 5, "value * 10", "value / 10", ""),
        ("Request.echo_prompt", True, "int(value)", "value", ""),
        ("RequestResult.request_time", 0.12345678901234, "round(value, 13)", "value", ""),
        ("Request.stop_sequences", ["b", "a"], "sorted(value)", "value", "[0]"),
        ("Instance.extra_data", {"a": None}, "{}", "value", ".a"),
        (
            "RequestResult.request_datetime",
            1700000000,
            "datetime.fromtimestamp(value, timezone.utc).strftime('%Y %d %H %M %S')",
            "int(datetime.strptime(value + '+0000', '%Y %d %H %M %S%z').timestamp())",
            "",
        ),
    ],
)
def test_an_undo_that_does_not_restore_fails_the_file(
    field, value, there, back, place, source, tmp_path
):
    (file,) = converted(source, tmp_path, field, value, there, back).files

    cls, key = field.split(".")
    assert file.error.path == f"{RECORD}.{HOLDERS[cls]}.{key}{place}"
    assert not (tmp_path / "out" / source.name).exists()


@pytest.mark.parametrize(
    ("value", "there", "back"),
    [
        (0.1, "value", "math.nextafter(value, 1)"),
        (math.nan, "[value]", "value[0]"),
        (None, "7", "None"),
    ],
)
def test_an_undo_may_cost_a_float_its_last_bit(value, there, back, source, tmp_path):
    report = converted(source, tmp_path, "RequestResult.request_time", value, there, back)

    assert (report.ok, report.losses) == (True, [])


def test_with_loses_each_changed_path_is_counted_whatever_the_undo_gives(source, tmp_path):
    more = 'undo = "MODULE:back"\nloses = "Noise."'

    report = converted(source, tmp_path, "Request.prompt", "a ", "value.strip()", "value", more)

    (entry,) = report.account
    assert (report.ok, entry.count, entry.declared) == (True, 1, "Noise.")
    assert entry.path == "$.request_states[].request.prompt"


@pytest.mark.parametrize(
    ("line", "lost"),
    [
        ('node.setdefault("lang", "en")', []),
        ('node["input"].setdefault("lang", {"code": "en"})', []),
        ('node["part"] = node.pop("sub_split", node.get("part"))', ["sub_split"]),
        ('node["sub_split"] = node["sub_split"].upper()', ["sub_split"]),
        ('node["references"] = []; node.pop("id", None)', ["references", "id"]),
    ],
)
def test_a_function_with_neither_may_only_add_keys(line, lost, source, tmp_path):
    report = compat.migrate(source, dry_run=True, steps=function_step(tmp_path, "Instance", line))

    assert [entry.path.rpartition(".")[2] for entry in report.losses] == lost
    assert (report.ok, bool(report.account)) == (not lost, True)


def test_a_function_is_called_only_on_the_stored_objects_and_on_its_results(source, tmp_path):
    log = tmp_path / "seen.txt"
    lines = [
        f'open({str(log)!r}, "a").write(node["split"] + " ")',
        'node["split"] = node["split"].upper()',
    ]

    compat.migrate(source, dry_run=True, steps=function_step(tmp_path, "Instance", *lines), jobs=1)

    assert sorted(log.read_text().split()) == ["TEST", "TEST", "VALID", "test", "test", "valid"]


@pytest.mark.parametrize(
    "line",
    [
        "from units.tables import RATE",
        "RATE = __import__('importlib').import_module('units.tables').RATE",
        "from units import RATE",
    ],
)
def test_an_edit_to_a_module_that_a_function_imports_when_called_counts(line, source, tmp_path):
    (tmp_path / "units").mkdir()
    (tmp_path / "units/__init__.py").write_text("from .tables import RATE")
    steps = function_step(tmp_path, "RequestResult", line, 'node["rate"] = RATE')

    for rate in (100, 200):
        (tmp_path / "units/tables.py").write_text(f"RATE = {rate}")
        compat.migrate(source, tmp_path / "out", steps=steps)

        assert read(tmp_path / "out" / source.name)["request_states"][0]["result"]["rate"] == rate
    assert not [name for name in tree(tmp_path) if name.endswith(".pyc")]


def test_two_steps_files_may_each_have_a_module_of_one_name(source, tmp_path):
    for name in "ab":
        steps = steps_file(tmp_path / name, 'function = "local:tag"\non = "Instance"')
        (tmp_path / name / "local.py").write_text(f"tag = lambda node: node | {{'tag': '{name}'}}")

        instance = compat.load(source, steps=steps).request_states[0].instance

        assert instance.unknown_fields == {"tag": name}


def test_a_function_on_the_whole_state_never_sees_the_records(source, tmp_path):
    steps = function_step(tmp_path, "ScenarioState", 'node["seen"] = len(node["request_states"])')

    state = compat.load(source, steps=steps)

    assert (state.unknown_fields, len(state.request_states)) == ({"seen": 0}, 3)
