"""Install published crfm-helm releases from PyPI with uv, and keep them for the next use."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs

REPOSITORY = Path(__file__).resolve().parent.parent
RELEASES = (
    "0.1.0",
    *(f"0.2.{patch}" for patch in range(5)),
    "0.3.0",
    "0.4.0",
    *(f"0.5.{patch}" for patch in range(17)),
)
PINS = ("cattrs==22.2.0", "dacite==1.6.0")


def cache() -> Path:
    default = platformdirs.user_cache_path("helm-compat") / "releases"
    return Path(os.environ.get("HELM_COMPAT_RELEASES", default)).resolve()


def release(version: str) -> Path:
    """The folder that holds this release's `helm` package, without its dependencies."""
    # 0.3.0 to 0.5.3 declare Python 3.10 or older, but run on newer ones.
    return install(version, "--no-deps", "--python-version=3.10", f"crfm-helm=={version}")


def pinned_python() -> str:
    """An interpreter with the cattrs and dacite that every release allows, and nothing else."""
    folder = cache() / f"readers-{sys.version_info.major}.{sys.version_info.minor}"
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not folder.is_dir():
        subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, folder], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", python, *PINS], check=True)
    return str(python)


def install(name: str, *arguments: str) -> Path:
    """Install packages into the cache folder of this name, unless it is there already."""
    target = cache() / name
    if not target.is_dir():
        target.parent.mkdir(parents=True, exist_ok=True)
        # An interrupted install must not pass for a finished one.
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            partial = Path(scratch, name)
            command = ["uv", "pip", "install", "--quiet", "--python", sys.executable]
            subprocess.run([*command, "--target", partial, *arguments], check=True)
            partial.rename(target)
    return target
