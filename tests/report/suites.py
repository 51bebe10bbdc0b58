"""Invented suites for the report page: a quiz, a study with gaps, long texts and awkward texts."""

import random
from itertools import product

from tests.scores.suites import stat, write_json, write_run

HINTS = "lab.adapters.HintAdapter"
# Each is a model, its adapter's settings, and how often it knows an easy answer.
CONTESTANTS = [
    ("example/heron-70b", {"method": HINTS, "args": {"hints": 2}}, 0.96),
    ("example/heron-70b", {}, 0.9),
    ("example/plover-13b", {"method": HINTS, "args": {"hints": 2}}, 0.8),
    ("example/plover-13b", {}, 0.66),
    ("example/wren-1b", {}, 0.42),
]
PORTS = ["Aster Bay", "Brinemouth", "Cormorant Key", "Dunlin Quay", "Eider Sound", "Fulmar Point"]
DIFFICULTIES = {"easy": 1.0, "medium": 0.85, "hard": 0.6}


def request_state(instance, prompt, answer, **others):
    """``answer`` is the completion's text, or else the fields of a failed result."""
    result = {"success": True, "embedding": [], "completions": [], "cached": False}
    if isinstance(answer, str):
        tokens = [{"text": "a token", "logprob": -0.5}]
        ending = {"finish_reason": {"reason": "stop"}}
        result["completions"] = [{"text": answer, "logprob": -0.5, "tokens": tokens} | ending]
    else:
        result |= answer
    counts = {"train_trial_index": 0, "num_train_instances": 0, "prompt_truncated": False}
    request = prompt if isinstance(prompt, dict) else {"prompt": prompt}
    return {"instance": instance, "request": request, "result": result} | counts | others


def write_scored_run(suite, name, scored, **spec):
    """``scored`` lists each request state with its scores by metric."""
    by_name, entries = {}, []
    for state, scores in scored:
        instance = state["instance"]
        place = {key: instance.get(key) for key in ("split", "perturbation")}
        for metric, score in scores.items():
            by_name.setdefault((metric, repr(place)), (place, []))[1].append(score)
        stats = [stat(metric, score, **place) for metric, score in scores.items()]
        key = {"instance_id": instance["id"], "perturbation": place["perturbation"]}
        entries.append(key | {"train_trial_index": state["train_trial_index"], "stats": stats})
    stats = [
        stat(metric, sum(scores) / len(scores), **place)
        for (metric, _), (place, scores) in by_name.items()
    ]
    folder = write_run(suite, name, stats, **spec)
    adapter = {key: value for key, value in spec.items() if key not in ("groups", "scenario")}
    states = {"adapter_spec": adapter, "request_states": [state for state, _ in scored]}
    write_json(folder / "scenario_state.json", states)
    write_json(folder / "per_instance_stats.json", entries)
    return folder


def _question(task, number):
    rng = random.Random(f"{task} {number}")
    port, first, second = rng.choice(PORTS), rng.randrange(5, 12), rng.randrange(2, 9)
    text = {
        "timetables": f"The ferry leaves {port} at {first}:00 and sails for {second} hours. "
        "At what hour does it arrive?",
        "cargo": f"A barge at {port} holds {first} crates, and {second} more are loaded. "
        "How many crates does it carry?",
    }[task]
    data = {"difficulty": rng.choice(list(DIFFICULTIES)), "route": {"port": port}}
    references = [
        {"output": {"text": str(first + second)}, "tags": ["correct"]},
        {"output": {"text": str(first - second)}, "tags": []},
    ]
    asked = {"id": f"id{number}", "input": {"text": text}, "references": references}
    return asked | {"split": "test", "data": data}


def write_quiz(suite, instances=60):
    """Five contestants on two tasks. Returns the path of a schema for them."""
    for task in ("timetables", "cargo"):
        for place, (model, adapter, skill) in enumerate(CONTESTANTS):
            rng, scored = random.Random(f"{task} {place}"), []
            for number in range(instances):
                instance = _question(task, number)
                knows = rng.random() < skill * DIFFICULTIES[instance["data"]["difficulty"]]
                answer = instance["references"][not knows]["output"]["text"]
                hint = "Add the two numbers. " if adapter else ""
                prompt = f"{hint}Answer briefly.\n\nQuestion: {instance['input']['text']}\nAnswer:"
                scores = {"exact_match": float(knows), "f1_score": (knows + rng.random()) / 2}
                state = request_state(instance, prompt, f"The answer is {answer}.")
                scored.append((state, scores | {"num_prompt_tokens": len(prompt) // 4}))
            name = f"{task}:model={model}" + (",adapter=hints" if adapter else "")
            where = {"groups": [task], "scenario": (task, {})}
            write_scored_run(suite, name, scored, model=model, **where, **adapter)
    main = {"main_name": "exact_match", "main_split": "test"}
    accuracy = [{"name": "${main_name}", "split": "${main_split}"}]
    schema = {
        "metrics": [{"name": "exact_match", "display_name": "EM", "lower_is_better": False}],
        "metric_groups": [{"name": "accuracy", "display_name": "Accuracy", "metrics": accuracy}],
        "run_groups": [
            {"name": task, "display_name": task.title(), "metric_groups": ["accuracy"]}
            | {"environment": main}
            for task in ("timetables", "cargo")
        ],
    }
    return write_json(suite.parent / f"{suite.name}-schema.json", schema)


TYPOS = {"name": "typos", "robustness": True, "computed_on": "perturbed", "prob": 0.1}
TIDES, KNOTS, SKY = (f"harbour_pilot_exam:subject={name}" for name in ("tides", "knots", "sky"))
RATE_LIMIT = "RateLimitError: 429"


def _study_answers(subject, model):
    """Twelve questions in two trials, of which two are for validation and three have a typo."""
    rng, metric = random.Random(f"{subject} {model}"), "f1_score" if subject == "sky" else "score"
    for trial, number, typos in product((0, 1), range(12), (None, TYPOS)):
        if typos and number % 4:
            continue
        key = "Brest" if (model, number) == ("lab/c", 5) else "Lyon"
        instance = {
            "id": f"id{number}",
            "input": {"text": f"Question {number} on {subject}{'~' if typos else ''}:\nwhere to?"},
            "references": [{"output": {"text": f"{key} quay {number}"}, "tags": ["correct"]}],
            "split": "valid" if number > 9 else "test",
            "data": {"deck": number % 3, "watch": f"w{number // 2}"},
        }
        instance["data"] |= {"depth": 1.5} if number % 2 else {}
        instance |= {"perturbation": typos} if typos else {}
        has_failed = (model, number) in (("lab/a", 1), ("lab/b", 2))
        skill = 1 if number in (1, 2) else {"lab/a": 0.8}.get(model, 0.5)
        is_right = not has_failed and rng.random() < skill
        answer = {"success": False, "error": RATE_LIMIT} if has_failed else "AB"[not is_right]
        others = {"train_trial_index": trial, "output_mapping": {"A": "North", "B": "South"}}
        state = request_state(instance, instance["input"]["text"], answer, **others)
        state["annotations"] = {"judge": {"remark": f"seaworthy {number}"}}
        is_unscored = (model, number) == ("lab/b", 7)
        yield state, {} if is_unscored else {metric: float(is_right)}


def write_study(suite):
    """Three models on three tasks, with trials, perturbations, failures and missing files.

    On knots, lab/c lacks its per-instance scores. On tides, it lacks its requests. The sky has
    a metric of its own, and no run of lab/b.
    """
    for subject, model in product(("tides", "knots", "sky"), ("lab/a", "lab/b", "lab/c")):
        if (subject, model) != ("sky", "lab/b"):
            scenario = "harbour_pilot_exam", {"subject": subject}
            name, scored = f"{subject}-{model[-1]}", list(_study_answers(subject, model))
            write_scored_run(suite, name, scored, model=model, scenario=scenario)
    (suite / "knots-c" / "per_instance_stats.json").unlink()
    (suite / "tides-c" / "scenario_state.json").unlink()


def write_judged(suite):
    """Two runs with inputs of 6,000 characters, and a judge that keeps its whole prompt."""
    words = ["tide", "berth", "keel", "mooring", "ballast", "pilot", "fathom", "cargo", "dredge"]
    for side, model in enumerate(("lab/a", "lab/b")):
        scored = []
        for number in range(4):
            log = " ".join(random.Random(number).choices(words, k=1000))
            instance = {"id": f"id{number}", "input": {"text": f"{log} The end."}, "split": "test"}
            instance["references"] = [{"output": {"text": log[:2000]}, "tags": ["correct"]}]
            answer = " ".join(random.Random(f"{side} {number}").choices(words, k=150))
            style = ("briefly", "at length")[side]
            state = request_state(instance, f"{log} The end. Summarize {style}.", answer)
            verdict = {"verdict": ("poor", "good")[side], "score": side}
            state["annotations"] = {"judge": {"prompt": f"Judge: {log} {answer}"} | verdict}
            scored.append((state, {"score": float(side)}))
        write_scored_run(suite, model[-1], scored, model=model)


MARKUP = (
    "</script><script>window.hacked=1</script><img src=x onerror=window.hacked=1>"
    '<a href="javascript:window.hacked=1">$title &amp; <!--'
)
AWKWARD_DATA = {
    "blank": "",
    "spaces": "  two  and   three ",
    "lines": "one\ntwo\n",
    "arabic": "متى تغادر العبّارة؟ (الساعة 7)",
    "hebrew": "מתי המעבורת יוצאת?",
    "georgian": "გემთმშენებლობისათვისაცკიგამოუსადეგარი" * 3,
    "japanese": "フェリーは何時に出ますか。",
    "unseen": "a\u200bb\u202ec\x00d\r\ne\ud800",
    "number": 7,
    "digits": "7",
    "float": 1.0,
    "large": 2**70,
    "nested": {"a.b": [1, {"c": "deep"}], "none": []},
    "__proto__": {"constructor": "x"},
    MARKUP: MARKUP,
}
FORMULAS = [
    "=1+1",
    "+1",
    "-1",
    "-1+1",
    " -5 ",
    "\n\nParis",
    "@SUM(A1)",
    "\t=1",
    " =1",
    "'=1",
    '"; =1',
    "plain",
]


def write_awkward(suite):
    """Two runs whose every text is a trap. The second has other answers and one other prompt."""

    def instance(number, text, **others):
        references = [{"output": {"text": MARKUP}, "tags": ["correct", MARKUP]}]
        asked = {"id": f"id{number}", "input": {"text": text}, "references": references}
        return asked | {"split": "test", "data": {"kind": MARKUP}} | others

    for side, model in enumerate((f"lab/{MARKUP}", "lab/second")):
        first = instance(0, AWKWARD_DATA["arabic"], data=AWKWARD_DATA, harbour={"depth": 4.5})
        first["extra_data"] = {"checked": True, "by": None}
        answered = request_state(first, MARKUP, ["تغادر في السابعة", "تغادر في الثامنة"][side])
        answered["result"]["completions"][0]["thinking"] = {"text": "First, read the timetable."}
        answered["annotations"] = {"judge": {"verdict": MARKUP, "score": 0.5}}
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": MARKUP}]
        failure = {"success": False, "error": f"Timed out {MARKUP}"}
        prompt = ["Answer in one word: where?", "Answer in many words: where?"][side]
        scored = [
            (answered, float(side)),
            (request_state(instance(1, MARKUP), {"messages": messages}, MARKUP), 1.0),
            (request_state(instance(2, ""), "", failure), 0.0),
            (request_state(instance(3, "Where?"), prompt, ""), float(1 - side)),
            (request_state(instance(3, "Whree?", perturbation=TYPOS), "Whree?", "Here"), 0.0),
            (request_state(instance(4, "Long. " * 900, split="valid"), "Line\n" * 99, "No"), 0.0),
            *(
                (request_state(instance(5 + number, text), text, text), 1.0)
                for number, text in enumerate(FORMULAS)
            ),
        ]
        scored = [(state, {"exact_match": score}) for state, score in scored]
        args = {"note": MARKUP, "side": side}
        write_scored_run(suite, f"odd:side={side}", scored, model=model, method=HINTS, args=args)
