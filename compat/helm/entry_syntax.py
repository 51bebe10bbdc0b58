"""How the values of args and of ``from_file`` are spelt, in a run entry and in a run's name.

HELM splits an entry at every comma and turns ``007`` into 7, so these values are read here.
"""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from compat.errors import CompatError, in_file
from compat.naming.values import digest
from compat.values import exact_text, unique_keys

FROM_FILE = "from_file"
FILE_SCENARIO = "compat.helm.scenarios.FileScenario"

_ARGS_KEY = re.compile(r"(args\.[^=,]*)=|(args)=(?=[{@])")
_FILE_KEY = re.compile(
    r"(path|input|reference|answer|id|split|choices|numbers|json|text|ignore|decimal)="
)
# A lone comma, as in `decimal=,`, or else all up to a comma that is not in quotes.
_FILE_VALUE = re.compile(r',(?=,|\Z)|(?:"[^"]*"|[^,])*')
# Quoted text or a file's name. A bare word is one of HELM's own values.
_INSTRUCTIONS_KEY = re.compile(r'(instructions)=(?=["@])')
_DECIMAL_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ","}
_NUMBER = re.compile(r"-?(?:[0-9]+(\.[0-9]*)?|(\.[0-9]+))([eE][+-]?[0-9]+)?(?=[+,]|\Z)")
_LONGEST_NUMBER = 400
_WORD = re.compile(r"[^+,]*")
_CONSTANTS = {"true": True, "True": True, "false": False, "False": False, "null": None}
_DECODER = json.JSONDecoder(object_pairs_hook=unique_keys)
_QUOTING = 'to give it as text, put it in double quotes, as in "a, b"'
# A run's name is a folder, and HELM's page puts it in addresses and regular expressions unescaped.
_SAFE = re.compile(r"[A-Za-z0-9_.-]{1,60}")
_LONGEST_HINT = 24
# File systems allow 255 bytes, and HELM may still add the entry's groups.
_LONGEST_NAME = 230


def is_from_file(run_spec: Any) -> bool:
    return bool(run_spec.scenario_spec.class_name == FILE_SCENARIO)


def answer_column(run_spec: Any) -> str | None:
    """The column of the run's answers, or None if it asks a model.

    A run of stored answers has the deployment ``from_file/MODEL``.
    """
    spec = run_spec.adapter_spec
    if is_from_file(run_spec) and spec.model_deployment.partition("/")[0] == FROM_FILE:
        return str(spec.args["answer"])
    return None


class Numeral(NamedTuple):
    """Digits without quotes, which may be meant as a number or as text such as a version."""

    text: str
    number: int | float

    @property
    def value(self) -> int | float | str:
        """The number if it prints back as it was typed, so ``3.10`` and ``007`` stay text."""
        return self.number if json.dumps(self.number) == self.text else self.text


class FileValue(NamedTuple):
    """A value written as ``@path``."""

    path: str

    def read(self) -> Any:
        """The file's text, or its value if its name ends with ``.json``."""
        text = read_text(self.path)
        if not self.path.lower().endswith(".json"):
            return text
        with in_file(self.path):
            try:
                return _DECODER.decode(text)
            except CompatError:
                raise
            except (ValueError, RecursionError) as error:
                raise CompatError(f"this file is not valid JSON: {error}") from None


def read_text(path: str) -> str:
    with in_file(path):
        try:
            return Path(path).read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise CompatError("this file is not UTF-8 text; save it as UTF-8") from None
        except ValueError as error:
            raise CompatError(f"no file can have this name: {error}") from None


def keep_args_as_text(parse: Any, description: str) -> Any:
    """Have HELM parse the rest of an entry, and leave the values of args as they were typed."""
    name, _, settings = description.partition(":")
    has_text = _ARGS_KEY.search(settings) or _INSTRUCTIONS_KEY.search(settings)
    if not (has_text or (settings and name == FROM_FILE)):
        try:
            return parse(description)
        except ValueError as error:
            raise CompatError(f"{error}, in the run entry {description}") from None
    values: dict[str, Any] = {}
    for key, text in _settings(settings, name == FROM_FILE):
        if key in values:
            raise CompatError(f"the run entry gives {key} twice; to try both, join them with +")
        values |= {key: text} if key else parse(f"{name}:{text}").args
    spec = parse(name)
    spec.args.update(values)
    return spec


def _settings(text: str, from_file: bool) -> Iterator[tuple[str | None, str]]:
    """Yield the key and value of each setting of ours, and None and the whole of each other one."""
    start = 0
    while start <= len(text):
        if found := _ARGS_KEY.match(text, start) or _INSTRUCTIONS_KEY.match(text, start):
            key = found[1] or found[2]
            _, end = _read_values(key, text, found.end())
            yield key, text[found.end() : end]
        elif from_file and (found := _FILE_KEY.match(text, start)):
            end = next(_FILE_VALUE.finditer(text, found.end())).end()
            yield found[1], text[found.end() : end]
        else:
            end = (text + ",").index(",", start)
            if "=" not in text[start:end]:
                raise CompatError(
                    f"expected key=value in the run entry, found {text[start:end]!r}; put a value "
                    'that has a comma in double quotes, as in args.key="a, b" or '
                    'instructions="a, b", and in a shell put the whole entry in single quotes'
                )
            yield None, text[start:end]
        start = end + 1


def read_name(given: Any) -> str:
    """A column's or a file's name. It is in double quotes if it has a comma."""
    text = str(given)
    return text[1:-1] if re.fullmatch(r'"[^"]*"', text) else text


def read_names(given: Any) -> list[str]:
    """The names that ``+`` joins. One that has a comma or a ``+`` is in double quotes."""
    return [read_name(name) for name in re.findall(r'"[^"]*"|[^+]+', str(given))]


def read_decimal_mark(given: Any) -> str:
    if (mark := _DECIMAL_MARKS.get(read_name(given))) is None:
        raise CompatError(f"decimal is {given!r}; expected decimal=point or decimal=comma")
    return mark


def read_values(key: str, text: str) -> list[Any]:
    """The values that ``text`` joins with ``+``. Some come as a ``FileValue`` or a ``Numeral``."""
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
        except ValueError as error:  # A repeated key, or a number of thousands of digits.
            raise CompatError(f"{key} cannot be read: {error}") from None
    if digits := _NUMBER.match(text, start):
        if len(digits[0]) <= _LONGEST_NUMBER:
            number = float(digits[0]) if any(digits.groups()) else int(digits[0])
            if abs(number) < math.inf:
                return Numeral(digits[0], number), digits.end()
        return digits[0], digits.end()
    word = next(_WORD.finditer(text, start))[0]
    if word in ("", "@"):
        raise CompatError(f"{key} has an empty value (a + separates values); {_QUOTING}")
    value = FileValue(word[1:]) if word.startswith("@") else _CONSTANTS.get(word, word)
    return value, start + len(word)


def value_name(value: Any, file: str | None = None) -> str:
    """The value itself where that is safe, and otherwise a hint of it and a digest."""
    text = value.replace("/", "_") if isinstance(value, str) else json.dumps(value)
    # The text "60" must not take the name of the number 60.
    if _SAFE.fullmatch(text) and type(_read_back(text)) is type(value):
        return text
    hint = re.sub(r"[^A-Za-z0-9]+", "_", PurePath(file).stem if file else text)
    return f"{hint.strip('_')[:_LONGEST_HINT]}-{digest(exact_text(value))}".lstrip("-")


def _read_back(text: str) -> Any:
    (value,) = read_values("", text)
    return value.value if isinstance(value, Numeral) else value


def key_name(key: str) -> str:
    return key if _SAFE.fullmatch(key) else value_name(key)


def extended_name(name: str, settings: list[str]) -> str:
    """Add ``key=value`` settings to a name, or as many as fit and a digest of them all."""
    start = name + ("," if ":" in name else ":")
    kept, mark = list(settings), list[str]()
    while kept and len((start + ",".join(kept + mark)).encode()) > _LONGEST_NAME:
        kept.pop()
        mark = [f"more={digest(','.join(settings))}"]
    return start + ",".join(kept + mark)
