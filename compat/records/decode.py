"""The quick way to read request states and per-instance stats, for tables.

msgspec decodes a stretch of the file straight into structs, which callers see only as the views
below. It is trusted only with what the exact reader would accept and read the same way.
Anything else, such as NaN, an unknown or repeated key or the shape of an old HELM version, makes a
decoder raise an error, and that stretch is then left to the exact reader.

A view is a model object, a ``PartialRequestState`` or a struct. A struct has been through no
migration step, so a view names only attributes that no step would have changed, and is not accepted
where a model class is expected. Before you add one, check it against the steps.
"""

import dataclasses
import json
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache, lru_cache, reduce
from types import FunctionType
from typing import Any, Protocol, TypeVar

import msgspec

from compat.codec import from_json
from compat.convert.fast import unstructure
from compat.model import (
    Instance,
    PerInstanceStats,
    PerturbationDescription,
    Request,
    RequestState,
)
from compat.model.record import NO_FIELDS
from compat.model.shapes import Free, Items, Leaf, Nested, Shape, field_rules
from compat.storage.json_stream import Document, Part
from compat.values import check_data, copy_json

T = TypeVar("T")

# A step adds this key, so a struct accepts its absence and has no attribute of that name. Every
# other key with a default must be in the file.
_ADDED_BY_A_STEP = {(Request, "model_deployment")}
# name, name.name, name.split, count, sum, sum_squared, min, max, mean, variance and stddev
_KEYS_OF_A_USUAL_STAT = 11
# instance_id, train_trial_index and stats
_KEYS_OF_AN_ENTRY = 3


class MediumView(Protocol):
    @property
    def content_type(self) -> str: ...
    @property
    def text(self) -> str | None: ...
    @property
    def location(self) -> str | None: ...


class MediaView(Protocol):
    @property
    def media_objects(self) -> Sequence[MediumView]: ...
    @property
    def text(self) -> str: ...


class TextView(Protocol):
    @property
    def text(self) -> str | None: ...


class OutputView(TextView, Protocol):
    @property
    def multimedia_content(self) -> MediaView | None: ...


class InputView(OutputView, Protocol):
    @property
    def messages(self) -> list[dict[str, str | None]] | None: ...
    @property
    def unknown_fields(self) -> Mapping[str, Any]: ...


class ReferenceView(Protocol):
    @property
    def output(self) -> OutputView: ...
    @property
    def tags(self) -> list[str | None]: ...
    @property
    def is_correct(self) -> bool: ...


class InstanceView(Protocol):
    @property
    def id(self) -> str | int | None: ...
    @property
    def input(self) -> InputView: ...
    @property
    def references(self) -> Sequence[ReferenceView]: ...
    @property
    def split(self) -> str | None: ...
    @property
    def sub_split(self) -> str | None: ...
    @property
    def perturbation(self) -> PerturbationDescription | None: ...
    @property
    def data(self) -> dict[str, Any] | None: ...
    @property
    def extra_data(self) -> dict[str, Any] | None: ...


class RequestView(Protocol):
    """It has no ``model_deployment``, which a step fills in for runs before HELM 0.4.0."""

    @property
    def model(self) -> str: ...
    @property
    def prompt(self) -> str | None: ...
    @property
    def messages(self) -> list[dict[str, str | None]] | None: ...
    @property
    def multimodal_prompt(self) -> MediaView | None: ...
    @property
    def max_tokens(self) -> int: ...
    @property
    def echo_prompt(self) -> bool: ...
    @property
    def embedding(self) -> bool: ...
    @property
    def random(self) -> str | None: ...


class CompletionView(TextView, Protocol):
    @property
    def logprob(self) -> float | None: ...
    @property
    def finish_reason(self) -> dict[str, Any] | None: ...
    @property
    def multimodal_content(self) -> MediaView | None: ...
    @property
    def thinking(self) -> TextView | None: ...


class ResultView(Protocol):
    @property
    def success(self) -> bool | None: ...
    @property
    def cached(self) -> bool | None: ...
    @property
    def completions(self) -> Sequence[CompletionView]: ...
    @property
    def error(self) -> str | None: ...
    @property
    def error_flags(self) -> object: ...


class CallView(Protocol):
    @property
    def caller(self) -> str: ...
    @property
    def request(self) -> RequestView: ...
    @property
    def result(self) -> ResultView | None: ...
    @property
    def num_prompt_tokens(self) -> int | None: ...
    @property
    def num_output_tokens(self) -> int | None: ...


class StateView(Protocol):
    @property
    def instance(self) -> InstanceView: ...
    @property
    def train_trial_index(self) -> int | None: ...
    @property
    def reference_index(self) -> int | None: ...
    @property
    def request_mode(self) -> str | None: ...
    @property
    def output_mapping(self) -> dict[str, str | None] | None: ...
    @property
    def request(self) -> RequestView | None: ...
    @property
    def result(self) -> ResultView | None: ...
    @property
    def annotations(self) -> dict[str, Any] | list[Any] | None: ...
    @property
    def model_calls(self) -> Sequence[CallView] | None: ...
    @property
    def unknown_fields(self) -> Mapping[str, Any]: ...


class _Decoded(list[Any]):
    """A stretch of structs, which needs no converting."""


def decoded_items(
    file: AbstractContextManager[Document],
    decode: Callable[[str], list[T]],
    read_exactly: Callable[[Part], Any],
) -> Iterator[T]:
    """The items of a file's long list: from ``decode``, or from ``read_exactly`` where it fails."""
    with file as document:
        parse = document.scanner.parse_stretch

        def parse_stretch(text: str) -> list[Any]:
            try:
                return _Decoded(decode(text))
            except (msgspec.MsgspecError, ValueError, RecursionError):
                return parse(text)

        document.scanner.parse_stretch = parse_stretch
        for part in document.parts():
            items = part.value if isinstance(part.value, _Decoded) else read_exactly(part)
            if part.start is not None:
                yield from items


def decode_request_states(text: str) -> list[StateView]:
    states: list[Any] = _decoder(RequestState)(text)
    _refuse_repeated_keys(text, states)
    for state in states:
        if (instance := state.instance).perturbation is not None:
            instance.perturbation = _perturbation(bytes(instance.perturbation))
    return states


def state_json(state: StateView) -> dict[str, Any]:
    """Every field of a state as JSON. Before HELM 0.4.0, ``model_deployment`` may be absent."""
    is_struct = isinstance(state, msgspec.Struct)
    stored: dict[str, Any] = msgspec.to_builtins(state) if is_struct else unstructure(state)
    if is_struct and state.instance.perturbation is not None:
        stored["instance"] = instance_json(state.instance)
    return stored


def instance_json(instance: InstanceView) -> dict[str, Any]:
    is_struct = isinstance(instance, msgspec.Struct)
    stored: dict[str, Any] = msgspec.to_builtins(instance) if is_struct else unstructure(instance)
    # Even in a struct, this is a model object.
    if is_struct and instance.perturbation is not None:
        stored["perturbation"] = unstructure(instance.perturbation)
    return stored


def with_data(state: Any, data: dict[str, Any] | None) -> StateView:
    """A copy of a state whose instance has this ``data``."""
    copy = msgspec.structs.replace if isinstance(state, msgspec.Struct) else dataclasses.replace
    copied: StateView = copy(state, instance=copy(state.instance, data=data))
    return copied


def decode_per_instance_stats(text: str) -> list[Any]:
    entries: list[Any] = _decoder(PerInstanceStats)(text)
    unusual = [
        stat
        for entry in entries
        for stat in entry.stats
        if stat.min is None
        or stat.max is None
        or stat.mean is None
        or stat.variance is None
        or stat.stddev is None
        or (name := stat.name).split is None
        or name.sub_split is not None
        or name.perturbation is not None
    ]
    # Counting the keys of the usual stats is ten times as fast as encoding them again.
    perturbations = [entry.perturbation for entry in entries if entry.perturbation is not None]
    colons = (
        _KEYS_OF_AN_ENTRY * len(entries)
        + _KEYS_OF_A_USUAL_STAT * (sum([len(entry.stats) for entry in entries]) - len(unusual))
        + len(perturbations)
        + _colons([unusual, perturbations])
    )
    if colons != _colons_in(text) or _may_escape_a_colon(text):
        _refuse_repeated_keys(text, entries)
    for holder in (*entries, *[stat.name for stat in unusual]):
        if holder.perturbation is not None:
            holder.perturbation = _perturbation(bytes(holder.perturbation))
    return entries


def _refuse_repeated_keys(text: str, decoded: list[Any]) -> None:
    """msgspec keeps the last of a repeated key. Encoded again, the values then lack a colon."""
    if _colons(decoded) != _colons_in(text) or _may_escape_a_colon(text):
        raise ValueError("a key may be repeated")


def _colons(value: Any) -> int:
    return _colons_in(msgspec.json.encode(value))


def _colons_in(text: str | bytes) -> int:
    """NumPy counts five times as fast, but is not worth importing for that."""
    data = text.encode() if isinstance(text, str) else text
    if numpy := sys.modules.get("numpy"):
        return int(numpy.count_nonzero(numpy.frombuffer(data, "uint8") == ord(":")))
    return data.count(b":")


def _may_escape_a_colon(text: str) -> bool:
    return "\\" in text and "\\u003" in text


@lru_cache(maxsize=1024)
def _perturbation(stored: bytes) -> PerturbationDescription:
    """A run has few, so the exact reader reads each once."""
    from_json(stored, PerturbationDescription)
    return _shared_perturbation(json.dumps(json.loads(stored)))


@lru_cache(maxsize=1024)
def _shared_perturbation(text: str) -> PerturbationDescription:
    """One object at any indentation, so that `is` can spare the slow `==`."""
    return from_json(text, PerturbationDescription)


@cache
def _decoder(cls: type) -> Callable[[str], Any]:
    return msgspec.json.Decoder(_annotation(Items(list, Nested(cls)))).decode


def _annotation(shape: Shape) -> Any:
    if isinstance(shape, Leaf):
        return reduce(operator.or_, shape.types)
    if isinstance(shape, Free):
        return reduce(operator.or_, shape.containers) if shape.containers else Any
    if isinstance(shape, Items):
        item = _annotation(shape.item)
        return list[item] if shape.container is list else dict[str, item]  # type: ignore[valid-type]
    assert isinstance(shape, Nested)
    return msgspec.Raw if shape.cls is PerturbationDescription else _struct(shape.cls)


@cache
def _struct(cls: type) -> type:
    rules = field_rules(cls)
    fields: list[Any] = []
    for name, rule in rules.items():
        # An explicit null is refused: leaving it out again would look like a repeated key.
        annotation = _annotation(rule.shape)
        if (cls, name) in _ADDED_BY_A_STEP:
            fields.append((f"stored_{name}", annotation, msgspec.field(default=None, name=name)))
        else:
            fields.append((name, annotation, None) if rule.optional else (name, annotation))
    namespace: dict[str, Any] = {"unknown_fields": NO_FIELDS} | {
        name: member
        for name, member in vars(cls).items()
        if isinstance(member, (property, FunctionType)) and not name.startswith("_")
    }
    if free := [name for name, rule in rules.items() if isinstance(rule.shape, Free)]:
        namespace["__post_init__"] = _free_form_check(cls, free)
    return msgspec.defstruct(
        cls.__name__,
        fields,
        namespace=namespace,
        kw_only=True,
        omit_defaults=True,
        forbid_unknown_fields=True,
        gc=False,
    )


def _free_form_check(cls: type, names: list[str]) -> Callable[[Any], None]:
    """The model's limits on nesting and on ``data``, which no annotation can state."""

    checks = [
        (name, check_data if (cls, name) == (Instance, "data") else copy_json) for name in names
    ]

    def check(struct: Any) -> None:
        for name, check_value in checks:
            if (value := getattr(struct, name)) is not None:
                check_value(value)

    return check
