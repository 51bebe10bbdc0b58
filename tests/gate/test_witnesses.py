"""The objects that the gate makes up."""

import pytest

from compat.gate.witnesses import varied_objects
from compat.paths import ABSENT
from compat.schemas.releases import newest
from compat.schemas.snapshot import Snapshot
from compat.schemas.types import parse_type
from compat.schemas.validation import misfits

SPELLINGS = ["dict[str, list[int]]", "tuple[int, str]", "set[str]", "Literal['a', 'b']", "Any"]


@pytest.mark.parametrize("cls", ["Row", "RequestResult", "Request", "Instance"])
def test_they_fit_their_class_and_vary_every_field(cls):
    row = {f"f{number}": {"type": spelling} for number, spelling in enumerate(SPELLINGS)}
    row["rows"] = {"type": "list[Row] | Row | None"}
    classes = newest().data["classes"] | {"Row": {"fields": row}}
    snapshot = Snapshot(newest().data | {"classes": classes}, "")
    fields = snapshot.classes[cls]

    objects = list(varied_objects(snapshot, cls, fields, {"f0": [], "f2": ["listed"], "rows": []}))

    assert [misfit for node in objects for misfit in misfits(snapshot, parse_type(cls), node)] == []
    for key, field in fields.items():
        values = [node.get(key, ABSENT) for node in objects]
        assert len(set(map(repr, values))) > 1
        assert (ABSENT in values) == (not field.is_required)
        assert None in values or not field.type.is_nullable
