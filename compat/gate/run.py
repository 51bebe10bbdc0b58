"""``gate`` and ``schema`` as functions. ``judge`` has the order of the gate's checks."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, redirect_stdout
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from compat.errors import CompatError
from compat.gate import baselines, steps_file
from compat.gate.baselines import Baseline
from compat.gate.class_paths import check_class_renames, missing_classes
from compat.gate.corpus import later_releases, stored
from compat.gate.evidence import attach_evidence, resolve_codec_moves
from compat.gate.field_names import check_new_names
from compat.gate.findings import (
    NOT_TRIED,
    RULES,
    Acceptance,
    BreakingChange,
    StepTrials,
    merge,
    read_acceptances,
)
from compat.gate.process import Process, Source, start
from compat.gate.proposals import advise_on_enums, propose
from compat.gate.round_trips import CodecCheck
from compat.gate.rules import compare_snapshots
from compat.gate.step_check import StepCheck
from compat.gate.step_history import check_base, needed_base
from compat.gate.verdict import GateReport, Mode, Untried, untried_classes
from compat.model.notes import Notes
from compat.schemas.json_schema import json_schema as schema_of_file
from compat.schemas.json_schema import model_snapshot
from compat.schemas.snapshot import Snapshot
from compat.settings import project_files, project_steps_file
from compat.steps.fork import ForkSteps
from compat.steps.fork_file import read_steps
from compat.values import one_or_many

Name = str | os.PathLike[str]
Names = Name | Iterable[Name]


def run_gate(
    against: Names = (),
    *,
    since: str | None = None,
    mode: Mode = "backward",
    source: Name | None = None,
    root: Names = (),
    codec: str | None = None,
    python: Name | None = None,
    timeout: float = Source.timeout,
    corpus: Names = (),
    config: Name | None = None,
    steps: Name | None = None,
    write_steps: Name | None = None,
    runs: Names = (),
) -> GateReport:
    """Say whether a change to HELM or a fork breaks stored runs, as ``helm-compat gate`` does.

    ``against`` names baselines: releases, snapshot files, source folders or git refs. Each other
    argument is the command's option of that name, and one that can be repeated takes a list.
    Raises ``CompatError`` if the code cannot be imported, or a file that is named is bad.

        report = compat.run_gate("main", source=".", steps="steps.toml", runs="benchmark_output")
        assert report.ok, report.summary
    """
    names, corpora, archives = _listed(against), _listed(corpus), _listed(runs)
    if not names and not since:
        raise CompatError("name a baseline with --against or --since")
    if mode not in get_args(Mode):
        raise CompatError(f"the mode is one of {', '.join(get_args(Mode))}, not {mode!r}")
    code = baselines.default_source(_source(source, root, codec, python, timeout), names)
    project = project_files(code.folder)
    # The first file that accepts anything counts.
    settings = [Path(config)] if config else project
    accepted = next(filter(None, map(read_acceptances, settings)), [])
    in_use, target = (Path(file) if file else None for file in (steps, write_steps))
    if not any(":" in name for name in code.roots):
        in_use = in_use or project_steps_file(project)
    elif in_use or target:
        raise CompatError("steps act on run files, so they cannot go with --root MODULE:CLASS")
    if target and steps_file.has_content(target):
        # Never add to a file that is something else. Its steps come before the new ones.
        read_steps(target)
        in_use = in_use or target
    elif target and in_use and in_use.resolve() == target.resolve():
        in_use = None
    declared = read_steps(in_use) if in_use else None

    with ExitStack() as stack:
        chosen = [baselines.resolve(name, code, corpora, stack) for name in names]
        chosen += baselines.since(since) if since else []
        process = stack.enter_context(start(baselines.with_libraries_of(chosen, code)))
        # The steps' functions run in this process, and must not print into the report.
        stack.enter_context(redirect_stdout(sys.stderr))
        report = judge(process, chosen, mode, corpora, accepted, declared, archives)
    if not target:
        return report
    proposals = propose(report.breaking, report.baselines, report.candidate, report.missing_classes)
    merged = max((trials.step.number for trials in report.steps if trials.is_merged), default=0)
    base = needed_base(report.baselines[0])
    return replace(report, written=steps_file.write_steps(target, proposals, in_use, base, merged))


def judge(
    process: Process,
    against: Sequence[Baseline],
    mode: Mode = "backward",
    corpora: Sequence[str] = (),
    acceptances: Sequence[Acceptance] = (),
    steps: ForkSteps | None = None,
    runs: Sequence[str] = (),
) -> GateReport:
    """Compare the declarations, try the steps, and send the corpus through the codec.

    ``process`` holds the candidate. The other arguments are those of ``run_gate``, once read.
    """
    candidate, notes = process.snapshot, Notes()
    directions = ("backward", "forward", "both") if mode == "full" else (mode, "both")
    tried = {step.number: StepTrials(step) for step in steps.declared} if steps else {}
    if steps:
        # A function that cannot be imported is a bad setting, and no finding.
        steps.import_functions()
    findings: list[BreakingChange] = []
    changes: dict[Snapshot, list[BreakingChange]] = {}
    for baseline in against:
        snapshot = baselines.comparable(baseline.snapshot, process)
        changes[snapshot] = compare_snapshots(snapshot, candidate)
        own = [change for change in changes[snapshot] if change.direction in directions]
        for finding in own:
            finding.baselines = [snapshot.label]
            reader = baseline.process if finding.direction == "forward" else process
            attach_evidence(finding, reader)
        resolve_codec_moves(own, snapshot, process)
        findings += own
        if steps:
            old = baseline._replace(snapshot=snapshot)
            check = StepCheck(steps, process, old, changes[snapshot], tried, notes)
            findings += check.run(runs, corpora)

    codec = CodecCheck(process, changes, steps)
    codec.run(corpora)
    findings += codec.findings.values()
    missing = missing_classes(list(changes), process)
    if steps:
        # An older baseline's runs are brought up to the newest one's shape.
        newest = min(changes, key=lambda snapshot: len(later_releases(snapshot)))
        missing, wrong = check_class_renames(list(changes), process, steps, missing, tried)
        findings += [*check_base(steps, newest, candidate, notes), *wrong]
    findings = merge(findings)
    findings.sort(key=lambda finding: (RULES.index(finding.rule), finding.path))
    check_new_names(findings, notes)

    reasons = {(acceptance.rule, acceptance.path): acceptance.reason for acceptance in acceptances}
    for finding in findings:
        finding.accepted = reasons.get((finding.rule, finding.path))
        anchors = finding.anchors or (finding.path, finding.path.rpartition(".")[0])
        finding.location = next(filter(None, map(process.locations.get, anchors)), None)
    advise_on_enums(findings, list(changes), candidate, [*runs, *corpora], steps)
    untried: dict[str, Untried] = {}
    for baseline, snapshot in zip(against, changes, strict=True):
        for cls in untried_classes(baseline, process, codec.refused(snapshot)):
            if cls.changed or cls.path not in untried:
                untried[cls.path] = cls._replace(accepted=reasons.get((NOT_TRIED, cls.path)))
    paths = {(finding.rule, finding.path) for finding in findings}
    paths |= {(NOT_TRIED, name) for name in untried}
    return GateReport(
        mode=mode,
        candidate=candidate,
        baselines=list(changes),
        findings=findings,
        stale=[stale for stale in acceptances if (stale.rule, stale.path) not in paths],
        tried=codec.tried,
        skipped=codec.skipped,
        new_fields_dropped=codec.new_fields_dropped(),
        missing_classes=missing,
        untried=list(untried.values()),
        steps=list(tried.values()),
        step_notes=notes.as_list(),
    )


def schema(
    *,
    release: str | None = None,
    json_schema: str | None = None,
    source: Name | None = None,
    root: Names = (),
    codec: str | None = None,
    python: Name | None = None,
    timeout: float = Source.timeout,
    corpus: Names = (),
) -> dict[str, Any]:
    """The JSON that ``helm-compat schema`` prints: a snapshot of the code, or of a ``release``.

    With ``json_schema``, the name of a run file, it is that file's JSON Schema. The other
    arguments are those of ``run_gate``. Raises ``CompatError`` if the code cannot be imported, or
    there is no such release or file.

    >>> schema(release="0.4.0", json_schema="stats.json")["type"]
    'array'
    """
    code, corpora = _source(source, root, codec, python, timeout), _listed(corpus)
    if release:
        if code.folder or code.roots or code.codec or corpora:
            raise CompatError("--release takes no --source, --root, --codec or --corpus")
        snapshot = baselines.of_release(release)
    elif json_schema is not None and code == Source():
        snapshot = model_snapshot()
    else:
        with start(code) as process:
            snapshot = baselines.record(process, stored(corpora))
    # The shipped snapshots are cached, so the caller gets a copy.
    return deepcopy(snapshot.data if json_schema is None else schema_of_file(json_schema, snapshot))


def _listed(names: Names) -> list[str]:
    return [os.fspath(name) for name in one_or_many(names)]


def _source(
    folder: Name | None, roots: Names, codec: str | None, python: Name | None, timeout: float
) -> Source:
    interpreter = None if python is None else os.fspath(python)
    path = None if folder is None else Path(folder)
    return Source(path, tuple(_listed(roots)), codec, interpreter, timeout)
