"""`helm-compat summarize` beside `helm-summarize` on 300 runs: python -m benchmarks.summarize

The runs hold only their specs and stats. That favours HELM, which would otherwise also write the
display files of every run. The benchmark fails if the two differ in a number.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from importlib import resources
from pathlib import Path
from random import Random

import yaml

from benchmarks.inputs import CORPUS
from benchmarks.measure import print_row
from tests.helm.environments import SCRIPTS, go_offline, read
from tests.scores import suites

GROUPS, MODELS, ROUNDS = 10, 30, 3
LEAST_SPEED_UP = 10


def write_suite(suite: Path, schema: Path) -> None:
    """Each run has the stats that the schema shows, among the many that a real run has too."""
    models = [f"lab/model-{number}" for number in range(MODELS)]
    suites.write_suite_for(suite, yaml.safe_load(schema.read_bytes()), models, groups=GROUPS)
    sample = read(CORPUS / "0.5.16" / "runs" / "v1" / "qa" / "stats.json")
    basic = {stat["name"]["name"] for stat in sample}
    random = Random(0)
    for file in suite.glob("*/stats.json"):
        stats = read(file)
        shown = {stat["name"]["name"] for stat in stats}
        stats += [
            suites.stat(name, random.random(), split=split, perturbation=perturbation)
            for name in sorted(basic - shown)
            for split in ("test", "valid")
            for perturbation in (None, *map(suites.perturbed, ("robustness", "fairness")))
        ]
        suites.write_json(file, stats)


def timed(command: list[str | Path], folder: Path) -> tuple[float, bytes]:
    """The CPU time of the whole command, and its output."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, done.stdout


def speed_up(folder: Path, name: str) -> float:
    schema = Path(str(resources.files("helm.benchmark.static") / f"schema_{name}.yaml"))
    suite = folder / "benchmark_output" / "runs" / name
    write_suite(suite, schema)
    files = list(suite.glob("*/stats.json"))
    helm = [SCRIPTS / "helm-summarize", "--suite", name, "--schema-path", schema, "-n", "1"]
    ours = [SCRIPTS / "helm-compat", "summarize", suite, "--schema", schema, "--format", "json"]
    rounds = [(timed(helm, folder), timed(ours, folder)) for _ in range(ROUNDS)]
    (helm_seconds, _), (our_seconds, report) = map(min, zip(*rounds, strict=True))

    expected = {file.stem: read(file) for file in suite.glob("groups/*.json")}
    if suites.numbers(json.loads(report)["groups"]) != suites.numbers(expected):
        sys.exit(f"The tables for {schema.name} differ from HELM's.")
    size = f"{len(files)} runs, {sum(file.stat().st_size for file in files) / 1e6:.0f} MB"
    ratio = helm_seconds / our_seconds
    print_row(schema.name, size, f"{helm_seconds:.1f} s", f"{our_seconds:.2f} s", f"{ratio:.0f}x")
    return ratio


def main() -> None:
    print_row("Schema", "Stats", "`helm-summarize`", "helm-compat", "Speed-up")
    print_row(*["---"] * 5)
    # Imports are timed with their bytecode cached, as users have it.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        go_offline(scratch)
        least = min(speed_up(Path(scratch), name) for name in ("lite", "classic"))
    if least < LEAST_SPEED_UP:
        sys.exit(f"summarize must be {LEAST_SPEED_UP} times as fast as helm-summarize.")


if __name__ == "__main__":
    main()
