"""The label of a value, and of the parts in which some values differ."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from compat.labels.excerpts import digest, excerpts
from compat.paths import flatten

# What a row is labelled with, such as (("method", "HintAdapter"), ("args.budget", "60")).
Label = tuple[tuple[str, str], ...]

NO_VALUE = "(none)"
_LONGEST_LABEL = 100


def value_labels(values: Iterable[Any]) -> list[str]:
    """The text for each JSON value of one column. Values that differ get texts that differ.

    Text stands as it is, unless it would look like another of the values or like none.

    >>> value_labels(["bees", 7, "7", "8", "", None])
    ['bees', '7', '"7"', '8', '""', '(none)']
    """
    listed = list(values)
    taken = {_json_text(each) for each in listed if not isinstance(each, str)} | {NO_VALUE, ""}

    def label(value: Any) -> str:
        if not isinstance(value, str):
            return NO_VALUE if value is None else _json_text(value)
        is_plain = value not in taken and value == value.strip() and not value.startswith('"')
        return value if is_plain and value.isprintable() else _json_text(value)

    return list(map(label, listed))


def _json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def number_text(value: float | None, sign: str = "") -> str:
    """Three decimals as on HELM's pages, or three digits for a number that would round to 0."""
    if value is None:
        return "-"
    return format(value, f"{sign}.3g" if 0 < abs(value) < 0.001 else f"{sign}.3f")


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
    for position, each in enumerate(settings):
        for path, leaf in flatten(each).items():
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
    """The paths, shortest values first, that part objects which no earlier path has parted."""
    kind_of: dict[int, object] = {position: 0 for found in texts.values() for position in found}
    sizes = Counter(kind_of.values())
    kept: set[str] = set()
    for path in sorted(texts, key=lambda path: max(map(len, texts[path].values()))):
        parts = Counter((kind_of[position], text) for position, text in texts[path].items())
        # The first is kept in any case, to part them from an object that has none of the paths.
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
