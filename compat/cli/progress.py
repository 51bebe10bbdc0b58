"""The options and the progress bar of commands that work through many bytes."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click
from rich import filesize, progress
from rich.console import Console

from compat.cli.output import Command
from compat.workers import Progress

SECONDS_BETWEEN_LINES = 10


def worker_options(command: Command) -> Command:
    command = click.option(
        "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster of this scheduler."
    )(command)
    return click.option(
        "--jobs", "-j", type=click.IntRange(1), help="Processes to use.  [default: every core]"
    )(command)


class _Bar(Progress):
    def __init__(self, bar: progress.Progress, label: str) -> None:
        self._bar = bar
        self._task = bar.add_task(label, total=None)

    def start(self, total: int) -> None:
        self._bar.update(self._task, total=total)

    def advance(self, count: int) -> None:
        self._bar.advance(self._task, count)


class _Lines(Progress):
    """For a log, where a bar cannot be redrawn."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._total = self._done = 0
        self._last_line = time.monotonic()

    def start(self, total: int) -> None:
        self._total = total

    def advance(self, count: int) -> None:
        self._done += count
        if time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            done, total = filesize.decimal(self._done), filesize.decimal(self._total)
            click.echo(f"{self._label}: {done} of {total}", err=True)


@contextmanager
def shown_progress(label: str) -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines(label)
        return
    with progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
    ) as bar:
        yield _Bar(bar, label)
