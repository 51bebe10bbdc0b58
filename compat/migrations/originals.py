"""The metadata of unperturbed instances, for lifting into their perturbed copies."""

import json
import weakref
from collections.abc import Iterable
from typing import Any

from compat.migrations.layouts import Layout, UndecidableError
from compat.model.errors import CompatError

Json = dict[str, Any]

_ADD = """
    INSERT INTO originals VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE
    SET doubt = coalesce(excluded.doubt, 'its id belongs to several unperturbed instances')
    WHERE data IS NOT excluded.data
"""
_NO_ORIGINAL = "a perturbation may have rewritten the texts, and the original is not in the file"


class Originals:
    """Kept on disk, since the texts of all references can be most of a file."""

    def __init__(self, layout: Layout, instances: Iterable[Json]) -> None:
        import sqlite3

        # SQLite keeps a database with no name in a temporary file, which it deletes itself.
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute("CREATE TABLE originals (id TEXT PRIMARY KEY, data, doubt)")
        rows = (
            _row(layout, each)
            for each in instances
            if each.get("id") is not None and not each.get("perturbation")
        )
        try:
            self._database.executemany(_ADD, rows)
        except sqlite3.OperationalError as error:
            raise CompatError(f"cannot write to the temporary folder: {error}") from None

    def metadata_for(self, perturbed: Json) -> Json:
        query = "SELECT data, doubt FROM originals WHERE id = ?"
        row = self._database.execute(query, [_key(perturbed)]).fetchone()
        data, doubt = row or ("", _NO_ORIGINAL)
        if doubt:
            raise UndecidableError(doubt)
        metadata: Json = json.loads(data)
        return metadata


def _row(layout: Layout, instance: Json) -> tuple[str, str | None, str | None]:
    try:
        return _key(instance), json.dumps(layout(instance["references"])), None
    except UndecidableError as error:
        return _key(instance), None, str(error)


def _key(instance: Json) -> str:
    # Escaped, since SQLite cannot hold half a surrogate pair.
    return ascii(str(instance.get("id")))
