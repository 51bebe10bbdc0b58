"""The laws, on generated files."""

import copy
import dataclasses
import json
import pickle
import sys
from collections import Counter
from functools import partial

from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from compat.convert import cattrs_hooks
from compat.convert.fast import validator
from compat.convert.rules import upgrade
from compat.model.shapes import shape_of
from compat.storage.json_stream import indented
from compat.values import exact_text, identical
from tests import strategies
from tests.support import EDGE, exact, leaves, one_request, read, run_of

BACKENDS = ("fast", "cattrs", "dacite")
HINTS = [compat.ScenarioState, compat.RunSpec, list[compat.PerInstanceStats], list[compat.Instance]]
files = st.one_of(*(st.tuples(st.just(hint), strategies.stored(shape_of(hint))) for hint in HINTS))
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

    by_default, *others = (compat.from_json(text, hint, each) for each in BACKENDS)

    assert others == [by_default, by_default]
    assert exact(json.loads(compat.to_json(by_default))) == exact(value)
    assert set(map(compat.to_json, others)) == {compat.to_json(by_default)}
    assert indented(cattrs_hooks.writer(hint)(by_default)) == compat.to_json(by_default)


@given(strategies.stored(shape_of(compat.RequestState)))
@settings(max_examples=25)
def test_unknown_keys_survive_replacing_copying_and_pickling(value):
    read = compat.from_json(json.dumps(value), compat.RequestState)

    copies = (
        dataclasses.replace(read),
        copy.copy(read),
        copy.deepcopy(read),
        pickle.loads(pickle.dumps(read)),
    )

    for each in copies:
        assert (each, hash(each), compat.to_json(each)) == (read, hash(read), compat.to_json(read))


@given(damaged())
@settings(max_examples=400)
def test_the_back_ends_and_the_validator_refuse_the_same_input_in_the_same_words(file):
    hint, value = file
    text = json.dumps(value)

    first, *others = (outcome(partial(compat.from_json, text, hint, each)) for each in BACKENDS)

    assert others == [first, first]
    validated = outcome(lambda: validator(hint)(upgrade(json.loads(text), hint)))
    assert validated == first if isinstance(first, str) else not isinstance(validated, str)


@given(strategies.json_values, strategies.json_values)
def test_exact_text_is_equal_where_values_are_identical(left, right):
    assert identical(left, json.loads(json.dumps(left)))
    assert identical(left, right) == (exact_text(left) == exact_text(right))


@given(damaged())
@settings(max_examples=200)
def test_migration_is_pure_idempotent_and_keeps_every_value(file):
    hint, value = file
    before = exact(value)

    migrated = outcome(lambda: upgrade(value, hint))

    assert exact(value) == before
    if not isinstance(migrated, str):
        assert upgrade(migrated, hint) is migrated
        missing = Counter(v for _, v in leaves(value)) - Counter(v for _, v in leaves(migrated))
        # An empty `method` gives way to the class name, and an empty object may gain keys.
        assert set(missing) <= {'""', "null", "{}"}


@given(strategies.json_values)
@settings(max_examples=300)
def test_the_layout_is_that_of_json_dumps(value):
    assert indented([value, 1e-7, "1e-7", {"e-7": -2.5e-9}]) == json.dumps(
        [value, 1e-7, "1e-7", {"e-7": -2.5e-9}], indent=2
    )


@given(strategies.json_objects)
def test_flatten_gives_each_leaf_a_path_of_its_own(data):
    flat = compat.flatten(data)

    assert [exact(each) for each in flat.values()] == [v for path, v in leaves(data) if path]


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
