"""Checking run files: the era, the round trip, and what stock HELM would make of each."""

import operator
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

from compat.check.round_trip import round_trip
from compat.codec import AnyPath, collector_paused, require_index_shape
from compat.convert.rules import MISSING_KEY, upgrade
from compat.errors import CompatError, ErrorHandler
from compat.model.file_types import FILE_TYPES, TABLES_FOLDER
from compat.model.findings import Finding, Findings
from compat.paths import grouped_path
from compat.progress import current_progress
from compat.records.join import count_unmatched_stats
from compat.records.run_files import STATE_FILES, missing_keys
from compat.records.spellings import require_same_content
from compat.runs.filters import Filters, RunFilter
from compat.runs.find import chosen_folders
from compat.runs.layout import NOT_RUNS, Folder
from compat.runs.run import RunFolder
from compat.runs.walk import NotStoredError, nothing_found, require_root
from compat.schemas import eras, predictions
from compat.schemas.objects import Gathered, MistypedAtPath, gather
from compat.schemas.releases import newest, release_or_file, releases
from compat.schemas.snapshot import Snapshot
from compat.steps.builtin import STEPS, UNRELEASED_STEPS
from compat.steps.engine import Migrator
from compat.storage.decoding import Advance
from compat.storage.entries import Entry
from compat.storage.file_names import current_name, type_of
from compat.storage.json_stream import Part, open_document
from compat.storage.urls import absolute, name_of, parent_of
from compat.values import one_or_many
from compat.workers import Workers

if TYPE_CHECKING:
    from typing_extensions import Unpack

VERDICTS = ("ok", "failed", "unreadable")
# The kinds of finding that no file shows by itself.
FOLDER_FINDINGS = ("skip", "unmatched", "absent")
_NEEDED_TO_SUMMARIZE = ("run_spec.json", "stats.json")


@dataclass(frozen=True)
class FileReport:
    """The result for one file. ``verdict`` is "ok", "failed" or "unreadable"."""

    file: str
    era: eras.Era | None = None
    # Why it cannot be read, or what a round trip loses or invents.
    problems: tuple[Finding, ...] = ()
    # What stock HELM would do wrong.
    warnings: tuple[Finding, ...] = ()
    # What is not known.
    notes: tuple[Finding, ...] = ()
    needs_migration: bool = False

    @property
    def verdict(self) -> str:
        if self.problems:
            return "unreadable" if self.era is None else "failed"
        return "ok"

    def as_json(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "era": self.era and str(self.era),
            "verdict": self.verdict,
            "needs_migration": self.needs_migration,
            "problems": [problem.as_json() for problem in self.problems],
            "warnings": [warning.as_json() for warning in self.warnings],
            "notes": [note.as_json() for note in self.notes],
        }


@dataclass(frozen=True)
class CheckReport:
    """What ``check`` found: a report for each of the ``files``. ``against`` is as it was given."""

    files: list[FileReport]
    against: str | None = None

    @property
    def ok(self) -> bool:
        """Whether every file passed. Warnings do not count."""
        return all(file.verdict == "ok" for file in self.files)

    def as_json(self) -> dict[str, Any]:
        """What ``helm-compat check --format json`` prints."""
        counts = Counter(file.verdict for file in self.files)
        return {
            "summary": {"files": len(self.files)}
            | {verdict: counts[verdict] for verdict in VERDICTS},
            "against": self.against,
            "files": [file.as_json() for file in self.files],
        }


@dataclass
class _FileToCheck:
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


def _files_at(root: Entry, wanted: RunFilter, on_error: ErrorHandler) -> list[_FileToCheck]:
    """The files at or under a path. ``on_error`` hears of what could not be listed."""
    if root.kind != "folder":
        if wanted:
            raise CompatError(
                "a filter chooses runs, and this is a single file", file=root.location
            )
        return [_FileToCheck(root, absolute(root.location))]
    errors: list[CompatError] = []
    chosen = chosen_folders(root.location, wanted, errors.append)
    folders = [files for files in map(_files_of, chosen) if files]
    if not (folders or wanted):
        raise nothing_found(root.location)
    for error in errors:
        if folders and isinstance(error, NotStoredError):
            index = _first_of(folders[0], "runs_to_run_suites.json", "run_specs.json")
            index.warnings.append(Finding("absent", "$", error.reason, len(error.runs) or 1))
        else:
            on_error(error)
    return [file for files in folders for file in files.values()]


def _files_of(folder: Folder) -> dict[str, _FileToCheck]:
    entries = folder.run_files().items()
    files = {name: _FileToCheck(entry, absolute(entry.location)) for name, entry in entries}
    current_progress().found(len(files))
    if folder.is_run:
        if cause := _why_skipped(folder):
            warning = Finding("skip", "$", f"helm-summarize skips this run: {cause}")
            _first_of(files, "run_spec.json").warnings.append(warning)
        if "per_instance_stats.json" in files:
            files["per_instance_stats.json"].run = RunFolder(folder)
    return files


def _first_of(files: dict[str, _FileToCheck], *preferred: str) -> _FileToCheck:
    """The file under which a warning about the whole folder is listed."""
    return next(files[name] for name in (*preferred, *files) if name in files)


def _why_skipped(run: Folder) -> str | None:
    if name_of(run.location) in NOT_RUNS:
        return f"it takes no folder named {name_of(run.location)} for a run"
    stored = {entry.name for entry in run.entries if entry.kind == "file"}
    missing = [name for name in _NEEDED_TO_SUMMARIZE if name not in stored]
    return f"it has no {' and no '.join(missing)}" if missing else None


def check(
    paths: AnyPath | Iterable[AnyPath],
    *,
    against: AnyPath | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    **filters: "Unpack[Filters]",
) -> CheckReport:
    """Check that files, runs or trees are read and written back without losing a value.

    ``against`` names a HELM version or a snapshot file, whose reader must be able to read them too.
    ``jobs`` and ``scheduler`` are as for ``migrate``, and the filters as for ``find_runs``. Raises
    ``CompatError`` if a path holds no run files; a bad file gets its report like any other.

    Example::

        report = compat.check("benchmark_output", against="0.4.0")
        print([file.file for file in report.files if file.verdict != "ok"])
    """
    against, workers = os.fspath(against) if against else None, Workers(jobs, scheduler)
    reader = release_or_file(against) if against else None
    if reader and not reader.files.keys() & newest().files.keys():
        raise CompatError("this snapshot describes none of HELM's run files", file=against)
    wanted, listed = RunFilter(**filters), one_or_many(paths)
    errors: list[CompatError] = []
    roots = list(map(require_root, listed))
    found = {
        file.location: file for root in roots for file in _files_at(root, wanted, errors.append)
    }
    if not found:
        cause = f"none has {wanted}" if listed else "the list of paths is empty"
        raise CompatError(f"no matching run found: {cause}")
    reports = [_unreadable(str(error.file), error) for error in errors]
    tasks = [(file, file.entry.size) for file in found.values()]
    done = workers.run(
        partial(_check_task, reader),
        tasks,
        lambda file, error: _unreadable(file.location, error),
        files=_FileToCheck.files_read,
    )
    reports += [replace(report, file=file.entry.location) for file, report in done]
    return CheckReport(sorted(reports, key=lambda report: report.file), against)


def _check_task(reader: Snapshot | None, file: _FileToCheck, advance: Advance | None) -> FileReport:
    try:
        require_same_content(file.entry)
        with collector_paused():
            report = _check_file(file.location, advance, reader)
    except CompatError as error:
        report = _unreadable(file.location, error)
    return replace(report, warnings=(*report.warnings, *file.warnings_of_run()))


def _unreadable(location: str, error: CompatError) -> FileReport:
    return FileReport(location, problems=(Finding.from_error(error),))


def _check_file(location: str, advance: Advance | None, reader: Snapshot | None) -> FileReport:
    hint, name = type_of(location), current_name(location)
    has_former_name = not name_of(location).startswith(name)
    # A table is named after its group, which may be named like any file.
    name = name if hint == FILE_TYPES.get(name) else TABLES_FOLDER
    migrate, era = Migrator(STEPS), eras.of_file_name(name)
    defaults, by_reader = Findings(), _ReaderProblems(reader, name)
    problems = by_reader.problems
    with open_document(location, hint, advance) as document:
        by_reader.add_packaging(document.packaging)
        for part in document.parts():
            require_index_shape(part)
            for error in part.rounded_numbers():
                problems.add(Finding("rounded", grouped_path(error.keys), error.reason))
            try:
                with part.locating():
                    migrated = part._replace(value=migrate(part.value, part.hint, part.keys))
                for finding in round_trip(migrated):
                    (defaults if finding.kind == "default" else problems).add(finding)
            except CompatError as error:
                # A fork's own types decide what its files may hold.
                if not reader or reader.label in releases() or not predictions.reads(reader, name):
                    return FileReport(location, problems=_causes(error, part))
                message = (
                    f"no round trip was tried, as HELM's own classes refuse it: {error.reason}"
                )
                defaults.add(Finding("fork", grouped_path(error.keys), message))
            # A slim file has the keys of its full one, though nothing reads it.
            gathered = list(gather(newest(), name.replace("_slim", ""), part.value, part.keys))
            for found in gathered:
                era = reduce(operator.and_, eras.evidence(found), era)
            by_reader.add(gather(reader, name, part.value, part.keys) if reader else gathered)
            by_reader.add_numbers(part)

    applied = {change.kind for change in migrate.findings(notes=False)}
    if has_former_name or applied & {step.name for step in UNRELEASED_STEPS}:
        era &= eras.UNRELEASED
    notes = migrate.findings(notes=True)
    explained = {note.path for note in notes}
    notes += [note for note in defaults.total() if note.path not in explained]
    outdated = bool(applied or document.packaging or has_former_name)
    return FileReport(
        location, era, problems.total(), by_reader.warnings.total(), tuple(notes), outdated
    )


def _causes(error: CompatError, part: Part) -> tuple[Finding, ...]:
    """The error and, if it is about a missing key, every other key that the part lacks."""
    causes = Findings()
    causes.add(Finding.from_error(error))
    if error.reason == MISSING_KEY:
        for keys in map(part.in_file, missing_keys(upgrade(part.value, part.hint), part.hint)):
            if keys != error.keys:
                causes.add(Finding("error", grouped_path(keys), MISSING_KEY))
    return causes.total()


class _ReaderProblems:
    """A crash or a wrong type is a problem with a reader that was named, and else a warning."""

    def __init__(self, named: Snapshot | None, file: str) -> None:
        self._reader, self._file = named or newest(), file
        self.problems, self.warnings = Findings(), Findings()
        self._serious = self.problems if named else self.warnings

    def add_packaging(self, packaging: Sequence[str]) -> None:
        message = f"it is stored as {' and '.join(packaging)}, not as plain UTF-8"
        if packaging and predictions.reads(self._reader, self._file):
            self._serious.add(Finding("crash", "$", message))
        elif packaging:
            self.warnings.add(Finding("page", "$", message))

    def add(self, gathered: Iterable[Gathered]) -> None:
        for found in gathered:
            for finding in predictions.predict(self._reader, self._file, found):
                is_serious = isinstance(found, MistypedAtPath) or predictions.is_sure_crash(finding)
                (self._serious if is_serious else self.warnings).add(finding, group=finding.message)

    def add_numbers(self, part: Part) -> None:
        if "NaN" in part.text or "Infinity" in part.text:
            for finding in predictions.non_finite_numbers(part.value, part.keys):
                self.warnings.add(finding)


def by_folder(reports: Iterable[FileReport]) -> dict[str, list[FileReport]]:
    folders: dict[str, list[FileReport]] = {}
    for report in reports:
        folders.setdefault(parent_of(report.file) or ".", []).append(report)
    return folders


def era_of(folder: Iterable[FileReport]) -> str:
    """The HELM versions that can have written a folder's files. Empty if that is not known."""
    dated = ((name_of(report.file), report.era) for report in folder if report.era)
    return str(eras.of_folder(dated) or "")
