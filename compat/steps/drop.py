"""``--drop Class.key``: takes a field out of JSON, with all that HELM makes from it."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, get_args, get_origin

from compat import model
from compat.errors import CompatError, mismatch
from compat.model.findings import Finding, Findings
from compat.model.shapes import FieldRule, Free, Items, Leaf, Nested, Nullable, Shape, field_rules
from compat.paths import (
    ABSENT,
    PATH_PATTERN,
    Keys,
    flatten,
    grouped_path,
    leaves,
    parse_path,
    value_at,
)
from compat.steps.drop_copies import DroppedValues, leaves_to_find
from compat.steps.engine import Edit, Json, Migrator, NewPlace, Remove, Replace, Step, edited
from compat.steps.step_paths import parse_step_path, paths_from, places, shape_at, without_indexes
from compat.values import identical, one_or_many, parse_args_text

LEFT_OUT = "left out for "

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

# The annotations in which the extension shows an instance's values, and where their paths start.
_PANELS = {"instance data": "data", "instance extra_data": "extra_data", "instance fields": ""}
_PANEL_SUFFIX = " (from the scenario)"
_AS_STORED = str.maketrans({"\n": None, "\N{ZERO WIDTH SPACE}": None, "\N{OPEN BOX}": " "})
_DATA_PATH = rf"(?P<path>(?=(?:extra_)?data[.\[]){PATH_PATTERN})"
# As in exact_match[data.topic=law], "Exact match where data.topic is law" and "EM by data.topic".
_CATEGORY = re.compile(rf"(?:\[| where ){_DATA_PATH}(?:=| is )")
_CATEGORY_TITLE = re.compile(rf" by {_DATA_PATH}(?: \(.*\))?$")
# One setting in a run's name, as in "quiz:topic=law,args.hint=none".
_SETTING = re.compile(r"[:,](?P<key>[\w.-]+)=(?P<value>.*?)(?=,[\w.-]+=|$)")
# The lists whose items may be named after a category.
_NAMED_ITEMS: dict[type, str] = {
    model.Run: "stats",
    model.PerInstanceStats: "stats",
    model.SlimPerInstanceStats: "stats",
    model.Schema: "metrics",
    model.MetricGroup: "metrics",
}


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
        for rest in paths_from(self.cls, model.RequestState, path):
            if rest[: len(self.keys)] == self.keys[: len(rest)]:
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
    def placeholder(self) -> Any:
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
    for name in dict.fromkeys(one_or_many(names)):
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
    """Refuse a path that can match nothing: a typo would publish what was to stay private."""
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
    # This raises if HELM needs the key and no empty value can take its place.
    _ = field.placeholder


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


class CopiesFoundError(CompatError):
    """Nothing was written, because these fields still hold dropped values."""

    def __init__(self, fields: Iterable[str]) -> None:
        self.fields = fields_to_drop_too(fields)
        super().__init__(copies_message(self.fields))


def fields_to_drop_too(fields: Iterable[str]) -> list[str]:
    """The fields that hold copies, less those that go with another of them anyway."""
    named: list[DroppedField] = []
    names = sorted(set(fields))
    for name in names:
        # A fork's key may look like a misspelling of one of HELM's. It is then only listed.
        with suppress(CompatError):
            named += parse_drops(name)
    covered = {
        other.name
        for field in named
        for copy in field.with_copies()
        for other in named
        if other is not field and (other.cls, other.keys[: len(copy.keys)]) == (copy.cls, copy.keys)
    }
    return [name for name in names if name not in covered]


def copies_message(fields: Iterable[str]) -> str:
    names = fields_to_drop_too(fields)
    options = " ".join(f"--drop {shlex.quote(name)}" for name in names)
    return (
        f"dropped values are still in {', '.join(names)}, so nothing was written; "
        f"add {options}, or pass --allow-copies"
    )


class Dropper:
    """Call it with JSON in today's shape and its type, to get the JSON without ``fields``.

    A value that holds none of them is returned itself. ``new_places`` says where a fork keeps
    HELM's objects. ``new_names`` has the runs that lose part of their name, for the index file
    that holds nothing but names.

    >>> drop = Dropper(parse_drops(["Instance.data.name", "Instance.references"]))
    >>> drop({"references": [{"tags": []}], "data": {"name": "Ada", "age": 36}}, model.Instance)
    {'references': [], 'data': {'age': 36}}
    >>> drop.take_dropped().leaves
    ('Ada',)
    """

    def __init__(
        self,
        fields: Iterable[DroppedField],
        new_places: Sequence[NewPlace] = (),
        new_names: Mapping[str, str] | None = None,
    ) -> None:
        self._fields = list(dict.fromkeys(copy for field in fields for copy in field.with_copies()))
        self._new_places, self._new_names = new_places, new_names or {}
        self._dropped: list[str | float] = []
        self._counts: Counter[tuple[str, Keys]] = Counter()
        self._name_for = lru_cache(1000)(self._find_name)
        editors: list[tuple[type, Any]] = [
            # These two come first, while the spec still has its values.
            (model.Run, self._run_path),
            (model.RunSpec, self._run_name),
            *(
                (field.cls, partial(self._field, field, field.placeholder))
                for field in self._fields
            ),
            *((cls, partial(self._named_items, key)) for cls, key in _NAMED_ITEMS.items()),
            (model.DisplayPrediction, self._panels),
            (model.DisplayPrediction, partial(self._named_items, "stats")),
            (model.Table, self._columns),
        ]
        steps = [_step(cls, edits) for cls, edits in editors]
        for field in self._fields:
            if field.cls in (model.Input, model.Output) and field.keys == ("text",):
                # Files that are written for HELM 0.1.0 have a plain string there.
                plain = partial(self._field, field._replace(keys=()), "")
                steps.append(_step(field.cls, plain)._replace(stored_as=str))
        self._migrate = Migrator(steps, counting=False, new_places=new_places)

    def __call__(self, value: Any, hint: Any, keys: Keys = ()) -> Any:
        if get_origin(hint) is list and get_args(hint)[0] in (model.Stat, model.Table):
            value = edited(value, self._named_items(None, keys, value))
        if hint == dict[str, str] and self._new_names.keys() & value:
            return {self._new_names.get(name, name): suite for name, suite in value.items()}
        return self._migrate(value, hint, keys)

    def take_dropped(self) -> DroppedValues:
        """The values that have gone since the last call, to be looked for in what is left."""
        dropped, self._dropped = self._dropped, []
        return DroppedValues(dropped)

    @property
    def counts(self) -> Counter[str]:
        """How many values have gone so far, by the name that the user gave."""
        totals: Counter[str] = Counter()
        for (name, _), count in self._counts.items():
            totals[name] += count
        return totals

    def findings(self) -> list[Finding]:
        found = Findings()
        for (name, keys), count in self._counts.items():
            found.add(Finding("drop", grouped_path(keys), LEFT_OUT + name, count), group=name)
        return list(found.total())

    def forget(self) -> None:
        self._counts.clear()

    def named_after(self, item: Any) -> str | None:
        """The dropped field whose value stands in the name of this stat, metric or table."""
        for keys in (), ("name", "name"), ("name",), ("title",):
            if isinstance(text := value_at(item, keys), str):
                pattern = _CATEGORY_TITLE if keys == ("title",) else _CATEGORY
                if name := self._category(pattern, text):
                    return name
        return None

    def _field(self, field: DroppedField, placeholder: Any, site: Keys, node: Any) -> list[Edit]:
        if field.keys[:1] == ("args",) and field.keys[1:] and isinstance(node.get("args"), str):
            # In run_spec.json, an adapter's args may be JSON text.
            parsed = {"args": parse_args_text(node["args"])}
            inner = self._field(field, placeholder, site, parsed)
            return [Replace(("args",), json.dumps(edited(parsed, inner)["args"]))] if inner else []
        edits: list[Edit] = []
        for keys in places(node, field.keys):
            value = value_at(node, keys)
            if value is not ABSENT and not identical(value, placeholder):
                edits.append(Remove(keys) if placeholder is ABSENT else Replace(keys, placeholder))
                self._counts[field.name, site + field.keys] += value is not None
                if keys[-1:] == ("args",) and isinstance(value, str):
                    value = parse_args_text(value)
                if not field.is_derived:
                    self._dropped += leaves_to_find(value, shape_at(field.cls, field.keys))
        return edits

    def _run_name(self, site: Keys, spec: Json) -> Iterator[Edit]:
        if (name := self._shortened_name(spec)) is not None:
            self._counts[self._spec_dropper.counts.most_common()[0][0], (*site, "name")] += 1
            yield Replace(("name",), name)

    def _run_path(self, site: Keys, run: Json) -> Iterator[Edit]:
        if (name := self._shortened_name(run.get("run_spec") or {})) is not None:
            suite, slash, _ = str(run.get("run_path")).replace("\\", "/").rpartition("/")
            yield Replace(("run_path",), suite + slash + name.replace("/", "_"))

    def _shortened_name(self, spec: Json) -> str | None:
        """The run's name without the settings that are dropped. None if it has none of them."""
        name, dropper = spec.get("name"), self._spec_dropper
        if not isinstance(name, str):
            return None
        nameless = {key: value for key, value in spec.items() if key != "name"}
        dropper.forget()
        before, after = _settings(nameless), _settings(dropper(nameless, model.RunSpec))
        lost = [path for path in before if not identical(before[path], after.get(path))]
        values = dropper.take_dropped()

        def is_dropped(setting: re.Match[str]) -> bool:
            key = setting["key"]
            is_named = any(path == key or path.startswith((f"{key}.", f"{key}[")) for path in lost)
            return is_named or values.occur_in(setting["value"])

        settings = list(_SETTING.finditer(name))
        kept = [setting[0][1:] for setting in settings if not is_dropped(setting)]
        if len(kept) == len(settings):
            return None
        start = settings[0].start()
        return name[: start + 1] + ",".join(kept) if kept else name[:start]

    @cached_property
    def _spec_dropper(self) -> "Dropper":
        """A second dropper, which looks ahead at what a spec will lose."""
        return Dropper(self._fields, self._new_places)

    def _named_items(self, key: str | None, site: Keys, node: Any) -> Iterator[Edit]:
        keys = (key,) if key else ()
        items = value_at(node, keys)
        if isinstance(items, (dict, list)):
            named = ((k, k) for k in items) if isinstance(items, dict) else enumerate(items)
            # From the end, so that the other indexes stay true.
            for place, item in reversed(list(named)):
                if name := self.named_after(item):
                    self._counts[name, (*site, *keys, 0)] += 1
                    yield Remove((*keys, place))

    def _columns(self, site: Keys, table: Json) -> Iterator[Edit]:
        """A schema may put a category's score in any table."""
        for index, cell in reversed(list(enumerate(table["header"]))):
            names = (self.named_after(text) for _, text in leaves(cell))
            if name := next(filter(None, names), None):
                self._counts[name, (*site, "header", 0)] += 1
                yield Remove(("header", index))
                rows = enumerate(table["rows"])
                yield from (Remove(("rows", at, index)) for at, row in rows if index < len(row))

    def _panels(self, site: Keys, prediction: Json) -> Iterator[Edit]:
        stored = prediction.get("annotations")
        if not isinstance(stored, dict):
            return
        kept = dict(stored)
        for title, panel in stored.items():
            start = _PANELS.get(title.replace(_PANEL_SUFFIX, ""))
            # An annotator's own entry keeps the title, and the panel then has a longer one.
            if start is None or title + _PANEL_SUFFIX in stored or not isinstance(panel, dict):
                continue
            for label in panel:
                path = label.translate(_AS_STORED)
                if name := self._name_for(_joined(start, path)):
                    self._counts[name, (*site, "annotations", title)] += 1
                    kept[title] = {k: v for k, v in kept[title].items() if k != label}
            if panel and not kept[title]:
                del kept[title]
        if not identical(kept, stored):
            yield Replace(("annotations",), kept) if kept else Remove(("annotations",))

    def _category(self, pattern: re.Pattern[str], text: str) -> str | None:
        found = pattern.finditer(text) if "data" in text else ()
        return next(filter(None, (self._name_for(match["path"]) for match in found)), None)

    def _find_name(self, path: str) -> str | None:
        """The dropped field that holds the value at a JSON path from an instance."""
        keys = ("instance", *without_indexes(parse_path(path) or ()))
        return next((field.name for field in self._fields if field.within(keys) == ()), None)


def _joined(start: str, path: str) -> str:
    return f"{start}.{path}" if start and not path.startswith("[") else start + path


def _settings(spec: Json) -> Json:
    """A spec's values by the keys that a run's name uses: ``subject``, ``model``, ``args.hint``."""
    adapter = dict(spec.get("adapter_spec") or {})
    if isinstance(adapter.get("args"), str):
        adapter["args"] = parse_args_text(adapter["args"])
    return flatten((spec.get("scenario_spec") or {}).get("args")) | flatten(adapter)


def _step(cls: type, edits: Callable[[Keys, Any], Iterable[Edit]]) -> Step:
    return Step("drop", cls, partial(edits, ()), edits_for=lambda site: partial(edits, site))
