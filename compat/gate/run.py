"""``gate`` and ``schema`` as functions: from the names that a user gives to the result."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from compat.errors import CompatError
from compat.gate import baselines, settings
from compat.gate.judge import judge
from compat.gate.process import Source, start
from compat.gate.recording import record
from compat.gate.steps import steps_file
from compat.gate.steps.base_release import needed_base
from compat.gate.steps.proposals import propose
from compat.gate.verdict import GateReport, Mode
from compat.gate.witnesses.corpus import stored
from compat.schemas.json_schema import json_schema as schema_of_file
from compat.schemas.model_snapshot import model_snapshot
from compat.settings import project_files, project_steps_file
from compat.steps.fork_steps import ForkSteps, read_steps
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
    accepted = (
        settings.read_acceptances(Path(config)) if config else settings.find_acceptances(project)
    )
    in_use, target = (Path(each) if each else None for each in (steps, write_steps))
    if not any(":" in each for each in code.roots):
        in_use = in_use or project_steps_file(project)
    elif in_use or target:
        raise CompatError("steps act on run files, so they cannot go with --root MODULE:CLASS")
    if target and steps_file.has_content(target):
        # Never add to a file that is something else.
        read_steps(target)
    elif target and in_use and in_use.resolve() == target.resolve():
        in_use = None
    if archives and not (in_use or target):
        raise CompatError("--runs is for trying steps; give --steps, or --corpus for the codec")
    declared = read_steps(in_use) if in_use else None

    with ExitStack() as stack:
        chosen = [baselines.resolve(name, code, corpora, stack) for name in names]
        chosen += baselines.since(since) if since else []
        process = stack.enter_context(start(baselines.with_libraries_of(chosen, code)))
        with _for_step_functions(declared):
            report = judge(process, chosen, mode, corpora, accepted, declared, archives)
    if not target:
        return report
    proposals = propose(report.breaking, report.baselines, report.candidate, report.missing_classes)
    base = needed_base(report.baselines[0])
    return replace(report, written=steps_file.write_steps(target, proposals, in_use, base))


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
        snapshot = baselines.release(release)
    elif json_schema is not None and code == Source():
        snapshot = model_snapshot()
    else:
        with start(code) as process:
            snapshot = record(process, stored(corpora))
    # The shipped snapshots are cached, so the caller gets a copy.
    return deepcopy(snapshot.data if json_schema is None else schema_of_file(json_schema, snapshot))


def _listed(names: Names) -> list[str]:
    return [os.fspath(each) for each in one_or_many(names)]


def _source(
    folder: Name | None, roots: Names, codec: str | None, python: Name | None, timeout: float
) -> Source:
    interpreter = None if python is None else os.fspath(python)
    path = None if folder is None else Path(folder)
    return Source(path, tuple(_listed(roots)), codec, interpreter, timeout)


@contextmanager
def _for_step_functions(steps: ForkSteps | None) -> Iterator[None]:
    """They run in this process. They must not print into the report, or leave bytecode behind."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with redirect_stdout(sys.stderr):
            # This imports them. One that is not there is a bad setting, and no finding.
            _ = steps and steps.digest
            yield
    finally:
        sys.dont_write_bytecode = before
