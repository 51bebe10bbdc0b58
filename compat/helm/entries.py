"""Makes the run specs of a run entry, one for each combination of the values that it sweeps.

The extension adds the keys ``adapter``, ``args``, ``lift_data`` and ``score_by``.
"""

import inspect
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib.metadata import entry_points
from itertools import combinations, product
from typing import Any, NamedTuple

from compat.errors import CompatError, describe
from compat.helm import adapters, metrics
from compat.helm.adapters import adapter_class, with_adapter
from compat.helm.declared_args import declared_types, fits_one_of
from compat.helm.entry_syntax import (
    FROM_FILE,
    FileValue,
    Numeral,
    extended_name,
    is_from_file,
    key_name,
    read_text,
    read_values,
    value_name,
)
from compat.helm.messages import is_in_users_code, log_warning, one_line
from compat.model.notes import did_you_mean
from compat.model.specs import is_class_name
from compat.values import MAX_DEPTH, check_args, identical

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
_QUOTATION_MARKS = "'\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}"
_EXAMPLES = {
    "adapter": "adapter=module.Class",
    "args": 'args.key=value, or an object as in args={"key": 1} or args=@settings.json',
    "lift_data": "lift_data=true, lift_data=false or lift_data=layouts.toml",
    "score_by": "score_by.METRIC=PATH, as in score_by.exact_match=data.category",
}


class NamedSpec(NamedTuple):
    """A run spec with one value of one setting, and how that shows in the run's name."""

    run_spec: Any
    name: str | None


def find_more_functions(get_function: Any, name: str) -> Any:
    """The run spec function of this name: HELM's, ``from_file``, or one from a plugin."""
    from helm.benchmark.run_spec import _REGISTERED_RUN_SPEC_FUNCTIONS

    # HELM's own look-up imports all of its run spec functions, which takes most of a second.
    if name == FROM_FILE and name not in _REGISTERED_RUN_SPEC_FUNCTIONS:
        from compat.helm.scenarios import from_file

        return from_file
    if (function := get_function(name)) is not None:
        return function
    for entry_point in entry_points(group="helm"):
        entry_point.load()
    return get_function(name)


def read_conf_as_utf8(read_entries: Any, paths: list[str]) -> Any:
    import dacite
    from helm.benchmark.presentation.run_entry import RunEntries
    from helm.common.general import parse_hocon

    found = []
    for path in paths:
        text = read_text(path)
        try:
            found += dacite.from_dict(RunEntries, parse_hocon(text)).entries
        except Exception as error:  # From the parser of HOCON, or from dacite.
            raise CompatError(f"not a conf file of run entries: {error}", file=path) from None
    return RunEntries(found)


def take_text_as_instructions(expand: Any, expander: Any, run_spec: Any) -> Any:
    given = str(expander.value)
    if is_from_file(run_spec) and given.startswith(('"', "@")):
        written = read_values("instructions", given)
        _refuse_repeats("instructions", given, written)
        return [_with_instructions(run_spec, value) for value in written]
    try:
        return expand(expander, run_spec)
    except Exception:  # HELM raises a plain Exception for a value that it does not know.
        if not is_from_file(run_spec):
            raise CompatError(
                f"instructions={given} is neither of HELM's values, none and expert, and only "
                "from_file takes text; leave it out, or give the text to an adapter of your own "
                "as an arg"
            ) from None
        text = given.strip(_QUOTATION_MARKS)
        raise CompatError(
            f'instructions={given} needs double quotes: write instructions="{text}". A shell '
            "removes them unless the whole run entry is in single quotes"
        ) from None


def _with_instructions(run_spec: Any, written: Any) -> Any:
    file = written.path if isinstance(written, FileValue) else None
    text = read_text(file) if file else written
    if not isinstance(text, str):
        raise CompatError("instructions= takes text in double quotes, or a file as in @system.txt")
    return replace(
        run_spec,
        name=extended_name(run_spec.name, [f"instructions={value_name(text, file)}"]),
        adapter_spec=replace(run_spec.adapter_spec, instructions=text),
    )


def expand_entry(construct: Any, spec: Any) -> list[Any]:
    """Have HELM make the run specs without the added keys, and then apply each of those."""
    ours = _our_settings(spec)
    _refuse_overlap([key for key in ours if key.startswith("args.")])
    rest = replace(spec, args={key: spec.args[key] for key in spec.args if key not in ours})
    has_answers = spec.class_name == FROM_FILE and "answer" in spec.args
    if has_answers:
        _check_answer_entry(spec.args)
    runs = [
        (adapters.complete(run_spec), names)
        for run_spec, names in _swept(_construct_unsent if has_answers else construct, rest)
    ]
    # The adapter declares the args, and `args.key=` can change a part of `args={...}`.
    for key in sorted(ours, key=lambda key: (key != "adapter", key != "args")):
        runs = [
            (choice.run_spec, [*names, choice.name] if choice.name else names)
            for run_spec, names in runs
            for choice in _choices(run_spec, key, ours[key])
        ]
    run_specs = [
        replace(run_spec, name=extended_name(run_spec.name, names)) if names else run_spec
        for run_spec, names in runs
    ]
    if any(key.startswith("args") for key in ours):
        _warn_if_no_adapter(run_specs)
    return run_specs


def _check_answer_entry(settings: dict[str, Any]) -> None:
    if not re.fullmatch(r"[^/]+/[^/]+", str(settings.get("model"))):
        raise CompatError(
            "answer= needs a name for the system that gave the answers, in two parts, as in "
            "model=my/system; any such name will do, since nothing is sent"
        )
    for key in settings:
        if key.partition(".")[0] in ("adapter", "args", "model_deployment", "data_augmentation"):
            raise CompatError(
                f"answer= scores answers that exist, so {key}= could not change them; "
                "leave out one of the two"
            )


def _construct_unsent(spec: Any) -> list[Any]:
    """What HELM's ``construct_run_specs`` does, without looking up the model."""
    from helm.benchmark.run_expander import RUN_EXPANDERS

    from compat.helm.scenarios import from_file

    own = {key: value for key, value in spec.args.items() if key not in RUN_EXPANDERS}
    run_specs = [from_file(**own)]
    for key in (key for key in spec.args if key in RUN_EXPANDERS):
        expander = RUN_EXPANDERS[key](spec.args[key])
        run_specs = [child for parent in run_specs for child in expander.expand(parent)]
    deployment = f"{FROM_FILE}/{spec.args['model']}"
    return [
        replace(run_spec, adapter_spec=replace(run_spec.adapter_spec, model_deployment=deployment))
        for run_spec in run_specs
    ]


def _our_settings(spec: Any) -> dict[str, Any]:
    from helm.benchmark.run_expander import RUN_EXPANDERS
    from helm.benchmark.run_spec import get_run_spec_function

    keys = [key for key in spec.args if key.partition(".")[0] in _CHOICES]
    function = get_run_spec_function(spec.class_name) if keys else None
    # A run spec function with a parameter named `adapter`, say, goes on getting it.
    parameters = inspect.signature(function).parameters.values() if function else ()
    named = (
        parameter.name
        for parameter in parameters
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    )
    taken = {*RUN_EXPANDERS, *named}
    return {key: spec.args[key] for key in keys if key not in taken}


def _choices(run_spec: Any, key: str, value: Any) -> Iterator[NamedSpec]:
    setting, *path = key.split(".")
    if "" in path or len(path) > MAX_DEPTH or (path and setting in ("adapter", "lift_data")):
        raise CompatError(f"the run entry has the key {key!r}; expected {_EXAMPLES[setting]}")
    return _CHOICES[setting](run_spec, key, value)


def _adapter_choices(run_spec: Any, key: str, value: Any) -> Iterator[NamedSpec]:
    methods = str(value).split("+")
    _refuse_repeats(key, value, methods)
    for method in methods:
        yield NamedSpec(with_adapter(run_spec, method), f"adapter={method}")


def _args_choices(run_spec: Any, key: str, given: Any) -> Iterator[NamedSpec]:
    spec, keys = run_spec.adapter_spec, key.split(".")[1:]
    adapter = adapter_class(spec.method) if is_class_name(spec.method) else None
    declared = declared_types(adapter, keys)
    written = read_values(key, given) if isinstance(given, str) else [given]
    values = [_value_of(source, declared) for source in written]
    check_args({".".join(keys): values})  # Before anything recurses into them.
    # An arg that is declared as a float gets 1.0 for 1, unless it may be an int too.
    _refuse_repeats(key, given, values, as_floats=float in declared and int not in declared)
    for source, value in zip(written, values, strict=True):
        if key == "args" and not isinstance(value, dict):
            raise CompatError(f"args is {describe(value)}; expected {_EXAMPLES['args']}")
        args = spec.args or {}
        args = _with_value(args, keys, value, "args") if keys else args | value
        name = value_name(value, source.path if isinstance(source, FileValue) else None)
        changed = replace(run_spec, adapter_spec=replace(spec, args=args))
        yield NamedSpec(changed, f"{key_name(key)}={name}")


def _value_of(written: Any, declared: list[Any]) -> Any:
    """Digits are of a ``declared`` type, or else a number if they print back."""
    if isinstance(written, FileValue):
        return written.read()
    if not isinstance(written, Numeral):
        return written
    if fits_one_of(declared, written.number):
        return written.number
    return written.text if fits_one_of(declared, written.text) else written.value


def _with_value(holder: Any, keys: list[str], value: Any, path: str) -> Any:
    if not keys:
        return value
    if not isinstance(holder, dict):
        raise CompatError(
            f"cannot set {path}.{keys[0]}, since {path} is {describe(holder)} and not an object; "
            f"give all of {path} as JSON"
        )
    key, *rest = keys
    inner = {} if holder.get(key) is None else holder[key]
    return holder | {key: _with_value(inner, rest, value, f"{path}.{key}")}


def _refuse_overlap(keys: list[str]) -> None:
    for inner, outer in product(keys, keys):
        if inner.startswith(outer + "."):
            raise CompatError(f"the run entry gives both {outer} and {inner}; keep one of them")


def _warn_if_no_adapter(run_specs: list[Any]) -> None:
    if run_specs and not any(is_class_name(spec.adapter_spec.method) for spec in run_specs):
        log_warning(
            f"{run_specs[0].name} has args, but HELM's built-in adapters do not read them. "
            "If they are meant for your own adapter, add adapter=module.Class to the run entry."
        )


def _lift_choices(run_spec: Any, key: str, value: Any) -> Iterator[NamedSpec]:
    text = str(value)
    if text.lower() == "true":
        yield NamedSpec(_with_metric(run_spec, metrics.LiftData, {}), "lift_data=true")
    elif text.lower() == "false":
        yield NamedSpec(run_spec, None)
    elif text.endswith(".toml"):
        file = text.removeprefix("@")
        lifting = _with_metric(run_spec, metrics.LiftData, {"layouts": file})
        yield NamedSpec(lifting, f"lift_data={value_name(file)}")
    else:
        raise CompatError(f"lift_data is {text!r}; expected {_EXAMPLES['lift_data']}")


def _score_choices(run_spec: Any, key: str, value: Any) -> Iterator[NamedSpec]:
    metric, paths = key.partition(".")[2], list(dict.fromkeys(str(value).split("+")))
    if not (metric and all(paths)):
        raise CompatError(f"the run entry has {key}={value}; expected {_EXAMPLES['score_by']}")
    for path in paths:
        args = {"metric": metric, "path": metrics.full_path(path)}
        run_spec = _with_metric(run_spec, metrics.ScoreBy, args)
    yield NamedSpec(run_spec, f"{key_name(key)}={'-'.join(map(key_name, paths))}")


def _with_metric(run_spec: Any, cls: type, args: dict[str, str]) -> Any:
    from helm.benchmark.metrics.metric import MetricSpec

    added = MetricSpec(metrics.class_name(cls), args)
    others = [spec for spec in run_spec.metric_specs if spec != added]
    return replace(run_spec, metric_specs=[*others, added])


_CHOICES: dict[str, Callable[[Any, str, Any], Iterator[NamedSpec]]] = {
    "adapter": _adapter_choices,
    "args": _args_choices,
    "lift_data": _lift_choices,
    "score_by": _score_choices,
}


def _swept(construct: Any, spec: Any) -> Iterator[tuple[Any, list[str]]]:
    """HELM's run specs for an entry, each with the swept settings that its name still lacks."""
    _check_keys(spec)
    values = {key: _numbers(key, spec.args[key]) for key in spec.args if key in _NUMBERS}
    for combination in product(*values.values()):
        chosen = dict(zip(values, combination, strict=True))
        swept = [f"{key}={value}" for key, value in chosen.items() if len(values[key]) > 1]
        for run_spec in _constructed(construct, replace(spec, args=spec.args | chosen)):
            named = run_spec.name.partition(":")[2].split(",")
            yield run_spec, [setting for setting in swept if setting not in named]


def _refuse_repeats(key: str, given: Any, values: list[Any], *, as_floats: bool = False) -> None:
    """Refuse a sweep that would make one run twice."""
    if any(identical(*pair, as_floats=as_floats) for pair in combinations(values, 2)):
        raise CompatError(f"{key}={given} has one value twice, and would make the same run twice")


def _numbers(key: str, given: Any) -> list[Any]:
    from helm.benchmark.run_expander import RUN_EXPANDERS

    # Some have words for a list of values, as in max_train_instances=all.
    words = getattr(RUN_EXPANDERS.get(key), "values_dict", {})
    if given in words:
        return [given]
    written = read_values(key, given) if isinstance(given, str) else [given]
    numbers = [value.number if isinstance(value, Numeral) else value for value in written]
    kinds = {int, _NUMBERS[key]} if isinstance(given, str) else {int, float}
    if not all(type(number) in kinds and abs(number) < math.inf for number in numbers):
        kind = "a number" if _NUMBERS[key] is float else "a whole number"
        others = f", or one of {', '.join(words)}" if words else ""
        raise CompatError(f"{key} is {given!r}; expected {kind}, several joined with +{others}")
    _refuse_repeats(key, given, numbers, as_floats=True)
    return numbers


def _check_keys(spec: Any) -> None:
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
        known = [*own, *_CHOICES, *RUN_EXPANDERS]
        kinds = [parameter.kind for parameter in signature.parameters.values()]
        takes_any = inspect.Parameter.VAR_KEYWORD in kinds
        unknown = next((key for key in given if key not in own and not takes_any), None)
        fault = f"has no key {unknown!r}" if unknown is not None else f"is {error}"
        guess = did_you_mean((unknown or "").partition(".")[0], known)
        raise CompatError(
            f"the run entry {name} {fault}; its own keys are {', '.join(own) or 'none'}{guess}"
        ) from None


def _constructed(construct: Any, spec: Any) -> Any:
    """Make the run specs, and turn a failure within HELM into one message."""
    from helm.benchmark.model_metadata_registry import get_all_models

    try:
        return construct(spec)
    except Exception as error:
        if isinstance(error, CompatError) or is_in_users_code(error):
            raise
        model, models = str(spec.args.get("model")), get_all_models()
        guess = did_you_mean(model, models) if model in str(error) and model not in models else ""
        settings = ",".join(f"{key}={value}" for key, value in spec.args.items())
        raise CompatError(
            f"HELM cannot make a run of {spec.class_name}:{settings} ({one_line(error)}){guess}"
        ) from error
