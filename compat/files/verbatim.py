"""Carries each request's result from input to output as the text that it was read from.

Nearly all of a scenario state is its results, which hardly any step touches. Writing their
numbers anew would take a third of a migration's time.
"""

from typing import Any

import msgspec

from compat.files.documents import Part

_END_IN_HELMS_LAYOUT = "\n      }"


class _RequestState(msgspec.Struct):
    result: msgspec.Raw = msgspec.Raw()


class _Verbatim:
    def __init__(self, text: str) -> None:
        self._text = text

    def __json__(self) -> str:
        """ujson writes what this returns as it is."""
        return self._text


_find_results = msgspec.json.Decoder(list[_RequestState]).decode


def with_stored_results(stored: Part, migrated: list[Any]) -> list[Any]:
    """Put the text back wherever a result is still the very object that was parsed."""
    if not stored.text or "\r" in stored.text or not stored.text.isascii():
        return migrated
    try:
        texts = [str(each.result, "ascii") for each in _find_results(stored.text)]
    except msgspec.MsgspecError:
        return migrated  # It refuses NaN.
    return [
        {**after, "result": _Verbatim(text)}
        if text.endswith(_END_IN_HELMS_LAYOUT) and after.get("result") is before["result"]
        else after
        for before, after, text in zip(stored.value, migrated, texts, strict=True)
    ]
