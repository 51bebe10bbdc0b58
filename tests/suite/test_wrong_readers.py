"""Readers that are wrong across fields, or too lenient, each scored from text to text."""

import json
import math
import re

import pytest

from compat import AdapterSpec, Instance, Request, RequestState, Stat
from scripts.cases.drafts import typed_objects
from tests.suite.mutations import at_any_depth
from tests.suite.readers import CASES, VALID, failing, on_values


def on_each(cls, edit, having=()):
    def round_trip(text, file_name):
        document = json.loads(text)
        for found in typed_objects(document, file_name):
            if found.cls is cls and all(found.value.get(key) is not None for key in having):
                edit(found.value)
        return document

    return round_trip


def moving(cls, source, target):
    return on_each(cls, lambda value: value.update({target: value.pop(source)}), [source])


def recomputing(cls, key, compute, *having):
    return on_each(cls, lambda value: value.update({key: compute(value)}), [key, *having])


def cut_below(depth, value):
    if isinstance(value, dict):
        return {key: cut_below(depth - 1, item) for key, item in value.items() if depth}
    return [cut_below(depth - 1, item) for item in value] if isinstance(value, list) else value


def filtering(key, is_kept):
    def change(members):
        items = members.get(key)
        return members | {key: list(filter(is_kept, items))} if isinstance(items, list) else members

    return on_values(at_any_depth(dict, change))


def dropping_keys(is_dropped):
    return on_values(
        at_any_depth(dict, lambda d: {k: v for k, v in d.items() if not is_dropped(k, v)})
    )


WRONG = {
    "cuts texts at 10,000 characters": on_values(at_any_depth(str, lambda text: text[:10_000])),
    "cuts lists at 512 items": on_values(at_any_depth(list, lambda items: items[:512])),
    "cuts objects at 100 keys": on_values(
        at_any_depth(dict, lambda d: dict(list(d.items())[:100]))
    ),
    "stops 32 levels down": on_values(lambda document: cut_below(32, document)),
    "unwraps lists of one": on_values(at_any_depth(list, lambda v: v[0] if len(v) == 1 else v)),
    "keeps integers to 64 bits": on_values(
        at_any_depth(int, lambda n: float(n) if n >> 64 > 0 else n)
    ),
    "spells NaN as a string": on_values(
        at_any_depth(float, lambda x: "NaN" if math.isnan(x) else x)
    ),
    "flushes subnormals": on_values(at_any_depth(float, lambda x: 0.0 if 0 < x < 1e-308 else x)),
    "decodes as Latin-1": lambda text, file_name: text.encode().decode("latin-1"),
    "replaces half surrogates": on_values(
        at_any_depth(str, lambda text: text.encode(errors="replace").decode())
    ),
    "drops private keys": dropping_keys(lambda key, _: key.startswith("__")),
    "drops dotted keys": dropping_keys(lambda key, _: "." in key),
    "drops every null": dropping_keys(lambda _, value: value is None),
    "leaves out failed requests": filtering(
        "request_states", lambda state: (state.get("result") or {}).get("success", True)
    ),
    "leaves out requests without a result": filtering("request_states", lambda s: "result" in s),
    "keeps only correct references": filtering("references", lambda r: "correct" in r["tags"]),
    "drops empty tokens": filtering("tokens", lambda token: token.get("text")),
    "recomputes the mean": recomputing(
        Stat, "mean", lambda s: s["sum"] / (s["count"] or 1), "sum", "count"
    ),
    "swaps min and max": recomputing(Stat, "min", lambda stat: stat["max"], "max"),
    "copies model to its deployment": on_each(
        Request, lambda request: request.setdefault("model_deployment", request["model"]), ["model"]
    ),
    "takes num_trials from num_train_trials": recomputing(
        AdapterSpec, "num_trials", lambda spec: spec["num_train_trials"], "num_train_trials"
    ),
    "moves data to extra_data": moving(Instance, "data", "extra_data"),
    "moves extra_data to data": moving(Instance, "extra_data", "data"),
    "replaces a class by what it acts as": moving(AdapterSpec, "behaves_like", "method"),
    "shortens a class name": recomputing(
        AdapterSpec, "method", lambda s: s["method"].split(".")[-1]
    ),
    "writes args as text": recomputing(AdapterSpec, "args", lambda spec: json.dumps(spec["args"])),
    "writes an input as in 0.1.0": recomputing(
        Instance, "input", lambda i: i["input"]["text"] if "text" in i["input"] else i["input"]
    ),
    "forgets calibration": recomputing(RequestState, "request_mode", lambda _: "original"),
    "renames the valid split": recomputing(
        Instance, "split", lambda i: i["split"].replace("valid", "dev")
    ),
}


CLEAN_UPS = {
    "lone carriage returns": r"\r(?!\n)",
    "spaces before a line's end": r" +(?=\n)",
    "blank lines": r"(?<=\n\n)\n+",
    "the last line's end": r"\n\Z",
    "terminal codes": r"\x1b\[\d*m",
    "joiners": "\u200d",
    "direction marks": "[\u200e\u202e]",
    "replacement characters": "\ufffd",
    "special tokens": r"<\|\w+\|>",
    "time zones": r"(?<=:\d\d)Z",
}


@pytest.mark.parametrize("tag", ["data", "args", "text"])
@pytest.mark.parametrize("removed", CLEAN_UPS)
def test_a_reader_that_cleans_up_text_is_caught_under_each_tag(tag, removed):
    clean = at_any_depth(str, lambda text: re.sub(CLEAN_UPS[removed], "", text))

    assert any(failing(on_values(clean), [case for case in VALID if tag in case.tags]))


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_reader_is_caught_by_what_it_writes(name):
    def never_refusing(text, file_name):
        try:
            return WRONG[name](text, file_name)
        except (KeyError, TypeError):
            return text

    assert any(failing(never_refusing, VALID))


def test_a_reader_that_refuses_everything_passes_only_invalid():
    def refuse(text, file_name):
        raise ValueError

    assert set(failing(refuse, CASES)) == {case.id for case in VALID}
