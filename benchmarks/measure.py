"""Times a statement in a process of its own, so that each has its own peak memory."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

_PROGRAM = """
import json, resource, sys, time
path = sys.argv[1]
{setup}
start = time.process_time()
{statement}
seconds = time.process_time() - start
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps([seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)]))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def measure(setup: str, statement: str, path: Path, repeats: int) -> Cost:
    """The least CPU time of ``repeats`` runs, with that run's peak resident memory."""
    program = _PROGRAM.format(setup=setup, statement=statement)
    return min(_run(program, path) for _ in range(repeats))


def _run(program: str, path: Path) -> Cost:
    with tempfile.TemporaryDirectory(dir=path.parent.parent) as scratch:
        # With these folders in place, importing HELM downloads nothing.
        for name in ("punkt", "punkt_tab"):
            Path(scratch, "tokenizers", name).mkdir(parents=True)
        environment = os.environ | {"NLTK_DATA": scratch, "HELM_COMPAT_CACHE": scratch}
        command = [sys.executable, "-c", program, str(path)]
        output = subprocess.check_output(command, cwd=scratch, env=environment)
    return Cost(*json.loads(output.splitlines()[-1]))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
