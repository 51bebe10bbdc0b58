"""Checking run files: the era, the round trip, and what stock HELM would make of each."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from compat.codec import collector_paused
from compat.conformance import stock
from compat.conformance.round_trip import BACKENDS, Backends, round_trip
from compat.files.decoding import Advance, open_text
from compat.files.documents import Document
from compat.files.locations import Entry, absolute, name_of
from compat.files.trees import current_name, find_files, type_of
from compat.migrations.driver import Migrator
from compat.migrations.steps import STEPS, UNRELEASED_STEPS
from compat.model.errors import CompatError
from compat.model.findings import Finding, Findings
from compat.model.values import exact_text
from compat.schemas import eras
from compat.schemas.objects import objects_by_path
from compat.workers import Workers


@dataclass(frozen=True)
class FileReport:
    file: str
    era: eras.Era | None = None
    # Why it cannot be read, or what a round trip loses or invents.
    problems: tuple[Finding, ...] = ()
    # What stock HELM would do wrong.
    warnings: tuple[Finding, ...] = ()
    # What is not known.
    notes: tuple[Finding, ...] = ()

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
            "problems": [each.as_json() for each in self.problems],
            "warnings": [each.as_json() for each in self.warnings],
            "notes": [each.as_json() for each in self.notes],
        }


def check(paths: Iterable[str], workers: Workers) -> list[FileReport]:
    """Check files, runs or trees. A bad file gets its report like any other."""
    reports: list[FileReport] = []
    entries: dict[str, Entry] = {}

    def unlistable(error: CompatError) -> None:
        reports.append(FileReport(str(error.file), problems=(Finding.from_error(error),)))

    for path in paths:
        found = list(find_files(path, unlistable))
        if not found:
            raise CompatError("no HELM run files found", file=path)
        entries |= {absolute(entry.location): entry for entry in found}
    tasks = [(location, entry.size) for location, entry in entries.items()]
    for location, report in workers.run(check_file, tasks):
        reports.append(replace(report, file=entries[location].location))
    return sorted(reports, key=lambda report: report.file)


def check_file(
    location: str, advance: Advance | None = None, backends: Backends = BACKENDS
) -> FileReport:
    try:
        with collector_paused():
            return _check_file(location, advance, backends)
    except CompatError as error:
        return FileReport(location, problems=(Finding.from_error(error),))


def _check_file(location: str, advance: Advance | None, backends: Backends) -> FileReport:
    hint, name = type_of(location), current_name(location)
    migrate = Migrator(STEPS)
    era = eras.Era()
    problems, defaults, warnings = Findings(), Findings(), Findings()
    found = list(stock.whole_file_warnings(name))
    with open_text(location, advance) as text:
        if text.packaging:
            found.append(Finding("crash", "$", f"stored as {' and '.join(text.packaging)}"))
        for part in Document(text.scanner, hint).parts():
            with part.locating():
                migrated = part._replace(value=migrate(part.value, part.hint, part.keys))
            for finding in round_trip(migrated, backends):
                (defaults if finding.kind == "default" else problems).add(finding)
            for objects in objects_by_path(part):
                for piece in eras.evidence(objects):
                    era &= piece
                found += stock.warnings(objects, name)
            source = exact_text(part.value)
            if "NaN" in source or "Infinity" in source:
                found += stock.non_finite_numbers(part.value, part.keys)
            for finding in found:
                warnings.add(finding, group=finding.message)
            found = []

    unreleased = {step.name for step in UNRELEASED_STEPS}
    renamed = not name_of(location).startswith(name)
    if renamed or any(change.kind in unreleased for change in migrate.findings(notes=False)):
        era &= eras.UNRELEASED
    if name.endswith("_slim.json"):
        era &= eras.up_to("0.1.0")
    notes = migrate.findings(notes=True)
    explained = {note.path for note in notes}
    notes += [each for each in defaults.total() if each.path not in explained]
    return FileReport(location, era, problems.total(), warnings.total(), tuple(notes))
