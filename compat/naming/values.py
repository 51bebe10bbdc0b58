"""The text that stands for a value, a number, or the settings in which some runs differ."""

import hashlib
import json
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from compat.paths import flatten
from compat.text import visible

# What a row is labelled with, such as (("method", "HintAdapter"), ("args.budget", "60")).
Label = tuple[tuple[str, str], ...]

NO_VALUE = "(none)"
_LONGEST_LABEL = 100
# A longer text is cut to so many characters before and after each place where it differs.
_LONGEST_WHOLE = 40
_BEFORE, _AFTER = 12, 28


def value_labels(values: Iterable[Any]) -> list[str]:
    """The text for each JSON value of one column. Values that differ get texts that differ.

    Text stands as it is, unless it would look like another of the values or like none.

    >>> value_labels(["bees", 7, "7", "8", "", None])
    ['bees', '7', '"7"', '8', '""', '(none)']
    """
    listed = list(values)
    taken = {_json_text(value) for value in listed if not isinstance(value, str)} | {NO_VALUE, ""}

    def label(value: Any) -> str:
        if not isinstance(value, str):
            return NO_VALUE if value is None else _json_text(value)
        is_plain = value not in taken and value == value.strip() and not value.startswith('"')
        return value if is_plain and visible(value) == value else _json_text(value)

    return list(map(label, listed))


def _json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def number_text(value: float | None, sign: str = "") -> str:
    """Three decimals as on HELM's pages, or three digits for a number that would round to 0."""
    if value is None:
        return "-"
    return format(value, f"{sign}.3g" if 0 < abs(value) < 0.001 else f"{sign}.3f")


def labelled(model: str, label: Iterable[tuple[str, str]]) -> str:
    """The name of a row.

    >>> labelled("lab/a", [("max_tokens", "5")])
    'lab/a [max_tokens: 5]'
    """
    text = ", ".join(f"{name}: {value}" for name, value in label)
    return f"{model} [{text}]" if text else model


def differing_parts(settings: Sequence[Mapping[str, Any]]) -> list[Label]:
    """For each JSON object, the paths and values that tell it from the others, in linear time.

    A long text is cut to the words that differ. Where much differs, only enough is shown to tell
    the objects apart. If all are equal, the labels are empty.

    >>> differing_parts([{"args": {"n": 1, "hint": True}}, {"args": {"n": 1}}])
    [(('args.hint', 'true'),), (('args.hint', '(absent)'),)]
    """
    texts = {
        path: found
        for path, found in _texts_by_path(settings).items()
        if len(found) < len(settings) or len(set(found.values())) > 1
    }
    labels = _labels(texts, len(settings))
    if any(_length(label) > _LONGEST_LABEL for label in labels):
        labels = list(map(_shortened, _labels(_enough_to_tell_apart(texts), len(settings))))
    return labels


# For each path: the text of its value, by the position of each object that has it.
_Texts = dict[str, dict[int, str]]


def _texts_by_path(settings: Sequence[Mapping[str, Any]]) -> _Texts:
    leaves: dict[str, dict[int, Any]] = defaultdict(dict)
    for position, setting in enumerate(settings):
        for path, leaf in flatten(setting).items():
            leaves[path][position] = leaf
    texts = {}
    for path, found in leaves.items():
        short = excerpts({leaf for leaf in found.values() if isinstance(leaf, str)})
        texts[path] = {
            position: _json_text(short[leaf] if isinstance(leaf, str) else leaf)
            for position, leaf in found.items()
        }
    return texts


def _labels(texts: _Texts, count: int) -> list[Label]:
    labels: list[list[tuple[str, str]]] = [[] for _ in range(count)]
    for path, found in texts.items():
        for position, text in found.items():
            labels[position].append((path, text))
    without_any = tuple((path, "(absent)") for path in list(texts)[:1])
    return [tuple(label) or without_any for label in labels]


def _enough_to_tell_apart(texts: _Texts) -> _Texts:
    """The paths, shortest values first, that tell apart objects which no earlier path does."""
    kind_of: dict[int, object] = {position: 0 for found in texts.values() for position in found}
    sizes = Counter(kind_of.values())
    kept: set[str] = set()
    for path in sorted(texts, key=lambda path: max(map(len, texts[path].values()))):
        parts = Counter((kind_of[position], text) for position, text in texts[path].items())
        # The first is kept in any case, to tell them from an object with none of the paths.
        if not kept or any(size < sizes[kind] for (kind, _), size in parts.items()):
            kept.add(path)
            new_kinds = {part: object() for part in parts}
            for position, text in texts[path].items():
                sizes[kind_of[position]] -= 1
                kind_of[position] = new_kinds[kind_of[position], text]
                sizes[kind_of[position]] += 1
    has_one = {position for path in kept for position in texts[path]}
    # An object that has none of the kept paths would look like one that has no path at all.
    for path, found in texts.items():
        if not has_one.issuperset(found):
            kept.add(path)
            has_one.update(found)
    return {path: found for path, found in texts.items() if path in kept}


def _length(label: Label) -> int:
    return sum(len(path) + len(text) for path, text in label)


def _shortened(label: Label) -> Label:
    if _length(label) <= _LONGEST_LABEL:
        return label
    path, text = label[0]
    return ((path, f"{text[: _LONGEST_LABEL // 2]}... #{digest(repr(label))}"),)


def excerpts(texts: set[str]) -> dict[str, str]:
    """A short form of each text. No two are the same."""
    ordered = sorted(texts)
    # In sorted order, two texts depart at the earliest of the departures between them.
    steps = [_first_difference(*neighbours) for neighbours in pairwise(ordered)]
    from_earlier, from_later = _departures(steps), reversed(list(_departures(reversed(steps))))
    short = {
        text: _excerpt(text, sorted({*before, *after}) or [0])
        for text, before, after in zip(ordered, from_earlier, from_later, strict=False)
    }
    uses = Counter(short.values())
    # Texts that repeat themselves can differ only in where the excerpt stands.
    return {
        text: f"{excerpt} #{digest(text)}" if uses[excerpt] > 1 and excerpt != text else excerpt
        for text, excerpt in short.items()
    }


def digest(text: str) -> str:
    """Eight characters that identify a text. Stored run names hold them, so they never change."""
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:8]


def _departures(steps: Iterable[int]) -> Iterator[list[int]]:
    """For each text in turn, the places where the texts before it depart from it."""
    places: list[int] = []
    yield places
    for step in steps:
        places = [*places[: bisect_left(places, step)], step]
        yield places


def _excerpt(text: str, departures: list[int]) -> str:
    """The words around each place where another text first departs from this one."""
    if len(text) <= _LONGEST_WHOLE:
        return text
    excerpt, end = "", 0
    for place in departures:
        if place < end:
            continue
        start = max(end, _word_start(text, place))
        gap = "..." if start > end else ""
        end = _word_end(text, place)
        excerpt += gap + text[start:end]
    return excerpt + ("..." if end < len(text) else "")


def _first_difference(one: str, other: str) -> int:
    places = range(min(len(one), len(other)))
    return bisect_left(places, True, key=lambda place: one[: place + 1] != other[: place + 1])


def _word_start(text: str, place: int) -> int:
    if place <= _BEFORE:
        return 0
    space = text.find(" ", place - _BEFORE - 1, place)
    return place - _BEFORE if space < 0 else space + 1


def _word_end(text: str, place: int) -> int:
    if place + _AFTER >= len(text):
        return len(text)
    space = text.rfind(" ", place + 1, place + _AFTER + 1)
    return place + _AFTER if space < 0 else space
