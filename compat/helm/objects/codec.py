"""HELM's cattrs converter, made to keep the new fields."""

from typing import Any

from compat.helm.objects import descriptions
from compat.model.errors import CompatError
from compat.model.values import parse_args_text


def rebuild(stale_converter: Any) -> Any:
    from helm.benchmark.adaptation.adapter_spec import AdapterSpec
    from helm.benchmark.augmentations.perturbation_description import PerturbationDescription
    from helm.common import codec

    # A new hook would displace HELM's handling of None, so each hands over to a second converter.
    converter, stock = codec._build_converter(), codec._build_converter()

    def read_adapter_spec(raw: dict[str, Any], cls: Any) -> Any:
        for key in ("class_name", "custom_adapter_spec"):
            if raw.get(key) is not None:
                reason = "HELM would drop this; run `helm-compat migrate` on the run first"
                raise CompatError(reason, keys=("adapter_spec", key))
        if isinstance(raw.get("args"), str):
            raw = {**raw, "args": parse_args_text(raw["args"])}
        return stock.structure(raw, cls)

    def read_perturbation(raw: dict[str, Any], cls: Any) -> Any:
        known = codec.PERTURBATION_NAME_TO_DESCRIPTION.get(raw["name"], PerturbationDescription)
        if raw.keys() <= known.__dataclass_fields__.keys():
            return stock.structure(raw, cls)
        return descriptions.read_description(raw)

    converter.register_structure_hook(AdapterSpec, read_adapter_spec)
    converter.register_structure_hook(PerturbationDescription, read_perturbation)
    return converter
