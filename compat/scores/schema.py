"""HELM's leaderboard schema of some runs: its groups, their visible runs and their columns."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from compat.codec import AnyPath, read_part
from compat.errors import CompatError, describe, in_file
from compat.model import RunSpec
from compat.model.leaderboard_schema import Field, MetricGroup, MetricNameMatcher, RunGroup, Schema
from compat.model.notes import Notes, did_you_mean, some_of
from compat.records.metrics import ANY
from compat.records.spellings import require_same_content
from compat.runs.run import RunFolder
from compat.runs.walk import listed_folder, release_in
from compat.storage.decoding import open_text
from compat.storage.file_names import RELEASES_FOLDER
from compat.storage.json_stream import Part, read_json
from compat.storage.locations import (
    canonical,
    has_listings,
    is_on_disk,
    is_within,
    list_folder,
    look_up,
)
from compat.storage.urls import as_location, join, parent_of
from compat.values import MAX_DEPTH, TOO_DEEP, one_or_many

# HELM's largest schema has 100,000 characters and 5,000 values.
_MOST_CHARACTERS = 5_000_000
_MOST_VALUES = 500_000

# The other keys only describe things on HELM's pages.
_KEYS_FOR_TABLES = ("metrics", "perturbations", "metric_groups", "run_groups", "models")
_VARIABLE = re.compile(r"\$\{\s*(\w+)\s*\}")


class Column(NamedTuple):
    """One metric of one run group, as a leaderboard shows it."""

    group: RunGroup
    # Says which stats of a run the column shows. Its variables have been filled in.
    matcher: MetricNameMatcher
    metric: Field
    perturbation: Field | None

    @property
    def group_title(self) -> str:
        return short_name(self.group)

    @property
    def helm_title(self) -> str:
        """The metric with its perturbation, as HELM names the column within its group."""
        metric = short_name(self.metric)
        return f"{metric} ({short_name(self.perturbation)})" if self.perturbation else metric

    @property
    def metric_title(self) -> str:
        """The same without the group's name, with which some schemas start that of the metric."""
        return re.sub(rf"(?i)^{re.escape(self.group_title)}[ :-]+(?=\w)", "", self.helm_title)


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
        self._metrics = {metric.name: metric for metric in schema.metrics}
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

    def _metric_group(self, name: str) -> MetricGroup | None:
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
        return list(filter(None, map(self._metric_group, names)))

    def columns(self, group: RunGroup, metric_group_name: str) -> Iterator[Column]:
        # `bias_detailed` has columns only for a group that lists `bias`.
        if metric_group_name.replace("_detailed", "") not in group.metric_groups:
            return
        metric_group = self._metric_group(metric_group_name)
        for template in metric_group.metrics if metric_group else ():
            matcher = self._filled_in(template, group)
            if matcher and matcher.name not in self._metrics:
                self._notes.add(
                    "metrics that the schema does not define get no column", matcher.name
                )
            elif matcher:
                name = matcher.perturbation_name
                perturbation = self._perturbations.get(name, Field(name)) if name else None
                yield Column(group, matcher, self._metrics[matcher.name], perturbation)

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

    def main_matchers(self, group_names: Sequence[str]) -> list[MetricNameMatcher]:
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


def find_groups(
    roots: object,
    runs: Iterable[RunFolder],
    path: AnyPath | None,
    notes: Notes,
    *,
    strict: bool = False,
) -> Groups | None:
    """The groups of the schema at ``path``, or else of the runs' own schema, if they have one.

    A fault in the runs' own schema is a note, or with ``strict`` a ``CompatError``.
    """
    try:
        schema = _own_schema(one_or_many(roots), runs) if path is None else _read_schema(path)
    except CompatError as error:
        if strict or path is not None:
            raise
        notes.add(f"no schema is used: {error}")
        return None
    return Groups(schema, notes) if schema else None


def _read_schema(path: AnyPath) -> Schema:
    """As in HELM, a file is YAML unless its name ends with ``.json``."""
    location = as_location(path)
    is_json = location.removesuffix(".gz").endswith(".json")
    with in_file(location):
        raw = read_json(location) if is_json else _read_yaml(location)
        if not isinstance(raw, dict) or not (raw.get("run_groups") and raw.get("metrics")):
            raise CompatError(
                "expected a HELM schema that lists `run_groups` and `metrics`. If HELM fills "
                "these in for you, use the schema.json that helm-summarize writes into the suite"
            )
        used = {key: raw[key] for key in _KEYS_FOR_TABLES if raw.get(key) is not None}
        schema: Schema = read_part(Part(used, Schema))
        return schema


def _own_schema(roots: list[Any], runs: Iterable[RunFolder]) -> Schema | None:
    """The ``schema.json`` of the suite or release that is the only root, or of the runs' suites.

    Where those have none, it is that of their releases, if these lie under a root too.
    """
    given = [as_location(root) for root in roots if isinstance(root, (str, os.PathLike))]
    if len(roots) == len(given) == 1 and (own := schema_in(given[0])):
        return _read_schema(own)
    # A path such as `.` does not show its parent.
    paths = (canonical(run.path) if is_on_disk(run.path) else run.path for run in runs)
    suites = dict.fromkeys(map(parent_of, paths))
    of_suites = list(filter(None, map(schema_in, suites)))
    files = of_suites or filter(None, map(schema_in, _releases_under(given, suites)))
    schemas = {file: _read_schema(file) for file in files}
    if len({(*schema.run_groups, *schema.metric_groups) for schema in schemas.values()}) > 1:
        kind = "suite" if of_suites else "release"
        raise CompatError(
            f"the runs come from {kind}s with different schemas. Name one {kind}, or choose a "
            f"schema with --schema: {some_of(schemas)}"
        )
    return next(iter(schemas.values()), None)


def _releases_under(roots: list[str], suites: Iterable[str]) -> Iterator[str]:
    """The releases that name one of the suites."""
    places = set(suites)
    for output in sorted({parent_of(parent_of(suite)) for suite in places}):
        folder = join(output, RELEASES_FOLDER)
        is_given = any(is_within(folder, join(root, "")) for root in roots)
        found = look_up(folder) if is_given and has_listings(folder) else None
        for entry in list_folder(folder) if found and found.kind == "folder" else ():
            release = entry.kind == "folder" and release_in(listed_folder(entry.location))
            if release and places.intersection(release.suites.values()):
                yield entry.location


def schema_in(folder: str) -> str | None:
    """The folder's schema. Raises ``CompatError`` if it is there plain and gzipped, and differs."""
    places = (join(folder, name) for name in ("schema.json", "schema.json.gz"))
    if not has_listings(folder):
        try:
            return next(filter(look_up, places), None)
        except CompatError:
            return None  # Some web servers answer "forbidden" for a file that they do not have.
    found = list(filter(None, map(look_up, places)))
    if not found:
        return None
    require_same_content(found[0]._replace(other_spellings=tuple(found[1:])))
    return found[0].location


def _read_yaml(location: str) -> Any:
    import yaml

    text = ""
    with open_text(location) as file:
        while piece := file.read(1 << 20):
            text += piece
            if len(text) > _MOST_CHARACTERS:
                raise CompatError(f"too long for a schema: over {_MOST_CHARACTERS:,} characters")
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        _check_size(yaml.parse(text, loader))
        return _as_json(yaml.load(text, loader))
    except (AttributeError, LookupError, OverflowError, TypeError) as error:
        # PyYAML does not check that a value fits its tag, as in `!!bool x`.
        reason = f"a value does not fit its tag or type ({describe(str(error))})"
        raise CompatError(f"cannot be read as YAML: {reason}") from None
    except RecursionError:
        raise CompatError(TOO_DEEP) from None
    except (yaml.YAMLError, ValueError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise CompatError(f"cannot be read as YAML: {reason}") from None


def _check_size(events: Iterable[Any]) -> None:
    """Deep nesting would crash the loader, and aliases can make a short file stand for billions."""
    import yaml

    count = 0
    # The anchor of each open list or mapping, and the count at its start.
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = _MOST_VALUES  # An alias within its own anchor never ends.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MAX_DEPTH:
            raise CompatError(TOO_DEEP)
        if count > _MOST_VALUES:
            raise CompatError(f"it has over {_MOST_VALUES:,} values, with its aliases written out")


def _as_json(value: Any, depth: int = 0) -> Any:
    """YAML also has dates, such as a model's release date. They become text."""
    if depth > MAX_DEPTH:
        raise CompatError(TOO_DEEP)
    if isinstance(value, dict):
        return {str(key): _as_json(child, depth + 1) for key, child in value.items()}
    if isinstance(value, list):
        return [_as_json(child, depth + 1) for child in value]
    return value if value is None or isinstance(value, (str, int, float)) else str(value)
