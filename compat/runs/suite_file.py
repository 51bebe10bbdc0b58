from compat.runs.run import ListedRun as ListedRun  # MOVED
from compat.runs.run import RunFolder
from compat.runs.run import listed_runs as runs_in_suite_file  # MOVED


def stored_stats(run: RunFolder):  # MOVED: run.stored_stats()
    return run.stored_stats()
