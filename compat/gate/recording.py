"""Take a snapshot: the declared schema, and the losses that the codec has with it."""

import json
from collections.abc import Iterable
from itertools import chain

from compat.gate.process import Process
from compat.gate.witnesses import corpus
from compat.gate.witnesses.losses import RoundTrip, can_read, refused_classes
from compat.gate.witnesses.samples import class_places, sample_object
from compat.paths import ABSENT, value_at
from compat.schemas.snapshot import FORMAT, FORMAT_KEY, Snapshot


def declared(process: Process) -> Snapshot:
    schema = process.schema | {"classes": dict(sorted(process.schema["classes"].items()))}
    return Snapshot({FORMAT_KEY: FORMAT, **schema}, process.source.label)


def record(process: Process, own: Iterable[corpus.CorpusDocument] = ()) -> Snapshot:
    snapshot = declared(process)
    losses: dict[str, dict[str, str]] = {file: {} for file in snapshot.files}
    for original in chain(corpus.shipped(), corpus.generated(snapshot), own):
        if can_read(snapshot, *original[:2]):
            for loss in RoundTrip(original, process.run(*original[:2]), snapshot).losses(snapshot):
                if not loss.is_among(losses[original.file]):
                    losses[original.file][loss.recorded_as] = loss.harm
    files = {
        file: entry
        | ({"keeps_unknown_keys": True} if _keeps_unknown_keys(process, snapshot, file) else {})
        | ({"losses": dict(sorted(losses[file].items()))} if losses[file] else {})
        for file, entry in snapshot.data["files"].items()
    }
    data = snapshot.data | {"files": files}
    untried = refused_classes(Snapshot(data, snapshot.label)) | process.unloadable.keys()
    if untried:
        data["untried"] = {name: process.digests[name] for name in sorted(untried)}
    if process.spec_classes:
        data["spec_classes"] = process.spec_classes
    return Snapshot(data, snapshot.label)


def _keeps_unknown_keys(process: Process, snapshot: Snapshot, file: str) -> bool:
    if snapshot.files[file].reader is None:
        return False
    cls, place, _ = next(class_places(snapshot, file))
    place = place.inside(sample_object(snapshot, cls), "a key of a fork")
    written = process.run(file, place.document(1)).written.values()
    return bool(written) and all(
        value_at(json.loads(text), place.keys) is not ABSENT for text in written
    )
