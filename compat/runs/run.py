"""One run, as callers get it: from its folder, or from its entry in a suite's ``runs.json``."""

import copy
import marshal
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from compat.codec import read_part
from compat.errors import CompatError, in_file
from compat.model import Run, RunSpec, Stat
from compat.records.run_files import RunFiles, SpecFile
from compat.records.spellings import require_same_content
from compat.runs.layout import Folder
from compat.runs.names import current_model, fingerprint, task_of
from compat.storage.entries import Entry
from compat.storage.json_stream import Part, open_document
from compat.storage.urls import join, known_secrets, name_of, parent_of, secrets_of

if TYPE_CHECKING:
    from compat.records.join import JoinedRecord


class RunFolder(RunFiles):
    """The files of one run. Get one from ``find_runs`` or ``open_run``.

    ``spec``, ``scenario`` and ``stats`` are each read on first use, in today's shape whichever
    HELM version wrote them. They raise ``CompatError`` if the file is damaged, and the last two
    also if it is absent. ``files`` says which files the run has.

    Example::

        run = compat.open_run("benchmark_output/runs/v1/mmlu:subject=anatomy,model=openai_gpt2")
        for record in run.records():
            print(record.request_state.instance.id, record.stats)
    """

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder.location, folder.run_files())

    @property
    def suite(self) -> str:
        """The name of the folder that holds this one."""
        return name_of(parent_of(self._canonical_path))

    @property
    def model(self) -> str:
        """The model's name from HELM 0.4.0 on. It is empty if nothing names the model."""
        return current_model(self.spec.adapter_spec)

    @cached_property
    def task(self) -> str:
        """The scenario with its arguments, such as ``mmlu:subject=philosophy``."""
        return task_of(self.spec)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of ``run_spec.json`` that is the same in every HELM version, without its name."""
        return fingerprint(self._spec_file.spec)

    def records(self, *, tokens: bool = True) -> Iterator["JoinedRecord"]:
        """Stream the request states with their stats. ``tokens=False`` leaves the tokens out."""
        from compat.records.join import joined_records

        return joined_records(self, tokens=tokens)

    def renamed(self, path: str, spec: RunSpec) -> "RunFolder":
        """A copy that reads the same files, and shows this path and spec in place of its own."""
        shown = copy.copy(self)
        vars(shown).pop("task", None)
        shown.path, shown.spec, shown._usable_spec = path, spec, spec
        return shown

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_secrets": secrets_of(self.path)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        known_secrets.update(state.pop("_secrets", {}))
        vars(self).update(state)

    def __repr__(self) -> str:
        return f"<RunFolder {self.path!r}>"


class ListedRun(RunFolder):
    """A run that has only the spec and stats of its entry in the ``runs.json`` at ``file``."""

    def __init__(self, file: str, index: int, run: Run, stored_stats: Any) -> None:
        # The path is as helm-summarize saw it, on any system.
        *parents, name = run.run_path.replace("\\", "/").rstrip("/").split("/")
        self.file, self.path = file, join(parent_of(file), name)
        self._index, self._suite = index, parents[-1] if parents else ""
        self._entries = {}
        self._usable_spec, self._spec_file = run.run_spec, SpecFile(run.run_spec, [])
        # A release can have thousands of runs with a thousand stats each.
        self._packed_stats = zlib.compress(marshal.dumps(stored_stats), 1)

    @property
    def suite(self) -> str:
        return self._suite

    @property
    def files(self) -> list[str]:
        return ["run_spec.json", "stats.json"]

    def load(self, name: str) -> Any:
        if name == "run_spec.json":
            return self.spec
        if name == "stats.json":
            with self.stored_stats() as (stats,):
                return read_part(stats)
        return super().load(name)

    def location_of(self, name: str) -> str:
        reason = "the run has no such file, since runs.json holds only its spec and stats"
        raise CompatError(reason, file=join(self.path, str(name)))

    @contextmanager
    def stored_stats(self) -> Iterator[Iterable[Part]]:
        stored = marshal.loads(zlib.decompress(self._packed_stats))
        with in_file(self.file):
            yield [Part(stored, list[Stat], (self._index, "stats"), 0)]


def read_runs_file(file: Entry, *, checks_stats: bool = True) -> Iterator[ListedRun | CompatError]:
    """The runs of a ``runs.json``. A damaged entry gives its error, and the others go on.

    Without ``checks_stats``, which takes most of the time, a damaged stat shows when it is read.
    """
    location = file.location
    try:
        require_same_content(file)
        with open_document(location, list[Run]) as document:
            for part in document.parts():
                if part.start is None:
                    read_part(part)
                    continue
                for index, raw in enumerate(part.value, part.start):
                    has_stats = isinstance(raw, dict) and isinstance(raw.get("stats"), list)
                    checked = raw | {"stats": []} if has_stats and not checks_stats else raw
                    try:
                        with in_file(location):
                            (run,) = read_part(Part([checked], list[Run], start=index))
                    except CompatError as error:
                        yield error
                    else:
                        yield ListedRun(location, index, run, raw["stats"])
    except CompatError as error:
        yield error
