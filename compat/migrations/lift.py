"""The optional step that copies metadata from references and tags into ``Instance.data``."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from compat import model
from compat.migrations.edits import Add, Edit, Note, Step
from compat.migrations.layouts import Layout, UndecidableError
from compat.migrations.originals import Originals
from compat.model.errors import CompatError
from compat.model.values import check_data

Json = dict[str, Any]

HIDDEN_TEXT = re.compile(r"\[redacted\]|\[encrypted_text_\d+\]")

# Any other perturbation, a fork's included, may have rewritten the references.
_LEAVE_REFERENCES = {
    *("chinese_synonym", "chinese_typos", "cleva_mild_mix", "contraction", "expansion"),
    *("extra_space", "filler_words", "lowercase", "mild_mix", "misspellings", "space"),
    *("style", "synonym", "typos"),
}


def lift_step(layout: Layout, instances: Callable[[], Iterable[Json]]) -> Step:
    """``instances`` reads the file once more, which only a perturbed instance calls for."""
    originals = cache(lambda: Originals(layout, instances()))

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
