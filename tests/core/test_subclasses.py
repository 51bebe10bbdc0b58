"""A caller's subclasses and the objects that a caller builds keep the laws."""

import dataclasses
import enum
import json
import math
import pickle
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Literal, NewType

import pytest

import compat
from compat.model.perturbations import DESCRIPTION_CLASSES


class Level(enum.Enum):
    EASY = 1


@dataclasses.dataclass(frozen=True)
class Node(compat.Instance):
    span: tuple[int, str] = (0, "")
    hints: tuple[compat.Input, ...] = ()
    best: tuple[int, compat.Output] | None = None
    kind: Literal["leaf", 1] = "leaf"
    level: Level = Level.EASY
    words: Sequence[NewType("Word", str)] = dataclasses.field(default_factory=list)
    by_name: Mapping[str, compat.Input] = dataclasses.field(default_factory=dict)
    size: int = dataclasses.field(init=False)
    children: list["Node"] = dataclasses.field(default_factory=list)
    twin: "Node | None" = None

    def __post_init__(self):
        object.__setattr__(self, "size", len(self.children))


@dataclasses.dataclass(frozen=True)
class DatedInput(compat.Input):
    day: date | None = None


@dataclasses.dataclass(frozen=True)
class Unresolved(compat.Input):
    other: "Elsewhere" = None  # noqa: F821


LEAF = {"input": "old", "references": []}


def test_every_kind_of_field_makes_a_round_trip(backend):
    inner = Node(compat.Input("inner"), [], kind=1, unknown_fields={"rank": 1.0})
    fields = {"span": (1, "a"), "hints": (compat.Input("h"),), "best": (1, compat.Output("o"))}
    node = Node(compat.Input(), [], **fields, by_name={"a": compat.Input()}, children=[inner])

    read = compat.from_json(compat.to_json(node), Node, backend)

    assert read == node
    assert compat.to_json(read) == compat.to_json(node)
    assert (read.span, read.level, read.size) == ((1, "a"), Level.EASY, 1)


def test_inner_nodes_are_migrated_and_keep_what_is_stored(backend):
    inner = LEAF | {"hints": ["h"], "best": [1, "o"], "size": 7, "rank": 1}
    stored = LEAF | {"children": [LEAF | {"twin": inner}]}

    twin = compat.from_json(json.dumps(stored), Node, backend).children[0].twin

    assert (twin.input.text, twin.hints[0].text, twin.best[1].text) == ("old", "h", "o")
    assert (twin.size, twin.unknown_fields) == (7, {"rank": 1})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"span": [1]}, "span: expected 2 items, found 1"),
        ({"span": ["1", "a"]}, 'span[0]: expected a whole number, found "1"'),
        ({"hints": {}}, "hints: expected a list, found an object"),
        ({"kind": True}, 'kind: expected one of "leaf", 1, found true'),
        ({"level": 1.0}, "level: expected one of 1, found 1.0"),
        ({"words": "abc"}, 'words: expected a list, found "abc"'),
        ({"by_name": {"a": {"text": 1}}}, "by_name.a.text: expected a string, found 1"),
        ({"size": "7"}, 'size: expected a whole number, found "7"'),
    ],
)
def test_nothing_is_coerced_in_an_inner_node(backend, change, message):
    with pytest.raises(compat.CompatError) as caught:
        compat.from_json(json.dumps(LEAF | {"children": [LEAF | change]}), Node, backend)

    assert str(caught.value) == f"$.children[0].{message}"


def test_a_list_is_not_written_where_a_tuple_would_be_read_back():
    with pytest.raises(compat.CompatError, match=r"\$\.span: expected a tuple, found a list"):
        compat.to_json(Node(compat.Input(), [], span=[1, "a"]))


def test_a_type_without_a_json_form_is_refused(backend):
    message = r"\$\.day: JSON has no form for the type date"

    assert compat.from_json("{}", DatedInput, backend).day is None
    with pytest.raises(compat.CompatError, match=message):
        compat.from_json('{"day": "2024-10-10"}', DatedInput, backend)
    with pytest.raises(compat.CompatError, match=message):
        compat.to_json(DatedInput(day=date.min))
    with pytest.raises(compat.CompatError, match="annotations of Unresolved"):
        compat.from_json("{}", Unresolved, backend)


def test_a_tree_that_is_too_deep_is_refused():
    node = Node(compat.Input(), [])
    for _ in range(2000):
        node = Node(compat.Input(), [], twin=node)

    with pytest.raises(compat.CompatError, match="nested too deeply"):
        compat.to_json(node)


@pytest.mark.parametrize("name", [*DESCRIPTION_CLASSES, "lowercase"])
def test_a_built_perturbation_equals_its_round_trip(name, backend):
    typos = compat.from_json('{"name": "typos", "prob": 0.5}', compat.PerturbationDescription)
    for built in (
        compat.PerturbationDescription(name),
        compat.PerturbationDescription(name, unknown_fields={"prob": 0.5}),
        dataclasses.replace(typos, name=name),
    ):
        read = compat.from_json(compat.to_json(built), compat.PerturbationDescription, backend)

        assert (read, hash(read), read.prob) == (built, hash(built), built.prob)
        assert pickle.loads(pickle.dumps(built)) == read != compat.PerturbationDescription("other")
    with pytest.raises(AttributeError):
        _ = typos.no_such_parameter


def test_a_quoted_annotation_may_name_a_class_inside_its_own(backend):
    @dataclasses.dataclass(frozen=True)
    class Cited(compat.Input):
        @dataclasses.dataclass(frozen=True)
        class Source:
            page: int

        sources: dict[str, list["Source"]] | None = None

    cited = Cited("q", sources={"a": [Cited.Source(3)]})

    assert compat.from_json(compat.to_json(cited), Cited, backend) == cited


def test_any_names_and_leaves_of_ones_own_class_are_written_as_json_would():
    class Text(str):
        pass

    fields = [("größe", float), ("value", str), ("struct", dict[str, compat.Token]), ("made", int)]
    sized = dataclasses.make_dataclass("Sized", fields)
    made = sized(1e-7, Text("é"), {"é": compat.Token("é", math.nan)}, 10**30)
    stored = {"größe": 1e-7, "value": "é", "struct": {"é": {"text": "é", "logprob": math.nan}}}
    stored["made"] = 10**30

    assert compat.to_json(made) == json.dumps(stored, indent=2)
    assert compat.to_json([made]) == json.dumps([stored], indent=2)
