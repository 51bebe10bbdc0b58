"""Which subclass of `Input`, `Instance`, `Output` or `Reference` stands for which."""

from collections.abc import Collection

from compat.schemas.snapshot import Snapshot


def counterpart(writer: Snapshot, reader: Snapshot, base: str, name: str) -> str:
    """The reader's class for one of the writer's subclasses, or else the base class.

    A file does not name the subclass, so one with the same fields will do under any name.
    """
    own = _own_fields(writer, base, name)
    options = reader.subclasses.get(base, [])
    if name in options and _own_fields(reader, base, name).keys() & own.keys():
        return name
    same = [each for each in options if _own_fields(reader, base, each) == own]
    if same or name in options:
        return same[0] if same else name
    shared = {
        each: len(_own_fields(reader, base, each).keys() & own.keys())
        for each in options
        if each not in writer.subclasses[base]
    }
    return max(filter(shared.get, shared), key=shared.__getitem__, default=base)


def as_base(snapshot: Snapshot, base: str, name: str) -> Snapshot:
    """The snapshot in which every object of the base class is of this subclass."""
    view = Snapshot(snapshot.data, snapshot.label)
    view.classes[base] = view.classes[name]
    return view


def without_subclasses(snapshot: Snapshot, names: Collection[str]) -> Snapshot:
    if not names or not snapshot.subclasses:
        return snapshot
    kept = {
        base: [each for each in subclasses if each.rpartition(".")[2] not in names]
        for base, subclasses in snapshot.subclasses.items()
    }
    return Snapshot(snapshot.data | {"subclasses": kept}, snapshot.label)


def _own_fields(snapshot: Snapshot, base: str, name: str) -> dict[str, tuple[object, ...]]:
    inherited = snapshot.classes[base]
    fields = snapshot.classes[name].items()
    return {key: field[2:] for key, field in fields if inherited.get(key) != field}
