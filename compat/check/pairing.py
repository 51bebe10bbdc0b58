"""What ``diff`` compares with what: the files of two trees, and the items of two lists."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple, TypeVar

from compat import model
from compat.errors import CompatError
from compat.progress import current_progress
from compat.runs.filters import RunFilter
from compat.runs.find import chosen_folders
from compat.runs.layout import Folder
from compat.runs.run import RunFolder
from compat.runs.walk import nothing_found
from compat.steps.engine import Json
from compat.storage.entries import Entry
from compat.storage.fetching import fetched_ahead
from compat.storage.scratch import Scratch
from compat.storage.urls import name_of
from compat.values import exact_text

T = TypeVar("T")


class Item(NamedTuple):
    position: int
    value: Any


# An item of A and its partner in B. A side that has none is None.
Pair = tuple[Item | None, Item | None]


class Identity(NamedTuple):
    """How to recognize an item in the other list."""

    # Items with equal details are partners.
    details: Callable[[Json], Hashable]
    # The item in words. Of the items left over, those with equal titles are partners too, so that
    # a changed detail shows as one difference.
    title: Callable[[Json], str]
    # Whether each item has a list of stats under the key `stats`.
    has_stats: bool = False


def or_none(read: Callable[[Json], T], item: Json) -> T | None:
    """The details or title of an item. None if a fork's steps have changed the keys for that."""
    with suppress(KeyError, TypeError, AttributeError):
        return read(item)
    return None


def _with_qualifiers(subject: str, perturbation: Json | None, **qualifiers: Any) -> str:
    words = [f"{name} {value}" for name, value in qualifiers.items() if value is not None]
    if perturbation:
        words.append(f"perturbation {perturbation['name']}.{perturbation['computed_on']}")
    return f"{subject} ({', '.join(words)})" if words else subject


def _stat_title(stat: Json) -> str:
    name = stat["name"]
    splits = {key: name.get(key) for key in ("split", "sub_split")}
    return _with_qualifiers(name["name"], name.get("perturbation"), **splits)


def _entry_title(entry: Json) -> str:
    subject = f"instance {entry['instance_id']}"
    return _with_qualifiers(subject, entry.get("perturbation"), trial=entry["train_trial_index"])


def _entry_details(entry: Json) -> Hashable:
    return _entry_title(entry), exact_text(entry.get("perturbation")), entry.get("reference_index")


def _stats_details(entry: Json) -> Hashable:
    # An instance has one entry for each of HELM's metric classes; their stats tell them apart.
    return _entry_details(entry), hash(frozenset(stat["name"]["name"] for stat in entry["stats"]))


def _instance_title(instance: Json, **qualifiers: Any) -> str:
    subject = f"instance {instance.get('id')}"
    return _with_qualifiers(subject, instance.get("perturbation"), **qualifiers)


def _instance_details(instance: Json) -> Hashable:
    # Some scenarios give one id to several questions.
    content = exact_text([instance["input"], instance.get("perturbation")])
    return _instance_title(instance), hash(content)


def _state_title(state: Json) -> str:
    return _instance_title(
        state["instance"],
        trial=state["train_trial_index"],
        reference=state.get("reference_index"),
        mode=state.get("request_mode"),
    )


def _state_details(state: Json) -> Hashable:
    return _state_title(state), _instance_details(state["instance"])


STAT = Identity(lambda stat: exact_text(stat["name"]), _stat_title)
_INSTANCE_STATS = Identity(_stats_details, _entry_title, has_stats=True)
_INSTANCE = Identity(_instance_details, _instance_title)
_DISPLAYED = Identity(_entry_details, _entry_title)

# By what a file holds, how the items of its long list are recognized.
IDENTITIES: dict[Any, Identity] = {
    list[model.Stat]: STAT,
    list[model.PerInstanceStats]: _INSTANCE_STATS,
    list[model.SlimPerInstanceStats]: _INSTANCE_STATS,
    list[model.DisplayPrediction]: _DISPLAYED,
    list[model.DisplayRequest]: _DISPLAYED,
    list[model.Instance]: _INSTANCE,
    model.Scenario: _INSTANCE,
    model.ScenarioState: Identity(_state_details, _state_title),
    list[model.RunSpec]: Identity(lambda spec: spec["name"], lambda spec: f"run {spec['name']}"),
    list[model.Run]: Identity(
        lambda run: run["run_path"], lambda run: f"run {run['run_spec']['name']}", has_stats=True
    ),
}


def item_pairs(a: Iterable[Json], b: Iterable[Json], identity: Identity | None) -> Iterator[Pair]:
    """Every item once, with its partner if it has one. Equal items are paired in their order."""
    keys = (identity.details, identity.title) if identity else ()
    return _by_keys(a, b, *(partial(or_none, key) for key in keys))


def _by_keys(
    a: Iterable[Any], b: Iterable[Any], *keys: Callable[[Any], Hashable]
) -> Iterator[Pair]:
    """Pair the items that share the first key, then of the rest those that share the next.

    Without a key, they are paired by position.
    """
    pairs: Iterator[Pair] = zip_longest(*(map(Item._make, enumerate(side)) for side in (a, b)))
    for key_of in keys:
        pairing = _Pairing(key_of)
        yield from pairing.partners(pairs)
        pairs = pairing.left_over()
    yield from pairs


class _Pairing:
    """An item waits for its partner in a ``Scratch``, because a list can be gigabytes long."""

    def __init__(self, key_of: Callable[[Any], Hashable]) -> None:
        self._key_of = key_of
        self._items = Scratch()
        # For each side and key, the numbers of the waiting items.
        self._waiting: tuple[dict[Hashable, list[int]], ...] = ({}, {})

    def partners(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        for pair in pairs:
            keys = [self._key_of(item.value) if item else None for item in pair]
            is_next = all(pair) and not any(keys[0] in side for side in self._waiting)
            if is_next and keys[0] == keys[1]:
                yield pair
                continue
            for side, (item, key) in enumerate(zip(pair, keys, strict=True)):
                if item and key in self._waiting[1 - side]:
                    partner = self._take(1 - side, key)
                    yield (partner, item) if side else (item, partner)
                elif item:
                    self._waiting[side].setdefault(key, []).append(self._items.append(tuple(item)))

    def left_over(self) -> Iterator[Pair]:
        for side, waiting in enumerate(self._waiting):
            for number in sorted(number for numbers in waiting.values() for number in numbers):
                item = Item(*self._items[number])
                yield (None, item) if side else (item, None)

    def _take(self, side: int, key: Hashable) -> Item:
        numbers = self._waiting[side][key]
        if len(numbers) == 1:
            del self._waiting[side][key]
        return Item(*self._items[numbers.pop(0)])


# The names of the folders from the root of a tree down to one of them.
_Place = tuple[str, ...]


class FilePair(NamedTuple):
    """Two files, each with its name below its root. A side without the file has None."""

    name: str
    a: Entry | None
    b: Entry | None
    name_in_b: str


class _Tree:
    """The run ``files`` of each folder under a root, and the ``runs`` with their names."""

    def __init__(self, root: str, wanted: RunFilter) -> None:
        self.files: dict[_Place, dict[str, Entry]] = {}
        self.runs: list[tuple[_Place, str]] = []
        for folder in fetched_ahead(chosen_folders(root, wanted), _spec_file):
            if files := folder.run_files():
                self.files[folder.names] = files
                current_progress().found(len(files))
                if folder.is_run:
                    self.runs.append((folder.names, _run_name(folder)))
        if not self.files and not wanted:
            raise nothing_found(root)


def _spec_file(folder: Folder) -> list[Entry]:
    return RunFolder(folder).remote_files(["run_spec.json"]) if folder.is_run else []


def _run_name(folder: Folder) -> str:
    try:
        return RunFolder(folder).spec.name
    except CompatError:
        # The comparison of the spec itself says what is wrong with it.
        return name_of(folder.location)


def file_pairs(a: str, b: str, wanted: RunFilter) -> list[FilePair]:
    """Runs are partners by their names, and other folders by the runs in them or by their paths."""
    left, right = _Tree(a, wanted), _Tree(b, wanted)
    if not left.files and not right.files:
        raise CompatError(f"no matching run found: none has {wanted}", file=f"{a}, {b}")
    pairs = []
    for places in _folder_pairs(left, right):
        old, new = (
            {} if place is None else tree.files[place]
            for tree, place in zip((left, right), places, strict=True)
        )
        for name in old | new:
            in_a, in_b = ("/".join((*(place or ()), name)) for place in places)
            shown = in_a if name in old else in_b
            pairs.append(FilePair(shown, old.get(name), new.get(name), in_b))
    return sorted(pairs, key=lambda pair: pair.name)


def _folder_pairs(left: _Tree, right: _Tree) -> Iterator[tuple[_Place | None, _Place | None]]:
    suites: dict[_Place, _Place] = {}
    # Match by path and name, then by suite and name, then by name, and last by path.
    for pair in _by_keys(
        left.runs,
        right.runs,
        tuple,
        lambda run: (run[0][-2:-1], run[1]),
        lambda run: run[1],
        lambda run: run[0],
    ):
        old, new = (item.value[0] if item else None for item in pair)
        if old and new:
            suites.setdefault(old[:-1], new[:-1])
        yield old, new

    # Another folder is matched by its path, or else by where the runs of its suite have gone.
    olds, news = (tree.files.keys() - dict(tree.runs).keys() for tree in (left, right))
    unpaired = news - olds
    for old in sorted(olds):
        moved = (
            (*suites[old[:depth]], *old[depth:])
            for depth in range(len(old), -1, -1)
            if old[:depth] in suites
        )
        new = old if old in news else next((place for place in moved if place in unpaired), None)
        unpaired -= {new}
        yield old, new
    for new in unpaired:
        yield None, new
