"""One step for each change to the format, oldest first. Every reader runs all of them."""

import json
import os
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from compat import model
from compat.errors import CompatError, describe, mismatch
from compat.model.shapes import field_rules
from compat.steps.engine import Add, Edit, Json, Move, Note, Remove, Step

_SUFFIXES = ("input_suffix", "reference_suffix", "output_suffix")
_MODEL_KEYS = ("model", "model_deployment")


class Deployment(NamedTuple):
    """Before 0.4.0, ``model`` named both a model and its host. The 0.4.0 registry splits them."""

    deployment: str
    model: str


def deployment_of(old_model: Any) -> Deployment | None:
    """What HELM 0.4.0 lists for a ``model`` of an earlier version."""
    return _deployments().get(old_model) if isinstance(old_model, str) else None


@cache
def _deployments() -> dict[str, Deployment]:
    with open(os.path.join(os.path.dirname(__file__), "deployments.json"), "rb") as table:
        return {name: Deployment(**facts) for name, facts in json.load(table).items()}


def _rename(name: str, cls: type, **new_names: str) -> Step:
    def edits(node: Json) -> Iterator[Edit]:
        for old, new in new_names.items():
            if old in node and new not in node:
                yield Move((old,), (new,))

    return Step(name, cls, edits, keys=(*new_names, *new_names.values()))


def _spec_defaults(name: str, *keys: str) -> Step:
    """For keys whose default is what the HELM versions without them did."""
    rules = field_rules(model.AdapterSpec)
    return Step(
        name,
        model.AdapterSpec,
        lambda spec: [Add((key,), rules[key].default()) for key in keys if key not in spec],
        keys=keys,
        fills=True,
    )


def _empty_suffixes(spec: Json) -> Iterator[Edit]:
    if "input_prefix" in spec and spec.keys().isdisjoint(_SUFFIXES):
        from compat.schemas.eras import added_keys  # Loading the snapshots is rarely needed.

        # The newlines were part of the prefixes, so today's default would double them.
        if spec.keys().isdisjoint(added_keys("AdapterSpec")):
            yield from (Add((key,), "") for key in _SUFFIXES)


def _no_embedding(result: Json) -> Iterator[Edit]:
    if "embedding" not in result:
        yield Add(("embedding",), [])


def _text_object(text: str) -> Iterator[Edit]:
    yield Move((), ("text",))


def _multi_label(spec: Json) -> Iterator[Edit]:
    if "multi_label" in spec:
        return
    if "sample_train" in spec and spec.get("method") == "generation":
        yield Note(
            ("multi_label",),
            "left out, and so read as false: HELM 0.2.2 and 0.2.3 joined several correct answers "
            'with ",", which matches neither true nor false',
        )
    else:
        yield Add(("multi_label",), False)


def _deployment(node: Json) -> Iterator[Edit]:
    if node.get("model_deployment") or not node.get("model"):
        return
    keys = ("model_deployment",)
    if "model_deployment" in node:
        yield Note(
            keys, "left empty: the deployment is not known, as when HELM rewrites an old file"
        )
    elif known := deployment_of(node["model"]):
        yield Add(keys, known.deployment)
    else:
        name = describe(node["model"])
        yield Note(keys, f'left out, and so read as "": HELM 0.4.0 lists no deployment for {name}')


def _unnamed_annotations(node: Json) -> Iterator[Edit]:
    if isinstance(node.get("annotations"), list):
        yield Note(
            ("annotations",),
            "left as a list: an object needs the annotators' names, which are not stored",
        )


def _adapter_class_name(spec: Json) -> Iterator[Edit]:
    if spec.get("class_name") is not None:
        yield Move(("class_name",), ("method",))


def _custom_adapter_spec(spec: Json) -> Iterator[Edit]:
    custom = spec.get("custom_adapter_spec")
    if custom is None:
        return
    if not isinstance(custom, dict):
        raise mismatch("an object", custom).within("custom_adapter_spec")
    if "args" in custom and "class_name" not in custom:
        raise CompatError("this key is missing", keys=("custom_adapter_spec", "class_name"))
    for old, new in (("class_name", "method"), ("args", "args")):
        if old in custom:
            yield Move(("custom_adapter_spec", old), (new,))
    if custom and custom.keys() <= {"class_name", "args"}:
        yield Remove(("custom_adapter_spec",))


def _unknown_method(spec: Json) -> Iterator[Edit]:
    method = spec.get("method")
    if not isinstance(method, str) or not method or method in model.BUILT_IN_METHODS:
        return
    if "." not in method or not all(map(str.isidentifier, method.split("."))):
        yield Note(
            ("method",), f"{describe(method)} is not a built-in method or a dotted class name"
        )


UNRELEASED_STEPS = (
    _rename("spec-key-names", model.RunSpec, scenario="scenario_spec", metrics="metric_specs"),
    _rename("trial-index", model.PerInstanceStats, trial_index="train_trial_index"),
    Step("empty-suffixes", model.AdapterSpec, _empty_suffixes, keys=_SUFFIXES, fills=True),
    Step("no-embedding", model.RequestResult, _no_embedding, keys=("embedding",), fills=True),
    _rename(
        "prompt-key-names",
        model.RequestState,
        num_in_context_examples="num_train_instances",
        input_truncated="prompt_truncated",
    ),
)

STEPS = (
    *UNRELEASED_STEPS,
    Step("text-objects", model.Input, _text_object, stored_as=str),
    Step("text-objects", model.Output, _text_object, stored_as=str),
    # Ahead of its turn, because it tells the eras apart by the key that the next step adds.
    Step("multi-label", model.AdapterSpec, _multi_label, keys=("multi_label",), fills=True),
    _spec_defaults("sample-train", "sample_train"),
    Step("model-deployment", model.AdapterSpec, _deployment, keys=_MODEL_KEYS, fills=True),
    Step("model-deployment", model.Request, _deployment, keys=_MODEL_KEYS, fills=True),
    _spec_defaults("global-suffix", "global_suffix"),
    _spec_defaults("num-trials", "num_trials"),
    Step("unnamed-annotations", model.RequestState, _unnamed_annotations, keys=("annotations",)),
    _spec_defaults("chain-of-thought", "chain_of_thought_prefix", "chain_of_thought_suffix"),
    Step("adapter-class-name", model.AdapterSpec, _adapter_class_name, keys=("class_name",)),
    Step(
        "custom-adapter-spec",
        model.AdapterSpec,
        _custom_adapter_spec,
        keys=("custom_adapter_spec",),
    ),
    Step("unknown-method", model.AdapterSpec, _unknown_method),
)
