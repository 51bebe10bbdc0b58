"""The cattrs hooks are cattrs, and behave as its users expect."""

import contextlib
import dataclasses
import sys

import cattrs
import pytest
from hypothesis import given, settings

import compat
from tests import strategies
from tests.support import run_of

INSTANCE = {"input": {"text": "q"}, "references": [{"output": {"text": "a"}, "tags": []}]}


def hooked(**options):
    converter = cattrs.Converter(**options)
    compat.register_cattrs_hooks(converter)
    return converter


@contextlib.contextmanager
def functions_run():
    names = set()
    sys.setprofile(lambda frame, *_: names.add(frame.f_code.co_filename.partition(".")[0]))
    try:
        yield names
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize(
    ("work", "directions"),
    [
        (lambda path: compat.load(path, "cattrs"), {"structure"}),
        (compat.check, {"structure", "unstructure"}),
        (compat.load, set()),
    ],
    ids=["cattrs", "check", "fast"],
)
def test_a_warm_read_runs_functions_that_cattrs_generated(work, directions):
    path = run_of("0.5.16") / "scenario_state.json"
    work(path)

    with functions_run() as names:
        work(path)

    assert {name.split()[2] for name in names if name.startswith("<cattrs generated")} == directions


def test_omit_if_default():
    written = hooked(omit_if_default=True).unstructure(compat.Request(prompt="p", top_p=1.0))

    assert repr(written) == "{'prompt': 'p', 'top_p': 1.0}"


@pytest.mark.parametrize(
    "spec",
    [
        compat.AdapterSpec(input_prefix="Q: "),
        compat.AdapterSpec(model="huggingface/gpt2"),
        compat.AdapterSpec(method="generation", sample_train=False),
    ],
)
def test_an_omitted_default_is_not_taken_for_an_old_file(spec):
    converter = hooked(omit_if_default=True)

    assert converter.structure(converter.unstructure(spec), compat.AdapterSpec) == spec


@given(strategies.stored(compat.RunSpec))
@settings(max_examples=20)
def test_omitting_defaults_loses_nothing(stored):
    converter = hooked(omit_if_default=True)
    spec = converter.structure(stored, compat.RunSpec)

    again = converter.structure(converter.unstructure(spec), compat.RunSpec)

    assert compat.to_json(again) == compat.to_json(spec)


def test_forbid_extra_keys():
    strict, old = hooked(forbid_extra_keys=True), {"input": "q", "references": []}

    assert strict.structure(old, compat.Instance).input.text == "q"
    with pytest.raises(cattrs.ClassValidationError) as caught:
        strict.structure({"text": "q", "passage": "p"}, compat.Input)
    assert caught.value.exceptions[0].extra_fields == {"passage"}


@pytest.mark.parametrize("on_a_copy", [False, True])
def test_a_hook_that_is_registered_after_first_use_counts(on_a_copy):
    first = hooked()
    instance = first.structure(INSTANCE, compat.Instance)
    first.unstructure(instance)
    converter = first.copy().copy() if on_a_copy else first

    converter.register_structure_hook(compat.Output, lambda raw, _: compat.Output("hooked"))
    converter.register_unstructure_hook(compat.Output, lambda output: output.text)

    read = converter.structure(INSTANCE | {"rank": 1}, compat.Instance)
    assert (read.references[0].output.text, read.unknown_fields) == ("hooked", {"rank": 1})
    assert converter.unstructure(instance)["references"][0]["output"] == "a"
    assert (first.structure(INSTANCE, compat.Instance) == instance) is on_a_copy


@pytest.mark.parametrize(
    ("change", "paths"),
    [
        ({"references": [{"output": {}, "tags": "abc"}]}, ["references[0].tags"]),
        ({"references": [{"output": {}, "tags": ["a", 1]}]}, ["references[0].tags[1]"]),
        ({"references": [{}, {"output": {}, "tags": []}]}, ["references[0].output", ".tags"]),
        ({"split": 1, "id": 1.5}, ["split", "id"]),
        ({"data": {"a": [True]}}, ["data.a[0]"]),
        ({"input": {"messages": [{"role": 1}]}}, ["input.messages[0].role"]),
    ],
)
def test_errors_have_their_whole_path(change, paths):
    bad = INSTANCE | change
    for converter in hooked(), hooked(detailed_validation=False):
        with pytest.raises(compat.CompatError) as single:
            converter.structure(bad, compat.Instance)
        assert single.value.path == f"$.{paths[0]}"
    with pytest.raises(cattrs.IterableValidationError) as group:
        hooked().structure([INSTANCE, bad], list[compat.Instance])

    # cattrs 22.2 has no such function.
    if hasattr(cattrs, "transform_error"):
        places = [line.rpartition(" @ ")[2] for line in cattrs.transform_error(group.value)]
        assert places[0] == f"$[1].{paths[0]}"
        assert all(place.endswith(path) for place, path in zip(places, paths, strict=True))


@dataclasses.dataclass(frozen=True)
class PickyInput(compat.Input):
    def __post_init__(self):
        raise ZeroDivisionError


@dataclasses.dataclass(frozen=True)
class PickyInstance(compat.Instance):
    input: PickyInput


def test_a_callers_own_error_is_not_disguised(backend):
    with pytest.raises(ZeroDivisionError):
        compat.from_json('[{"input": {}, "references": []}]', list[PickyInstance], backend)
