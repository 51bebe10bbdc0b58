"""HELM's own leaderboards: which tables each group of a schema gets, and which runs each row has.

The tables and their order are those of HELM's ``groups/NAME.json``.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from compat.codec import collector_paused
from compat.convert.fast import unstructure
from compat.errors import CompatError, ErrorHandler
from compat.model import AdapterSpec, RunSpec, ScenarioSpec
from compat.model.leaderboard_schema import MetricGroup, RunGroup
from compat.model.notes import Notes
from compat.model.shapes import field_rules
from compat.naming.runs import divide_rows, uses_extension
from compat.naming.values import Label, RowName, setting_labels
from compat.paths import flatten
from compat.records.metrics import ANY
from compat.runs.run import RunFolder
from compat.scores.leaderboard_cells import Board, BoardRow, board_column, with_means, with_nearest
from compat.scores.rows import in_one_spelling
from compat.scores.schema import Column, Groups, groups_text, short_name
from compat.scores.stats import RunStats
from compat.storage.fetching import fetched_ahead
from compat.storage.urls import name_of, parent_of
from compat.tables.columns import RECORD_ROOTS
from compat.tables.query import Query
from compat.tables.where import Where

# The columns of the records that a stat has too.
_SPLIT_COLUMNS = "split", "sub_split"


def leaderboard_runs(runs: Sequence[RunFolder], groups: Groups, query: Query) -> list[RunFolder]:
    """The runs that meet the query's conditions.

    Raises ``CompatError`` if those need the instances, or leave no run in a group of the schema.
    """
    for name in query.tested.under(RECORD_ROOTS):
        if name not in _SPLIT_COLUMNS:
            raise CompatError(
                f"HELM's leaderboards come from stats.json, which has no {name}. "
                "To choose instances by it, name a metric with --metric NAME"
            )
    runs = list(filter(query.passes_run, runs))
    if not runs:
        raise CompatError(f"no run has {query.where}")
    named = [name for run in runs for name in run.spec.groups]
    if groups.by_name.keys().isdisjoint(named):
        raise CompatError(
            f"no run is in a group of the schema. {groups_text(named)}. Use another --schema, "
            "or ask for a table of models by tasks with --metric NAME"
        )
    return runs


def leaderboards(
    runs: Sequence[RunFolder],
    groups: Groups,
    names: Sequence[str],
    where: Where,
    notes: Notes,
    report: ErrorHandler,
) -> list[Board]:
    """The tables of the named groups, or of all. Each run that is in no table gets a note.

    Raises ``CompatError`` if ``where`` chooses splits that no stat has.
    """
    read = _read_stats(_in_helms_order(runs), groups, notes, report)
    if any(name in where.names for name in _SPLIT_COLUMNS):
        read = [_of_chosen_splits(run, where) for run in read]
        if not any(run.stats for run in read):
            raise CompatError(f"no run has stats with {where}")
    for name, copies in Counter(run.run_spec.name for run in read).items():
        if copies > 1:
            notes.add("as in HELM, runs that are in several suites count once for each", name)
    builder, chosen = _BoardBuilder(groups, read, where, notes), groups.named(names)
    with collector_paused():
        boards = [board for group in chosen for board in builder.boards(group)]
    columns = (column for board in boards for column in board.columns)
    used = {run for column in columns for behind in column.runs for run in behind}
    for run in read:
        if run not in used:
            notes.add(_why_unused(run.run_spec, groups, chosen), run.folder.path)
    if not boards:
        notes.add("there are no tables: no group with a metric has a visible run with stats")
    return boards


def _in_helms_order(runs: Iterable[RunFolder]) -> list[RunFolder]:
    """Suite by suite, and by folder name within each. The order decides the last bit of a sum."""
    suites = defaultdict(list)
    for run in runs:
        suites[parent_of(run.path)].append(run)
    return [
        run for own in suites.values() for run in sorted(own, key=lambda run: name_of(run.path))
    ]


def _read_stats(
    runs: Sequence[RunFolder], groups: Groups, notes: Notes, report: ErrorHandler
) -> list[RunStats]:
    """The stats of the runs that are in a group of the schema."""
    members, known = [], frozenset(groups.by_name)
    for run in runs:
        if known.isdisjoint(run.spec.groups):
            own = ", ".join(with_nearest(group, known) for group in run.spec.groups) or "no group"
            sentence = "runs that are in none of the schema's groups are left out"
            notes.add(sentence, f"{run.path} in {own}")
        elif "stats.json" in run.files:
            members.append(run)
        else:
            notes.add("runs without a stats.json are left out", run.path)
    read = []
    for run in fetched_ahead(members, lambda run: run.remote_files(["stats.json"])):
        try:
            read.append(RunStats.read(run, groups.matchers_for(run.spec)))
        except CompatError as error:
            report(error)
    return read


def _of_chosen_splits(run: RunStats, where: Where) -> RunStats:
    stats = [
        stat
        for stat in run.stats
        if _holds(where, split=stat.name.split, sub_split=stat.name.sub_split)
    ]
    return replace(run, stats=stats)


def _holds(where: Where, **values: str | None) -> bool:
    """Whether the conditions on these columns hold."""
    known = {name: (value,) for name, value in values.items() if value is not None}
    return where.holds(known, [name for name in values if name in where.names])


def _why_unused(spec: RunSpec, groups: Groups, chosen: list[RunGroup]) -> str:
    if not any(groups.shows(group, spec) for group in chosen):
        return "runs that are hidden by the `visibility` of their groups are left out"
    if not any(groups.matchers_for(spec)):
        return "runs whose groups have no metric in the schema are left out"
    return "runs that have a score for none of the columns are in no table"


class _BoardBuilder:
    """Decides the tables of a group, with their rows and columns."""

    def __init__(self, groups: Groups, runs: list[RunStats], where: Where, notes: Notes) -> None:
        self._groups, self._where, self._notes = groups, where, notes
        models = groups.schema.models or ()
        self._model_order = {model.name: index for index, model in enumerate(models)}
        self._in_group: dict[str, list[RunStats]] = {}
        self._in_scenario: dict[str, dict[Hashable, list[RunStats]]] = {}
        # Runs with equal adapter specs have the same number.
        self._adapter_numbers: dict[RunStats, int] = {}
        numbers: dict[AdapterSpec, int] = {}
        for run in runs:
            spec = run.run_spec
            self._adapter_numbers[run] = numbers.setdefault(spec.adapter_spec, len(numbers))
            for name in spec.groups:
                self._in_group.setdefault(name, []).append(run)
                scenarios = self._in_scenario.setdefault(name, {})
                scenarios.setdefault(_scenario_key(spec.scenario_spec), []).append(run)

    def boards(self, group: RunGroup) -> list[Board]:
        members = self._groups.with_subgroups(group)
        if group.subgroup_display_mode == "by_group" or len(members) == 1:
            return [board for member in members for board in self._of_member(group, member)]
        return [board for board in self._by_metric_group(group, members) if board.columns]

    def _columns(self, group: RunGroup, metric_group: str) -> Iterator[Column]:
        """If the conditions rule out a column's own split, it shows the splits that they keep."""
        for column in self._groups.columns(group, metric_group):
            if not _holds(self._where, split=column.matcher.split):
                column = column._replace(matcher=replace(column.matcher, split=ANY))
            yield column

    def _board(
        self,
        group: RunGroup,
        name: str,
        title: str,
        rows: list[BoardRow],
        columns: Iterable[Column],
        spans_groups: bool = False,
    ) -> Board:
        filled = [board_column(column, rows, name, spans_groups, self._notes) for column in columns]
        return Board(group.name, name, title, [row.name for row in rows], filled, spans_groups)

    def _by_metric_group(self, group: RunGroup, members: Sequence[RunGroup]) -> Iterator[Board]:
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
            board = self._board(group, metrics.name, title, rows, columns, spans_groups=True)
            yield with_means(board, _aggregations(metrics), self._notes)

    def _of_member(self, group: RunGroup, member: RunGroup) -> Iterator[Board]:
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
            yield self._board(group, member.name, title, rows, columns)
        for key in scenarios:
            arguments = self._in_scenario[member.name][key][0].run_spec.scenario_spec.args
            words = ", ".join(f"{name}: {value}" for name, value in arguments.items())
            name = f"{member.name}_{words.replace(' ', '').replace('/', '_')}"
            rows = self._rows(group, self._by_adapter(of_group[key]), names, per_scenario=True)
            yield self._board(group, name, f"{title} ({words})" if words else title, rows, columns)
            for sub_split in member.sub_splits or ():
                narrowed = [
                    column._replace(matcher=replace(column.matcher, sub_split=sub_split))
                    for column in columns
                ]
                name = f"{member.name}:sub_split={sub_split}"
                details = ", ".join(filter(None, [words, f"sub-split: {sub_split}"]))
                yield self._board(group, name, f"{title} ({details})", rows, narrowed)

    def _by_adapter(self, runs: Iterable[RunStats]) -> list[RunStats]:
        """Runs with one adapter spec next to each other, which is the order that HELM adds in."""
        found: dict[int, list[RunStats]] = {}
        for run in runs:
            found.setdefault(self._adapter_numbers[run], []).append(run)
        return [run for same in found.values() for run in same]

    def _rows(
        self,
        group: RunGroup,
        runs: list[RunStats],
        members: set[str],
        *,
        per_scenario: bool = False,
        keeps_empty: bool = True,
    ) -> list[BoardRow]:
        """The rows of a table of ``group`` whose columns come from its ``members``.

        With ``keeps_empty``, a model whose runs are all hidden still gets a row.
        """
        shown: dict[AdapterSpec, list[RunStats]] = {}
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
        keys, labels = [key for key, _, _ in rows], [label for _, label, _ in rows]
        names = _row_names(keys, labels, group.adapter_keys_shown)
        return [
            BoardRow(name, key, own, hidden.get(key, ()))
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

    args = frozenset((name, comparable(value)) for name, value in scenario.args.items())
    return scenario.class_name, args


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


def _row_names(
    keys: Sequence[AdapterSpec], labels: Sequence[Label], keys_shown: Sequence[str]
) -> list[RowName]:
    """Each row's model, with the settings and the deployment where these tell it from others."""
    models = [key.model or key.model_deployment or "(any model)" for key in keys]
    hosts = defaultdict(set)
    for model, key in zip(models, keys, strict=True):
        hosts[model].add(key.model_deployment)
    shown = set(keys_shown) - {"model", "model_deployment"}
    adapters = (unstructure(in_one_spelling(key)) for key in keys)
    settings = setting_labels(
        [flatten({name: own[name] for name in own if name in shown}) for own in adapters]
    )
    rows = []
    for model, key, own, label in zip(models, keys, settings, labels, strict=True):
        host = json.dumps(key.model_deployment, ensure_ascii=False)
        parts = ({"model_deployment": host} if len(hosts[model]) > 1 else {}) | dict(own)
        rows.append(RowName(model, tuple((parts | dict(label)).items())))
    return rows
