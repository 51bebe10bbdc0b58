"""HELM's cattrs converter, made to keep the new fields and the fields of subclasses."""

import dataclasses
from typing import Any

from compat.errors import CompatError
from compat.helm.objects import descriptions, subclasses
from compat.values import parse_args_text


def rebuild(stale_converter: Any) -> Any:
    from helm.benchmark.adaptation.adapter_spec import AdapterSpec
    from helm.benchmark.augmentations.perturbation_description import PerturbationDescription
    from helm.common import codec

    # A new hook would displace HELM's handling of None, so each hands over to a second converter.
    converter, stock = codec._build_converter(), codec._build_converter()

    def read_adapter_spec(raw: dict[str, Any], cls: Any) -> Any:
        for key in ("class_name", "custom_adapter_spec"):
            if raw.get(key) is not None:
                reason = "HELM would drop this key; run `helm-compat migrate` on the run first"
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
    for base in subclasses.base_classes():
        _keep_added_fields(converter, base)
    return converter


def _keep_added_fields(converter: Any, base: Any) -> None:
    from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn

    read_known = make_dict_structure_fn(base, converter)
    write_known = make_dict_unstructure_fn(base, converter)
    optional = {field.name for field in dataclasses.fields(base) if field.default is None}

    def read(raw: dict[str, Any], _: Any) -> Any:
        return subclasses.with_unknown_keys(read_known(raw, base), raw)

    def write(part: Any) -> dict[str, Any]:
        known = {k: v for k, v in write_known(part).items() if v is not None or k not in optional}
        added = subclasses.added_fields(part)
        return known | {name: converter.unstructure(value) for name, value in added.items()}

    # A caller who names a subclass gets HELM's own reading of that class.
    converter.register_structure_hook_func(lambda cls: cls is base, read)
    converter.register_unstructure_hook(base, write)
