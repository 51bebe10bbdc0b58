"""What ``show`` lists of a run."""

import hashlib
from collections.abc import Iterator
from typing import Any

from compat.convert.fast import unstructure
from compat.model import Instance
from compat.model.paths import flatten
from compat.runs.folder import RunFolder


def spec_view(run: RunFolder) -> dict[str, Any]:
    adapter = run.spec.adapter_spec
    return {
        "name": run.spec.name,
        "fingerprint": run.fingerprint,
        "method": adapter.method,
        "args": adapter.args,
        "spec": unstructure(run.spec),
    }


def instance_views(run: RunFolder) -> Iterator[dict[str, Any]]:
    """Each instance once, however many requests and trials it has."""
    seen = set()
    for instance in _instances(run):
        key = hashlib.sha256(ascii(instance).encode()).digest()
        if key not in seen:
            seen.add(key)
            yield {
                "id": instance.id,
                "perturbation": unstructure(instance.perturbation),
                "data": flatten(instance.data),
                "extra_data": flatten(instance.extra_data),
            }


def _instances(run: RunFolder) -> Iterator[Instance]:
    # The state comes first, because stock helm-summarize leaves `data` out of instances.json.
    if "scenario_state.json" in run.files:
        yield from (record.request_state.instance for record in run.records(tokens=False))
    elif "instances.json" in run.files:
        yield from run.load("instances.json")
