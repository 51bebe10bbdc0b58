from typing import Any

from compat.runs.layout import Folder as Folder  # MOVED
from compat.runs.walk import find_files as find_files  # MOVED
from compat.runs.walk import listed_folder as listed_folder  # MOVED
from compat.runs.walk import nothing_found as nothing_found  # MOVED
from compat.runs.walk import walk as walk  # MOVED
from compat.storage.fetching import fetched_ahead
from compat.storage.file_names import current_name as current_name  # MOVED
from compat.storage.file_names import type_of as type_of  # MOVED


def with_files_ahead(folders: Any, names: Any) -> Any:  # MOVED: to be deleted
    return fetched_ahead(folders, lambda f: [e for n, e in f.run_files().items() if n in names])
