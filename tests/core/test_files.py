"""Files as people save them, broken files, and files larger than memory."""

import gc
import gzip
import json
import os
import re
import tracemalloc
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from compat.storage import scanner
from tests import strategies
from tests.support import copy_run, exact, long_state, one_request, read, run_of, write

SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip of utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "a record a line": lambda text: re.sub(r"\n {4}(?= |})", "", text).encode(),
    "one line": lambda text: json.dumps(json.loads(text), separators=(",", ":")).encode(),
    "sorted with tabs": lambda text: json.dumps(
        json.loads(text), indent="\t", sort_keys=True
    ).encode(),
}


@pytest.fixture
def tiny_batches(monkeypatch):
    """Puts the edge of the window in the middle of every kind of token."""
    monkeypatch.setattr(scanner, "_BATCH", 3)


def refusal(path, content):
    path.write_bytes(content)
    with pytest.raises(compat.CompatError) as caught:
        compat.load(path)
    assert caught.value.file == str(path)
    return str(caught.value).removeprefix(f"{path}: ")


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(saved_as, tmp_path):
    state = long_state("0.4.0", 200)
    state["adapter_spec"]["instructions"] = "Größe 大 🙂"
    text = json.dumps(state, indent=2, ensure_ascii=False)
    path = tmp_path / "scenario_state.json"
    path.write_bytes(SAVED_AS[saved_as](text))

    assert compat.load(path) == compat.from_json(text, compat.ScenarioState)
    assert compat.from_json(path.read_bytes(), compat.ScenarioState) == compat.load(path)


@given(st.lists(strategies.json_values, max_size=8), st.sampled_from([None, 0, 2]))
@settings(max_examples=150)
def test_streaming_reads_what_json_reads(tiny_batches, items, indent):
    value = [{"a": item} for item in items] + items

    found = compat.from_json(json.dumps(value, indent=indent).encode(), list[Any])

    assert exact(found) == exact(value)


def test_a_file_cut_at_any_byte_says_so(tmp_path):
    stat = {
        "name": {"name": "é\ud83d\\", "split": None},
        "sum": -1.5e-9,
        "min": float("-inf"),
        "x": True,
    }
    content = (
        json.dumps([stat, {"name": {"name": "大"}}], indent=2).replace("\\u5927", "大").encode()
    )

    for size in range(1, len(content)):
        assert refusal(tmp_path / "stats.json", content[:size]).endswith(f"cut off at byte {size}")


def test_an_error_deep_in_a_long_file_has_its_record_and_byte(tmp_path):
    text = json.dumps(long_state("0.5.16", 900), indent=2).replace('"id777"', "id777")

    message = refusal(tmp_path / "scenario_state.json", text.encode())

    assert message.startswith(f"$.request_states[777]: not JSON at byte {text.index('id777')}:")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b" \n", "the file is empty"),
        (b"<html>Access denied</html>", 'not JSON at byte 0: expecting value, at "<html>Access'),
        (b"hello", "not JSON at byte 0"),
        (b"[] []", "not JSON at byte 3: more text after the end"),
        (b'[{"name": {"name": "a"}},]', "$[1]: not JSON at byte 25"),
        (b'[{"name": {"name": "caf\xe9"}}]', "not UTF-8 text at byte 23"),
        (b"{}", "expected a list, found an object"),
        (b"[{}]", "$[0].name: this key is missing"),
        (
            b'[\n {"name": {"name": "a"}, "sum": 1, "sum": 2\n }]',
            '$[0]: the key "sum" appears twice',
        ),
        (b"[" * 100_000, "$[0]: nested more than 100 levels deep"),
        (
            b'[{"name": {"name": "a"}, "x": ' + b"[" * 150 + b"]" * 150 + b"}]",
            "$[0].x: nested more than",
        ),
        (b"[" + b"9" * 5000 + b"]", "$[0]: a whole number has too many digits"),
        (gzip.compress(b"[]", mtime=0)[:-6], "the gzip file is cut off"),
        (gzip.compress(b"[]", mtime=0)[:-8] + bytes(8), "the gzip data is damaged"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_names_the_place_and_the_cause(content, message, tmp_path):
    assert refusal(tmp_path / "stats.json", content).startswith(message)


def test_an_unknown_key_may_nest_exactly_as_deep_as_the_limit(backend):
    text = '{"fork": ' + "[" * 100 + "]" * 100 + "}"

    assert compat.to_json(compat.from_json(text, compat.Input, backend)).count("[") == 100


def test_a_repeated_key_around_the_long_list_is_refused(tmp_path):
    text = json.dumps(one_request()[0])[:-1] + ', "request_states": []}'

    assert "appears twice" in refusal(tmp_path / "scenario_state.json", text.encode())


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(scanner, "MAX_CHARACTERS", 2 << 20)
    monkeypatch.setattr(scanner, "MAX_VALUES", 100_000)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "stats.json",
            b'["' + b"a" * (5 << 20) + b'"]',
            "$[0]: this is larger than the limit of 2 MiB",
        ),
        ("stats.json", b"[[" + b"[]," * 1_000_000 + b"[]]]", "$[0]: this holds more than"),
        (
            "stats.json",
            b'[\n {"x": [' + b"0," * 1_000_000 + b"0]\n }]",
            "$[0]: this holds more than",
        ),
        (
            "scenario.json",
            b"{" + b",".join(b'"%d":[%b0]' % (n, b"0," * 60_000) for n in range(9)) + b"}",
            '$["1"]: this holds more than',
        ),
    ],
    ids=["text", "lists", "indented", "many keys"],
)
def test_a_record_past_a_limit_is_refused(low_limits, name, content, message, tmp_path):
    assert refusal(tmp_path / name, content).startswith(message)


def test_punctuation_in_a_long_text_is_not_taken_for_values(low_limits):
    stats = [{"name": {"name": '\\",[{:' * 200_000}}] * 2

    assert len(compat.from_json(json.dumps(stats), list[compat.Stat])) == 2


@given(strategies.json_values, st.integers(1, 5))
def test_a_record_is_measured_alike_wherever_its_text_is_cut(value, step):
    def punctuation(node):
        if not isinstance(node, (dict, list)):
            return 0
        children = list(node.values()) if isinstance(node, dict) else node
        own = max(len(node), 1) + (len(node) if isinstance(node, dict) else 0)
        return own + sum(map(punctuation, children))

    text, size = json.dumps(['\\\\",', value]), scanner.TextSize()
    for start in range(0, len(text), step):
        size.add(text[start : start + step])

    assert size.values == 2 + punctuation(value)


@pytest.mark.parametrize(
    "work",
    [
        lambda run: compat.check(run / "scenario_state.json").ok,
        lambda run: compat.migrate(run, run.parent / "out").ok,
        lambda run: sum(1 for _ in compat.open_run(run).records()) == 400,
    ],
    ids=["check", "migrate", "records"],
)
def test_memory_does_not_grow_with_the_file(work, tmp_path):
    state = long_state("0.2.4", 400)
    state["request_states"][0]["request"]["prompt"] = "word " * 16_000
    size = write(tmp_path / "run" / "scenario_state.json", state).stat().st_size

    tracemalloc.start()
    try:
        assert work(tmp_path / "run")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < size / 3


@pytest.mark.parametrize("name", ["scenario_state.json", "scenario_state.json.gz"])
def test_dump_writes_what_load_reads(name, tmp_path):
    state = compat.load(run_of("0.5.16", "options") / "scenario_state.json")

    compat.dump(state, tmp_path / name)

    assert compat.load(tmp_path / name) == state
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_reading_leaves_no_text_for_the_collector(tmp_path):
    """Commands pause the collector over many runs, so a cycle would hold each file's buffer."""
    path = write(tmp_path / "stats.json", [{"name": {"name": "a" * 1000}}] * 500)
    compat.load(path)
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(10):
            compat.load(path)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()

    assert held < path.stat().st_size


def test_dump_replaces_only_regular_files(tmp_path):
    os.mkfifo(tmp_path / "stats.json")

    with pytest.raises(compat.CompatError, match="not a regular file"):
        compat.dump([], tmp_path / "stats.json")


def test_a_walk_finds_each_run_file_once_and_nothing_else(tmp_path):
    run = copy_run("0.5.16", tmp_path / "runs" / "v1" / "qa:model=a[1]")
    (tmp_path / "runs" / "latest").symlink_to("v1")
    (run / "loop").symlink_to(tmp_path)
    write(tmp_path / "scenarios" / "data" / "instances.json", {"a data set": "of its own"})
    write(tmp_path / "training" / "metrics.json", {"loss": 1})
    write(run / "stats.json.gz", read(run / "stats.json"))

    found = [file.file for file in compat.check(tmp_path).files]

    assert sorted(found) == sorted(str(run / path.name) for path in run_of("0.5.16").iterdir())
