from compat.runs.run import RunFolder as RunFolder  # MOVED


def remote_files(run, names):  # MOVED: run.remote_files(names)
    return run.remote_files(names)
