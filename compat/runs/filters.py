"""Choosing runs by suite, model, scenario, adapter and group."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import TypedDict

from compat.errors import CompatError, describe
from compat.model import AdapterSpec, RunSpec
from compat.runs.folder import RunFolder
from compat.runs.names import current_model
from compat.values import one_or_many

Patterns = str | Iterable[str] | None


class Filters(TypedDict, total=False):
    """The filters that every function which reads runs takes, as ``**filters``."""

    suite: Patterns
    model: Patterns
    scenario: Patterns
    adapter: Patterns
    group: Patterns


FILTER_NAMES = tuple(Filters.__annotations__)


class RunFilter:
    """The definition of ``--suite``, ``--model``, ``--scenario``, ``--adapter`` and ``--group``.

    Each argument is a name, a glob pattern, a list of them, or None; anything else raises
    ``CompatError``. A run passes if, for each kind given, one of its names fits one pattern.

    >>> RunFilter(model=["openai/*", "meta/*"]).fits("model", ["openai/gpt2"])
    True
    """

    def __init__(self, **patterns: Patterns) -> None:
        if unknown := patterns.keys() - set(FILTER_NAMES):
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        self._patterns = {
            kind: _as_list(kind, each) for kind, each in patterns.items() if each is not None
        }

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def __str__(self) -> str:
        return " and ".join(
            f"{kind} {' or '.join(map(describe, patterns)) or '[]'}"
            for kind, patterns in self._patterns.items()
        )

    def passes(self, run: RunFolder) -> bool:
        """Reads the run's spec, and raises ``CompatError`` if that is damaged."""
        return (
            self.fits("suite", [run.suite])
            and self._passes_adapter(run.adapter_spec)
            and self.fits("scenario", _scenario_names(run))
            and self.fits("group", run.spec.groups if "run_spec.json" in run.files else [])
        )

    def passes_spec(self, spec: RunSpec, scenario_names: Iterable[str | None]) -> bool:
        """By all but the suite. ``scenario_names`` is used last, and only as far as needed."""
        return (
            self._passes_adapter(spec.adapter_spec)
            and self.fits("group", spec.groups)
            and self.fits("scenario", scenario_names)
        )

    def _passes_adapter(self, spec: AdapterSpec | None) -> bool:
        if spec is None:
            return self.fits("model", []) and self.fits("adapter", [])
        return self.fits("model", _model_names(spec)) and self.fits(
            "adapter", [spec.method, spec.method.rpartition(".")[2]]
        )

    def fits(self, kind: str, names: Iterable[str | None]) -> bool:
        return kind not in self._patterns or any(
            name == pattern or fnmatchcase(name, pattern)
            for name in filter(None, names)
            for pattern in self._patterns[kind]
        )

    def patterns(self, kind: str) -> list[str]:
        return self._patterns.get(kind, [])

    @property
    def files_read(self) -> list[str]:
        """The files of a run that ``passes`` may read."""
        return ["run_spec.json", *(["scenario.json"] if "scenario" in self._patterns else [])]

    @property
    def needs_specs(self) -> bool:
        return bool(self._patterns.keys() - {"suite"})


def _as_list(kind: str, patterns: object) -> list[str]:
    listed = one_or_many(patterns)
    for each in listed:
        if not isinstance(each, str):
            expected = "a name, a pattern or a list of them"
            raise CompatError(f"{kind} must be {expected}, not {describe(each)}")
    return listed


def _model_names(spec: AdapterSpec) -> Iterator[str | None]:
    yield from (spec.model, spec.model_deployment)
    yield current_model(spec)


def names_in_spec(spec: RunSpec) -> list[str]:
    class_name = spec.scenario_spec.class_name
    return [spec.name.partition(":")[0], class_name, class_name.rpartition(".")[2]]


def _scenario_names(run: RunFolder) -> Iterator[str | None]:
    if "run_spec.json" in run.files:
        yield from names_in_spec(run.spec)
    if "scenario.json" in run.files:
        yield run.scenario.name
