"""CONTRIBUTING.md's example of a format change, followed to the letter in a copy of the tree."""

import os
import shutil
import subprocess
import sysconfig

from tests.core.test_docs import blocks
from tests.support import ROOT

# The tests that hold the model, the steps, the fixtures and what is generated from them together.
AFFECTED = [
    "tests/core/test_check.py",
    "tests/core/test_corpus.py",
    "tests/core/test_diff_and_show.py",
    "tests/core/test_proposals.py",
    "tests/core/test_reading.py",
    "tests/migrate/test_migrate.py",
    "tests/stored",
    "tests/suite/test_cases.py",
    "tests/suite/test_json_schema.py",
]


def apply(diff, checkout):
    for change in diff.split("--- ")[1:]:
        name, *context, added = change.splitlines()
        file = checkout / name
        file.parent.mkdir(exist_ok=True)
        lines = file.read_text(encoding="utf-8").splitlines() if context else []
        lines.insert(lines.index(context[0][1:]) + 1 if context else 0, added[1:])
        file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def test_the_example_leaves_the_tests_passing(tmp_path):
    checkout = shutil.copytree(
        ROOT, tmp_path / "checkout", ignore=shutil.ignore_patterns(".*", "node_modules")
    )
    (diff,) = blocks("CONTRIBUTING.md", "diff")
    (commands,) = (block for block in blocks("CONTRIBUTING.md", "sh") if "scripts.cases" in block)
    apply(diff, checkout)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(checkout)}
    environment.pop("HELM_COMPAT_MORE_RUNS", None)
    # The copy is gone by the time that coverage is reported, so it is not measured.
    environment.pop("COVERAGE_PROCESS_CONFIG", None)

    script = f"{commands}python -m pytest -q --basetemp {tmp_path / 'tests'} {' '.join(AFFECTED)}"
    result = subprocess.run(
        ["sh", "-ec", script], cwd=checkout, env=environment, capture_output=True, text=True
    )

    assert result.returncode == 0, result.stdout[-5000:] + result.stderr
    assert '"seed"' in (checkout / "tests" / "gate" / "model-schema.json").read_text()
