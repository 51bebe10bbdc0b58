"""A table set aside on disk, so that all its columns are known before any is written."""

import marshal
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import Literal

from compat.model.errors import CompatError, OnError, error_handler
from compat.runs.tables import Row, Runs, each_run, table_function

ColumnType = Literal["bool", "int", "float", "text", "mixed"]

_EXACT_IN_A_FLOAT = 2**53
_COLUMN_TYPES: dict[frozenset[str], ColumnType] = {
    frozenset(): "text",
    frozenset({"str"}): "text",
    frozenset({"bool"}): "bool",
    frozenset({"int"}): "int",
    frozenset({"long"}): "int",
    frozenset({"int", "long"}): "int",
    frozenset({"float"}): "float",
    frozenset({"float", "int"}): "float",
}


class Spool:
    """The rows of every readable run. A run that breaks midway leaves none."""

    def __init__(self, runs: Runs, table: str, on_error: OnError) -> None:
        rows_of, report = table_function(table), error_handler(on_error)
        self._file = TemporaryFile()  # noqa: SIM115
        self._kinds: dict[str, set[str]] = {}
        self.run_count = self.row_count = 0
        try:
            for run in each_run(runs, on_error):
                start = self._file.tell()
                try:
                    self._add(rows_of(run))
                except CompatError as error:
                    self._file.seek(start)
                    report(error)
        except BaseException:
            self.close()
            raise

    def _add(self, rows: Iterator[Row]) -> None:
        kinds: dict[str, set[str]] = {}
        count = 0
        for row in rows:
            count += 1
            packed = marshal.dumps(row)
            self._file.write(len(packed).to_bytes(8, "big") + packed)
            for column, value in row.items():
                kinds.setdefault(column, set()).add(_kind(value))
        for column, found in kinds.items():
            self._kinds.setdefault(column, set()).update(found - {"NoneType"})
        self.run_count += 1
        self.row_count += count

    @property
    def columns(self) -> dict[str, ColumnType]:
        """Each column with the type that holds all its values exactly, if there is one."""
        return {
            name: _COLUMN_TYPES.get(frozenset(kinds), "mixed")
            for name, kinds in self._kinds.items()
        }

    def __iter__(self) -> Iterator[Row]:
        self._file.seek(0)
        for _ in range(self.row_count):
            yield marshal.loads(self._file.read(int.from_bytes(self._file.read(8), "big")))

    def close(self) -> None:
        self._file.close()


def _kind(value: object) -> str:
    if type(value) is int and abs(value) > _EXACT_IN_A_FLOAT:
        return "long" if abs(value) < 2**63 else "huge"
    return type(value).__name__
