"""A breaking and a harmless change for each rule about fields.

All cases are root classes of one module, so that each side is imported once.
"""

from typing import NamedTuple

import pytest

from tests.gate.driver import report

HEADER = """
import datetime, enum, pathlib, uuid
from dataclasses import dataclass, field
from typing import *
from elsewhere import *

class Colour(enum.Enum):
    RED = "red"

class Tone(str, enum.Enum):
    LOW = "low"

Name = NewType("Name", str)
Tree = Union[str, float, List["Tree"], Dict[str, "Tree"]]

class Row(TypedDict):
    cell: int

@dataclass
class Point:
    a: int

@dataclass
class Dot:
    a: int

@dataclass(frozen=True)
class Listed:
    items: List[int]

@dataclass
class Node:
    children: List["Node"]

@dataclass
class Add:
    left: Union["Add", Point]
"""
MOVED = "from dataclasses import dataclass\n@dataclass\nclass Moved:\n    a: int\n"


class Case(NamedTuple):
    old: str
    new: str
    # The rule and the effect in each direction; None where the change passes.
    backward: str | None
    forward: str | None
    decorator: str = "@dataclass"


def hashed(old, new, backward, forward):
    return Case(old, new, backward, forward, "@dataclass(frozen=True)")


CASES = [
    Case("x: int", "", "field-removed dropped", "field-removed crash"),
    Case("x: int = 1", "", "field-removed dropped", None),
    Case("x: bool = True", "", "field-removed dropped", None),
    Case("x: int; y: str", "y: str; x: int", None, None),
    Case("x: int", "y: int", "field-renamed crash", "field-renamed crash"),
    Case("x: int = 1", "y: int = 1", "field-renamed dropped", "field-renamed dropped"),
    Case("x: Point", "x: Dot", None, None),
    Case("x: Moved", "x: Moved", None, None),
    Case("x: int", '"""Now documented."""; x: int', None, None),
    Case("", "x: int", "required-field-added crash", "field-added dropped"),
    Case("", "x: int = 1", None, "field-added dropped"),
    Case("", "x: Optional[List[str]] = None", None, "field-added dropped"),
    Case("", "x: ClassVar[int] = 1", None, None),
    Case("x: int = 1", "x: int", "field-made-required crash", None),
    Case("x: Optional[int]", "x: int", "field-made-required crash", None),
    Case("x: int", "x: int = 1", None, None),
    Case("x: int", "x: Optional[int] = None", None, "field-made-optional crash"),
    Case("x: Optional[int]", "x: Optional[int] = None", None, None),
    Case("x: int", "x: str", "type-changed crash", "type-changed crash"),
    Case("x: int", "x: bool", "type-changed crash", "type-changed unchanged"),
    Case("x: str", "x: Point", "type-changed crash", "type-changed crash"),
    Case("x: List[int]", "x: List[str]", "type-changed crash", "type-changed crash"),
    Case(
        "x: Dict[str, List[int]]", "x: Dict[str, int]", "type-changed crash", "type-changed crash"
    ),
    Case("x: List[str]", "x: list[str]", None, None),
    Case("x: List[str]", "x: Sequence[str]", None, None),
    Case("x: List[str]", "x: Tuple[str, ...]", None, None),
    Case("x: Union[int, str, None] = None", "x: str | int | None = None", None, None),
    Case("x: Dict", "x: Dict[str, Any]", None, None),
    Case("x: str", "x: 'Annotated[Name, 1]'", None, None),
    Case("x: Node", "x: 'Node'", None, None),
    Case("x: Add", "x: Add", None, None),
    Case("x: Row", "x: Row", None, None),
    Case("x: float", "x: int", "type-narrowed crash", None),
    Case("x: Union[int, str]", "x: str", "type-narrowed crash", None),
    Case("x: List[Optional[int]]", "x: List[int]", "type-narrowed crash", None),
    Case("x: Dict[str, Any]", "x: Dict[str, str]", "type-narrowed crash", None),
    Case("x: Dict[str, Any]", "x: Dict[str, Union[str, float]]", "type-narrowed crash", None),
    Case("x: Any", "x: Tree", "type-narrowed crash", None),
    Case("x: Dict[str, Any]", "x: Point", "type-narrowed crash", None),
    Case("x: str", "x: Literal['a', 'aa']", "type-narrowed crash", None),
    Case("x: str", "x: Tone", "type-narrowed crash", None),
    Case("x: List[int]", "x: Tuple[int, int]", "type-narrowed crash", None),
    Case("x: int", "x: float", None, "type-widened crash"),
    Case("x: List[int]", "x: List[Union[int, str]]", None, "type-widened crash"),
    Case("x: Literal['a']", "x: Literal['a', 'b']", None, "type-widened crash"),
    Case("x: int = 1", "x: int = 2", "default-changed changed", None),
    Case("x: Any = 1", "x: Any = True", "default-changed changed", None),
    Case("x: Optional[int] = None", "x: int = 0", "default-changed changed", None),
    Case("x: Optional[int] = 1", "x: Optional[int] = None", *["default-changed changed"] * 2),
    Case(
        "x: List[int] = field(default_factory=list)",
        "x: List[int] = field(default_factory=lambda: [1])",
        "default-changed changed",
        None,
    ),
    Case("x: float = 1", "x: float = 1.0", None, None),
    Case("x: float = float('nan')", "x: float = float('nan')", None, None),
    Case(*["x: str = field(default_factory=lambda: uuid.uuid4().hex)"] * 2, None, None),
    Case("x: List[str]", "x: Set[str]", *["type-not-json crash"] * 2),
    Case("x: Literal['red']", "x: Colour", *["type-not-json crash"] * 2),
    Case("", "x: Optional[datetime.date] = None", *["type-not-json crash"] * 2),
    Case("", "x: Optional[List[pathlib.Path]] = None", *["type-not-json crash"] * 2),
    Case("", "x: Optional[Dict[int, str]] = None", *["type-not-json crash"] * 2),
    Case("x: Literal['low']", "x: Tone", None, None),
    Case("x: Set[str]", "x: Set[str]", None, None),
    hashed("", "x: Optional[List[str]] = None", *["spec-unhashable crash"] * 2),
    hashed("", "x: Optional[Listed] = None", *["spec-unhashable crash"] * 2),
    hashed("", "x: Optional[Tuple[str, ...]] = None", None, "field-added dropped"),
    hashed("", "x: Optional[dict] = field(default=None, hash=False)", None, "field-added dropped"),
]


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    folders = {side: tmp_path_factory.mktemp(side) for side in ("old", "new")}
    for side, folder in folders.items():
        classes = (
            f"{case.decorator}\nclass C{index}:\n    {getattr(case, side) or 'pass'}\n"
            for index, case in enumerate(CASES)
        )
        (folder / "elsewhere.py").write_text(MOVED if side == "new" else "")
        (folder / "cases.py").write_text(
            HEADER + (MOVED if side == "old" else "") + "".join(classes)
        )
    roots = [f"--root=cases:C{index}" for index in range(len(CASES))]
    both = ("--against", folders["old"], "--source", folders["new"], "--mode", "full")
    return report(*both, *roots)["findings"]


@pytest.mark.parametrize("direction", ["backward", "forward"])
@pytest.mark.parametrize("index", range(len(CASES)), ids=[f"{c.old} -> {c.new}" for c in CASES])
def test_change(findings, index, direction):
    own = [finding for finding in findings if finding["witness"]["file"] == f"C{index}"]
    # A new field that breaks a rule of both directions is also unknown to the old reader.
    shown = [finding for finding in own if finding["direction"] == "both"] or [
        finding for finding in own if finding["direction"] == direction
    ]

    expected = getattr(CASES[index], direction)
    found = [f"{finding['rule']} {finding['evidence']['effect']}" for finding in shown]
    assert found == ([expected] if expected else [])
