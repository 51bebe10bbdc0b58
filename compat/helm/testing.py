"""Runs an adapter in a unit test. Importing this module extends HELM, as ``install()`` does."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from compat.errors import CompatError, describe
from compat.helm import active_run, adapters, checks, install
from compat.helm.active_run import ActiveRun, running
from compat.helm.declared_args import args_in_effect
from compat.helm.messages import captured_log
from compat.helm.previews import DEFAULT_MODEL, register_built_in_models
from compat.model.notes import did_you_mean, warn

__all__ = ["adapt"]

# A test builds its instances, with their `data`, before it calls `adapt`.
install()


def adapt(
    adapter: type | str,
    instances: Iterable[Any],
    *,
    args: dict[str, Any] | None = None,
    model: Callable[[Any], str] | None = None,
    metric_specs: Iterable[Any] = (),
    **settings: Any,
) -> list[Any]:
    """Run an adapter on some instances, without files or network, and return its request states.

    ``adapter`` is the class, or its dotted name, and ``args`` are its args. An instance without an
    id is numbered, and one without a split is in ``test``. ``model`` takes each ``Request`` of
    ``call_model`` and returns the answer's text; without it, every answer is empty.
    ``metric_specs`` must be metrics that can be built. Other keywords set fields of the
    ``AdapterSpec``. Its model is ``simple/model1``, and each character is one token.

    Raises ``CompatError`` for whatever would stop a run before its requests. The run's warnings
    come as ``CompatWarning``::

        question = Instance(Input("2 + 2?"), [], data={"hint": "4"})
        (state,) = adapt(Hinted, [question], args={"word": "Hint"})
        assert state.request.prompt.endswith("Hint: 4")
    """
    from helm.benchmark.run_spec import RunSpec
    from helm.benchmark.scenarios.scenario import ScenarioSpec
    from helm.benchmark.window_services.tokenizer_service import TokenizerService
    from helm.tokenizers.simple_tokenizer import SimpleTokenizer

    def answer(state: Any) -> Any:
        assert model is not None
        if not isinstance(text := model(state.request), str):
            raise CompatError(f"model returned {describe(text)}; return the answer's text")
        return replace(state, result=active_run.result_with(text, state.request))

    with captured_log() as warnings:
        register_built_in_models()
        prepared = _prepared(list(instances))
        cls, spec = _class_and_spec(adapter, prepared, settings | {"args": args})
        service = TokenizerService(SimpleTokenizer())
        calls = active_run.ModelCalls(answer if model else None, service)
        run_spec = RunSpec("test", ScenarioSpec("test"), spec, list(metric_specs))
        checks.check_metrics(run_spec.metric_specs, import_helms=False)
        run = ActiveRun(run_spec, calls, has_adapter=True)
        with running(run, service):
            built = adapters.build(cls, spec, service)
            active_run.connect(built, calls)
            states: list[Any] = checks.checked(built.adapt, run)(prepared, 1)
    for warning in warnings:
        warn(warning)
    return states


def _prepared(instances: list[Any]) -> list[Any]:
    from helm.benchmark.scenarios.scenario import Instance, with_instance_ids

    for instance in instances:
        if not isinstance(instance, Instance):
            raise CompatError(
                f"instances has {describe(instance)} of {type(instance).__module__}; "
                "give objects of helm.benchmark.scenarios.scenario.Instance"
            )
    instances = [
        replace(instance, split="test") if not instance.split else instance
        for instance in instances
    ]
    if any(instance.id is None for instance in instances):
        instances = with_instance_ids(instances)
    return instances


def _class_and_spec(
    adapter: Any, instances: list[Any], settings: dict[str, Any]
) -> tuple[Any, Any]:
    from helm.benchmark.adaptation.adapter_spec import AdapterSpec
    from helm.benchmark.model_deployment_registry import get_model_deployment

    if isinstance(adapter, str):
        method, cls = adapter, adapters.adapter_class(adapter)
    else:
        method = f"{adapter.__module__}.{getattr(adapter, '__name__', adapter)}"
        cls = adapters.checked_class(adapter, method)
    for key in settings.keys() - AdapterSpec.__dataclass_fields__.keys():
        advice = did_you_mean(key, AdapterSpec.__dataclass_fields__) or "; put it in args"
        raise CompatError(f"AdapterSpec has no field {key}{advice}")
    deployment = get_model_deployment(settings.get("model_deployment", DEFAULT_MODEL))
    defaults = {
        "model": deployment.model_name,
        "model_deployment": deployment.name,
        "num_outputs": 1,
        "max_train_instances": sum(instance.split == "train" for instance in instances),
    }
    spec = AdapterSpec(**defaults | settings | {"method": method})
    args = args_in_effect(cls, spec.args)
    return cls, replace(spec, args=args, behaves_like=adapters.behaves_like(cls, spec))
