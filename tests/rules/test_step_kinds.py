"""Each kind of a fork's step on one small object: its result, its inverse and its effects."""

import sys

import pytest

from compat import CompatError
from compat.paths import ABSENT
from compat.steps.edits import Note
from compat.steps.fork_steps import effects as rule
from compat.steps.fork_steps import read_steps
from compat.steps.fork_steps.effects import Effect, effects_of, same_meaning
from tests.migrate.step_files import function_step, steps_file
from tests.support import exact

RENAME = 'rename = "Instance.a"\nto = "b"'
MOVE = 'move = "Instance.a"\nto = "x.y.b"'
ADD = 'add = "Instance.a"\nvalue = 1'
WRAP = 'wrap = "Instance.a"\nkey = "k"'
LIST = 'wrap = "Instance.a"\nlist = true'
MAP = 'map = "Instance.a"\nvalues = [[1, 2]]'
MERGE = 'map = "Instance.a"\nvalues = [[3, 2], [4, 2]]'
CLASS = 'rename_class = "old"\nto = "new.pkg"'
WHERE = '\nwhere = { split = "test" }'
A, B = ("a",), ("b",)


@pytest.fixture
def step(tmp_path):
    return lambda table, module="": read_steps(steps_file(tmp_path, table, module=module)).declared[
        0
    ]


@pytest.fixture
def function(tmp_path):
    return lambda *lines: read_steps(function_step(tmp_path, "Instance", *lines)).declared[0]


def moved(keys, value, target, values=1):
    return Effect("moved", keys, value, value, target, values=values)


def added(keys, value, values=1):
    return Effect("added", keys, ABSENT, value, values=values)


@pytest.mark.parametrize(
    ("table", "old", "new", "effects"),
    [
        (RENAME, {"a": 0}, {"b": 0}, [moved(A, 0, B)]),
        (RENAME, {"a": None}, {"b": None}, []),
        (MOVE, {"a": 1}, {"x": {"y": {"b": 1}}}, [moved(A, 1, ("x", "y", "b"))]),
        (
            MOVE,
            {"a": 1, "x": {"n": 2}},
            {"x": {"n": 2, "y": {"b": 1}}},
            [moved(A, 1, ("x", "y", "b"))],
        ),
        (
            'move = "Instance.a"\nto = "input.b"',
            {"a": 1, "input": {}},
            {"input": {"b": 1}},
            [moved(A, 1, ("input", "b"))],
        ),
        (
            'rename = "Instance.x[].a"\nto = "b"',
            {"x": [{}, {"a": 1}]},
            {"x": [{}, {"b": 1}]},
            [moved(("x", 1, "a"), 1, ("x", 1, "b"))],
        ),
        (ADD, {}, {"a": 1}, [added(A, 1)]),
        (WRAP, {"a": {"n": 1}}, {"a": {"k": {"n": 1}}}, [moved(A, {"n": 1}, ("a", "k"))]),
        (LIST, {"a": 0}, {"a": [0]}, [moved(A, 0, ("a", 0))]),
        (MAP, {"a": 1}, {"a": 2}, [Effect("changed", A, 1, 2)]),
        (
            CLASS,
            {"class_name": "old.Old"},
            {"class_name": "new.pkg.Old"},
            [Effect("changed", ("class_name",), "old.Old", "new.pkg.Old")],
        ),
        (
            RENAME + WHERE,
            {"a": 1, "split": "test"},
            {"b": 1, "split": "test"},
            [moved(A, 1, B)],
        ),
        (RENAME + "\nwhere = { a = 1 }", {"a": 1}, {"b": 1}, [moved(A, 1, B)]),
    ],
)
def test_a_step_runs_once_and_its_inverse_takes_it_back(step, table, old, new, effects):
    forward = step(table)

    assert (exact(forward.run(old)), effects_of(forward, old)) == (exact(new), effects)
    assert forward.run(new) is new
    assert exact(forward.inverse().run(new)) == exact(old)


@pytest.mark.parametrize(
    ("table", "node"),
    [
        (ADD, {"a": None}),
        ('add = "Instance.x.a"\nvalue = 1', {}),
        ('remove = "Instance.a"', {}),
        (WRAP, {}),
        (WRAP, {"a": None}),
        (MAP, {"a": True}),
        (MAP, {"a": 1.0}),
        (CLASS, {"class_name": "older.Old"}),
        ('rename_class = "old"\nto = "old.sub"', {"class_name": "old.sub.Old"}),
        ('rename_class = "None"\nto = "new"', {"class_name": None}),
    ],
)
def test_a_step_leaves_other_values_alone(step, table, node):
    assert (step(table).run(node), effects_of(step(table), node)) == (node, [])


@pytest.mark.parametrize(
    ("table", "old", "new"),
    [
        (RENAME, {"a": 1, "b": 1}, {"b": 1}),
        (RENAME, {"a": 1, "b": None}, {"b": 1}),
        (RENAME, {"a": None, "b": 1}, {"b": 1}),
        (MOVE, {"a": 1, "x": None}, {"x": {"y": {"b": 1}}}),
        ('rename_class = "a.b"\nto = "a"', {"class_name": "a.b.C"}, {"class_name": "a.C"}),
        ('rename_class = "a"\nto = "a.b"', {"class_name": "a"}, {"class_name": "a.b"}),
    ],
)
def test_a_move_that_meets_no_other_value_loses_nothing(step, table, old, new):
    assert step(table).run(old) == new
    assert not any(each.loss for each in effects_of(step(table), old))


@pytest.mark.parametrize(
    ("table", "node", "named"),
    [
        (RENAME, {"a": "bus", "b": "ferry"}, '"bus" to b,.*"ferry"'),
        (RENAME, {"a": 1, "b": ""}, " b,"),
        (MOVE, {"a": 1, "x": {"y": []}}, r" x\.y$"),
        ('move = "Instance.a"\nto = "input.b"', {"a": 1}, " input$"),
    ],
)
def test_a_move_to_a_place_that_cannot_take_it_is_refused(step, table, node, named):
    with pytest.raises(CompatError, match=named) as raised:
        step(table).run(node)

    assert raised.value.path == "$.a"


def test_an_inverse_takes_back_only_what_the_step_did(step):
    own = {"split": "test"}

    assert step(ADD).inverse().run({"a": 2}) == {"a": 2}
    assert step('add = "Instance.split"\nvalue = "test"').inverse().run(own) == own
    assert step(ADD + WHERE).inverse().run({"a": 1}) == {"a": 1}
    assert step(ADD + WHERE).inverse().where == own
    assert step(MOVE).inverse().run({"x": {"y": {}}}) == {"x": {"y": {}}}
    assert step(LIST).inverse().run({"a": 1}) == {"a": 1}
    assert step(RENAME + '\nloses = "noise"').inverse().loses is None
    assert effects_of(step(ADD).inverse(), {"a": 1}) == [Effect("dropped", A, 1)]
    assert effects_of(step(WRAP).inverse(), {"a": {"k": 1}}) == [moved(("a", "k"), 1, A)]
    assert effects_of(step(MOVE).inverse(), {"x": {"y": {"b": 1}}}) == [
        moved(("x", "y", "b"), 1, A)
    ]


@pytest.mark.parametrize(("table", "value"), [(LIST, []), (LIST, [1, 2]), (WRAP, {"k": 1, "n": 2})])
def test_unwrapping_drops_no_value(step, table, value):
    with pytest.raises(CompatError, match=r"step 1 \(wrap Instance\.a\)") as raised:
        step(table).inverse().run({"a": value})

    assert raised.value.path == "$.a"


@pytest.mark.parametrize(
    ("table", "effect"),
    [
        ('remove = "Instance.a"', Effect("dropped", A, 1, loss=rule.DROPPED)),
        (
            'map = "Instance.a"\nvalues = [[1, 3], [2, 3]]',
            Effect("changed", A, 1, 3, None, rule.COLLAPSED, 2),
        ),
        (
            'map = "Instance.split"\nvalues = { valid = "test" }',
            Effect("changed", ("split",), "valid", "test", None, rule.COLLAPSED, "test"),
        ),
    ],
)
def test_a_step_that_loses_a_value_has_no_inverse_unless_it_is_given_one(step, table, effect):
    node = {effect.keys[0]: effect.before}
    module = f"def right(node): return {node}\ndef wrong(node): return node\nfails = None"

    def with_undo(name):
        return step(f'{table}\nundo = "MODULE:{name}"', module)

    assert (effects_of(step(table), node), step(table).inverse()) == ([effect], None)
    assert effects_of(with_undo("wrong"), node) == effects_of(with_undo("fails"), node) == [effect]
    assert effects_of(with_undo("right"), node) == [effect._replace(loss="", twin=ABSENT)]
    assert with_undo("right").inverse().run({}) == node


def test_what_a_where_passes_over_is_reported(step):
    assert effects_of(step(RENAME + WHERE), {"a": 1}) == [Effect("skipped", A, 1)]
    assert effects_of(step(RENAME + WHERE), {"a": 1, "b": 2}) == []


def test_a_function_and_its_undo_are_each_others_inverse(step):
    table = 'function = "MODULE:up"\nundo = "MODULE:down"\non = "Instance"\nwhere = { a = 1.25 }'
    module = "def up(n): return {'a': round(n['a'])}\ndef down(n): return {'a': n['a'] + 0.25}"
    forward = step(table, module)

    back = forward.inverse()

    assert (back.cls, back.where, back.run({"a": 1})) == (forward.cls, {"a": 1}, {"a": 1.25})
    assert back.inverse() == forward
    assert effects_of(forward, {"a": 1.25}) == [Effect("changed", A, 1.25, 1)]


def test_a_function_gets_a_copy_and_each_key_that_it_takes_is_noted(function):
    node, path = {"a": 1, "x": [1]}, list(sys.path)
    step = function('node["x"].append(node.pop("a"))')

    assert (step.run(node), node) == ({"x": [1, 1]}, {"a": 1, "x": [1]})
    assert [each.keys for each in step.edits(node) if isinstance(each, Note)] == [A]
    assert sys.path == path


@pytest.mark.parametrize(
    ("line", "named"),
    [("raise SystemExit(7)", "SystemExit: 7"), ("return []", "a list"), ("(", "SyntaxError")],
)
def test_a_function_that_fails_is_named_with_the_cause(function, line, named):
    with pytest.raises(CompatError, match=f":step.*{named}"):
        function(line).run({})


def lost(keys, before, after, why, twin=ABSENT, target=None):
    return Effect("changed", keys, before, after, target, why, twin)


@pytest.mark.parametrize(
    ("line", "node", "effects"),
    [
        ("pass", {"a": 1}, []),
        ('node["b"] = node.pop("a")', {"a": [1]}, [moved(A, [1], B)]),
        (
            'node["x"], node["y"] = node.pop("b"), node.pop("a")',
            {"a": 0, "b": 0},
            [moved(A, 0, ("y",)), moved(B, 0, ("x",))],
        ),
        (
            'node["b"] = node.pop("a")["n"]',
            {"a": {"n": 1, "m": 2, "o": None}},
            [moved(("a", "n"), 1, B), Effect("dropped", ("a", "m"), 2, loss=rule.DROPPED)],
        ),
        ('del node["a"]', {"a": {"n": 1}}, [Effect("dropped", A, {"n": 1}, loss=rule.DROPPED)]),
        (
            'del node["a"]; node["b"] = 0',
            {"a": 0},
            [Effect("dropped", A, 0, loss=rule.DROPPED), added(B, 0)],
        ),
        (
            'del node["a"]; node["b"] = "new"',
            {"a": 5},
            [Effect("dropped", A, 5, loss=rule.DROPPED, twin=11), added(B, "new")],
        ),
        (
            'del node["a"][1:]',
            {"a": [1, 2, 3]},
            [Effect("dropped", ("a", 1), 2, loss=rule.SHORTENED, values=2)],
        ),
        (
            'del node["a"][1:]; node["b"] = "new"',
            {"a": [1, 2]},
            [Effect("dropped", ("a", 1), 2, loss=rule.SHORTENED, twin=5), added(B, "new")],
        ),
        (
            'for each in node["a"]: each["n"] = 7',
            {"a": [{}, {}]},
            [added(("a", 0, "n"), 7, values=2)],
        ),
        ('node["a"].sort()', {"a": [2, 1]}, [lost(A, [2, 1], [1, 2], rule.REORDERED)]),
        (
            'node["b"] = sorted(node.pop("a"))',
            {"a": [1, 2]},
            [moved(A, [1, 2], B)],
        ),
        (
            'node["b"] = sorted(node.pop("a"))',
            {"a": [2, 1]},
            [lost(A, [2, 1], [1, 2], rule.REORDERED, target=B)],
        ),
        (
            'node["x"], node["y"] = sorted(node.pop("a"))',
            {"a": [1, 5]},
            [
                moved(("a", 0), 1, ("x",)),
                moved(("a", 1), 5, ("y",)),
                lost(A, [1, 5], ABSENT, rule.REORDERED, [5, 1]),
            ],
        ),
        (
            'del node["a"]; node["b"] = 0; node["c"] = "new"',
            {"a": 0},
            [Effect("dropped", A, 0, loss=rule.DROPPED), added(("c",), "new"), added(B, 0)],
        ),
        (
            'node["part"] = {"valid": 1, "test": 1}[node.pop("split")]',
            {"split": "valid"},
            [lost(("split",), "valid", 1, rule.COLLAPSED, "test", ("part",))],
        ),
        ('node["a"] *= 2', {"a": 3}, [Effect("changed", A, 3, 6)]),
        ('node["a"] //= 2', {"a": 3}, [lost(A, 3, 1, rule.COLLAPSED, 2)]),
        (
            'node["n"] = "new"; node["b"] = node.pop("a") * 2',
            {"a": 3},
            [Effect("changed", A, 3, 6, B), added(("n",), "new")],
        ),
        (
            'node["a"] = [min(each, 5) + 0.5 for each in node["a"]]',
            {"a": [1, 9, 2]},
            [lost(("a", 1), 9, 5.5, rule.COLLAPSED, 19)._replace(values=3)],
        ),
        ('if not node["a"]: del node["a"]', {"a": False}, [Effect("changed", A, False)]),
        ('if not node["a"]: del node["a"]', {"a": ""}, [Effect("changed", A, "")]),
        (
            'if node["split"] == "valid": node["split"] = "test"',
            {"split": "valid"},
            [lost(("split",), "valid", "test", rule.COLLAPSED, "test")],
        ),
        (
            'if node["a"] == "old": node["a"] = "new"',
            {"a": "old"},
            [Effect("changed", A, "old", "new")],
        ),
        (
            'if node["a"] == "Is it?": node["a"] = "Q: Is it?"',
            {"a": "Is it?"},
            [Effect("changed", A, "Is it?", "Q: Is it?")],
        ),
        (
            'if node["a"] == "Is it?": node["a"] = "?"',
            {"a": "Is it?"},
            [lost(A, "Is it?", "?", rule.COLLAPSED, "?")],
        ),
        (
            'node["b"] = ",".join(node.pop("a"))',
            {"a": ["x", "y"]},
            [lost(A, ["x", "y"], "x,y", rule.COLLAPSED, ["x,y"], B)],
        ),
        (
            'node["n"] = node.pop("a") + node.pop("b")',
            {"a": 10, "b": 3},
            [
                lost(A, 10, 13, "it is merged with b", target=("n",)),
                Effect("changed", B, 3, 13, ("n",)),
            ],
        ),
        (
            '(node["b"],) = node["data"].values(); node["data"] = {}',
            {"data": {"k": 1}},
            [
                moved(("data", "k"), 1, B),
                lost(("data",), {"k": 1}, {}, "the keys of the object are lost", {"kx": 1}),
            ],
        ),
    ],
)
def test_what_a_function_did_to_each_value(function, line, node, effects):
    assert effects_of(function(line), node) == effects


def test_values_from_elsewhere_in_the_file_show_a_collision(function):
    step = function('node["b"] = {"x": 1, "y": 1}[node.pop("a")]')

    assert effects_of(step, {"a": "x"}) == [Effect("changed", A, "x", 1, B)]
    assert effects_of(step, {"a": "x"}, others={A: ["x", "y"]}.get) == [
        lost(A, "x", 1, rule.COLLAPSED, "y", B)
    ]


def test_a_value_has_come_back_if_only_its_last_bit_differs():
    same = [(0.1 + 0.2, 0.3), (1, 1.0), ({"a": None}, {})]
    other = [(0.3, 0.3 + 1e-15), (1, True), (2**53 + 1, 2.0**53), (2**60, 2**60 + 1), (1, "1")]

    assert [same_meaning(*each) for each in same + other] == [True] * 3 + [False] * 5


def test_no_number_of_other_changes_hides_a_loss(function):
    node = {f"k{number}": number + 100 for number in range(50)} | {"a": 0.25}
    renaming = function('node = {k + "x": v for k, v in node.items()} | {"ax": round(node["a"])}')
    doubling = function('node = {k: 2 * v for k, v in node.items()} | {"a": round(node["a"])}')

    assert [each.loss for each in effects_of(renaming, node) if each.loss] == [rule.COLLAPSED]
    assert [each for each in effects_of(doubling, node) if each.loss] == [
        lost(A, 0.25, 0, rule.UNTRIED)
    ]


@pytest.mark.parametrize("kind", ['function = "MODULE:up"\non = "Instance"', MERGE])
def test_an_undo_is_given_the_steps_result(step, kind):
    module = "def up(n): return {'a': n['a'] // 2 * 2}\ndef down(n): return {'a': n['a'] + 1}"
    forward = step(f'{kind}\nundo = "MODULE:down"', module)

    assert effects_of(forward, {"a": 3}) == [Effect("changed", A, 3, 2)]


def test_a_function_is_not_called_where_it_does_not_apply(step):
    module = "def f(node): node.pop('a'); return node"

    assert (
        effects_of(step('function = "MODULE:f"\non = "Instance"' + WHERE, module), {"a": 1}) == []
    )


def test_a_function_that_changes_nothing_makes_no_edit(function):
    assert not function("pass").edits({"a": 1})


def test_a_function_that_needs_more_than_its_where_still_has_an_inverse(step):
    table = 'function = "MODULE:f"\nundo = "MODULE:f"\non = "Instance"' + WHERE

    assert step(table, "def f(node): return node['a']").inverse().where == {"split": "test"}


def test_a_function_is_found_in_the_src_folder_beside_the_steps_file(step, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "steps_in_src.py").write_text("def f(node): return {'a': 1}")

    assert step('function = "steps_in_src:f"\non = "Instance"').run({}) == {"a": 1}


def test_what_an_undo_restores_is_not_lost_by_a_function(step):
    table = 'function = "MODULE:up"\nundo = "MODULE:down"\non = "Instance"'
    module = "def up(node): return {'b': 'new'}\ndef down(node): return {'a': 5}"

    assert effects_of(step(table, module), {"a": 5}) == [Effect("dropped", A, 5), added(B, "new")]
