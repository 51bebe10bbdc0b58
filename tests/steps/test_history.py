"""Steps are only ever appended, and files come from any point of their history."""

import copy
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import compat
from tests.migrate.step_files import steps_file
from tests.support import exact, one_request, read, write

FILE = "scenario_state.json"
BOXING = """
def box_{n}(node):
    if "{old}" in node:
        node["{new}"] = {{"boxed": node.pop("{old}")}}
    return node

def unbox_{n}(node):
    if "{new}" in node:
        node["{old}"] = node.pop("{new}")["boxed"]
    return node
"""


class Fork:
    """Draws changes to `RequestResult`. It keeps each step, and what that does to a result."""

    def __init__(self, draw, result):
        self.draw, self.tables, self.module, self.changes = draw, [], "", []
        # The result as the code of each point in the history writes it.
        self.written = [result]
        # The earlier names of each field that it could take back.
        self.names = {key: [] for key in ("request_time", "batch_size", "error")}

    def change(self, kinds):
        new, old = f"f{len(self.tables)}", self.draw(st.sampled_from([*self.names, None]))
        value = self.written[-1].get(old)
        if old is None:
            self.add(new)
            return
        kinds = [*kinds, *(["scale"] if type(value) in (int, float) else [])]
        kinds += ["map", "split", "split in two"] if isinstance(value, str) else []
        kinds += ["join"] if isinstance(value, list) and isinstance(value[0], str) else []
        kinds += ["rename back"] if self.names[old] else []
        getattr(self, self.draw(st.sampled_from(kinds)).replace(" ", "_"))(old, new)

    def record(self, table, change, written=None):
        self.tables.append(table)
        self.changes.append(change)
        self.written.append(change(copy.deepcopy(self.written[-1])) | (written or {}))

    def convert(self, table, old, new, convert, keeps_names=False):
        earlier = self.names.pop(old)
        self.names[new] = [name for name in (*earlier, old) if name != new and keeps_names]
        self.record(table, lambda node: {new: convert(node.pop(old))} | node)

    def add(self, new):
        default, own = self.draw(st.sampled_from([(0, 5), ("x/y", "a/b")]))
        self.names[new] = []
        table = f'add = "RequestResult.{new}"\nvalue = {json.dumps(default)}'
        self.record(table, lambda node: {new: default} | node, {new: own})

    def rename(self, old, new):
        table = f'rename = "RequestResult.{old}"\nto = "{new}"'
        self.convert(table, old, new, lambda value: value, keeps_names=True)

    def rename_back(self, old, _):
        self.rename(old, self.draw(st.sampled_from(self.names[old])))

    def move(self, old, new):
        table = f'move = "RequestResult.{old}"\nto = "{new}.inner"'
        self.convert(table, old, new, lambda value: {"inner": value})

    def scale(self, old, new):
        table = f'scale = "RequestResult.{old}"\nby = 4\nto = "{new}"'
        self.convert(table, old, new, lambda value: value * 4)

    def split(self, old, new):
        table = f'split = "RequestResult.{old}"\nseparator = "/"\nto = "{new}"'
        self.convert(table, old, new, lambda value: value.split("/"))

    def join(self, old, new):
        table = f'join = "RequestResult.{old}"\nseparator = "<{new}>"\nto = "{new}"'
        self.convert(table, old, new, f"<{new}>".join)

    def split_in_two(self, old, new):
        table = f'split = "RequestResult.{old}"\nseparator = "/"\nto = ["{new}", "{new}_rest"]'
        del self.names[old]
        self.names[new] = []

        def change(node):
            return dict(zip((new, f"{new}_rest"), node.pop(old).split("/", 1), strict=False)) | node

        self.record(table, change)

    def map(self, old, new):
        value = self.written[-1][old]
        table = f'map = "RequestResult.{old}"\nvalues = {{ "{value}" = "{new}/{new}" }}'
        self.record(
            table, lambda node: node | ({old: f"{new}/{new}"} if node[old] == value else {})
        )

    def wrap(self, old, new):
        # A list in a list would look like a list that is wrapped already.
        in_list = not isinstance(self.written[-1][old], list) and self.draw(st.booleans())
        option = "list = true" if in_list else f'key = "{new}"'
        self.record(
            f'wrap = "RequestResult.{old}"\n{option}',
            lambda node: node | {old: [node[old]] if in_list else {new: node[old]}},
        )

    def function(self, old, new):
        number = len(self.tables)
        self.module += BOXING.format(n=number, old=old, new=new)
        table = f'function = "MODULE:box_{number}"\non = "RequestResult"\n'
        self.convert(f'{table}undo = "MODULE:unbox_{number}"', old, new, lambda v: {"boxed": v})

    def lossy_function(self, old, new):
        self.function(old, new)
        self.tables[-1] = self.tables[-1].rpartition("\n")[0] + '\nloses = "Perhaps."'

    def remove(self, old, _):
        del self.names[old]
        self.record(f'remove = "RequestResult.{old}"', lambda node: (node.pop(old), node)[1])

    def carried(self, point):
        """What becomes of the result that was written at that point."""
        result = copy.deepcopy(self.written[point])
        for change in self.changes[point:]:
            result = change(result)
        return result


def archive_of(data, folder, kinds):
    """A fork with a random history, its steps file, and a run from each point of it."""
    state, record = one_request()
    stock = record["result"] | {"request_time": 0.375, "batch_size": 3, "error": "slow/again"}
    fork = Fork(data.draw, stock)
    for _ in range(data.draw(st.integers(2, 7))):
        fork.change(kinds)
    for point, result in enumerate(fork.written):
        write(
            folder / "runs" / str(point) / FILE,
            state | {"request_states": [record | {"result": result}]},
        )
    return fork, steps_file(folder, *fork.tables, module=fork.module)


def result_in(run):
    return read(run / FILE)["request_states"][0]["result"]


def in_order(result):
    return exact(json.loads(json.dumps(result, sort_keys=True)))


@given(st.data())
@settings(max_examples=30)
def test_a_file_from_any_point_reaches_the_newest_form_and_then_stays(data):
    with tempfile.TemporaryDirectory() as name:
        folder, kinds = (
            Path(name),
            ["rename", "move", "wrap", "function", "lossy function", "remove"],
        )
        fork, steps = archive_of(data, folder, kinds)

        report = compat.migrate(folder / "runs", folder / "new", steps=steps, jobs=1)
        again = compat.migrate(folder / "new", dry_run=True, steps=steps, jobs=1)

        assert report.ok, [file.error for file in report.files]
        for point in range(len(fork.written)):
            assert in_order(result_in(folder / "new" / str(point))) == in_order(fork.carried(point))
        assert again.counts.keys() == {"unchanged"}


@given(st.data())
@settings(max_examples=20)
def test_a_file_from_any_point_goes_back_to_helms_fields(data):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fork, steps = archive_of(data, folder, ["rename", "move", "wrap", "function"])

        report = compat.migrate(folder / "runs", folder / "old", steps=steps, to="0.5.16", jobs=1)

        assert report.ok, [file.error for file in report.files]
        for point in range(len(fork.written)):
            back = result_in(folder / "old" / str(point))
            assert in_order({key: back[key] for key in fork.written[0]}) == in_order(
                fork.written[0]
            )


SPLIT = """
def split(request):
    if "model_deployment" in request:
        request["host"], _, request["name"] = request.pop("model_deployment").partition("/")
    return request

def join(request):
    if "host" in request:
        request["model_deployment"] = request.pop("host") + "/" + request.pop("name")
    return request

def split_in(state):
    return state | {"request": split(state["request"])}

def join_in(state):
    return state | {"request": join(state["request"])}
"""


@pytest.mark.parametrize(
    "tables",
    [
        ['split = "Request.model_deployment"\nseparator = "/"\nto = ["host", "name"]'],
        ['function = "MODULE:split"\non = "Request"\nundo = "MODULE:join"'],
        ['function = "MODULE:split"\non = "Request"\nloses = "A name may lack a slash."'],
        ['function = "MODULE:split_in"\non = "RequestState"\nundo = "MODULE:join_in"'],
        ['function = "MODULE:split_in"\non = "RequestState"\nloses = "Perhaps."'],
        [
            'move = "RequestState.request.model_deployment"\nto = "served_by"',
            'split = "RequestState.served_by"\nseparator = "/"\nto = ["host", "name"]',
            'move = "RequestState.host"\nto = "request.host"',
            'move = "RequestState.name"\nto = "request.name"',
        ],
    ],
    ids=range(6),
)
def test_helms_steps_fill_a_gap_in_old_files_and_never_one_that_the_fork_made(tables, tmp_path):
    state, record = one_request()
    del record["request"]["model_deployment"]
    record["request"]["model"] = "together/opt-66b"
    write(tmp_path / "runs/old" / FILE, state)
    record["request"] |= {"host": "local", "name": "opt"}
    own = write(tmp_path / "runs/own" / FILE, state).read_bytes()

    report = compat.migrate(
        tmp_path / "runs", tmp_path / "new", steps=steps_file(tmp_path, *tables, module=SPLIT)
    )

    request = read(tmp_path / "new/old" / FILE)["request_states"][0]["request"]
    assert (report.ok, request["host"], request["name"]) == (True, "together", "opt-66b")
    assert (tmp_path / "new/own" / FILE).read_bytes() == own


def test_a_removed_field_can_come_back(source, tmp_path):
    steps = steps_file(
        tmp_path,
        'add = "RequestResult.cost"\nvalue = 1',
        'remove = "RequestResult.cost"',
        'add = "RequestResult.cost"\nvalue = 2',
    )
    state = read(source)
    state["request_states"][0]["result"]["cost"] = 7

    compat.migrate(write(source, state), tmp_path / "out", steps=steps)

    records = read(tmp_path / "out" / FILE)["request_states"]
    assert [record["result"]["cost"] for record in records] == [7, 2, 2]


@pytest.mark.parametrize(
    "second",
    [
        'add = "RequestResult.request_time"\nvalue = 0',
        'rename = "RequestResult.batch_request_time"\nto = "request_time"',
        'scale = "RequestResult.seconds"\nby = 1000\nto = "request_time"',
    ],
)
def test_an_old_name_for_another_value_is_refused(second, source, tmp_path):
    steps = steps_file(tmp_path, 'rename = "RequestResult.request_time"\nto = "seconds"', second)

    with pytest.raises(compat.CompatError, match="another name") as raised:
        compat.migrate(source, dry_run=True, steps=steps)

    assert raised.value.path == "$.step[1]"
