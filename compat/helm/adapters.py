"""Custom adapters, which ``AdapterSpec.method`` names by their class.

HELM's metrics, run expanders and display files branch on the name of the method. They are shown
the built-in method that the adapter behaves like.
"""

import importlib
import inspect
import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from importlib.machinery import PathFinder
from importlib.util import find_spec
from typing import Any

from compat.errors import CompatError
from compat.helm.declared_args import declared_args
from compat.helm.messages import log_warning
from compat.model.notes import did_you_mean
from compat.model.specs import is_class_name

_METHOD_OF_HELM_CLASS = {
    "BinaryRankingAdapter": "ranking_binary",
    "ChatAdapter": "chat",
    "EHRInstructionAdapter": "ehr_instruction",
    "GenerationAdapter": "generation",
    "GenerationMultimodalAdapter": "generation_multimodal",
    "LanguageModelingAdapter": "language_modeling",
    "MultipleChoiceCalibratedAdapter": "multiple_choice_separate_calibrated",
    "MultipleChoiceJointAdapter": "multiple_choice_joint",
    "MultipleChoiceJointChainOfThoughtAdapter": "multiple_choice_joint_chain_of_thought",
    "MultipleChoiceJointMultimodalAdapter": "multiple_choice_joint_multimodal",
    "MultipleChoiceSeparateAdapter": "multiple_choice_separate_original",
}
ASK_FOR_LIKELIHOODS = {
    "language_modeling",
    "multiple_choice_separate_calibrated",
    "multiple_choice_separate_original",
}
_ASK_FOR_ONE_REPLY = set(_METHOD_OF_HELM_CLASS.values()) - ASK_FOR_LIKELIHOODS - {"ranking_binary"}


def with_behaves_like(run_spec: Any) -> Any:
    """Check the run's method, and record which built-in method a custom adapter behaves like."""
    spec = run_spec.adapter_spec
    if not is_class_name(spec.method):
        _check_built_in("method", spec.method, "or name your class as 'package.module.Class'")
        return run_spec
    method = behaves_like(adapter_class(spec.method), spec)
    return replace(run_spec, adapter_spec=replace(spec, behaves_like=method))


def behaves_like(adapter: Any, spec: Any) -> Any:
    """The built-in method that the spec or else the class declares, or None."""
    method = spec.behaves_like or _declared_method(adapter)[0]
    if method is not None:
        _check_built_in("behaves_like", method, f"to say how {spec.method} is scored and shown")
    return method


def with_adapter(run_spec: Any, method: str) -> Any:
    """Give a run the adapter that its entry names, in place of the one its function chose."""
    spec, built_in = run_spec.adapter_spec, None
    chosen = spec.behaves_like if is_class_name(spec.method) else spec.method
    if is_class_name(method):
        declared, is_explicit = _declared_method(adapter_class(method))
        # The scenario's method cannot score the requests of an adapter of another kind.
        other_kind = declared and not {declared, chosen} <= _ASK_FOR_ONE_REPLY
        built_in = declared if is_explicit or other_kind else chosen
    changed = replace(spec, method=method, behaves_like=built_in)
    run_spec = with_behaves_like(replace(run_spec, adapter_spec=changed))
    return _with_settings_for(run_spec, built_in or method, chosen)


def _with_settings_for(run_spec: Any, kind: str, chosen: str | None) -> Any:
    """Give an adapter that asks for replies the settings that it needs.

    A scenario that is scored by likelihood asks for no tokens, and lays out no question.
    """
    spec = run_spec.adapter_spec
    if chosen not in ASK_FOR_LIKELIHOODS or kind not in {*_ASK_FOR_ONE_REPLY, "ranking_binary"}:
        return run_spec
    if chosen == "language_modeling":
        raise CompatError(
            f"{spec.method} asks for replies, but {run_spec.name} has max_tokens=0 and is scored "
            "by the likelihood of its text; use an adapter that extends LanguageModelingAdapter"
        )
    needed: dict[str, Any] = {}
    one_letter = kind in ("multiple_choice_joint", "multiple_choice_joint_multimodal")
    if spec.max_tokens == 0:
        needed["max_tokens"] = 5 if one_letter else 100
    if kind.startswith("multiple_choice") and not (spec.input_suffix or spec.output_prefix.strip()):
        needed |= {"input_suffix": "\n", "output_prefix": "Answer: ", "output_suffix": "\n"}
    if one_letter and not spec.stop_sequences:
        needed["stop_sequences"] = ["\n"]
    if needed:
        settings = ", ".join(f"{key}={value!r}" for key, value in needed.items())
        log_warning(
            f"{spec.method} asks for replies, unlike the scenario's {chosen}, so it gets {settings}"
        )
    return replace(run_spec, adapter_spec=replace(spec, **needed))


def adapter_class(method: str) -> Any:
    """Import the class that ``method`` names, and check that it can serve as an adapter."""
    module_name, _, class_name = method.rpartition(".")
    if not all(part.isidentifier() for part in method.split(".")):
        raise _refusal(f"{method!r} is not a class name; write it as 'package.module.Class'")
    try:
        module = import_module(module_name)
    except ImportError as error:
        raise _refusal(
            f"cannot import {method} ({error}); check the spelling, "
            "and install the package, or put the module in this folder or on PYTHONPATH"
        ) from error
    if not hasattr(module, class_name):
        classes = [name for name, member in vars(module).items() if inspect.isclass(member)]
        advice = did_you_mean(class_name, classes) or "; check the spelling"
        raise _refusal(f"{module_name} has no class {class_name}{advice}")
    return checked_class(getattr(module, class_name), method)


def checked_class(cls: Any, method: str) -> Any:
    from helm.benchmark.adaptation.adapters.adapter import Adapter

    if not (inspect.isclass(cls) and issubclass(cls, Adapter)):
        raise _refusal(
            f"{method} is not an adapter; make it extend {Adapter.__module__}.Adapter "
            "or one of its subclasses"
        )
    if inspect.isabstract(cls):
        abstract = ", ".join(sorted(vars(cls)["__abstractmethods__"]))
        raise _refusal(f"{method} is abstract; define {abstract} in it")
    try:
        inspect.signature(cls).bind("adapter_spec", "tokenizer_service")
    except TypeError as error:
        raise _refusal(
            f"{method} must take (adapter_spec, tokenizer_service), but: {error}; "
            "read other settings from adapter_spec.args"
        ) from None
    return cls


def build(cls: Any, adapter_spec: Any, tokenizer_service: Any) -> Any:
    """An adapter of the class, with ``args`` as an attribute if it declares them."""
    if (args := declared_args(cls, adapter_spec.args)) is None:
        return cls(adapter_spec, tokenizer_service)
    # Set first, so that the adapter's own `__init__` can read them.
    adapter = cls.__new__(cls)
    adapter.args = args
    adapter.__init__(adapter_spec, tokenizer_service)
    return adapter


def import_module(module_name: str) -> Any:
    """Import a user's module, also from the current folder, where ``helm-run`` does not look."""
    top = module_name.partition(".")[0]
    if top not in sys.modules and not find_spec(top) and PathFinder.find_spec(top, [os.getcwd()]):
        sys.path.append(os.getcwd())
    return importlib.import_module(module_name)


def _declared_method(adapter: Any) -> tuple[Any, bool]:
    """The class's ``behaves_like`` and True, or the method of the built-in it extends and False."""
    for cls in adapter.__mro__:
        if "behaves_like" in vars(cls):
            return cls.behaves_like, True
        if cls.__module__.startswith("helm.") and cls.__name__ in _METHOD_OF_HELM_CLASS:
            return _METHOD_OF_HELM_CLASS[cls.__name__], False
    return None, False


def _check_built_in(field: str, method: Any, advice: str) -> None:
    from helm.benchmark.adaptation import adapter_spec

    # Asking the installed HELM keeps the methods of a fork working.
    constants = (value for name, value in vars(adapter_spec).items() if name.startswith("ADAPT_"))
    known = sorted(value for value in constants if isinstance(value, str))
    if method not in known:
        reason = f"{method!r} is not a built-in method; use one of {', '.join(known)}, {advice}"
        raise _refusal(reason + did_you_mean(str(method), known), field)


def _refusal(reason: str, field: str = "method") -> CompatError:
    return CompatError(reason, keys=("adapter_spec", field))


def _is_custom(holder: Any) -> bool:
    return is_class_name(holder.adapter_spec.method)


def _with_method(holder: Any, method: str) -> Any:
    return replace(holder, adapter_spec=replace(holder.adapter_spec, method=method))


def _as_built_in(holder: Any, request_states: Iterable[Any] = ()) -> Any:
    """Copy a run spec or scenario state, with the built-in method in place of the class."""
    return _with_method(holder, holder.adapter_spec.behaves_like or _method_of(request_states))


def _method_of(request_states: Iterable[Any]) -> str:
    """The built-in method that makes such requests, for an adapter that declares none."""
    modes = {state.request_mode for state in request_states if state.reference_index is not None}
    if "calibration" in modes:
        return "multiple_choice_separate_calibrated"
    return "multiple_choice_separate_original" if modes else "generation"


def complete(run_spec: Any) -> Any:
    """Do for a custom adapter what HELM does for built-in ones once a run entry is expanded."""
    return _stop_without_newlines(with_behaves_like(run_spec)) if _is_custom(run_spec) else run_spec


def _stop_without_newlines(run_spec: Any) -> Any:
    from helm.benchmark.model_metadata_registry import NO_NEWLINES_TAG, model_has_tag
    from helm.benchmark.run_expander import StopRunExpander

    spec = _as_built_in(run_spec).adapter_spec
    generates = spec.method in ("generation", "multiple_choice_joint")
    if generates and model_has_tag(spec.model, NO_NEWLINES_TAG):
        (run_spec,) = StopRunExpander("hash").expand(run_spec)
    return run_spec


def show_to_expander(expand: Any, expander: Any, run_spec: Any) -> Any:
    if not _is_custom(run_spec):
        return expand(expander, run_spec)
    expanded = expand(expander, _as_built_in(with_behaves_like(run_spec)))
    return [_with_method(child, run_spec.adapter_spec.method) for child in expanded]


def for_metrics(scenario_state: Any) -> Any:
    """The scenario state with the built-in method that its adapter behaves like."""
    if not _is_custom(scenario_state):
        return scenario_state
    return _as_built_in(scenario_state, scenario_state.request_states)


def show_to_display(
    write_display: Any, run_path: str, run_spec: Any, *args: Any, **kwargs: Any
) -> Any:
    from helm.benchmark.presentation.run_display import _read_scenario_state

    if _is_custom(run_spec):
        state_file = os.path.join(run_path, "scenario_state.json")
        must_look = run_spec.adapter_spec.behaves_like is None and os.path.exists(state_file)
        states = _read_scenario_state(state_file).request_states if must_look else ()
        run_spec = _as_built_in(run_spec, states)
    return write_display(run_path, run_spec, *args, **kwargs)
