"""Judging remote runs by index files alone, so that nothing of a refused run is fetched."""

from contextlib import suppress

from compat.errors import CompatError
from compat.runs.filters import RunFilter
from compat.runs.preselection import Preselection
from compat.storage import indexes
from compat.storage.folders import Folder
from compat.storage.locations import Entry, is_url, name_of
from compat.storage.releases import release_in


class Prefilter:
    """A suite's own index decides. In a project of releases a suite has none, and theirs do.

    Show it each folder of a walk with ``note``. ``accepted`` has the runs that are sure to pass.
    """

    def __init__(self, wanted: RunFilter) -> None:
        self.accepted: set[str] = set()
        self._wanted = wanted
        self._own = Preselection(wanted, trusts_index=True)
        # Each release with its runs' suites. The largest comes first, so few others are read.
        self._releases: list[tuple[dict[str, str], Folder, Preselection]] = []
        self._unindexed: set[str] = set()

    def note(self, folder: Folder) -> None:
        if not (is_url(folder.location) and self._wanted.needs_specs) or folder.is_run:
            return
        files = {name: entry.location for name, entry in folder.run_files().items()}
        if "run_specs.json" not in files:
            self._unindexed.add(folder.location)
        elif folder.names and release_in(folder):
            # The release reports a broken index itself.
            with suppress(CompatError):
                judge = Preselection(self._wanted, trusts_index=True)
                self._releases.append((indexes.suites_by_run(files) or {}, folder, judge))
                self._releases.sort(key=lambda release: -len(release[0]))

    def enter(self, folder: Folder, entry: Entry) -> bool:
        index, judge = folder, self._own
        for suites, release, its_judge in self._releases:
            is_listed = suites.get(entry.name) == name_of(folder.location)
            if is_listed and folder.location in self._unindexed:
                index, judge = release, its_judge
                break
        enters = judge.enter(index, entry)
        if entry.location in judge.accepted:
            self.accepted.add(entry.location)
        return enters
