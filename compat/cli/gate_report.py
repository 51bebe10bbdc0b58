"""The gate's verdict in each output format."""

import json
import os
from collections.abc import Callable
from pathlib import Path

import click

from compat.cli.output import Case, code_span, junit_xml, print_json, print_line
from compat.gate.findings import NOT_TRIED, RULES, BreakingChange
from compat.gate.verdict import GateReport
from compat.model.notes import counted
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
        if untried.withholds_verdict:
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


def print_advice(verdict: GateReport, file: Path | None) -> None:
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


PRINTERS: dict[str, Callable[[GateReport], None]] = {
    "text": _text,
    "json": lambda verdict: print_json(verdict.as_json()),
    "junit": _junit,
    "markdown": _markdown,
    "github": _github,
}
