"""One run, as callers get it."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from compat.records.join import JoinedRecord, joined_records
from compat.records.run_files import RunFiles
from compat.runs.names import fingerprint
from compat.runs.read_ahead import Place
from compat.storage import secrets
from compat.storage.fetching import is_remote
from compat.storage.locations import Entry, canonical, name_of, parent_of
from compat.storage.trees import Folder


class RunFolder(RunFiles):
    """The files of one run. Get one from ``find_runs`` or ``open_run``.

    ``spec``, ``scenario`` and ``stats`` are each read on first use, as the current shape whichever
    release wrote them. They raise ``CompatError`` if the run lacks that file or it is damaged;
    ``files`` says which it has.

    Example::

        run = compat.open_run("benchmark_output/runs/v1/mmlu:subject=anatomy,model=openai_gpt2")
        for record in run.records():
            print(record.request_state.instance.id, record.stats)
    """

    _in_search: Place | None = None

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder)
        self._place = canonical(self.path)
        self._remote = folder.run_files() if is_remote(self.path) else {}

    @property
    def suite(self) -> str:
        """The name of the folder that holds this one."""
        return name_of(parent_of(self._place))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the run's spec that is the same in every release. Its name does not count."""
        return fingerprint(self.spec)

    def records(self, *, tokens: bool = True) -> Iterator[JoinedRecord]:
        """Stream the request states with their stats. ``tokens=False`` leaves the tokens out."""
        return joined_records(self, tokens=tokens)

    def location_of(self, name: str) -> str:
        """The path or URL of one of the run's files, which may be stored under another name."""
        if self._in_search and name in self._remote:
            self._in_search.about_to_read(name)
        return super().location_of(name)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_in_search": None, "_secrets": secrets.secrets_of(self.path)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        secrets.known.update(state.pop("_secrets", {}))
        vars(self).update({"_remote": {}} | state)

    def __repr__(self) -> str:
        return f"<RunFolder {self.path!r}>"


def remote_files(run: RunFolder, names: Iterable[str]) -> list[Entry]:
    """Those of the named files that take a request, for ``fetched_ahead`` or ``Workers.run``."""
    return [run._remote[name] for name in names if name in run._remote]


def follow(run: RunFolder, before: RunFolder | None) -> None:
    """Have a caller who reads ``before`` and then ``run`` find the next runs' files fetched."""
    run._in_search = Place(run._remote, before._in_search if before else None)
