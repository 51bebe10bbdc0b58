"""Rewrite docs/scorecard.md, or write it to a path: python -m scripts.scorecard [PATH]

It needs stock HELM 0.5.16, pydantic, datamodel-code-generator and Node, as in `tox -e helm-newest`.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from compat.check.suite.conform import ConformReport
from compat.check.suite.manifest import TAGS, all_cases, suite_version
from scripts.published import REPOSITORY
from scripts.scorecard.readers import Entry, entries

PAGE = REPOSITORY / "docs" / "scorecard.md"
_FAULTS = {
    "lost": "Loses a value",
    "changed": "Changes one",
    "retyped": "Changes a type",
    "invented": "Invents one",
    "refused": "Refuses a valid file",
    "accepted": "Accepts an invalid one",
}
_INTRODUCTION = """\
# Scorecard

How many of the {total} cases of the [conformance suite](conformance.md), version {version}, each
reader passes. `python -m scripts.scorecard` generates this page.

The cases look for faults on purpose, so a score is not the share of real files that a reader gets
right. A case counts under each of its tags.
"""
_WHY = """
## Why cases fail

The number of cases with each kind of fault. For the first four, the reader reports no error.
A reader that has no class for a file refuses it, and passes its `invalid` cases for that reason.
"""
_READERS = """
## The readers

Only helm-compat is built to write back all that it reads. The others are not tuned for the suite.
"""


def _table(header: list[str], rows: list[list[object]]) -> Iterator[str]:
    for row in (header, ["---"] * len(header), *rows):
        yield f"| {' | '.join(map(str, row))} |"


def _fault_counts(report: ConformReport) -> list[int]:
    counts = Counter(kind for r in report.results for kind in {fault.kind for fault in r.faults})
    assert counts.keys() <= _FAULTS.keys(), f"{report.reader} did not run to its end: {counts}"
    return [counts[kind] for kind in _FAULTS]


def page(scored: list[Entry]) -> str:
    # Ours first, which a stable sort keeps in their order.
    scored = sorted(scored, key=lambda entry: -entry.report.overall.passed)
    reports = [entry.report for entry in scored]
    totals = reports[0].by_tag
    scores = [
        [
            report.reader,
            f"**{report.overall.passed}**",
            *(report.by_tag[tag].passed for tag in TAGS),
        ]
        for report in reports
    ]
    header = ["Reader", f"All ({len(all_cases())})", *(f"{t} ({totals[t].total})" for t in TAGS)]
    faults = [[report.reader, *_fault_counts(report)] for report in reports]
    lines = [
        _INTRODUCTION.format(total=len(all_cases()), version=suite_version()),
        *_table(header, scores),
        _WHY,
        *_table(["Reader", *_FAULTS.values()], faults),
        _READERS,
        *_table(["Reader", "How it reads and writes"], [[e.report.reader, e.how] for e in scored]),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    target = Path(sys.argv[1]) if sys.argv[1:] else PAGE
    target.write_text(page(list(entries())), encoding="utf-8", newline="\n")
