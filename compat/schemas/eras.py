"""Which releases can have written a file, judged by the keys that it has and lacks."""

from collections.abc import Iterator
from dataclasses import dataclass

from compat.migrations.history import FIRST_WRITTEN, LAST_WRITTEN, RELEASES
from compat.model.shapes import field_rules
from compat.schemas.objects import ObjectsAtPath

_TIMELINE = ("before 0.1.0", *RELEASES)
_NEWEST = len(RELEASES)


@dataclass(frozen=True)
class Era:
    """Evidence as positions in the list of releases. Combine two pieces with ``&``."""

    earliest: int = 0
    # Migration adds new keys and keeps old ones, so a new key outranks these.
    latest: frozenset[int] = frozenset()

    def __and__(self, other: "Era") -> "Era":
        return Era(max(self.earliest, other.earliest), self.latest | other.latest)

    def __str__(self) -> str:
        last = min((each for each in self.latest if each >= self.earliest), default=_NEWEST)
        first = min(max(self.earliest, 1), last)
        return _TIMELINE[first] if first == last else f"{_TIMELINE[first]}-{_TIMELINE[last]}"


def up_to(release: str) -> Era:
    return Era(latest=frozenset({_TIMELINE.index(release)}))


UNRELEASED = up_to(_TIMELINE[0])


def evidence(found: ObjectsAtPath) -> Iterator[Era]:
    if found.strings:
        yield up_to("0.1.0")
    for key, release in FIRST_WRITTEN.get(found.cls, {}).items():
        position = _TIMELINE.index(release)
        if found.key_counts[key]:
            yield Era(position)
        # A text of None is left out in any release.
        elif found.objects and not field_rules(found.cls)[key].optional and key != "text":
            yield up_to(_TIMELINE[position - 1])
    for key, release in LAST_WRITTEN.get(found.cls, {}).items():
        if found.key_counts[key]:
            yield up_to(release)
        elif found.objects:
            yield Era(_TIMELINE.index(release) + 1)
