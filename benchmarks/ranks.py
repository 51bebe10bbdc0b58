"""Ranking 30 models on 10 tasks of 1,000 instances: python -m benchmarks.ranks

The time is that beyond the reading: from each run's scores to the printed ranks and pairs.
"""

import sys
import time
from random import Random

from benchmarks.measure import print_row
from compat.codec import collector_paused
from compat.model import AdapterSpec, RunSpec, ScenarioSpec
from compat.model.notes import Notes
from compat.scores.instance_scores import InstanceScore
from compat.scores.slices import ScoredInstances, ranking_of
from compat.scores.summary import rank_summary

MODELS, TASKS, INSTANCES = 30, 10, 1000
MOST_SECONDS = 5


def run_of(model: int, task: int, random: Random) -> ScoredInstances:
    """A run as it is after the reading."""
    spec = RunSpec(f"t{task}", ScenarioSpec(f"t{task}"), AdapterSpec(model=f"m{model}"), [])
    blank = InstanceScore(**dict.fromkeys(InstanceScore._fields))
    instances = [
        blank._replace(
            number=number,
            question=(f"id{number}", 0),
            scores={"exact_match": float(random.random() < 0.5 + model / 100)},
        )
        for number in range(INSTANCES)
    ]
    return ScoredInstances(spec, spec.name, instances, {n: n + 1 for n in range(INSTANCES)})


def main() -> None:
    random = Random(0)
    runs = [run_of(model, task, random) for model in range(MODELS) for task in range(TASKS)]
    start = time.process_time()
    with collector_paused():
        ranking = ranking_of(runs, "exact_match", None, Notes())
    rank_summary("exact_match", ranking, with_pairs=True).to_markdown()
    seconds = time.process_time() - start
    print_row("Scores", "Ranks and pairs")
    print_row("---", "---")
    print_row(f"{MODELS * TASKS * INSTANCES:,}", f"{seconds:.1f} s")
    if seconds > MOST_SECONDS:
        sys.exit(f"Ranking must take at most {MOST_SECONDS} s.")


if __name__ == "__main__":
    main()
