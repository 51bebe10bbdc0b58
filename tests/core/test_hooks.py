"""The hooks on a caller's own converter, and a caller's own subclasses."""

import dataclasses
import json
from datetime import date
from typing import List, Optional  # noqa: UP035

import cattrs
import dacite
import pytest

import compat
from compat.convert import cattrs_hooks, fast
from tests.support import EDGE, read, run_of


@dataclasses.dataclass(frozen=True)
class PassageInput(compat.Input):
    passage: str = ""


@dataclasses.dataclass(frozen=True)
class DatedInput(compat.Input):
    day: date = date.min


@dataclasses.dataclass
class Summary:
    # dacite 1.6 does not understand `X | None`.
    best: Optional[compat.Instance]  # noqa: UP045
    states: List[compat.ScenarioState]  # noqa: UP006
    count: int


@pytest.fixture
def converter():
    converter = cattrs.Converter()
    compat.register_cattrs_hooks(converter)
    return converter


@pytest.fixture
def summary():
    fork = read(EDGE / "fork" / "scenario_state.json")
    states = [fork, read(run_of("0.1.0") / "scenario_state.json")]
    return {
        "best": fork["request_states"][0]["instance"] | {"rank": 1},
        "states": states,
        "count": 2,
    }


def test_both_libraries_read_any_era_inside_a_callers_class(converter, summary):
    by_cattrs = converter.structure(summary, Summary)
    by_dacite = dacite.from_dict(Summary, summary, compat.dacite_config())

    assert by_cattrs == by_dacite
    assert by_cattrs.states[1] == compat.load(run_of("0.1.0") / "scenario_state.json")
    assert converter.unstructure(by_dacite)["best"] == summary["best"]


def test_the_callers_other_types_are_treated_as_before(converter):
    assert converter.structure("3", int) == 3


def test_a_converter_that_has_been_used_learns_the_hooks():
    converter = cattrs.Converter()
    converter.unstructure(compat.Token("a", 0))
    compat.register_cattrs_hooks(converter)

    stored = {"text": "a", "logprob": 0, "id": 7}
    assert converter.unstructure(converter.structure(stored, compat.Token)) == stored


def test_a_callers_hook_for_a_nested_class_is_used(converter):
    converter.register_structure_hook_func(
        lambda cls: cls is compat.Input, lambda raw, _: converter.structure(raw, PassageInput)
    )

    instance = converter.structure({"input": {"passage": "p"}, "references": []}, compat.Instance)

    assert instance.input == PassageInput(passage="p")


def test_a_subclass_may_have_types_that_the_callers_converter_knows(converter):
    converter.register_structure_hook(date, lambda text, _: date.fromisoformat(text))
    converter.register_unstructure_hook(date, date.isoformat)
    stored = {"text": "q", "day": "2024-10-10"}

    assert converter.structure(stored, DatedInput).day == date(2024, 10, 10)
    assert converter.unstructure(converter.structure(stored, DatedInput)) == stored


def test_the_fields_of_an_input_subclass_survive(backend):
    text = compat.to_json(compat.Instance(PassageInput("q", passage="p"), []))

    as_base = compat.from_json(text, compat.Instance, backend)

    assert compat.to_json(as_base) == text
    assert PassageInput("q") in {PassageInput("q")}
    assert compat.from_json(compat.to_json(as_base.input), PassageInput, backend).passage == "p"


def test_dacite_never_drops_a_key_of_the_class_it_is_given():
    stored = {"input": "q", "references": [], "data": {"a": 1}}
    config = compat.dacite_config()

    assert dacite.from_dict(compat.Instance, stored, config).data == {"a": 1}
    with pytest.raises(dacite.UnexpectedDataError):
        dacite.from_dict(compat.Instance, stored | {"rank": 1}, config)
    assert config.type_hooks[compat.Instance](stored | {"rank": 1}).unknown_fields == {"rank": 1}


def test_a_plain_dataclass_refuses_a_key_that_it_cannot_keep(summary, backend):
    assert compat.from_json(json.dumps(summary), Summary, backend).count == 2
    with pytest.raises(compat.CompatError, match=r"\$\.extra: Summary has no such field"):
        compat.from_json(json.dumps(summary | {"extra": 1}), Summary, backend)


def test_the_dacite_back_end_needs_dacite_and_no_other(monkeypatch):
    path = run_of("0.5.16") / "scenario_state.json"
    by_default = compat.load(path)
    for other in cattrs_hooks, fast:
        monkeypatch.delattr(other, "reader")

    assert compat.load(path, "dacite") == by_default
    monkeypatch.delattr(dacite, "from_dict")
    with pytest.raises(AttributeError):
        compat.load(path, "dacite")


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (compat.AdapterSpec(multi_label="no"), r"\$\.multi_label: expected true or false"),
        ([compat.Instance("q", [])], r"\$\[0\]\.input: expected an instance of Input"),
        (compat.MetricSpec("a", {"b": (1,)}), r"\$\.args\.b: JSON cannot hold a Python tuple"),
        (compat.Input(unknown_fields={"text": "b"}), r"\$\.text: unknown_fields repeats"),
    ],
)
def test_what_could_not_be_read_back_is_not_written(value, message, tmp_path):
    path = tmp_path / "instances.json"
    path.write_text("[]")

    with pytest.raises(compat.CompatError, match=message):
        compat.dump(value, path)

    assert [file.read_text() for file in tmp_path.iterdir()] == ["[]"]
