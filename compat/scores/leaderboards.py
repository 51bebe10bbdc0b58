"""HELM's own leaderboards: which tables each group of a schema gets, and which runs each row has.

The tables and their order are those of HELM's ``groups/NAME.json``.
"""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from compat.codec import collector_paused, read_part
from compat.convert.fast import unstructure
from compat.errors import CompatError, ErrorHandler
from compat.model import AdapterSpec, RunSpec, ScenarioSpec, Stat
from compat.model.leaderboard_schema import MetricGroup, MetricNameMatcher, RunGroup
from compat.model.notes import Notes
from compat.model.shapes import field_rules
from compat.model.summaries import Table
from compat.naming.runs import divide_rows, uses_extension
from compat.naming.values import Label, differing_parts
from compat.records.metrics import ANY
from compat.runs.run import RunFolder
from compat.scores.groups import Column, Groups, groups_text, short_name
from compat.scores.leaderboard_cells import (
    SIZE,
    STAND_INS,
    Board,
    BoardRow,
    PlannedRow,
    ScoredRun,
    TablePlan,
    filled_board,
    with_nearest,
)
from compat.storage.fetching import fetched_ahead
from compat.storage.urls import name_of, parent_of
from compat.tables.columns import RECORD_ROOTS
from compat.tables.query import Query
from compat.tables.selection import Columns
from compat.tables.where import Where

# The columns of the records that a stat has too.
_SPLIT_COLUMNS = "split", "sub_split"
_NO_MODEL = {"model": "", "model_deployment": ""}


def leaderboards(
    runs: Sequence[RunFolder],
    groups: Groups,
    names: Sequence[str],
    where: Where,
    notes: Notes,
    report: ErrorHandler,
) -> dict[str, list[Table]]:
    """The tables of the named groups, or of all, from each run's ``stats.json``.

    Raises ``CompatError`` if no run is in a group of the schema, or if ``where`` needs the
    instances or leaves no score.
    """
    for name in Columns(where.names, RECORD_ROOTS).under(RECORD_ROOTS):
        if name not in _SPLIT_COLUMNS:
            raise CompatError(
                f"HELM's leaderboards come from stats.json, which has no {name}. "
                "To choose instances by it, name a metric with --metric NAME"
            )
    runs = list(filter(Query.of([], where=where).passes_run, runs))
    if not runs:
        raise CompatError(f"no run has {where}")
    members = [run for run in runs if groups.by_name.keys() & run.spec.groups]
    if not members:
        named = groups_text(name for run in runs for name in run.spec.groups)
        raise CompatError(
            f"no run is in a group of the schema. {named}. Use another --schema, "
            "or ask for a table of models by tasks with --metric NAME"
        )
    scored = list(scored_runs(members, notes, report, groups.matchers_for))
    if any(name in where.names for name in _SPLIT_COLUMNS):
        scored = [_of_chosen_splits(run, where) for run in scored]
        if not any(run.stats_by_name for run in scored):
            raise CompatError(f"no run has stats with {where}")
    # The others are only named in a note, so their stats are not read.
    others = (run for run in runs if groups.by_name.keys().isdisjoint(run.spec.groups))
    scored += (ScoredRun.of(run.spec, [], run) for run in others)
    with collector_paused():
        boards = leaderboards_of(scored, groups, names, notes, where)
    return {name: [board.table for board in found] for name, found in boards.items()}


def _of_chosen_splits(run: ScoredRun, where: Where) -> ScoredRun:
    stats = (
        stat
        for named in run.stats_by_name.values()
        for stat in named
        if _holds(where, split=stat.name.split, sub_split=stat.name.sub_split)
    )
    return ScoredRun.of(run.run_spec, stats, run.folder, run.stat_names)


def _holds(where: Where, **values: str | None) -> bool:
    """Whether the conditions on these columns hold."""
    known = {name: (value,) for name, value in values.items() if value is not None}
    return where.holds(known, [name for name in values if name in where.names])


def scored_runs(
    runs: Iterable[RunFolder],
    notes: Notes,
    report: ErrorHandler,
    matchers_for: Callable[[RunSpec], Iterable[MetricNameMatcher]] | None = None,
) -> Iterator[ScoredRun]:
    """With ``matchers_for``, a run keeps only the stats that those matchers can ask for."""
    for run in fetched_ahead(runs, lambda run: run.remote_files(["stats.json"])):
        if "stats.json" not in run.files:
            notes.add("runs without a stats.json are left out", run.path)
            continue
        try:
            spec = run.spec
            if matchers_for is None:
                # Not `run.stats`, which the caller's RunFolder would keep in memory.
                yield ScoredRun.of(spec, run.load("stats.json"), run)
            else:
                stats, names = _some_stats(run, matchers_for(spec))
                yield ScoredRun.of(spec, stats, run, names)
        except CompatError as error:
            report(error)


def _some_stats(
    run: RunFolder, matchers: Iterable[MetricNameMatcher]
) -> tuple[list[Stat], set[str]]:
    """The stats that tables show, and the names of all. Building all would take much longer."""
    names: set[str] = set()
    wanted = {(matcher.name, matcher.perturbation_name) for matcher in matchers}
    wanted.add((SIZE, None))
    wanted |= {(STAND_INS[name], kind) for name, kind in wanted if name in STAND_INS}
    wanted_names = {name for name, _ in wanted}

    def may_be_wanted(raw: Any) -> bool:
        try:
            name = raw["name"]
            if name["name"] in names and name["name"] not in wanted_names:
                return False
            names.add(str(name["name"]))
            kind = (name.get("perturbation") or {}).get("name")
            return (name["name"], kind) in wanted or (name["name"], ANY) in wanted
        except (AttributeError, KeyError, TypeError):
            return True  # It is no stat, and reading it will say so.

    stats: list[Stat] = []
    with run.stored_stats() as parts, collector_paused():
        for part in parts:
            if part.start is None:
                read_part(part)
                continue
            kept = {n: raw for n, raw in enumerate(part.value, part.start) if may_be_wanted(raw)}
            try:
                stats += read_part(part._replace(value=list(kept.values())))
            except CompatError:
                # One at a time, so that the error names the stat's place in the file.
                for index, raw in kept.items():
                    read_part(part._replace(value=[raw], start=index))
                raise
    return stats, names


def leaderboards_of(
    runs: Sequence[ScoredRun],
    groups: Groups,
    names: Sequence[str],
    notes: Notes,
    where: Where | None = None,
) -> dict[str, list[Board]]:
    """As ``leaderboards``, for stats that have been read. Each run in no table gets a note."""
    runs = _in_helms_order(runs)
    members = [run for run in runs if groups.by_name.keys() & run.run_spec.groups]
    for name, copies in Counter(run.run_spec.name for run in members).items():
        if copies > 1:
            notes.add("as in HELM, runs that are in several suites count once for each", name)
    planner, chosen = _Planner(groups, members, where, notes), groups.named(names)
    boards = {group.name: found for group in chosen if (found := planner.boards(group))}
    rows = (row for found in boards.values() for board in found for row in board.runs)
    used = {run for row in rows for cell in row for run in cell}
    for run in runs:
        if run not in used:
            _note_unused(run, groups, chosen, notes)
    if not boards:
        notes.add("there are no tables: no group with a metric has a visible run with stats")
    return boards


def _in_helms_order(runs: Iterable[ScoredRun]) -> list[ScoredRun]:
    """Suite by suite, and by folder name within each. The order decides the last bit of a sum."""
    suites: dict[str, list[tuple[str, ScoredRun]]] = {}
    for run in runs:
        path = run.folder.path if run.folder else ""
        suites.setdefault(parent_of(path), []).append((name_of(path), run))
    return [run for named in suites.values() for _, run in sorted(named, key=itemgetter(0))]


def _note_unused(run: ScoredRun, groups: Groups, chosen: list[RunGroup], notes: Notes) -> None:
    spec, known = run.run_spec, frozenset(groups.by_name)
    name = run.folder.path if run.folder else spec.name
    if known.isdisjoint(spec.groups):
        own = ", ".join(with_nearest(group, known) for group in spec.groups) or "no group"
        notes.add("runs that are in none of the schema's groups are left out", f"{name} in {own}")
    elif not any(groups.shows(group, spec) for group in chosen):
        notes.add("runs that are hidden by the `visibility` of their groups are left out", name)
    elif not any(groups.matchers_for(spec)):
        notes.add("runs whose groups have no metric in the schema are left out", name)
    else:
        notes.add("runs that have a score for none of the columns are in no table", name)


class _Planner:
    """Decides the tables of a group, with their rows and columns."""

    def __init__(
        self, groups: Groups, runs: Iterable[ScoredRun], where: Where | None, notes: Notes
    ) -> None:
        self._groups = groups
        self._where = where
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
            return [filled_board(plan, self._notes) for plan in plans]
        boards = (
            filled_board(plan, self._notes) for plan in self._plans_by_metric_group(group, members)
        )
        return [board for board in boards if len(board.table.header) > 1]

    def _columns(self, group: RunGroup, metric_group: str) -> Iterator[Column]:
        """If the conditions rule out a column's own split, it shows the splits that they keep."""
        for column in self._groups.columns(group, metric_group):
            if self._where and not _holds(self._where, split=column.matcher.split):
                column = column._replace(matcher=replace(column.matcher, split=ANY))
            yield column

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
        rows = self._rows(group, runs, {member.name for member in members}, keeps_empty=False)
        for metrics in self._groups.metric_groups_across(group) if rows else ():
            columns = [
                column for member in members for column in self._columns(member, metrics.name)
            ]
            title = short_name(metrics)
            yield TablePlan(metrics.name, title, rows, columns, True, _aggregations(metrics))

    def _plans_of_member(self, group: RunGroup, member: RunGroup) -> Iterator[TablePlan]:
        """A table for each scenario and sub-split, after one over all scenarios if several."""
        # Under `by_group`, HELM takes a scenario's runs from those that name `group` itself.
        of_group = self._in_scenario.get(group.name, {})
        scenarios = [key for key in self._in_scenario.get(member.name, ()) if key in of_group]
        if not (scenarios and member.metric_groups):
            return
        columns = [
            column for name in member.metric_groups for column in self._columns(member, name)
        ]
        title, names = member.display_name or member.name, {member.name}
        if len(scenarios) > 1:
            rows = self._rows(group, self._by_adapter(self._in_group[member.name]), names)
            yield TablePlan(member.name, title, rows, columns, False)
        for key in scenarios:
            arguments = self._in_scenario[member.name][key][0].run_spec.scenario_spec.args
            words = ", ".join(f"{name}: {value}" for name, value in arguments.items())
            name = f"{member.name}_{words.replace(' ', '').replace('/', '_')}"
            rows = self._rows(group, self._by_adapter(of_group[key]), names, per_scenario=True)
            yield TablePlan(name, f"{title} ({words})" if words else title, rows, columns, False)
            for sub_split in member.sub_splits or ():
                narrowed = [
                    column._replace(matcher=replace(column.matcher, sub_split=sub_split))
                    for column in columns
                ]
                name = f"{member.name}:sub_split={sub_split}"
                details = ", ".join(filter(None, [words, f"sub-split: {sub_split}"]))
                yield TablePlan(name, f"{title} ({details})", rows, narrowed, False)

    def _by_adapter(self, runs: Iterable[ScoredRun]) -> list[ScoredRun]:
        """Runs with one adapter spec next to each other, which is the order that HELM adds in."""
        found: dict[int, list[ScoredRun]] = {}
        for run in runs:
            found.setdefault(self._adapter_numbers[run], []).append(run)
        return [run for same in found.values() for run in same]

    def _rows(
        self,
        group: RunGroup,
        runs: list[ScoredRun],
        members: set[str],
        *,
        per_scenario: bool = False,
        keeps_empty: bool = True,
    ) -> list[PlannedRow]:
        """The rows of a table of ``group`` whose columns come from its ``members``.

        With ``keeps_empty``, a model whose runs are all hidden still gets a row.
        """
        shown: dict[AdapterSpec, list[ScoredRun]] = {}
        hidden: dict[AdapterSpec, set[str]] = {}
        for run in runs:
            key = _row_key(run.run_spec, group.adapter_keys_shown, per_scenario)
            if self._groups.shows(group, run.run_spec):
                shown.setdefault(key, []).append(run)
            else:
                hidden.setdefault(key, set()).update(run.run_spec.groups)
                if keeps_empty:
                    shown.setdefault(key, [])
        # A table without runs of the extension keeps the rows of stock HELM.
        if any(uses_extension(run.run_spec) for own in shown.values() for run in own):
            rows = divide_rows(shown, members)
        else:
            rows = [(key, (), own) for key, own in shown.items()]
        order = self._model_order
        rows.sort(key=lambda row: (order.get(row[0].model_deployment, -1), row[0].model_deployment))
        names = _row_names([key for key, _, _ in rows], [label for _, label, _ in rows])
        return [
            PlannedRow(name, key, own, hidden.get(key, ()))
            for name, (key, _, own) in zip(names, rows, strict=True)
        ]


def _aggregations(metrics: MetricGroup) -> list[str]:
    if metrics.aggregation_strategies is not None:
        return metrics.aggregation_strategies
    return [] if metrics.hide_win_rates else ["win_rate"]


def _scenario_key(scenario: ScenarioSpec) -> Hashable:
    """Equal where HELM takes two scenario specs for one, as it does with 1 and 1.0 in args."""

    def comparable(value: Any) -> Hashable:
        return (str(value),) if isinstance(value, (list, dict)) else value

    return scenario.class_name, frozenset((k, comparable(v)) for k, v in scenario.args.items())


def _row_key(spec: RunSpec, keys_shown: Sequence[str], per_scenario: bool) -> AdapterSpec:
    """The part of the adapter spec that a group's ``adapter_keys_shown`` tells rows apart by."""
    adapter, declared = spec.adapter_spec, field_rules(AdapterSpec)
    kept = {key: getattr(adapter, key) for key in keys_shown if key in declared}
    if per_scenario and "instructions" in kept:
        kept["instructions"] = _without_scenario(adapter.instructions, spec.scenario_spec)
    of_a_fork = {key: value for key, value in adapter.unknown_fields.items() if key in keys_shown}
    return AdapterSpec(**kept, unknown_fields=of_a_fork)


def _without_scenario(instructions: str, scenario: ScenarioSpec) -> str:
    """HELM does not tell rows apart by what these two scenarios put into the instructions."""
    subject = scenario.args.get("subject")
    if scenario.class_name.endswith(".MMLUScenario") and isinstance(subject, str):
        return instructions.replace(subject.replace("_", " "), "___")
    return (
        "(set by the scenario)" if scenario.class_name.endswith(".RAFTScenario") else instructions
    )


def _row_names(keys: Sequence[AdapterSpec], labels: Sequence[Label]) -> list[BoardRow]:
    """Each row's model, with the settings and the deployment where these tell it from others."""
    models = [key.model or key.model_deployment or "(any model)" for key in keys]
    settings: list[dict[str, Any]] = [unstructure(key) | _NO_MODEL for key in keys]
    unequal = [setting for setting in settings if setting != settings[0]]
    differing = [
        name
        for name in dict.fromkeys(name for setting in settings[:1] + unequal for name in setting)
        if any(setting.get(name) != settings[0].get(name) for setting in unequal)
    ]
    hosts: dict[str, set[str]] = {}
    for model, key in zip(models, keys, strict=True):
        hosts.setdefault(model, set()).add(key.model_deployment)
    rows = []
    shown = differing_parts([{name: own.get(name) for name in differing} for own in settings])
    for model, key, own, label in zip(models, keys, shown, labels, strict=True):
        host = json.dumps(key.model_deployment, ensure_ascii=False)
        parts = ({"model_deployment": host} if len(hosts[model]) > 1 else {}) | dict(own)
        rows.append(BoardRow(model, tuple((parts | dict(label)).items())))
    return rows
