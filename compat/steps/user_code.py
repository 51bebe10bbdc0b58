"""The functions that a steps file names: importing them, and a digest of the code that they use."""

import ast
import hashlib
import importlib
import importlib.util
import pickle
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from compat.errors import CompatError, describe
from compat.steps.engine import Json
from compat.values import copy_json

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


class FunctionError(CompatError):
    """A function of the user's has raised, or has returned something else than a JSON object."""


class _ModuleFile(NamedTuple):
    file: Path
    digest: str


# The user's modules as they were when a step last imported them, by name.
_imported_sources: dict[str, _ModuleFile] = {}


@dataclass(frozen=True)
class UserCode:
    """The modules that one reading of a steps file sees. ``folder`` is the file's."""

    folder: Path
    # Tells the readings apart, also in a worker, so that each looks for edited modules once.
    read_at: int = field(default_factory=time.time_ns, compare=False, repr=False)

    @property
    def search_path(self) -> list[str]:
        return [str(self.folder / "src"), str(self.folder)]

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Let Python find the modules, also for an import inside a function.

        It writes no bytecode, which could hide an edit made within the same second.
        """
        sys.path[:0] = self.search_path
        wrote_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            yield
        finally:
            sys.dont_write_bytecode = wrote_none
            for folder in self.search_path:
                sys.path.remove(folder)


@dataclass(frozen=True)
class Function:
    """The user's function ``"module:name"``. It is imported when it is first needed."""

    name: str
    code: UserCode

    def __call__(self, node: Json) -> Json:
        """Its result for a copy of the object. Raises ``CompatError`` if it fails."""
        function = self.load()
        try:
            result = copy_json(function(pickle.loads(pickle.dumps(node))))
        except (Exception, SystemExit) as error:
            raise FunctionError(f"{self.name} failed: {type(error).__name__}: {error}") from error
        if not isinstance(result, dict):
            raise FunctionError(f"{self.name} must return the object, not {describe(result)}")
        return result

    def load(self) -> Callable[[Json], Any]:
        """Import the function. Raises ``CompatError`` if it is not there."""
        return self._loaded[0]

    @property
    def digest(self) -> str:
        """Changes with the function's module, and with every module that this imports."""
        return self._loaded[1]

    @cached_property
    def _loaded(self) -> tuple[Callable[[Json], Any], str]:
        module_name, _, attribute = self.name.partition(":")
        try:
            module, digest = _import(module_name, self.code, self.code.read_at)
            return getattr(module, attribute), digest
        except (Exception, SystemExit) as error:
            raise CompatError(
                f"cannot import the step {self.name} ({type(error).__name__}: {error}); install "
                "its module, or put it beside the steps file"
            ) from error

    def __reduce__(self) -> tuple[type, tuple[str, UserCode]]:
        """A worker imports the function itself."""
        return Function, (self.name, self.code)


@contextmanager
def imported_afresh() -> Iterator[None]:
    """Steps that are read within this get modules of their own, with nothing remembered in them."""
    loaded = {name: sys.modules.pop(name) for name in _imported_sources if name in sys.modules}
    try:
        yield
    finally:
        sys.modules.update(loaded)


@lru_cache
def _import(name: str, code: UserCode, read_at: int) -> tuple[Any, str]:
    """The module as its files are now, even if this process has imported it before."""
    importlib.invalidate_caches()
    sources = module_files([name], code)
    if any(_imported_sources.get(module, now) != now for module, now in sources.items()):
        # All of them go, since a module keeps the values that it has imported from another.
        for module in _imported_sources:
            sys.modules.pop(module, None)
        _imported_sources.clear()
    _imported_sources.update(
        (module, source)
        for module, source in sources.items()
        if not _is_library(source.file) or _package(module) == _package(name)
    )
    with code.importable():
        imported = importlib.import_module(name)
    if name not in sources and (file := getattr(imported, "__file__", None)):
        # The running script, or a compiled module.
        sources[name] = _ModuleFile(Path(file), hashlib.sha256(Path(file).read_bytes()).hexdigest())
    digests = sorted((module, source.digest) for module, source in sources.items())
    return imported, hashlib.sha256(ascii(digests).encode()).hexdigest()


def module_files(start: Sequence[str], code: UserCode) -> dict[str, _ModuleFile]:
    """Modules and all that they may import. The imports of other libraries are not followed."""
    sources: dict[str, _ModuleFile] = {}
    pending, seen = list(start), set()
    while pending:
        if (name := pending.pop()) in seen or not name:
            continue
        seen.add(name)
        pending.append(name.rpartition(".")[0])
        if file := _find(name, code):
            content = file.read_bytes()
            sources[name] = _ModuleFile(file, hashlib.sha256(content).hexdigest())
            if not _is_library(file) or _package(name) in map(_package, start):
                package = name if file.stem == "__init__" else name.rpartition(".")[0]
                pending += _imported_names(content, package)
    return sources


def _find(name: str, code: UserCode) -> Path | None:
    """The source file of a module, found without importing it. None for Python's own."""
    folders = [Path(folder) for folder in (*code.search_path, *sys.path)]
    # An editable install may have an import hook in place of a folder on the path.
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(_package(name))
        if spec and spec.origin and spec.has_location:
            origin = Path(spec.origin)
            folders.append(origin.parents[1] if origin.stem == "__init__" else origin.parent)
    for folder in folders:
        stem = folder.joinpath(*name.split("."))
        for file in (stem / "__init__.py", stem.with_suffix(".py")):
            if file.is_file():
                is_standard = file.is_relative_to(sysconfig.get_path("stdlib"))
                is_ours = _package(name) == _package(__name__)
                return None if is_ours or (is_standard and not _is_library(file)) else file
    return None


def _imported_names(source: bytes, package: str) -> Iterator[str]:
    """The dotted names that a module of ``package`` imports, at its top or inside a function."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                parents = package.rsplit(".", node.level - 1)[:1] if node.level else []
                module = ".".join(filter(None, [*parents, node.module]))
                yield from (f"{module}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Call) and _is_import_call(node):
                yield ast.literal_eval(node.args[0])


def _is_import_call(call: ast.Call) -> bool:
    function = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    name = getattr(call.args[0], "value", None) if call.args else None
    return function in ("import_module", "__import__") and isinstance(name, str)


def _is_library(file: Path) -> bool:
    return not _LIBRARY_FOLDERS.isdisjoint(file.parts)


def _package(module: str) -> str:
    return module.partition(".")[0]
