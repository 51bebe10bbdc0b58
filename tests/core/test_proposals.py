"""Instance.data, and custom adapters with args."""

import json
import re
from dataclasses import replace

import pytest

import compat
from tests.support import EDGE


@pytest.mark.parametrize(
    ("value", "hint"),
    [
        (True, "use 0 and 1"),
        (None, "leave the key out"),
        (float("nan"), "leave the key out"),
        (float("inf"), "leave the key out"),
        ({1}, "use a list"),
        ((1,), "use a list"),
        (object(), "convert it"),
        ({1: "a"}, "use str(key)"),
    ],
)
def test_data_refuses_other_values_with_a_path_and_a_hint(value, hint):
    with pytest.raises(compat.CompatError, match=re.escape(hint)) as caught:
        compat.Instance(compat.Input("q"), [], data={"nested": {"a": [1, value]}})

    assert caught.value.path == "$.data.nested.a[1]"


def test_data_in_a_file_is_checked_and_extra_data_is_not(backend):
    stored = {"input": {"text": "q"}, "references": [], "extra_data": {"a": [None, True]}}

    assert compat.from_json(json.dumps(stored), compat.Instance, backend).extra_data == {
        "a": [None, True]
    }
    with pytest.raises(compat.CompatError, match=r"\$\[1\]\.data\.a: data holds only"):
        compat.from_json(
            json.dumps([stored, stored | {"data": {"a": True}}]), list[compat.Instance], backend
        )


def test_data_changed_after_construction_is_checked_when_written():
    instance = compat.Instance(compat.Input("q"), [], data={})
    instance.data["late"] = None

    with pytest.raises(compat.CompatError, match=r"\$\.data\.late"):
        compat.to_json(instance)


def test_flatten():
    data = {"nested": {"a": [1, {"b": 2}]}, "nested.a": "odd", "0": {"": []}, "größe": 3}

    assert compat.flatten(data) == {
        "nested.a[0]": 1,
        "nested.a[1].b": 2,
        '["nested.a"]': "odd",
        '["0"][""]': [],
        "größe": 3,
    }
    assert compat.flatten(None) == {}


def test_args_count_in_equality_and_the_spec_stays_hashable():
    all_args = [None, {}, {"a": 1}, {"a": 1.0}, {"a": True}, {"a": [1]}, {"a": {"b": float("nan")}}]
    specs = [compat.AdapterSpec(args=json.loads(json.dumps(args))) for args in all_args * 2]

    assert len(set(specs)) == len(all_args)
    assert compat.AdapterSpec(args={"a": 1, "b": 2}) in {compat.AdapterSpec(args={"b": 2, "a": 1})}


def test_args_must_be_json():
    with pytest.raises(compat.CompatError, match=r"\$\.args\.stop: JSON cannot hold a Python set"):
        compat.AdapterSpec(args={"stop": {"."}})


@pytest.mark.parametrize("case", ["class-name", "custom-spec", "args-text"])
def test_each_spelling_reads_as_method_and_args(case, backend):
    spec = compat.load(EDGE / case / "run_spec.json", backend).adapter_spec

    assert (spec.method, spec.args["budget"]) == ("my_project.adapters.Truncating", 60)
    assert not spec.unknown_fields


def test_args_keep_their_spelling(backend):
    spec = compat.load(EDGE / "args-text" / "run_spec.json", backend).adapter_spec

    def stored_args(spec):
        return json.loads(compat.to_json(spec))["args"]

    assert stored_args(replace(spec, max_tokens=1)) == '{ "budget":60 }'
    assert stored_args(replace(spec, args={"budget": 60.0})) == '{"budget": 60.0}'
    assert spec == compat.load(EDGE / "class-name" / "run_spec.json", backend).adapter_spec


@pytest.mark.parametrize(
    "stored",
    [
        {"method": "generation", "class_name": "my.Adapter"},
        {"method": "my.Other", "custom_adapter_spec": {"class_name": "my.Adapter"}},
        {"class_name": "my.Other", "custom_adapter_spec": {"class_name": "my.Adapter"}},
        {"args": {"a": 1}, "custom_adapter_spec": {"class_name": "my.Adapter", "args": {"a": 1.0}}},
    ],
)
def test_a_contradiction_is_an_error(stored, backend):
    with pytest.raises(compat.CompatError, match="contradicts"):
        compat.from_json(json.dumps(stored), compat.AdapterSpec, backend)


def test_other_keys_of_a_custom_adapter_spec_stay_where_they_are(backend):
    stored = {"method": "my.Adapter", "custom_adapter_spec": {"class_name": "my.Adapter", "v": 2}}

    spec = compat.from_json(json.dumps(stored), compat.AdapterSpec, backend)

    assert spec.unknown_fields == {"custom_adapter_spec": {"v": 2}}
