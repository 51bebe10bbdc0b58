"""Before ``--drop`` writes anything: the search of each run for the values that it drops."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from urllib.parse import unquote

from compat.codec import collector_paused
from compat.errors import CompatError, in_file
from compat.migrate.content import stored_chunks
from compat.migrate.file import Task
from compat.migrate.report import COPY
from compat.model import EncryptedText, Instance
from compat.model.findings import Finding, Findings
from compat.paths import ABSENT, grouped_path, value_at
from compat.steps.drop_copies import Copy, DroppedValues
from compat.storage.decoding import Advance
from compat.storage.entries import Entry
from compat.storage.json_stream import Part, stored_parts
from compat.storage.locations import is_remote
from compat.storage.scratch import Scratch
from compat.storage.urls import name_of, parent_of
from compat.values import exact_text
from compat.workers import Workers

IN_FOLDER_NAME = "the name of the run's folder holds a dropped value; rename that folder"
_ENCRYPTED = dict[str, EncryptedText]


@dataclass
class Copies:
    """What the search found. Files are known by their source."""

    notes: dict[str, tuple[Finding, ...]] = field(default_factory=dict)
    # The fields to drop as well.
    fields: set[str] = field(default_factory=set)
    not_checked: int = 0
    # Each file of a folder that could not be searched, with the error of the file that was broken.
    errors: dict[str, CompatError] = field(default_factory=dict)

    def add(self, other: "Copies") -> None:
        self.notes |= other.notes
        self.fields |= other.fields
        self.not_checked += other.not_checked
        self.errors |= other.errors


def with_local_copies(tasks: list[Task], folder: str) -> list[Task]:
    """Give each remote source a place in ``folder``, so that it is downloaded only once."""
    return [
        replace(task, copy=os.path.join(folder, str(number)))
        if is_remote(task.source) and not task.copy
        else task
        for number, task in enumerate(tasks)
    ]


def find_copies(tasks: list[Task], workers: Workers) -> Copies:
    by_folder: dict[str, list[Task]] = {}
    for task in tasks:
        by_folder.setdefault(parent_of(task.target), []).append(task)
    sized = [(files, sum(task.listed.size for task in files)) for files in by_folder.values()]
    copies = Copies()
    for _, found in workers.run(_search_folder, sized, _not_searched, files=_to_download):
        copies.add(found)
    return copies


def _to_download(tasks: list[Task]) -> list[Entry]:
    return [task.listed for task in tasks if not (task.copy and os.path.exists(task.copy))]


def _not_searched(tasks: list[Task], error: CompatError) -> Copies:
    return Copies(errors={task.source: error for task in tasks})


def _search_folder(tasks: list[Task], advance: Advance | None) -> Copies:
    search = _FolderSearch()
    for task in tasks:
        try:
            with collector_paused():
                search.read(task, advance)
        except CompatError as error:
            error.file = task.source
            return _not_searched(tasks, error)
    return search.result()


class _FolderSearch:
    """A record is all that the run's files hold under one instance id.

    So a name from ``instances.json`` is found in ``display_requests.json``. What is dropped from
    the specs is looked for in every record of the run.
    """

    def __init__(self) -> None:
        self._tasks: list[Task] = []
        self._of_the_run = DroppedValues()
        self._of_records = Scratch()
        self._not_checked = 0
        # The JSON that is left of each item, for the search once all values are known.
        self._items = Scratch()
        self._places: list[tuple[Task, Part, int]] = []
        # HELM's encryption puts a placeholder in the text's place, and the text in another file.
        self._placeholders: set[str] = set()

    def read(self, task: Task, advance: Advance | None) -> None:
        if task.copy and not os.path.exists(task.copy):
            _download(task.source, task.copy)
        self._tasks.append(task)
        pipeline = task.pipeline()
        assert pipeline.dropper
        for part in stored_parts(pipeline.location, task.hint, advance):
            items = []
            for item in _items_of(part):
                left = pipeline(item)
                record = None if part.start is None else _record_key(task, item)
                self._remember(record, pipeline.dropper.take_dropped())
                items.append((item.start, record, left))
            place = part._replace(value=None, text="")
            self._places.append((task, place, self._items.append(items)))

    def result(self) -> Copies:
        copies = Copies(not_checked=self._not_checked + self._of_the_run.not_checked)
        found = {task.source: Findings() for task in self._tasks}
        for task, part, number in self._places:
            for start, record, left in self._items[number]:
                item = part._replace(value=left, start=start)
                for copy in self._copies_in(item, record):
                    path = grouped_path(item.in_file(copy.keys))
                    message = f"a dropped value still occurs here, in {copy.field}"
                    found[task.source].add(Finding(COPY, path, message))
                    copies.fields.add(copy.field)
        copies.notes = {source: notes for source in found if (notes := found[source].total())}
        first = self._tasks[0]
        folder = parent_of(first.target)
        if folder != first.target_root and self._of_the_run.occur_in(unquote(name_of(folder))):
            copies.notes[parent_of(first.source)] = (Finding(COPY, "$", IN_FOLDER_NAME),)
        return copies

    def _remember(self, record: bytes | None, dropped: DroppedValues) -> None:
        self._placeholders.update(
            leaf for leaf in map(str, dropped.leaves) if leaf.startswith("[encrypted_text_")
        )
        if record is None:
            self._of_the_run |= dropped
        elif dropped:
            before = DroppedValues(self._of_records.get(record, ()))
            after = before | dropped
            self._not_checked += after.not_checked - before.not_checked
            self._of_records[record] = after.leaves

    def _copies_in(self, item: Part, record: bytes | None) -> list[Copy]:
        if item.hint == _ENCRYPTED:
            is_readable = any(item.value.get(key, {}).get("key") for key in self._placeholders)
            return [Copy((), "EncryptedText.key")] if is_readable else []
        own = DroppedValues(self._of_records.get(record, ()) if record else ())
        found = (values.copies_in(item.value, item.hint) for values in (own, self._of_the_run))
        return list(dict.fromkeys(chain.from_iterable(found)))


def _items_of(part: Part) -> Iterator[Part]:
    """A batch as batches of one item each."""
    if part.start is None:
        yield part
        return
    for index, item in enumerate(part.value, part.start):
        yield part._replace(value=[item], start=index, text="")


def _record_key(task: Task, item: Part) -> bytes:
    """An item without an instance id, such as a stat or one spec of many, is its own record."""
    (stored,) = item.value
    keys = ("id",) if item.hint == list[Instance] else ("instance", "id")
    for instance_id in (value_at(stored, keys), value_at(stored, ("instance_id",))):
        if instance_id is not ABSENT and instance_id is not None:
            return exact_text(instance_id).encode()
    return exact_text([name_of(task.target), item.start]).encode()


def _download(source: str, copy: str) -> None:
    # A task that runs again, after its worker died, must not find half a file.
    with in_file(copy), open(f"{copy}.part", "wb") as stream:
        stream.writelines(stored_chunks(source))
    os.replace(f"{copy}.part", copy)
