"""The leaderboard tables that ``helm-summarize`` writes to ``groups.json`` and ``groups/``."""

from dataclasses import field
from typing import Any, Optional

from compat.model.record import Record, record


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
