"""Which tables each group of a schema gets, in the order of HELM's ``groups/NAME.json``."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from compat.model import AdapterSpec, ScenarioSpec
from compat.model.leaderboard_schema import MetricGroup, RunGroup
from compat.model.notes import Notes
from compat.scores.gaps import nearest
from compat.scores.group_table import Hidden, Rows, TablePlan, group_table
from compat.scores.groups import Groups, short_name
from compat.scores.model_rows import row_key
from compat.scores.run_scores import Board, ScoredRun


def leaderboards_of(
    runs: Sequence[ScoredRun], groups: Groups, names: Sequence[str], notes: Notes
) -> dict[str, list[Board]]:
    """The tables of the named groups, or of all, with a note on each run that is in none.

    The runs must be in HELM's order: by suite, then by folder name.
    """
    members = [run for run in runs if groups.by_name.keys() & run.run_spec.groups]
    for name, copies in Counter(run.run_spec.name for run in members).items():
        if copies > 1:
            notes.add("as in HELM, runs that are in several suites count once for each", name)
    leaderboards, chosen = _Leaderboards(groups, members, notes), groups.named(names)
    boards = {group.name: found for group in chosen if (found := leaderboards.boards(group))}
    cells = (cell for each in boards.values() for one in each for row in one.runs for cell in row)
    used = {run for cell in cells for run in cell}
    for run in runs:
        if run not in used:
            _note_unused(run, groups, chosen, notes)
    if not boards:
        notes.add("there are no tables: no group with a metric has a visible run with stats")
    return boards


def _note_unused(run: ScoredRun, groups: Groups, chosen: list[RunGroup], notes: Notes) -> None:
    spec, known = run.run_spec, frozenset(groups.by_name)
    name = run.folder.path if run.folder else spec.name
    if known.isdisjoint(spec.groups):
        own = ", ".join(each + nearest(each, known) for each in spec.groups) or "no group"
        notes.add("runs that are in none of the schema's groups are left out", f"{name} in {own}")
    elif not any(groups.shows(group, spec) for group in chosen):
        notes.add("runs that are hidden by the `visibility` of their groups are left out", name)
    elif not any(groups.matchers_for(spec)):
        notes.add("runs whose groups have no metric in the schema are left out", name)
    else:
        notes.add("runs that have a score for none of the columns are in no table", name)


class _Leaderboards:
    def __init__(self, groups: Groups, runs: Iterable[ScoredRun], notes: Notes) -> None:
        self._groups = groups
        self._notes = notes
        models = groups.schema.models or ()
        self._model_order = {model.name: index for index, model in enumerate(models)}
        self._in_group: dict[str, list[ScoredRun]] = {}
        self._in_scenario: dict[str, dict[Hashable, list[ScoredRun]]] = {}
        # Runs with equal adapter specs have the same number.
        self._adapter_numbers: dict[ScoredRun, int] = {}
        numbers: dict[AdapterSpec, int] = {}
        for run in runs:
            spec = run.run_spec
            self._adapter_numbers[run] = numbers.setdefault(spec.adapter_spec, len(numbers))
            for name in spec.groups:
                self._in_group.setdefault(name, []).append(run)
                scenarios = self._in_scenario.setdefault(name, {})
                scenarios.setdefault(_scenario_key(spec.scenario_spec), []).append(run)

    def boards(self, group: RunGroup) -> list[Board]:
        """The group's tables, each with the columns and runs behind its cells."""
        members = self._groups.with_subgroups(group)
        if group.subgroup_display_mode == "by_group" or len(members) == 1:
            plans = (plan for member in members for plan in self._plans_of_member(group, member))
            return list(map(self._board, plans))
        boards = map(self._board, self._plans_by_metric_group(group, members))
        return [board for board in boards if len(board.table.header) > 1]

    def _board(self, plan: TablePlan) -> Board:
        return group_table(plan, self._model_order, self._notes)

    def _plans_by_metric_group(
        self, group: RunGroup, members: Sequence[RunGroup]
    ) -> Iterator[TablePlan]:
        """A table for each metric group, with the columns of every member side by side."""
        # A run that is in two members is listed twice and so counts twice, as it does in HELM.
        runs = [
            run
            for member in members
            for run in self._by_adapter(self._in_group.get(member.name, ()))
        ]
        rows, _ = self._rows(
            group, [run for run in runs if self._groups.shows(group, run.run_spec)]
        )
        _, hidden = self._rows(
            group, [r for r in runs if not self._groups.shows(group, r.run_spec)]
        )
        for metrics in self._groups.metric_groups_across(group) if rows else ():
            columns = [each for one in members for each in self._groups.columns(one, metrics.name)]
            names = {member.name for member in members}
            title = short_name(metrics)
            yield TablePlan(
                metrics.name, title, rows, hidden, names, columns, _aggregations(metrics)
            )

    def _plans_of_member(self, group: RunGroup, member: RunGroup) -> Iterator[TablePlan]:
        """A table for each scenario and sub-split, after one over all scenarios if several."""
        # Under `by_group`, HELM takes a scenario's runs from those that name `group` itself.
        of_group = self._in_scenario.get(group.name, {})
        scenarios = [key for key in self._in_scenario.get(member.name, ()) if key in of_group]
        if not (scenarios and member.metric_groups):
            return
        columns = [
            each for name in member.metric_groups for each in self._groups.columns(member, name)
        ]
        title, names = member.display_name or member.name, {member.name}
        if len(scenarios) > 1:
            rows, hidden = self._rows(group, self._by_adapter(self._in_group[member.name]))
            yield TablePlan(member.name, title, rows, hidden, names, columns)
        for key in scenarios:
            arguments = self._in_scenario[member.name][key][0].run_spec.scenario_spec.args
            words = ", ".join(f"{name}: {value}" for name, value in arguments.items())
            name = f"{member.name}_{words.replace(' ', '').replace('/', '_')}"
            rows, hidden = self._rows(group, self._by_adapter(of_group[key]), per_scenario=True)
            yield TablePlan(
                name, f"{title} ({words})" if words else title, rows, hidden, names, columns
            )
            for sub_split in member.sub_splits or ():
                narrowed = [
                    each._replace(matcher=replace(each.matcher, sub_split=sub_split))
                    for each in columns
                ]
                name = f"{member.name}:sub_split={sub_split}"
                details = ", ".join(filter(None, [words, f"sub-split: {sub_split}"]))
                yield TablePlan(name, f"{title} ({details})", rows, hidden, names, narrowed)

    def _by_adapter(self, runs: Iterable[ScoredRun]) -> list[ScoredRun]:
        """Runs with one adapter spec next to each other, which is the order that HELM adds in."""
        found: dict[int, list[ScoredRun]] = {}
        for run in runs:
            found.setdefault(self._adapter_numbers[run], []).append(run)
        return [run for same in found.values() for run in same]

    def _rows(
        self, group: RunGroup, runs: list[ScoredRun], per_scenario: bool = False
    ) -> tuple[Rows, Hidden]:
        """A run that the group does not show still gives its model a row, which may stay empty."""
        rows: dict[AdapterSpec, list[ScoredRun]] = {}
        hidden: Hidden = {}
        for run in runs:
            key = row_key(run.run_spec, group.adapter_keys_shown, per_scenario)
            row = rows.setdefault(key, [])
            if self._groups.shows(group, run.run_spec):
                row.append(run)
            else:
                hidden.setdefault(key, set()).update(run.run_spec.groups)
        return rows, hidden


def _aggregations(metrics: MetricGroup) -> list[str]:
    if metrics.aggregation_strategies is not None:
        return metrics.aggregation_strategies
    return [] if metrics.hide_win_rates else ["win_rate"]


def _scenario_key(scenario: ScenarioSpec) -> Hashable:
    """Equal where HELM takes two scenario specs for one, as it does with 1 and 1.0 in args."""

    def comparable(value: Any) -> Hashable:
        return (str(value),) if isinstance(value, (list, dict)) else value

    return scenario.class_name, frozenset((k, comparable(v)) for k, v in scenario.args.items())
