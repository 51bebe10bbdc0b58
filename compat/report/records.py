"""What the page holds of an instance: every field of it and of its requests, by JSON path."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from compat.paths import flatten

Json = dict[str, Any]
# A leaf's text, or the parts that make it up.
Leaf = str | tuple[str, ...]
# The text that lists an object's paths and which of them hold strings, and then its leaves.
FlatObject = list[Leaf]

# Below this length, a text is not worth a number of its own.
SHORT_TEXT = 24

_MOST_SHAPES_KEPT = 1000
# Python's spelling of the values that JSON spells otherwise.
_IN_JSON = {"None": "null", "True": "true", "False": "false", "nan": "NaN"}
_IN_JSON |= {"inf": "Infinity", "-inf": "-Infinity"}
_INPUT = re.compile(r"input\.(.*\.)?(text|content|location)")
_ANSWER = re.compile(r"result\.completions\[\d+\]\.(text|multimodal_content\..*\.(text|location))")
_MEDIUM = re.compile(r".*media_objects\[\d+\]\.location")
# `data`, `extra_data` and the fields of subclasses.
_DATA = re.compile(r"(?!(input|references|split|sub_split|id|perturbation|contrast_\w+)\b).*")


class Record(NamedTuple):
    """One trial of an instance, perturbed or not. A text that the files do not give is None."""

    id: str | None
    input: str | None
    answer: str | None
    mapped_output: str | None
    # What else a search looks at: its data, and any further answers.
    searched: str
    # The instance, and then each of its request states.
    objects: list[FlatObject]
    images: list[str]


def shown_value(leaf: Any) -> tuple[str, bool]:
    """A ``Value`` of ``page/format.d.ts``. As text, 1, 1.0 and 2**70 stay what they are."""
    if isinstance(leaf, str):
        return leaf, True
    return json.dumps(leaf, ensure_ascii=False), False


class _Shape:
    """What follows from an object's paths, with the places of those leaves that a list shows."""

    def __init__(self, leaves: Json) -> None:
        self.paths = list(leaves)
        self.text = json.dumps([[path, isinstance(it, str)] for path, it in leaves.items()])
        self.place = {path: place for place, path in enumerate(leaves)}
        self.others = [place for place, it in enumerate(leaves.values()) if not isinstance(it, str)]
        known = [(place, path) for place, path in enumerate(leaves) if leaves[path] is not None]
        self.input, self.answers, self.media, self.data = (
            [place for place, path in known if pattern.fullmatch(path)]
            for pattern in (_INPUT, _ANSWER, _MEDIUM, _DATA)
        )


_shapes: dict[tuple[Any, ...], _Shape] = {}


def _flat(value: Json) -> tuple[_Shape, list[Any]]:
    """As ``flatten``, with each leaf as text. Most objects of a run share their paths, and
    spelling those out for each would take longer than reading the run."""
    outline: list[Any] = []
    leaves: list[Any] = []
    _take_apart(value, outline, leaves)
    key = *outline, *map(type, leaves)
    if (shape := _shapes.get(key)) is None:
        if len(_shapes) == _MOST_SHAPES_KEPT:
            _shapes.clear()
        shape = _shapes[key] = _Shape(flatten(value))
    for place in shape.others:
        text = repr(leaves[place])
        leaves[place] = _IN_JSON.get(text, text)
    return shape, leaves


def _take_apart(value: Any, outline: list[Any], leaves: list[Any]) -> None:
    is_object = type(value) is dict
    outline += len(leaves), tuple(value) if is_object else len(value)
    for child in value.values() if is_object else value:
        if type(child) in (dict, list) and child:
            _take_apart(child, outline, leaves)
        else:
            leaves.append(child)


def flat_object(value: Json) -> FlatObject:
    shape, leaves = _flat(value)
    return [shape.text, *leaves]


def record_of(states: Sequence[Json]) -> Record:
    """The record of one instance, from the JSON of its request states, which it uses up."""
    shape, leaves = _flat(states[0].get("instance", {}))
    asked = "\n".join(filter(None, map(leaves.__getitem__, shape.input))) if shape.input else None
    searched = [f"{shape.paths[place]}: {leaves[place]}" for place in shape.data]
    images = [leaves[place] for place in shape.media]
    identifier = leaves[shape.place["id"]] if "id" in shape.place else None
    objects: list[FlatObject] = [[shape.text, *leaves]]
    answers, mapped = [], None
    for state in states:
        state.pop("instance", None)
        shape, leaves = _flat(state)
        # The echo of a prompt is no answer.
        if shape.answers and not (state.get("request") or {}).get("echo_prompt"):
            first, *others = [leaves[place] for place in shape.answers if leaves[place]] or [""]
            answers.append(first)
            searched += others
        if mapped is None and state.get("mapped_output") is not None:
            mapped = shown_value(state["mapped_output"])[0]
        images += [leaves[place] for place in shape.media]
        # A prompt is cut at the question, so that its instructions and examples are stored once.
        place = shape.place.get("request.prompt")
        if place is not None and asked and len(asked) >= SHORT_TEXT and asked in leaves[place]:
            leaves[place] = leaves[place].rpartition(asked)
        objects.append([shape.text, *leaves])
    answer = "\n".join(answers) if answers else None
    return Record(identifier, asked, answer, mapped, "\n".join(searched), objects, images)


def without_tokens(state: Json) -> Json:
    """Take the tokens out of a request state or a call. They are most of a run's size."""
    for each in (state, *(state.get("model_calls") or ())):
        for completion in (each.get("result") or {}).get("completions") or ():
            completion.pop("tokens", None)
    return state


def long_texts(record: Record) -> Iterator[str]:
    """The texts of a record that are stored under a number."""
    for leaf in chain.from_iterable(record.objects):
        parts = [leaf] if isinstance(leaf, str) else leaf
        yield from (part for part in parts if len(part) >= SHORT_TEXT)


def texts_by_path(stored: FlatObject) -> Iterator[tuple[str, str]]:
    """The leaves of a flat object, each with its path."""
    shape, *leaves = ("".join(leaf) if isinstance(leaf, tuple) else leaf for leaf in stored)
    return ((path, text) for (path, _), text in zip(json.loads(shape), leaves, strict=True))
