"""The subprocess that holds one version of the code, so that it cannot crash or hang the gate.

HELM's reader behaves as cattrs and dacite do, so the code gets the versions that it asks for.
"""

import configparser
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, NamedTuple

import platformdirs
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compat.errors import CompatError
from compat.gate.findings import Evidence
from compat.model.record import NOT_IN_FILE
from compat.paths import Keys
from compat.schemas import probe
from compat.schemas.releases import newest
from compat.schemas.snapshot import FORMAT, FORMAT_KEY, Snapshot
from compat.storage.toml import read_toml

# The probe is loaded under a name of its own, since the candidate may be another `compat`.
_LAUNCH = """\
import importlib, sys, types
sys.path[:] = filter(None, sys.path)
probe = sys.modules["_probe"] = types.ModuleType("_probe")
probe.__path__ = [sys.argv.pop()]
importlib.import_module("_probe.serve").main()
"""
_READER_LIBRARIES = ("cattrs", "dacite")
_PIP_SECONDS = 300
_MAX_ERROR_LENGTH = 300


@dataclass(frozen=True)
class Source:
    """Code to import: by default the installed HELM."""

    folder: Path | None = None
    roots: tuple[str, ...] = ()
    codec: str | None = None
    # By default the gate's own interpreter, with the cattrs and dacite that the code asks for.
    python: str | None = None
    timeout: float = 30
    # The cattrs and dacite to use if the code does not declare any, such as "cattrs==22.2.0".
    default_requirements: tuple[str, ...] = ()
    # What to call it, if the folder is only a temporary copy.
    name: str | None = None

    @property
    def label(self) -> str:
        return str(self.name or self.folder or ", ".join(self.roots) or "the installed HELM")

    @property
    def project(self) -> Path:
        """The folder that has its pyproject.toml."""
        folder = (self.folder or Path()).resolve()
        return folder.parent if folder.name == "src" else folder

    def requirements(self) -> list[str]:
        """The cattrs and dacite to run it with. The first requirement for each library counts."""
        if self.python or not all(root.startswith("helm.") for root in self.roots):
            return []
        own = _declared_requirements(self.project) if self.folder or self.roots else []
        if self.folder is None:
            # The installed HELM runs on the installed libraries, unless they break its pins.
            return own + _declared_requirements(None)
        return own + list(self.default_requirements)

    def import_path(self) -> list[str]:
        """The folders that its code is imported from. There are none for the installed HELM."""
        base = (self.folder or Path()).resolve()
        folders = [folder for folder in (base / "src", base) if folder.is_dir()]
        if self.roots or self.folder is None:
            return list(map(str, folders)) if self.roots else []
        for folder in folders:
            if (folder / "helm").is_dir() and any((folder / "helm").rglob("*.py")):
                return [str(folder)]
        raise CompatError("holds neither the package helm nor src/helm", file=self.label)


def run_file_types() -> dict[str, str]:
    """The files that the gate covers, each with its type in the newest release."""
    return {name: str(file.type) for name, file in newest().files.items()}


class Crash(NamedTuple):
    error: str
    # The reader, writer or action that raised it.
    step: str
    # The class or field at which it arose, if the reader tells.
    place: str | None

    @property
    def evidence(self) -> Evidence:
        error = self.error.partition("\n")[0][:_MAX_ERROR_LENGTH]
        return Evidence("crash", f"{self.step.rpartition('.')[2]} raises {error}")


@dataclass(frozen=True)
class Outcome:
    """What became of a file that was read and written back."""

    crash: Crash | None = None
    # The JSON of each writer. The action "attributes" adds the object's fields under that name.
    written: dict[str, Any] = field(default_factory=dict)


class Process:
    """The gate's end of the probe. It has what the code declares, and asks it to read files."""

    def __init__(self, source: Source, child: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
        self.source = source
        self._child = child
        self._log = log
        self._replies: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()
        path = source.import_path()
        request = {
            "path": path + _library_folders(source.requirements()),
            "folders": path if source.folder else [],
            "roots": source.roots,
            "codec": source.codec,
            "file_types": run_file_types(),
            "not_in_file": NOT_IN_FILE,
        }
        reply = self._ask(request, "cannot be imported")
        schema = reply["schema"] | {"classes": dict(sorted(reply["schema"]["classes"].items()))}
        # What the code declares. `baselines.record` adds what its codec does.
        self.snapshot = Snapshot({FORMAT_KEY: FORMAT, **schema}, source.label)
        # The file and line of each class and field.
        self.locations: dict[str, tuple[str, int]] = reply["locations"]
        # The classes of each module that a stored spec can name.
        self.spec_classes: dict[str, list[str]] = reply["spec_classes"]
        # Subclasses of Input and the like that could not be loaded, with the reason.
        self.unloadable: dict[str, str] = reply["unloadable"]
        # The fields that the source of each of those declares.
        self.annotated: dict[str, list[str]] = reply["annotated"]
        # Of each class, a digest of its source and the codec's.
        self.digests: dict[str, str] = reply["digests"]

    def run(
        self,
        file: str,
        document: Any,
        action: str | None = None,
        keys: Keys = (),
        cls: str | None = None,
    ) -> Outcome:
        """Read a file, apply the action to the object at ``keys``, and write it all back.

        With ``cls``, the document is one object of that class.
        """
        request = {"method": "run", "file": file, "text": json.dumps(document)}
        options = {"action": action, "keys": keys, "cls": cls}
        reply = self._ask(request | options, f"cannot read {file}")
        if "crash" in reply:
            return Outcome(Crash(**reply["crash"]))
        return Outcome(None, {name: json.loads(text) for name, text in reply["written"].items()})

    def has_class(self, path: str) -> bool:
        """Whether a stored spec that names this class can still be run."""
        module, _, name = path.rpartition(".")
        if name in self.spec_classes.get(module, ()):
            return True
        return bool(self._ask({"method": "find", "path": path}, f"cannot look up {path}")["found"])

    def _listen(self) -> None:
        assert self._child.stdout
        with self._child.stdout as lines:
            for line in lines:
                self._replies.put(line)
        self._replies.put(b"")

    def _ask(self, request: dict[str, Any], trouble: str) -> Any:
        assert self._child.stdin
        # A process that has ended is reported below, with the last line that it printed.
        with suppress(OSError):
            self._child.stdin.write(json.dumps(request).encode() + b"\n")
            self._child.stdin.flush()
        try:
            line = self._replies.get(timeout=self.source.timeout)
            reply = json.loads(line) if line.startswith(b"{") else {"failure": self._why_it_ended()}
        except Empty:
            reply = {"failure": f"it hangs for more than {self.source.timeout:g} s (see --timeout)"}
        if reply.get("failure", "").startswith("ModuleNotFoundError: No module named 'helm' "):
            raise CompatError("crfm-helm is not installed; install it, or give --source DIR")
        if "failure" in reply:
            raise CompatError(f"{self.source.label} {trouble}: {reply['failure']}")
        return reply

    def _why_it_ended(self) -> str:
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return ": ".join(["its process ended", *lines[-1:]])


@contextmanager
def start(source: Source) -> Iterator[Process]:
    """Import the code in a subprocess, which ends with the context."""
    # -B leaves no bytecode in the user's tree.
    python = source.python or sys.executable
    command = [python, "-B", "-c", _LAUNCH, str(Path(probe.__file__).parent)]
    with tempfile.TemporaryFile() as log:
        try:
            child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
            )
        except OSError as error:
            raise CompatError(f"cannot be run: {error.strerror}", file=python) from error
        try:
            yield Process(source, child, log)
        finally:
            # The end of its input lets it clean up and exit, unless it hangs.
            with suppress(OSError, subprocess.TimeoutExpired):
                assert child.stdin
                child.stdin.close()
                child.wait(timeout=1)
            child.kill()
            child.wait()


def _declared_requirements(project: Path | None) -> list[str]:
    """What a project asks of cattrs and dacite. None stands for the installed HELM."""
    return list(map(str, _for_readers(_requirement_lines(project))))


def _library_folders(requirements: Iterable[str]) -> list[str]:
    """The folders to put on the import path. The first requirement for each library counts."""
    wanted = _for_readers(requirements)
    lacking = sorted(str(requirement) for requirement in wanted if not _is_met_here(requirement))
    if not lacking:
        return []
    cache = os.environ.get("HELM_COMPAT_CACHE") or platformdirs.user_cache_dir("helm-compat")
    name = hashlib.sha256(repr([sys.version_info[:2], lacking]).encode()).hexdigest()[:16]
    folder = Path(cache, "libraries", name).resolve()
    if not any(folder.glob("*.dist-info")):
        _install(lacking, folder)
    return [str(folder)]


def _requirement_lines(project: Path | None) -> Iterator[str]:
    """From every place where a HELM version has kept them, the newest place first."""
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
            if name in _READER_LIBRARIES and (not marker or marker.evaluate({"extra": ""})):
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
