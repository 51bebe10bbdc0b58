"""What a leaderboard shows, as ``helm-summarize`` records it in ``schema.json``."""

from dataclasses import field
from typing import Optional

from compat.model.record import Record, record


@record
class Field(Record):
    """The names and description of a metric, a perturbation or an adapter setting."""

    name: str
    display_name: Optional[str] = None
    short_display_name: Optional[str] = None
    description: Optional[str] = None
    lower_is_better: Optional[bool] = None


@record
class ModelField(Field):
    """A model that the leaderboard lists. ``release_date`` is an ISO date."""

    creator_organization: Optional[str] = None
    access: Optional[str] = None
    todo: bool = False
    release_date: Optional[str] = None
    num_parameters: Optional[int] = None


@record
class MetricNameMatcher(Record):
    """Selects stats by name. Each part may hold a variable, such as ``${main_split}``."""

    name: str
    split: str
    sub_split: Optional[str] = None
    perturbation_name: Optional[str] = None


@record
class MetricGroup(Field):
    """Metrics that are shown together."""

    metrics: list[MetricNameMatcher] = field(default_factory=list)
    hide_win_rates: Optional[bool] = None
    aggregation_strategies: Optional[list[str]] = None


@record
class TaxonomyInfo(Record):
    """What a scenario's task is, and where its texts come from."""

    task: Optional[str] = None
    what: Optional[str] = None
    when: Optional[str] = None
    who: Optional[str] = None
    language: Optional[str] = None


@record
class RunGroup(Field):
    """Runs that are shown together: those that list ``name`` among their spec's ``groups``."""

    metric_groups: list[str] = field(default_factory=list)
    subgroups: list[str] = field(default_factory=list)
    sub_splits: Optional[list[str]] = None
    subgroup_display_mode: str = "by_metric"
    subgroup_metric_groups_hidden: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    category: str = "Scenarios"
    visibility: str = "all_groups"
    taxonomy: Optional[TaxonomyInfo] = None
    todo: bool = False
    adapter_keys_shown: list[str] = field(default_factory=lambda: ["model_deployment", "model"])
    short_description: Optional[str] = None


@record
class Schema(Record):
    """The content of ``schema.json``."""

    metrics: list[Field] = field(default_factory=list)
    perturbations: list[Field] = field(default_factory=list)
    metric_groups: list[MetricGroup] = field(default_factory=list)
    run_groups: list[RunGroup] = field(default_factory=list)
    adapter: Optional[list[Field]] = None
    models: Optional[list[ModelField]] = None


@record
class RunGroupMetadata(Record):
    """One value of ``groups_metadata.json``, whose keys are the names of the run groups."""

    display_name: Optional[str] = None
    description: Optional[str] = None
    taxonomy: Optional[TaxonomyInfo] = None
