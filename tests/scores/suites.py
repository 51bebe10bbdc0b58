"""Writes runs and schemas as HELM does, from a few numbers or from a seed."""

import json
import random
from collections import Counter

QUIZ = "helm.benchmark.scenarios.quiz_scenario.QuizScenario"


def stat(name, *values, split="test", sub_split=None, perturbation=None):
    full_name = {"name": name, "split": split, "sub_split": sub_split, "perturbation": perturbation}
    numbers = {"count": len(values), "sum": float(sum(values))}
    numbers["sum_squared"] = float(sum(value**2 for value in values))
    if values:
        numbers |= {"min": min(values), "max": max(values), "mean": numbers["sum"] / len(values)}
    return {"name": {key: part for key, part in full_name.items() if part is not None}} | numbers


def perturbed(name, computed_on="worst", **settings):
    return {"name": name, "computed_on": computed_on, **settings}


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2))
    return path


def write_run(suite, name, stats, model="m", groups=("quiz",), scenario=None, **adapter):
    """``scenario`` is the scenario's args, or a pair of its class name and args."""
    class_name, args = scenario if isinstance(scenario, tuple) else (QUIZ, scenario or {})
    adapter = {"method": "generation", "model": model, "model_deployment": model} | adapter
    spec = {
        "name": name,
        "scenario_spec": {"class_name": class_name, "args": args},
        "adapter_spec": adapter,
        "metric_specs": [],
        "groups": list(groups),
    }
    folder = suite / name.replace("/", "_")
    write_json(folder / "run_spec.json", spec)
    if stats is not None:
        write_json(folder / "stats.json", stats)
    return folder


def answer(identifier, score, *, text=None, trial=0, perturbation=None, split="test", **data):
    """One scored request, for ``write_answers``. A ``score`` of None leaves its stat out."""
    instance = {
        "id": identifier,
        "input": {"text": f"Question {identifier}?" if text is None else text},
        "references": [],
        "split": split,
        "perturbation": perturbation,
        "data": data or None,
    }
    return instance, trial, score


def write_answers(suite, name, answers, **spec):
    """A run with a state and per-instance stats, whose metric is called `score`."""
    scores = [score for *_, score in answers if score is not None]
    folder = write_run(suite, name, [stat("score", *scores)], **spec)
    adapter = json.loads((folder / "run_spec.json").read_text())["adapter_spec"]
    states, entries = [], []
    for instance, trial, score in answers:
        request = {"model": adapter["model"], "prompt": instance["input"]["text"]}
        counts = {"num_train_instances": 0, "prompt_truncated": False, "train_trial_index": trial}
        states.append({"instance": instance, "request": request} | counts)
        place = {key: instance[key] for key in ("split", "perturbation")}
        stats = [] if score is None else [stat("score", score, **place)]
        key = {"instance_id": instance["id"], "perturbation": instance["perturbation"]}
        entries.append(key | {"train_trial_index": trial, "stats": stats})
    write_json(folder / "scenario_state.json", {"adapter_spec": adapter, "request_states": states})
    write_json(folder / "per_instance_stats.json", entries)
    return folder


# Some are in HELM's registry, and HELM hides the calibration of the last two.
MODELS = [
    *("lab/one", "lab/two", "openai/gpt-4-0613", "openai/davinci"),
    *("meta/llama-2-7b", "anthropic/stanford-online-all-v4-s3"),
]
_DIRECTIONS = {
    "exact_match": False,
    "quasi_exact_match": False,
    "f1": False,
    "ece_10_bin": True,
    "runtime": True,
    "length": None,
}
_SCENARIOS = [
    ("x.MMLUScenario", {"subject": "bee_keeping"}),
    ("x.MMLUScenario", {"subject": "law"}),
    ("x.RAFTScenario", {"subset": "a/b c"}),
    (QUIZ, {}),
    (QUIZ, {"task": "all", "levels": [1, 2]}),
    (QUIZ, {"task": 3}),
]
_LEAVES = ["quiz", "exam", "babi_qa", "essay"]


def random_schema(rng):
    """Each choice here is a branch of helm-summarize."""

    def metrics(name, *names, split="${main_split}", perturbation_name=None, **settings):
        matchers = [
            {"name": metric, "split": split, "perturbation_name": perturbation_name}
            for metric in names
        ]
        return {"name": name, "metrics": matchers} | settings

    def some(names, least=1):
        return rng.sample(names, rng.randint(least, len(names)))

    def keys_shown():
        extra = some(["method", "instructions", "max_train_instances"], 0)
        keys = rng.choice([["model"], ["model_deployment"], ["model_deployment", "model"]])
        return {"adapter_keys_shown": keys + extra} if rng.random() < 0.5 else {}

    strategies = rng.choice([None, [], ["mean"], ["win_rate", "mean"], ["mean", "win_rate"]])
    metric_groups = [
        metrics("accuracy", "${main_name}", aggregation_strategies=strategies),
        metrics("robustness", "${main_name}", perturbation_name="robustness"),
        metrics("robustness_detailed", "${main_name}", "f1", perturbation_name="typos"),
        metrics("costs", "runtime", "ece_10_bin", "undefined", "length"),
        metrics("sizes", "length", split="__all__", hide_win_rates=rng.choice([True, False, None])),
        metrics("nothing", "undefined", hide_win_rates=rng.choice([True, False])),
    ]
    metric_groups[3]["metrics"][0]["sub_split"] = "easy"
    names = [group["name"] for group in metric_groups]
    leaves = [
        {
            "name": name,
            "metric_groups": ["accuracy", *some(names[1:], 0)],
            "sub_splits": rng.choice([None, ["easy", "hard"]]),
            "environment": {
                "main_name": rng.choice(["exact_match", "quasi_exact_match", "f1"]),
                "main_split": rng.choice(["test", "valid"]),
            },
        }
        | keys_shown()
        for name in _LEAVES
    ]
    others = [
        {"name": "retired", "visibility": "no_groups"},
        {"name": "without_runs", "metric_groups": ["sizes"]},
    ]
    parents = [
        {
            "name": "core",
            "subgroups": some(_LEAVES),
            "subgroup_metric_groups_hidden": some(names[1:], 0),
        },
        {"name": "everything", "subgroups": ["core", *some(_LEAVES)]} | keys_shown(),
        {
            "name": "chosen",
            "subgroups": some(_LEAVES),
            "metric_groups": ["robustness_detailed", "sizes"],
        },
        {"name": "sheets", "subgroups": some(_LEAVES), "subgroup_display_mode": "by_group"},
        {
            "name": "ablation",
            "subgroups": some(_LEAVES),
            "visibility": "this_group_only",
            "subgroup_display_mode": rng.choice(["by_group", "by_metric"]),
        }
        | keys_shown(),
    ]
    # `chosen` has columns of its own, whose variables it must define.
    parents[2]["environment"] = {"main_name": "f1", "main_split": "test"}
    return {
        "metrics": [{"name": name, "lower_is_better": low} for name, low in _DIRECTIONS.items()],
        "perturbations": [{"name": "robustness"}, {"name": "typos", "display_name": "Typos"}],
        "metric_groups": metric_groups,
        "run_groups": (parents if rng.random() < 0.85 else []) + leaves + others,
    }


def random_stats(rng):
    def values():
        # Few distinct values give ties, and tenths make the order of additions matter.
        return rng.choices([0, 0.1, 0.7, 1], k=rng.choice([0, 1, 1, 1, 2, 3]))

    kinds = [None, perturbed("robustness"), perturbed("typos", prob=0.1)]
    kinds.append(perturbed("typos", "perturbed", prob=0.1))
    return [
        stat(name, *values(), split=split, sub_split=sub_split, perturbation=perturbation)
        for name in _DIRECTIONS
        if rng.random() < 0.85
        for split in (["valid"] if name == "length" else ["test", "valid"])
        for sub_split in rng.choice([[None], ["easy", "hard"], ["easy", "hard", "odd"]])
        for perturbation in kinds
    ]


def write_random_suite(suite, seed, runs=30):
    """Returns the path of its schema."""
    rng = random.Random(seed)
    for index in range(runs):
        class_name, args = scenario = rng.choice(_SCENARIOS)
        model = rng.choice(MODELS)
        groups = rng.sample(_LEAVES, rng.choice([1, 1, 2]))
        groups += rng.choice([[], [], ["sheets"], ["ablation"], ["retired"], ["unheard_of"]])
        rng.shuffle(groups)
        write_run(
            suite,
            f"{groups[0]}:task={args.get('task')},model={model},n={index}",
            random_stats(rng) if rng.random() < 0.95 else None,
            model,
            groups,
            scenario,
            model_deployment=model.replace("meta/", "together/") if index % 7 else f"lab/{model}",
            method=rng.choice(["generation", "generation", "multiple_choice_joint"]),
            instructions=f"On {args.get('subject', class_name).replace('_', ' ')}:",
            max_train_instances=rng.choice([0, 5, 5]),
        )
    return write_json(suite.parent / f"{suite.name}-schema.json", random_schema(rng))


def write_suite_for(suite, schema, models, seed=0, groups=None):
    """A run for each model in each group of ``schema`` that has metrics, with all their stats."""
    rng = random.Random(seed)
    metric_groups = {group["name"]: group["metrics"] for group in schema["metric_groups"]}
    leaves = [group for group in schema["run_groups"] if group.get("metric_groups")]
    for group in rng.sample(leaves, min(groups or len(leaves), len(leaves))):
        variables = {f"${{{key}}}": value for key, value in group.get("environment", {}).items()}
        names = {
            tuple(
                variables.get(m.get(key), m.get(key))
                for key in ("name", "split", "perturbation_name")
            )
            for name in group["metric_groups"]
            for m in metric_groups.get(name, ())
        }
        for model in models:
            stats = [
                stat(
                    name, round(rng.random(), 1), split=split, perturbation=kind and perturbed(kind)
                )
                for name, split, kind in sorted(names, key=str)
            ]
            write_run(
                suite, f"{group['name']}:task=all,model={model}", stats, model, [group["name"]]
            )


def numbers(groups, in_order=False):
    """Everything of the tables but the labels of their rows. As text, so that NaN equals NaN."""

    def of_table(table):
        header = [(cell["value"], cell.get("lower_is_better")) for cell in table["header"]]
        rows = [repr([cell.get("value") for cell in row[1:]]) for row in table["rows"]]
        return table["name"], header, rows if in_order else Counter(rows)

    return {name: list(map(of_table, tables)) for name, tables in groups.items()}
