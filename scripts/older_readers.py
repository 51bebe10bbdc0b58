"""Give run files to a release's real reader, as they are and after `migrate --to`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from compat.errors import CompatError
from compat.gate.corpus import CorpusDocument
from compat.gate.process import Outcome, Process, run_file_types
from compat.migrate.options import Options
from compat.migrate.pipeline import Pipeline
from compat.model.file_types import FILE_TYPES
from compat.model.findings import Finding
from compat.schemas.predictions import reads
from compat.schemas.releases import release
from compat.storage.json_stream import Part, read_json


class Trial(NamedTuple):
    """One file and one reader."""

    original: CorpusDocument
    before: Outcome
    # Either the refusal, or the file that `--to` writes with its notes and what the reader does.
    refusal: CompatError | None
    migrated: Any = None
    notes: Sequence[Finding] = ()
    after: Outcome = Outcome()


def files_under(folder: Path) -> Iterator[CorpusDocument]:
    """All but runs.json, which is large and only repeats the runs."""
    for path in sorted(folder.rglob("*.json")):
        if path.name in run_file_types() and path.name != "runs.json":
            yield CorpusDocument(path.name, read_json(path), str(path))


class Reader:
    """One release. Many writers write the same file, and it is tried only once."""

    def __init__(self, version: str, process: Process) -> None:
        self._process = process
        self._migrations = {
            file: Pipeline(Options(to=version), file, hint)
            for file, hint in FILE_TYPES.items()
            if reads(release(version), file)
        }
        self._tried: dict[tuple[str, str], Trial] = {}

    def trials(self, documents: Sequence[CorpusDocument]) -> Iterator[Trial]:
        """For each of the files that this release has a reader for."""
        for original in documents:
            if original.file in self._migrations:
                if (key := (original.file, json.dumps(original.document))) not in self._tried:
                    self._tried[key] = self._trial(original)
                yield self._tried[key]

    def _trial(self, original: CorpusDocument) -> Trial:
        file, document = original[:2]
        before, migration = self._process.run(file, document), self._migrations[file]
        migration.forget()
        try:
            migrated = migration(Part(document, FILE_TYPES[file]))
        except CompatError as refusal:
            return Trial(original, before, refusal)
        after = before if migrated is document else self._process.run(file, migrated)
        return Trial(original, before, None, migrated, migration.notes(), after)
