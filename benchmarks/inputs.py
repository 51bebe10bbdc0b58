"""Large run files for the benchmarks: records of the corpus, filled with seeded random values."""

import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

CORPUS = Path(__file__).resolve().parent.parent / "fixtures" / "legacy"
WORDS = [f" {''.join(random.Random(n).choices('etaoinshrdlu', k=2 + n % 7))}" for n in range(20000)]


def write_state(path: Path, megabytes: int, release: str, tokens: int = 300) -> None:
    """A scenario_state.json with ``tokens`` in each completion, as ``release`` writes it."""
    state = _sample(release, "scenario_state.json")
    record = state["request_states"][0]
    completion = record["result"]["completions"][0]
    has_top_logprobs = "top_logprobs" in completion["tokens"][0]
    rng = random.Random(0)

    def token() -> dict[str, Any]:
        text, logprob = rng.choice(WORDS), -5 * rng.random()
        top = {"top_logprobs": {text: logprob}} if has_top_logprobs else {}
        return {"text": text, "logprob": logprob, **top}

    def next_record(index: int) -> Any:
        record["instance"]["id"] = f"id{index}"
        record["request"]["prompt"] = "".join(rng.choices(WORDS, k=300))
        completion["tokens"] = [token() for _ in range(tokens)]
        completion["text"] = "".join(piece["text"] for piece in completion["tokens"])
        return record

    before, after = json.dumps(state | {"request_states": ["?"]}, indent=2).split('\n    "?"')
    _write(path, megabytes, before, next_record, "\n    ", after)


def write_stats(path: Path, megabytes: int, release: str) -> None:
    record = max(_sample(release, "per_instance_stats.json"), key=lambda entry: len(entry["stats"]))
    assert len(record["stats"]) > 20, "HELM's basic metrics give an instance some 25 stats"
    rng = random.Random(0)

    def next_record(index: int) -> Any:
        record["instance_id"] = f"id{index}"
        for stat in record["stats"]:
            # As in real files, most stats are counts or hits and some are measurements.
            value = rng.random() if rng.random() < 0.25 else float(rng.randrange(300))
            stat.update(sum=value, sum_squared=value**2, min=value, max=value, mean=value)
        return record

    _write(path, megabytes, "[", next_record, "\n  ", "\n]")


def _sample(release: str, name: str) -> Any:
    return json.loads(min((CORPUS / release).glob(f"runs/*/qa/{name}")).read_bytes())


def _write(
    path: Path, megabytes: int, before: str, record: Callable[[int], Any], line: str, after: str
) -> None:
    with path.open("w") as file:
        size = index = 0
        while size < megabytes * 10**6:
            text = json.dumps(record(index), indent=2).replace("\n", line)
            size += file.write(("," if index else before) + line + text)
            index += 1
        file.write(after)
