"""A run's name is its folder, so two different runs must not share one."""

import json
from functools import wraps
from pathlib import Path
from typing import Any

from compat.errors import CompatError
from compat.labels.variants import Variant
from compat.values import exact_text, parse_args_text

_ADVICE = "put what differs in RunSpec.name"


def refuse_shared(run_specs: list[Any]) -> None:
    """Refuse runs that are about to be written to one folder."""
    first_of_name: dict[str, Any] = {}
    for run_spec in run_specs:
        first = first_of_name.setdefault(run_spec.name, run_spec)
        one, other = Variant.of(first), Variant.of(run_spec)
        if one != other or (one.is_extended and first != run_spec):
            difference = (
                f"one has {one}, the other {other}" if one != other else "their specs differ"
            )
            raise CompatError(
                f"two runs named {run_spec.name!r} would overwrite each other: {difference}; "
                + _ADVICE
            )


def refuse_overwriting(run_spec: Any, run_path: str) -> None:
    """Refuse to replace, or to skip as completed, an earlier run with another method or args."""
    file = Path(run_path, "run_spec.json")
    try:
        spec = json.loads(file.read_bytes())["adapter_spec"]
        args = spec.get("args")
        args = parse_args_text(args) if isinstance(args, str) else args
        earlier = Variant(spec["method"], exact_text(args))
    except (OSError, ValueError, KeyError):
        return  # No run, or the remains of an interrupted one, which HELM starts again.
    if _clash(earlier, Variant.of(run_spec)):
        raise CompatError(
            f"holds a run with {earlier}, which one with {Variant.of(run_spec)} would overwrite; "
            f"{_ADVICE}, use another --suite, or delete that folder",
            file=run_path,
        )


def refuse_across_suites(read_runs: Any) -> Any:
    @wraps(read_runs)
    def read_distinct_runs(summarizer: Any) -> None:
        read_runs(summarizer)
        first_of_name: dict[str, Any] = {}
        for run in summarizer.runs:
            first = first_of_name.setdefault(run.run_spec.name, run)
            if _clash(Variant.of(first.run_spec), Variant.of(run.run_spec)):
                raise CompatError(
                    f"has the same run name as {first.run_path} but another method or args, and "
                    f"the web page finds runs by name; {_ADVICE}, or summarize them apart",
                    file=run.run_path,
                )

    return read_distinct_runs


def _clash(one: Variant, other: Variant) -> bool:
    """Replacing one ordinary run with a later one is HELM's own behaviour, and stays."""
    return one != other and (one.is_extended or other.is_extended)
