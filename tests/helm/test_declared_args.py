"""An adapter's ``Args`` dataclass."""

import datetime
import enum
import json
from dataclasses import dataclass, field, make_dataclass
from typing import Any, Literal

import pytest

from compat import CompatError
from compat.helm.testing import adapt
from tests.helm import probes

pytestmark = pytest.mark.usefixtures("extended")


def built(holder, args):
    """The adapter that a run builds of a class with the ``Args`` of ``holder``."""
    found = []

    def keep(adapter, instances, parallelism):
        found.append(adapter)
        return []

    adapt(type("Adapter", (holder, probes.Adapter), {"adapt": keep}), [], args=args)
    return found[0]


def declared_args(holder, args):
    return built(holder, args).args


def args_in_effect(holder, args):
    return built(holder, args).adapter_spec.args


class Side(enum.Enum):
    HEAD = "head"
    TAIL = "tail"


@dataclass
class Judge:
    model: str
    votes: int = 1


class Adapter:
    @dataclass
    class Args:
        budget: int
        share: float = 0.5
        strict: bool = False
        style: Literal["short", "long", 1] = "short"
        side: Side = Side.HEAD
        judge: "Judge | None" = None
        stops: list[str] = field(default_factory=list)
        span: tuple[int, int] = (0, 0)
        weights: dict[str, float | int] = field(default_factory=dict)
        anything: Any = None

        def __post_init__(self):
            if self.budget < 0:
                raise ValueError("the budget is negative")


def test_args_become_an_object_with_the_declared_types():
    given = {"budget": 60, "share": 1, "side": "tail", "judge": {"model": "m"}, "span": [1, 2]}
    given |= {"stops": ["."], "weights": {"a": 1}, "anything": [None]}

    args = declared_args(Adapter, given)

    expected = Adapter.Args(60, 1.0, False, "short", Side.TAIL, Judge("m"), ["."], (1, 2), {"a": 1})
    expected.anything = [None]
    assert repr(args) == repr(expected)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"budgte": 1}, r"no args.budgte; the choices are args.budget, args.share.*mean budget\?"),
        ({"budget": "60"}, 'args.budget must be a whole number, but is "60"'),
        ({"budget": True}, "must be a whole number, but is true"),
        ({"budget": 1.0}, "must be a whole number, but is 1.0"),
        ({"budget": -1}, "refuses args: the budget is negative"),
        ({"strict": 1}, "args.strict must be true or false"),
        ({"style": "tiny"}, 'args.style must be one of "short", "long", 1, but is "tiny"'),
        ({"style": True}, "must be one of"),
        ({"side": "HEAD"}, 'one of "head", "tail"'),
        ({"judge": 3}, "must be an object or null"),
        ({"judge": {}}, r"needs args.judge.model=\.\.\."),
        ({"judge": {"model": "m", "vote": 1}}, "choices are args.judge.model, args.judge.votes"),
        ({"stops": [".", 5]}, r'args.stops\[1\] must be text, but is 5; .* write it as "5"'),
        ({"stops": "."}, "must be a list"),
        ({"span": [1]}, "must be a list of 2 values"),
        ({"weights": []}, "must be an object, but is a list"),
    ],
)
def test_a_bad_arg_is_named_with_the_choices(args, message):
    with pytest.raises(CompatError, match=f"^Adapter cannot run: .*{message}"):
        declared_args(Adapter, {"budget": 1} | args)


@pytest.mark.parametrize(
    ("hint", "message"), [(datetime.date, "which args cannot hold"), ("Gone", "is unknown")]
)
def test_a_type_that_cannot_be_checked_is_refused(hint, message):
    adapter = type("Odd", (), {"Args": make_dataclass("Args", [("day", hint)])})

    with pytest.raises(CompatError, match=message):
        declared_args(adapter, {"day": "2020-01-01"})


def test_an_adapter_that_declares_nothing_takes_any_args():
    adapter = built(type("Plain", (), {}), {"anything": 1})

    assert (hasattr(adapter, "args"), adapter.adapter_spec.args) == (False, {"anything": 1})


def adapter_with(*fields):
    return type("Adapter", (), {"Args": make_dataclass("Args", fields)})


def test_the_args_in_effect_have_every_default_and_read_back_the_same():
    adapter = adapter_with(
        ("judges", list[Judge]),
        ("share", float, 0.5),
        ("side", Side, Side.TAIL),
        ("span", tuple[int, int], (1, 2)),
        ("name", str, None),
        ("points", Any, field(default_factory=lambda: {1: (2,)})),
        ("chair", Judge, field(default_factory=lambda: Judge("c"))),
    )
    given = {"judges": [{"model": "m"}], "share": 1}

    args = args_in_effect(adapter, given)

    assert json.dumps(args) == json.dumps(
        {
            "judges": [{"model": "m", "votes": 1}],
            "share": 1,
            "side": "tail",
            "span": [1, 2],
            "name": None,
            "points": {"1": [2]},
            "chair": {"model": "c", "votes": 1},
        }
    )
    assert declared_args(adapter, args) == declared_args(adapter, given)
    assert args_in_effect(adapter, args) == args


@pytest.mark.parametrize("default", [float("inf"), datetime.date.min])
def test_a_default_that_no_file_can_record_is_refused(default):
    with pytest.raises(CompatError, match=r"the default of args\.limit is .*such as None"):
        args_in_effect(adapter_with(("limit", Any, default)), None)
