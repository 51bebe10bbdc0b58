"""What scenarios declare: subclasses with fields of their own, and classes that specs name."""

import json
import shutil

import pytest

from tests.gate.driver import FORK, edit, edited, report, run, verdicts

BASES, MINE, MOVED = "benchmark/scenario.py", "benchmark/mine.py", "benchmark/moved.py"
FILES = {
    BASES: """
from abc import abstractmethod
from dataclasses import dataclass
@dataclass(frozen=True)
class Input:
    text: str = ""
@dataclass(frozen=True)
class Reference:
    tags: list[str]
@dataclass(frozen=True, eq=False)
class Instance:
    input: Input
    references: list[Reference]
class Scenario:
    @abstractmethod
    def get_instances(self): ...
""",
    MINE: """
import datetime
from dataclasses import dataclass
from helm.benchmark.scenario import Input as BaseInput, Instance, Reference, Scenario
@dataclass(frozen=True)
class Page:
    number: int = 0
@dataclass(frozen=True)
class PassageInput(BaseInput):
    passage: str = ""
    weight: float = 1.0
    page: Page | None = None
@dataclass(frozen=True)
class Titled(PassageInput):
    title: str = ""
@dataclass(frozen=True)
class Rated(Reference):
    raters: int = 0
@dataclass(frozen=True)
class Timed(Reference):
    seconds: float = 0.0
@dataclass(frozen=True)
class Cited(BaseInput):
    passage: str = ""
@dataclass(frozen=True, eq=False)
class Tagged(Instance):
    tag: str = ""
@dataclass(frozen=True, eq=False)
class Noted(Instance):
    note: str = ""
class Travels(Scenario): ...
class Aliased(Scenario): ...
class Starred(Scenario): ...
class Renamed(Scenario): ...
class _Private(Scenario): ...
""",
    "benchmark/gone.py": "from .mine import Travels\nclass Gone(\n    Travels,\n): ...",
    "benchmark/fragile.py": """
from dataclasses import dataclass
from helm.benchmark.scenario import Input
@dataclass(frozen=True)
class Fragile(Input):
    x: int = 0
""",
}
NEW_SUBCLASSES = """
@dataclass(frozen=True)
class Dated(Reference):
    day: datetime.date | None = None
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenarios")
    old = edited(FORK, folder / "old", *((name, "", text) for name, text in FILES.items()))
    (folder / "schema.json").write_text(run("schema", "--source", old).stdout)
    shutil.copytree(old, folder / "new")
    (folder / "new/helm/benchmark/gone.py").unlink()
    moved = "".join(f"class {name}(Scenario): ...\n" for name in ("Travels", "Aliased"))
    edit(
        folder / "new",
        (MINE, 'passage: str = ""\n    weight', 'context: str = ""\n    weight'),
        (MINE, "weight: float = 1.0", "weight: int = 1"),
        (MINE, "number: int = 0", "number: int = 1"),
        (MINE, "class Titled", "class Headed"),
        (MINE, "class Rated(Reference):\n    raters: int = 0\n", "class Plain: ...\n"),
        (MINE, "Timed(Reference):\n", "Clocked(Reference):\n    unit: str = 's'\n"),
        (MINE, ", eq=False)\nclass Noted", ")\nclass Noted"),
        (MINE, "tag: str", "level: int\n    tag: str"),
        (MINE, moved, NEW_SUBCLASSES + "from .moved import Aliased\nfrom .star import *\n"),
        (MINE, "class Starred(Scenario): ...\nclass Renamed", "class NewName"),
        (MINE, "class _Private(Scenario): ...\n", ""),
        (MOVED, "", f"from helm.benchmark.scenario import Scenario\n{moved}"),
        ("benchmark/star.py", "", "from .moved import Travels as Starred"),
        ("benchmark/fragile.py", "@dataclass", "open('/no/such/data')\n@dataclass"),
    )
    return folder


@pytest.fixture(scope="module")
def parsed(folder):
    return report("--against", folder / "schema.json", "--source", folder / "new")


def test_the_fields_of_subclasses_are_gated_on_the_subclass(parsed):
    assert verdicts(parsed) == {
        ("field-renamed", "PassageInput.passage", "dropped"),
        ("type-narrowed", "PassageInput.weight", "changed"),
        ("default-changed", "Page.number", "changed"),
        ("field-removed", "Rated.raters", "dropped"),
        ("required-field-added", "Tagged.level", "crash"),
        ("type-not-json", "Dated.day", "crash"),
        ("spec-unhashable", "Noted", "crash"),
    }


def test_a_subclass_that_cannot_be_imported_is_a_warning(parsed):
    assert parsed["warnings"][0].startswith("the fields of Fragile were not checked")


def test_classes_that_specs_name_and_that_cannot_be_imported_any_more(parsed):
    prefix = "helm.benchmark."

    assert [tuple(missing.values()) for missing in parsed["missing_classes"]] == [
        (f"{prefix}gone.Gone", [], False),
        (f"{prefix}mine.Renamed", [f"{prefix}mine.NewName"], False),
        (f"{prefix}mine.Travels", [f"{prefix}moved.Travels"], True),
    ]
    step = f'rename_class = "{prefix}mine.Travels", to = "{prefix}moved.Travels"'
    assert parsed["warnings"][-1].endswith(step)


def test_no_module_is_imported_because_a_snapshot_or_a_step_names_it(folder, tmp_path):
    """These modules leave a mark, and then fail as for want of an optional library."""
    mark, steps, snapshot = (tmp_path / name for name in ("mark", "steps.toml", "schema.json"))
    text = f"open({str(mark)!r}, 'w')\nraise ImportError\nfrom helm.benchmark.mine import Travels"
    source = edited(folder / "old", tmp_path / "fork", ("benchmark/optional.py", "", text))
    (source / "outside.py").write_text(text)
    data = json.loads((folder / "schema.json").read_text())
    data["spec_classes"] |= {"outside": ["Travels"], "helm.benchmark.optional": ["Travels"]}
    snapshot.write_text(json.dumps(data))
    steps.write_text(
        'format = 1\n[[step]]\nrename_class = "helm.benchmark.mine.Renamed"\n'
        'to = "helm.benchmark.optional.Travels"'
    )

    parsed = report("--against", snapshot, "--source", source, "--steps", steps)

    assert not mark.exists()
    assert parsed["findings"] == []
    assert [missing["path"] for missing in parsed["missing_classes"]] == ["outside.Travels"]


def test_a_step_on_a_subclasses_key_must_suit_every_subclass_with_that_key(folder):
    (steps := folder / "steps.toml").write_text(
        'format = 1\n[[step]]\nrename = "Input.passage"\nto = "context"'
    )
    arguments = "--against", folder / "schema.json", "--source", folder / "new"

    parsed = report(*arguments, "--steps", steps, "--write-steps", steps)

    assert {verdict for verdict in verdicts(parsed) if verdict[1].endswith("passage")} == {
        ("field-renamed", "PassageInput.passage", "covered"),
        ("step-fails", "Cited.passage", "dropped"),
    }
    assert '[[step]]\nadd = "Input.page.number"' not in steps.read_text()
    assert '# add = "Instance.level"\n# value = ...' in steps.read_text()
    assert '# function = ...\n# on = "Input"' in steps.read_text()


def test_a_snapshot_from_before_subclasses_gives_no_false_alarm(folder):
    data = json.loads((folder / "schema.json").read_text())
    subclasses = [name for names in data.pop("subclasses").values() for name in names]
    del data["spec_classes"]
    for name in [*subclasses, "Page"]:
        del data["classes"][name]
    (folder / "first.json").write_text(json.dumps(data))

    parsed = report("--against", folder / "first.json", "--source", folder / "new", "--mode=full")

    assert parsed["findings"] == parsed["missing_classes"] == []
