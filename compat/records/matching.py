"""Which instance each entry of ``per_instance_stats.json`` belongs to.

A score goes to an instance only where the files show that it is that instance's.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from compat.errors import describe
from compat.records.identity import InstanceIndex, ShortKey, Splits

# HELM computes these for each request, and not for each instance.
_TOKEN_COST = "estimated_num_tokens_cost"
_OLD_TOKEN_STATS = {_TOKEN_COST, "num_completions", "max_num_output_tokens"}


@dataclass(slots=True)
class StatsEntry:
    """What matching needs to know of an entry. ``names`` are those of its stats."""

    key: ShortKey
    names: tuple[str, ...]
    splits: Splits


class Matching:
    """``owned[n]`` lists the entries of the instance numbered ``n``, in the order of the file."""

    def __init__(self, instances: InstanceIndex, entries: Sequence[StatsEntry]) -> None:
        self._instances, self._entries = instances, entries
        self.owned: list[list[int]] = [[] for _ in instances.keys]
        # Stats that an instance's entries hold and that it must not be given.
        self.withheld: dict[int, set[str]] = {}
        self.warnings: list[str] = []
        old_token_entries = self._place_old_token_stats()
        # The keys of the entries that belong to no instance.
        self.unmatched: list[ShortKey] = []
        shared: dict[ShortKey, list[int]] = defaultdict(list)
        for index, entry in enumerate(entries):
            if index in old_token_entries:
                continue
            if (number := instances.latest.get(entry.key)) is None:
                self.unmatched.append(entry.key)
            elif instances.occurrences[number]:
                shared[entry.key].append(index)
            else:
                self.owned[number].append(index)
        if self.unmatched and not instances.is_cut_off and not self._accept_unmatched():
            self.owned = [[] for _ in instances.keys]
            return
        if shared:
            self._place_shared(shared)
        if shared or old_token_entries:
            for indexes in self.owned:
                indexes.sort()
        if not instances.is_complete:
            self._withhold_repeated_stats()

    def _accept_unmatched(self) -> bool:
        """Warn of entries without an instance, and say whether the others can be trusted."""
        asked = {key[0] for key in self._instances.keys}
        scored = {entry.key[0] for entry in self._entries}
        found = (
            f"{len(self.unmatched):,} of its {len(self._entries):,} entries match no instance, "
            f"trial and perturbation of the run (the first has the id "
            f"{describe(self.unmatched[0][0])})"
        )
        # Most scenarios count their ids from id0, so a few of another run's match by chance.
        if asked - scored and 2 * len(scored - asked) > len(scored):
            self.warnings.append(f"{found}; it seems to be another run's, so no score is used")
            return False
        self.warnings.append(f"{found}; they are left out. Check that the file is this run's")
        return True

    def _place_old_token_stats(self) -> set[int]:
        """Deal with the token stats of HELM 0.1.0, and give the indexes of their entries.

        It filed the stats of the nth request under the id of the nth instance, always as
        unperturbed and of trial 0.
        """
        instances, entries = self._instances, self._entries
        indexes = [
            index
            for index, entry in enumerate(entries)
            if entry.names and _OLD_TOKEN_STATS.issuperset(entry.names)
        ]
        keys = [entries[index].key for index in indexes]
        if not keys or any(key[1:] != (0, 0) for key in keys):
            return set()
        requests = [instances.keys[number] for number in instances.owners]
        ids = [key[0] for key in instances.keys if key[1] == 0]
        is_old = [key[0] for key in keys] == ids
        hides_requests = instances.hides_requests
        if not hides_requests and Counter(keys) >= Counter(requests):
            return set()
        if is_old and not hides_requests and instances.is_complete:
            for index, number in zip(indexes, instances.owners, strict=False):
                self.owned[number].append(index)
        elif (
            (is_old and hides_requests)
            or len(requests) > len(instances.keys)
            or any(key[1:] != (0, 0) for key in requests)
        ):
            self.warnings.append(
                f"{_TOKEN_COST} and the other token stats are left out: HELM 0.1.0 filed them "
                "without their trial and perturbation, and the run's files do not show whose "
                "they are"
            )
        else:
            return set()
        return set(indexes)

    def _place_shared(self, shared: dict[ShortKey, list[int]]) -> None:
        instances = self._instances
        requests: dict[ShortKey, list[int]] = {key: [] for key in shared}
        for number in instances.owners:
            requests.get(instances.keys[number], []).append(number)
        unsettled = []
        for key, indexes in shared.items():
            owners = self._owners_by_order(indexes, requests[key])
            if len(owners) < len(indexes):
                owners = self._owners_by_split(indexes, requests[key]) | owners
            doubtful = {
                name for index in indexes if index not in owners for name in self._names(index)
            }
            for index, number in owners.items():
                self.owned[number].append(index)
                self.withheld[number] = doubtful
            if doubtful:
                unsettled.append(key[0])
        if unsettled:
            self.warnings.append(
                f"several instances share an id ({_listed(unsettled)}), and the order of the "
                "entries does not show which of them some stats belong to, so none gets those"
            )

    def _owners_by_order(self, indexes: list[int], requests: list[int]) -> dict[int, int]:
        """Each metric goes through the instances in order, so the nth score is the nth's."""
        numbers = list(dict.fromkeys(requests))
        by_name: dict[str, list[int]] = defaultdict(list)
        for index in indexes:
            for name in dict.fromkeys(self._names(index)):
                by_name[name].append(index)
        owners: dict[int, int] = {}
        for having in by_name.values():
            is_per_request = (
                self._instances.method == "language_modeling"
                or _TOKEN_COST in self._names(having[0])
            )
            if is_per_request and len(having) == len(requests):
                order = requests
            elif len(having) == len(numbers) or len(requests) == len(numbers):
                # Several metrics may give a stat of one name, each for every instance.
                order = numbers * (len(having) // len(numbers))
            else:
                continue
            if len(order) == len(having):
                for index, number in zip(having, order, strict=True):
                    if owners.setdefault(index, number) != number or self._clash(index, number):
                        return {}
        return owners

    def _clash(self, index: int, number: int) -> bool:
        """Whether the entry names another split or sub-split than the instance has."""
        pairs = zip(self._entries[index].splits, self._instances.splits[number], strict=True)
        return any(isinstance(a, str) and isinstance(b, str) and a != b for a, b in pairs)

    def _owners_by_split(self, indexes: list[int], requests: list[int]) -> dict[int, int]:
        """Scenarios most often repeat an id in another split or sub-split, which a stat names."""
        numbers: dict[Splits, set[int]] = defaultdict(set)
        for number in requests:
            numbers[self._instances.splits[number]].add(number)
        if any(split is None for split, _ in numbers):
            return {}
        entries = {index: self._entries[index] for index in indexes}
        counts = Counter((entry.splits, entry.names) for entry in entries.values())
        return {
            index: min(numbers[entry.splits])
            for index, entry in entries.items()
            if len(numbers[entry.splits]) == counts[entry.splits, entry.names] == 1
        }

    def _withhold_repeated_stats(self) -> None:
        ids = []
        for number, indexes in enumerate(self.owned):
            counts = Counter(name for index in indexes for name in set(self._names(index)))
            if repeated := {name for name, count in counts.items() if count > 1}:
                self.withheld[number] = repeated | self.withheld.get(number, set())
                ids.append(self._instances.keys[number][0])
        if ids:
            self.warnings.append(
                f"some stats appear more than once for one id ({_listed(ids)}), and are left out: "
                "only a whole scenario_state.json shows whether several instances share that id"
            )

    def _names(self, index: int) -> tuple[str, ...]:
        return self._entries[index].names


def _listed(ids: list[str]) -> str:
    first, *others = dict.fromkeys(ids)
    return describe(first) + (f" and {len(others):,} more" if others else "")
