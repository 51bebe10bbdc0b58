"""Where the HELM versions keep their classes, readers, perturbations and adapter methods."""

import dataclasses
import enum
import inspect
import json
import pkgutil
import sys
import typing
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from unittest import mock

from .source import declarations

Read = Callable[[str, Any], Any]
Write = Callable[[Any], str]

# These modules of helm.benchmark define or import the files' classes. Others are searched for.
_USUAL_MODULES = ("runner", "presentation.run_display", "presentation.summarize")
# HELM uses these as dictionary keys while it scores and summarizes.
HASHED = ("AdapterSpec", "Instance", "MetricName", "PerturbationDescription", "ScenarioSpec")


class Codec(NamedTuple):
    """How one file is read and written, with the name of each function."""

    reader: str
    read: Read
    writers: dict[str, Write]


def dict_writer(convert: Callable[[Any], Any]) -> Write:
    """A writer from a function that turns one dataclass into a dict."""
    return lambda value: json.dumps(
        list(map(convert, value)) if isinstance(value, list) else convert(value)
    )


def dacite_reader(config: Any = None) -> Read:
    dacite = import_module("dacite")

    def read(text: str, hint: Any) -> Any:
        data = json.loads(text)
        if typing.get_origin(hint) is list:
            return [dacite.from_dict(typing.get_args(hint)[0], item, config) for item in data]
        return dacite.from_dict(hint, data, config)

    return read


def module_codec(name: str) -> Codec:
    module = import_module(name)
    return Codec(f"{name}.from_json", module.from_json, {f"{name}.to_json": module.to_json})


def plain_codec() -> Codec:
    """For dataclasses that name no codec."""
    config = import_module("dacite").Config(cast=[enum.Enum, tuple, set, frozenset])
    return Codec("dacite", dacite_reader(config), {"asdict": dict_writer(dataclasses.asdict)})


def package_folder() -> Path:
    return Path(next(iter(import_module("helm").__path__)))


def _optional(name: str) -> Any:
    """Import a module of HELM, or return None if this HELM does not have it."""
    path = package_folder().joinpath(*name.split("."))
    exists = path.with_suffix(".py").is_file() or path.is_dir()
    return import_module(f"helm.{name}") if exists else None


def find_class(name: str) -> Any:
    for module in _USUAL_MODULES:
        if cls := getattr(_optional(f"benchmark.{module}"), name, None):
            return cls
    for declared in declarations(package_folder()):
        if declared.name == name and not declared.is_nested:
            return getattr(import_module(declared.module), name)
    return None


def helm_codec(file: str, cls: type) -> Codec | None:
    """The reader that this HELM uses on the file, and both of its writers."""
    if inspect.isabstract(cls):
        return None
    codec = _optional("common.codec") and module_codec("helm.common.codec")
    writers = dict(codec.writers) if codec else {}
    if asdict := getattr(_optional("common.general"), "asdict_without_nones", None):
        writers["asdict_without_nones"] = dict_writer(asdict)
    writers = writers or plain_codec().writers
    uses_dacite, config = not codec or file == "input_instances.json", None
    if file in ("run_spec.json", "stats.json", "run_specs.json", "runs.json"):
        # helm-summarize kept to dacite for two releases after the codec came.
        names = vars(_optional("benchmark.presentation.summarize") or object)
        uses_dacite |= "dacite" in names and "from_json" not in names
    elif not codec and file != "input_instances.json":
        config = getattr(_optional("benchmark.presentation.run_display"), "_DACITE_CONFIG", None)
    if uses_dacite:
        return Codec("dacite", dacite_reader(config), writers)
    return Codec(codec.reader, codec.read, writers)


def perturbations(description: type) -> dict[str, type]:
    """The class that describes each perturbation, whether or not the codec knows of it."""
    found = {}
    for module in _perturbation_modules():
        for cls in vars(module).values():
            if isinstance(cls, type) and "Perturbation" in (base.__name__ for base in cls.__mro__):
                name = getattr(cls, "name", None)
                if isinstance(name, str):
                    found[name] = getattr(cls, "Description", description)
    return found


def _perturbation_modules() -> Iterator[ModuleType]:
    if package := _optional("benchmark.augmentations"):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.rpartition(".")[2].startswith("test_"):
                yield import_module(module.name)


def adapter_factory() -> Any:
    module = _optional("benchmark.adaptation.adapters.adapter_factory")
    return getattr(module, "AdapterFactory", None)


def make_adapter(spec: Any) -> None:
    """Have the factory pick the adapter, without loading a tokenizer."""
    adapter = _optional("benchmark.adaptation.adapters.adapter").Adapter
    with mock.patch.object(adapter, "__init__", return_value=None):
        adapter_factory().get_adapter(spec, None)


def adapter_methods(spec_class: type) -> set[str]:
    """The methods that the factory accepts or, before there was one, that have a constant."""
    factory = adapter_factory()
    methods = {
        value
        for cls in (spec_class, factory or spec_class)
        for name, value in vars(sys.modules[cls.__module__]).items()
        if name.startswith("ADAPT_") and isinstance(value, str)
    }
    if not factory:
        return methods
    literals = factory.get_adapter.__code__.co_consts
    methods |= {
        literal for literal in literals if isinstance(literal, str) and literal.isidentifier()
    }
    return set(filter(_accepts, methods))


def _accepts(method: str) -> bool:
    try:
        make_adapter(mock.Mock(method=method))
    except Exception as error:
        # Any other failure comes from the adapter that was picked, which has no tokenizer here.
        return method not in str(error)
    return True
