"""The run entry ``from_file``. Run files name its scenario's class, so that must stay here.

This module imports HELM, so the rest of the package imports it only inside functions.
"""

import hashlib
import re
from pathlib import Path
from typing import Any, NoReturn

from helm.benchmark import model_deployment_registry as deployments
from helm.benchmark.adaptation.adapter_spec import AdapterSpec
from helm.benchmark.metrics.common_metric_specs import get_basic_metric_specs
from helm.benchmark.metrics.metric import MetricSpec
from helm.benchmark.run_spec import RunSpec
from helm.benchmark.scenarios.scenario import Scenario, ScenarioSpec

from compat.errors import CompatError, in_file
from compat.helm import questions
from compat.helm.active_run import ACTIVE_RUN
from compat.helm.entry_syntax import (
    FILE_SCENARIO,
    FROM_FILE,
    answer_column,
    extended_name,
    key_name,
    read_decimal_mark,
    read_name,
    read_names,
)
from compat.helm.messages import log_warning
from compat.helm.questions import FileColumns
from compat.naming.values import digest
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
        self.columns = FileColumns(**columns)

    def get_instances(self, output_path: str) -> list[Any]:
        # The column of answers is no arg of the scenario, so that two systems whose answers are
        # in one file have the same task, and can be compared.
        run = ACTIVE_RUN.get()
        answer = answer_column(run.spec) if run else None
        with in_file(self.path):
            content = Path(self.path).expanduser().read_bytes()
            if hashlib.sha256(content).hexdigest() != self.sha256:
                raise CompatError("the file has changed since the run entry was read; start again")
            sheet = questions.open_sheet(self.path, content, self.columns, answer)
            instances, answers = questions.read_questions(sheet, self.columns, answer)
        if run and answers:
            # HELM numbers instances in this way if they have no ids.
            ids = (instance.id or f"id{number}" for number, instance in enumerate(instances))
            run.stored_answers = dict(zip(ids, answers, strict=True))
        return instances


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
    answer: str | None = None,
    decimal: str | None = None,
) -> Any:
    """The run spec function. It reads the whole file, so that a bad row stops every run at once."""
    one = {"input": input, "reference": reference, "id": id, "split": split}
    several = {"choices": choices, "numbers": numbers, "json": json, "text": text, "ignore": ignore}
    columns: dict[str, Any] = {key: read_name(one[key]) for key in one if one[key] is not None}
    columns |= {key: read_names(several[key]) for key in several if several[key] is not None}
    if decimal is not None:
        columns["decimal"] = read_decimal_mark(decimal)
    if max_tokens is not None and (type(max_tokens) is not int or max_tokens < 1):
        raise CompatError(f"max_tokens is {max_tokens!r}; expected a whole number from 1 up")
    if choices and reference is None:
        raise CompatError("choices= needs reference=, the column that says which one is correct")
    answer = None if answer is None else read_name(answer)

    file = Path(read_name(path))
    with in_file(file):
        content = file.expanduser().read_bytes()
        sheet = questions.open_sheet(file.name, content, FileColumns(**columns), answer)
        if questions.is_export(sheet):
            columns["export"] = True
            # HELM scores each split apart, so pooling them would give another score than the run's.
            if answer and "split" in sheet.columns and "split" not in columns.get("ignore", ()):
                columns.setdefault("split", "split")
        file_columns = FileColumns(**columns)
        questions.refuse_ambiguous_numbers(sheet, file_columns)
        instances, _ = questions.read_questions(sheet, file_columns, answer)
    names = list(dict.fromkeys(read_names(metrics or "exact_match")))
    classes = [name for name in names if "." in name]
    notes = list(sheet.notes)
    if reference is None and not classes:
        notes.append("the run entry has no reference=, so the answers will not be scored")
    for note in notes:
        log_warning(f"{file}: {note}")

    args = {"path": file.as_posix(), "sha256": hashlib.sha256(content).hexdigest(), **columns}
    settings = [f"file={key_name(file.name)}", f"digest={digest(exact_text(args))}"]
    settings += [f"answer={key_name(answer)}"] if answer is not None else []
    settings += [f"metrics={key_name('-'.join(names))}"] if metrics else []
    settings += [f"max_tokens={max_tokens}"] if max_tokens else []
    scores = [name for name in names if name not in classes]
    return RunSpec(
        name=extended_name(FROM_FILE, settings),
        scenario_spec=ScenarioSpec(FILE_SCENARIO, args),
        adapter_spec=_adapter_spec(instances, file_columns, max_tokens, answer),
        metric_specs=get_basic_metric_specs(scores) + [MetricSpec(name, {}) for name in classes],
        groups=[re.sub(r"\W+", "_", file.name.partition(".")[0]) or FROM_FILE],
    )


def _adapter_spec(
    instances: list[Any], columns: FileColumns, max_tokens: int | None, answer: str | None
) -> Any:
    references = (reference for instance in instances for reference in instance.references)
    one_line = not any("\n" in reference.output.text for reference in references)
    stops_at_line_end = columns.choices or (columns.reference and one_line)
    examples = sum(instance.split == "train" for instance in instances)
    return AdapterSpec(
        method="multiple_choice_joint" if columns.choices else "generation",
        input_prefix="",
        output_prefix="Answer: " if columns.choices else "",
        max_train_instances=min(examples, _MOST_EXAMPLES),
        num_outputs=1,
        temperature=0.0,
        max_tokens=max_tokens or (5 if columns.choices else 100),
        stop_sequences=["\n"] if stops_at_line_end else [],
        args=None if answer is None else {"answer": answer},
        model_deployment="" if answer is None else FROM_FILE,
    )


def register_deployment(adapter_spec: Any) -> None:
    """Give a run of stored answers the deployment that HELM's adapters and metrics look up.

    ``register_model_deployment`` would also make it the default of a real model of that name.
    """
    name = adapter_spec.model_deployment
    deployments.DEPLOYMENT_NAME_TO_MODEL_DEPLOYMENT[name] = deployments.ModelDeployment(
        name,
        deployments.ClientSpec(f"{__name__}.{NoClient.__name__}"),
        model_name=adapter_spec.model,
        window_service_spec=deployments.WindowServiceSpec(f"{__name__}.{NoWindow.__name__}"),
    )


class NoWindow:
    """The window service of stored answers. Every prompt fits, and none costs a token."""

    def fits_within_context_window(self, text: str, *_: Any, **__: Any) -> bool:
        return True

    def truncate_from_right(self, text: str, *_: Any, **__: Any) -> str:
        return text

    def get_num_tokens(self, text: str) -> int:
        return 0


class NoClient:
    """The client of stored answers, which only a metric that asks the run's model can reach."""

    def __new__(cls) -> NoReturn:
        raise CompatError("the answers of this run come from a file, so it has no model to ask")
