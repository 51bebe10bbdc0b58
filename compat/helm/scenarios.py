"""The run entry ``from_file`` and its scenario. Run files name the class, so it must stay here.

Unlike the rest of this package, this module imports HELM.
"""

import hashlib
import re
from pathlib import Path
from typing import Any

from helm.benchmark.adaptation.adapter_spec import AdapterSpec
from helm.benchmark.metrics.common_metric_specs import get_basic_metric_specs
from helm.benchmark.run_spec import RunSpec
from helm.benchmark.scenarios.scenario import (
    CORRECT_TAG,
    Input,
    Instance,
    Output,
    Reference,
    Scenario,
    ScenarioSpec,
)
from helm.common import hierarchical_logger

from compat.errors import CompatError, in_file
from compat.helm.entries.file_questions import Columns, read_questions
from compat.helm.entries.names import extended_name, key_name
from compat.helm.entries.syntax import FROM_FILE, read_name, read_names
from compat.labels.excerpts import digest
from compat.values import exact_text

_MOST_EXAMPLES = 5


class FileScenario(Scenario):  # type: ignore[misc]
    """An instance for each row of the file at ``path``, whose content has the digest ``sha256``."""

    name = FROM_FILE
    description = "The rows of a CSV, JSON Lines or Parquet file"
    tags = ()

    def __init__(self, path: str, sha256: str, **columns: Any) -> None:
        super().__init__()
        # HELM would give an address in its own repository.
        self.definition_path = "compat/helm/scenarios.py"
        self.path = path
        self.sha256 = sha256
        self.columns = Columns(**columns)

    def get_instances(self, output_path: str) -> list[Any]:
        with in_file(self.path):
            content = Path(self.path).expanduser().read_bytes()
            if hashlib.sha256(content).hexdigest() != self.sha256:
                raise CompatError("the file has changed since the run entry was read; start again")
            questions, _ = read_questions(self.path, content, self.columns)
        return [
            Instance(
                Input(each.input),
                [Reference(Output(text), [CORRECT_TAG] * right) for text, right in each.references],
                split=each.split,
                id=each.id,
                data=each.data or None,
            )
            for each in questions
        ]


def from_file(
    path: str,
    input: str,
    reference: str | None = None,
    id: str | None = None,
    split: str | None = None,
    choices: str | None = None,
    numbers: str | None = None,
    json: str | None = None,
    text: str | None = None,
    ignore: str | None = None,
    metrics: str | None = None,
    max_tokens: int | None = None,
) -> Any:
    """The run spec function. It reads the whole file, so that a bad row stops every run at once."""
    one = {"input": input, "reference": reference, "id": id, "split": split}
    several = {"choices": choices, "numbers": numbers, "json": json, "text": text, "ignore": ignore}
    columns: dict[str, Any] = {k: read_name(v) for k, v in one.items() if v is not None}
    columns |= {k: read_names(v) for k, v in several.items() if v is not None}
    if max_tokens is not None and (type(max_tokens) is not int or max_tokens < 1):
        raise CompatError(f"max_tokens is {max_tokens!r}; expected a whole number from 1 up")
    if choices and reference is None:
        raise CompatError("choices= needs reference=, the column that says which one is correct")
    file = Path(read_name(path))
    with in_file(file):
        content = file.expanduser().read_bytes()
        questions, notes = read_questions(file.name, content, Columns(**columns))
    if reference is None:
        notes.append("the run entry has no reference=, so the answers will not be scored")
    for note in notes:
        hierarchical_logger.hwarn(f"{file}: {note}")

    args = {"path": file.as_posix(), "sha256": hashlib.sha256(content).hexdigest(), **columns}
    names = read_names(metrics or "exact_match")
    settings = [f"file={key_name(file.name)}", f"digest={digest(exact_text(args))}"]
    settings += [f"metrics={key_name('-'.join(names))}"] if metrics else []
    settings += [f"max_tokens={max_tokens}"] if max_tokens else []
    one_line = not any("\n" in answer for each in questions for answer, _ in each.references)
    return RunSpec(
        name=extended_name(FROM_FILE, settings),
        scenario_spec=ScenarioSpec(f"{__name__}.{FileScenario.__name__}", args),
        adapter_spec=AdapterSpec(
            method="multiple_choice_joint" if choices else "generation",
            input_prefix="",
            output_prefix="Answer: " if choices else "",
            max_train_instances=min(sum(q.split == "train" for q in questions), _MOST_EXAMPLES),
            num_outputs=1,
            temperature=0.0,
            max_tokens=max_tokens or (5 if choices else 100),
            stop_sequences=["\n"] if choices or (reference and one_line) else [],
        ),
        metric_specs=get_basic_metric_specs(names),
        groups=[re.sub(r"\W+", "_", file.name.partition(".")[0]) or FROM_FILE],
    )
