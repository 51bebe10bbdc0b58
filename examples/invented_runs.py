"""Write the runs and labels that docs/paper.md uses: python examples/invented_runs.py

Three invented models each answer 120 questions on 20 passages, often in a whole sentence.
"""

import csv
import json
from pathlib import Path
from random import Random

SKILLS = {"lab/large": 0.8, "lab/medium": 0.72, "lab/small": 0.4}
PASSAGES, QUESTIONS = 20, 6


def is_hard(number):
    return number % 3 == 0


def stat(name, value):
    return {"name": {"name": name, "split": "test"}, "count": 1, "sum": value, "mean": value}


def write_run(suite, model, random):
    adapter = {"method": "generation", "model": model, "model_deployment": model}
    states, scores = [], []
    # A model that misreads a passage gets several of its questions wrong.
    grasp = [SKILLS[model] + random.uniform(-0.25, 0.25) for _ in range(PASSAGES)]
    for number in range(PASSAGES * QUESTIONS):
        passage, year = number // QUESTIONS, str(1800 + number)
        is_right = random.random() < grasp[passage] - (0.2 if is_hard(number) else 0)
        answer = year if is_right else "1066"
        completion = answer if random.random() < 0.5 else f"It was in {answer}."
        instance = {
            "id": f"id{number}",
            "split": "test",
            "input": {"text": f"When did event {number} of passage {passage} happen?"},
            "references": [{"output": {"text": year}, "tags": ["correct"]}],
            "data": {"passage": passage},
        }
        result = {"success": True, "cached": False, "embedding": []}
        result["completions"] = [{"text": completion, "logprob": 0.0, "tokens": []}]
        request = {"model": model, "model_deployment": model, "prompt": instance["input"]["text"]}
        counts = {"train_trial_index": 0, "num_train_instances": 0, "prompt_truncated": False}
        states.append({"instance": instance, "request": request, "result": result, **counts})
        scores.append(float(completion == year))

    name = f"reading:model={model.replace('/', '_')}"
    scenario = {"class_name": "lab.ReadingScenario", "args": {}}
    files = {
        "run_spec.json": {
            "name": name,
            "scenario_spec": scenario,
            "adapter_spec": adapter,
            "metric_specs": [],
        },
        "scenario_state.json": {"adapter_spec": adapter, "request_states": states},
        "per_instance_stats.json": [
            {"instance_id": f"id{n}", "train_trial_index": 0, "stats": [stat("exact_match", score)]}
            for n, score in enumerate(scores)
        ],
        "stats.json": [stat("exact_match", sum(scores) / len(scores))],
    }
    folder = suite / name.replace(":", "-")
    folder.mkdir(parents=True, exist_ok=True)
    for file, value in files.items():
        (folder / file).write_text(json.dumps(value, indent=2))


if __name__ == "__main__":
    random = Random(0)
    for model in SKILLS:
        write_run(Path("runs"), model, random)
    with open("labels.csv", "w", newline="") as sheet:
        rows = ([f"id{n}", "hard" if is_hard(n) else "easy"] for n in range(PASSAGES * QUESTIONS))
        csv.writer(sheet).writerows([["instance_id", "level"], *rows])
