"""Which instances a page lists, and the pieces that hold their rows and records."""

import hashlib
import json
import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from compat.errors import CompatError
from compat.model.notes import Notes
from compat.naming.values import value_labels
from compat.paths import parse_path
from compat.report.html import Pieces, Texts
from compat.report.reading import SHORT_TEXT, FlatObject, ReadRun
from compat.report.sharing import Json
from compat.scores.slices import value_order
from compat.storage.locations import is_on_disk
from compat.tables.columns import RECORD_ROOTS, root_of
from compat.tables.instances import InstanceRow
from compat.tables.selection import SETTING_ROOTS
from compat.values import exact_text

SEED = 0
FAILURE = "failure"
USUAL_COLUMNS = "split", "sub_split", "perturbation", "train_trial_index"

_RECORDS_PER_PIECE = 250
_SELECTIONS_PER_PIECE = 256
# Enough for MMLU's 57 subjects.
_MOST_VALUES_OFFERED = 60
_MOST_KEYS_OFFERED = 30
_MOST_VALUES = 1000
_LONG_LABEL = 40

_LARGEST_IMAGE = 5_000_000
_MOST_IMAGE_BYTES = 200_000_000
_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".gif", ".webp"}
# A run could name any file. Only one that starts as a picture does is taken, and never an SVG.
_IMAGE_SIGNATURES = {
    "png": (0, b"\x89PNG\r\n\x1a\n"),
    "jpeg": (0, b"\xff\xd8\xff"),
    "gif": (0, b"GIF8"),
    "webp": (8, b"WEBPVP8"),
}

_NOT_SEARCHED = re.compile(r"request\.|model_calls")
_MEDIUM = re.compile(r".*media_objects\[\d+\]\.location")


def shown_value(leaf: Any) -> tuple[str, bool]:
    """A ``Value`` of ``page/format.d.ts``. As text, 1, 1.0 and 2**70 stay what they are."""
    return (leaf, True) if isinstance(leaf, str) else (json.dumps(leaf, ensure_ascii=False), False)


def deltas(rows: Iterable[int]) -> list[int]:
    """Each row as its distance from the one before, since small numbers compress better."""
    return [row - before for before, row in pairwise([0, *rows])]


class PageColumn:
    """A column by which the page filters instances, with its values in order."""

    def __init__(self, name: str, distinct: Iterable[Any]) -> None:
        self.name, self.values = name, sorted(distinct, key=value_order)
        self.labels = value_labels(self.values)
        self._numbers = {exact_text(value): number for number, value in enumerate(self.values)}

    def numbers(self, row: InstanceRow) -> int | list[int]:
        numbers = [self._numbers[exact_text(value)] for value in _column_values(row, self.name)]
        return numbers[0] if len(numbers) == 1 else sorted(numbers)

    def as_json(self) -> Json:
        values = [None if value is None else shown_value(value) for value in self.values]
        return {"name": self.name, "values": values, "labels": self.labels}


def _column_values(row: InstanceRow, name: str) -> Sequence[Any]:
    if name == FAILURE:
        return [problem.replace("_", " ") for problem in set(row.problems)] or [None]
    return row.values.get(name) or [None]


def page_columns(
    rows: Sequence[InstanceRow], by: Sequence[str], hidden: str | None, notes: Notes
) -> list[PageColumn]:
    """The columns of ``by``, the keys of data, labels and args with few values, and the usual ones.

    Raises ``CompatError`` if a column of ``by`` has more values than a table can show.
    """
    named = []
    for name in by:
        if (column := _column(name, rows, _MOST_VALUES)) is None:
            raise CompatError(
                f"cannot slice a page by {name}, which has over {_MOST_VALUES:,} values; "
                "`helm-compat summarize --by` has no such limit"
            )
        named.append(column)
    offered: list[PageColumn] = []
    for name in dict.fromkeys(name for row in rows for name in row.values):
        if name in (*by, hidden) or root_of(name) not in ("data", "labels", "args"):
            continue
        if _is_exported_label(name):
            notes.add("labels named like a column of the runs are no slices; --by adds one", name)
        elif len(offered) == _MOST_KEYS_OFFERED:
            notes.add(f"keys past the first {len(offered)} are no slices; --by adds one", name)
        elif column := _column(name, rows, _MOST_VALUES_OFFERED):
            offered.append(column)
        else:
            many = f"keys with over {_MOST_VALUES_OFFERED} values"
            notes.add(f"{many} are no slices; --by adds one", name)

    def menu_order(column: PageColumn) -> tuple[bool, bool]:
        """The page opens on the first, so args and long labels come last."""
        return root_of(column.name) == "args", max(map(len, column.labels)) > _LONG_LABEL

    others = (name for name in (*USUAL_COLUMNS, FAILURE) if name not in (*by, hidden))
    usual = filter(None, (_column(name, rows, len(rows)) for name in others))
    return [*named, *sorted(offered, key=menu_order), *usual]


def _is_exported_label(name: str) -> bool:
    """A sheet that began as an export repeats the runs' own columns, local paths included."""
    root, *keys = parse_path(name) or (name,)
    own_roots = *SETTING_ROOTS, *RECORD_ROOTS
    return root == "labels" and bool(keys) and root_of(str(keys[0])) in own_roots


def _column(name: str, rows: Iterable[InstanceRow], most: int) -> PageColumn | None:
    distinct: dict[str, Any] = {}
    for row in rows:
        for value in _column_values(row, name):
            distinct[exact_text(value)] = value
        if len(distinct) > most:
            return None
    return PageColumn(name, distinct.values())


def listed_places(
    runs: Sequence[ReadRun], tasks: Sequence[str], most: int, most_text: int
) -> list[list[int]]:
    """For each run, the places among its instances of those that fit the two limits.

    Questions are drawn in an order that the seed, their task and their id decide. A question
    comes with its trials and perturbed copies in every run, so that runs can still be compared.
    """
    everything = [list(range(len(run.ids))) for run in runs]
    if sum(map(len, everything)) <= most and sum(run.size for run in runs) <= most_text:
        return everything

    questions: dict[Hashable, list[tuple[int, int, dict[int, int]]]] = defaultdict(list)
    for number, run in enumerate(runs):
        for place, (row, record) in enumerate(
            zip(run.scores.instances, run.records(), strict=True)
        ):
            sizes = {hash(text): len(text) for text in _long_texts(record)}
            questions[(tasks[number], *row.question)].append((number, place, sizes))
    listed: list[list[int]] = [[] for _ in runs]
    count, size, seen = 0, 0, set[int]()
    for question in sorted(questions, key=_sample_order):
        rows = questions[question]
        # The page stores a text once, however many instances have it.
        new = {text: sizes[text] for _, _, sizes in rows for text in sizes.keys() - seen}
        count, size = count + len(rows), size + sum(new.values())
        if count > most or size > most_text:
            break
        seen.update(new)
        for number, place, _ in rows:
            listed[number].append(place)
    return list(map(sorted, listed))


def _sample_order(question: Hashable) -> bytes:
    return hashlib.sha256(ascii((SEED, question)).encode()).digest()


def _long_texts(record: Iterable[FlatObject]) -> Iterator[str]:
    for leaf in chain.from_iterable(record):
        parts = [leaf] if isinstance(leaf, str) else leaf
        yield from (part for part in parts if len(part) >= SHORT_TEXT)


class Selections:
    """Numbers the sets of rows that stand behind scores. Most scores share theirs with others."""

    def __init__(self, runs: Sequence[ReadRun], listed: Sequence[Sequence[int]]) -> None:
        # For each run, the row in the page of each listed instance, by the instance's number.
        self.rows = [
            {run.scores.instances[place].number: row for row, place in enumerate(places)}
            for run, places in zip(runs, listed, strict=True)
        ]
        self._numbers: dict[tuple[int, ...], int] = {}

    def behind(self, instances: Mapping[int, Sequence[InstanceRow]]) -> list[tuple[int, int]]:
        """Each run with the number of its selection, as far as the page lists these instances."""
        found = []
        for run, own in instances.items():
            listed = self.rows[run]
            if rows := tuple(sorted(listed[row.number] for row in own if row.number in listed)):
                found.append((run, self._numbers.setdefault(rows, len(self._numbers))))
        return found

    def write(self, pieces: Pieces) -> Json:
        pieces.add_list("selections", list(map(deltas, self._numbers)), _SELECTIONS_PER_PIECE)
        return {"count": len(self._numbers), "perPiece": _SELECTIONS_PER_PIECE}


class Images:
    """Adds each image to the page once. One that cannot be added stays a name, with a note.

    A relative location is looked for from the folder above the run's ``benchmark_output``, where
    HELM ran, and from that folder itself. No file outside the former is read.
    """

    def __init__(self, pieces: Pieces, notes: Notes) -> None:
        self._pieces, self._notes = pieces, notes
        self._numbers: dict[Path, int | None] = {}
        self._count = self._size = 0

    def number(self, run_path: str, location: str) -> int | None:
        """The N of the piece ``images/N`` that holds this medium, or None."""
        if Path(location).suffix.lower() not in _IMAGE_SUFFIXES:
            return None
        try:
            file = _local_file(run_path, location)
            if file and file not in self._numbers:
                self._numbers[file] = self._add(file, location)
        except (OSError, ValueError):
            file = None
        if file is None:
            sentence = "images that are not files in or beside the runs' folder are only named"
            self._notes.add(sentence, location)
        return self._numbers[file] if file else None

    def _add(self, file: Path, location: str) -> int | None:
        size = file.stat().st_size
        if size > _LARGEST_IMAGE or self._size + size > _MOST_IMAGE_BYTES:
            limits = f"{_LARGEST_IMAGE // 10**6} MB each, or {_MOST_IMAGE_BYTES // 10**6} MB in all"
            self._notes.add(f"images past {limits}, are only named", location)
            return None
        content = file.read_bytes()
        for kind, (place, signature) in _IMAGE_SIGNATURES.items():
            if content.startswith(signature, place):
                address = f"data:image/{kind};base64,{b64encode(content).decode()}"
                self._pieces.add(f"images/{self._count}", address)
                self._count, self._size = self._count + 1, self._size + size
                return self._count - 1
        self._notes.add("files that are no PNG, JPEG, GIF or WebP are only named", location)
        return None


def _local_file(run_path: str, location: str) -> Path | None:
    if not is_on_disk(run_path):
        return None
    run = Path(run_path).resolve()
    if run.parent.parent.name == "runs":
        folders = [run.parents[2].parent, run.parents[2]]
    else:
        folders = [run.parent, run]
    files = ((folder / location).resolve() for folder in folders)
    return next(
        (file for file in files if file.is_relative_to(folders[0]) and file.is_file()), None
    )


class _Layout(NamedTuple):
    """How to store the objects that have one list of paths."""

    shape: int
    # For each leaf, the function that numbers its text.
    pools: list[Callable[[str], int]]
    # The places of the leaves that name media.
    media: list[int]


class InstanceWriter:
    """Adds the pieces ``rows/RUN`` and ``records/RUN/N``. Without ``images``, media are named."""

    def __init__(
        self, pieces: Pieces, columns: Sequence[PageColumn], images: Images | None
    ) -> None:
        self._pieces, self._columns, self._images = pieces, columns, images
        self._texts = Texts(pieces)
        self._layouts: dict[Hashable, _Layout] = {}
        self._questions: dict[Hashable, int] = {}
        self._first_inputs: dict[Hashable, bytes] = {}

    def write(self, number: int, run: ReadRun, task: str, places: Sequence[int]) -> None:
        """Write those of the run's instances that are at these places."""
        rows, listed = [run.scores.instances[place] for place in places], set(places)
        stored, images = [], {}
        for place, record in enumerate(run.records()):
            if place in listed:
                stored.append(self.stored(record))
                if self._images:
                    for location in self._media(record):
                        images[location] = self._images.number(run.stored_path, location)
        self._pieces.add_list(f"records/{number}", stored, _RECORDS_PER_PIECE)
        instances: dict[Hashable, int] = {}
        metrics = run.scores.instance_metrics()
        content = {
            "id": [
                f"#{place + 1}" if run.ids[place] in (None, "") else str(run.ids[place])
                for place in places
            ],
            "instance": [instances.setdefault(row.question, len(instances)) for row in rows],
            "question": [self._question(task, row) for row in rows],
            "values": [list(map(column.numbers, rows)) for column in self._columns],
            "scores": {name: [row.scores.get(name) for row in rows] for name in metrics},
            "images": [
                (location, image) for location, image in images.items() if image is not None
            ],
        }
        self._pieces.add(f"rows/{number}", content)

    def stored(self, objects: Sequence[FlatObject]) -> list[list[Any]]:
        """A ``StoredRecord`` of ``page/format.d.ts``."""
        found = []
        for shape, *leaves in objects:
            layout = self._layout(shape)
            stored: list[Any] = [layout.shape]
            for leaf, number_of in zip(leaves, layout.pools, strict=True):
                if isinstance(leaf, str):
                    stored.append(leaf if len(leaf) < SHORT_TEXT else number_of(leaf))
                else:
                    stored.append(list(map(number_of, leaf)))
            found.append(stored)
        return found

    def finish(self) -> Json:
        """Write what is left, and return the keys of the index that say where everything is."""
        return {"pools": self._texts.finish(), "recordsPerPiece": _RECORDS_PER_PIECE}

    def _layout(self, shape: Any) -> _Layout:
        if shape not in self._layouts:
            texts, paths = self._texts, [path for path, _ in json.loads(shape)]
            self._layouts[shape] = _Layout(
                texts.searched(shape),
                [texts.other if _NOT_SEARCHED.match(path) else texts.searched for path in paths],
                [place for place, path in enumerate(paths) if _MEDIUM.fullmatch(path)],
            )
        return self._layouts[shape]

    def _media(self, objects: Sequence[FlatObject]) -> Iterator[str]:
        for shape, *leaves in objects:
            yield from (str(leaves[place]) for place in self._layout(shape).media)

    def _question(self, task: str, row: InstanceRow) -> int:
        """Rows with one number are listed as one instance in several runs.

        One id can be two questions, so an input other than the first one seen gets a new number.
        """
        key = task, row.question, row.trial, row.perturbation_settings
        text = row.content.text if row.content else None
        other_input = text if text and self._first_inputs.setdefault(key, text) != text else None
        return self._questions.setdefault((key, other_input), len(self._questions))
