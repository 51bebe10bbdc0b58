"""The laws, on generated files."""

import copy
import dataclasses
import json
import pickle
import sys
from collections import Counter
from contextlib import suppress
from functools import partial

import cattrs
from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from tests import strategies
from tests.support import EDGE, exact, leaves, one_request, read, run_of, write

BACKENDS = ("fast", "cattrs", "dacite")
HOOKED = cattrs.Converter()
compat.register_cattrs_hooks(HOOKED)
HINTS = [compat.ScenarioState, compat.RunSpec, list[compat.PerInstanceStats], list[compat.Instance]]
files = st.one_of(*(st.tuples(st.just(hint), strategies.stored(hint)) for hint in HINTS))
SAMPLES = [
    (compat.ScenarioState, read(EDGE / "fork" / "scenario_state.json")),
    (compat.ScenarioState, read(EDGE / "before-0.1.0" / "scenario_state.json")),
    (compat.ScenarioState, one_request("0.2.2")[0]),
    (compat.RunSpec, read(run_of("0.1.0", "mc") / "run_spec.json")),
    (compat.RunSpec, read(EDGE / "custom-spec" / "run_spec.json")),
    (list[compat.PerInstanceStats], read(EDGE / "odd-values" / "per_instance_stats.json")),
]


@st.composite
def damaged(draw):
    """A real file with one value replaced or removed, at any depth."""
    hint, value = copy.deepcopy(draw(st.sampled_from(SAMPLES)))
    path = draw(st.sampled_from([path for path, _ in leaves(value)]))
    *way, last = path[: len(path) - draw(st.integers(0, len(path) - 1))]
    node = value
    for key in way:
        node = node[key]
    if draw(st.booleans()):
        node[last] = draw(strategies.json_values)
    else:
        del node[last]
    return hint, value


def outcome(function):
    try:
        return function()
    except compat.CompatError as error:
        return str(error)


@given(files, st.sampled_from([None, 2]))
def test_nothing_is_lost_or_invented_and_the_back_ends_agree(file, indent):
    hint, value = file
    text = json.dumps(value, indent=indent)

    by_default, *others = (compat.from_json(text, hint, name) for name in BACKENDS)

    assert others == [by_default, by_default]
    assert exact(json.loads(compat.to_json(by_default))) == exact(value)
    assert set(map(compat.to_json, others)) == {compat.to_json(by_default)}
    assert json.dumps(HOOKED.unstructure(by_default, hint), indent=2) == compat.to_json(by_default)


@given(strategies.stored(compat.RequestState))
@settings(max_examples=25)
def test_unknown_keys_survive_replacing_copying_and_pickling(value):
    read = compat.from_json(json.dumps(value), compat.RequestState)

    copies = (
        dataclasses.replace(read),
        copy.copy(read),
        copy.deepcopy(read),
        pickle.loads(pickle.dumps(read)),
    )

    for twin in copies:
        assert (twin, hash(twin), compat.to_json(twin)) == (read, hash(read), compat.to_json(read))


FILE_NAMES = {
    compat.ScenarioState: "scenario_state.json",
    compat.RunSpec: "run_spec.json",
    list[compat.PerInstanceStats]: "per_instance_stats.json",
}


@given(damaged())
@settings(max_examples=400)
def test_the_back_ends_refuse_the_same_input_in_the_same_words(file):
    hint, value = file
    text = json.dumps(value)

    first, *others = (outcome(partial(compat.from_json, text, hint, name)) for name in BACKENDS)

    assert others == [first, first]


@given(damaged())
@settings(max_examples=300)
def test_migration_refuses_what_reading_does_or_keeps_every_value_for_good(tmp_path_factory, file):
    hint, value = file
    folder = tmp_path_factory.mktemp("migration")
    source = write(folder / FILE_NAMES[hint], value)
    read_at_once = outcome(partial(compat.from_json, source.read_text(), hint))

    (result,) = compat.migrate(source, folder / "out").files

    if isinstance(read_at_once, str):
        assert str(result.error) == read_at_once
        return
    assert compat.migrate(folder / "out", dry_run=True).counts == {"unchanged": 1}
    migrated = read(folder / "out" / source.name)
    missing = Counter(v for _, v in leaves(value)) - Counter(v for _, v in leaves(migrated))
    # An empty `method` gives way to the class name, and an empty object may gain keys.
    assert set(missing) <= {'""', "null", "{}"}


@given(damaged())
@settings(max_examples=100)
def test_reading_leaves_the_callers_json_as_it_was(file):
    hint, value = file
    before = exact(value)

    with suppress(compat.CompatError, cattrs.BaseValidationError, TypeError):
        HOOKED.structure(value, hint)

    assert exact(value) == before


@given(strategies.json_values, strategies.json_values)
def test_records_are_equal_where_their_free_form_values_are_the_same(left, right):
    def spec(value):
        return compat.AdapterSpec(args={"value": value})

    assert spec(left) == spec(json.loads(json.dumps(left)))
    assert (spec(left) == spec(right)) == (exact(left) == exact(right))


@given(strategies.json_values, strategies.json_values)
def test_diff_finds_a_difference_exactly_where_records_are_unequal(tmp_path, left, right):
    spec = read(run_of("0.5.16") / "run_spec.json")
    one, other = (
        write(tmp_path / name / "run_spec.json", spec | {"fork": {"value": value}})
        for name, value in (("one", left), ("other", right))
    )

    assert compat.diff(one, other).ok == (compat.load(one) == compat.load(other))


@given(strategies.json_values)
@settings(max_examples=300)
def test_the_layout_is_that_of_json_dumps(value):
    members = {"values": [value, 1e-7, "1e-7", {"e-7": -2.5e-9}]}

    assert compat.to_json(members) == json.dumps(members, indent=2)
    assert compat.to_json([members]) == json.dumps([members], indent=2)


@given(strategies.json_objects)
def test_flatten_gives_each_leaf_a_path_of_its_own(data):
    flat = compat.flatten(data)

    assert [exact(leaf) for leaf in flat.values()] == [v for path, v in leaves(data) if path]


def test_reading_imports_nothing_that_a_file_names(backend, tmp_path, monkeypatch):
    (tmp_path / "private_adapters.py").write_text("class Adapter: ...")
    monkeypatch.syspath_prepend(tmp_path)
    spec = read(run_of("0.5.16") / "run_spec.json")
    spec["adapter_spec"]["method"] = spec["scenario_spec"]["class_name"] = (
        "private_adapters.Adapter"
    )

    loaded = compat.from_json(json.dumps(spec), compat.RunSpec, backend)

    assert loaded.adapter_spec.method == "private_adapters.Adapter"
    assert "private_adapters" not in sys.modules


@given(strategies.texts, st.floats(), st.floats(1e-7, 1e-3), strategies.json_objects)
@settings(max_examples=300)
def test_the_text_is_that_of_pythons_json(text, number, small, free):
    tokens = [{"text": text, "logprob": -small, "top_logprobs": {text: number}}]
    value = [{"text": text, "logprob": number, "tokens": tokens, "finish_reason": free}]
    stored = json.dumps(value, indent=2)

    assert compat.to_json(compat.from_json(stored, list[compat.GeneratedOutput])) == stored
