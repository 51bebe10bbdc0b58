"""``compat.frame`` beside the ten-line script that it replaces, and a user's function as a metric.

Usage: python -m benchmarks.tables [--runs 12] [--instances 1000] [--rounds 5] [--baseline FOLDER]

FOLDER holds the package `compat` of another version, whose frames are timed too.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.inputs import CORPUS, WORDS
from benchmarks.measure import measure, print_row

SCRIPT = """
import glob, json, os, pandas

def script(root):
    rows = []
    for run in sorted(glob.glob(os.path.join(root, "*"))):
        state = json.load(open(os.path.join(run, "scenario_state.json")))
        scores = {}
        for entry in json.load(open(os.path.join(run, "per_instance_stats.json"))):
            found = scores.setdefault((entry["instance_id"], entry["train_trial_index"]), {})
            found.update({stat["name"]["name"]: stat.get("mean") for stat in entry["stats"]})
        for record in state["request_states"]:
            instance = record["instance"]
            row = {"run": run, "id": instance["id"], "input": instance["input"]["text"]}
            rows.append(row | scores[instance["id"], record["train_trial_index"]])
    return pandas.DataFrame(rows)
"""
# pandas is imported before the clock starts, on both sides.
SETUP = "import pandas; from compat import frame"
THREE_COLUMNS = ["model", "instance_id", "stats.exact_match"]
WORK = {
    '`frame(runs, "instances")`': "frame(path, 'instances')",
    "The same with three `columns`": f"frame(path, 'instances', columns={THREE_COLUMNS})",
}
# One run is scored before the clock starts, so that no import is timed.
FUNCTION_SETUP = "from compat import find_runs, summarize; summarize(path + '/run0', metric=bool)"
ITERATE = "for run in find_runs(path):\n  for record in run.records(): pass"
SCORE = "summarize(path, metric=lambda record: 1)"
# These differ from one instance to the next. The other stats are counts and hits.
MEASUREMENTS = {"inference_runtime", "logprob", "max_prob", "num_prompt_tokens"}


def write_run(folder: Path, instances: int, seed: int) -> None:
    """A five-shot multiple-choice run in the shape of HELM 0.5.16, with seeded random values."""
    rng = random.Random(seed)
    spec, state, entries = (
        json.loads((CORPUS / "0.5.16" / "runs" / "v1" / f"{name}.json").read_bytes())
        # The corpus's `qa` run is the one with all the stats of HELM's basic metrics.
        for name in ("mc/run_spec", "mc/scenario_state", "qa/per_instance_stats")
    )
    record = state["request_states"][0]
    first = entries[0]["instance_id"], 0, None
    entries = [
        entry
        for entry in entries
        if (entry["instance_id"], entry["train_trial_index"], entry.get("perturbation")) == first
    ]

    def words(count: int) -> str:
        return "".join(rng.choices(WORDS, k=count))

    def request_state(index: int) -> Any:
        answers, correct = [words(5) for _ in "ABCD"], rng.randrange(4)
        references = [
            {"output": {"text": text}, "tags": ["correct"] if place == correct else []}
            for place, text in enumerate(answers)
        ]
        question = {"id": f"id{index}", "input": {"text": words(25)}, "references": references}
        return record | {
            "instance": record["instance"] | question,
            "output_mapping": dict(zip("ABCD", answers, strict=True)),
            "request": record["request"] | {"prompt": words(220)},
        }

    def scored(stat: Any) -> Any:
        if not stat["count"]:
            return stat
        value = rng.random() if stat["name"]["name"] in MEASUREMENTS else float(rng.randrange(2))
        return (
            stat | dict.fromkeys(("sum", "min", "max", "mean"), value) | {"sum_squared": value**2}
        )

    files = {
        "run_spec": spec | {"name": f"mc:seed={seed}"},
        "scenario_state": state | {"request_states": list(map(request_state, range(instances)))},
        "per_instance_stats": [
            entry | {"instance_id": f"id{index}", "stats": list(map(scored, entry["stats"]))}
            for entry in entries
            for index in range(instances)
        ],
    }
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content, indent=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=12)
    parser.add_argument("--instances", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--baseline", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        suite = Path(scratch, "runs", "v1")
        for seed in range(options.runs):
            write_run(suite / f"run{seed}", options.instances, seed)
        size = sum(file.stat().st_size for file in suite.glob("*/*"))
        programs = [[SCRIPT, "script(path)"], [FUNCTION_SETUP, ITERATE], [FUNCTION_SETUP, SCORE]]
        programs += [[SETUP, work] for work in WORK.values()]
        if options.baseline:
            other = f"import sys; sys.path.insert(0, {str(options.baseline.resolve())!r}); {SETUP}"
            programs += [[other, work] for work in WORK.values()]
        script, iterating, scoring, *frames = measure(programs, suite, options.rounds)
    print(f"{options.runs} runs of {options.instances:,} instances, {size / 1e6:.0f} MB\n")
    print_row("Work", "Compared with", "That", "helm-compat", "Speed-up")
    print_row(*["---"] * 5)
    rows = [(name, "The script", script, cost) for name, cost in zip(WORK, frames, strict=False)]
    baselines = zip(WORK, frames[len(WORK) :], frames, strict=False)
    rows += [(name, "The baseline", baseline, cost) for name, baseline, cost in baselines]
    rows.append(("`summarize` with a function", "A loop over `records()`", iterating, scoring))
    for name, other_name, other_cost, cost in rows:
        print_row(name, other_name, other_cost, cost, f"{other_cost.seconds / cost.seconds:.2f}x")


if __name__ == "__main__":
    main()
