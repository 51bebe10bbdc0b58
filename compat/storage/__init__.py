"""Where files lie and how their bytes become JSON: stores, streaming and atomic writes."""

from compat.storage.atomic import atomic_write
from compat.storage.documents import read_json
from compat.storage.trees import find_files

__all__ = ["atomic_write", "find_files", "read_json"]
