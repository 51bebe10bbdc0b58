"""The subprocess that holds one version of the code, so that it cannot crash or hang the gate."""

import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, NamedTuple

from compat.errors import CompatError
from compat.gate.libraries import declared_requirements, library_folders
from compat.model.record import NOT_IN_FILE
from compat.paths import Keys
from compat.schemas import probe
from compat.schemas.releases import newest

# The probe is loaded under a name of its own, since the candidate may be another `compat`.
_LAUNCH = """\
import importlib, sys, types
sys.path[:] = filter(None, sys.path)
probe = sys.modules["_probe"] = types.ModuleType("_probe")
probe.__path__ = [sys.argv.pop()]
importlib.import_module("_probe.serve").main()
"""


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
        own = declared_requirements(self.project) if self.folder or self.roots else []
        if self.folder is None:
            # The installed HELM runs on the installed libraries, unless they break its pins.
            return own + declared_requirements(None)
        return own + list(self.default_requirements)

    def import_path(self) -> list[str]:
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
    place: str | None


@dataclass(frozen=True)
class Outcome:
    crash: Crash | None = None
    # JSON text, by writer. The action "attributes" adds the object's fields under that name.
    written: dict[str, str] = field(default_factory=dict)


class Process:
    def __init__(self, source: Source, child: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
        self.source = source
        self._child = child
        self._log = log
        self._replies: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()
        path = source.import_path()
        request: dict[str, Any] = {"folders": path if source.folder else []}
        request["path"] = path + library_folders(source.requirements())
        request |= {"roots": source.roots, "codec": source.codec, "not_in_file": NOT_IN_FILE}
        request["files"] = run_file_types()
        reply = self._ask(request, "cannot be imported")
        self.schema: dict[str, Any] = reply["schema"]
        self.locations: dict[str, tuple[str, int]] = reply["locations"]
        # The folder of the package `helm`, and its classes that a stored spec can name.
        self.package: str | None = reply["package"]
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
        text = json.dumps(document)
        request = {"file": file, "text": text, "action": action, "keys": keys, "cls": cls}
        reply = self._ask(request, f"cannot read {file}")
        return Outcome(Crash(**reply["crash"])) if "crash" in reply else Outcome(**reply)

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
