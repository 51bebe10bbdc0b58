"""Finding and opening runs."""

import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from compat.files.locations import (
    as_location,
    list_folder,
    require,
)
from compat.files.trees import Folder, walk
from compat.model.errors import CompatError, OnError, error_handler
from compat.runs.fingerprint import with_current_model
from compat.runs.folder import RunFolder

Patterns = str | Iterable[str] | None


def open_run(path: str | os.PathLike[str]) -> RunFolder:
    """The run in the folder at a path or URL."""
    location = as_location(path)
    if require(location).kind != "folder":
        raise CompatError("a run is a folder, and this is a file", file=location)
    folder = Folder(location, (), list_folder(location))
    if not folder.is_run:
        raise CompatError("not a run: there is no run_spec.json in it", file=location)
    return RunFolder(folder)


def find_runs(
    root: str | os.PathLike[str],
    *,
    suite: Patterns = None,
    model: Patterns = None,
    scenario: Patterns = None,
    adapter: Patterns = None,
    on_error: OnError = "warn",
) -> Iterator[RunFolder]:
    """Every run at or under a path or URL. A filter is a name, a glob pattern, or several.

    Only each ``run_spec.json`` is read. If it is broken or absent, ``on_error`` decides: warn
    and go on, raise, or call a function with the error.
    """
    report = error_handler(on_error)
    location = require(as_location(root)).location
    filters = [
        ([patterns] if isinstance(patterns, str) else list(patterns), names)
        for patterns, names in (
            (suite, _suite_names),
            (model, _model_names),
            (scenario, _scenario_names),
            (adapter, _adapter_names),
        )
        if patterns is not None
    ]

    def matching() -> Iterator[RunFolder]:
        for folder in walk(location, report):
            if not folder.is_run:
                continue
            run = RunFolder(folder)
            try:
                if not all(_matches(names(run), patterns) for patterns, names in filters):
                    continue
                _ = run.spec  # A broken one is reported here, and not in the caller's loop.
            except CompatError as error:
                report(error)
            else:
                yield run

    return matching()


def _matches(names: Iterable[str | None], patterns: list[str]) -> bool:
    return any(
        name == pattern or fnmatchcase(name, pattern)
        for name in filter(None, names)
        for pattern in patterns
    )


def _suite_names(run: RunFolder) -> Iterable[str | None]:
    return [run.suite]


def _model_names(run: RunFolder) -> Iterable[str | None]:
    spec = run.spec.adapter_spec
    return spec.model, spec.model_deployment, with_current_model(spec).model


def _scenario_names(run: RunFolder) -> Iterator[str | None]:
    class_name = run.spec.scenario_spec.class_name
    yield from (run.spec.name.partition(":")[0], class_name, class_name.rpartition(".")[2])
    if "scenario.json" in run.files:
        yield run.scenario.name


def _adapter_names(run: RunFolder) -> Iterable[str | None]:
    method = run.spec.adapter_spec.method
    return method, method.rpartition(".")[2]
