"""What ``check`` is to read, and what only a whole run or folder shows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from compat.codec import AnyPath
from compat.errors import CompatError
from compat.model.findings import Finding
from compat.progress import current_progress
from compat.records.join import count_unmatched_stats
from compat.records.run_files import STATE_FILES
from compat.runs.filters import RunFilter
from compat.runs.find import chosen_folders
from compat.runs.layout import NOT_RUNS, Folder
from compat.runs.run import RunFolder
from compat.runs.walk import NotStoredError, nothing_found, require_root
from compat.storage.locations import Entry, absolute, as_location, name_of

# The kinds of finding that no file shows by itself.
FOLDER_FINDINGS = ("skip", "unmatched", "absent")
_NEEDED_TO_SUMMARIZE = ("run_spec.json", "stats.json")


@dataclass
class FileToCheck:
    """One task of a check, with the findings that its folder has given."""

    entry: Entry
    # The same place for a worker that has another working directory.
    location: str
    warnings: list[Finding] = field(default_factory=list)
    # Set for a per_instance_stats.json, which is then compared with the run's instances.
    run: RunFolder | None = None

    def files_read(self) -> list[Entry]:
        if self.run is None:
            return [self.entry]
        state = self.run.remote_files(STATE_FILES)[:1]
        return [self.entry, *state, *self.run.remote_files(_NEEDED_TO_SUMMARIZE)]

    def warnings_of_run(self) -> Iterator[Finding]:
        yield from self.warnings
        try:
            count = count_unmatched_stats(self.run) if self.run else 0
        except CompatError:
            return  # The broken file has a report of its own.
        if count:
            message = "per_instance_stats.json has stats that match no instance of the run"
            yield Finding("unmatched", "$[]", message, count)


class FilesToCheck:
    """The ``files`` at or under some paths, and the ``errors`` of what could not be listed."""

    def __init__(self, paths: list[AnyPath], wanted: RunFilter) -> None:
        self.files: dict[str, FileToCheck] = {}
        self.errors: list[CompatError] = []
        self._wanted = wanted
        for path in paths:
            self._add(as_location(path))
        if not self.files:
            cause = f"none has {wanted}" if paths else "the list of paths is empty"
            raise CompatError(f"no matching run found: {cause}")

    def _add(self, path: str) -> None:
        root = require_root(path)
        if root.kind != "folder":
            if self._wanted:
                raise CompatError("a filter chooses runs, and this is a single file", file=path)
            self._file(root)
            return
        errors: list[CompatError] = []
        folders = chosen_folders(root.location, self._wanted, errors.append)
        added = [self._add_folder(folder) for folder in folders]
        if not any(added):
            if self._wanted:
                self.errors += errors
                return
            raise nothing_found(path)
        for error in errors:
            if isinstance(error, NotStoredError):
                files = next(filter(None, added))
                index = (
                    files.get("runs_to_run_suites.json")
                    or files.get("run_specs.json")
                    or next(iter(files.values()))
                )
                index.warnings.append(Finding("absent", "$", error.reason, len(error.runs) or 1))
            else:
                self.errors.append(error)

    def _file(self, entry: Entry) -> FileToCheck:
        location = absolute(entry.location)
        self.files[location] = FileToCheck(entry, location)
        return self.files[location]

    def _add_folder(self, folder: Folder) -> dict[str, FileToCheck]:
        files = {name: self._file(entry) for name, entry in folder.run_files().items()}
        current_progress().found(len(files))
        if folder.is_run:
            if cause := _why_skipped(folder):
                first = files.get("run_spec.json") or next(iter(files.values()))
                first.warnings.append(
                    Finding("skip", "$", f"helm-summarize skips this run: {cause}")
                )
            if "per_instance_stats.json" in files:
                files["per_instance_stats.json"].run = RunFolder(folder)
        return files


def _why_skipped(run: Folder) -> str | None:
    if name_of(run.location) in NOT_RUNS:
        return f"it takes no folder named {name_of(run.location)} for a run"
    stored = {entry.name for entry in run.entries if entry.kind == "file"}
    missing = [name for name in _NEEDED_TO_SUMMARIZE if name not in stored]
    return f"it has no {' and no '.join(missing)}" if missing else None
