"""What unmodified HELM 0.5.16 would do with a file as it is stored.

Whole numbers that its reader turns into floats are not reported: nearly every file has them.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

from compat import model
from compat.migrations.history import LAST_WRITTEN
from compat.model.findings import Finding
from compat.model.paths import Keys, grouped_path
from compat.model.shapes import FieldRule, Items, Leaf, class_for, field_rules, members
from compat.schemas.objects import ObjectsAtPath, items_of

# Files that HELM only writes, or leaves to its web pages.
UNREAD_FILES = {
    "encryption_data.json",
    "per_instance_stats_slim.json",
    "reeval_trajectory.json",
    "scenario.json",
    "summary.json",
}
# The instance cache is read with dacite, and all else with cattrs.
_READ_BY_DACITE = "input_instances.json"

_OURS_ALONE = {
    model.AdapterSpec: {"args", "behaves_like"},
    model.Instance: {"data"},
    model.Reference: {"num_human_answered"},
}
_PERTURBATIONS_READ_AS_BASE = {"style", "translate", "SynonymPerturbation", "TyposPerturbation"}


def whole_file_warnings(file_name: str) -> Iterator[Finding]:
    if file_name == "scenario.json":
        yield Finding("crash", "$", "it has no reader for this file; from_json raises")


def non_finite_numbers(value: Any, keys: Keys) -> Iterator[Finding]:
    if isinstance(value, float) and not math.isfinite(value):
        yield Finding("page", grouped_path(keys), "NaN or Infinity: browsers refuse the file")
    elif isinstance(value, (dict, list)):
        for key, child in members(value):
            yield from non_finite_numbers(child, (*keys, key))


def warnings(objects: ObjectsAtPath, file_name: str) -> Iterator[Finding]:
    if file_name in UNREAD_FILES:
        return
    for kind, key, message, count in _effects(objects, file_name):
        if count:
            keys = objects.keys if key is None else (*objects.keys, key)
            yield Finding(kind, grouped_path(keys), message, count)


Effect = tuple[str, str | None, str, int]


def _effects(objects: ObjectsAtPath, file_name: str) -> Iterator[Effect]:
    yield "crash", None, "a string where it expects an object", objects.strings
    known = _stock_fields(objects, file_name)
    for key, count in objects.key_counts.items():
        if key not in known:
            yield "drop", key, "it has no such field", count
    for key, rule in known.items():
        if not (rule.optional or rule.has_default):
            yield "crash", key, "it requires this key", objects.lacking(key)
        yield from _value_effects(objects, rule, by_dacite=file_name == _READ_BY_DACITE)
    if objects.cls in _CLASS_EFFECTS:
        yield from _CLASS_EFFECTS[objects.cls](objects)
    if objects.cls is model.AdapterSpec and file_name == "run_spec.json":
        for key in ("args", "custom_adapter_spec"):
            count = _count(objects.values(key), lambda value: isinstance(value, dict))
            yield "page", key, "an object here blanks the run page; JSON text does not", count


def _stock_fields(objects: ObjectsAtPath, file_name: str) -> dict[str, FieldRule]:
    cls = objects.cls
    if cls is model.PerturbationDescription and file_name != _READ_BY_DACITE:
        first = objects.objects[0]
        cls = cls if first["name"] in _PERTURBATIONS_READ_AS_BASE else class_for(cls, first)
    lacks = {*_OURS_ALONE.get(cls, ()), *LAST_WRITTEN.get(cls, ())}
    return {key: rule for key, rule in field_rules(cls).items() if key not in lacks}


def _value_effects(objects: ObjectsAtPath, rule: FieldRule, by_dacite: bool) -> Iterator[Effect]:
    shape, depth = rule.shape, 0
    while isinstance(shape, Items):
        shape, depth = shape.item, depth + 1
    if not isinstance(shape, Leaf) or not (shape.may_be_blank or len(shape.declared) > 1):
        return
    values = objects.values(rule.name)
    for _ in range(depth):
        values = items_of(values)
    is_text = str in shape.declared
    fine = {str} if is_text else {int, float}
    fine |= {type(None)} if rule.optional and not depth else set()
    if fine.issuperset(map(type, values)):
        return
    odd = _count(values, lambda value: type(value) not in fine)
    if not is_text:
        yield "crash", rule.name, "null where it expects a number", odd
    elif by_dacite:
        yield "crash", rule.name, "it expects a string", odd
    else:
        yield "change", rule.name, "it turns a number or null into text", odd


def _media(objects: ObjectsAtPath) -> Iterator[Effect]:
    def malformed(media: dict[str, Any]) -> bool:
        parts = media["content_type"].split("/")
        has = (media.get("text") is not None, media.get("location") is not None)
        return len(parts) != 2 or has != (parts[0] == "text", parts[0] != "text")

    def local(location: str | None) -> bool:
        return location is not None and not location.lower().startswith(("http:", "https:"))

    mismatched = _count(objects.objects, malformed)
    yield "crash", None, "the content type does not fit the text or location", mismatched
    files = _count(objects.values("location"), local)
    yield "crash", "location", "unless this media file exists where HELM runs", files


def _request_state(objects: ObjectsAtPath) -> Iterator[Effect]:
    modes = (None, "", "original", "calibration")
    unknown = _count(objects.values("request_mode"), lambda mode: mode not in modes)
    yield "crash", "request_mode", "it knows only original and calibration", unknown
    lists = _count(objects.values("annotations"), lambda value: isinstance(value, list))
    yield "crash", "annotations", "a list where it expects an object", lists


def _deployment(objects: ObjectsAtPath) -> Iterator[Effect]:
    lacking = objects.lacking("model_deployment")
    yield "misread", "model_deployment", 'absent: it reads "" and finds no deployment', lacking


def _adapter_spec(objects: ObjectsAtPath) -> Iterator[Effect]:
    yield from _deployment(objects)
    for key in ("input_suffix", "reference_suffix", "output_suffix"):
        lacking = objects.lacking(key) if objects.key_counts["input_prefix"] else 0
        yield "misread", key, "absent: it reads a newline", lacking


def _run_spec(objects: ObjectsAtPath) -> Iterator[Effect]:
    slashes = _count(objects.values("name"), lambda name: "/" in name)
    yield "change", "name", "it replaces / with _", slashes


def _count(values: list[Any], holds: Callable[[Any], bool]) -> int:
    return sum(map(holds, values))


_CLASS_EFFECTS: dict[type, Callable[[ObjectsAtPath], Iterator[Effect]]] = {
    model.AdapterSpec: _adapter_spec,
    model.MediaObject: _media,
    model.Request: _deployment,
    model.RequestState: _request_state,
    model.RunSpec: _run_spec,
}
