"""``helm-compat gate`` and ``helm-compat schema``."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from compat.cli.output import (
    Case,
    Command,
    code_span,
    format_option,
    junit_xml,
    print_json,
    print_line,
)
from compat.gate import run
from compat.gate.findings import NOT_TRIED, RULES, BreakingChange
from compat.gate.hook import run_hook
from compat.gate.process import Source
from compat.gate.verdict import GateReport
from compat.model.notes import counted
from compat.schemas.snapshot import Snapshot
from compat.text import printable

_EFFECTS = {
    "crash": "crash",
    "dropped": "dropped value",
    "changed": "changed value",
    "unchanged": "read without loss",
    "not-run": "not run",
    "moved": "moved by the codec",
    "covered": "covered by the steps",
}
_SOURCE_OPTIONS = (
    click.option(
        "--source",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="A folder with the package helm, or a checkout with src/helm. "
        "Default: the installed HELM.",
    ),
    click.option(
        "--root",
        metavar="MODULE[:CLASS]",
        multiple=True,
        help="A dataclass in place of HELM's, or a module with HELM's class names. Repeatable.",
    ),
    click.option("--codec", metavar="MODULE", help="A module with from_json and to_json."),
    click.option(
        "--python",
        metavar="PATH",
        help="Run the code with this interpreter and its cattrs and dacite. "
        "Default: the versions that the code declares, installed once into the cache.",
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(0, 86_400, min_open=True),
        metavar="SECONDS",
        default=Source.timeout,
        show_default=True,
        help="How long the code may take to import, or to read one document.",
    ),
    click.option(
        "--corpus",
        metavar="PATH",
        multiple=True,
        help="Run files of your own to send through the codec. Repeatable.",
    ),
)


def _source_options(command: Command) -> Command:
    for option in reversed(_SOURCE_OPTIONS):
        command = option(command)
    return command


@click.command()
@click.option(
    "--against",
    metavar="BASELINE",
    multiple=True,
    help="A HELM version, a snapshot file, a source folder or a git ref. Repeatable.",
)
@click.option("--since", metavar="VERSION", help="Compare with this and every later HELM version.")
@click.option(
    "--mode",
    type=click.Choice(["backward", "forward", "full"]),
    default="backward",
    show_default=True,
    help="backward: new code reads old files. forward: old code reads new files. full: both.",
)
@_source_options
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The TOML file with accepted findings. Default: pyproject.toml, here or in the source.",
)
@click.option(
    "--steps",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Pass each finding whose values arrive once these migration steps have run. "
    "Default: the file that pyproject.toml names.",
)
@click.option(
    "--write-steps",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Add steps for the findings to this file. What is not certain is commented out.",
)
@click.option(
    "--runs",
    metavar="PATH",
    multiple=True,
    help="Stored runs to try the steps on, and to check a new enum against: a folder, an archive "
    "or a URL. Repeatable.",
)
@click.option(
    "--hook",
    is_flag=True,
    envvar="PRE_COMMIT",
    help="Gate what is being committed or pushed, and pass at once if the classes cannot have "
    "changed. Default: on when pre-commit runs the gate.",
)
@format_option("junit", "markdown", "github")
def gate(output_format: str, hook: bool, **options: Any) -> None:
    """Fail on a change that breaks stored runs, and show a file that it breaks."""
    verdict = run_hook(**options) if hook else run.run_gate(**options)
    if verdict is None:
        click.echo("Nothing that the run files depend on has changed.", err=True)
        return
    _PRINTERS[output_format](verdict)
    _print_advice(verdict, options["write_steps"])
    raise click.exceptions.Exit(verdict.exit_status)


@click.command()
@_source_options
@click.option("--release", metavar="VERSION", help="Describe this HELM version, such as 0.4.0.")
@click.option(
    "--json-schema",
    metavar="FILE_NAME",
    help="Print the JSON Schema of this run file, such as scenario_state.json. Without --release "
    "or an option that names code, it describes helm-compat's own current format.",
)
def schema(**options: Any) -> None:
    """Print a snapshot of the dataclasses behind the run files, or a file's JSON Schema."""
    result = run.schema(**options)
    if options["json_schema"] is None:
        click.echo(Snapshot(result, "").to_text(), nl=False)
    else:
        print_json(result)


def _place(finding: BreakingChange) -> str:
    return f"{finding.file()}:{finding.location[1]}" if finding.location else ""


def _trials(verdict: GateReport) -> list[str]:
    """The steps that were not tried are among the warnings."""
    return [str(trials) for trials in verdict.steps if trials.changed]


def _details(finding: BreakingChange, verdict: GateReport) -> list[str]:
    witness = finding.witnesses[0]
    lines = [
        f"witness: {witness.file} {json.dumps(witness.document)}",
        f"{_EFFECTS[finding.evidence.effect]}: {finding.evidence.detail}",
    ]
    if finding.advice and finding.is_breaking:
        lines.append(f"what to do: {finding.advice}")
    if len(verdict.baselines) > 1:
        lines.append(f"against: {', '.join(finding.baselines)}")
    return [*lines, f"accepted: {finding.accepted}"] if finding.accepted else lines


def _text(verdict: GateReport) -> None:
    for finding in verdict.findings:
        rule = f"{finding.rule} (forward)" if finding.direction == "forward" else finding.rule
        print_line(": ".join(filter(None, [_place(finding), rule, finding.headline])))
        for line in _details(finding, verdict):
            print_line(f"    {line}")
    for line in _trials(verdict):
        print_line(line)
    for note in verdict.notes:
        print_line(f"warning: {note}")
    print_line(verdict.summary)


def _junit(verdict: GateReport) -> None:
    cases = []
    for finding in verdict.findings:
        lines = [finding.headline, *filter(None, [_place(finding)]), *_details(finding, verdict)]
        name = f"{finding.path} ({finding.direction})"
        failures, output = (lines, []) if finding.is_breaking else ([], lines)
        cases.append(Case(finding.rule, name, failures, output))
    broken = {finding.rule for finding in verdict.findings}
    cases += [Case(rule, "no finding") for rule in RULES if rule not in broken]
    for untried in verdict.untried:
        if untried.prevents_verdict:
            cases.append(Case(NOT_TRIED, untried.path, [untried.message]))
    cases += [Case("step", line, output=[line]) for line in _trials(verdict)]
    cases += [Case("warning", note, output=[note]) for note in verdict.notes]
    click.echo(junit_xml("helm-compat gate", cases))


def _markdown(verdict: GateReport) -> None:
    click.echo(f"## helm-compat gate: {('passed', 'failed', 'no verdict')[verdict.exit_status]}\n")
    click.echo(code_span(verdict.summary))
    for finding in verdict.findings:
        click.echo(f"\n### {finding.rule} ({finding.direction}): {code_span(finding.path)}\n")
        for line in filter(None, [finding.headline, _place(finding), *_details(finding, verdict)]):
            click.echo(f"- {code_span(line)}")
    for line in _trials(verdict):
        click.echo(f"\n{code_span(line)}")
    for note in verdict.notes:
        click.echo(f"\nWarning: {code_span(note)}")


def _annotate(level: str, lines: list[str], **properties: object) -> None:
    def escape(text: object) -> str:
        return printable(text).replace("%", "%25")

    listed = ",".join(
        f"{name}={escape(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value is not None
    )
    click.echo(f"::{level} {listed}::{'%0A'.join(map(escape, lines))}")


def _github(verdict: GateReport) -> None:
    for finding in verdict.findings:
        _annotate(
            "error" if finding.is_breaking else "notice",
            [finding.headline, *_details(finding, verdict)],
            file=finding.file(os.environ.get("GITHUB_WORKSPACE", ".")),
            line=finding.location and finding.location[1],
            title=finding.rule,
        )
    for note in verdict.notes:
        _annotate("warning", [note], title="helm-compat gate")
    for line in _trials(verdict):
        print_line(line)
    print_line(verdict.summary)


def _needs_step(finding: BreakingChange) -> bool:
    return bool(finding.subjects) and finding.direction == "backward" and not finding.advice


def _print_advice(verdict: GateReport, file: Path | None) -> None:
    """What to do next. It goes to standard error, so that it fits every format."""
    if file:
        certain = sum(proposal.is_certain for proposal in verdict.written)
        advice = f"Added {counted(certain, 'step')} to {file}."
        if undecided := len(verdict.written) - certain:
            advice += f" It also has {counted(undecided, 'comment')} for you to decide on."
        advice += f" To check the file, run the gate with --steps {file}"
    elif verdict.exit_status == 2:
        advice = f'If you have checked the change yourself, accept it with rule = "{NOT_TRIED}".'
    elif any(map(_needs_step, verdict.breaking)):
        advice = "To carry stored runs across this change, start with --write-steps FILE"
    else:
        return
    click.echo(printable(advice), err=True)


_PRINTERS: dict[str, Callable[[GateReport], None]] = {
    "text": _text,
    "json": lambda verdict: print_json(verdict.as_json()),
    "junit": _junit,
    "markdown": _markdown,
    "github": _github,
}
