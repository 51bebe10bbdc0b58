"""Printing. Text from files passes through here, so that it stays text."""

import os
import re
import shutil
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from xml.etree import ElementTree

import click

from compat.errors import CompatError, CompatWarning
from compat.model.notes import counted
from compat.storage.json_stream import indented
from compat.storage.scratch import Scratch
from compat.text import printable, without_ci_commands
from compat.values import finite_json

if TYPE_CHECKING:
    from compat.tables.render import ResultTable

Command = TypeVar("Command", bound=Callable[..., Any])

_NARROWEST = 20
# Control characters other than a tab or a line break, and those that reorder a line.
_CONTROL = re.compile("[\0-\b\v\f\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")

# For people. A JSON report lists every error.
_ERRORS_OF_A_KIND_SHOWN = 10


def format_option(*formats: str) -> Callable[[Command], Command]:
    """``--format``, passed on as ``output_format``. Text and JSON are always offered."""
    choices = list(dict.fromkeys(("text", "json", *formats)))
    return click.option(
        "--format", "output_format", type=click.Choice(choices), default="text", show_default=True
    )


def code_span(text: str) -> str:
    """A code span, in which Markdown and HTML mean nothing."""
    line = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def print_line(text: object = "") -> None:
    click.echo(printable(text))


def print_json(value: Any) -> None:
    click.echo(_strict_json(value))


def _strict_json(value: Any) -> str:
    text = indented(value)
    # Searching the text is much faster than searching the values.
    return indented(finite_json(value)) if "NaN" in text or "Infinity" in text else text


def print_json_with_list(head: dict[str, Any], key: str, items: Iterable[Any]) -> None:
    """Print ``head | {key: list(items)}`` without holding the items in memory.

    They are all read first, so that an error among them leaves no half of a report.
    """
    before, _, after = _strict_json(head | {key: []}).rpartition("[]")
    scratch = Scratch()
    numbers = [scratch.append(f"\n{_strict_json(item)}".replace("\n", "\n    ")) for item in items]
    sys.stdout.write(f"{before}[")
    for number in numbers:
        sys.stdout.write(scratch[number] + ("\n  " if number == numbers[-1] else ","))
    click.echo(f"]{after}")


def _width() -> int | None:
    """In a log or a pipe, a row stays on one line where it can be searched."""
    is_limited = sys.stdout.isatty() or "COLUMNS" in os.environ
    return max(shutil.get_terminal_size().columns, _NARROWEST) if is_limited else None


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows of text. A row may end early."""
    from compat.tables.render import Heading, ResultTable

    texts = [[*map(str, row), *[""] * (len(headers) - len(row))] for row in rows]
    click.echo(ResultTable("", list(map(Heading, headers)), texts).text(_width()))


def print_tables(tables: Iterable["ResultTable"], output_format: str) -> list[str]:
    """As text, markdown, latex or csv. Returns notes on what the format had no place for."""
    notes: set[str] = set()
    for index, table in enumerate(tables):
        if index:
            click.echo()
        if output_format == "csv":
            notes.add(table.caption)
            _print_csv(table.csv(notes))
        elif output_format == "text":
            click.echo(table.text(_width()))
        else:
            click.echo(table.latex() if output_format == "latex" else table.markdown())
    return sorted(notes - {""})


def _print_csv(text: str) -> None:
    """It may go to a terminal or a log, so what would give those a command is escaped."""
    text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
    click.echo("\n".join(map(without_ci_commands, text.split("\n"))), nl=False)


@dataclass
class Remarks:
    """What a command has to say beside its result."""

    notes: list[str] = field(default_factory=list)
    errors: list[CompatError] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        errors = [{"file": e.file, "path": e.path, "message": e.reason} for e in self.errors]
        return {"notes": list(dict.fromkeys(self.notes)), "errors": errors}

    def print(self) -> None:
        """To standard error, so that a table on standard output can be saved as it is."""
        lines = [f"note: {note}" for note in dict.fromkeys(self.notes)]
        counts: Counter[str] = Counter()
        for error in self.errors:
            counts[error.reason] += 1
            if counts[error.reason] <= _ERRORS_OF_A_KIND_SHOWN:
                lines.append(f"error: {error}")
        for reason, count in counts.items():
            if (more := count - _ERRORS_OF_A_KIND_SHOWN) > 0:
                lines.append(f"error: and {counted(more, 'more file')}: {reason}")
        for line in lines:
            click.echo(printable(line), err=True)


@contextmanager
def collected_remarks() -> Iterator[Remarks]:
    """Each ``CompatWarning`` in the block becomes a note.

    If the block fails, the remarks are printed, since they may well be the reason.
    """
    remarks = Remarks()
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", CompatWarning)
            try:
                yield remarks
            finally:
                ours = (warning for warning in caught if warning.category is CompatWarning)
                remarks.notes += dict.fromkeys(str(warning.message) for warning in ours)
    except CompatError:
        remarks.print()
        raise


class Case(NamedTuple):
    """One test case of a JUnit report."""

    group: str
    name: str
    failures: Sequence[str] = ()
    output: Sequence[str] = ()


def junit_xml(
    suite_name: str, cases: Sequence[Case], properties: Mapping[str, object] | None = None
) -> str:
    counts = {"tests": str(len(cases)), "failures": str(sum(bool(c.failures) for c in cases))}
    suites = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(suites, "testsuite", counts, name=suite_name, errors="0")
    if properties:
        listed = ElementTree.SubElement(suite, "properties")
        for name, value in properties.items():
            ElementTree.SubElement(listed, "property", name=name, value=printable(value))
    for case in cases:
        names = {"classname": printable(case.group), "name": printable(case.name)}
        element = ElementTree.SubElement(suite, "testcase", names)
        if case.failures:
            failure = ElementTree.SubElement(
                element, "failure", message=printable(case.failures[0])
            )
            failure.text = "\n".join(map(printable, case.failures))
        if case.output:
            ElementTree.SubElement(element, "system-out").text = "\n".join(
                map(printable, case.output)
            )
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, "us-ascii", xml_declaration=True).decode()  # type: ignore[no-any-return]
