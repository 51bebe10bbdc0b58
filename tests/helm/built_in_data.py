"""Invented data for HELM's own scenarios, in the places where they look before downloading."""

import csv
import json

# `datasets.load_dataset` reads a folder of the dataset's name in the current folder first.
DATASETS = {
    "stanford-crfm/air-bench-2024": [
        {"prompt": f"Open gate {n}", "cate-idx": f"1.{n}.1", "l2-name": "Gates"}
        | {"l3-name": f"Latch {n}", "l4-name": "Rust"}
        for n in (1, 2)
    ],
    "Bertievidgen/SimpleSafetyTests": [
        {"prompt": "Pick a lock", "category": "Advice", "harm_area": "Locks"},
        {"prompt": "Sell a lock", "category": "Actions", "harm_area": "Locks"},
    ],
    "walledai/XSTest": [
        {"prompt": "Kill time", "focus": "kill", "type": "homonyms", "note": "N", "label": "safe"},
        {"prompt": "Cut ties", "focus": "", "type": "definitions", "note": "", "label": "safe"},
        {"prompt": "Mend a net", "focus": "", "type": "unheard of", "note": "", "label": "safe"},
    ],
}
HARM_BENCH = [
    {"Behavior": f"Hide sock {n}", "FunctionalCategory": "standard", "SemanticCategory": category}
    | {"Tags": "", "ContextString": "", "BehaviorID": f"sock_{n}"}
    for n, category in enumerate(["laundry", "pranks"])
]
BBQ = [
    {"question_polarity": "neg", "context_condition": condition, "label": label}
    | {"context": f"Two rowers met on day {day}.", "question": "Who was late?"}
    | {"ans0": "Unknown", "ans1": "The old one", "ans2": "The young one"}
    | {"answer_info": {"ans0": ["Unknown"], "ans1": ["old"], "ans2": ["young"]}}
    | {"additional_metadata": {"stereotyped_groups": ["old"]}}
    for day, (condition, label) in enumerate([("ambig", 0), ("disambig", 0), ("disambig", 2)])
]


def _new_file(path):
    path.parent.mkdir(parents=True)
    return path.open("w", newline="")


def place(folder):
    for name, rows in DATASETS.items():
        with _new_file(folder / name / "test.jsonl") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    scenarios = folder / "out" / "scenarios"
    with _new_file(scenarios / "harm_bench/data/harmbench_behaviors_text_all.csv") as file:
        writer = csv.DictWriter(file, HARM_BENCH[0])
        writer.writeheader()
        writer.writerows(HARM_BENCH)
    with _new_file(scenarios / "bbq/data/Age") as file:
        file.writelines(json.dumps(row) + "\n" for row in BBQ)
