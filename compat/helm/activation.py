"""Applies patches to HELM: in every process of an environment, or in this one.

Each patch is applied when HELM imports its module, since importing them all takes seconds.
"""

import ast
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce, wraps
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from compat.errors import CompatError, in_file

SUMMARIZER = "helm.benchmark.presentation.summarize"
_WAITING: dict[str, list["Patch"]] = {}
_HOOK_NAME = "helm-compat-extension.pth"
# Every Python process of an enabled environment runs this. It stays there after an upgrade or an
# uninstall, so it relies on `install` alone, and imports nothing until HELM is imported.
_HOOK = """\
class StartupHook:
    def find_spec(self, name, path=None, target=None):
        if name != "helm.benchmark":
            return
        from importlib.metadata import distributions

        if any(distributions(name="helm-compat")):
            from compat.helm import install

            install()

sys.meta_path.insert(0, StartupHook())
"""


def enable() -> tuple[Path, bool]:
    """Write the start-up hook. Returns its file, and whether anything changed."""
    from compat.storage.atomic import atomic_write

    # Python runs the lines of a .pth file that start with `import`.
    line = f"import sys; exec({_HOOK!a}, {{'sys': sys, '__name__': 'helm_compat_startup'}})\n"
    hook = _site_folders()[0] / _HOOK_NAME
    with in_file(hook):
        if hook.exists() and hook.read_bytes() == line.encode():
            return hook, False
        with atomic_write(str(hook)) as stream:
            stream.write(line.encode())
    return hook, True


def disable() -> list[Path]:
    """Remove the start-up hook. Returns the files that held it."""
    hooks = hook_files()
    for hook in hooks:
        with in_file(hook):
            hook.unlink()
    return hooks


def hook_files() -> list[Path]:
    return [folder / _HOOK_NAME for folder in _site_folders() if (folder / _HOOK_NAME).exists()]


def _site_folders() -> list[Path]:
    """The folders whose .pth files Python runs. The one to write to comes first."""
    environment = Path(sysconfig.get_path("purelib"))
    user = Path(site.getusersitepackages())
    # After `pip install --user`, the environment's own folder is rarely writable.
    if site.ENABLE_USER_SITE and Path(__file__).is_relative_to(user):
        return [user, environment]
    return [environment]


@dataclass(frozen=True)
class Patch:
    """Replaces ``name`` in ``module`` with what ``change`` makes of it."""

    module: str
    name: str
    change: Callable[..., Any]

    def replacement(self, original: Any) -> Any:
        return self.change(original)

    def apply(self, module: ModuleType) -> None:
        *owners, name = self.name.split(".")
        owner = reduce(getattr, owners, module)
        original = getattr(owner, name)
        changed = self.replacement(original)
        setattr(owner, name, changed)
        if isinstance(original, FunctionType) and not _is_imported(original, name, module):
            # Modules that ran `from module import name` hold the original.
            for other in list(sys.modules.values()):
                if type(other) is ModuleType and vars(other).get(name) is original:
                    setattr(other, name, changed)


class Wrap(Patch):
    """Has each call of a function go to ``change``, with the original as its first argument."""

    def replacement(self, original: Any) -> Any:
        @wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return self.change(original, *args, **kwargs)

        return wrapper


def _is_imported(function: FunctionType, name: str, module: ModuleType) -> bool:
    """Whether ``module`` imported the function from another.

    ``__module__`` alone cannot tell, since HELM's decorators leave their own there.
    """
    home = sys.modules.get(function.__module__)
    return home is not module and getattr(home, name, None) is function


def install(patches: Sequence[Patch]) -> None:
    """Patch the modules that are imported already, and each other one when it is imported."""
    if any(isinstance(finder, _PatchingFinder) for finder in sys.meta_path):
        return
    check_helm(patches)
    _refuse_summarizer_script()
    imported = [patch for patch in patches if patch.module in sys.modules]
    sys.meta_path.insert(0, _PatchingFinder(patches))
    for patch in imported:
        package_name, _, child = patch.module.rpartition(".")
        package = sys.modules[package_name]
        if child in vars(package):
            patch.apply(sys.modules[patch.module])
        else:
            package.__class__ = _WatchedPackage
            _WAITING.setdefault(patch.module, []).append(patch)


class _WatchedPackage(ModuleType):
    """The package of a module that is half imported, because that import led to ``install``.

    Python makes a module an attribute of its package as the last step of importing it.
    """

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        for patch in _WAITING.pop(f"{self.__name__}.{name}", []):
            patch.apply(value)


def check_helm(patches: Sequence[Patch]) -> None:
    """Raise ``CompatError`` if HELM lacks something to patch. This only reads its source."""
    names_in = cache(lambda module: set(defined_names(helm_source(module))))
    missing = [
        f"{patch.module}.{patch.name}"
        for patch in patches
        if patch.name not in names_in(patch.module)
    ]
    if missing:
        raise CompatError(
            f"this HELM lacks {', '.join(missing)}, which the extension patches; "
            "install crfm-helm 0.5.6 to 0.5.16 or medhelm 0.8.0, or run `helm-compat disable`"
        )


def _source_file(module: str) -> Path:
    helm = find_spec("helm")
    if helm is None or helm.origin is None:
        raise CompatError("HELM is not installed in this environment; run `pip install crfm-helm`")
    return Path(helm.origin).parent.parent.joinpath(*module.split(".")).with_suffix(".py")


def helm_source(module: str) -> list[ast.stmt]:
    """The statements of one of HELM's modules, or none if this HELM lacks it."""
    file = _source_file(module)
    return ast.parse(file.read_bytes()).body if file.is_file() else []


def defined_names(statements: list[ast.stmt]) -> Iterator[str]:
    """The names that the statements define or import, with ``Class.member`` for members."""
    for node in statements:
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            yield node.name
        if isinstance(node, ast.ClassDef):
            yield from (f"{node.name}.{member}" for member in defined_names(node.body))
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            yield from (alias.asname or alias.name for alias in node.names)
        elif isinstance(node, ast.Assign):
            yield from map(ast.unparse, node.targets)


def _refuse_summarizer_script() -> None:
    main = sys.modules.get("__main__")
    script = getattr(main, "__file__", None)
    by_path = script and getattr(main, "__spec__", None) is None
    if by_path and Path(str(script)).resolve() == _source_file(SUMMARIZER).resolve():
        raise CompatError("summarize.py cannot be extended when run by path; run `helm-summarize`")


class _PatchingFinder:
    def __init__(self, patches: Sequence[Patch]) -> None:
        self._patches = patches

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        patches = [patch for patch in self._patches if patch.module == name]
        spec = PathFinder.find_spec(name, path, target) if patches else None
        if spec and spec.origin:
            spec.loader = _PatchingLoader(name, spec.origin, patches)
        return spec


class _PatchingLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, patches: Sequence[Patch]) -> None:
        super().__init__(name, path)
        self._patches = patches

    def exec_module(self, module: ModuleType) -> None:
        SourceFileLoader(self.name, self.path).exec_module(module)
        for patch in self._patches:
            patch.apply(module)

    def get_code(self, fullname: str) -> CodeType | None:
        # `python -m` runs this code as `__main__`, a second copy that no patch would reach.
        if fullname == SUMMARIZER:
            return compile(f"from {SUMMARIZER} import main; main()", "<helm-compat>", "exec")
        return super().get_code(fullname)
