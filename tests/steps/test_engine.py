"""Where steps are run, what they may not overwrite, and how they are counted."""

import json
from dataclasses import dataclass, field

import pytest

import compat
from tests.migrate.step_files import steps_file
from tests.support import exact, long_state, one_request, read, write

OLD, NEW = {"class_name": "a.B"}, {"method": "a.B"}


@dataclass
class Sweep:
    first: compat.AdapterSpec | None = None
    specs: list[compat.AdapterSpec] = field(default_factory=list)
    by_name: dict[str, compat.AdapterSpec] = field(default_factory=dict)
    pair: tuple[dict, compat.AdapterSpec] | None = None
    maybe: list[compat.AdapterSpec | None] = field(default_factory=list)
    inner: "Sweep | None" = None


@pytest.fixture
def migrate(tmp_path):
    """Gives the outcome for a state, and its records afterwards."""

    def run(state, *tables):
        source = write(tmp_path / "in" / "scenario_state.json", state)
        (file,) = compat.migrate(
            source, tmp_path / "out", steps=steps_file(tmp_path, *tables)
        ).files
        return file, None if file.error else read(tmp_path / "out" / source.name)["request_states"]

    return run


@pytest.mark.parametrize(
    ("place", "path"),
    [
        (lambda spec: {"first": spec}, "first"),
        (lambda spec: {"specs": [NEW, spec]}, "specs[1]"),
        (lambda spec: {"by_name": {"a": NEW, "b": spec}}, "by_name.b"),
        (lambda spec: {"pair": [OLD, spec]}, "pair[1]"),
        (lambda spec: {"maybe": [None, spec]}, "maybe[1]"),
        (lambda spec: {"inner": {"inner": {"first": spec}}}, "inner.inner.first"),
    ],
)
def test_a_step_reaches_its_class_wherever_it_stands(place, path):
    old, new = (compat.from_json(json.dumps(place(spec)), Sweep) for spec in (OLD, NEW))

    assert old == new
    assert old.pair is None or old.pair[0] == OLD
    with pytest.raises(compat.CompatError) as raised:
        compat.from_json(json.dumps(place(OLD | {"method": "chat"})), Sweep)
    assert raised.value.path == f"$.{path}.class_name"


@pytest.mark.parametrize(
    ("sweep", "path"),
    [({"specs": {"a": OLD}}, "$.specs"), ({"first": "a"}, "$.first"), ([OLD], "$")],
)
def test_what_is_not_of_the_class_is_left_for_the_reader_to_refuse(sweep, path):
    with pytest.raises(compat.CompatError, match="expected") as raised:
        compat.from_json(json.dumps(sweep), Sweep)

    assert raised.value.path == path


@pytest.mark.parametrize(
    ("old", "to", "path"),
    [("instance.references", "to.all", "to.all[0]"), ("instance.input", "to.a.b", "to.a.b")],
)
def test_a_step_reaches_its_class_where_a_fork_has_put_it(migrate, old, to, path):
    state, record = one_request()
    moved = record["instance"][old.rpartition(".")[2]]
    cls, node = ("Reference", moved[0]) if isinstance(moved, list) else ("Input", moved)
    node["a"] = 1
    tables = f'move = "RequestState.{old}"\nto = "{to}"', f'rename = "{cls}.a"\nto = "b"'

    file, (result,) = migrate(state, *tables)
    node["b"] = 2
    clash, _ = migrate(state, *tables)

    assert compat.flatten(result)[f"{path}.b"] == 1
    counts = {change.path: change.count for change in file.changes}
    assert counts[f"$.request_states[].{path.replace('0', '')}.a"] == 1
    assert clash.error.path == f"$.request_states[0].{path}.a"


@pytest.mark.parametrize(
    ("first", "way"), [([], "input"), (['move = "Instance.input"\nto = "to.a"'], "to.a")]
)
def test_a_wrapper_is_not_taken_for_what_it_wraps(migrate, first, way):
    wrap, add = f'wrap = "Instance.{way}"\nkey = "in"', 'add = "Input.lang"\nvalue = "en"'

    _, (record,) = migrate(one_request()[0], *first, wrap, add)

    assert [path for path in compat.flatten(record) if "lang" in path] == [
        f"instance.{way}.in.lang"
    ]


@pytest.mark.parametrize("held", [0, False, True, 1.0, [], {}, "1"])
def test_no_move_overwrites(migrate, held):
    state, record = one_request()
    record |= {"a": 1, "b": held}

    file, _ = migrate(state, 'rename = "RequestState.a"\nto = "b"')

    assert file.error.path == "$.request_states[0].a"
    with pytest.raises(compat.CompatError, match="contradicts") as raised:
        compat.from_json(exact({"class_name": 1, "method": held}), compat.AdapterSpec)
    assert raised.value.path == "$.class_name"


@pytest.mark.parametrize("held", [None, "", "a.B"])
def test_helms_steps_move_a_value_to_an_empty_or_equal_place(held):
    assert compat.from_json(exact(OLD | {"method": held}), compat.AdapterSpec).method == "a.B"


def test_a_contradiction_names_both_values_and_the_other_place():
    with pytest.raises(compat.CompatError, match=r'"a\.B".* method.*"chat"'):
        compat.from_json(exact(OLD | {"method": "chat"}), compat.AdapterSpec)


def test_only_an_edited_object_is_put_in_helms_order(migrate):
    state, record = one_request()
    record["result"]["completions"][0]["tokens"] = [
        {"mine": 1, "old": 5, "text": "a", "logprob": 0},
        {"mine": 1, "logprob": 0, "text": "a"},
    ]

    _, (result,) = migrate(state, 'rename = "Token.old"\nto = "new"')

    assert list(map(list, result["result"]["completions"][0]["tokens"])) == [
        ["text", "logprob", "mine", "new"],
        ["mine", "logprob", "text"],
    ]


def test_changes_and_notes_are_counted_apart_by_what_happened(migrate):
    state = long_state("0.5.16", 2)
    for record in state["request_states"]:
        record |= {"b": 1, "c": 1, "d": 1, "e": 1, "annotations": []}

    file, _ = migrate(
        state,
        'add = "RequestState.a"\nvalue = 1',
        'map = "RequestState.b"\nvalues = [[1, 2]]',
        'wrap = "RequestState.c"\nlist = true',
        'move = "RequestState.d"\nto = "request.d"',
        'remove = "RequestState.e"',
    )

    assert [(change.path[-1], change.message, change.count) for change in file.changes] == [
        ("a", "added", 2),
        ("b", "replaced by 2", 2),
        ("c", "wrapped in a list", 2),
        ("d", "moved to request.d", 2),
        ("e", "removed", 2),
    ]
    assert [(note.kind, note.count) for note in file.notes] == [("unnamed-annotations", 2)]
