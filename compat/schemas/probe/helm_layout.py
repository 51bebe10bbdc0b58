"""Where the HELM versions keep their classes, readers, perturbations and adapter methods."""

import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

from . import codecs

# These modules of helm.benchmark define or import the files' classes. Others are searched for.
_USUAL_MODULES = ("runner", "presentation.run_display", "presentation.summarize")
# HELM uses these as dictionary keys while it scores and summarizes.
HASHED = ("AdapterSpec", "Instance", "MetricName", "PerturbationDescription", "ScenarioSpec")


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
    definition = re.compile(rf"^class {name}\b".encode(), re.MULTILINE)
    for path in sorted(package_folder().rglob("*.py")):
        if not path.name.startswith("test_") and definition.search(path.read_bytes()):
            module = ".".join(path.relative_to(package_folder()).with_suffix("").parts)
            return getattr(_optional(module.removesuffix(".__init__")), name)
    return None


def codec_for(file: str, cls: type) -> codecs.Codec | None:
    """The reader that this HELM uses on the file, and both of its writers."""
    if inspect.isabstract(cls):
        return None
    codec = _optional("common.codec") and codecs.from_module("helm.common.codec")
    writers = dict(codec.writers) if codec else {}
    if asdict := getattr(_optional("common.general"), "asdict_without_nones", None):
        writers["asdict_without_nones"] = codecs.each_item(asdict)
    writers = writers or codecs.plain().writers
    if file == "input_instances.json":
        return codecs.Codec("dacite", codecs.with_dacite(), writers)
    if file in ("run_spec.json", "stats.json", "run_specs.json", "runs.json"):
        # helm-summarize kept to dacite for two releases after the codec came.
        names = vars(_optional("benchmark.presentation.summarize") or object)
        if not codec or ("dacite" in names and "from_json" not in names):
            return codecs.Codec("dacite", codecs.with_dacite(), writers)
    elif not codec:
        config = getattr(_optional("benchmark.presentation.run_display"), "_DACITE_CONFIG", None)
        return codecs.Codec("dacite", codecs.with_dacite(config), writers)
    return codecs.Codec(codec.reader, codec.read, writers)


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
