"""What the corpus must give in every environment. `python -m tests.expected` refreshes it."""

import json
import shutil
from collections import Counter

import compat
from compat.check.check import check_file
from compat.check.differences import differences
from compat.paths import grouped_path
from compat.runs.walk import find_files
from compat.steps.builtin import STEPS
from compat.steps.engine import Migrator
from compat.storage.file_names import type_of
from tests.support import FIXTURES, RELEASES, read

EXPECTED = FIXTURES / "expected"
SETS = {
    **{release: FIXTURES / "legacy" / release for release in RELEASES},
    "edge": FIXTURES / "edge",
    "extended": FIXTURES / "extended",
}


def observe(folder):
    """What migrating, a round trip and `check` give, as lines with how often each occurs."""
    found = {"migration": Counter(), "round trip": Counter(), "check": Counter()}
    for entry in find_files(folder):
        stored = read(entry.location)
        migrated = Migrator(STEPS)(stored, type_of(entry.location))
        written = json.loads(compat.to_json(compat.load(entry.location)))
        found["migration"].update(changes(entry.name, stored, migrated))
        found["round trip"].update(changes(entry.name, migrated, written))
        report = check_file(entry.location)
        found["check"][f"{entry.name} is {report.verdict}, from {report.era}"] += 1
        for each in (*report.problems, *report.warnings, *report.notes):
            found["check"][f"{entry.name} {each.kind} {each}"] += each.count
    return {work: dict(sorted(lines.items())) for work, lines in found.items()}


def changes(name, before, after):
    for each in differences(before, after):
        wrapped = each.after == {"text": each.before}
        change = 'becomes {"text": ...}' if wrapped else f"{each.kind} {each.summary}"
        yield f"{name} {grouped_path(each.keys)} {change}"


if __name__ == "__main__":
    shutil.rmtree(EXPECTED, ignore_errors=True)
    EXPECTED.mkdir()
    for name, folder in SETS.items():
        (EXPECTED / f"{name}.json").write_text(
            json.dumps(observe(folder), indent=2) + "\n", newline="\n"
        )
