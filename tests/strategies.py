"""Hypothesis strategies for JSON, and for files of the model."""

from hypothesis import strategies as st

from compat import AdapterSpec, Instance
from compat.model.shapes import Free, Items, Leaf, field_rules, shape_of

# No low surrogate: JSON itself would join one to a high surrogate before it.
texts = st.text(
    st.characters(exclude_categories=["Cs"]) | st.sampled_from('"\\\n\x7f\ud83d'), max_size=6
)
SCALARS = {str: texts, int: st.integers(), float: st.floats(), bool: st.booleans()}


def nested(leaves):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
        max_leaves=6,
    )


json_values = nested(st.one_of(st.none(), *SCALARS.values()))
json_objects = st.dictionaries(texts, json_values, max_size=3)
finite = st.floats(allow_nan=False, allow_infinity=False)
data = st.dictionaries(texts, nested(texts | st.integers() | finite), max_size=3)
unknown_keys = st.dictionaries(texts.map("fork_{}".format), json_values, max_size=1)


def stored(hint):
    """JSON of the current era for a type such as ``list[Stat]``, with unknown keys in it."""
    return _stored(shape_of(hint))


def _stored(shape):
    if isinstance(shape, Leaf):
        return st.one_of(*(SCALARS[cls] for cls in shape.types))
    if isinstance(shape, Free):
        return json_objects
    if isinstance(shape, Items):
        item = _stored(shape.item)
        return (
            st.lists(item, max_size=2)
            if shape.container is list
            else st.dictionaries(texts, item, max_size=2)
        )
    always, sometimes = {}, {}
    for name, rule in field_rules(shape.cls).items():
        (sometimes if rule.optional else always)[name] = _stored(rule.shape)
    if shape.cls is Instance:
        sometimes["data"] = data
    if shape.cls is AdapterSpec:
        sometimes["args"] = json_objects
    return st.builds(dict.__or__, st.fixed_dictionaries(always, optional=sometimes), unknown_keys)
