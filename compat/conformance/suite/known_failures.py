"""The file in which a reader's author lists the cases that it is known to fail."""

import os
import re
from pathlib import Path

from compat.conformance.suite.manifest import all_cases
from compat.conformance.suite.scoring import SuiteReport
from compat.files.atomic import atomic_write
from compat.model.errors import CompatError, describe, in_file

FORMAT = 1
_HEADER = "# helm-compat known failures, format "


def read_known_failures(path: str | os.PathLike[str]) -> frozenset[str]:
    """One id on each line. What follows a ``#`` is a comment."""
    with in_file(path):
        try:
            text = Path(path).read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise CompatError("not UTF-8 text; save it as UTF-8") from None
        header = re.match(rf"{_HEADER}(\d{{1,9}})", text)
        if header and int(header[1]) > FORMAT:
            raise CompatError(f"format {header[1]} needs a later helm-compat")
        ids = {case.id for case in all_cases()}
        listed = [_id_on(line) for line in text.split("\n")]
        for number, name in enumerate(listed, 1):
            if name and name not in ids:
                raise CompatError(
                    f"line {number}: no case has the id {describe(name)}; "
                    "`helm-compat conform --list` prints the ids"
                )
    return frozenset(filter(None, listed))


def update_known_failures(path: Path, report: SuiteReport) -> SuiteReport:
    """Make the file list what fails, and give the report as it stands with that file.

    The file keeps its comments, and the ids of cases that were not run.
    """
    with in_file(path):
        listed = read_known_failures(path) if path.exists() else frozenset()
        old = path.read_text(encoding="utf-8-sig") if path.exists() else f"{_HEADER}{FORMAT}"
        passing = {result.case.id for result in report.results if not result.faults}
        lines = [line for line in old.splitlines() if _id_on(line) not in passing]
        lines += [r.case.id for r in report.results if r.faults and r.case.id not in listed]
        with atomic_write(str(path)) as stored:
            stored.write("".join(f"{line}\n" for line in lines).encode())
    results = [result._replace(is_known_failure=bool(result.faults)) for result in report.results]
    return SuiteReport(report.reader, results)


def _id_on(line: str) -> str:
    return line.partition("#")[0].strip()
