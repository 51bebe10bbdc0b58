"""Where the scores of a ``--metric`` come from: a stat, a column, or a function of the user's."""

import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from operator import attrgetter
from typing import Any

from compat.errors import CompatError, describe
from compat.records.join import JoinedRecord
from compat.records.metrics import Metric, as_score
from compat.tables.columns import RECORD_ROOTS, metric_of, root_of
from compat.values import one_or_many

MetricFunction = Callable[[JoinedRecord], Any]
# What a function takes for `metric`.
Metrics = str | MetricFunction | Iterable[str | MetricFunction] | None

_FUNCTION_NAME = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")


class MetricError(CompatError):
    """The user's function failed. Unlike a damaged run, that stops the command."""


@dataclass
class MetricSources:
    """Metrics by where their scores come from.

    A word such as ``success`` can name a stat or a column, so it is among both. A run's own stat
    of that name comes first.
    """

    names: list[str] = field(default_factory=list)
    every_stat: bool = False
    stats: list[Metric] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    functions: dict[str, MetricFunction] = field(default_factory=dict)

    @classmethod
    def of(cls, metrics: Metrics) -> "MetricSources":
        """None and ``"*"`` stand for every stat. Only ``"module:function"`` is imported."""
        sources = cls(every_stat=metrics is None)
        if isinstance(metrics, Mapping):
            raise CompatError("metrics are a list, not a dict; each is named after its function")
        for metric in () if metrics is None else one_or_many(metrics):
            sources._add(metric)
        return sources

    def _add(self, metric: object) -> None:
        if metric == "*":
            self.every_stat = True
        elif callable(metric):
            self._add_function(getattr(metric, "__name__", type(metric).__name__), metric)
        elif not isinstance(metric, str):
            raise CompatError(f"a metric must be a name or a function, not {describe(metric)}")
        elif ".py:" in metric:
            raise CompatError(
                f"the metric {metric} names a file. Name its module instead, as in "
                f"{os.path.basename(metric).replace('.py:', ':')}, from the folder that holds it"
            )
        elif _FUNCTION_NAME.fullmatch(metric):
            self._add_function(re.split("[:.]", metric)[-1], _imported(metric))
        else:
            self._add_name(metric)

    def _add_name(self, text: str) -> None:
        root = root_of(text)
        name = metric_of(text) if root == "stats" else text
        if name in self.functions:
            raise _named_twice(name)
        if name in self.names:
            return
        self.names.append(name)
        is_column = root != "stats" and root in (*RECORD_ROOTS, "args")
        if is_column:
            self.columns.append(name)
        if not is_column or name == root:
            self.stats.append(Metric.named(name))

    def _add_function(self, name: str, function: MetricFunction) -> None:
        if self.functions.get(name) is function:
            return
        if name in self.names:
            raise _named_twice(name)
        self.names.append(name)
        self.functions[name] = function


def function_score(
    name: str, function: MetricFunction, record: JoinedRecord, run: str
) -> float | None:
    """What a function gives for a record of the run at the path ``run``."""
    try:
        score = function(record)
        if score is None or hasattr(score, "__float__"):
            return None if score is None else float(score)
    except (Exception, SystemExit) as error:
        problem = f"raised {type(error).__name__}: {error}"
        raise _failed(name, problem, record, run) from error
    raise _failed(name, f"returned {describe(score)}, not a number, a bool or None", record, run)


def column_score(value: Any) -> float | None:
    """The score in a column's value: None if it is empty, and NaN if it is no finite number."""
    if value in (None, "", [], {}):
        return None
    is_score = isinstance(value, (int, float)) and as_score(value) is not None
    return float(value) if is_score else math.nan


def _failed(name: str, problem: str, record: JoinedRecord, run: str) -> MetricError:
    instance = describe(record.request_state.instance.id)
    return MetricError(f"on the instance {instance}, the metric {name} {problem}", file=run)


def _named_twice(name: str) -> CompatError:
    return CompatError(f"two metrics are named {name}; give the function another name")


def _imported(name: str) -> MetricFunction:
    """As for ``python -m``, the module may lie in the working directory."""
    module, _, attribute = name.partition(":")
    sys.path.insert(0, folder := os.getcwd())
    try:
        imported = import_module(module)
    except (Exception, SystemExit) as error:
        raise CompatError(
            f"cannot import the metric {name} ({type(error).__name__}: {error}); install its "
            "module, or put it in the working directory"
        ) from error
    finally:
        sys.path.remove(folder)
    try:
        function: MetricFunction = attrgetter(attribute)(imported)
    except AttributeError:
        raise CompatError(f"the module {module} has no function {attribute}") from None
    if not callable(function):
        raise CompatError(f"the metric {name} is not a function")
    return function
