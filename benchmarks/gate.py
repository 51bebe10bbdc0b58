"""Time `helm-compat gate` on HELM 0.5.16: python -m benchmarks.gate

Exits with 1 if a case takes longer than the budget. Needs uv, to install the release.
"""

import subprocess
import sys
import time

from scripts.published import pinned_python, release

BUDGET_SECONDS = 15
REPEATS = 3


def seconds(arguments: list[str], expected_status: int) -> float:
    """The least wall-clock time of the whole command, its subprocess included."""
    command = [sys.executable, "-c", "from compat.cli.main import main; main()", "gate", *arguments]
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True)
        times.append(time.perf_counter() - start)
        if done.returncode != expected_status:
            sys.exit(f"exit {done.returncode}, not {expected_status}: {done.stdout}{done.stderr}")
    return min(times)


def main() -> None:
    candidate = ["--source", str(release("0.5.16")), "--python", pinned_python()]
    cases = {
        "`--against 0.5.16`": (["--against", "0.5.16"], 0),
        "`--against` the folder of 0.4.0, `--mode full`": (
            ["--against", str(release("0.4.0")), "--mode", "full"],
            1,
        ),
        "`--since 0.1.0`": (["--since", "0.1.0"], 1),
    }
    times = {name: seconds(candidate + own, status) for name, (own, status) in cases.items()}
    print("| Baseline | Seconds |\n|---|---|")
    for name, taken in times.items():
        print(f"| {name} | {taken:.1f} |")
    sys.exit(max(times.values()) > BUDGET_SECONDS)


if __name__ == "__main__":
    main()
