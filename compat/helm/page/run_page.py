"""Gets data and args onto the run page of the frontend that HELM ships."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

from compat.helm.running.runners import spell_args_as_text
from compat.model.errors import CompatError
from compat.model.paths import flatten
from compat.model.values import unique_keys

_TOOLTIPS = {
    "args": "The settings of the adapter, as JSON.",
    "behaves_like": "The built-in method that the custom adapter is scored and shown as.",
}


def list_data_as_annotations(read_state: Any) -> Any:
    @wraps(read_state)
    def read_state_for_display(scenario_state_path: str) -> Any:
        with _naming(scenario_state_path):
            scenario_state = read_state(scenario_state_path)
        if not any(state.instance.data for state in scenario_state.request_states):
            return scenario_state
        states = [_annotated(state) for state in scenario_state.request_states]
        return replace(scenario_state, request_states=states)

    return read_state_for_display


def _annotated(state: Any) -> Any:
    if not state.instance.data:
        return state
    fields = {"data": state.instance.data, "extra_data": state.instance.extra_data}
    lists = {f"instance {name}": _pairs(value) for name, value in fields.items() if value}
    return replace(state, annotations=lists | (state.annotations or {}))


def _pairs(data: dict[str, Any]) -> dict[str, str]:
    # JavaScript would round large integers, and takes an object with a "constructor" for a leaf.
    return {
        '["constructor"]' if path == "constructor" else path: (
            leaf if isinstance(leaf, str) else json.dumps(leaf)
        )
        for path, leaf in flatten(data).items()
    }


def read_run_for_page(read_run: Any) -> Any:
    @wraps(read_run)
    def read_and_respell(summarizer: Any, run_path: str) -> Any:
        spec_file = os.path.join(run_path, "run_spec.json")
        with _naming(spec_file):
            run = read_run(summarizer, run_path)
            if run.run_spec.adapter_spec.args is not None:
                _respell_args(spec_file)
        return run

    return read_and_respell


def _respell_args(spec_file: str) -> None:
    """The page reads run_spec.json itself, so a run from another writer is changed in place."""
    from helm.common.hierarchical_logger import hlog

    from compat.files import atomic_write

    raw = json.loads(Path(spec_file).read_bytes(), object_pairs_hook=unique_keys)
    if isinstance(raw["adapter_spec"]["args"], dict):
        hlog(f"Spelling args as JSON text in {spec_file}, which the run page needs")
        spell_args_as_text(raw)
        with atomic_write(spec_file) as stream:
            stream.write(json.dumps(raw, indent=2).encode())


@contextmanager
def _naming(file: str) -> Iterator[None]:
    """Lift our refusal of a value out of cattrs' nested exception groups, and name its file."""
    try:
        yield
    except Exception as error:
        refusal = next(_refusals(error), None)
        if refusal is None:
            raise
        raise CompatError(
            f"{refusal} (`helm-compat check` gives the full path)", file=file
        ) from None


def _refusals(error: BaseException) -> Iterator[CompatError]:
    if isinstance(error, CompatError):
        yield error
    for inner in getattr(error, "exceptions", ()):
        yield from _refusals(inner)


def describe_new_fields(get_fields: Any) -> Any:
    @wraps(get_fields)
    def get_adapter_fields() -> Any:
        from helm.benchmark.presentation.schema import Field

        return get_fields() + [Field(name, description=text) for name, text in _TOOLTIPS.items()]

    return get_adapter_fields
