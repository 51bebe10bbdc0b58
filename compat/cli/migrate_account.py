"""The parts of ``migrate``'s text report that are about values: losses, steps and ``--drop``."""

from collections.abc import Iterator

from compat.cli.output import print_line, print_table
from compat.migrate.report import LEFTOVER, LOSS, UNPARSED, MigrationReport
from compat.model.notes import counted, some_of
from compat.steps.fork_steps.account import Entry

# The kinds of note that are printed here, and not among the others.
OWN_NOTES = (LOSS, LEFTOVER, UNPARSED)
_FILES_NAMED = 50


def print_warnings(report: MigrationReport) -> None:
    """What must be seen before the result is used or shared. The report leads with it."""
    lines = [*_losses(report), *_leftovers(report)]
    for line in lines:
        print_line(line)
    if lines:
        print_line()


def print_account(report: MigrationReport) -> None:
    if report.account:
        header = ("Your step", "Did", "Values", "Where", "Example")
        print_table(header, [_row(entry) for entry in report.account])
        print_line()
    for entry in report.account:
        if entry.kind == "skipped":
            left = f"step {entry.step} left {counted(entry.count, 'value')} unchanged"
            print_line(
                f"note: {entry.path}: {left}; check its `where`, or the `if` in its function"
            )
        elif entry.loss and entry.declared and not entry.name.startswith("remove "):
            print_line(f"declared loss: {entry.path}: {entry}; the reason: {entry.declared}")
    for name, count in report.dropped.items():
        print_line(f"dropped: {name}: {counted(count, 'value')}, copies included")
    if unparsed := [
        file.file for file in report.files if any(n.kind == UNPARSED for n in file.notes)
    ]:
        print_line(f"left out, as --drop cannot look inside: {some_of(unparsed, _FILES_NAMED)}")


def _row(entry: Entry) -> tuple[str, ...]:
    did = f"{entry.kind}, with loss" if entry.loss and entry.kind != "dropped" else entry.kind
    where = f"{entry.path} -> {_shortened(entry.to, entry.path)}" if entry.to else entry.path
    return f"{entry.step} {entry.name}", did, f"{entry.count:,}", where, entry.example


def _shortened(target: str, path: str) -> str:
    """Without the keys that it shares with ``path``."""
    parents = (f"{path.rsplit('.', up)[0]}." for up in range(1, path.count(".") + 1))
    return target.removeprefix(next(filter(target.startswith, parents), ""))


def _losses(report: MigrationReport) -> Iterator[str]:
    for entry in report.losses:
        yield f"loss: {entry.path}: {entry}"
    for note, files in _notes_by_file(report, LOSS, only="done"):
        yield f"loss, in {counted(len(files), 'file')} done earlier: {note}"
    if any(note.kind == LOSS for file in report.files for note in file.notes):
        yield 'Keep the originals. Mend the step or, if this is meant, add `loses = "the reason"`.'


def _leftovers(report: MigrationReport) -> Iterator[str]:
    for name, count in report.dropped.items():
        if not count:
            yield f"warning: no file has {name}; check its spelling, and put [] after a list"
    # An older copy in the destination may hold what is now dropped.
    for kind in (LEFTOVER, "stale") if report.drop else ():
        for note, files in _notes_by_file(report, kind):
            yield f"warning: {some_of(files, 1)}: {note}"


def _notes_by_file(
    report: MigrationReport, kind: str, only: str | None = None
) -> list[tuple[str, list[str]]]:
    files: dict[str, list[str]] = {}
    for file in report.files:
        for note in file.notes:
            if note.kind == kind and only in (None, file.status):
                files.setdefault(str(note), []).append(file.file)
    return list(files.items())
