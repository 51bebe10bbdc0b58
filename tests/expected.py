"""What the corpus must give in every environment. `python -m tests.expected` refreshes it."""

import json
import shutil
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

import compat
from tests.support import FIXTURES, RELEASES, exact, read

EXPECTED = FIXTURES / "expected"
SETS = {
    **{release: FIXTURES / "legacy" / release for release in RELEASES},
    "edge": FIXTURES / "edge",
    "extended": FIXTURES / "extended",
}
TODAYS_NAMES = {
    "metrics.json": "stats.json",
    "per_instance_metrics.json": "per_instance_stats.json",
}


@cache
def checked(folder):
    """The report of `check` for each run file in the folder."""
    return {Path(report.file): report for report in compat.check(folder).files}


def observe(folder):
    """What migrating, a round trip and `check` give, as lines with how often each occurs."""
    found = {"migration": Counter(), "round trip": Counter(), "check": Counter()}
    with tempfile.TemporaryDirectory() as out:
        compat.migrate(folder, out, jobs=1)
        for file, report in checked(folder).items():
            copy = Path(out, file.relative_to(folder))
            migrated = read(copy.with_name(TODAYS_NAMES.get(file.name, file.name)))
            written = json.loads(compat.to_json(compat.load(file)))
            found["migration"].update(changes(f"{file.name} $", read(file), migrated))
            found["round trip"].update(changes(f"{file.name} $", migrated, written))
            found["check"][f"{file.name} is {report.verdict}, from {report.era}"] += 1
            for finding in (*report.problems, *report.warnings, *report.notes):
                found["check"][f"{file.name} {finding.kind} {finding}"] += finding.count
    return {work: dict(sorted(lines.items())) for work, lines in found.items()}


def changes(path, before, after):
    if exact(before) == exact(after):
        return
    if after == {"text": before}:
        yield f'{path} becomes {{"text": ...}}'
    elif type(before) is type(after) is dict:
        for key in before | after:
            if key not in after:
                yield f"{path}.{key} removed {described(before[key])}"
            elif key not in before:
                yield f"{path}.{key} added {described(after[key])}"
            else:
                yield from changes(f"{path}.{key}", before[key], after[key])
    elif type(before) is type(after) is list and len(before) == len(after):
        for old, new in zip(before, after, strict=True):
            yield from changes(f"{path}[]", old, new)
    else:
        yield f"{path} changed {described(before)} -> {described(after)}"


def described(value):
    return {dict: "an object", list: "a list"}.get(type(value)) or json.dumps(value)


if __name__ == "__main__":
    shutil.rmtree(EXPECTED, ignore_errors=True)
    EXPECTED.mkdir()
    for name, folder in SETS.items():
        (EXPECTED / f"{name}.json").write_text(
            json.dumps(observe(folder), indent=2) + "\n", newline="\n"
        )
