"""Times programs side by side, each in a process of its own so that it has its own peak memory."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_PROGRAM = """
import json, resource, sys, time
path, setup, *statements = sys.argv[1:]
exec(setup)
costs = []
for statement in statements:
    start = time.process_time()
    exec(statement)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    costs.append([seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)])
print(json.dumps(costs))
"""

# Code that is not timed, and then the statements that are.
Program = Sequence[str]


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def measure(programs: Sequence[Program], path: Path, rounds: int) -> list[Cost]:
    """For every statement, its least CPU time. Programs take turns, to share any noise."""
    results = [
        [cost for program in programs for cost in _run(program, path)] for _ in range(rounds)
    ]
    return [min(costs) for costs in zip(*results, strict=True)]


def _run(program: Program, path: Path) -> list[Cost]:
    with tempfile.TemporaryDirectory(dir=path.parent.parent) as scratch:
        # With these folders in place, importing HELM downloads nothing.
        for name in ("punkt", "punkt_tab"):
            Path(scratch, "tokenizers", name).mkdir(parents=True)
        environment = os.environ | {"NLTK_DATA": scratch, "HELM_COMPAT_CACHE": scratch}
        # Imports are timed with their bytecode cached, as users have it.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        command = [sys.executable, "-c", _PROGRAM, str(path), *program]
        output = subprocess.check_output(command, cwd=scratch, env=environment)
    return [Cost(*cost) for cost in json.loads(output.splitlines()[-1])]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
