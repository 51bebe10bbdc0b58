"""The progress bar of commands that work through many bytes."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import click

from compat.model.notes import counted
from compat.progress import Progress, reporting_to
from compat.text import printable

if TYPE_CHECKING:
    import rich.progress

SECONDS_BETWEEN_LINES = 10
_SECONDS_BEFORE_THE_BAR = 0.5


class _Bar(Progress):
    """For a terminal. Quick work ends before the bar is drawn, and so before rich is imported."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._files = self._done = 0
        self._total: int | None = None
        self._bar: rich.progress.Progress | None = None
        self._timer = threading.Timer(_SECONDS_BEFORE_THE_BAR, self._draw)
        self._timer.start()

    def found(self, count: int) -> None:
        self._files += count
        self._update()

    def start(self, total: int) -> None:
        self._total = total
        self._update()

    def advance(self, count: int) -> None:
        self._done += count
        self._update()

    def announce(self, text: str) -> None:
        if self._bar:
            self._bar.console.out(printable(text), highlight=False)
        else:
            click.echo(printable(text), err=True)

    def close(self) -> None:
        self._timer.cancel()
        self._timer.join()
        if self._bar:
            self._bar.stop()

    def _draw(self) -> None:
        from rich import console, progress

        bar = progress.Progress(
            "{task.description}",
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TransferSpeedColumn(),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True),
            transient=True,
        )
        bar.add_task(self._label, total=None)
        self._bar = bar
        self._update()
        bar.start()

    def _update(self) -> None:
        if self._bar:
            is_listing = self._files and self._total is None
            label = f"Listing: {counted(self._files, 'file')}" if is_listing else self._label
            (task,) = self._bar.task_ids
            self._bar.update(task, description=label, total=self._total, completed=self._done)


class _Lines(Progress):
    """For a log, where a bar cannot be redrawn."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._files = self._total = self._done = 0
        self._last_line = time.monotonic()

    def found(self, count: int) -> None:
        self._files += count
        if self._is_due():
            click.echo(f"Listing: {counted(self._files, 'file')} so far", err=True)

    def start(self, total: int) -> None:
        self._total = total

    def advance(self, count: int) -> None:
        self._done += count
        if self._is_due():
            from rich import filesize

            done, total = filesize.decimal(self._done), filesize.decimal(self._total)
            click.echo(f"{self._label}: {done} of {total}", err=True)

    def announce(self, text: str) -> None:
        click.echo(printable(text), err=True)

    def _is_due(self) -> bool:
        is_due = time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES
        if is_due:
            self._last_line = time.monotonic()
        return is_due


@contextmanager
def shown_progress(label: str) -> Iterator[None]:
    """Show the progress of the work in the block on standard error."""
    if not sys.stderr.isatty():
        with reporting_to(_Lines(label)):
            yield
        return
    with closing(_Bar(label)) as bar, reporting_to(bar):
        yield
