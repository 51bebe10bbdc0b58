"""What a page calls its runs and the rows of its tables."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from compat.convert.fast import unstructure
from compat.labels.values import Label, differing_parts
from compat.report.reading import ReadRun
from compat.scores.model_rows import ModelRow, rows_by_model
from compat.storage.locations import absolute, parent_of

_MOST_DIFFERENCES_SHOWN = 4


class Labels:
    """The labels of ``summarize``, and how a run's adapter differs from the others on its task."""

    def __init__(self, runs: Sequence[ReadRun]) -> None:
        self._runs = runs
        self._rows = rows_by_model([run.spec for run in runs], pool_tasks=True)
        self._adapters: dict[int, Label] = {}
        self._places: dict[int, Label] = {}
        for peers in _grouped((run.task, run) for run in runs):
            self._adapters.update(zip((it.number for it in peers), _unusual(peers), strict=True))
        alike = (((it.task, self._rows[it.number], self._adapters[it.number]), it) for it in runs)
        for twins in _grouped(alike):
            self._places.update(zip((it.number for it in twins), _places(twins), strict=True))

    def of_run(self, run: ReadRun) -> dict[str, Any]:
        """A ``Label`` of ``page/format.d.ts`` that no other run on the task has."""
        model, label = self._rows[run.number]
        settings = dict(self._adapters[run.number]) | dict(label) | dict(self._places[run.number])
        return {"model": model, "settings": list(settings.items()), "others": []}

    def of_row(self, row: ModelRow, runs: Iterable[int]) -> dict[str, Any]:
        """The row's own label, and the other differences of its runs, each with its task."""
        numbers, named = list(dict.fromkeys(runs)), dict(row.label)
        tasks: dict[tuple[str, str], list[str]] = {}
        for number in numbers:
            for name, text in self._adapters[number]:
                if name not in named:
                    tasks.setdefault((name, text), []).append(self._runs[number].task)
        has_one_task = len({self._runs[number].task for number in numbers}) == 1

        def scope(some: list[str]) -> str:
            if len(some) == len(numbers):
                return ""
            if has_one_task or len(some) > 1:
                return f" in {len(some)} of {len(numbers)} runs"
            return f" on {some[0]}"

        others = [(name + scope(some), text) for (name, text), some in tasks.items()]
        if (rest := len(others) - _MOST_DIFFERENCES_SHOWN) > 1:
            others[-rest:] = [("other differences", str(rest))]
        return {"model": row.model, "settings": row.label, "others": others}


def _grouped(items: Iterable[tuple[Any, ReadRun]]) -> Iterable[list[ReadRun]]:
    groups: dict[Any, list[ReadRun]] = {}
    for key, run in items:
        groups.setdefault(key, []).append(run)
    return groups.values()


def _unusual(peers: list[ReadRun]) -> list[Label]:
    """The settings of each run's adapter that most of the others do not share."""
    labels = differing_parts(list(map(_adapter_settings, peers)))
    counts = Counter(part for label in labels for part in label)
    return [
        tuple(
            # As `summarize` writes it: a class by its own name, and without quotes.
            (name, run.spec.adapter_spec.method.rpartition(".")[2] if name == "method" else text)
            for name, text in label
            if counts[name, text] <= len(peers) / 2
        )
        for run, label in zip(peers, labels, strict=True)
    ]


def _adapter_settings(run: ReadRun) -> dict[str, Any]:
    adapter = run.spec.adapter_spec
    settings: dict[str, Any] = unstructure(adapter) | {"args": adapter.args}
    # Releases write a temperature as 0 or 0.0.
    if isinstance(adapter.temperature, float) and adapter.temperature.is_integer():
        settings["temperature"] = int(adapter.temperature)
    hidden = {"model", "model_deployment"} | (set() if adapter.args else {"args"})
    return {key: value for key, value in settings.items() if key not in hidden}


def _places(twins: list[ReadRun]) -> list[Label]:
    """What tells apart runs of one model, adapter and task: a name, a place, or else a number."""
    if len(twins) == 1:
        return [()]
    above = [re.split(r"[/\\]", parent_of(absolute(run.folder.path))) for run in twins]
    shared = set(above[0]).intersection(*above)
    candidates = {
        "suite": [run.folder.suite for run in twins],
        "folder": ["/".join(part for part in parts if part not in shared) for parts in above],
        "name": [run.spec.name for run in twins],
    }
    for name, texts in candidates.items():
        if len(set(texts)) == len(twins):
            return differing_parts([{name: text} for text in texts])
    return [(("copy", str(number + 1)),) for number in range(len(twins))]
