"""How edits are carried out, where steps are run, and how they are counted."""

from copy import deepcopy
from dataclasses import dataclass

import pytest

from compat import CompatError
from compat.model.shapes import shape_of
from compat.steps.engine import (
    Add,
    ErrorAtPath,
    Migrator,
    Move,
    NewPlace,
    Note,
    Remove,
    Replace,
    Step,
    edited,
)
from tests.support import exact


@dataclass
class Stop:
    name: str
    minutes: int


@dataclass
class Route:
    first: Stop
    stops: list[Stop]
    by_name: dict[str, Stop]
    pair: tuple[int, Stop]
    maybe: list[Stop | None]
    back: "Route | None" = None


def in_minutes(stop):
    if stop.get("time") == "never":
        raise CompatError("no time", keys=("time",))
    return [Move(("time",), ("minutes",))] if "time" in stop else []


MINUTES = Step("minutes", Stop, in_minutes)
OLD, NEW = {"time": 5}, {"minutes": 5}


def counts(migrator, notes=False):
    return [(each.kind, each.path, each.count) for each in migrator.findings(notes=notes)]


@pytest.mark.parametrize(
    ("node", "edit", "expected"),
    [
        ({"a": None}, Add(("a",), 1), {"a": 1}),
        ({"a": {"b": 1}}, Add(("a", "c"), 2), {"a": {"b": 1, "c": 2}}),
        ({"a": [1, 3]}, Add(("a", 1), 2), {"a": [1, 2, 3]}),
        ({"a": [1, 3]}, Replace(("a", 1), 2), {"a": [1, 2]}),
        ({"a": 1}, Replace((), "text"), "text"),
        ({"a": {"b": [1, 2]}}, Remove(("a", "b", 0)), {"a": {"b": [2]}}),
        ({"a": 1}, Note(("a",), "unknown"), {"a": 1}),
        ("text", Move((), ("a",)), {"a": "text"}),
        ({"a": {"b": 1}}, Move(("a", "b"), ("c",)), {"a": {}, "c": 1}),
        ({"a": 1, "b": None}, Move(("a",), ("b",)), {"b": 1}),
        ({"a": 1, "b": ""}, Move(("a",), ("b",)), {"b": 1}),
        ({"a": [1], "b": [1]}, Move(("a",), ("b",)), {"b": [1]}),
    ],
)
def test_an_edit_gives_a_new_value_and_leaves_the_old_one(node, edit, expected):
    before = deepcopy(node)

    assert (exact(edited(node, [edit])), node) == (exact(expected), before)


@pytest.mark.parametrize("held", [0, False, True, 1.0, [], {}, "1"])
@pytest.mark.parametrize(("edit", "path"), [(Add(("b",), 1), "$.b"), (Move(("a",), ("b",)), "$.a")])
def test_neither_an_addition_nor_a_move_overwrites(edit, path, held):
    with pytest.raises(CompatError) as raised:
        edited({"a": 1, "b": held}, [edit])

    assert raised.value.path == path


def test_a_contradiction_names_both_values_and_the_other_place():
    with pytest.raises(CompatError, match=r'"bus".* by\.sea.*"ferry"'):
        edited({"a": "bus", "by": {"sea": "ferry"}}, [Move(("a",), ("by", "sea"))])


@pytest.mark.parametrize(
    ("place", "path", "grouped"),
    [
        (lambda stop: {"first": stop}, "first", "first"),
        (lambda stop: {"stops": [NEW, stop]}, "stops[1]", "stops[]"),
        (lambda stop: {"by_name": {"a": NEW, "b": stop}}, "by_name.b", "by_name[]"),
        (lambda stop: {"pair": [OLD, stop, OLD]}, "pair[1]", "pair[]"),
        (lambda stop: {"maybe": [None, stop]}, "maybe[1]", "maybe[]"),
        (lambda stop: {"back": {"back": {"first": stop}}}, "back.back.first", "back.back.first"),
        (lambda stop: {"to": {"all": [stop], "n": 1}}, "to.all[0]", "to.all[]"),
        (lambda stop: {"to": {"a": {"b": stop, "n": 1}}}, "to.a.b", "to.a.b"),
    ],
)
def test_a_step_reaches_its_class_wherever_it_stands(place, path, grouped):
    ways = ("to", "all", 0), ("to", "a", "b")
    moved = [NewPlace(Route, keys, shape_of(Stop)) for keys in ways]
    migrator, old, new = Migrator([MINUTES], new_places=moved), place(OLD), place(NEW)

    assert migrator(old, Route) == new
    assert old == place({"time": 5})
    assert migrator(new, Route) is new
    assert counts(migrator) == [("minutes", f"$.{grouped}.time", 1)]
    with pytest.raises(CompatError) as raised:
        migrator(place({"time": "never"}), Route)
    assert raised.value.path == f"$.{path}.time"


@pytest.mark.parametrize("route", [{"mine": OLD}, {"stops": {"a": OLD}}, {"first": "time"}, [OLD]])
def test_what_is_not_of_the_class_is_left_alone(route):
    assert Migrator([MINUTES])(route, Route) is route


def test_a_wrapper_is_not_taken_for_what_it_wraps():
    named = Step("named", Stop, lambda stop: [Add(("name",), "pier")])
    migrator = Migrator([named], new_places=[NewPlace(Route, ("first", "in"), shape_of(Stop))])

    assert migrator({"first": {"in": {}}}, Route) == {"first": {"in": {"name": "pier"}}}
    assert migrator({"first": NEW}, Route) == {"first": NEW | {"name": "pier"}}
    assert migrator({"first": "pier"}, Route) == {"first": "pier"}


def test_only_an_edited_object_is_put_in_helms_order():
    stops = [{"mine": 1, "time": 5, "name": "a"}, {"mine": 1, "time": 5}, {"mine": 1, "name": "a"}]

    assert list(map(list, Migrator([MINUTES])(stops, list[Stop]))) == [
        ["name", "minutes", "mine"],
        ["minutes", "mine"],
        ["mine", "name"],
    ]


def test_a_step_can_be_told_where_it_is():
    step = MINUTES._replace(edits_for=lambda keys: lambda stop: [Add(("name",), keys)])

    assert Migrator([step])([{}], list[Stop], ("stops",)) == [{"name": ("stops", 0)}]


def test_changes_and_notes_are_counted_apart_by_what_happened():
    edits = [Add(("a",), 1), Replace(("a",), 2), Replace(("a",), 3, "tripled")]
    edits += [Move(("a",), ("to", "b")), Remove(("to",)), Note(("n",), "unknown")]
    migrator = Migrator([Step("all", Stop, lambda stop: edits)])

    assert migrator([{"to": {}}] * 2, list[Stop]) == [{}, {}]
    migrator.count("all", (0,), edits[-1], 5)

    assert [(each.path, each.message, each.count) for each in migrator.findings(notes=False)] == [
        ("$[].a", "added", 2),
        ("$[].a", "replaced by 2", 2),
        ("$[].a", "tripled", 2),
        ("$[].a", "moved to to.b", 2),
        ("$[].to", "removed", 2),
    ]
    assert counts(migrator, notes=True) == [("all", "$[].n", 7)]
    migrator.forget()
    assert counts(migrator) == []


def test_a_reader_need_not_count():
    migrator = Migrator([MINUTES], counting=False)

    assert (migrator(OLD, Stop), counts(migrator)) == (NEW, [])


def test_an_error_about_all_items_keeps_its_path():
    error = ErrorAtPath("too late", "$.stops[]")

    assert (error.reason, error.path) == ("too late", "$.stops[]")


def test_a_wrapper_is_told_by_its_own_key_at_any_depth():
    named = Step("named", Stop, lambda stop: [Add(("name",), "pier")])
    moved = [NewPlace(Route, keys, shape_of(Stop)) for keys in [("to", "a"), ("to", "a", "in")]]

    route = Migrator([named], new_places=moved)({"to": {"a": {"in": {}}}}, Route)

    assert route == {"to": {"a": {"in": {"name": "pier"}}}}
