"""Give HELM's code the cattrs and dacite that it asks for. Its reader behaves as they do."""

import configparser
import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import platformdirs
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compat.errors import CompatError
from compat.storage.toml import read_toml

READER_LIBRARIES = ("cattrs", "dacite")
_PIP_SECONDS = 300


def declared_requirements(project: Path | None) -> list[str]:
    """What a project asks of cattrs and dacite. None stands for the installed HELM."""
    return list(map(str, _for_readers(_requirement_lines(project))))


def library_folders(requirements: Iterable[str]) -> list[str]:
    """The folders to put on the import path. The first requirement for each library counts."""
    lacking = sorted(str(each) for each in _for_readers(requirements) if not _is_met_here(each))
    if not lacking:
        return []
    cache = os.environ.get("HELM_COMPAT_CACHE") or platformdirs.user_cache_dir("helm-compat")
    name = hashlib.sha256(repr([sys.version_info[:2], lacking]).encode()).hexdigest()[:16]
    folder = Path(cache, "libraries", name).resolve()
    if not any(folder.glob("*.dist-info")):
        _install(lacking, folder)
    return [str(folder)]


def _requirement_lines(project: Path | None) -> Iterator[str]:
    """From every place where a HELM release has kept them, the newest place first."""
    if project and (file := project / "pyproject.toml").is_file():
        yield from read_toml(file).get("project", {}).get("dependencies", [])
    if project and (file := project / "setup.cfg").is_file():
        setup = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            setup.read_string(file.read_text("utf-8-sig", errors="replace"))
        except configparser.Error as error:
            raise CompatError(f"not a setup.cfg: {error.message}", file=str(file)) from None
        yield from setup.get("options", "install_requires", fallback="").splitlines()
    if project and (file := project / "requirements.txt").is_file():
        yield from file.read_text("utf-8-sig", errors="replace").splitlines()
    path = [str(project)] if project else sys.path
    for distribution in metadata.distributions(name="crfm-helm", path=path):
        yield from distribution.requires or []


def _for_readers(lines: Iterable[str]) -> list[Requirement]:
    found: dict[str, Requirement] = {}
    for line in lines:
        # Comments and pip's options stand among the requirements.
        with suppress(InvalidRequirement):
            requirement = Requirement(line.partition(" #")[0].strip().rstrip("\\"))
            name, marker = canonicalize_name(requirement.name), requirement.marker
            if name in READER_LIBRARIES and (not marker or marker.evaluate({"extra": ""})):
                requirement.marker = None
                found.setdefault(name, requirement)
    return list(found.values())


def _is_met_here(requirement: Requirement) -> bool:
    version, allowed = Version(metadata.version(requirement.name)), requirement.specifier
    # With `cattrs>=22.2`, users get the newest cattrs, so an older one here would prove nothing.
    allows_next_major = allowed.contains(f"{version.major + 1}.0")
    return not requirement.url and allowed.contains(version, True) and not allows_next_major


def _install(requirements: list[str], folder: Path) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target"]
    print(f"Installing {' and '.join(requirements)} into {folder}", file=sys.stderr)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        # An interrupted install must not look like a finished one.
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, "draft")
            # A user's own pip settings must not refuse or redirect an install into a folder.
            settings = {"PIP_REQUIRE_VIRTUALENV": "0", "PIP_USER": "0", "PIP_NO_INPUT": "1"}
            subprocess.run(
                [*pip, str(draft), *requirements],
                env=os.environ | settings,
                # `-m pip` would import from the working directory first.
                cwd=scratch,
                capture_output=True,
                timeout=_PIP_SECONDS,
                check=True,
            )
            draft.rename(folder)
    except (OSError, subprocess.SubprocessError) as error:
        # Another gate may have filled the folder in the meantime.
        if any(folder.glob("*.dist-info")):
            return
        output = (getattr(error, "stderr", None) or b"").decode(errors="replace")
        errors = [line for line in output.splitlines() if line.startswith("ERROR")]
        cause = (errors or output.strip().splitlines() or [str(error)])[-1]
        raise CompatError(
            f"this HELM needs {' and '.join(requirements)}, and the install failed ({cause}). "
            "Give --python an interpreter that has them, or run this where pip works: "
            f"{shlex.join([*pip, str(folder), *requirements])}"
        ) from error
