"""Time `helm-compat gate` on HELM 0.5.16: python -m benchmarks.gate [COMMAND]

COMMAND is the `helm-compat` of another version, to time beside this one. Exits with 1 if a case
takes this one longer than the budget. Needs uv, to install HELM.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scripts.published import pinned_python, release

BUDGET_SECONDS = 15
REPEATS = 3
# Ten fields of five classes get new names, every other one by a function.
RENAMED = {
    "common/request.py": [
        "RequestResult.request_time",
        "RequestResult.batch_size",
        "Request.top_p",
        "Request.stop_sequences",
        "GeneratedOutput.finish_reason",
        "Token.logprob",
    ],
    "benchmark/adaptation/request_state.py": [
        "RequestState.prompt_truncated",
        "RequestState.num_train_instances",
    ],
    "benchmark/scenarios/scenario.py": ["Instance.sub_split", "Instance.extra_data"],
}
FUNCTION = """
def {key}(node):
    if "{key}" in node:
        node["new_{key}"] = node.pop("{key}")
    return node

def undo_{key}(node):
    if "new_{key}" in node:
        node["{key}"] = node.pop("new_{key}")
    return node
"""


def fork_with_steps(folder: Path) -> Path:
    """Copy HELM into the folder, rename the fields, and return the steps file for that."""
    shutil.copytree(release("0.5.16") / "helm", folder / "helm")
    steps, functions = ["format = 1"], []
    for name, fields in RENAMED.items():
        file = folder / "helm" / name
        for number, field in enumerate(fields):
            cls, key = field.split(".")
            head, start, body = file.read_text("utf-8").partition(f"class {cls}:")
            file.write_text(
                head + start + body.replace(f"    {key}:", f"    new_{key}:", 1), "utf-8"
            )
            functions.append(FUNCTION.format(key=key))
            by_function = f'function = "renames:{key}"\non = "{cls}"\nundo = "renames:undo_{key}"'
            by_rename = f'rename = "{field}"\nto = "new_{key}"'
            steps.append(by_function if number % 2 else by_rename)
    (folder / "renames.py").write_text("".join(functions))
    (file := folder / "steps.toml").write_text("\n[[step]]\n".join(steps))
    return file


def seconds(program: list[str], arguments: list[str], expected_status: int) -> float:
    """The least wall-clock time of the whole command, its subprocess included."""
    command = [*program, "gate", *arguments]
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
    cases = {name: (candidate + own, status) for name, (own, status) in cases.items()}
    ours = [sys.executable, "-c", "from compat.cli.main import main; main()"]
    programs = [ours, *([command] for command in sys.argv[1:])]
    with tempfile.TemporaryDirectory() as fork:
        steps = ["--steps", str(fork_with_steps(Path(fork))), "--python", pinned_python()]
        arguments = ["--against", "0.5.16", "--source", fork, *steps]
        cases["`--against 0.5.16`, with ten steps"] = arguments, 0
        times = {
            name: [seconds(program, *case) for program in programs] for name, case in cases.items()
        }
    header = ["Baseline", "Seconds", *sys.argv[1:]]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for name, taken in times.items():
        print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in taken)} |")
    sys.exit(max(taken[0] for taken in times.values()) > BUDGET_SECONDS)


if __name__ == "__main__":
    main()
