"""What ``helm-summarize`` writes for the web pages."""

from dataclasses import field
from typing import Any, Optional

from compat.model.instances import InstanceId
from compat.model.perturbations import PerturbationDescription
from compat.model.record import Record, Score, Text, record
from compat.model.requests import Request
from compat.model.specs import RunSpec
from compat.model.states import Annotations
from compat.model.stats import Stat


@record
class DisplayPrediction(Record):
    """An answer and its scores, as the run page shows them."""

    instance_id: InstanceId
    perturbation: Optional[PerturbationDescription]
    train_trial_index: int
    predicted_text: Text
    truncated_predicted_text: Optional[Text]
    base64_images: Optional[list[str]]
    mapped_output: Optional[Text]
    reference_index: Optional[int]
    stats: dict[str, Score]
    annotations: Optional[Annotations] = None
    thinking_text: Optional[Text] = None


@record
class DisplayRequest(Record):
    """A request, as the run page shows it."""

    instance_id: InstanceId
    perturbation: Optional[PerturbationDescription]
    train_trial_index: int
    request: Request


@record
class Run(Record):
    """One entry of a suite's ``runs.json``."""

    run_path: str
    run_spec: RunSpec
    stats: list[Stat]


@record
class ExecutiveSummary(Record):
    """The date of a summary and the suites in it, as in ``summary.json``."""

    release: Optional[str]
    suites: Optional[list[str]]
    suite: Optional[str]
    date: str


@record
class Cell(Record):
    """One cell of a table. ``value`` is None where there is no score."""

    value: Optional[Any] = None
    display_value: Optional[str] = None
    description: Optional[str] = None
    href: Optional[str] = None
    style: Optional[dict[str, Any]] = None
    markdown: bool = False
    contamination_level: Optional[str] = None
    run_spec_names: Optional[list[str]] = None


@record
class HeaderCell(Cell):
    """The head of a column. HELM 0.1.0 wrote neither of the two added fields."""

    lower_is_better: Optional[bool] = None
    metadata: Optional[dict[str, Any]] = None


@record
class Hyperlink(Record):
    """A link under a table."""

    text: str
    href: str


@record
class Table(Record):
    """One table of a leaderboard. Each row has a cell for each column of ``header``."""

    title: str
    header: list[HeaderCell]
    rows: list[list[Cell]]
    links: list[Hyperlink] = field(default_factory=list)
    name: Optional[str] = None
    description: Optional[str] = None
