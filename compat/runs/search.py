from compat.runs.find import Path as Path  # MOVED
from compat.runs.find import Runs as Runs  # MOVED
from compat.runs.find import find_runs as find_runs  # MOVED
from compat.runs.find import open_run as open_run  # MOVED
from compat.runs.find import required_runs as required_runs  # MOVED
from compat.runs.find import search_runs as each_run  # MOVED


def runs_in_folders(locations, report):  # MOVED: goes with scores/table_runs.py
    from compat.runs.filters import RunFilter
    from compat.runs.find import _Search
    from compat.storage.locations import Entry

    def runs_in(location):
        return list(
            _Search(RunFilter(), report, lambda _: None).runs([Entry(location, "folder", 0, "")])
        )

    return {location: runs_in(location) for location in locations}
