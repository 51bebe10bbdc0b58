"""Writes for an older HELM version, whose snapshot says what it needs and cannot hold."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from compat import model
from compat.errors import CompatError, describe
from compat.model.findings import Finding
from compat.paths import Keys
from compat.schemas import predictions
from compat.schemas.objects import Gathered, gather
from compat.schemas.releases import former_names, newest, release
from compat.schemas.snapshot import Snapshot
from compat.steps.engine import Add, Edit, ErrorAtPath, Note, Replace, Step

_NOTES = {
    "drop": "kept in the file, but {} ignores it",
    "change": "kept as it is, but {} reads it as another value",
}


class Downgrade:
    """The steps that lead to the shape of one HELM version, from older and from newer files."""

    def __init__(self, version: str) -> None:
        self.version = version
        self._snapshot = release(version)
        self._fields = {
            name: self._snapshot.classes[former]
            for name, former in former_names(self._snapshot).items()
        }

    def knows(self, file: str) -> bool:
        return file.replace("_slim", "") in self._snapshot.files

    def steps_up(self, steps: Sequence[Step]) -> list[Step]:
        """Of the steps from older files, only what this version has a field for."""

        def limited(step: Step) -> Step:
            fields = self._fields[step.cls.__name__]

            def edits(node: Any) -> Iterator[Edit]:
                for edit in step.edits(node):
                    if not isinstance(edit, (Add, Note)) or edit.keys[0] in fields:
                        yield edit

            return step._replace(edits=edits)

        return [limited(step) for step in steps if step.cls.__name__ in self._fields]

    def steps_down(self) -> list[Step]:
        strings = [cls for cls in (model.Input, model.Output) if cls.__name__ not in self._fields]
        steps = [Step("text-strings", cls, self._as_string) for cls in strings]
        for name, fields in self._fields.items():
            today = newest().classes[name]
            # An absent key must mean there what it means today.
            values = {
                key: today[key].default
                for key, field in fields.items()
                if key in today and not today[key].is_required
                if today[key].when_absent is not None and field.default != today[key].default
            }
            if "top_logprobs" in fields:
                # What these versions wrote when a provider gave no alternatives.
                values["top_logprobs"] = {}
            if values:
                steps.append(_adding(getattr(model, name), values))
        return steps

    def notes_on(self, file: str, value: Any, keys: Keys) -> Iterator[Finding]:
        """What the version's reader will ignore or change. Raises where it would crash."""
        gathered = gather(self._snapshot, file, value, keys)
        return reader_notes(self._snapshot, file, gathered, f"HELM {self.version}", "older-reader")

    def _as_string(self, node: dict[str, Any]) -> Iterator[Edit]:
        text = node.get("text", "")
        for key, value in node.items():
            if not (isinstance(value, str) if key == "text" else value is None):
                reason = f"HELM {self.version} holds only plain text here, not {describe(value)}"
                raise CompatError(f"{reason}; choose a later release", keys=(key,))
        yield Replace((), text, "written as a plain string")


def reader_notes(
    snapshot: Snapshot, file: str, gathered: Iterable[Gathered], reader: str, kind: str
) -> Iterator[Finding]:
    """Notes of one ``kind`` on what a reader will ignore or change. Raises where it would crash."""
    for found in gathered:
        for prediction in predictions.predict(snapshot, file, found):
            path = prediction.path
            if predictions.is_sure_crash(prediction):
                raise ErrorAtPath(f"{reader} cannot read this: {prediction.message}", path)
            if prediction.kind in _NOTES:
                yield Finding(kind, path, _NOTES[prediction.kind].format(reader), prediction.count)


def _adding(cls: type, values: dict[str, Any]) -> Step:
    def edits(node: dict[str, Any]) -> list[Add]:
        return [Add((key,), value) for key, value in values.items() if key not in node]

    return Step("required-keys", cls, edits)
