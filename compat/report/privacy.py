"""What a page should not give away: this machine's folders, and texts that were to be dropped."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from compat.errors import CompatError
from compat.model.notes import Notes
from compat.report.reading import ReadRun
from compat.report.records import flat_object, texts_by_path
from compat.steps.dropping.leftovers import MOST_TEXTS, DroppedTexts
from compat.storage.locations import absolute, parent_of
from compat.tables.columns import stored_spec
from compat.tables.where import Where


class Privacy:
    """``dropped`` has the texts that ``--drop`` took out, or is None without that option."""

    def __init__(self, runs: Sequence[ReadRun], dropped: DroppedTexts | None) -> None:
        self._runs, self._dropped = runs, dropped
        paths = {path for run in runs for path in (run.folder.path, absolute(run.folder.path))}
        folders = {parent_of(parent_of(path)).rstrip("/") for path in paths} - {"", "."}
        starts = (re.escape(each) + r"[/\\]" for each in sorted(folders, key=len, reverse=True))
        self._above_the_suites = re.compile("|".join(starts))

    def notes(self, notes: Iterable[str]) -> list[str]:
        """The notes with each path from its suite on, and cut before any dropped text."""
        short = [self._above_the_suites.sub("", note) for note in notes]
        return [_without(self._dropped, note) for note in short] if self._dropped else short

    def errors(self, errors: Iterable[CompatError]) -> list[str]:
        """An error may quote any value of its file, so with ``--drop`` only the file is named."""
        return self.notes(
            f"{it.file}: cannot be read" if self._dropped else str(it) for it in errors
        )

    def conditions(self, where: Where) -> str:
        """With ``--drop``, only the columns, since a value may be one that was dropped."""
        return (
            " and ".join(f"a chosen {name}" for name in where.wanted)
            if self._dropped
            else str(where)
        )

    def note_leftovers(self, held: Sequence[Sequence[int]], notes: Notes) -> None:
        """Note the paths at which a dropped text still occurs, as a name may in a prompt."""
        if self._dropped is None:
            return
        occurs_in = cache(self._dropped.occur_in)
        for run, places in zip(self._runs, map(set, held), strict=True):
            objects = [("spec.", flat_object(stored_spec(run.folder)))]
            objects += (("model_calls[].", call) for call in run.contents.calls)
            for place, record in enumerate(run.records()):
                if place in places:
                    instance, *requests = record.objects
                    objects += [("instance.", instance), *(("", each) for each in requests)]
            for start, stored in objects:
                for path, text in texts_by_path(stored):
                    if occurs_in(text):
                        sentence = "a dropped text is still in the page, as part of other fields"
                        notes.add(sentence, start + re.sub(r"\[\d+\]", "[]", path))
        if self._dropped.is_full:
            notes.add(
                f"only the first {MOST_TEXTS:,} dropped texts were looked for in other fields"
            )


def _without(dropped: DroppedTexts, note: str) -> str:
    """A note's subjects follow its colon."""
    kept = note
    while dropped.occur_in(kept) and ": " in kept:
        kept = kept.rpartition(": ")[0]
    return kept
