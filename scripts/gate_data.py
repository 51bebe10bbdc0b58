"""Rewrite the shipped snapshots and the gate's corpus: python -m scripts.gate_data"""

import gzip
import json
import sys
from itertools import groupby
from pathlib import Path
from typing import Any

import compat
from compat.gate import corpus
from compat.gate.baselines import SHIPPED_SPEC_CLASSES
from compat.gate.process import run_file_types
from compat.schemas import releases
from compat.storage.json_stream import read_json
from scripts.published import RELEASES, REPOSITORY, pinned_python, release

# The suite's files only repeat its runs, and nothing reads scenario.json into a class.
_LEFT_OUT = ("run_specs.json", "runs.json", "scenario.json")


def distinct_documents() -> list[list[Any]]:
    found: dict[tuple[str, str], list[Any]] = {}
    for path in sorted((REPOSITORY / "fixtures/legacy").rglob("*.json")):
        if path.name in run_file_types() and path.name not in _LEFT_OUT:
            document = read_json(path)
            origin = path.relative_to(REPOSITORY).as_posix()
            found.setdefault((path.name, json.dumps(document)), [path.name, document, origin])
    return list(found.values())


def snapshot_of(version: str, python: str) -> dict[str, Any]:
    print(f"HELM {version}", file=sys.stderr)
    return compat.schema(source=release(version), python=python)


def write(target: object, value: Any) -> None:
    text = json.dumps(value, separators=(",", ":"))
    Path(str(target)).write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    write(corpus.SHIPPED, distinct_documents())
    python = pinned_python()
    snapshots = {version: snapshot_of(version, python) for version in RELEASES}
    spec_classes = {version: data.pop("spec_classes") for version, data in snapshots.items()}
    write(SHIPPED_SPEC_CLASSES, spec_classes)
    groups = groupby(RELEASES, snapshots.get)
    write(releases.SHIPPED, [{"snapshot": key, "versions": list(same)} for key, same in groups])
