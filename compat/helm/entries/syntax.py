"""Reads the values that a run entry gives to ``args``.

HELM splits an entry at every comma and turns ``007`` into 7, so these values are read here.
"""

import json
import re
from collections.abc import Iterator
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

from compat.model.errors import CompatError, in_file
from compat.model.values import unique_keys

_ARGS_KEY = re.compile(r"(args\.[^=,]*)=|(args)=(?=[{@])")
_NUMBER = re.compile(r"-?(?:(?:0|[1-9][0-9]*)(\.[0-9]+)?|(\.[0-9]+))([eE][+-]?[0-9]+)?(?=[+,]|\Z)")
_WORD = re.compile(r"[^+,]*")
_CONSTANTS = {"true": True, "True": True, "false": False, "False": False, "null": None}
_DECODER = json.JSONDecoder(object_pairs_hook=unique_keys)
_QUOTING = 'to give it as text, put it in double quotes, as in args.key="a, b"'


class FileValue(NamedTuple):
    """A value written as ``@path``."""

    path: str

    def read(self) -> Any:
        with in_file(self.path):
            try:
                text = Path(self.path).read_text(encoding="utf-8-sig")
                return _DECODER.decode(text) if self.path.lower().endswith(".json") else text
            except UnicodeDecodeError:
                raise CompatError("this file is not UTF-8 text; save it as UTF-8") from None
            except json.JSONDecodeError as error:
                raise CompatError(f"this file is not valid JSON: {error}") from None


def keep_args_as_text(parse: Any) -> Any:
    """Have HELM parse the rest of an entry, and leave the values of args as they were typed."""

    @wraps(parse)
    def parse_object_spec(description: str) -> Any:
        name, _, settings = description.partition(":")
        if not _ARGS_KEY.search(settings):
            return parse(description)
        values: dict[str, Any] = {}
        for key, text in _settings(settings):
            if key in values:
                raise CompatError(f"the run entry gives {key} twice; to try both, join them with +")
            values |= {key: text} if key else parse(f"{name}:{text}").args
        spec = parse(name)
        spec.args.update(values)
        return spec

    return parse_object_spec


def _settings(text: str) -> Iterator[tuple[str | None, str]]:
    """Yield the key and value of each args setting, and None and the whole of each other one."""
    start = 0
    while start <= len(text):
        if found := _ARGS_KEY.match(text, start):
            key = found[1] or found[2]
            _, end = _read_values(key, text, found.end())
            yield key, text[found.end() : end]
        else:
            end = (text + ",").index(",", start)
            if "=" not in text[start:end]:
                raise CompatError(
                    f"expected key=value in the run entry, found {text[start:end]!r}; "
                    f"if it is part of an arg that has a comma: {_QUOTING}"
                )
            yield None, text[start:end]
        start = end + 1


def read_values(key: str, text: str) -> list[Any]:
    """The values that ``text`` joins with ``+``. A file comes as a ``FileValue``."""
    values, end = _read_values(key, text, 0)
    if end < len(text):
        raise CompatError(f"{key} has a comma in its value; {_QUOTING}")
    return values


def _read_values(key: str, text: str, start: int) -> tuple[list[Any], int]:
    values = []
    while True:
        value, end = _read_value(key, text, start)
        values.append(value)
        if text[end : end + 1] in ("", ","):
            return values, end
        if text[end] != "+":
            raise CompatError(f"{key} has more text after {text[start:end]}; {_QUOTING}")
        start = end + 1


def _read_value(key: str, text: str, start: int) -> tuple[Any, int]:
    if text.startswith(('"', "[", "{"), start):
        try:
            return _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise CompatError(
                f"{key} starts like JSON but is not valid JSON ({error.msg}). Put the whole run "
                f"entry in single quotes so that the shell keeps its double quotes; or, {_QUOTING}"
            ) from None
        except RecursionError:
            raise CompatError(f"{key} is nested too deeply") from None
    if number := _NUMBER.match(text, start):
        return (float if any(number.groups()) else int)(number[0]), number.end()
    (word,) = _WORD.findall(text, start)[:1]
    if word in ("", "@"):
        raise CompatError(f"{key} has an empty value (a + separates values); {_QUOTING}")
    value = FileValue(word[1:]) if word.startswith("@") else _CONSTANTS.get(word, word)
    return value, start + len(word)
