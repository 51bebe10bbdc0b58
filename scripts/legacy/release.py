"""The names of the HELM release on the import path, wherever that release keeps them."""

import dataclasses
from importlib import import_module
from importlib.metadata import version
from typing import Any

VERSION = version("crfm-helm")


def since(first: str) -> bool:
    return [int(part) for part in VERSION.split(".")] >= [int(part) for part in first.split(".")]


def build(cls: Any, **values: Any) -> Any:
    """An object with those of the values that this release has a field for."""
    names = {field.name for field in dataclasses.fields(cls)}
    return cls(**{name: value for name, value in values.items() if name in names})


def benchmark(module: str) -> Any:
    return import_module(f"helm.benchmark.{module}")


adapter_spec = benchmark("adaptation.adapter_spec" if since("0.2.0") else "adapter")
metric = benchmark("metrics.metric")
perturbation = benchmark("augmentations.perturbation")
request = import_module("helm.common.request")
scenario = benchmark("scenarios.scenario")


def media(text: str) -> Any:
    from helm.common.media_object import MediaObject, MultimediaObject

    picture = MediaObject(content_type="image/png", location="media/buoy.png")
    return MultimediaObject([picture, MediaObject(content_type="text/plain", text=text)])
