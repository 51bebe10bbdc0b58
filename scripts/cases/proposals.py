"""Cases with ``Instance.data``, and with custom adapters and their ``args``."""

import json
import math
from collections.abc import Iterator
from typing import Any

from compat.model import BUILT_IN_METHODS
from scripts.cases import fills, reshaping
from scripts.cases.drafts import NEWEST, Recipe, drawn
from scripts.cases.sweeps import SPEC, STATE, ordinary, slug, small

CLASS_NAME = "my_project.adapters.Truncating"
_EXTENDED = "extended/record_questions-budget-60"


def _nested(depth: int) -> Any:
    return {"Down": [_nested(depth - 2)]} if depth else "Bottom"


_KEYS = ["a.b", "a[0]", "a/b", " ", "0", "10", "2", "Key", "key", "camelCase", "snake_case"]
_KEYS += ["_private", "__proto__", "__class__", "$ref", "data", "args", "text", "class_name"]

# What free-form values of any kind may hold: the name, the tags, why it matters, and the value.
_VALUES: list[tuple[str, tuple[str, ...], str, dict[str, Any]]] = [
    (
        "text",
        ("text",),
        "keeps its strings exactly, even those that look like numbers",
        fills.spacing.free | {"Unicode": fills.unicode.free, "Like": fills.digit_strings.free},
    ),
    (
        "numbers",
        ("numbers",),
        "keeps 1 apart from 1.0, and every digit",
        {
            "Whole": 1,
            "Float": 1.0,
            "Sum": 0.1 + 0.2,
            "Large": 2**53 + 1,
            "Negative": -7,
            "Mixed": [1, 1.0, "1", 0.0, -0.0, -1e-50, 1e22, 10**30, 0.1 + 0.2],
        },
    ),
    ("order", (), "keeps the order, repeats and nesting of its lists", reshaping.UNSORTED),
    ("empty-values", (), "keeps empty strings, lists and objects, and 0", fills.EMPTY_DATA),
    (
        "keys",
        (),
        "may have any keys, even with dots, digits or underscores",
        dict.fromkeys(_KEYS, "Value") | {"a": {"b": "Nested"}, "Map": {"0": "x", "1": "y"}},
    ),
    (
        "rare-text",
        ("text",),
        "keeps rare characters, and strings that look like dates, paths or JSON",
        fills.RARE_TEXTS | {"Like": fills.RARE_LOOKALIKES},
    ),
    ("half-surrogates", ("text",), "may hold a cut-off emoji", fills.half_surrogates.free),
    (
        "extreme-numbers",
        ("numbers",),
        "may hold any double, and whole numbers of any size",
        {
            "Doubles": [5e-324, 1.7976931348623157e308],
            "Whole": [-1, -(2**63) - 1, 2**130 + 1],
            "Both": [1, 2.5],
        },
    ),
    (
        "shapes",
        (),
        "is no table and has no schema, even where it looks like one of HELM's objects",
        {
            "Ragged": [[{"A": 1}, {"B": "b"}], [1], [1, 2]],
            "Input": {"text": "a"},
            "Instance": {"input": "a", "references": []},
            "Wide": {f"K{n}": n for n in range(110)},
            "Long": [n % 7 for n in range(1030)],
            "Names": dict.fromkeys(["a-b", "a_b", "constructor", "toJSON", "api_key"], 1),
        },
    ),
    ("depth", (), "may nest dozens of levels deep", _nested(40)),
    (
        "size",
        (),
        "has no limit on the length of a string, a list or an object",
        {"Text": "tide " * 1000, "List": list(range(300))} | {f"K{n}": n for n in range(110)},
    ),
]
_ALL_DATA = {name: value for name, _, _, value in _VALUES[:5]} | {"depth": _nested(12)}
_BEYOND_DATA = {"Yes": True, "No": False, "Null": None, "Items": [None, True, {"Null": None}]}
_BEYOND_DATA |= {"Inner": {"No": False, "List": [False]}}
ANY_JSON = _ALL_DATA | _BEYOND_DATA


def recipes() -> Iterator[Recipe]:
    yield from _data()
    yield from _args()
    yield from _adapters()


def _data() -> Iterator[Recipe]:
    state, place = small(STATE), "request_states.0.instance.data"
    record = drawn(f"{_EXTENDED}/instances.json").at("0.data")
    yield state.put(place, record).case(
        "data/nested", "A scenario's own fields reach the summarizer only through data."
    )
    for name, tags, why, value in _VALUES:
        yield state.put(place, value).case(f"data/{name}", f"Instance.data {why}.", *tags)
    with_data = [state.put(place, data).at("request_states.0") for data in ({}, {"A": 1}, {"B": 2})]
    yield state.put("request_states", [*with_data, state.at("request_states.0")]).case(
        "data/each-record", "Each record has its own data, which may be empty or absent."
    )
    yield state.update("request_states.0.instance", data={"A": 1}, extra_data={"A": None}).case(
        "data/beside-extra-data", "data and HELM's own extra_data are two fields, and stay apart."
    )
    inputs = ordinary(f"legacy/{NEWEST}/scenario_instances/ferries/input_instances.json")
    for draft in (small("instances.json"), inputs):
        records = [draft.at("0") | {"data": data} for data in (_ALL_DATA, {})]
        yield draft.put("", records).case(
            f"data/{slug(draft.file_name)}",
            f"The instances of {draft.file_name} carry their data too.",
            "numbers",
            "text",
        )
    old = small(STATE, "0.1.0").put(place, record)
    yield old.put("request_states.0.instance.perturbation", {"name": "lowercase"}).case(
        "data/old-and-perturbed", "An instance keeps its data when it is upgraded.", "legacy"
    )


def _args() -> Iterator[Recipe]:
    spec, place = small(SPEC).put("adapter_spec.method", CLASS_NAME), "adapter_spec.args"
    yield spec.put(place, {"budget": 60}).case(
        "args/object", "Two runs of one adapter may differ in nothing but its args."
    )
    for name, tags, why, value in _VALUES:
        yield spec.put(place, value).case(f"args/{name}", f"AdapterSpec.args {why}.", *tags)
    yield spec.put(place, _BEYOND_DATA).case(
        "args/booleans-and-nulls", "Unlike data, args may hold true, false and null."
    )
    yield spec.put(place, {"Limit": math.inf, "List": [math.nan, -math.inf]}).case(
        "args/not-finite", "Unlike data, args may hold NaN and the infinities.", "numbers"
    )
    yield (
        small(SPEC)
        .put(place, {})
        .case("args/empty", "Empty args are not absent args, whatever the method is.")
    )
    yield (
        drawn(f"{_EXTENDED}/{SPEC}")
        .edited(fills.plain)
        .put(place, json.dumps({"budget": 60, "a": [1.0, None]}))
        .case(
            "args/json-text", "HELM's run page needs args as JSON text, so that spelling is kept."
        )
    )
    custom = spec.at("adapter_spec") | {"args": ANY_JSON, "behaves_like": "generation"}
    suite = f"legacy/{NEWEST}/runs/v1"
    for draft, path in (
        (small(STATE), ""),
        (ordinary(f"{suite}/run_specs.json"), "0."),
        (ordinary(f"{suite}/runs.json"), "0.run_spec."),
    ):
        yield (
            draft.edited(reshaping.without_optional)
            .put(f"{path}adapter_spec", custom)
            .case(
                f"args/{slug(draft.file_name)}",
                f"The adapter spec in {draft.file_name} has its args too.",
                "numbers",
                "text",
            )
        )
    classes = small(SPEC).put("annotators", small(SPEC).at("metric_specs"))
    for path in (
        "scenario_spec",
        "metric_specs.0",
        "data_augmenter_spec.perturbation_specs.0",
        "annotators.0",
    ):
        classes = classes.put(f"{path}.args", ANY_JSON)
    yield classes.case(
        "args/of-other-classes",
        "Scenarios, metrics, perturbations and annotators have free-form args as well.",
        "numbers",
        "text",
    )


def _adapters() -> Iterator[Recipe]:
    spec, method = small(SPEC), "adapter_spec.method"
    for draft in (spec, small(STATE)):
        yield draft.update("adapter_spec", method=CLASS_NAME, behaves_like="generation").case(
            f"adapter/{slug(draft.file_name)}",
            "method may name a class that is not installed; a reader keeps it and imports nothing.",
        )
    yield spec.put(method, "Fork generation-2 ").case(
        "adapter/unknown-method", "A fork may have built-in methods that HELM lacks."
    )
    specs = ordinary(f"legacy/{NEWEST}/runs/v1/run_specs.json").edited(reshaping.absent_objects)
    records = [specs.put(f"0.{method}", name).at("0") for name in sorted(BUILT_IN_METHODS)]
    yield specs.put("", records).case(
        "adapter/built-in-methods", "The method says how a run's requests are to be understood."
    )
    for name, why in (
        ("class-name", "A fork may name the class under class_name, which may move to method."),
        ("custom-spec", "A fork's custom_adapter_spec may move to method and args."),
    ):
        yield drawn(f"edge/{name}/{SPEC}").edited(fills.plain).case(f"adapter/{name}", why)
