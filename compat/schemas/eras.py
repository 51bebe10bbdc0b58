"""Which releases can have written a file, judged by the keys that it has and lacks."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, reduce

from compat.schemas.objects import Gathered, ObjectsAtPath
from compat.schemas.releases import UNDECLARED_FILES, former_names, newest, releases

_UNRELEASED = "before 0.1.0"
# The keys of scenario.json that its class does not declare, and the releases that write them.
_UNDECLARED_SCENARIO_KEYS = {
    "definition_path": list(releases()),
    "instances": ["0.1.0"],
    "scenario_spec": ["0.1.0"],
}
_TIMELINE = (_UNRELEASED, *releases())
_NEWEST = len(_TIMELINE) - 1


@dataclass(frozen=True)
class Era:
    """Evidence as positions in the list of releases. Combine two pieces with ``&``."""

    earliest: int = 0
    # Upper bounds. One before `earliest` is ignored, since a migrated file keeps its old keys.
    latest: frozenset[int] = frozenset()

    def __and__(self, other: "Era") -> "Era":
        return Era(max(self.earliest, other.earliest), self.latest | other.latest)

    def __str__(self) -> str:
        last = min(
            (position for position in self.latest if position >= self.earliest), default=_NEWEST
        )
        first = min(max(self.earliest, 1), last)
        return _TIMELINE[first] if first == last else f"{_TIMELINE[first]}-{_TIMELINE[last]}"


def _between(first: str, last: str | None) -> Era:
    return Era(_TIMELINE.index(first), frozenset({_TIMELINE.index(last)} if last else ()))


UNRELEASED = _between(_UNRELEASED, _UNRELEASED)


def of_file_name(name: str) -> Era:
    """The releases that write a file of this name."""
    having = (version for version, snapshot in releases().items() if name in snapshot.files)
    first, last = UNDECLARED_FILES.get(name) or (next(having, _UNRELEASED), None)
    # What the first release writes may be older than it.
    return _between(_UNRELEASED if first == _TIMELINE[1] else first, last)


def of_folder(files: Iterable[tuple[str, Era]]) -> Era | None:
    """The era of a run, from the name and era of each of its files."""
    eras = dict(files)
    # Display files have the shape of whichever release summarized the run.
    own = [era for name, era in eras.items() if not name.startswith(("display_", "instances"))]
    return reduce(operator.and_, own or eras.values()) if eras else None


def evidence(found: Gathered) -> Iterator[Era]:
    """What values say of their era, once they are gathered by the newest release's snapshot."""
    if not isinstance(found, ObjectsAtPath):
        # The one type that has changed: inputs and outputs were strings.
        if found.declared.members[0].kind == "class" and isinstance(found.values[0], str):
            yield _between(_UNRELEASED, "0.1.0")
        return
    fields = newest().classes[found.class_name]
    for key, versions in _releases_by_key(found.class_name).items():
        first, last = _TIMELINE.index(versions[0]), _TIMELINE.index(versions[-1])
        if found.key_counts[key]:
            yield Era(first if first > 1 else 0, frozenset({last} - {_NEWEST}))
        elif last < _NEWEST:
            yield Era(last + 1)
        # HELM leaves out a None, and a text can be None in any release.
        elif first > 1 and not fields[key].type.is_nullable and key != "text":
            yield Era(latest=frozenset({first - 1}))


def added_keys(class_name: str) -> set[str]:
    """The keys that the class has gained since the first release."""
    history = _releases_by_key(class_name)
    return {key for key, versions in history.items() if versions[0] != _TIMELINE[1]}


@cache
def _releases_by_key(class_name: str) -> dict[str, list[str]]:
    history: dict[str, list[str]] = {}
    for version, snapshot in releases().items():
        for key in snapshot.classes.get(former_names(snapshot).get(class_name, ""), ()):
            history.setdefault(key, []).append(version)
    return history | (_UNDECLARED_SCENARIO_KEYS if class_name == "Scenario" else {})
