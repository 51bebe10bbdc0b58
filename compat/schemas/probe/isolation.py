"""Lets HELM be imported with no network and none of its third-party dependencies.

This guards against HELM's defaults, and is not a sandbox.
"""

import builtins
import os
import sys
from abc import ABCMeta
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.metadata import DistributionFinder, PathDistribution
from pathlib import Path
from types import ModuleType
from typing import Any

# Slow to import, or fetching data when HELM imports them: replaced even when installed.
_HEAVY = frozenset(
    {"datasets", "jax", "nltk", "spacy", "tensorflow", "torch", "torchvision", "transformers"}
)
# HELM falls back to another import when one of these fails.
_MUST_FAIL = frozenset({"cPickle", "light_scenario", "scenarios"})
# Parts of HELM that talk to models. No run file needs their libraries, so they never get the real
# ones, whose installed versions may be years younger than the code.
_SERVICES = frozenset({"clients", "proxy", "tokenizers", "window_services"})
# The same goes for the modules of these parts that have no dataclass.
_PLUG_INS = frozenset({"annotation", "metrics", "scenarios"})
_READER_LIBRARIES = frozenset({"attr", "attrs", "cattr", "cattrs", "dacite", "typing_extensions"})
_ALWAYS_REAL = _MUST_FAIL | _READER_LIBRARIES | {"helm"}
_NETWORK_EVENTS = frozenset(
    {"socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"}
)
# HELM downloads its data by running these.
_DOWNLOADERS = frozenset({"curl", "gdown", "wget"})

# The dotted name of each stand-in that was called, so that no verdict rests on a placeholder.
calls: list[str] = []


class StandIn(ABCMeta):
    """A placeholder for any name in a missing module. As a class, it can be a type or a base."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__") or not is_stand_in(cls):
            raise AttributeError(name)
        return _stand_in(cls.__module__, f"{cls.__qualname__}.{name}")

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if not is_stand_in(cls):
            return super().__call__(*args, **kwargs)
        calls.append(f"{cls.__module__}.{cls.__qualname__}")
        is_decorating = len(args) == 1 and not kwargs and callable(args[0])
        return args[0] if is_decorating else cls

    def __getitem__(cls, key: Any) -> Any:
        return cls

    __add__ = __radd__ = __mul__ = __rmul__ = __sub__ = __truediv__ = __getitem__

    def __iter__(cls) -> Iterator[Any]:
        return iter(())


def is_stand_in(value: object) -> bool:
    """False for the real classes that HELM derives from a stand-in."""
    return isinstance(value, StandIn) and "_stands_in" in vars(value)


def _stand_in(module: str, name: str) -> StandIn:
    # An exception class, because HELM also names its libraries' errors in `except`.
    return StandIn(name, (Exception,), {"__module__": module, "_stands_in": True})


class _Module(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        setattr(self, name, _stand_in(self.__name__, name))
        return vars(self)[name]


def is_replaced(module: str) -> bool:
    return isinstance(sys.modules.get(module), _Module)


class _Distribution(PathDistribution):
    def read_text(self, filename: object) -> str:
        return "Version: 999.0"


class _Finder(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if is_replaced(package) or (name == package and self._replaces(name)):
            return ModuleSpec(name, self, is_package=True)
        return None

    def find_distributions(self, context: DistributionFinder.Context) -> list[_Distribution]:
        """HELM asks for the version of nltk while it is being imported."""
        return [_Distribution(Path())] if is_replaced(context.name or "") else []

    def _replaces(self, name: str) -> bool:
        if name in _MUST_FAIL or name in sys.stdlib_module_names or _importer() != "helm":
            return False
        others = (finder for finder in sys.meta_path if finder is not self)
        return name in _HEAVY or not any(finder.find_spec(name, None) for finder in others)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Module(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def _importer() -> str:
    """The package that is importing. Other libraries must still see their optional imports fail."""
    frame = sys._getframe()
    while frame.f_back and (
        frame.f_globals is globals() or frame.f_globals.get("__name__", "").startswith("importlib")
    ):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _import_or_stand_in(
    name: str,
    globals: Any = None,
    locals: Any = None,
    fromlist: Any = (),
    level: int = 0,
    real: Any = builtins.__import__,
) -> Any:
    """These placeholders stay out of ``sys.modules``, since other modules may need the library."""
    package = name.partition(".")[0]
    is_library = not (level or package in sys.stdlib_module_names or package in _ALWAYS_REAL)
    importer = globals or {}
    if is_library and _needs_no_libraries(importer.get("__name__"), importer.get("__file__")):
        return _Module(name if fromlist else package)
    return real(name, globals, locals, fromlist, level)


@cache
def _needs_no_libraries(module: str | None, file: str | None) -> bool:
    package, *parts = str(module).split(".")
    if package != "helm" or not file:
        return False
    is_plug_in = not _PLUG_INS.isdisjoint(parts) and b"dataclass" not in Path(file).read_bytes()
    return is_plug_in or not _SERVICES.isdisjoint(parts)


def import_only_for_schema() -> None:
    """From now on, HELM's clients and the like get placeholders even for installed libraries."""
    builtins.__import__ = _import_or_stand_in


def install_stand_ins() -> None:
    """From now on, give `helm` a placeholder when it imports a heavy or missing library."""
    sys.meta_path.insert(0, _Finder())


def _refuse_network(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _NETWORK_EVENTS or (
        event == "subprocess.Popen" and os.path.basename(arguments[0] or "") in _DOWNLOADERS
    ):
        raise OSError("helm-compat runs this code without a network")


def go_offline() -> None:
    """From now on, a connection or a download raises ``OSError``."""
    sys.addaudithook(_refuse_network)
