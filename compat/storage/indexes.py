from compat.runs.indexes import folder_name as folder_name  # MOVED
from compat.runs.indexes import group_names as group_names  # MOVED
from compat.runs.indexes import linked_files as linked_files  # MOVED
from compat.runs.indexes import run_names as run_names  # MOVED
from compat.runs.indexes import suite_names as suite_names  # MOVED
from compat.runs.indexes import suites_by_run as suites_by_run  # MOVED
from compat.storage.file_names import RELEASES_FOLDER as RELEASES_FOLDER  # MOVED
from compat.storage.file_names import RUNS_FOLDER as RUNS_FOLDER  # MOVED
