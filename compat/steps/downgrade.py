"""Writing for an older release. What it needs and what it cannot hold follow from its snapshot."""

from collections.abc import Iterator, Sequence
from typing import Any

from compat import model
from compat.errors import CompatError, describe
from compat.model.findings import Finding
from compat.paths import Keys
from compat.schemas import predictions
from compat.schemas.objects import gather
from compat.schemas.releases import former_names, newest, release
from compat.steps.engine import Add, Edit, ErrorAtPath, Note, Replace, Step

_WARNINGS = {
    "drop": "kept in the file, but HELM {} ignores it",
    "change": "kept as it is, but HELM {} reads it as another value",
}


class Downgrade:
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
        """Of the steps from older files, only what this release has a field for."""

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
                # What these releases wrote when a provider gave no alternatives.
                values["top_logprobs"] = {}
            if values:
                steps.append(_adding(getattr(model, name), values))
        return steps

    def notes_on(self, file: str, value: Any, keys: Keys) -> Iterator[Finding]:
        """What the release's reader will pass over. Raises where it would crash."""
        for found in gather(self._snapshot, file, value, keys):
            for prediction in predictions.predict(self._snapshot, file, found):
                if predictions.is_sure_crash(prediction):
                    reason = f"HELM {self.version} cannot read this: {prediction.message}"
                    raise ErrorAtPath(reason, prediction.path)
                if prediction.kind in _WARNINGS:
                    message = _WARNINGS[prediction.kind].format(self.version)
                    yield Finding("older-reader", prediction.path, message, prediction.count)

    def _as_string(self, node: dict[str, Any]) -> Iterator[Edit]:
        text = node.get("text", "")
        for key, value in node.items():
            if not (isinstance(value, str) if key == "text" else value is None):
                reason = f"HELM {self.version} holds only plain text here, not {describe(value)}"
                raise CompatError(f"{reason}; choose a later release", keys=(key,))
        yield Replace((), text, "written as a plain string")


def _adding(cls: type, values: dict[str, Any]) -> Step:
    def edits(node: dict[str, Any]) -> list[Add]:
        return [Add((key,), value) for key, value in values.items() if key not in node]

    return Step("required-keys", cls, edits)
