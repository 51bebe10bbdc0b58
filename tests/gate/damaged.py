"""Snapshots with any value at any place."""

from functools import reduce
from operator import getitem

from hypothesis import strategies as st

from tests.support import leaves, read, write

ABSENT = object()
NAMES = [
    "int",
    "str",
    "None",
    "Any",
    "RunSpec",
    "AdapterSpec",
    "...",
    "1",
    "'a'",
    "[1]",
    "9" * 5000,
]
TYPES = st.recursive(
    st.sampled_from(NAMES),
    lambda inner: (
        st.builds(
            "{}[{}]".format,
            st.sampled_from(["list", "dict", "tuple", "set", "Literal", "Enum", "Python"]),
            st.lists(inner, max_size=2).map(lambda parts: ", ".join(parts) or "()"),
        )
        | st.builds("{} | {}".format, inner, inner)
    ),
    max_leaves=4,
)
VALUES = TYPES | st.sampled_from([ABSENT, None, True, 10**400, 0.5, "", [], [1], {}, {"a": []}])


def damaged(snapshot, folder, data):
    """A copy of the snapshot file, in which Hypothesis has replaced or deleted one value."""
    document = read(snapshot)
    places = {keys[:depth]: 0 for keys, _ in leaves(document) for depth in range(1, len(keys) + 1)}
    *outer, key = data.draw(st.sampled_from(list(places)))
    holder = reduce(getitem, outer, document)
    holder[key] = data.draw(VALUES)
    if holder[key] is ABSENT:
        del holder[key]
    return write(folder / "schema.json", document)
