"""Bytes: where files lie, how they are fetched and streamed as JSON, and atomic writes.

Start at ``locations``, which chooses among the stores ``local``, ``web``, ``gcs``, ``filesystems``
and ``archives``. What knows HELM's folders is in ``compat.runs``.
"""

from typing import Any


def __getattr__(name: str) -> Any:  # MOVED: delete this function with its forwarders
    if name == "atomic_write":
        from compat.storage.atomic import atomic_write  # MOVED

        return atomic_write
    if name == "read_json":
        from compat.storage.documents import read_json  # MOVED

        return read_json
    if name == "find_files":
        from compat.runs.walk import find_files  # MOVED

        return find_files
    raise AttributeError(name)
