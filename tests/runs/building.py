"""Small runs on invented text, with every key that HELM 0.5.16 writes."""

import warnings
from functools import cache

import compat
from tests.support import read, run_of, write

TYPOS = {
    "name": "typos",
    "robustness": True,
    "fairness": False,
    "computed_on": "perturbed",
    "prob": 0.1,
}


@cache
def _sample(name):
    return read(run_of("0.5.16") / name)


def asked(instance_id, text="Is the ferry late?", *, trial=0, answer="Yes", instance=(), **keys):
    """A request state."""
    sample = _sample("scenario_state.json")["request_states"][0]
    question = {
        "input": {"text": text},
        "references": [{"output": {"text": "Yes"}, "tags": ["correct"]}],
        "split": "test",
        "id": instance_id,
    }
    completion = {"text": answer, "logprob": -0.5, "tokens": [{"text": answer, "logprob": -0.5}]}
    return {
        "instance": question | dict(instance),
        "train_trial_index": trial,
        "request": sample["request"] | {"prompt": f"Q: {text}"},
        "result": {"success": True, "embedding": [], "completions": [completion], "cached": False},
        "num_train_instances": 0,
        "prompt_truncated": False,
        "num_conditioning_tokens": 0,
    } | keys


def stat(name, value, **context):
    numbers = {"count": 1, "sum": value, "sum_squared": value * value}
    numbers |= {"min": value, "max": value, "mean": value, "variance": 0.0, "stddev": 0.0}
    return {"name": {"name": name, "split": "test"} | context} | numbers


def scored(instance_id, *, trial=0, perturbation=None, split="test", **values):
    """An entry of per_instance_stats.json."""
    context = {"perturbation": perturbation} if perturbation else {}
    stats = [stat(name, value, split=split, **context) for name, value in values.items()]
    return {"instance_id": instance_id, **context, "train_trial_index": trial, "stats": stats}


def make_run(folder, states=None, entries=None, *, spec=(), adapter=(), **other_files):
    recipe = _sample("run_spec.json") | dict(spec)
    recipe["adapter_spec"] = recipe["adapter_spec"] | dict(adapter)
    files = {"run_spec": recipe, "per_instance_stats": entries} | other_files
    if states is not None:
        files["scenario_state"] = {"adapter_spec": recipe["adapter_spec"], "request_states": states}
    for name, content in files.items():
        if content is not None:
            write(folder / f"{name}.json", content)
    return folder


def table(runs, name="instances", **options):
    """The rows, and the text of the warnings. An error is raised."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", compat.CompatWarning)
        rows = list(compat.rows(runs, name, on_error="raise", **options))
    return rows, "\n".join(str(warning.message) for warning in caught)


def column(rows, name):
    return [row.get(name) for row in rows]


def uneven_suite(folder):
    """The largest run is last, so workers start with it. One is broken, and one gets a warning."""
    for number in range(1, 5):
        ids = range(20 * number)
        states = [asked(id_, instance={"data": {f"run{number}": id_}}) for id_ in ids]
        entries = [scored(id_, f1=number) for id_ in ([*ids, "stray"] if number == 3 else ids)]
        make_run(folder / f"run{number}", states, entries)
    (folder / "run2" / "per_instance_stats.json").write_text("[")
    return folder
