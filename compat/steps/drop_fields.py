"""The fields that the user asks to drop, and what HELM makes from them."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any, NamedTuple

from compat import model
from compat.errors import CompatError, mismatch
from compat.model.shapes import FieldRule, Free, Items, Leaf, Nested, Nullable, Shape, field_rules
from compat.paths import ABSENT, Keys
from compat.steps.step_paths import parse_step_path, shape_at

_ANSWER: Keys = ("result", "completions", 0)
_REFERENCE_TEXT: Keys = ("instance", "references", 0, "output", "text")
_MEDIA: Keys = (*_ANSWER, "multimodal_content", "media_objects", 0, "location")
_MEDIA_TEXT: Keys = ("media_objects", 0, "text")
_OF_AN_INSTANCE = (
    model.DisplayPrediction,
    model.DisplayRequest,
    model.PerInstanceStats,
    model.SlimPerInstanceStats,
)
_INPUT: Keys = ("instance", "input")
# A path from a request state, and a field of another class that holds the same value.
_COPIES: list[tuple[Keys, type, Keys]] = [
    (("instance",), model.Instance, ()),
    (("request",), model.DisplayRequest, ("request",)),
    (("annotations",), model.DisplayPrediction, ("annotations",)),
    ((*_ANSWER, "text"), model.DisplayPrediction, ("predicted_text",)),
    ((*_ANSWER, "thinking", "text"), model.DisplayPrediction, ("thinking_text",)),
    *((("instance", "id"), cls, ("instance_id",)) for cls in _OF_AN_INSTANCE),
    *((("instance", "perturbation"), cls, ("perturbation",)) for cls in _OF_AN_INSTANCE),
]
# A path from a request state, and a field that HELM computes from the value there.
_DERIVED: list[tuple[Keys, type, Keys]] = [
    (("output_mapping",), model.DisplayPrediction, ("mapped_output",)),
    (_REFERENCE_TEXT, model.RequestState, ("output_mapping",)),
    (_REFERENCE_TEXT, model.DisplayPrediction, ("mapped_output",)),
    ((*_ANSWER, "text"), model.DisplayPrediction, ("truncated_predicted_text",)),
    ((*_ANSWER, "text"), model.DisplayPrediction, ("mapped_output",)),
    ((*_ANSWER, "multimodal_content", *_MEDIA_TEXT), model.DisplayPrediction, ("predicted_text",)),
    (_MEDIA, model.DisplayPrediction, ("base64_images",)),
    *(
        ((*_INPUT, *source), cls, ("request", key))
        for cls in (model.RequestState, model.DisplayRequest)
        for source, key in (
            (("text",), "prompt"),
            (("text",), "messages"),
            (("messages", 0, "content"), "messages"),
            (("multimedia_content", *_MEDIA_TEXT), "multimodal_prompt"),
        )
    ),
]
# In each object of these classes, wherever it lies, HELM computes this key from the text.
_DERIVED_FROM_TEXT: dict[type, str] = {model.GeneratedOutput: "tokens", model.Token: "top_logprobs"}
# HELM's reader has a default for these, but its run page needs the key.
_NEEDED_BY_THE_PAGE = {(model.Input, "text"), (model.Output, "text")}


class DroppedField(NamedTuple):
    """The values at ``keys`` in each object of ``cls``. ``name`` is what the user wrote."""

    name: str
    cls: type
    keys: Keys
    # Whether HELM computes it from another field. Copies are looked for only of that other field.
    is_derived: bool = False

    def within(self, path: Keys) -> Keys | None:
        """How much of the value at a path from a request state is dropped.

        Gives () for all of it, the further keys for a part, and None for nothing.
        """
        for depth in range(len(path) + 1):
            shape, rest = shape_at(model.RequestState, path[:depth]), path[depth:]
            is_start = isinstance(shape, Nested) and issubclass(shape.cls, self.cls)
            if is_start and rest and rest[: len(self.keys)] == self.keys[: len(rest)]:
                return self.keys[len(rest) :]
        return None

    def with_copies(self) -> Iterator["DroppedField"]:
        """This field, and each that holds the same value or one that HELM computes from it."""
        holder = shape_at(self.cls, self.keys[:-1])
        yield self._replace(is_derived=True) if holder == Nested(model.Token) else self
        derived = _DERIVED_FROM_TEXT.get(holder.cls) if isinstance(holder, Nested) else None
        if derived and self.keys[-1] == "text":
            yield self._replace(keys=(*self.keys[:-1], derived), is_derived=True)
        if self.is_derived:
            return
        for source, cls, keys in _COPIES:
            if (further := self.within(source)) is not None:
                path = (*keys, *further)
                # A whole instance is dropped as each of its fields.
                for copy in [path] if path else [(key,) for key in field_rules(cls)]:
                    yield DroppedField(self.name, cls, copy)
        for source, cls, keys in _DERIVED:
            if self.within(source) is not None:
                yield DroppedField(self.name, cls, keys, is_derived=True)

    @property
    def stand_in(self) -> Any:
        """The empty value that takes its place where HELM needs the key, or else ``ABSENT``."""
        holder = shape_at(self.cls, self.keys[:-1])
        if not isinstance(holder, Nested):
            return ABSENT
        rule = field_rules(holder.cls).get(str(self.keys[-1]))
        return _empty(rule.shape) if rule and _is_needed(holder.cls, rule) else ABSENT


def parse_drops(names: str | Iterable[str]) -> tuple[DroppedField, ...]:
    """Read names such as ``Instance.data.patient``, or ``Instance.data["date of birth"]``.

    Raises ``CompatError`` for an unknown class, a misspelt field, or a number that HELM cannot
    do without. Other unknown keys pass, since a fork or a subclass may store them.
    """
    fields = []
    for name in dict.fromkeys([names] if isinstance(names, str) else names):
        try:
            cls, keys = parse_step_path(name)
            while keys[-1:] == (0,):
                keys = keys[:-1]
            if not keys:
                raise mismatch('a class and a key, such as "Instance.data"', name)
            fields.append(DroppedField(name, cls, keys))
            _check_path(fields[-1])
        except CompatError as error:
            raise CompatError(f"cannot drop {name}: {error.reason}") from None
    return tuple(fields)


def _check_path(field: DroppedField) -> None:
    """Refuse a path that can match nothing: a slip would publish what was to stay private."""
    for depth, key in enumerate(field.keys):
        shape = shape_at(field.cls, field.keys[:depth])
        if isinstance(shape, Leaf):
            raise CompatError(f"{field.keys[depth - 1]} holds one value, and no keys")
        if isinstance(shape, Nested) and key not in field_rules(shape.cls):
            close = get_close_matches(str(key), field_rules(shape.cls), 1, cutoff=0.8)
            if close and f'["{key}"]' not in field.name:
                raise CompatError(
                    f"{shape.cls.__name__} has no field {key}; did you mean {close[0]}? "
                    f'For a key of your own, write ["{key}"] in place of .{key}'
                )
        if isinstance(shape, Items) and shape.container is not dict and key != 0:
            raise CompatError(f"{field.keys[depth - 1]} is a list; write [] after it")
    # This raises if HELM needs the key and no empty value can stand in for it.
    _ = field.stand_in


def _is_needed(cls: type, rule: FieldRule) -> bool:
    may_be_absent = rule.optional or rule.has_default or isinstance(rule.shape, Nullable)
    return not may_be_absent or (cls, rule.name) in _NEEDED_BY_THE_PAGE


def _empty(shape: Shape) -> Any:
    if isinstance(shape, Nested):
        needed = (rule for rule in field_rules(shape.cls).values() if _is_needed(shape.cls, rule))
        return {rule.name: _empty(rule.shape) for rule in needed}
    if isinstance(shape, (Items, Free)):
        return [] if isinstance(shape, Items) and shape.container is not dict else {}
    if isinstance(shape, Leaf) and str in shape.declared:
        return ""
    raise CompatError(
        "HELM cannot read a file without this value, and any other would be invented; "
        "drop the list or object that holds it"
    )
