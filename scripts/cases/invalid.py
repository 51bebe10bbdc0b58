"""Documents that a reader must refuse. Each is a valid one with a single fault."""

import json
import math
from collections.abc import Iterator
from typing import Any

from compat.paths import ABSENT
from scripts.cases.drafts import Recipe
from scripts.cases.proposals import CLASS_NAME
from scripts.cases.sweeps import SPEC, STATE, STATS, small

_RECORD = "request_states.0"
_INSTANCE = f"{_RECORD}.instance"
_DATA = f"{_INSTANCE}.data"
_ONLY = "data holds only strings and finite numbers"

# By file: the name, the place, the wrong value, and why it matters.
_FAULTS: dict[str, list[tuple[str, str, Any, str]]] = {
    STATE: [
        ("data-boolean", _DATA, {"a": True}, f"{_ONLY}, and true is not the number 1."),
        ("data-null", _DATA, {"a": None}, f"{_ONLY}, so null is refused."),
        ("data-nan", _DATA, {"a": math.nan}, f"{_ONLY}, so NaN is refused."),
        ("data-infinity", _DATA, {"a": math.inf}, f"{_ONLY}, so Infinity is refused."),
        ("data-deep", _DATA, {"a": [1, {"b": [False]}]}, f"{_ONLY}, at any depth."),
        ("data-list", _DATA, [["a", 1]], "data is an object, and a list of pairs is not one."),
        ("data-text", _DATA, '{"a": 1}', "Unlike args, data has no spelling as JSON text."),
        ("extra-data-list", f"{_INSTANCE}.extra_data", [1], "extra_data is an object."),
        ("number-for-text", f"{_RECORD}.request.prompt", 5, 'A reader must not turn 5 into "5".'),
        (
            "object-for-text",
            f"{_INSTANCE}.input.text",
            {"a": 1},
            "An object's printed form is not a text.",
        ),
        (
            "number-for-input",
            f"{_INSTANCE}.input",
            5,
            "An input is an object, or in 0.1.0 a string.",
        ),
        (
            "text-for-boolean",
            f"{_RECORD}.result.success",
            "false",
            'Converted, "false" becomes true.',
        ),
        ("number-for-boolean", f"{_RECORD}.prompt_truncated", 1, "1 is not true."),
        ("null-for-boolean", f"{_RECORD}.result.cached", None, "Converted, null becomes false."),
        (
            "text-for-list",
            f"{_INSTANCE}.references.0.tags",
            "correct",
            "Converted, a string becomes a list of its letters.",
        ),
        (
            "object-for-list",
            "request_states",
            {},
            "Converted, an object becomes a list of its keys.",
        ),
        ("fraction-for-id", f"{_INSTANCE}.id", 1.5, "An id is a string or a whole number."),
        ("no-instance", _INSTANCE, ABSENT, "A request without its instance cannot be scored."),
        (
            "no-references",
            f"{_INSTANCE}.references",
            ABSENT,
            "Absent references are not an empty list.",
        ),
        (
            "no-request-states",
            "request_states",
            ABSENT,
            "A state that lost its records is not an empty run.",
        ),
        ("null-record", _RECORD, None, "A record that is null must not be skipped in silence."),
        (
            "text-for-logprob",
            f"{_RECORD}.result.completions.0.tokens.0.logprob",
            "-0.5",
            "Types are checked down to each token.",
        ),
        (
            "perturbation-parameter",
            f"{_INSTANCE}.perturbation",
            {"name": "typos", "prob": "high"},
            "The parameters of a known perturbation have types.",
        ),
        (
            "perturbation-without-name",
            f"{_INSTANCE}.perturbation",
            {"prob": 0.5},
            "Only the name says what a perturbation is.",
        ),
    ],
    SPEC: [
        ("text-for-integer", "adapter_spec.max_tokens", "5", 'A reader must not turn "5" into 5.'),
        ("fraction-for-integer", "adapter_spec.num_outputs", 1.9, "Converted, 1.9 becomes 1."),
        (
            "boolean-for-integer",
            "adapter_spec.num_train_trials",
            True,
            "Python takes true for 1, but JSON does not.",
        ),
        (
            "number-in-text-list",
            "adapter_spec.stop_sequences",
            ["\n", 5],
            "Every item of a list has the list's type.",
        ),
        (
            "number-for-method",
            "adapter_spec.method",
            5,
            "method is the name of a method or of a class.",
        ),
        ("args-list", "adapter_spec.args", [1], "args is an object, or the JSON text of one."),
        (
            "args-broken-text",
            "adapter_spec.args",
            "{budget: 60}",
            "args as text must be valid JSON.",
        ),
        ("args-text-of-list", "adapter_spec.args", "[1]", "args as text must spell an object."),
        (
            "class-name-contradicts",
            "adapter_spec.class_name",
            CLASS_NAME,
            "With a class_name that differs from method, the adapter is not known.",
        ),
        (
            "custom-spec-contradicts",
            "adapter_spec.custom_adapter_spec",
            {"class_name": CLASS_NAME, "args": {}},
            "With a custom_adapter_spec that differs from method, the adapter is not known.",
        ),
        ("no-name", "name", ABSENT, "A run is known by its name."),
        ("list-for-object", "", [], "run_spec.json holds one object."),
    ],
    STATS: [
        (
            "text-for-float",
            "0.mean",
            "0.5",
            "A score in quotes is a sign of a file edited by hand.",
        ),
        ("boolean-for-float", "0.sum", True, "true is not the score 1.0."),
        (
            "text-for-stat-name",
            "0.name",
            "exact_match",
            "A stat's name is an object that also holds its split.",
        ),
        ("object-for-stats", "", {}, "stats.json holds a list."),
    ],
    "per_instance_stats.json": [
        (
            "no-instance-id",
            "0.instance_id",
            ABSENT,
            "A score without an id belongs to no instance.",
        ),
    ],
    "instances.json": [
        ("data-in-instances", "0.data", {"a": [None]}, f"{_ONLY}, in every file."),
    ],
    "display_predictions.json": [
        ("text-for-score", "0.stats", {"exact_match": "1"}, "The values of a mapping have a type."),
    ],
}


def recipes() -> Iterator[Recipe]:
    for file_name, faults in _FAULTS.items():
        for name, path, value, why in faults:
            yield small(file_name).put(path, value).case(f"invalid/{name}", why)
    yield small(STATS).case(
        "invalid/repeated-key",
        "Most parsers keep only the last value of a repeated key, and so lose one.",
        spell=lambda stats: json.dumps(stats, indent=2).replace('"count"', '"count": 1, "count"'),
    )
