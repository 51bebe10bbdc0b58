"""The steps that the JSON of one file goes through, in their order."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from compat.codec import require_index_shape
from compat.convert import fast
from compat.convert.rules import upgrade
from compat.errors import CompatError
from compat.migrate.options import Options
from compat.model import MediaObject, RequestState
from compat.model.findings import Finding, Findings
from compat.steps.builtin import STEPS
from compat.steps.class_names import CLASS_NAME_STEPS
from compat.steps.downgrade import Downgrade
from compat.steps.drop import Dropper
from compat.steps.engine import Migrator, Note, Step
from compat.steps.fork_run import StepRun
from compat.steps.lift import Layout, lift_step
from compat.steps.losses import AccountEntry
from compat.storage.file_names import current_name, is_leaderboard_file
from compat.storage.json_stream import Part, stored_parts
from compat.storage.locations import has_listings
from compat.storage.urls import is_url
from compat.values import identical


class Pipeline:
    """Takes the parts of a file through its steps, and keeps the account.

    The order is: a fork's inverses; HELM's steps; the optional ones; ``--drop``; and then either
    a fork's steps or those down to an older HELM version. ``source`` is where the file is stored,
    and ``read_from`` its local copy, if it has one.
    """

    def __init__(
        self,
        options: Options,
        source: str,
        hint: Any,
        *,
        read_from: str | None = None,
        layout: Layout | None = None,
        new_names: Mapping[str, str] | None = None,
    ) -> None:
        # Gives a pipeline like this one, with an account of its own.
        self.afresh = partial(
            Pipeline, options, source, hint, read_from=read_from, layout=layout, new_names=new_names
        )
        self.hint, self.location, self._file = hint, read_from or source, current_name(source)
        # HELM's index files have never changed their shape, and a fork's steps are about runs.
        self.takes_steps = hint is not None and not is_leaderboard_file(source)
        self.options = options = options if self.takes_steps else Options(drops=options.drops)
        steps = options.steps
        self._fork = StepRun(steps, self._file, fast.validator) if steps else None
        self._forward = None if options.to else self._fork
        self._back = self._fork if options.to else None

        downgrade = Downgrade(options.to) if options.to else None
        self._downgrade = downgrade if downgrade and downgrade.knows(self._file) else None
        self._up = Migrator(self._downgrade.steps_up(STEPS) if self._downgrade else STEPS)
        self._down = Migrator(self._downgrade.steps_down() if self._downgrade else ())
        self._reader_notes = Findings()

        optional = list(CLASS_NAME_STEPS) if options.update_class_names else []
        if layout:
            if steps and self._forward and steps.base == "0.1.0":
                raise CompatError("data cannot be lifted in the shape of 0.1.0, the steps' base")
            optional.append(lift_step(layout, self._instances))
        self._optional = Migrator(optional, new_places=steps.new_places if steps else ())
        self._media = Migrator(
            [] if has_listings(source) else [Step("media", MediaObject, _missing_media)]
        )
        self.dropper = self._dropper(new_names) if options.drops else None

    def __call__(self, part: Part) -> Any:
        """The part's new JSON, or the very same object if it needs no step."""
        with part.locating():
            if not self.takes_steps:
                fast.validator(part.hint)(part.value)
                require_index_shape(part)
                return self._without_drops(part.value, part)
            value = self._migrated(part)
        if self._downgrade:
            for note in self._downgrade.notes_on(self._file, value, part.keys):
                self._reader_notes.add(note)
        # A later step may have undone an earlier one.
        is_mixed = self._fork or self._downgrade or self.dropper
        return part.value if is_mixed and identical(value, part.value) else value

    def changes(self) -> list[Finding]:
        return self._findings(notes=False) + (self.dropper.findings() if self.dropper else [])

    def notes(self) -> list[Finding]:
        return [*self._findings(notes=True), *self._reader_notes.total()]

    def account(self) -> tuple[AccountEntry, ...]:
        """What a fork's steps did to the file's values."""
        return tuple(self._fork.account()) if self._fork else ()

    def forget(self) -> None:
        self._reader_notes = Findings()
        for stage in (*self._stages, self.dropper):
            if stage:
                stage.forget()

    @property
    def _stages(self) -> list[Migrator | StepRun]:
        stages = (self._fork, self._up, self._optional, self._media, self._down)
        return [stage for stage in stages if stage]

    def _findings(self, *, notes: bool) -> list[Finding]:
        return [finding for stage in self._stages for finding in stage.findings(notes=notes)]

    def _migrated(self, part: Part) -> Any:
        value, hint, keys = part.value, part.hint, part.keys
        if self._back:
            value = self._back(value, hint, keys)
        value = (self._forward.upgrade if self._forward else self._up)(value, hint, keys)
        # A fork's snapshot knows better than the model, but the optional steps need the model.
        if not (self._forward and self._forward.has_snapshot) or self._optional.steps:
            current = self._validated(value, hint)
            if (extended := self._optional(current, hint, keys)) is not current:
                value = extended
        value = self._media(self._without_drops(value, part), hint, keys)
        if self._forward:
            # A step may bring a dropped key back, or have moved it in an earlier migration.
            value = self._without_drops(self._forward(value, hint, keys), part)
        return self._down(value, hint, keys)

    def _validated(self, value: Any, hint: Any) -> Any:
        """Refuse a broken part, and give it in the shape that the optional steps trust."""
        value = upgrade(value, hint) if self._downgrade else value
        if self._forward:
            self._forward.validate(value, hint)
        else:
            fast.validator(hint)(value)
        return value

    def _dropper(self, new_names: Mapping[str, str] | None) -> Dropper:
        drops, steps = self.options.drops, self.options.steps
        if not steps:
            return Dropper(drops, new_names=new_names)
        moved = [
            copy._replace(cls=cls, keys=keys)
            for field in drops
            for copy in field.with_copies()
            for cls, keys in steps.paths_after_steps(copy.cls, copy.keys)
        ]
        return Dropper(moved, steps.new_places, new_names)

    def _instances(self) -> Iterator[dict[str, Any]]:
        """Read the file once more, for the originals of perturbed instances."""
        # These inverses are kept out of the account.
        back = self.options.steps if self._back else None
        for part in stored_parts(self.location, self.hint):
            if part.start is None:
                continue
            with part.locating():
                value = part.value
                if back:
                    value = back.through(back.own_migrators, value, part.hint, part.keys)
                items = self._validated(upgrade(value, part.hint), part.hint)
            is_of_states = part.hint == list[RequestState]
            yield from (item["instance"] if is_of_states else item for item in items)

    def _without_drops(self, value: Any, part: Part) -> Any:
        return self.dropper(value, part.hint, part.keys) if self.dropper else value


def _missing_media(media: dict[str, Any]) -> Iterator[Note]:
    """A web server lists no files, and nothing is fetched because a file names it."""
    if isinstance(location := media.get("location"), str) and not is_url(location):
        yield Note(
            ("location",),
            "the copy lacks this media file, since a web server does not list its folders; "
            "download it yourself, or migrate from the bucket",
        )
