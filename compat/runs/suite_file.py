from compat.runs.run import ListedRun as ListedRun  # MOVED
from compat.runs.run import RunFolder
from compat.runs.run import read_runs_file as runs_in_suite_file  # MOVED


def stored_stats(run: RunFolder):  # MOVED: run.stored_stats()
    return run.stored_stats()
