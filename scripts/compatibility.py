"""Replay HELM's releases through the gate: python -m scripts.compatibility

Rewrites docs/compatibility.md.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise

from compat.gate.baselines import Baseline, since
from compat.gate.candidate.process import Process, Source, start
from compat.gate.changes import BreakingChange
from compat.gate.rules.schema import compare
from compat.gate.verdict import judge
from compat.gate.witnesses.evidence import prove
from compat.schemas.releases import releases
from scripts.published import RELEASES, REPOSITORY, pinned_python, release

PAGE = REPOSITORY / "docs" / "compatibility.md"
_RUN_FILES = ("run_spec.json", "scenario_state.json", "stats.json", "per_instance_stats.json")
_INTRODUCTION = """\
# Which HELM release reads which

`python -m scripts.compatibility` generates this page. It installs the 25 releases from PyPI and
runs the [gate](gate.md) between them, with each release's own reader, cattrs 22.2.0 and dacite
1.6.0. Releases with equal snapshots share a row.

## Any two releases

The worst that happens to `run_spec.json`, `scenario_state.json`, `stats.json` or
`per_instance_stats.json` when a run uses every field. The release of the row writes and that of
the column reads. What a reader loses from its own release's files is listed at the end.
"""
_STEPS = """
## Each step

The findings of `helm-compat gate --mode full` for each release against the one before it.
Backward, the new release reads old files; forward, the old release reads new files.
"""
_OWN_LOSSES = """
## What a release loses from its own files

The gate does not report these as new. Each dropped field is a parameter of a perturbation, and
0.2.0 crashes on a parameter that it does not know.
`helm-compat schema --release VERSION` names them under `losses`.
"""


@dataclass
class Replay:
    processes: dict[str, Process]
    # By the later release of the step.
    steps: dict[str, list[BreakingChange]]


def replay(stack: ExitStack) -> Replay:
    python = pinned_python()
    processes = {
        version: stack.enter_context(start(Source(release(version), python=python, timeout=120)))
        for version in RELEASES
    }
    steps = {
        new: judge(processes[new], [Baseline(releases()[old], processes[old])], "full").findings
        for old, new in pairwise(RELEASES)
    }
    return Replay(processes, steps)


def worst_effect(replayed: Replay, writer: str, reader: str) -> str:
    effects = set()
    # Forward findings are about what a writer really writes, whichever release is older.
    for finding in compare(releases()[reader], releases()[writer]):
        finding.witnesses = [each for each in finding.witnesses if each.file in _RUN_FILES]
        if finding.direction == "forward" and finding.witnesses:
            prove(finding, replayed.processes[reader])
            effects.add(finding.evidence.effect)
    return next((each for each in ("crash", "dropped", "changed") if each in effects), "ok")


def _table(*rows: list[str]) -> Iterator[str]:
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        yield f"| {' | '.join(row)} |"


def page(replayed: Replay) -> str:
    groups = [baseline.snapshot for baseline in since(RELEASES[0])][::-1]
    firsts = {group.label: group.label.partition("-")[0] for group in groups}
    matrix = [
        [label, *(worst_effect(replayed, writer, reader) for reader in firsts.values())]
        for label, writer in firsts.items()
    ]
    steps = [
        [version, each.direction, f"`{each.rule}`", f"`{each.path}`", each.evidence.effect]
        for version, findings in replayed.steps.items()
        for each in sorted(findings, key=lambda finding: finding.direction)
    ]
    quiet = ", ".join(version for version, findings in replayed.steps.items() if not findings)
    own_losses = [
        [group.label, *(_losses(group.files[file].losses) for file in _RUN_FILES)]
        for group in groups
    ]
    lines = [
        _INTRODUCTION,
        *_table(["Writer \\ reader", *firsts], *matrix),
        _STEPS,
        *_table(["Release", "Direction", "Rule", "Path", "Evidence"], *steps),
        f"\nNo finding: {quiet}.",
        _OWN_LOSSES,
        *_table(["Release", *(f"`{file}`" for file in _RUN_FILES)], *own_losses),
    ]
    return "\n".join(lines) + "\n"


def _losses(losses: dict[str, str]) -> str:
    harms = list(losses.values())
    return ", ".join(f"{harms.count(harm)} {harm}" for harm in sorted(set(harms))) or "none"


if __name__ == "__main__":
    print("Replaying the releases", file=sys.stderr)
    with ExitStack() as processes:
        PAGE.write_text(page(replay(processes)), encoding="utf-8", newline="\n")
