"""A summary as a picture."""

import math
import os
import warnings
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any, NamedTuple

from compat.files.atomic import atomic_write
from compat.model.errors import CompatError, in_file
from compat.model.leaderboards import Table
from compat.summaries.intervals import Interval
from compat.summaries.slices import value_text
from compat.summaries.summarize import Summary

FILE_TYPES = ("png", "svg", "pdf")
MOST_BARS = 1000
_LONGEST_LABEL = 70


class _Bar(NamedTuple):
    # Bars of one category lie together, and those of one series have one colour.
    category: str
    series: str
    value: float
    interval: Interval | None = None


class _Panel(NamedTuple):
    title: str
    bars: list[_Bar]


def check_plot_file(path: str) -> str:
    """The file's type. Call it before the work, so that a wrong name does not waste that."""
    file_type = os.path.splitext(path)[1].lower().removeprefix(".")
    if file_type not in FILE_TYPES:
        raise CompatError("the name of a plot must end with .png, .svg or .pdf", file=path)
    if not find_spec("matplotlib"):
        raise CompatError("plots need matplotlib: pip install matplotlib")
    return file_type


def plot(summary: Summary, path: str, is_leaderboard: bool) -> None:
    """Of a leaderboard, the first column of each group's first table is drawn."""
    file_type = check_plot_file(path)
    panels = [panel for panel in _panels(summary, is_leaderboard) if panel.bars]
    count = sum(map(_slots, panels))
    if not count:
        raise CompatError("there is no number to draw", file=path)
    if count > MOST_BARS:
        raise CompatError(
            f"the plot would need room for {count:,} bars, and the limit is {MOST_BARS:,}; "
            "choose fewer with --group, or slice by a column with fewer values",
            file=path,
        )
    import matplotlib
    from matplotlib.figure import Figure

    # A `$` in a label is text, and an SVG file keeps its text searchable.
    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        heights = [1.2 + 0.25 * _slots(panel) for panel in panels]
        figure = Figure(figsize=(11, sum(heights)), layout="constrained")
        all_axes = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
        for axes, panel in zip(all_axes, panels, strict=True):
            _draw(axes, panel)
        with in_file(path), atomic_write(path) as stream, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure.savefig(stream, format=file_type)


def _panels(summary: Summary, is_leaderboard: bool) -> Iterable[_Panel]:
    for name, (table, *_) in summary.groups.items():
        if summary.slices:
            bars = [
                _Bar(", ".join(map(value_text, s.by.values())), s.model, s.mean, s.interval)
                for s in summary.slices
            ]
            yield _Panel(f"{table.title}, with 95% intervals", bars)
        elif not is_leaderboard:
            yield _Panel(table.title, _bars(table))
        elif bars := _bars(table):
            first = min(bars, key=lambda bar: _column_titles(table).index(bar.category)).category
            ranked = sorted((bar for bar in bars if bar.category == first), key=lambda b: -b.value)
            yield _Panel(f"{name}: {first}", [_Bar(bar.series, "", bar.value) for bar in ranked])


def _column_titles(table: Table) -> list[str]:
    return [str(cell.value) for cell in table.header[1:]]


def _bars(table: Table) -> list[_Bar]:
    return [
        _Bar(title, str(model.value), cell.value)
        for model, *cells in table.rows
        for title, cell in zip(_column_titles(table), cells, strict=True)
        if cell.value is not None and math.isfinite(cell.value)
    ]


def _slots(panel: _Panel) -> int:
    return len({bar.category for bar in panel.bars}) * len({bar.series for bar in panel.bars})


def _draw(axes: Any, panel: _Panel) -> None:
    categories = list(dict.fromkeys(bar.category for bar in panel.bars))
    series = list(dict.fromkeys(bar.series for bar in panel.bars))
    thickness = 0.8 / len(series)
    handles = []
    for index, name in enumerate(series):
        bars = [bar for bar in panel.bars if bar.series == name]
        places = [categories.index(bar.category) - 0.4 + (index + 0.5) * thickness for bar in bars]
        # There are ten colours, so further series get a pattern too.
        style = {"color": f"C{index % 10}", "hatch": ("", "//", "..", "xx")[index // 10 % 4]}
        handles.append(axes.barh(places, [bar.value for bar in bars], thickness, **style))
        for place, bar in zip(places, bars, strict=True):
            if bar.interval:
                axes.plot(bar.interval, [place, place], color="black", marker="|", linewidth=1)
        # The dot tells a score of 0 from no score.
        axes.plot([bar.value for bar in bars], places, ".", color="black", clip_on=False)
    axes.set_yticks(range(len(categories)), list(map(_label, categories)))
    axes.set_ylim(len(categories) - 0.5, -0.5)
    axes.set_title(_label(panel.title))
    if series != [""]:
        axes.legend(handles, map(_label, series), loc="upper left", bbox_to_anchor=(1, 1))


def _label(text: str) -> str:
    """Shortened in the middle, since names tend to differ at their ends."""
    text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}...{text[-half:]}"
