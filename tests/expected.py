"""What the corpus must give in every environment. `python -m tests.expected` refreshes it."""

import hashlib
import json
import shutil

import compat
from compat.conformance.check import check_file
from compat.conformance.differences import differences
from compat.files import find_files
from compat.files.trees import type_of
from compat.migrations.driver import Migrator
from compat.migrations.steps import STEPS
from compat.model.paths import grouped_path
from tests.support import FIXTURES, RELEASES, exact, read

EXPECTED = FIXTURES / "expected"
SETS = {
    **{release: FIXTURES / "legacy" / release for release in RELEASES},
    "edge": FIXTURES / "edge",
    "extended": FIXTURES / "extended",
}


def observe(folder):
    """Each migration difference with its count, and digests of everything else that we output."""
    changes, written, reports = {}, hashlib.sha256(), hashlib.sha256()
    for entry in find_files(folder):
        stored = read(entry.location)
        for each in differences(stored, Migrator(STEPS)(stored, type_of(entry.location))):
            wrapped = each.after == {"text": each.before}
            change = 'becomes {"text": ...}' if wrapped else f"{each.kind} {each.summary}"
            line = f"{entry.name} {grouped_path(each.keys)} {change}"
            changes[line] = changes.get(line, 0) + 1
        written.update(compat.to_json(compat.load(entry.location)).encode())
        reports.update(exact(check_file(entry.location).as_json() | {"file": entry.name}).encode())
    return {
        "migration": dict(sorted(changes.items())),
        "round_trip_sha256": written.hexdigest(),
        "check_sha256": reports.hexdigest(),
    }


if __name__ == "__main__":
    shutil.rmtree(EXPECTED, ignore_errors=True)
    EXPECTED.mkdir()
    for name, folder in SETS.items():
        (EXPECTED / f"{name}.json").write_text(
            json.dumps(observe(folder), indent=2) + "\n", newline="\n"
        )
