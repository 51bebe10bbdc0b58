"""Differences between two JSON values, by deepdiff with its traps closed."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from compat.model.errors import describe
from compat.model.paths import Keys, json_path
from compat.model.shapes import members
from compat.model.values import exact_text

Kind = Literal["added", "removed", "retyped", "changed"]

_KINDS: dict[str, Kind] = {
    "dictionary_item_added": "added",
    "dictionary_item_removed": "removed",
    "type_changes": "retyped",
    "values_changed": "changed",
}


class Difference(NamedTuple):
    kind: Kind
    keys: Keys
    # None on the side that has no value.
    before: Any
    after: Any

    @property
    def path(self) -> str:
        return json_path(self.keys)

    @property
    def summary(self) -> str:
        if self.kind in ("added", "removed"):
            return describe(self.after if self.kind == "added" else self.before)
        return f"{describe(self.before)} -> {describe(self.after)}"


def differences(before: Any, after: Any) -> list[Difference]:
    """What differs, in the order of the file. Lists are compared by position, keys in any order."""
    if exact_text(before) == exact_text(after):
        return []
    # It imports pandas and numpy where it finds them, which a clean file need not wait for.
    from deepdiff import DeepDiff

    # deepdiff takes seconds for a megabyte, even of equal values, so it sees only unequal ones.
    places = list(_unequal(before, after, ()))
    old_parts = {i: old[0] for i, (_, old, _) in enumerate(places) if old}
    new_parts = {i: new[0] for i, (_, _, new) in enumerate(places) if new}
    tree = DeepDiff(old_parts, new_parts, view="tree", threshold_to_diff_deeper=0)
    kinds = {
        level.path(output_format="list")[0]: _KINDS[report]
        for report, levels in tree.items()
        for level in levels
    }
    return [
        # deepdiff has no word for 0.0 against -0.0.
        Difference(kinds.get(i, "changed"), keys, *(old or [None]), *(new or [None]))
        for i, (keys, old, new) in enumerate(places)
    ]


def _unequal(before: Any, after: Any, keys: Keys) -> Iterator[tuple[Keys, list[Any], list[Any]]]:
    """The smallest unequal parts. Each side is a list of its value, or empty if it has none."""
    if type(before) is not type(after) or not isinstance(before, (dict, list)):
        yield keys, [before], [after]
        return
    old, new = dict(members(before)), dict(members(after))
    for key in old | new:
        if key not in old:
            yield (*keys, key), [], [new[key]]
        elif key not in new:
            yield (*keys, key), [old[key]], []
        elif old[key] is not new[key] and exact_text(old[key]) != exact_text(new[key]):
            yield from _unequal(old[key], new[key], (*keys, key))
