"""A fork that has only `stats.json`, so that each run of the gate is quick."""

from pathlib import Path

import compat
from tests.gate.driver import commit_all, report
from tests.migrate.step_files import steps_file
from tests.support import write

FORK = """
from dataclasses import dataclass
from typing import Literal, Optional
@dataclass(frozen=True)
class MetricName:
    name: str
    split: Optional[str] = None
@dataclass
class Stat:
    name: MetricName
    count: int = 0
    min: Optional[float] = None
    max: Optional[float] = None
"""
MODULE = """
import itertools
numbers, table = itertools.count(), []

def there(node):
    if node.get("split") is not None:
        value = node.pop("split")
        node["part"] = {}
    return node

def back(node):
    if node.get("part") is not None:
        value = node.pop("part")
        node["split"] = {}
    return node
"""
FUNCTION = 'function = "MODULE:there"\non = "MetricName"'
UNDO, LOSES = '\nundo = "MODULE:back"', '\nloses = "Nobody reads it."'
SPLIT = ("field-renamed", "MetricName.split")


class Project:
    """A fork in the working directory, with a snapshot of it as its baseline."""

    def __init__(self, folder, snapshot):
        self.folder, self.against = folder, snapshot
        (folder / "fork.py").write_text(FORK)

    def edit(self, old, new):
        text = (self.folder / "fork.py").read_text()
        assert old in text
        (self.folder / "fork.py").write_text(text.replace(old, new))

    def steps(self, *tables, there="value", back="value"):
        steps_file(self.folder, *tables, module=MODULE.format(there, back))

    def gate(self, *more):
        steps = ["--steps", "steps.toml"] if Path("steps.toml").exists() else []
        return report("--against", self.against, "--source", ".", "--root", "fork", *steps, *more)

    def merge(self, baseline):
        if baseline == "git":
            commit_all(self.folder)
            self.against = "HEAD"
        else:
            self.against = write(Path("schema.json"), compat.schema(source=".", root="fork"))
