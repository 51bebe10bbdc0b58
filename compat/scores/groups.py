"""What a schema says of its groups: their subgroups, their visible runs and their columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from compat.errors import CompatError
from compat.model import RunSpec
from compat.model.leaderboard_schema import Field, MetricGroup, MetricNameMatcher, RunGroup, Schema
from compat.model.notes import Notes, did_you_mean, some_of
from compat.records.metrics import ANY

_VARIABLE = re.compile(r"\$\{\s*(\w+)\s*\}")


class Column(NamedTuple):
    group: RunGroup
    # Says which stats of a run the column shows. Its variables have been filled in.
    matcher: MetricNameMatcher
    metric: Field
    perturbation: Field | None


def short_name(field: Field) -> str:
    return field.short_display_name or field.display_name or field.name


def groups_text(names: Iterable[str]) -> str:
    """For an error: the groups that the runs name."""
    listed = some_of(names, 20)
    return f"The runs are in the groups {listed}" if listed else "The runs name no groups"


class Groups:
    """The run groups of one schema. Whatever it names without defining is left out and noted."""

    def __init__(self, schema: Schema, notes: Notes) -> None:
        self.schema = schema
        self._notes = notes
        self.metrics = {metric.name: metric for metric in schema.metrics}
        self._perturbations = {field.name: field for field in schema.perturbations}
        self._metric_groups = {group.name: group for group in schema.metric_groups}
        self._matchers: dict[str, list[MetricNameMatcher]] = {}
        groups = schema.run_groups
        if not any(group.subgroups for group in groups):
            # helm-summarize adds this group, so that there is a leaderboard over the others.
            names = [group.name for group in groups]
            groups = [RunGroup("all_scenarios", "All Scenarios", subgroups=names), *groups]
        self.by_name = {group.name: group for group in groups}

    def named(self, names: Sequence[str]) -> list[RunGroup]:
        """With no names, every group."""
        for name in names:
            if name not in self.by_name:
                known = some_of(self.by_name, 30) + did_you_mean(name, self.by_name)
                raise CompatError(f"the schema has no group {name!r}. Its groups are {known}")
        return [self.by_name[name] for name in dict.fromkeys(names or self.by_name)]

    def with_subgroups(self, group: RunGroup) -> list[RunGroup]:
        """The group and all below it, depth first and each once."""
        found: dict[str, RunGroup] = {}
        pending = [group.name]
        while pending:
            name = pending.pop()
            if name not in self.by_name:
                self._notes.add("subgroups that the schema does not define are left out", name)
            elif name not in found:
                found[name] = self.by_name[name]
                pending += reversed(found[name].subgroups)
        return list(found.values())

    def shows(self, group: RunGroup, spec: RunSpec) -> bool:
        """Whether the tables of ``group`` may use the run, given the visibility of its groups."""
        is_shown = group.visibility != "this_group_only"
        for own in filter(None, map(self.by_name.get, spec.groups)):
            if own.visibility == "no_groups":
                return False
            if own.visibility == "this_group_only":
                if own.name == group.name:
                    return True
                is_shown = False
        return is_shown

    def metric_group(self, name: str) -> MetricGroup | None:
        if name not in self._metric_groups:
            self._notes.add("metric groups that the schema does not define are left out", name)
        return self._metric_groups.get(name)

    def metric_groups_across(self, group: RunGroup) -> list[MetricGroup]:
        """The metric groups that get a table with a column for each subgroup."""
        names = group.metric_groups
        if not names:
            members = self.with_subgroups(group)
            every = [name for member in members for name in member.metric_groups]
            names = [
                name
                for name in dict.fromkeys(every)
                if f"{name}_detailed" not in every
                and name not in group.subgroup_metric_groups_hidden
            ]
        return list(filter(None, map(self.metric_group, names)))

    def columns(self, group: RunGroup, metric_group_name: str) -> Iterator[Column]:
        # `bias_detailed` has columns only for a group that lists `bias`.
        if metric_group_name.replace("_detailed", "") not in group.metric_groups:
            return
        metric_group = self.metric_group(metric_group_name)
        for template in metric_group.metrics if metric_group else ():
            matcher = self._filled_in(template, group)
            if matcher and matcher.name not in self.metrics:
                self._notes.add(
                    "metrics that the schema does not define get no column", matcher.name
                )
            elif matcher:
                name = matcher.perturbation_name
                perturbation = self._perturbations.get(name, Field(name)) if name else None
                yield Column(group, matcher, self.metrics[matcher.name], perturbation)

    def matchers_for(self, spec: RunSpec) -> Iterator[MetricNameMatcher]:
        """What the columns of the run's groups ask of it."""
        for group in filter(None, map(self.by_name.get, spec.groups)):
            if group.name not in self._matchers:
                # Only a column that a table shows is worth a note.
                quiet = Groups(self.schema, Notes())
                columns = (
                    column for name in self._metric_groups for column in quiet.columns(group, name)
                )
                self._matchers[group.name] = [column.matcher for column in columns]
            yield from self._matchers[group.name]

    def main_metrics(self, group_names: Sequence[str]) -> list[MetricNameMatcher]:
        """The metric and split by which each of these groups ranks models."""
        settings = [group.environment for group in filter(None, map(self.by_name.get, group_names))]
        return list(
            dict.fromkeys(
                MetricNameMatcher(setting["main_name"], setting.get("main_split", ANY))
                for setting in settings
                if "main_name" in setting
            )
        )

    def _filled_in(self, template: MetricNameMatcher, group: RunGroup) -> MetricNameMatcher | None:
        """HELM runs these texts as Mako templates. Here only ``${name}`` counts; no code runs."""
        name, split, perturbation = (
            _VARIABLE.sub(lambda found: group.environment.get(found[1], found[0]), text)
            for text in (template.name, template.split, template.perturbation_name or "")
        )
        for text in (name, split, perturbation):
            if "${" in text or "<%" in text:
                sentence = "columns are left out where the group's `environment` has no value for"
                self._notes.add(sentence, f"{text} in {group.name}")
                return None
        if template.sub_split is not None:
            sentence = "as in HELM, `sub_split` in a metric group is ignored; use `sub_splits` for"
            self._notes.add(sentence, group.name)
        return MetricNameMatcher(name, split, perturbation_name=perturbation or None)
