"""The runs in a suite's ``runs.json``, which has the spec and the stats of each."""

import marshal
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from compat.codec import read_part
from compat.errors import CompatError, in_file
from compat.model import Run, Stat
from compat.runs.folder import RunFolder
from compat.storage.documents import Part, open_document
from compat.storage.fetching import is_remote
from compat.storage.folders import Folder
from compat.storage.locations import canonical, join, list_folder, look_up, name_of, parent_of


class ListedRun(RunFolder):
    """A run that takes its spec and stats from the ``runs.json`` at ``file``."""

    def __init__(self, file: str, index: int, run: Run, raw_stats: Any) -> None:
        # The path is as helm-summarize saw it, on any system.
        *parents, name = run.run_path.replace("\\", "/").rstrip("/").split("/")
        self.file, self.path = file, join(parent_of(file), name)
        self._index, self._suite = index, parents[-1] if parents else ""
        self._files, self._sizes = {}, {}
        self._remote, self._spec = {}, run.run_spec
        # A release can have thousands of runs with a thousand stats each.
        self._packed_stats = zlib.compress(marshal.dumps(raw_stats), 1)

    def at(self, location: str) -> "ListedRun":
        """This run, as the one in that folder. It gets the other files there, if that is free."""
        self.path, self._suite = location, name_of(parent_of(canonical(location)))
        if not is_remote(location) and look_up(location):
            super().__init__(Folder(location, (), list_folder(location)))
        return self

    @property
    def suite(self) -> str:
        return self._suite

    @property
    def files(self) -> list[str]:
        return sorted({"run_spec.json", "stats.json", *self._files})

    def load(self, name: str) -> Any:
        if name == "run_spec.json":
            return self._spec
        if name == "stats.json":
            with stored_stats(self) as (stats,):
                return read_part(stats)
        return super().load(name)


@contextmanager
def stored_stats(run: RunFolder) -> Iterator[Iterable[Part]]:
    """The JSON of any run's stats. An error that is raised inside the block names their file."""
    if isinstance(run, ListedRun):
        raw = marshal.loads(zlib.decompress(run._packed_stats))
        with in_file(run.file):
            yield [Part(raw, list[Stat], (run._index, "stats"), 0)]
    else:
        with open_document(run.location_of("stats.json"), list[Stat]) as document:
            yield document.parts()


def runs_in_suite_file(
    location: str, *, checks_stats: bool = True
) -> Iterator[ListedRun | CompatError]:
    """Stream the runs. An entry that cannot be read gives its error, and the others go on.

    Without ``checks_stats``, which takes most of the time, a damaged stat shows when it is read.
    """
    try:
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
