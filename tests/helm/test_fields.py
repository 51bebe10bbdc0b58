"""HELM's own classes take the new fields and stay the dataclasses they were."""

import copy
import dataclasses
import json
import pickle
import re

import dacite
import pytest
from helm.benchmark.adaptation.adapter_spec import AdapterSpec
from helm.benchmark.run_spec import RunSpec
from helm.benchmark.scenarios.scenario import Input, Instance
from helm.common.codec import from_json, to_json

from compat import CompatError
from tests.helm.environments import STOCK
from tests.helm.probes import DATA, spec

pytestmark = pytest.mark.usefixtures("extended")

ARGS = {"flag": True, "nothing": None, "list": [1, 1.0, "1"]}
COPIES = {
    "replace": dataclasses.replace,
    "deepcopy": copy.deepcopy,
    "pickle": lambda obj: pickle.loads(pickle.dumps(obj)),
    "codec": lambda obj: from_json(to_json(obj), type(obj)),
    "dacite": lambda obj: dacite.from_dict(type(obj), dataclasses.asdict(obj)),
}


@pytest.mark.parametrize("way", COPIES)
def test_values_survive_with_their_types(way):
    instance = COPIES[way](Instance(Input("q"), [], data=DATA))
    adapter_spec = COPIES[way](AdapterSpec(args=ARGS, behaves_like="chat"))

    assert json.dumps([instance.data, adapter_spec.args]) == json.dumps([DATA, ARGS])
    assert adapter_spec.behaves_like == "chat"


def test_unused_fields_leave_no_trace():
    for obj in (Instance(Input("q"), []), AdapterSpec()):
        assert not re.search("data|args|behaves_like|null", to_json(obj))
        assert not re.search(r"\b(data|args|behaves_like)=", repr(obj))
    assert "args={'a': 1}" in repr(AdapterSpec(args={"a": 1}))


def test_args_count_in_equality_and_the_spec_stays_hashable():
    different = [None, {}, {"x": 1}, {"x": 1.0}, {"x": True}, {"x": [1]}]

    assert len({AdapterSpec(args=args) for args in different * 2}) == len(different)
    assert AdapterSpec(args={"a": 1, "b": 2}) == AdapterSpec(args={"b": 2, "a": 1})


def test_instances_stay_frozen_and_hash_by_identity():
    instance = Instance(Input("q"), [], data=DATA)

    assert len({instance, instance, dataclasses.replace(instance)}) == 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        instance.data = {}


def test_copies_do_not_share_data():
    original = Instance(Input("q"), [], data={"turns": []})

    dataclasses.replace(original).data["turns"].append("changed")

    assert original.data == {"turns": []}


@pytest.mark.parametrize("value", [True, None, float("nan"), {1}, (1,), Input(), {1: "a"}])
def test_data_that_json_would_change_is_refused_by_path(value):
    with pytest.raises(CompatError) as refusal:
        Instance(Input("q"), [], data={"a": [0, value]})

    assert refusal.value.path == "$.data.a[1]"


@pytest.mark.parametrize("args", [{"a": {1}}, {"a": (1,)}, {"a": float("inf")}, {1: 2}, "{}"])
def test_args_that_json_would_change_are_refused(args):
    with pytest.raises(CompatError, match=r"^\$\.args"):
        AdapterSpec(args=args)


def test_a_subclass_keeps_its_positional_arguments_and_the_checks():
    @dataclasses.dataclass(frozen=True, eq=False)
    class Graded(Instance):
        grade: int = 0

        def __post_init__(self):
            pass

    assert Graded(Input(), [], *[None] * 7, 5, data=DATA).grade == 5
    with pytest.raises(CompatError):
        Graded(Input(), [], data={"a": True})


def test_the_codec_reads_args_as_an_object_or_as_text():
    run_spec = spec("run", "Suffix", ARGS)
    raw = json.loads(to_json(run_spec))
    raw["adapter_spec"]["args"] = json.dumps(ARGS)

    assert from_json(to_json(run_spec), RunSpec) == run_spec
    assert from_json(json.dumps(raw), RunSpec) == run_spec


LATE_INSTALL = """
import dataclasses, json, cattrs, dacite
from helm.benchmark.adaptation.adapter_spec import AdapterSpec
from helm.benchmark.presentation import run_display, summarize
from helm.benchmark.scenarios.scenario import Input, Instance
from helm.common.codec import from_json, to_json
import compat.helm

@dataclasses.dataclass(frozen=True)
class Mine(AdapterSpec):
    own: int = 0

ways = [
    lambda obj: from_json(to_json(obj), type(obj)),
    lambda obj: cattrs.structure(cattrs.unstructure(obj), type(obj)),
    lambda obj: dacite.from_dict(type(obj), dataclasses.asdict(obj)),
]
old = Instance(Input("q"), [])
for way in ways:
    way(old), way(AdapterSpec())
assert not hasattr(old, "data"), "installing the package, or importing it, changed HELM"

compat.helm.install()
compat.helm.install()

assert old.data is None and dataclasses.replace(old, data={"a": 1}).data == {"a": 1}
for way in ways:
    assert way(Instance(Input("q"), [], data={"a": 1})).data == {"a": 1}
    assert way(AdapterSpec(args={"a": 1})).args == {"a": 1}
mine = dataclasses.replace(Mine(own=1, args={"a": 1}), own=2)
assert (mine.own, mine.args) == (2, {"a": 1}) and mine != Mine(own=2)
assert repr(mine).count("args=") == 1
assert summarize.write_run_display_json is run_display.write_run_display_json
print("ok")
"""


def test_install_after_import_reaches_old_objects_subclasses_and_converters(tmp_path):
    assert STOCK.run_python("-c", LATE_INSTALL, cwd=tmp_path).stdout.endswith("ok\n")
