"""Read, check and migrate the run files of every HELM version without losing a value.

``__init__.pyi`` lists the public names; the other modules are internal. Each name is imported on
first use, so that importing the package costs next to nothing.
"""

import os
import sys
from functools import cache
from importlib import import_module
from types import ModuleType

from compat.version import __version__ as __version__


@cache
def _public_names() -> dict[str, str]:
    """Map each public name to its module, from the lines ``from MODULE import NAME as NAME``."""
    with open(os.path.join(__path__[0], "__init__.pyi"), encoding="utf-8") as stub:
        imports = [line.split() for line in stub if line.startswith("from compat.")]
    return {name: module for _, module, _, name, *_ in imports if name != "__version__"}


class _Package(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name == "__all__":
            return sorted(_public_names())
        if name == "helm":
            return import_module("compat.helm")
        if name not in _public_names():
            raise AttributeError(f"module 'compat' has no attribute {name!r}")
        value = vars(self)[name] = getattr(import_module(_public_names()[name]), name)
        return value

    def __setattr__(self, name: str, value: object) -> None:
        # Keep `compat.migrate` a function. Python would put the subpackage of that name here.
        if not (isinstance(value, ModuleType) and name in _public_names()):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return [*sorted(_public_names()), "helm"]


sys.modules[__name__].__class__ = _Package
