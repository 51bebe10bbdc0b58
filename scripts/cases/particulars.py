"""Cases about single values that real runs have."""

import json
import math
from collections.abc import Iterator

from compat.paths import ABSENT
from scripts.cases import fills
from scripts.cases.drafts import Recipe
from scripts.cases.proposals import ANY_JSON
from scripts.cases.sweeps import SPEC, STATE, STATS, full, slug, small

_RECORD = "request_states.0"
_INSTANCE = f"{_RECORD}.instance"
_COMPLETION = f"{_RECORD}.result.completions.0"


def recipes() -> Iterator[Recipe]:
    yield from _text()
    yield from _numbers()
    yield from _free_form()


def _text() -> Iterator[Recipe]:
    state = small(STATE)
    yield state.edited(fills.Fill(text=lambda n, old: f"{old} \u00e9\u6f6e\U0001f6a2\u2028")).case(
        "text/unescaped-utf-8",
        "HELM escapes all but ASCII, but a file that another tool saved holds raw UTF-8.",
        spell=lambda document: json.dumps(document, ensure_ascii=False, indent=2),
    )
    yield (
        full(STATE)
        .edited(fills.half_surrogates)
        .case(
            "text/half-surrogates", "A token or a cut-off text may end in half of a surrogate pair."
        )
    )
    rare = "".join(reversed(fills.RARE_TEXTS.values()))
    for draft in (state, small("instances.json"), small("display_predictions.json")):
        yield draft.edited(fills.Fill(text=lambda n, old: rare)).case(
            f"text/{slug(draft.file_name)}-rare-characters",
            "Terminal codes, joiners, blank lines and a tokenizer's marks are part of a text.",
        )
    yield state.put(f"{_RECORD}.request.prompt", "The tide is out.\n" * 700).case(
        "text/long-prompt", "Prompts with examples run to many thousands of characters."
    )
    long = "The tide is out. " * 125
    yield (
        state.put(f"{_INSTANCE}.input.text", long * 2)
        .put(f"{_INSTANCE}.references.0.output.text", long)
        .put("adapter_spec.instructions", long)
        .update(_COMPLETION, text=long * 2, thinking={"text": long})
        .case("text/long-answers", "Passages, answers and thinking must not be cut short.")
    )
    yield (
        small("display_predictions.json")
        .put("0.predicted_text", long * 2)
        .case("text/long-prediction", "The display file holds the whole of a long answer.")
    )
    blank = state.put(f"{_INSTANCE}.references.0.output.text", math.nan)
    yield (
        blank.put(f"{_RECORD}.output_mapping", {"A": None, "B": math.nan})
        .put(
            f"{_COMPLETION}.tokens",
            [{"text": None, "logprob": -0.25}, {"text": "a", "logprob": None}],
        )
        .case(
            "text/blank-cells",
            'An empty cell of a data set becomes NaN or null in a text field, and never "nan".',
            "numbers",
        )
    )
    media = [
        {"content_type": "audio/x-WAV", "location": f"./media/../{fills.UNICODE[2:6]} A//b.wav"}
    ]
    yield state.put(f"{_INSTANCE}.input.multimedia_content", {"media_objects": media}).case(
        "text/media-elsewhere", "A run can be read without its media, whose paths stay as they are."
    )
    records = [
        state.put(f"{_INSTANCE}.split", split).put(f"{_RECORD}.request_mode", mode).at(_RECORD)
        for split, mode in (("train", "calibration"), ("test", "original"), (" Dev ", ""))
    ]
    yield state.put("request_states", records).case(
        "text/splits-and-modes", "A scenario may have splits of its own beside HELM's three."
    )
    failed = {"success": False, "embedding": [], "completions": [], "cached": False, "error": "429"}
    refused = failed | {"completions": [{"text": "", "logprob": -0.5, "tokens": []}]}
    results = (failed, refused, ABSENT)
    records = [state.put(f"{_RECORD}.result", result).at(_RECORD) for result in results]
    yield state.put("request_states", [*records, state.at(_RECORD)]).case(
        "text/failed-requests", "A request that failed, or was never sent, is still a record."
    )
    yield state.put("request_states", []).case(
        "text/no-requests", "A run without requests is valid, and keeps its adapter spec."
    )
    yield (
        small(STATS)
        .put("", [])
        .case("text/no-stats", "A run that nothing scored has an empty list of stats.")
    )
    yield (
        small(SPEC)
        .put("name", "qa:model=simple/model1,data=a\\b")
        .case("text/run-name", "A run's name stays as it is, even one that no folder could have.")
    )


def _numbers() -> Iterator[Recipe]:
    state, stat = small(STATE), small(STATS)
    for draft in (state, small(SPEC)):
        yield draft.put("adapter_spec.temperature", 0.0).case(
            f"numbers/{slug(draft.file_name)}-greedy",
            "Most runs have a temperature of 0.0, while an absent one means 1.",
        )
    extremes = {"min": 5e-324, "max": 1.7976931348623157e308, "sum": 10**30, "mean": 1e22}
    yield stat.update("0", **extremes, variance=1e-07, stddev=0.1 + 0.2, count=2**64 + 1).case(
        "numbers/extremes", "Perplexities and their squares reach both ends of a double's range."
    )
    yield (
        state.update("adapter_spec", max_tokens=-1, max_eval_instances=-1)
        .put(f"{_COMPLETION}.logprob", -2)
        .put(f"{_INSTANCE}.references.0.num_human_answered", 3)
        .case(
            "numbers/unchecked",
            "HELM checks no range, and HEIM's references count their annotators.",
        )
    )
    tokens = [{"text": str(n), "logprob": -n - 0.5} for n in range(130)]
    many = state.put(f"{_COMPLETION}.tokens", tokens)
    yield many.put(f"{_RECORD}.result.embedding", [n + 0.5 for n in range(600)]).case(
        "numbers/long-lists", "Tokens and embeddings run to hundreds of items, and all count."
    )
    stats = [{"name": {"name": f"m{n}"}, "count": 1, "mean": n + 0.5} for n in range(130)]
    yield stat.put("", stats).case("numbers/many-stats", "A run has hundreds of stats.")
    short = state.put(f"{_RECORD}.result", ABSENT)
    records = [short.put(f"{_INSTANCE}.id", f"id{n}").at(_RECORD) for n in (*range(12), 11)]
    yield state.put("request_states", records).case(
        "numbers/many-records", "Every record is kept, even a repeated one, and id10 follows id9."
    )


def _free_form() -> Iterator[Recipe]:
    state = small(STATE)
    for name, path in (
        ("extra-data", f"{_INSTANCE}.extra_data"),
        ("annotations", f"{_RECORD}.annotations"),
    ):
        yield state.put(path, ANY_JSON).case(
            f"text/{name}", f"{path.rpartition('.')[2]} may hold any JSON.", "numbers"
        )
    yield (
        state.update("", fork=ANY_JSON)
        .update(_INSTANCE, metadata=ANY_JSON)
        .case("unknown-keys/any-json", "An unknown key may hold any JSON.", "numbers", "text")
    )
    names = ["", "a.b", "__proto__", "self", "cls", "class", "model_config", "unknown_fields", "ID"]
    odd = {name: n for n, name in enumerate(names)} | {"no": False, "none": "", "empty": []}
    yield (
        state.put(_INSTANCE, state.at(_INSTANCE) | odd)
        .put("adapter_spec", state.at("adapter_spec") | odd | {"args_text": "{}"})
        .case(
            "unknown-keys/odd-names",
            "A key is kept even if it is no identifier, or a reserved one.",
        )
    )
    yield (
        small(SPEC)
        .update("adapter_spec", width=512, guidance_scale=7.5, steps=20)
        .case(
            "unknown-keys/heim",
            "HEIM's branch put its image settings straight into the adapter spec.",
        )
    )
