"""The columns by which a page filters instances and slices scores."""

from collections.abc import Iterable, Sequence
from typing import Any

from compat.errors import CompatError
from compat.labels.values import value_labels
from compat.model.notes import Notes
from compat.report.reading import ReadRun
from compat.runs.folder import RunFolder
from compat.scores.instance_scores import InstanceScore
from compat.scores.slices import grouped
from compat.tables.selection import root_of
from compat.tables.where import Columns

# Enough for MMLU's 57 subjects.
MOST_VALUES_OFFERED = 60
MOST_KEYS_OFFERED = 30
MOST_VALUES = 1000

FAILURE = "failure"
_ALWAYS = ("task", "split", "sub_split", "perturbation", "train_trial_index")


def names_to_read(runs: Iterable[RunFolder], by: Sequence[str]) -> list[str]:
    """The columns that reading has to give each instance."""
    any_args = Columns(["args.*"], ())
    args = (name for run in runs for name in any_args.of_run(run))
    return list(dict.fromkeys([*by, "data.*", *args, *_ALWAYS]))


class Column:
    """The values that some instances have in one column, in order, with a label for each."""

    def __init__(self, name: str, distinct: Iterable[Any]) -> None:
        self.name = name
        self.values = [key[0] for key, _ in grouped(((value,), None) for value in distinct)]
        self.labels = value_labels(self.values)
        self._numbers = {repr(value): number for number, value in enumerate(self.values)}

    def number(self, value: Any) -> int:
        return self._numbers[repr(value)]

    def label(self, value: Any) -> str:
        """A value that no instance has gets a label too, by which a filter finds nothing."""
        number = self._numbers.get(repr(value))
        return value_labels([value])[0] if number is None else self.labels[number]

    def numbers(self, instance: InstanceScore) -> int | list[int]:
        values = _values(instance, self.name)
        return self.number(values[0]) if len(values) == 1 else sorted(map(self.number, values))


def _values(instance: InstanceScore, name: str) -> tuple[Any, ...]:
    if name == FAILURE:
        return tuple({problem.replace("_", " ") for problem in instance.problems}) or (None,)
    return instance.values.get(name, (None,))


def page_columns(runs: Sequence[ReadRun], by: Sequence[str], notes: Notes) -> list[Column]:
    """The columns of ``by``, the keys of ``data`` and ``args`` with few values, and the usual ones.

    Raises ``CompatError`` if a column of ``by`` has more values than a table can show.
    """
    instances = [instance for run in runs for instance in run.instances]
    found = dict.fromkeys(name for instance in instances for name in instance.values)
    keys = [name for name in found if root_of(name) in ("data", "args") and name not in by]
    offered: list[Column] = []
    for name in keys:
        if len(offered) == MOST_KEYS_OFFERED:
            sentence = f"keys past the first {len(offered)} are no slices, unless `--by` names them"
            notes.add(sentence, name)
        elif column := _column(name, instances, MOST_VALUES_OFFERED):
            offered.append(column)
        else:
            many = f"keys with over {MOST_VALUES_OFFERED} values"
            notes.add(f"{many} are no slices, unless `--by` names them", name)
    # A key such as an id or a long text is seldom the slice to start with.
    offered.sort(key=lambda it: (root_of(it.name) == "args", max(map(len, it.labels)) > 40))
    named = {name: _column(name, instances, MOST_VALUES) for name in by}
    for name, column in named.items():
        if column is None:
            raise CompatError(
                f"cannot slice a page by {name}, which has over {MOST_VALUES:,} values; "
                "`helm-compat summarize --by` has no such limit"
            )
    usual = (
        _column(name, instances, len(instances)) for name in (*_ALWAYS, FAILURE) if name not in by
    )
    return [column for column in (*named.values(), *offered, *usual) if column]


def _column(name: str, instances: Iterable[InstanceScore], most: int) -> Column | None:
    distinct: dict[str, Any] = {}
    for instance in instances:
        for value in _values(instance, name):
            distinct[repr(value)] = value
        if len(distinct) > most:
            return None
    return Column(name, distinct.values())
