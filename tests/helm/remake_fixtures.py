"""Rewrites fixtures/extended from a real run of the examples: ``tox -e helm-fixtures``."""

import json
import re
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.helm.environments import (
    REPOSITORY,
    enabled_environment,
    go_offline,
    read,
    run_examples,
)

FIXTURES = REPOSITORY / "fixtures" / "extended"
SUITE_FILES = ("run_specs.json", "runs.json")


def folder_name(run_name):
    """Windows cannot check out a colon, and long paths trouble it."""
    return re.sub(r"[:,=]", "-", re.sub(r"[:,]model=.*", "", run_name))


def copy_run(source, target):
    shutil.copytree(source, target)
    scenario = read(target / "scenario.json")
    _, package, module = scenario["definition_path"].rpartition("helm_example_adapters/")
    scenario["definition_path"] = f"examples/adapters/{package}{module}"
    (target / "scenario.json").write_text(json.dumps(scenario, indent=2))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        go_offline(scratch)
        suite = run_examples(enabled_environment(Path(scratch, "venv")), Path(scratch))
        shutil.rmtree(FIXTURES, ignore_errors=True)
        runs = {}
        for spec in read(suite / "run_specs.json"):
            copy_run(suite / spec["name"], FIXTURES / folder_name(spec["name"]))
            adapter = spec["adapter_spec"]
            runs[folder_name(spec["name"])] = {
                "run_name": spec["name"],
                "adapter": adapter["method"],
                "model": adapter["model"],
            }
        for name in SUITE_FILES:
            shutil.copy(suite / name, FIXTURES)
    manifest = {
        "command": "tox -e helm-fixtures",
        "made_by": f"helm-run and helm-summarize of crfm-helm {version('crfm-helm')}, "
        "after helm-compat enable, on examples/adapters/run_entries.conf",
        "edits": [
            "Run folders are renamed.",
            "definition_path in scenario.json is made relative to the repository.",
        ],
        "suite_files": SUITE_FILES,
        "runs": runs,
    }
    (FIXTURES / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


if __name__ == "__main__":
    main()
