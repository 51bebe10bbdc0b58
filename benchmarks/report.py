"""``helm-compat report`` beside ``export`` of the same records, and its page in Chromium.

Usage: python -m benchmarks.report [--runs 12] [--instances 1000] [--rounds 3] [--beside PYTHON]

PYTHON has another version of helm-compat installed, whose page is timed in turn with ours.
"""

import argparse
import json
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.inputs import WORDS
from benchmarks.measure import print_row
from benchmarks.tables import write_run
from tests.helm.browser import chromium

COMMAND = "from compat.cli.main import main; main()"
# Resolves with the time at which the view is drawn, after the statements that stand for "%s".
TIMED = """
const done = arguments[0], main = document.querySelector("main");
let start = performance.now();
%s
(function wait() {
  if (document.querySelector("[aria-busy]")) setTimeout(wait, 2);
  else requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
})();
"""
FIRST_VIEW = "start = 0;"
GO_TO = 'location.hash = "{}"; main.ariaBusy = "true";'
SEARCH = """
const field = document.getElementById("control/q");
field.value = "{}";
field.dispatchEvent(new Event("input"));
"""


def write_models(suite: Path, runs: int, instances: int) -> None:
    """Models that answer the same questions, each of which has three keys of ``data``."""
    first = suite / "run0"
    write_run(first, instances, seed=0)
    names = "run_spec", "scenario_state", "per_instance_stats"
    files = {name: json.loads((first / f"{name}.json").read_bytes()) for name in names}
    shutil.rmtree(first)
    for number in range(runs):
        rng, model = random.Random(number), f"lab/model-{number}"
        files["run_spec"]["name"] = f"mc:model={model}"
        files["run_spec"]["adapter_spec"] |= {"model": model, "model_deployment": model}
        for index, state in enumerate(files["scenario_state"]["request_states"]):
            data = {"topic": WORDS[index % 10].strip(), "level": index % 3, "source": f"s{index}"}
            state["instance"]["data"] = data
            state["result"]["completions"][0]["text"] = "".join(rng.choices(WORDS, k=8))
            state["result"]["request_time"] = rng.random()
        for stat in (stat for entry in files["per_instance_stats"] for stat in entry["stats"]):
            if stat["count"]:
                is_whole = float(stat["mean"]).is_integer()
                value = float(rng.random() < 0.5 + number / runs / 3) if is_whole else rng.random()
                stat |= dict.fromkeys(("sum", "min", "max", "mean"), value)
                stat["sum_squared"] = value**2
        (suite / f"run{number}").mkdir()
        for name, content in files.items():
            (suite / f"run{number}" / f"{name}.json").write_text(json.dumps(content, indent=2))


def write_unrelated(suite: Path, runs: int, instances: int) -> None:
    """The runs of ``benchmarks.tables``, in which no two instances share any text."""
    for seed in range(runs):
        write_run(suite / f"run{seed}", instances, seed)


def browser_times(pages: list[Path], rounds: int) -> list[list[float]]:
    """For each page, the least milliseconds for each step. The pages take turns, loaded afresh."""
    steps = [
        FIRST_VIEW,
        GO_TO.format("instances"),
        GO_TO.format("instances?score=0"),
        SEARCH.format(WORDS[4].strip()),
        SEARCH.format(WORDS[5].strip()),
        GO_TO.format("instance?run=0&row=7"),
    ]
    found: dict[Path, list[list[float]]] = {page: [] for page in pages}
    with tempfile.TemporaryDirectory() as profile, chromium(profile) as driver:
        for page in pages * rounds:
            driver.get("about:blank")
            driver.get(page.as_uri())
            found[page].append([driver.execute_async_script(TIMED % step) for step in steps])
    return [list(map(min, zip(*times, strict=True))) for times in found.values()]


def cpu_seconds(python: str, command: str, suite: Path, out: Path) -> float:
    """The time of a command that starts from nothing, in one process."""
    arguments = [python, "-c", COMMAND, command, str(suite), "--out", str(out), "--jobs", "1"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(arguments, cwd=out.parent, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def results(suite: Path, pythons: list[str], rounds: int) -> list[list[str]]:
    """A column of the table for each of the Pythons."""
    pages = [suite.parents[1] / f"report{number}.html" for number in range(len(pythons))]
    size, seconds = sum(file.stat().st_size for file in suite.glob("*/*")), []
    for python, page in zip(pythons, pages, strict=True):
        commands = ("export", page.with_suffix(".csv")), ("report", page)
        seconds.append(
            [
                min(cpu_seconds(python, command, suite, out) for _ in range(rounds))
                for command, out in commands
            ]
        )
    return [
        [
            f"{size / 1e6:,.0f} MB",
            f"{export:.1f} s",
            f"{report:.1f} s ({report / export:.1f}x)",
            f"{page.stat().st_size / 1e6:.2f} MB",
            *(f"{time:,.0f} ms" for time in times),
        ]
        for page, (export, report), times in zip(
            pages, seconds, browser_times(pages, 3 * rounds), strict=True
        )
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=12)
    parser.add_argument("--instances", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--beside", metavar="PYTHON")
    options = parser.parse_args()
    pythons = [sys.executable, *filter(None, [options.beside])]
    heads, columns = [], []
    suites = {"Models on the same questions": write_models, "No text shared": write_unrelated}
    for name, write in suites.items():
        with tempfile.TemporaryDirectory() as scratch:
            suite = Path(scratch, "runs", "v1")
            write(suite, options.runs, options.instances)
            columns += results(suite, pythons, options.rounds)
        heads += [name, "The other version"][: len(pythons)]
    print(f"{options.runs} runs of {options.instances:,} instances\n")
    print_row("", *heads)
    print_row(*["---"] * (len(heads) + 1))
    titles = ["The runs", "`export` of the records", "`report`", "The page", "First view"]
    titles += ["The list of instances", "A filter", "The first search", "The next", "One instance"]
    for row in zip(titles, *columns, strict=True):
        print_row(*row)


if __name__ == "__main__":
    main()
