from compat.runs.layout import DOWNLOADS_FOLDER as DOWNLOADS_FOLDER  # MOVED
from compat.runs.layout import NOT_RUNS as NOT_RUNS  # MOVED
from compat.runs.layout import Folder as Folder  # MOVED
from compat.storage.file_names import current_name as current_name  # MOVED
from compat.storage.file_names import is_known_name as is_known_name  # MOVED
from compat.storage.file_names import is_leaderboard_file as is_leaderboard_file  # MOVED
from compat.storage.file_names import type_of as type_of  # MOVED
