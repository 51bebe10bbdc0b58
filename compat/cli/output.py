"""Printing. Text from files passes through here, so that it stays text."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar
from xml.etree import ElementTree

import click

from compat.model.values import finite_json

Command = TypeVar("Command", bound=Callable[..., Any])


def format_option(*formats: str) -> Callable[[Command], Command]:
    """``--format``, passed on as ``output_format``. Text, the default, and JSON are always in."""
    choices = list(dict.fromkeys(("text", "json", *formats)))
    return click.option(
        "--format", "output_format", type=click.Choice(choices), default="text", show_default=True
    )


def printable(text: object) -> str:
    """One line with no control character, and nothing that a CI runner takes for a command."""
    line = str(text)
    if not line.isprintable():
        line = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
    if line.lstrip().startswith("::"):
        line = line.replace("::", "\\x3a:", 1)
    return line.replace("##[", "#\\x23[")


def code_span(text: str) -> str:
    """A code span, in which Markdown and HTML mean nothing."""
    line = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def print_line(text: object = "") -> None:
    click.echo(printable(text))


def print_json(value: Any) -> None:
    click.echo(json.dumps(finite_json(value), indent=2))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    # In a log or a pipe, a row stays on one line where it can be searched.
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        click.echo(line.rstrip())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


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
