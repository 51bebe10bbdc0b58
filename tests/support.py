"""Paths and small tools that the tests share."""

import json
import os
import shutil
import sys
from importlib.metadata import entry_points
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "fixtures"
LEGACY = FIXTURES / "legacy"
EDGE = FIXTURES / "edge"
RELEASES = sorted(path.name for path in LEGACY.iterdir() if path.is_dir())
# The installed `helm-compat` command: to run in this process, and as a process of its own.
(_SCRIPT,) = entry_points(group="console_scripts", name="helm-compat")
main = _SCRIPT.load()
COMMAND = [sys.executable, "-c", f"import {_SCRIPT.module} as script; script.{_SCRIPT.attr}()"]

# Real runs that cannot be committed join the corpus through this variable.
CORPORA = [FIXTURES, *map(Path, filter(None, [os.environ.get("HELM_COMPAT_MORE_RUNS")]))]


def run_of(release, name="qa"):
    return LEGACY / release / "runs" / "v1" / name


def read(path):
    return json.loads(Path(path).read_bytes())


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2))
    return path


def copy_run(release, folder, name="qa"):
    return Path(shutil.copytree(run_of(release, name), folder))


def one_request(release="0.5.16"):
    """A scenario state cut down to one request state, and that request state."""
    state = read(run_of(release) / "scenario_state.json")
    del state["request_states"][1:]
    return state, state["request_states"][0]


def long_state(release, records):
    """A scenario state with that many records, each with an id of its own."""
    state, record = one_request(release)
    state["request_states"] = [
        record | {"instance": record["instance"] | {"id": f"id{index}"}} for index in range(records)
    ]
    return state


def exact(value):
    """Text that is equal only for the same values of the same types."""
    return json.dumps(value, sort_keys=True)


def leaves(value, path=()):
    if value and isinstance(value, (dict, list)):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(child, (*path, key))
    else:
        yield path, exact(value)


def tree(root):
    """The bytes of every file, by relative path."""
    files = (path for path in Path(root).rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}
