"""The part of a run entry that HELM reads: sweeps over its numbers, and messages for mistakes."""

import inspect
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from compat.errors import CompatError
from compat.helm.entries.syntax import FROM_FILE, Numeral, read_values
from compat.helm.mistakes import in_a_line, is_in_authors_code
from compat.model.notes import did_you_mean
from compat.values import exact_text

# HELM's run expanders that put whatever they are given into a number of the adapter spec.
_NUMBERS: dict[str, type] = {
    "temperature": float,
    "increase_temperature": float,
    "increase_max_tokens": int,
    "max_eval_instances": int,
    "max_train_instances": int,
    "num_outputs": int,
    "num_train_trials": int,
    "num_trials": int,
}


def construct_each(
    construct: Any, spec: Any, our_keys: list[str]
) -> Iterator[tuple[Any, list[str]]]:
    """HELM's run specs for an entry, each with the swept settings that its name still lacks."""
    _check_keys(spec, our_keys)
    values = {key: _numbers(key, spec.args[key]) for key in spec.args if key in _NUMBERS}
    for combination in product(*values.values()):
        chosen = dict(zip(values, combination, strict=True))
        swept = [f"{key}={value}" for key, value in chosen.items() if len(values[key]) > 1]
        for run_spec in _constructed(construct, replace(spec, args=spec.args | chosen)):
            named = run_spec.name.partition(":")[2].split(",")
            yield run_spec, [each for each in swept if each not in named]


def refuse_repeats(key: str, given: Any, values: list[Any]) -> None:
    """Refuse a sweep that would make one run twice."""
    if len(set(map(exact_text, values))) < len(values):
        raise CompatError(f"{key}={given} has one value twice, and would make the same run twice")


def _numbers(key: str, given: Any) -> list[Any]:
    from helm.benchmark.run_expander import RUN_EXPANDERS

    # Some have words for a list of values, as in max_train_instances=all.
    words = getattr(RUN_EXPANDERS.get(key), "values_dict", {})
    if given in words:
        return [given]
    written = read_values(key, given) if isinstance(given, str) else [given]
    numbers = [each.number if isinstance(each, Numeral) else each for each in written]
    kinds = {int, _NUMBERS[key]} if isinstance(given, str) else {int, float}
    if not all(type(each) in kinds and abs(each) < math.inf for each in numbers):
        kind = "a number" if _NUMBERS[key] is float else "a whole number"
        others = f", or one of {', '.join(words)}" if words else ""
        raise CompatError(f"{key} is {given!r}; expected {kind}, several joined with +{others}")
    refuse_repeats(key, given, [int(each) if each == int(each) else each for each in numbers])
    return numbers


def _check_keys(spec: Any, our_keys: list[str]) -> None:
    from helm.benchmark import run_spec
    from helm.benchmark.run_expander import RUN_EXPANDERS

    name = spec.class_name
    if (function := run_spec.get_run_spec_function(name)) is None:
        guess = did_you_mean(name, [FROM_FILE, *run_spec._REGISTERED_RUN_SPEC_FUNCTIONS])
        advice = "; check the spelling, or load the module that defines it with --plugins"
        raise CompatError(f"Unknown run spec name: {name}{guess or advice}")
    signature = inspect.signature(function)
    given = {key: value for key, value in spec.args.items() if key not in RUN_EXPANDERS}
    try:
        signature.bind(**given)
    except TypeError as error:
        own = list(signature.parameters)
        known = [*own, *our_keys, *RUN_EXPANDERS]
        takes_any = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
        unknown = next((key for key in given if key not in own and not takes_any), None)
        fault = f"has no key {unknown!r}" if unknown is not None else f"is {error}"
        guess = did_you_mean((unknown or "").partition(".")[0], known)
        raise CompatError(
            f"the run entry {name} {fault}; its own keys are {', '.join(own) or 'none'}{guess}"
        ) from None


def _constructed(construct: Any, spec: Any) -> Any:
    from helm.benchmark.model_metadata_registry import get_all_models

    try:
        return construct(spec)
    except Exception as error:
        if isinstance(error, CompatError) or is_in_authors_code(error):
            raise
        model, models = str(spec.args.get("model")), get_all_models()
        guess = did_you_mean(model, models) if model in str(error) and model not in models else ""
        settings = ",".join(f"{key}={value}" for key, value in spec.args.items())
        raise CompatError(
            f"HELM cannot make a run of {spec.class_name}:{settings} ({in_a_line(error)}){guess}"
        ) from error
