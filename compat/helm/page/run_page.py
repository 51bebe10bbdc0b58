"""Shows data, the fields of subclasses, and args on the run page that HELM ships."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

from compat.errors import CompatError
from compat.helm.objects.subclasses import added_fields, parts_of
from compat.helm.page.values import listed
from compat.helm.running.runners import spell_args_as_text
from compat.paths import flatten, json_path
from compat.values import unique_keys

_TOOLTIPS = {
    "args": "The settings of the adapter, as JSON.",
    "behaves_like": "The built-in method that the custom adapter is scored and shown as.",
}


def list_data_as_annotations(read_state: Any) -> Any:
    @wraps(read_state)
    def read_state_for_display(scenario_state_path: str) -> Any:
        with _naming(scenario_state_path):
            scenario_state = read_state(scenario_state_path)
        panels = {instance: _panels(instance) for instance in scenario_state.instances}
        if not any(panels.values()):
            return scenario_state
        states = [_annotated(each, panels[each.instance]) for each in scenario_state.request_states]
        return replace(scenario_state, request_states=states)

    return read_state_for_display


def _panels(instance: Any) -> dict[str, dict[str, str]]:
    contents = {
        "instance data": flatten(instance.data),
        "instance extra_data": flatten(instance.extra_data),
        "instance fields": _subclass_fields(instance),
    }
    return {title: listed(values) for title, values in contents.items() if values}


def _subclass_fields(instance: Any) -> dict[str, Any]:
    """The fields that subclasses add, each at its path in the instance."""
    paths = {}
    for keys, part in parts_of(instance):
        # A perturbed instance repeats its original input here.
        if not (instance.perturbation and keys[:1] == ("contrast_inputs",)):
            place = json_path(keys).removeprefix("$").removeprefix(".")
            for path, leaf in flatten(added_fields(part)).items():
                paths[f"{place}.{path}" if place else path] = leaf
    return paths


def _annotated(state: Any, panels: dict[str, dict[str, str]]) -> Any:
    if not panels:
        return state
    own, added = state.annotations or {}, {}
    for title, pairs in panels.items():
        while title in own:  # An adapter's or annotator's annotation keeps its name.
            title += " (from the scenario)"
        added[title] = pairs
    return replace(state, annotations=added | own)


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
    """The page reads run_spec.json directly, so a file that has args as an object is rewritten."""
    from helm.common.hierarchical_logger import hlog

    from compat.storage import atomic_write

    raw = json.loads(Path(spec_file).read_bytes(), object_pairs_hook=unique_keys)
    if isinstance(raw["adapter_spec"]["args"], dict):
        hlog(
            f"Rewriting args as JSON text in {spec_file}, since an object would blank the run page"
        )
        spell_args_as_text(raw)
        with atomic_write(spec_file) as stream:
            stream.write(json.dumps(raw, indent=2).encode())


@contextmanager
def _naming(file: str) -> Iterator[None]:
    """Find our own error inside cattrs' nested exception groups, and raise it with the file."""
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
