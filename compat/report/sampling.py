"""Which instances a page holds when the runs have too many."""

import hashlib
from collections.abc import Hashable, Sequence

from compat.report.reading import ReadRun
from compat.report.records import long_texts

SEED = 0


def held_instances(runs: Sequence[ReadRun], most: int, most_text: int) -> list[list[int]]:
    """For each run, the places in its ``instances`` of those that fit the two limits.

    Questions are drawn in an order that the seed, their task and their id decide. A question
    comes with its trials and perturbed copies in every run, so that runs can still be compared.
    """
    everything = [list(range(len(run.instances))) for run in runs]
    if sum(map(len, everything)) <= most and sum(run.text_size for run in runs) <= most_text:
        return everything

    questions: dict[Hashable, list[tuple[int, int, dict[int, int]]]] = {}
    for run in runs:
        for place, (instance, record) in enumerate(zip(run.instances, run.records(), strict=True)):
            sizes = {hash(text): len(text) for text in long_texts(record)}
            questions.setdefault(instance.cluster(run.task), []).append((run.number, place, sizes))
    held: list[list[int]] = [[] for _ in runs]
    count, size, seen = 0, 0, set[int]()
    for question in sorted(questions, key=_draw):
        rows = questions[question]
        # The page stores a text once, however many instances have it.
        new = {text: n for _, _, sizes in rows for text, n in sizes.items() if text not in seen}
        count, size = count + len(rows), size + sum(new.values())
        if count > most or size > most_text:
            break
        seen.update(new)
        for number, place, _ in rows:
            held[number].append(place)
    return list(map(sorted, held))


def _draw(question: Hashable) -> bytes:
    return hashlib.sha256(ascii((SEED, question)).encode()).digest()
