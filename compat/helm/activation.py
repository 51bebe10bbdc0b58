"""Turns the extension on and off for a whole Python environment."""

import site
import sysconfig
from importlib.resources import files
from pathlib import Path

from compat.errors import in_file

_HOOK_NAME = "helm-compat-extension.pth"


def enable() -> tuple[Path, bool]:
    """Write the start-up hook. Returns its file, and whether anything changed."""
    from compat.storage import atomic_write

    source = files(__package__).joinpath("startup.py").read_text(encoding="utf-8")
    source += "\nsys.meta_path.insert(0, StartupHook())\n"
    # Python runs the lines of a .pth file that start with `import`.
    line = f"import sys; exec({source!a}, {{'sys': sys, '__name__': 'helm_compat_startup'}})\n"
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
