"""The file in which a reader's author lists the cases that it is known to fail."""

import os
import re
from pathlib import Path

from compat.check.suite.manifest import all_cases
from compat.errors import CompatError, describe, in_file
from compat.storage.atomic import atomic_write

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


def update_known_failures(path: Path, fails: dict[str, bool]) -> None:
    """Make the file list what fails. ``fails`` has the id of each case that was run.

    The file keeps its comments, and the ids of cases that were not run.
    """
    with in_file(path):
        listed = read_known_failures(path) if path.exists() else frozenset()
        old = path.read_text(encoding="utf-8-sig") if path.exists() else f"{_HEADER}{FORMAT}"
        lines = [line for line in old.splitlines() if fails.get(_id_on(line), True)]
        lines += [name for name, failed in fails.items() if failed and name not in listed]
        with atomic_write(str(path)) as stored:
            stored.write("".join(f"{line}\n" for line in lines).encode())


def _id_on(line: str) -> str:
    return line.partition("#")[0].strip()
