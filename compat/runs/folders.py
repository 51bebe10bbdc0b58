"""Finding and opening runs. Each file is read when it is first asked for."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Literal

from compat.codec import load
from compat.files.finding import Folder, walk
from compat.files.locations import (
    absolute,
    as_location,
    canonical,
    join,
    list_folder,
    name_of,
    parent_of,
    require,
)
from compat.model import RunSpec, Scenario, Stat
from compat.model.errors import CompatError
from compat.runs.fingerprint import fingerprint, with_current_model
from compat.runs.join import JoinedRecord, joined, request_states

OnError = Literal["warn", "raise"] | Callable[[CompatError], None]
Patterns = str | Iterable[str] | None


class CompatWarning(UserWarning):
    """A run could not be read, and the loop went on without it."""


class RunFolder:
    """The files of one run. Get one from ``find_runs`` or ``open_run``."""

    def __init__(self, folder: Folder) -> None:
        self.path = folder.location
        self._files = {name: absolute(entry.location) for name, entry in folder.run_files().items()}
        self._place = canonical(self.path)

    @property
    def suite(self) -> str:
        """The name of the folder that holds this one."""
        return name_of(parent_of(self._place))

    @property
    def files(self) -> list[str]:
        """The names that ``load`` accepts."""
        return list(self._files)

    @cached_property
    def spec(self) -> RunSpec:
        spec: RunSpec = self.load("run_spec.json")
        return spec

    @cached_property
    def scenario(self) -> Scenario:
        scenario: Scenario = self.load("scenario.json")
        return scenario

    @cached_property
    def stats(self) -> list[Stat]:
        stats: list[Stat] = self.load("stats.json")
        return stats

    @cached_property
    def fingerprint(self) -> str:
        """Equal for one recipe in any release; different if anything in it differs."""
        return fingerprint(self.spec)

    def load(self, name: str) -> Any:
        """Read any file of the run whole, such as ``"instances.json"``."""
        return load(self._file(name))

    def records(self, *, tokens: bool = True) -> Iterator[JoinedRecord]:
        """Stream the request states with their stats. Without ``tokens``, those lists are empty."""
        states = request_states(self._file("scenario_state.json"), tokens=tokens)
        return joined(states, lambda: self._file("per_instance_stats.json"))

    def _file(self, name: str) -> str:
        if name not in self._files:
            raise CompatError("the run has no such file", file=join(self.path, name))
        return self._files[name]

    def __repr__(self) -> str:
        return f"<RunFolder {self.path!r}>"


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


def error_handler(on_error: OnError) -> Callable[[CompatError], None]:
    def handle(error: CompatError) -> None:
        if on_error == "raise":
            raise error
        warnings.warn(str(error), CompatWarning, stacklevel=3)

    if not callable(on_error) and on_error not in ("warn", "raise"):
        raise CompatError(f'on_error must be "warn", "raise" or a function, not {on_error!r}')
    return on_error if callable(on_error) else handle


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
