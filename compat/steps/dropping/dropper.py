"""Takes dropped fields out of JSON: the fields, the page's panels, and scores by category."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, get_args, get_origin

from compat import model
from compat.model.findings import Finding, Findings
from compat.paths import ABSENT, Keys, grouped_path, leaves, value_at
from compat.steps.driver import Migrator, NewPlace
from compat.steps.dropping.fields import DroppedField
from compat.steps.edits import Edit, Remove, Replace, Step, edited
from compat.steps.fork_steps.paths import places
from compat.values import identical, parse_args_text

Json = dict[str, Any]

LEFT_OUT = "left out for "
# The annotations in which the extension shows an instance's values, and where their paths start.
_PANELS = {"instance data": "data", "instance extra_data": "extra_data", "instance fields": ""}
_PANEL_SUFFIX = " (from the scenario)"
_AS_STORED = str.maketrans({"\n": None, "\N{ZERO WIDTH SPACE}": None, "\N{OPEN BOX}": " "})
_KEY = re.compile(r'\.([\w-]+)|\[\d+\]|\[("(?:[^"\\]|\\.)*")\]')
_DATA_PATH = rf"(?P<path>(?:extra_)?data(?:{_KEY.pattern})+)"
# As in exact_match[data.topic=law], "Exact match where data.topic is law" and "EM by data.topic".
_CATEGORY = re.compile(rf"(?:\[| where ){_DATA_PATH}(?:=| is )")
_CATEGORY_TITLE = re.compile(rf" by {_DATA_PATH}(?: \(.*\))?$")
# The lists whose items may be named after a category.
_NAMED_ITEMS: dict[type, str] = {
    model.Run: "stats",
    model.PerInstanceStats: "stats",
    model.SlimPerInstanceStats: "stats",
    model.Schema: "metrics",
    model.MetricGroup: "metrics",
}


class Dropper:
    """Call it with JSON in today's shape and its type, to get the JSON without ``fields``.

    A value that holds none of them is returned itself. ``on_drop`` is given each value that goes,
    and ``new_places`` says where a fork keeps HELM's objects.

    >>> from compat.steps.dropping import parse_drops
    >>> drop = Dropper(parse_drops(["Instance.data.name", "Instance.references"]))
    >>> drop({"references": [{"tags": []}], "data": {"name": "Ada", "age": 36}}, model.Instance)
    {'references': [], 'data': {'age': 36}}
    """

    def __init__(
        self,
        fields: Iterable[DroppedField],
        on_drop: Callable[[Any], None] = lambda value: None,
        new_places: Sequence[NewPlace] = (),
    ) -> None:
        self._fields = list(dict.fromkeys(each for field in fields for each in field.with_copies()))
        self._on_drop = on_drop
        self._counts: Counter[tuple[str, Keys]] = Counter()
        self._name_for = lru_cache(1000)(self._find_name)
        editors: list[tuple[type, Any]] = [
            *((field.cls, partial(self._field, field, field.stand_in)) for field in self._fields),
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
        return self._migrate(value, hint, keys)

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

    def _field(self, field: DroppedField, stand_in: Any, site: Keys, node: Any) -> list[Edit]:
        if field.keys[:1] == ("args",) and field.keys[1:] and isinstance(node.get("args"), str):
            # In run_spec.json, an adapter's args may be JSON text.
            parsed = {"args": parse_args_text(node["args"])}
            inner = self._field(field, stand_in, site, parsed)
            return [Replace(("args",), json.dumps(edited(parsed, inner)["args"]))] if inner else []
        edits: list[Edit] = []
        for keys in places(node, field.keys):
            value = value_at(node, keys)
            if value is not ABSENT and not identical(value, stand_in):
                edits.append(Remove(keys) if stand_in is ABSENT else Replace(keys, stand_in))
                self._counts[field.name, site + field.keys] += value is not None
                self._on_drop(value)
        return edits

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
            if name := next(
                filter(None, (self.named_after(text) for _, text in leaves(cell))), None
            ):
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
            for label, text in panel.items():
                path = label.translate(_AS_STORED)
                if name := self._name_for(start + ("" if path[:1] == "[" else ".") + path):
                    self._counts[name, (*site, "annotations", title)] += 1
                    self._on_drop(text)
                    kept[title] = {k: v for k, v in kept[title].items() if k != label}
            if panel and not kept[title]:
                del kept[title]
        if kept != stored:
            yield Replace(("annotations",), kept) if kept else Remove(("annotations",))

    def _category(self, pattern: re.Pattern[str], text: str) -> str | None:
        found = pattern.finditer(text) if "data" in text else ()
        return next(filter(None, (self._name_for(each["path"]) for each in found)), None)

    def _find_name(self, path: str) -> str | None:
        """The dropped field that holds the value at a JSON path from an instance."""
        parts = _KEY.finditer(path if path[:1] in ".[" else f".{path}")
        keys = ("instance", *(_key(*part.groups()) for part in parts))
        return next((field.name for field in self._fields if field.within(keys) == ()), None)


def _key(word: str | None, quoted: str | None) -> Any:
    try:
        return word or (json.loads(quoted) if quoted else 0)
    except ValueError:
        return quoted


def _step(cls: type, edits: Callable[[Keys, Any], Iterable[Edit]]) -> Step:
    return Step("drop", cls, partial(edits, ()), edits_for=lambda site: partial(edits, site))
