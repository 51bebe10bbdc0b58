"""Scores, ranks and differences as a picture."""

import io
import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from compat.errors import CompatError, describe, in_file
from compat.scores.intervals import Interval
from compat.scores.metrics import best_first
from compat.storage.atomic import atomic_write
from compat.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Order = Literal["best", "name", "table"]
# Width and height in inches, as a pair or as in "8x5".
Size = str | tuple[float, float] | None

_FILE_TYPES = ("png", "svg", "pdf")
_MOST_BARS = 1000
_LONGEST_LABEL = 70
_INCHES = 1, 100


class Mark(NamedTuple):
    """One number. Marks of one category lie together, and those of one series have one colour."""

    category: str
    series: str
    value: float
    interval: Interval | None = None


class Chart(NamedTuple):
    """One panel. ``changes`` are points beside a line at 0."""

    title: str
    marks: Sequence[Mark]
    style: Literal["bars", "points", "changes"] = "bars"
    lower_is_better: bool | None = None
    # What to write along the axis of the numbers.
    axis: str = ""


def check_plot(
    path: str | os.PathLike[str] | None, size: Size = None, order: Order | None = None
) -> None:
    """Raise ``CompatError`` for what ``draw`` would refuse, before any work is spent."""
    if path is not None and _file_type(path) not in _FILE_TYPES:
        raise CompatError("the name of a plot must end with .png, .svg or .pdf", file=str(path))
    if order not in (None, *get_args(Order)):
        raise CompatError(f"a plot's order is best, name or table, not {describe(order)}")
    _inches(size)
    if not find_spec("matplotlib"):
        raise CompatError("plots need matplotlib: pip install matplotlib")


def _file_type(path: object) -> str:
    return os.path.splitext(str(path))[1].lower().removeprefix(".")


def _inches(size: Size) -> tuple[float, float] | None:
    if size is None:
        return None
    try:
        width, height = map(float, size.lower().split("x") if isinstance(size, str) else size)
    except (OverflowError, TypeError, ValueError):
        width = height = math.nan
    if not all(_INCHES[0] <= side <= _INCHES[1] for side in (width, height)):
        raise CompatError(
            f"a plot's size is its width and height, from {_INCHES[0]} to {_INCHES[1]} inches, "
            f"as in 8x5, not {describe(size)}"
        )
    return width, height


def draw(
    charts: Sequence[Chart],
    path: str | os.PathLike[str] | None = None,
    *,
    title: str | None = None,
    size: Size = None,
    order: Order | None = None,
) -> "Figure":
    """The charts, one above the other. ``Result.plot`` describes the arguments."""
    check_plot(path, size, order)
    file = None if path is None else os.fspath(path)
    finite = (
        chart._replace(marks=[mark for mark in chart.marks if math.isfinite(mark.value)])
        for chart in charts
    )
    charts = [chart for chart in finite if chart.marks]
    count = sum(map(_slots, charts))
    if not count:
        raise CompatError("there is no number to draw", file=file)
    if count > _MOST_BARS:
        raise CompatError(
            f"the plot would need room for {count:,} bars, and the limit is {_MOST_BARS:,}; "
            "choose fewer with --group or --model, or slice by a column with fewer values",
            file=file,
        )
    with _plain_text():
        heights = [1.2 + 0.25 * _slots(chart) for chart in charts]
        figure = _figure(_inches(size) or (11, sum(heights)))
        all_axes = figure.subplots(len(charts), squeeze=False, height_ratios=heights)[:, 0]
        for axes, chart in zip(all_axes, charts, strict=True):
            _draw_chart(axes, chart, order)
        if title is not None and len(charts) == 1:
            all_axes[0].set_title(printable(title))
        elif title is not None:
            figure.suptitle(printable(title))
        if file is not None:
            with in_file(file), atomic_write(file) as stream:
                figure.savefig(stream, format=_file_type(file))
    return figure


@contextmanager
def _plain_text() -> Iterator[None]:
    """A `$` in a label is text, and an SVG file keeps its text searchable."""
    import matplotlib

    settings: Any = {"text.parse_math": False, "svg.fonttype": "none"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        yield


def _figure(size: tuple[float, float]) -> "Figure":
    from matplotlib.figure import Figure

    class NotebookFigure(Figure):
        # A notebook knows how to show a figure only once pyplot has been used.
        def _repr_png_(self) -> bytes:
            picture = io.BytesIO()
            with _plain_text():
                self.savefig(picture, format="png")
            return picture.getvalue()

    return NotebookFigure(figsize=size, layout="constrained")


def _slots(chart: Chart) -> int:
    """How many bars the chart needs room for."""
    categories, series, *_ = zip(*chart.marks, strict=True)
    return len(set(categories)) * len(set(series))


def _ordered(chart: Chart, part: Literal["category", "series"], order: Order | None) -> list[str]:
    values: dict[str, list[float]] = {}
    for mark in chart.marks:
        values.setdefault(getattr(mark, part), []).append(mark.value)
    if order == "best":
        return sorted(
            values, key=lambda name: best_first(fmean(values[name]), chart.lower_is_better)
        )
    return sorted(values) if order == "name" else list(values)


def _draw_chart(axes: Any, chart: Chart, order: Order | None) -> None:
    categories = {name: place for place, name in enumerate(_ordered(chart, "category", order))}
    series = _ordered(chart, "series", order)
    thickness = 0.8 / len(series)
    handles = []
    for index, name in enumerate(series):
        marks = [mark for mark in chart.marks if mark.series == name]
        values = [mark.value for mark in marks]
        places = [categories[mark.category] - 0.4 + (index + 0.5) * thickness for mark in marks]
        for place, mark in zip(places, marks, strict=True):
            if mark.interval:
                axes.plot(mark.interval, [place, place], color="black", marker="|", linewidth=1)
        # There are ten colours, so further series differ in pattern or shape too.
        colour, variety = f"C{index % 10}", index // 10 % 4
        if chart.style == "bars":
            hatch = ("", "//", "..", "xx")[variety]
            handles.append(axes.barh(places, values, thickness, color=colour, hatch=hatch))
            # The dot tells a score of 0 from no score.
            axes.plot(values, places, ".", color="black", clip_on=False)
        else:
            handles += axes.plot(values, places, "osD^"[variety], color=colour)
    if chart.style == "changes":
        axes.axvline(0, color="grey", linewidth=1, zorder=0)
    direction = "(lower is better)" if chart.lower_is_better else ""
    axes.set_xlabel(f"{_label(chart.axis)} {direction}".strip())
    axes.set_yticks(range(len(categories)), list(map(_label, categories)))
    axes.set_ylim(len(categories) - 0.5, -0.5)
    axes.set_title(_label(chart.title))
    if series != [""]:
        axes.legend(handles, map(_label, series), loc="upper left", bbox_to_anchor=(1, 1))


def _label(text: str) -> str:
    """Shortened in the middle, since names tend to differ at their ends."""
    text, half = printable(text), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}...{text[-half:]}"
