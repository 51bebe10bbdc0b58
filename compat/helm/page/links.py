"""Gives a labelled row the links and the tooltip that HELM's page finds by a model's name."""

import json
import os
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

_LABELS = "_helm_compat_row_labels"


def link_rows(summarizer: Any, table: Any, runs: list[Any]) -> None:
    """Name its runs in each score, and note each row's model for ``describe_labelled_rows``."""
    from helm.benchmark.presentation.summarize import get_model_metadata_for_adapter_spec

    spec_of = {run.run_spec.name: run.run_spec.adapter_spec for run in runs}
    for row in table.rows:
        names = list(dict.fromkeys(name for cell in row for name in cell.run_spec_names or ()))
        if not names:
            continue
        row[1:] = [
            cell
            if cell.run_spec_names or cell.value is None
            else replace(cell, run_spec_names=names)
            for cell in row[1:]
        ]
        model = get_model_metadata_for_adapter_spec(spec_of[names[0]]).name
        vars(summarizer).setdefault(_LABELS, {})[row[0].value] = model


def describe_labelled_rows(write_groups: Any) -> Any:
    @wraps(write_groups)
    def write_groups_and_labels(summarizer: Any) -> None:
        from compat.files import atomic_write

        write_groups(summarizer)
        if not (labels := vars(summarizer).pop(_LABELS, None)):
            return
        file = os.path.join(summarizer.run_release_path, "schema.json")
        schema = json.loads(Path(file).read_bytes())
        # They go last, because the run page takes the first model of a name.
        models = {model["name"]: model for model in reversed(schema["models"])}
        listed = {model["display_name"] for model in schema["models"]}
        schema["models"] += [
            models[name] | {"display_name": label, "short_display_name": label}
            for label, name in labels.items()
            if name in models and label not in listed
        ]
        with atomic_write(file) as stream:
            stream.write(json.dumps(schema, indent=2).encode())

    return write_groups_and_labels
