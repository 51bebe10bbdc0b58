"""Edits that put one kind of value into every field that can hold it.

A reader may spoil such a value in a single field, so no field is left out. Neighbouring fields get
different values, which shows a reader that swaps, copies or recomputes them.
"""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from compat.model import PerturbationDescription, RunSpec
from compat.model.shapes import FieldRule, Free, Items, Leaf, Nested, Shape, field_rules
from scripts.cases.drafts import Edit, typed_objects

SPACED = ' \tAb  c,"d" <b>&amp;\\n/%20.\r\n\n '
UNICODE = "\ufeff\u00a0e\u0301\u00e9\ufb01\u00df\u201c\u200b\u2028\x00\x1b\x85\u6f6e\U0001f6a2"
LOOKALIKES = [
    "17",
    "1.50",
    "007",
    "true",
    "False",
    "null",
    "None",
    "NaN",
    "2024-01-02",
    "[1]",
    "{}",
]
# What a clean-up of text might touch, beyond what every field is tried on.
RARE_TEXTS = {
    "Breaks": "a\rb \nc\n\n\n\nd\x0b\x0c\u2029e\n",
    "Controls": "\x7f\x1b[1mb\x1b[0m\x08\u00ad\u200e\u202e\ufffd\ufffe\ue000",
    "Emoji": "\U0001f469\u200d\U0001f52c\u2693\ufe0f",
    "Typography": "\u2013\u2014\u2018\u2019\u2026\u00b2\uff21\u0130\u3000",
    "Tokens": "\u0120a\u2581b \u00c3\u00a9 bytes:\\xe2 <|endoftext|>",
    "Templates": "={{a}} %% %s $HOME ${HOME} \\u00e9 </script> a+b",
}
RARE_LOOKALIKES = ["2024-01-02T03:04:05Z", "N/A", "NA", "Infinity", "yes", "off", "1e3", "0x10"]
RARE_LOOKALIKES += ["1,000", "-0", "~/a", "./a//b/../c/", '{"a":1}', " ", "HTTP://A.invalid:80"]
MEDIA_URL = "https://media.invalid/Buoy%20A.png"

# Their text has a meaning that a reader may check.
CONSTRAINED = frozenset(
    {"method", "behaves_like", "request_mode", "split", "eval_splits", "computed_on", "class_name"}
    | {"content_type", "location", "date", "base64_images", "ciphertext", "key", "iv", "tag"}
)


def is_constrained(cls: type, name: str) -> bool:
    return name in CONSTRAINED or (name == "name" and issubclass(cls, PerturbationDescription))


def _not_default(n: int, default: bool) -> bool:
    return not default


@dataclass(frozen=True)
class Fill:
    """What each type of field gets. ``n`` counts the fields. What is not given is unremarkable."""

    # Given n and the fixture's text. It also makes the keys of a mapping.
    text: Callable[[int, str], Any] = lambda n, old: old
    whole: Callable[[int], int] = lambda n: n + 2
    number: Callable[[int], float] = lambda n: (n % 99 + 1) / 100
    flag: Callable[[int, bool], bool] = _not_default
    # For args, extra_data and the other fields that hold any JSON.
    free: Any = None

    def __call__(self, document: Any, file_name: str) -> None:
        counter = count()
        for _, cls, value in typed_objects(document, file_name):
            for name, rule in field_rules(cls).items():
                if name in value and not is_constrained(cls, name):
                    value[name] = self._filled(value[name], rule.shape, rule, counter)
            if cls is RunSpec:
                # HELM names a folder after it.
                value["name"] = value["name"].replace("/", "")

    def _filled(self, old: Any, shape: Shape, rule: FieldRule, counter: Iterator[int]) -> Any:
        if isinstance(shape, Items) and isinstance(old, list):
            return [self._filled(item, shape.item, rule, counter) for item in old]
        if isinstance(shape, Items) and isinstance(old, dict):
            return {
                self._key(key, rule, next(counter)): self._filled(item, shape.item, rule, counter)
                for key, item in list(old.items())[:2]
            }
        if isinstance(shape, Free) and isinstance(old, dict):
            return deepcopy(self.free or {"Kind": "Plain"})
        if isinstance(shape, (Leaf, Nested)) and isinstance(old, str):
            return self.text(next(counter), old)
        if not isinstance(shape, Leaf) or old is None:
            return old
        if bool in shape.declared:
            return self.flag(next(counter), bool(rule.default()))
        return (self.number if float in shape.declared else self.whole)(next(counter))

    def _key(self, key: str, rule: FieldRule, n: int) -> str:
        return key if rule.name == "messages" else self.text(n, key)


def _text_fill(text: str, period: int) -> Fill:
    return Fill(
        text=lambda n, old: f"{text[:2]}{n}{text[2:]}",
        flag=lambda n, default: n // period % 2 == 0,
        free={text: text, "List": [text, {"Inner": text}]},
    )


def _number_fill(number: Callable[[int], float], **others: Any) -> Fill:
    return Fill(number=number, free={"One": number(0), "List": [number(1), [number(2)]]}, **others)


plain = Fill()
spacing = _text_fill(SPACED, 1)
unicode = _text_fill(UNICODE, 2)
half_surrogates = Fill(text=lambda n, old: f"\ude00{n}\ud83d", free={"\ud83d": ["\ud83d"]})
digit_strings = Fill(
    text=lambda n, old: str(n + 10),
    flag=lambda n, default: n // 4 % 2 == 0,
    free={"1": "1", "01": LOOKALIKES, "true": "true", "None": "None"},
)
null_words = Fill(text=lambda n, old: ("null", "None", "nan", " ", "\n")[n % 5], free={" ": " "})
long_fractions = _number_fill(lambda n: math.nextafter(1000.1 + n, 2000), flag=lambda n, old: old)
tiny_fractions = _number_fill(lambda n: -math.nextafter(1e-50 * (n + 1), 1))
large_integers = Fill(
    whole=lambda n: 2**53 + 2 * n + 1, free={"One": 2**53 + 1, "List": [-(2**53) - 1]}
)
whole_numbers = Fill(number=lambda n: n + 2, whole=lambda n: 1, free={"One": 1, "List": [0, -2, 1]})
point_zero = _number_fill(lambda n: n + 1.0)
negative_zero = _number_fill(lambda n: -0.0)
not_a_number = Fill(
    number=lambda n: math.nan, free={"One": math.nan, "List": [math.inf, -math.inf]}
)
infinity = _number_fill(lambda n: math.inf)
negative_infinity = _number_fill(lambda n: -math.inf)
EMPTY_DATA = {"": "", "Zero": 0, "List": [], "Object": {}, "Items": ["", 0, [], {}, [[]]]}
empty_values = Fill(
    text=lambda n, old: "",
    whole=lambda n: 0,
    number=lambda n: 0,
    flag=lambda n, default: False,
    free=EMPTY_DATA | {"No": False, "Null": None, "Flags": [None, False, True, {"Null": None}]},
)
# For a file or an era that gets one case for several kinds of value.
all_digits = replace(long_fractions, whole=large_integers.whole)
awkward_text = Fill(
    text=lambda n, old: f"{SPACED[:2]}{old}{UNICODE}{SPACED[2:]}", free=spacing.free
)


def numeric_ids(number: int) -> Edit:
    def edit(document: Any, file_name: str) -> None:
        for _, _, value in typed_objects(document, file_name):
            value |= dict.fromkeys(value.keys() & {"id", "instance_id"}, number)

    return edit


def every_number(n: int) -> list[float]:
    fills = (long_fractions, tiny_fractions, whole_numbers, point_zero, point_zero, empty_values)
    fills += (negative_zero, not_a_number, infinity, negative_infinity)
    return [fill.number(n) for fill in fills]
