"""The text that stands for a value, a number, or the settings in which some runs differ."""

import hashlib
import json
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from compat.text import visible
from compat.values import exact_text

# What a row is labelled with, such as (("method", "HintAdapter"), ("args.budget", "60")).
Label = tuple[tuple[str, str], ...]
# The leaves of a JSON object, by their paths.
Settings = Mapping[str, Any]

_NO_VALUE = "(none)"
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
    taken = {_json_text(value) for value in listed if not isinstance(value, str)} | {_NO_VALUE, ""}

    def label(value: Any) -> str:
        if not isinstance(value, str):
            return _NO_VALUE if value is None else _json_text(value)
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


class RowName(NamedTuple):
    """A model, and the settings that tell its row from the other rows of a table.

    >>> print(RowName("lab/a", (("max_tokens", "5"),)))
    lab/a [max_tokens: 5]
    """

    model: str
    label: Label = ()

    def __str__(self) -> str:
        text = ", ".join(f"{name}: {value}" for name, value in self.label)
        return f"{self.model} [{text}]" if text else self.model


def differing_paths(settings: Sequence[Settings]) -> list[str]:
    """The paths at which the objects do not all have the same value."""
    counts = Counter((path, exact_text(leaf)) for own in settings for path, leaf in own.items())
    return list(dict.fromkeys(path for (path, _), count in counts.items() if count < len(settings)))


def setting_labels(settings: Sequence[Settings]) -> list[Label]:
    """For each object, the paths and values that tell it from the others.

    A long text is cut to the words that differ. Where much differs, only enough is shown to tell
    the objects apart. If all are equal, the labels are empty.

    >>> setting_labels([{"n": 1, "args.hint": True}, {"n": 1}])
    [(('args.hint', 'true'),), (('args.hint', '(absent)'),)]
    """
    texts = {path: value_excerpts(settings, path, "") for path in differing_paths(settings)}

    def labels_of(paths: list[str]) -> list[Label]:
        absent = tuple((path, "(absent)") for path in paths[:1])
        return [
            tuple((path, texts[path][index]) for path in paths if texts[path][index]) or absent
            for index in range(len(settings))
        ]

    labels = labels_of(list(texts))
    if any(_length(label) > _LONGEST_LABEL for label in labels):
        return list(map(_shortened, labels_of(_enough_to_tell_apart(texts, len(settings)))))
    return labels


def _enough_to_tell_apart(texts: dict[str, list[str]], count: int) -> list[str]:
    """The paths, shortest values first, that tell apart objects which no earlier path does."""
    kept: set[str] = set()
    # Objects have the same number here as long as no kept path tells them apart.
    groups = [0] * count
    for path in sorted(texts, key=lambda path: max(map(len, texts[path]))):
        keys = list(zip(groups, texts[path], strict=True))
        numbers = {key: number for number, key in enumerate(keys)}
        if len(numbers) > len(set(groups)):
            kept.add(path)
            groups = [numbers[key] for key in keys]
    return [path for path in texts if path in kept]


def _length(label: Label) -> int:
    return sum(len(path) + len(text) for path, text in label)


def _shortened(label: Label) -> Label:
    if _length(label) <= _LONGEST_LABEL:
        return label
    path, text = label[0]
    return ((path, f"{text[: _LONGEST_LABEL // 2]}... #{digest(repr(label))}"),)


def value_excerpts(objects: Sequence[Settings], key: str, absent: str) -> list[str]:
    """The JSON of each object's value for ``key``, with long texts cut to where they differ."""
    short = excerpts({own[key] for own in objects if isinstance(own.get(key), str)})

    def text(value: Any) -> str:
        return _json_text(short[value] if isinstance(value, str) else value)

    return [text(own[key]) if key in own else absent for own in objects]


def excerpts(texts: set[str]) -> dict[str, str]:
    """A short form of each text. No two are the same."""
    short = {text: _excerpt(text, places or [0]) for text, places in _branch_points(texts)}
    uses = Counter(short.values())
    # Texts that repeat themselves can differ only in where the excerpt stands.
    return {
        text: f"{excerpt} #{digest(text)}" if uses[excerpt] > 1 and excerpt != text else excerpt
        for text, excerpt in short.items()
    }


def digest(text: str) -> str:
    """Eight characters that identify a text. Stored run names hold them, so they never change."""
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:8]


def _branch_points(texts: set[str]) -> Iterator[tuple[str, list[int]]]:
    """Each text, with the places where another text first differs from it."""
    pending: list[tuple[list[str], list[int]]] = [(list(texts), [])] if texts else []
    while pending:
        group, places = pending.pop()
        if len(group) == 1:
            yield group[0], places
            continue
        # The first and the last in sorted order share just the start that all share.
        place, branches = _first_difference(min(group), max(group)), defaultdict(list)
        for text in group:
            branches[text[place : place + 1]].append(text)
        pending += ((branch, [*places, place]) for branch in branches.values())


def _first_difference(one: str, other: str) -> int:
    places = range(min(len(one), len(other)))
    return bisect_left(places, True, key=lambda place: one[: place + 1] != other[: place + 1])


def _excerpt(text: str, places: list[int]) -> str:
    """The words around each of the places."""
    if len(text) <= _LONGEST_WHOLE:
        return text
    excerpt, end = "", 0
    for place in places:
        if place < end:
            continue
        start = max(end, _word_start(text, place))
        gap = "..." if start > end else ""
        end = _word_end(text, place)
        excerpt += gap + text[start:end]
    return excerpt + ("..." if end < len(text) else "")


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
