"""The readers on the scorecard, each as a user would first write it."""

import dataclasses
import json
import sys
from collections.abc import Iterator
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import cattrs
import datamodel_code_generator
from pydantic import BaseModel

import compat
import compat.helm
from compat.check.suite.conform import CaseResult, ConformReport, judge
from compat.check.suite.manifest import all_cases
from compat.check.suite.readers import (
    RoundTripFunction,
    ask_function,
    helm_types,
    with_types,
)
from compat.model.file_types import FILE_TYPES
from compat.schemas.probe.helm_layout import dacite_reader, dict_writer
from compat.schemas.probe.isolation import go_offline
from scripts.published import REPOSITORY


class Entry(NamedTuple):
    """One row of the scorecard."""

    report: ConformReport
    how: str


def entries() -> Iterator[Entry]:
    go_offline()
    for backend in ("fast", "cattrs", "dacite"):
        read = partial(compat.from_json, backend=backend)
        how = f'`compat.from_json` with `backend="{backend}"`, and `compat.to_json`'
        yield _entry(f"helm-compat, {backend}", with_types(read, compat.to_json, FILE_TYPES), how)

    yield _entry("HELM 0.5.16", _helms_codec(), "`from_json` and `to_json` of `helm.common.codec`")
    converter = cattrs.Converter()
    plain_cattrs = with_types(
        lambda text, cls: converter.structure(json.loads(text), cls),
        converter.unstructure,
        helm_types(),
    )
    yield _entry(
        "cattrs", plain_cattrs, "A `Converter` of cattrs 22.2 without hooks, on HELM's classes"
    )
    plain_dacite = with_types(dacite_reader(), dict_writer(dataclasses.asdict), helm_types())
    yield _entry(
        "dacite", plain_dacite, "`dacite.from_dict` and `dataclasses.asdict`, on HELM's classes"
    )
    # It changes HELM's classes, so it comes after every reader that needs them as they were.
    compat.helm.install()
    yield _entry(
        "HELM 0.5.16, extended", _helms_codec(), "HELM's codec after `compat.helm.install()`"
    )

    yield _entry(
        "pydantic",
        _generated_models(),
        "Models that datamodel-code-generator makes from our [JSON Schemas](json-schema.md), "
        "with `model_validate_json` and `model_dump_json(exclude_unset=True)`",
    )
    script = (REPOSITORY / "examples" / "reader" / "echo.js").as_posix()
    node = compat.conform(command=f'node "{script}"', timeout=120, jobs=2)
    yield Entry(ConformReport("Node", node.results), "`JSON.parse` and `JSON.stringify`")


def _entry(name: str, round_trip: RoundTripFunction, how: str) -> Entry:
    results = [
        CaseResult(case, judge(case, ask_function(round_trip, case)), is_known_failure=False)
        for case in all_cases()
    ]
    return Entry(ConformReport(name, results), how)


def _helms_codec() -> RoundTripFunction:
    from helm.common import codec

    return with_types(codec.from_json, codec.to_json, helm_types())


def _generated_models() -> RoundTripFunction:
    models = {name: _generate(name) for name in {case.file_name for case in all_cases()}}
    return with_types(
        lambda text, model: model.model_validate_json(text),
        lambda value: value.model_dump_json(exclude_unset=True),
        models,
    )


def _generate(file_name: str) -> type[BaseModel]:
    source: Any = datamodel_code_generator.generate(
        json.dumps(compat.schema(json_schema=file_name)),
        input_file_type=datamodel_code_generator.InputFileType.JsonSchema,
        output_model_type=datamodel_code_generator.DataModelType.PydanticV2BaseModel,
        class_name="File",
        formatters=[],
    )
    # pydantic looks up a model's annotations in its module.
    name = f"generated_{file_name.removesuffix('.json')}"
    module = sys.modules[name] = ModuleType(name)
    exec(source, vars(module))
    return module.File
