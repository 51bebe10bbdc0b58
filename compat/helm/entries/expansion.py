"""Makes run specs of a run entry's ``adapter``, ``args``, ``lift_data`` and ``score_by``."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps
from itertools import product
from typing import Any, NamedTuple

from compat.errors import CompatError, describe
from compat.helm import metrics
from compat.helm.adapting import built_in
from compat.helm.adapting.declared_args import DeclaredArg
from compat.helm.adapting.methods import adapter_class, with_adapter
from compat.helm.entries import helm_keys
from compat.helm.entries.names import extended_name, key_name, value_name
from compat.helm.entries.syntax import FileValue, Numeral, read_values
from compat.model.specs import is_class_name
from compat.values import MAX_DEPTH, check_args


class Choice(NamedTuple):
    """A run spec with one value of one setting, and how that shows in the run's name."""

    run_spec: Any
    name: str | None


def expand_entry(construct: Any) -> Any:
    @wraps(construct)
    def construct_run_specs(spec: Any) -> list[Any]:
        ours = _our_settings(spec)
        _refuse_overlap([key for key in ours if key.startswith("args.")])
        rest = replace(spec, args={key: spec.args[key] for key in spec.args if key not in ours})
        runs = [
            (built_in.complete(run_spec), names)
            for run_spec, names in helm_keys.construct_each(construct, rest, list(_CHOICES))
        ]
        # The adapter declares the args, and `args.key=` can change a part of `args={...}`.
        for key in sorted(ours, key=lambda key: (key != "adapter", key != "args")):
            runs = [
                (choice.run_spec, [*names, choice.name] if choice.name else names)
                for run_spec, names in runs
                for choice in _choices(run_spec, key, ours[key])
            ]
        run_specs = [
            replace(each, name=extended_name(each.name, names)) if names else each
            for each, names in runs
        ]
        if any(key.startswith("args") for key in ours):
            _warn_if_no_adapter(run_specs)
        return run_specs

    return construct_run_specs


def _our_settings(spec: Any) -> dict[str, Any]:
    from helm.benchmark.run_expander import RUN_EXPANDERS
    from helm.benchmark.run_spec import get_run_spec_function

    keys = [key for key in spec.args if key.partition(".")[0] in _CHOICES]
    function = get_run_spec_function(spec.class_name) if keys else None
    # A run spec function with a parameter named `adapter`, say, goes on getting it.
    parameters = inspect.signature(function).parameters.values() if function else ()
    named = (p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    taken = {*RUN_EXPANDERS, *named}
    return {key: spec.args[key] for key in keys if key not in taken}


def _choices(run_spec: Any, key: str, value: Any) -> Iterator[Choice]:
    setting, *path = key.split(".")
    if "" in path or len(path) > MAX_DEPTH or (path and setting in ("adapter", "lift_data")):
        raise CompatError(f"the run entry has the key {key!r}; expected {_EXAMPLES[setting]}")
    return _CHOICES[setting](run_spec, key, value)


def _adapter_choices(run_spec: Any, key: str, value: Any) -> Iterator[Choice]:
    methods = str(value).split("+")
    helm_keys.refuse_repeats(key, value, methods)
    for method in methods:
        yield Choice(with_adapter(run_spec, method), f"adapter={method}")


def _args_choices(run_spec: Any, key: str, given: Any) -> Iterator[Choice]:
    spec, keys = run_spec.adapter_spec, key.split(".")[1:]
    declared = DeclaredArg(adapter_class(spec.method) if is_class_name(spec.method) else None, keys)
    written = read_values(key, given) if isinstance(given, str) else [given]
    values = [_value_of(each, declared) for each in written]
    check_args({".".join(keys): values})  # Before anything recurses into them.
    helm_keys.refuse_repeats(key, given, [declared.as_read(value) for value in values])
    for source, value in zip(written, values, strict=True):
        if key == "args" and not isinstance(value, dict):
            raise CompatError(f"args is {describe(value)}; expected {_EXAMPLES['args']}")
        args = spec.args or {}
        args = _with_value(args, keys, value, "args") if keys else args | value
        name = value_name(value, source.path if isinstance(source, FileValue) else None)
        changed = replace(run_spec, adapter_spec=replace(spec, args=args))
        yield Choice(changed, f"{key_name(key)}={name}")


def _value_of(written: Any, declared: DeclaredArg) -> Any:
    if isinstance(written, FileValue):
        return written.read()
    if not isinstance(written, Numeral):
        return written
    if declared.takes(written.number):
        return written.number
    return written.text if declared.takes(written.text) else written.value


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
    from helm.common.hierarchical_logger import hwarn

    if run_specs and not any(is_class_name(each.adapter_spec.method) for each in run_specs):
        hwarn(
            f"{run_specs[0].name} has args, but HELM's built-in adapters do not read them. "
            "If they are meant for your own adapter, add adapter=module.Class to the run entry."
        )


def _lift_choices(run_spec: Any, key: str, value: Any) -> Iterator[Choice]:
    text = str(value)
    if text.lower() == "true":
        yield Choice(_with_metric(run_spec, metrics.LiftData, {}), "lift_data=true")
    elif text.lower() == "false":
        yield Choice(run_spec, None)
    elif text.endswith(".toml"):
        file = text.removeprefix("@")
        lifting = _with_metric(run_spec, metrics.LiftData, {"layouts": file})
        yield Choice(lifting, f"lift_data={value_name(file)}")
    else:
        raise CompatError(f"lift_data is {text!r}; expected {_EXAMPLES['lift_data']}")


def _score_choices(run_spec: Any, key: str, value: Any) -> Iterator[Choice]:
    metric, paths = key.partition(".")[2], list(dict.fromkeys(str(value).split("+")))
    if not (metric and all(paths)):
        raise CompatError(f"the run entry has {key}={value}; expected {_EXAMPLES['score_by']}")
    for path in paths:
        args = {"metric": metric, "path": metrics.full_path(path)}
        run_spec = _with_metric(run_spec, metrics.ScoreBy, args)
    yield Choice(run_spec, f"{key_name(key)}={'-'.join(map(key_name, paths))}")


def _with_metric(run_spec: Any, cls: type, args: dict[str, str]) -> Any:
    from helm.benchmark.metrics.metric import MetricSpec

    added = MetricSpec(metrics.class_name(cls), args)
    others = [each for each in run_spec.metric_specs if each != added]
    return replace(run_spec, metric_specs=[*others, added])


_CHOICES: dict[str, Callable[[Any, str, Any], Iterator[Choice]]] = {
    "adapter": _adapter_choices,
    "args": _args_choices,
    "lift_data": _lift_choices,
    "score_by": _score_choices,
}
_EXAMPLES = {
    "adapter": "adapter=module.Class",
    "args": 'args.key=value, or an object as in args={"key": 1} or args=@settings.json',
    "lift_data": "lift_data=true, lift_data=false or lift_data=layouts.toml",
    "score_by": "score_by.METRIC=PATH, as in score_by.exact_match=data.category",
}
