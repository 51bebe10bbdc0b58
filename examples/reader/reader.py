"""A summarizer's own reader of stats.json. It needs neither HELM nor helm-compat."""

import json
from dataclasses import dataclass
from typing import Any


@dataclass
class Stat:
    name: dict[str, Any]
    mean: float | None
    # The keys that this summarizer does not use, kept for when it writes the file again.
    others: dict[str, Any]


def read_stats(text: str) -> list[Stat]:
    stats = json.loads(text)
    if not isinstance(stats, list):
        raise ValueError("stats.json must hold a list")
    return [Stat(dict(stat.pop("name")), stat.pop("mean", None), stat) for stat in stats]


def write_stats(stats: list[Stat]) -> str:
    return json.dumps([{"name": stat.name, "mean": stat.mean, **stat.others} for stat in stats])


def round_trip(text: str, file_name: str) -> str:
    return write_stats(read_stats(text))
