"""Documents drawn from fixtures/, on their way to becoming cases."""

import json
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any, NamedTuple

from compat.model import MediaObject, PerturbationDescription
from compat.model.file_types import FILE_TYPES, FORMER_NAMES
from compat.model.shapes import TypedObject, field_rules, objects_within, shape_of
from compat.paths import ABSENT, Key, value_at
from compat.values import identical
from scripts.published import REPOSITORY

FIXTURES = REPOSITORY / "fixtures"
NEWEST = "0.5.16"
# Changes a document in place. It is also given the file's name.
Edit = Callable[[Any, str], None]


class Recipe(NamedTuple):
    """A case. The tags that follow from its content are added when it is written."""

    id: str
    why: str
    draft: "Draft"
    tags: tuple[str, ...]
    # Spells the document, where the usual layout will not do.
    spell: Callable[[Any], str] | None


@dataclass(frozen=True)
class Draft:
    """A document, and the fixtures that it comes from. Each method gives a changed copy."""

    file_name: str
    source: str
    document: Any

    def edited(self, *edits: Edit) -> "Draft":
        document = deepcopy(self.document)
        for edit in edits:
            edit(document, self.file_name)
        return replace(self, document=document)

    def put(self, path: str, value: Any) -> "Draft":
        """Set the value at a path such as ``request_states.0.instance``. ABSENT removes it."""
        root = [deepcopy(self.document)]
        *parents, last = [0, *_keys(path)]
        parent = reduce(lambda node, key: node[key], parents, root)
        if value is ABSENT:
            del parent[last]
        else:
            parent[last] = deepcopy(value)
        return replace(self, document=root[0])

    def at(self, path: str) -> Any:
        return reduce(lambda node, key: node[key], _keys(path), self.document)

    def update(self, path: str, **members: Any) -> "Draft":
        return self.put(path, self.at(path) | members)

    def variants(self, *edits: Edit) -> "Draft":
        """One record for each edit. What is outside the records gets the first edit.

        Optional fields that an edit leaves as they are would show nothing, and are left out.
        """
        drafts = [self.edited(edit, self._drop_unchanged) for edit in edits]
        if isinstance(self.document, dict) and "request_states" not in self.document:
            return drafts[0]
        path = "" if isinstance(self.document, list) else "request_states"
        return drafts[0].put(path, [record for draft in drafts for record in draft.at(path)])

    def _drop_unchanged(self, document: Any, file_name: str) -> None:
        for keys, cls, value in typed_objects(document, file_name):
            # HELM always writes the keys of these two.
            if issubclass(cls, (MediaObject, PerturbationDescription)):
                continue
            for name, rule in field_rules(cls).items():
                old = value_at(self.document, (*keys, name))
                may_go = rule.optional and name in value and name not in ("id", "result")
                if may_go and old is not ABSENT and identical(old, value[name]):
                    del value[name]

    def case(
        self, id: str, why: str, *tags: str, spell: Callable[[Any], str] | None = None
    ) -> Recipe:
        """The id starts with the case's first tag."""
        return Recipe(id, why, self, (id.partition("/")[0], *tags), spell)


def typed_objects(document: Any, file_name: str) -> Iterator[TypedObject]:
    """Each parent comes before its children, and the caller may edit it in between."""
    return objects_within(document, shape_of(FILE_TYPES[file_name]))


def _keys(path: str) -> list[Key]:
    return [int(key) if key.isdigit() else key for key in path.split(".") if key]


@cache
def drawn(pattern: str) -> Draft:
    """The fixtures that match, merged: each list is cut to one item that has all their keys."""
    paths = sorted(FIXTURES.glob(pattern))
    file_name = FORMER_NAMES.get(paths[0].name, paths[0].name)
    document = _merge([json.loads(path.read_bytes()) for path in paths])
    return Draft(file_name, f"fixtures/{pattern}", document).edited(in_helms_order)


def whole(path: str) -> Draft:
    """One fixture as it is."""
    return replace(drawn(path), document=json.loads((FIXTURES / path).read_bytes()))


def _merge(values: list[Any]) -> Any:
    first = values[0]
    if isinstance(first, dict):
        keys = dict.fromkeys(key for value in values for key in value)
        return {key: _merge([value[key] for value in values if key in value]) for key in keys}
    if not isinstance(first, list):
        return first
    # A piece of media has a text or a location, and never both.
    groups: dict[bool, list[Any]] = {}
    for item in (item for value in values for item in value):
        groups.setdefault(isinstance(item, dict) and "location" in item, []).append(item)
    return list(map(_merge, groups.values()))


def in_helms_order(document: Any, file_name: str) -> None:
    for _, cls, value in typed_objects(document, file_name):
        ordered = {name: value[name] for name in field_rules(cls) if name in value} | value
        value.clear()
        value.update(ordered)
