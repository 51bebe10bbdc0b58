"""What the reader of a snapshot would do with a file as it is stored.

Whole numbers that it turns into floats are not reported: nearly every file has them.
"""

import math
from collections.abc import Iterator
from typing import Any

from compat.model.findings import Finding
from compat.paths import Keys, grouped_path, walk
from compat.schemas.objects import Gathered, MistypedAtPath, ObjectsAtPath
from compat.schemas.snapshot import PERTURBATION, Snapshot

_MISSING_MEDIA = "the reader requires this media file, so it must exist where HELM runs"
_JSON_NAMES = {
    "None": "null",
    "NoneType": "null",
    "bool": "true or false",
    "class": "an object",
    "dict": "an object",
    "float": "a number",
    "int": "a whole number",
    "list": "a list",
    "str": "a string",
}

# The kind of a warning, the key that it concerns, its message, and how many values.
_Warning = tuple[str, str | None, str, int]


def reads(snapshot: Snapshot, file: str) -> bool:
    return file in snapshot.files and snapshot.files[file].reader is not None


def predict(snapshot: Snapshot, file: str, found: Gathered) -> Iterator[Finding]:
    """The kinds are "crash", "drop", "change", "misread" and "page"."""
    if not reads(snapshot, file):
        return
    if isinstance(found, MistypedAtPath):
        yield _mistyped(found, converts=snapshot.files[file].reader != "dacite")
        return
    for kind, key, message, count in (
        *_declared(snapshot, file, found),
        *_beyond_types(snapshot, file, found),
    ):
        if count:
            keys = found.keys if key is None else (*found.keys, key)
            yield Finding(kind, grouped_path(keys), message, count)


def is_sure_crash(prediction: Finding) -> bool:
    """Whether media files are present depends on where HELM runs, and not on the file."""
    return prediction.kind == "crash" and prediction.message != _MISSING_MEDIA


def non_finite_numbers(value: Any, keys: Keys) -> Iterator[Finding]:
    for place, held in walk(value, keys):
        if isinstance(held, float) and not math.isfinite(held):
            yield Finding("page", grouped_path(place), "a browser cannot read NaN or Infinity")


def _mistyped(found: MistypedAtPath, converts: bool) -> Finding:
    declared = found.declared.members[0]
    held, expected = _JSON_NAMES[type(found.values[0]).__name__], _JSON_NAMES.get(declared.kind)
    message = f"it holds {held} where the reader expects {expected or declared}"
    kind = "crash"
    if converts and all(_can_convert(declared.kind, value) for value in found.values):
        kind, message = "change", f"{message}, and the reader converts it"
    return Finding(kind, grouped_path(found.keys), message, len(found.values))


def _can_convert(kind: str, value: Any) -> bool:
    """cattrs calls the declared type on the value."""
    converters: dict[str, Any] = {cls.__name__: cls for cls in (str, bool, int, float, list)}
    try:
        converters[kind](value)
    except (ArithmeticError, KeyError, TypeError, ValueError):
        return False
    return True


def _declared(snapshot: Snapshot, file: str, found: ObjectsAtPath) -> Iterator[_Warning]:
    fields, entry = snapshot.classes[found.class_name], snapshot.files[file]
    for key, count in found.key_counts.items():
        if key not in fields and _refuses_unknown_parameters(snapshot, file, found.class_name):
            yield "crash", key, "the reader does not know this parameter of a perturbation", count
        elif key not in fields and not entry.keeps_unknown_keys:
            yield "drop", key, "the reader has no field for this key", count
    for key, field in fields.items():
        if field.is_required:
            yield "crash", key, "this key is missing, and the reader needs it", found.lacking(key)
        if entry.losses.get(field.path) == "dropped":
            yield "drop", key, "the reader does not keep this field", found.key_counts[key]


def _refuses_unknown_parameters(snapshot: Snapshot, file: str, class_name: str) -> bool:
    """0.2.0 calls a perturbation's constructor, in each file where it does not drop them all."""
    if class_name not in (PERTURBATION, *snapshot.perturbations.values()):
        return False
    was_seen = snapshot.files[file].reader == "dacite" and any(
        entry.losses.get(name) == "crash" for name, entry in snapshot.files.items()
    )
    return was_seen and "dropped" not in snapshot.files[file].losses.values()


def _beyond_types(snapshot: Snapshot, file: str, found: ObjectsAtPath) -> Iterator[_Warning]:
    """What HELM's constructors and pages do, which no annotation shows."""
    name, fields = found.class_name, snapshot.classes[found.class_name]
    if "model_deployment" in fields:
        message = 'this key is missing, so the reader takes it for "" and cannot look up the model'
        yield "misread", "model_deployment", message, found.lacking("model_deployment")
    if name == "AdapterSpec" and found.key_counts["input_prefix"]:
        message = "this key is missing, so the reader adds a newline that the prompts did not have"
        for key in ("input_suffix", "reference_suffix", "output_suffix"):
            yield "misread", key, message, found.lacking(key)
    if name == "AdapterSpec" and file == "run_spec.json":
        message = "an object here blanks the run page; the same as JSON text does not"
        for key in ("args", "custom_adapter_spec"):
            yield "page", key, message, sum(isinstance(value, dict) for value in found.values(key))
    if name == "RunSpec":
        slashes = sum("/" in str(name) for name in found.values("name"))
        yield "change", "name", "the reader replaces / with _ in a run's name", slashes
    if name == "RequestState":
        modes = (None, "", "original", "calibration")
        others = sum(mode not in modes for mode in found.values("request_mode"))
        yield "crash", "request_mode", "the reader knows only original and calibration", others
    if name == "MediaObject":
        message = "the reader needs a type/subtype, with text for text and a location for the rest"
        yield "crash", None, message, sum(map(_is_malformed_media, found.objects))
        locations = (str(place).lower() for place in found.values("location") if place is not None)
        local = sum(not location.startswith(("http:", "https:")) for location in locations)
        yield "crash", "location", _MISSING_MEDIA, local


def _is_malformed_media(media: dict[str, Any]) -> bool:
    parts = str(media.get("content_type")).split("/")
    has = (media.get("text") is not None, media.get("location") is not None)
    return len(parts) != 2 or has != (parts[0] == "text", parts[0] != "text")
