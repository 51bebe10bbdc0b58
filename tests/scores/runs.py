"""Writes scored runs whose files agree with each other as HELM's do."""

from collections import defaultdict
from statistics import fmean

from tests.scores.suites import perturbed, stat, write_json, write_run

TYPOS = perturbed("typos", "perturbed", prob=0.1)
FAILURE = {
    "success": False,
    "embedding": [],
    "cached": False,
    "completions": [],
    "error": "Timeout",
}


def question(number, score, *, trial=0, split="test", sub_split=None, copy=None, **more):
    """One request. ``score`` is a number, None, or a dict by metric.

    ``more`` may have its ``data``, ``input``, ``completion``, ``annotations`` and ``failed``.
    """
    place = {"split": split, "sub_split": sub_split, "perturbation": copy}
    return {"id": f"id{number}", "score": score, "trial": trial, "place": place} | more


def write_scores(suite, model, questions, *, task="a", metric="score", name=None, **spec):
    """A run on the task `quiz:n=TASK`. A number among ``questions`` is the next one's score."""
    questions = [q if isinstance(q, dict) else question(n, q) for n, q in enumerate(questions)]
    states, entries = [], []
    trials, sizes = defaultdict(lambda: defaultdict(list)), defaultdict(set)
    for asked in questions:
        place, score = asked["place"], asked["score"]
        scores = score if isinstance(score, dict) else {} if score is None else {metric: score}
        states.append(_state(model, asked))
        key = {"instance_id": asked["id"], "perturbation": place["perturbation"]}
        stats = [stat(label, value, **place) for label, value in scores.items()]
        entries.append(key | {"train_trial_index": asked["trial"], "stats": stats})
        if place["perturbation"] is None:
            sizes[place["split"], place["sub_split"]].add(asked["id"])
            for label, value in scores.items():
                trials[label, place["split"], place["sub_split"]][asked["trial"]].append(value)
    means = [
        stat(label, *map(fmean, by_trial.values()), split=split, sub_split=sub_split)
        for (label, split, sub_split), by_trial in trials.items()
    ]
    for (split, sub_split), ids in sizes.items():
        means.append(stat("num_instances", len(ids), split=split, sub_split=sub_split))
    name = name or f"quiz:n={task},model={model}"
    folder = write_run(suite, name, means, model, scenario={"n": task}, **spec)
    adapter = {"method": "generation", "model": model, "model_deployment": model}
    write_json(folder / "scenario_state.json", {"adapter_spec": adapter, "request_states": states})
    write_json(folder / "per_instance_stats.json", entries)
    return folder


def _state(model, asked):
    text = f"Question {asked['id']}?"
    instance = {"id": asked["id"], "input": asked.get("input", {"text": text}), "references": []}
    completion = {"text": asked.get("completion", "Yes"), "logprob": 0, "tokens": []}
    answered = {"success": True, "embedding": [], "cached": False, "completions": [completion]}
    return {
        "instance": instance | asked["place"] | {"data": asked.get("data")},
        "train_trial_index": asked["trial"],
        "request": {"model": model, "prompt": text},
        "result": FAILURE if asked.get("failed") else answered,
        "annotations": asked.get("annotations"),
        "num_train_instances": 0,
        "prompt_truncated": False,
    }


def cells(summary, metric="score"):
    """The JSON of each cell of a table by task, by row and column."""
    (table,) = summary.as_json()["groups"][metric]
    titles = [header["value"] for header in table["header"][1:]]
    return {
        (model["value"], title): cell
        for model, *own in table["rows"]
        for title, cell in zip(titles, own, strict=True)
    }


def has_note(result, words):
    return any(words in note for note in result.notes)
