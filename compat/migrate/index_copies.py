"""Copies of the remote files that planning reads, such as a release's index.

The migration then takes such a file from its copy, and a second migration does not fetch it.
"""

import os
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from compat.errors import CompatError
from compat.migrate.content import stored_chunks
from compat.migrate.journal import cache_folder, digest
from compat.migrate.one_file import require_json
from compat.storage.atomic import Draft
from compat.storage.fetching import in_order, is_remote, open_bytes, reading_copies
from compat.storage.folders import Folder, is_known_name, type_of
from compat.storage.locations import canonical, require

# Another migration to the same place may still be using a copy that this one has no use for.
_SECONDS_KEPT_UNUSED = 24 * 60 * 60


class IndexCopies:
    """``paths`` has the local copy of each file that was read within ``in_use``."""

    def __init__(self, folder: str) -> None:
        self.paths: dict[str, str] = {}
        self._folder = folder
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with reading_copies(self._copy_of):
            yield

    def _copy_of(self, location: str) -> str:
        if not (is_remote(location) and is_known_name(location)):
            return location
        # Without a folder to keep it in, the file is only fetched once more.
        with self._locks[location], reading_copies(None), suppress(OSError):
            if location not in self.paths:
                self.paths[location] = self._fetch(location)
        return self.paths.get(location, location)

    def _fetch(self, location: str) -> str:
        path = os.path.join(self._folder, digest(canonical(location) + require(location).stamp))
        if not os.path.exists(path):
            os.makedirs(self._folder, 0o700, exist_ok=True)
            with Draft(path, like="") as draft:
                draft.stream.writelines(stored_chunks(location))
                draft.stream.flush()
                try:
                    # A sign-in page must not be kept as if it were the file.
                    require_json(draft.path, type_of(location))
                except CompatError as error:
                    error.file = location
                    raise
                draft.publish()
        return path

    def remove_unused(self) -> None:
        used = set(self.paths.values())
        with suppress(OSError), os.scandir(self._folder) as copies:
            for copy in copies:
                is_old = time.time() - copy.stat().st_mtime > _SECONDS_KEPT_UNUSED
                if is_old and copy.path not in used:
                    os.unlink(copy.path)


@contextmanager
def index_copies(destination: str | None) -> Iterator[IndexCopies]:
    """The copies for a migration to ``destination``. With None, they last only for the block."""
    with ExitStack() as stack:
        if destination is None:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
        else:
            folder = os.path.join(cache_folder(), "indexes", digest(canonical(destination)))
        copies = IndexCopies(folder)
        yield copies
        copies.remove_unused()


def copy_specs_ahead(runs: Iterable[Folder]) -> None:
    """Within ``in_use``, fetch side by side the specs that planning is about to read one by one."""

    def copy(location: str) -> None:
        # Reading it again reports the cause.
        with suppress(CompatError, OSError), open_bytes(location):
            pass

    specs = (run.run_files().get("run_spec.json") for run in runs if is_remote(run.location))
    for _ in in_order(copy, (spec.location for spec in specs if spec)):
        pass
