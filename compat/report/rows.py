"""Writes the instances of a run: the rows that the page lists, and the records behind them."""

from collections.abc import Hashable, Sequence
from typing import Any

from compat.report.columns import Column
from compat.report.document import Pieces
from compat.report.images import Images
from compat.report.reading import ReadRun
from compat.report.records import SHORT_TEXT, FlatObject, Leaf, Record
from compat.report.texts import Texts
from compat.scores.instance_scores import InstanceScore

RECORDS_PER_PIECE = 250


class InstanceWriter:
    """Adds the pieces ``rows/RUN`` and ``records/RUN/N``. Without ``images``, media are named."""

    def __init__(
        self, pieces: Pieces, texts: Texts, columns: Sequence[Column], images: Images | None
    ) -> None:
        self._pieces, self._texts, self._columns, self._images = pieces, texts, columns, images
        self._questions: dict[Hashable, int] = {}

    def write(self, run: ReadRun, places: Sequence[int]) -> None:
        """Write those of the run's instances that are at these places."""
        instances, is_held = [run.instances[place] for place in places], set(places).__contains__
        names = "input", "answer", "mapped", "searched"
        rows: dict[str, Any] = {name: [] for name in ("id", *names)}
        stored: list[Any] = []
        images: dict[str, int | None] = {}
        for record in (each for place, each in enumerate(run.records()) if is_held(place)):
            rows["id"].append(record.id or f"#{len(stored) + 1}")
            for name, text in zip(names, _listed_texts(record), strict=True):
                rows[name].append(None if text is None else self._texts.listed(text))
            stored.append(self.stored(record.objects))
            if self._images:
                images |= {it: self._images.number(run.folder.path, it) for it in record.images}
        for number, start in enumerate(range(0, len(stored), RECORDS_PER_PIECE)):
            name = f"records/{run.number}/{number}"
            self._pieces.add(name, stored[start : start + RECORDS_PER_PIECE])
        metrics = run.contents.metrics
        rows |= {
            "question": [self._question(run, each) for each in instances],
            "values": [list(map(column.numbers, instances)) for column in self._columns],
            "scores": {name: [each.scores.get(name) for each in instances] for name in metrics},
            "images": [pair for pair in images.items() if pair[1] is not None],
        }
        self._pieces.add(f"rows/{run.number}", rows)

    def stored(self, objects: Sequence[FlatObject]) -> list[list[Any]]:
        """A ``StoredRecord`` of ``page/format.d.ts``."""
        return [
            [
                leaf if type(leaf) is str and len(leaf) < SHORT_TEXT else self._leaf(leaf)
                for leaf in leaves
            ]
            for leaves in objects
        ]

    def _leaf(self, leaf: Leaf) -> int | list[int]:
        number = self._texts.number
        return number(leaf) if isinstance(leaf, str) else list(map(number, leaf))

    def _question(self, run: ReadRun, instance: InstanceScore) -> int:
        """Rows with one number are a pair for ``compare``. It may pair a few more."""
        text = instance.content and instance.content.text
        key = instance.cluster(run.task), instance.trial, instance.perturbation_settings, text
        return self._questions.setdefault(key, len(self._questions))


def _listed_texts(record: Record) -> tuple[str | None, ...]:
    return record.input, record.answer, record.mapped_output, record.searched
