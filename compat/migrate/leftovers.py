"""After ``--drop``: the search of the written files for the texts that were dropped."""

from collections.abc import Iterator
from typing import get_origin

from compat.errors import CompatError
from compat.migrate.content import Content
from compat.migrate.one_file import Result, Task
from compat.migrate.report import LEFTOVER
from compat.model.file_types import FILES_OF_A_RUN
from compat.model.findings import Finding, Findings
from compat.paths import Keys, grouped_path
from compat.steps.dropping.leftovers import MOST_TEXTS, DroppedTexts
from compat.storage.documents import Part, stored_parts
from compat.storage.folders import current_name
from compat.storage.locations import parent_of
from compat.storage.scratch import Scratch

_STILL_THERE = "a dropped text still occurs here"
_NOT_ALL = f"only the first {MOST_TEXTS:,} dropped texts were looked for"


class LeftoverSearch:
    """A run's files are searched for that run's texts, and a suite's files for those of all."""

    def __init__(self) -> None:
        self._phrases = Scratch()
        # By target folder: each task, with the key of its phrases.
        self._folders: dict[str, list[tuple[Task, int]]] = {}

    def add(self, task: Task, result: Result) -> None:
        if task.recipe.drops and result.outcome.status in ("migrated", "unchanged"):
            key = self._phrases.append(result.dropped_phrases)
            self._folders.setdefault(parent_of(task.target), []).append((task, key))

    def notes(self) -> Iterator[tuple[str, Finding]]:
        """Each warning, with the source of the file that it is about."""
        of_all, outside_runs = DroppedTexts(), []
        for tasks in self._folders.values():
            texts = DroppedTexts(phrase for _, key in tasks for phrase in self._phrases[key])
            of_all.extend(sorted(texts.phrases))
            for task, _ in tasks:
                if current_name(task.source) in FILES_OF_A_RUN:
                    yield from _search(task, texts)
                else:
                    outside_runs.append(task)
        for task in outside_runs:
            yield from _search(task, of_all)


def _search(task: Task, texts: DroppedTexts) -> Iterator[tuple[str, Finding]]:
    found = Findings()
    if texts.is_full:
        found.add(Finding(LEFTOVER, "$", _NOT_ALL), group="full")
    try:
        for part in _new_parts(task) if texts.phrases else ():
            for keys in _occurrences(part, texts):
                found.add(Finding(LEFTOVER, grouped_path(keys), _STILL_THERE))
    except CompatError as error:
        found.add(Finding(LEFTOVER, "$", f"not searched for dropped texts: {error.reason}"))
    return ((task.source, note) for note in found.total())


def _new_parts(task: Task) -> Iterator[Part]:
    if not task.dry_run:
        return stored_parts(task.target, task.recipe.hint)
    source = task.copy or task.source
    return Content(source, task.recipe, None, current_name(task.source)).new_parts()


def _occurrences(part: Part, texts: DroppedTexts) -> Iterator[Keys]:
    yield from map(part.in_file, texts.occurrences(part.value))
    # In encryption_data.json, a dropped placeholder is the key to its text.
    if get_origin(part.hint) is dict:
        yield from (() for key in part.value if texts.occur_in(key))
