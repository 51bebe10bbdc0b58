"""Comparing, ranking and scoring: python -m benchmarks.ranks [INSTANCES [OTHER_PYTHON]]

Each run has INSTANCES short answers with HELM's usual stats. OTHER_PYTHON has another version of
helm-compat installed, which is timed in turns with this one. Times are the least CPU time.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

from benchmarks.inputs import CORPUS, WORDS
from benchmarks.measure import print_row

MODELS, ROUNDS = 4, 3
SAMPLE = CORPUS / "0.5.16" / "runs" / "v1" / "qa"

_TIMED = """
import sys, time, compat
compat.compare, compat.summarize
start = time.process_time()
exec(sys.argv[1])
print(time.process_time() - start)
"""
_IN_BOTH_VERSIONS = {
    "compare two runs": "compat.compare('m0', 'm1', 'exact_match')",
    f"rank {MODELS} models": "compat.summarize('.', metric='exact_match', pairs=True)",
    "iterate over records()": "for record in compat.open_run('m0').records(): pass",
}
_FUNCTION = "compat.summarize('m0', metric=lambda record: record.request_state.result.success)"


def write_run(folder: Path, instances: int) -> None:
    spec, state, entries = (
        json.loads((SAMPLE / f"{name}.json").read_bytes())
        for name in ("run_spec", "scenario_state", "per_instance_stats")
    )
    spec["name"] = spec["adapter_spec"]["model"] = folder.name
    record, entry = state["request_states"][0], max(entries, key=lambda one: len(one["stats"]))
    questions, answers = Random(0), Random(folder.name)
    records, scored, hits = [], [], 0.0
    for number in range(instances):
        text, hit = "".join(questions.choices(WORDS, k=40)), float(answers.random() < 0.7)
        record["instance"] |= {"id": f"id{number}", "input": {"text": text}, "split": "test"}
        record["request"]["prompt"] = text * 6
        record["result"]["completions"][0]["text"] = "Yes" if hit else "No"
        for stat in entry["stats"]:
            stat["name"]["split"] = "test"
            if stat["name"]["name"] == "exact_match":
                stat.update(sum=hit, mean=hit, count=1)
        records.append(json.dumps(record, indent=2).replace("\n", "\n    "))
        entry["instance_id"] = f"id{number}"
        scored.append(json.dumps(entry, indent=2).replace("\n", "\n  "))
        hits += hit
    for stat in entry["stats"]:
        if stat["name"]["name"] == "exact_match":
            stat.update(sum=hits / instances, mean=hits / instances)
    # The files are laid out as HELM writes them, which decides how fast they are read.
    folder.mkdir()
    outline = json.dumps(state | {"request_states": ["?"]}, indent=2)
    (folder / "scenario_state.json").write_text(outline.replace('"?"', ",\n    ".join(records)))
    (folder / "per_instance_stats.json").write_text("[\n  " + ",\n  ".join(scored) + "\n]")
    (folder / "stats.json").write_text(json.dumps(entry["stats"]))
    (folder / "run_spec.json").write_text(json.dumps(spec))


def seconds(pythons: list[str], statement: str, suite: Path) -> list[str]:
    rounds = [
        [
            float(subprocess.check_output([python, "-c", _TIMED, statement], cwd=suite))
            for python in pythons
        ]
        for _ in range(ROUNDS)
    ]
    return [f"{min(times):.2f} s" for times in zip(*rounds, strict=True)]


def main(instances: str = "10000", *other_pythons: str) -> None:
    pythons = [sys.executable, *other_pythons]
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder)
        for model in range(MODELS):
            write_run(suite / f"m{model}", int(instances))
        print_row(f"{int(instances):,} instances a run", "This version", *other_pythons)
        print_row(*["---"] * (1 + len(pythons)))
        for name, statement in _IN_BOTH_VERSIONS.items():
            print_row(name, *seconds(pythons, statement, suite))
        print_row("score with a function", *seconds(pythons[:1], _FUNCTION, suite))


if __name__ == "__main__":
    main(*sys.argv[1:])
