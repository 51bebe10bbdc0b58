"""From ``AdapterSpec.method`` to an adapter class, and to the built-in method it behaves like."""

import difflib
import importlib
import inspect
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from compat.model.errors import CompatError
from compat.summaries.variants import is_class_name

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


def with_behaves_like(run_spec: Any) -> Any:
    """Check the run's method, and record which built-in method a custom adapter behaves like."""
    spec = run_spec.adapter_spec
    if not is_class_name(spec.method):
        _check_built_in("method", spec.method, "or name your class as 'package.module.Class'")
        return run_spec
    declared = _declared_method(adapter_class(spec.method))
    method = spec.behaves_like or declared
    if method is not None:
        _check_built_in("behaves_like", method, f"to say how {spec.method} is scored and shown")
    return replace(run_spec, adapter_spec=replace(spec, behaves_like=method))


def adapter_class(method: str) -> Any:
    from helm.benchmark.adaptation.adapters.adapter import Adapter

    module_name, _, class_name = method.rpartition(".")
    if not all(part.isidentifier() for part in method.split(".")):
        raise _refusal(f"{method!r} is not a class name; write it as 'package.module.Class'")
    try:
        module = importlib.import_module(module_name)
    except ImportError as error:
        raise _refusal(
            f"cannot import {method} ({error}); check the spelling, "
            "and install the missing package here or put its folder on PYTHONPATH"
        ) from error
    if not hasattr(module, class_name):
        classes = [name for name, member in vars(module).items() if inspect.isclass(member)]
        advice = _suggestion(class_name, classes) or "check the spelling"
        raise _refusal(f"{module_name} has no class {class_name}; {advice}")
    cls = getattr(module, class_name)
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


def _declared_method(adapter: Any) -> Any:
    for cls in adapter.__mro__:
        if "behaves_like" in vars(cls):
            return cls.behaves_like
        if cls.__module__.startswith("helm.") and cls.__name__ in _METHOD_OF_HELM_CLASS:
            return _METHOD_OF_HELM_CLASS[cls.__name__]
    return None


def _check_built_in(field: str, method: Any, advice: str) -> None:
    from helm.benchmark.adaptation import adapter_spec

    # Asking the installed HELM keeps the methods of a fork working.
    constants = (value for name, value in vars(adapter_spec).items() if name.startswith("ADAPT_"))
    known = sorted(value for value in constants if isinstance(value, str))
    if method not in known:
        guess = _suggestion(str(method), known)
        reason = f"{method!r} is not a built-in method; use one of {', '.join(known)}, {advice}"
        raise _refusal(f"{reason}; {guess}" if guess else reason, field)


def _suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"did you mean {close[0]}?" if close else ""


def _refusal(reason: str, field: str = "method") -> CompatError:
    return CompatError(reason, keys=("adapter_spec", field))
