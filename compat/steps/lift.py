"""The optional step that copies metadata from references and tags into ``Instance.data``."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from compat import model
from compat.errors import CompatError
from compat.steps.engine import Add, Edit, Json, Note, Step
from compat.steps.layouts import Layout, UndecidableError
from compat.storage.scratch import Scratch
from compat.values import check_data, identical

HIDDEN_TEXT = re.compile(r"\[redacted\]|\[encrypted_text_\d+\]")

# Any other perturbation, a fork's included, may have rewritten the references.
_LEAVE_REFERENCES = {
    *("chinese_synonym", "chinese_typos", "cleva_mild_mix", "contraction", "expansion"),
    *("extra_space", "filler_words", "lowercase", "mild_mix", "misspellings", "space"),
    *("style", "synonym", "typos"),
}
_SEVERAL_ORIGINALS = "its id belongs to several unperturbed instances"
_NO_ORIGINAL = "a perturbation may have rewritten the texts, and the original is not in the file"


def lift_step(layout: Layout, instances: Callable[[], Iterable[Json]]) -> Step:
    """``instances`` reads the file once more, which only a perturbed instance calls for."""
    originals = cache(lambda: _Originals(layout, instances()))

    def metadata(instance: Json) -> Json:
        perturbation = instance.get("perturbation")
        if not perturbation or not layout.reads_text or perturbation["name"] in _LEAVE_REFERENCES:
            return layout(instance["references"])
        return originals().metadata_for(instance)

    def edits(instance: Json) -> Iterator[Edit]:
        try:
            found = metadata(instance)
        except UndecidableError as error:
            yield Note(("data",), f"not lifted: {error}")
            return
        data = {key: value for key, value in found.items() if _usable(value)}
        for key in sorted(found.keys() - data.keys()):
            yield Note(("data", key), "not lifted: the value is redacted, encrypted or absent")
        existing = instance.get("data")
        if existing is None and data:
            yield Add(("data",), data)
        elif existing is not None and any(existing.get(key) != data[key] for key in data):
            yield Note(("data",), "not lifted: the instance already has other data")

    return Step("lift-data", model.Instance, edits)


def _usable(value: Any) -> bool:
    try:
        check_data({"value": value})
    except CompatError:
        return False
    return not (isinstance(value, str) and HIDDEN_TEXT.fullmatch(value))


class _Originals:
    """The metadata of unperturbed instances, for their copies. It can be most of a file."""

    def __init__(self, layout: Layout, instances: Iterable[Json]) -> None:
        self._by_id = Scratch()
        for instance in instances:
            if instance.get("id") is not None and not instance.get("perturbation"):
                self._add(_key(instance), *_metadata_or_doubt(layout, instance))

    def _add(self, key: bytes, metadata: Json | None, doubt: str | None) -> None:
        if key not in self._by_id:
            self._by_id[key] = metadata, doubt
        elif not identical(self._by_id[key][0], metadata):
            self._by_id[key] = None, doubt or _SEVERAL_ORIGINALS

    def metadata_for(self, perturbed: Json) -> Json:
        metadata, doubt = self._by_id.get(_key(perturbed), ({}, _NO_ORIGINAL))
        if doubt:
            raise UndecidableError(doubt)
        return dict(metadata)


def _metadata_or_doubt(layout: Layout, instance: Json) -> tuple[Json | None, str | None]:
    try:
        return layout(instance["references"]), None
    except UndecidableError as error:
        return None, str(error)


def _key(instance: Json) -> bytes:
    return ascii(str(instance.get("id"))).encode()
