"""Replay HELM's releases through the gate: python -m scripts.compatibility

Rewrites docs/compatibility.md.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby, pairwise

from compat.gate.baselines import Baseline
from compat.gate.corpus import CorpusDocument, generated
from compat.gate.evidence import attach_evidence
from compat.gate.findings import BreakingChange
from compat.gate.process import Process, Source, start
from compat.gate.rules import compare_snapshots
from compat.gate.run import judge
from compat.schemas.releases import release_groups, releases
from scripts.older_readers import Reader, files_under
from scripts.published import RELEASES, REPOSITORY, pinned_python, release

FIXTURES = REPOSITORY / "fixtures"
PAGE = REPOSITORY / "docs" / "compatibility.md"
_RUN_FILES = ("run_spec.json", "scenario_state.json", "stats.json", "per_instance_stats.json")
_INTRODUCTION = """\
# Which HELM version reads which

Before you hand runs to another version of HELM, run `helm-compat check PATH --against VERSION`.

`python -m scripts.compatibility` generates this page. It runs the [gate](gate.md) between the 25
published versions, with their own readers, cattrs 22.2.0 and dacite 1.6.0.

## Any two versions

The worst that happens to a spec, a state or stats when a run uses every field. A reader that a row
does not list loses only what it also loses from its own files; see the last table.
"""
_MIGRATED = """
## Before and after `migrate --to`

Each reader gets the sample runs of all versions and of [the extension](extending-helm.md), and
generated files that fill each class. [`migrate --to`](migrate.md) refuses only a file that the
reader would crash on, and names the path.
"""
_STEPS = """
## What each version changed

The [findings](gate-rules.md) of `helm-compat gate --mode full` against the version before.
"""
_OWN_LOSSES = """
## What a version loses from its own files

Each dropped field is a parameter of a perturbation, and 0.2.0 crashes on a parameter that it does
not know. `helm-compat schema --release VERSION` names them under `losses`.
"""


@dataclass
class Replay:
    processes: dict[str, Process]
    readers: dict[str, Reader]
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
    readers = {version: Reader(version, process) for version, process in processes.items()}
    return Replay(processes, readers, steps)


def files_by_writer() -> dict[str, list[CorpusDocument]]:
    return {
        label: [
            *(file for name in versions for file in files_under(FIXTURES / "legacy" / name)),
            *generated(releases()[versions[0]]),
        ]
        for label, versions in release_groups(RELEASES).items()
    } | {"Extension": list(files_under(FIXTURES / "extended"))}


def worst_effect(replayed: Replay, writer: str, reader: str) -> str:
    effects = set()
    # Forward findings are about what a writer really writes, whichever release is older.
    for finding in compare_snapshots(releases()[reader], releases()[writer]):
        finding.witnesses = [shown for shown in finding.witnesses if shown.file in _RUN_FILES]
        if finding.direction == "forward" and finding.witnesses:
            attach_evidence(finding, replayed.processes[reader])
            effects.add(finding.evidence.effect)
    return next((harm for harm in ("crash", "dropped", "changed") if harm in effects), "ok")


def _table(*rows: list[str]) -> Iterator[str]:
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        yield f"| {' | '.join(row)} |"


def _ranges(labels: list[str], order: list[str]) -> str:
    """Successive versions as one range, such as ``0.2.1-0.4.0``."""
    stretches = (list(same) for chosen, same in groupby(order, labels.__contains__) if chosen)
    ends = ([same[0].split("-")[0], same[-1].split("-")[-1]] for same in stretches)
    return ", ".join("-".join(dict.fromkeys(pair)) for pair in ends) or "none"


def _any_two(replayed: Replay, firsts: dict[str, str]) -> Iterator[str]:
    harms = {"crash": "crash", "dropped": "drop values", "changed": "change values"}
    effects = {
        label: {name: worst_effect(replayed, writer, reader) for name, reader in firsts.items()}
        for label, writer in firsts.items()
    }
    seen = [harm for harm in harms if any(harm in row.values() for row in effects.values())]
    rows = [
        [label, *(_ranges([name for name in row if row[name] == harm], [*row]) for harm in seen)]
        for label, row in effects.items()
    ]
    return _table(["Writer", *(f"Readers that {harms[harm]}" for harm in seen)], *rows)


def _before_and_after(replayed: Replay, firsts: dict[str, str]) -> Iterator[str]:
    rows, writers = [], files_by_writer().values()
    for label, version in firsts.items():
        trials = [trial for files in writers for trial in replayed.readers[version].trials(files)]
        refusals = [trial.refusal.path.split(".")[1:] for trial in trials if trial.refusal]
        paths = {re.sub(r"\[\d*]", "[]", ".".join(keys[-2:])) for keys in refusals}
        before = sum(bool(trial.before.crash) for trial in trials)
        after = sum(bool(trial.after.crash) for trial in trials)
        refused = f"{len(refusals)}, for {_listed(sorted(paths))}" if refusals else "0"
        rows.append([label, f"{before:,}", f"{after:,}", refused])
    return _table(["Reader", "Crashes before", "Crashes after", "Files refused"], *rows)


def _changes(replayed: Replay) -> Iterator[str]:
    paths: dict[tuple[str, ...], list[str]] = {}
    for version, findings in replayed.steps.items():
        for finding in sorted(findings, key=lambda finding: finding.direction):
            row = version, finding.direction, f"`{finding.rule}`", finding.evidence.effect
            paths.setdefault(row, []).append(finding.path)
    rows = ([*row, _listed(names)] for row, names in paths.items())
    return _table(["Version", "Direction", "Rule", "Evidence", "Paths"], *rows)


def _own_losses(firsts: dict[str, str]) -> Iterator[str]:
    labels: dict[tuple[str, ...], list[str]] = {}
    for label, version in firsts.items():
        losses = tuple(_losses(releases()[version].files[file].losses) for file in _RUN_FILES)
        labels.setdefault(losses, []).append(label)
    rows = ([_ranges(same, [*firsts]), *losses] for losses, same in labels.items())
    return _table(["Version", *(f"`{file}`" for file in _RUN_FILES)], *rows)


def page(replayed: Replay) -> str:
    firsts = {label: versions[0] for label, versions in release_groups(RELEASES).items()}
    lines = [
        _INTRODUCTION,
        *_any_two(replayed, firsts),
        _MIGRATED,
        *_before_and_after(replayed, firsts),
        _STEPS,
        *_changes(replayed),
        "\nThe other versions have no finding.",
        _OWN_LOSSES,
        *_own_losses(firsts),
    ]
    return "\n".join(lines) + "\n"


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _losses(losses: dict[str, str]) -> str:
    harms = list(losses.values())
    return ", ".join(f"{harms.count(harm)} {harm}" for harm in sorted(set(harms))) or "none"


if __name__ == "__main__":
    print("Replaying the releases", file=sys.stderr)
    with ExitStack() as processes:
        PAGE.write_text(page(replay(processes)), encoding="utf-8", newline="\n")
