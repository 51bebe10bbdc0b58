"""A commit's files in a temporary folder. The work tree, the index and HEAD stay as they are."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from compat.model.errors import CompatError

# git sets these for a hook. They would override the folder in which we run it.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


def _git(folder: Path, *arguments: str, **variables: str) -> str:
    environment = {key: value for key, value in os.environ.items() if key not in _HOOK_VARIABLES}
    # A split index would leave a file in the repository.
    command = ["git", "-C", str(folder), "-c", "core.splitIndex=false", *arguments]
    try:
        done = subprocess.run(command, env=environment | variables, capture_output=True)
    except FileNotFoundError:
        raise CompatError("git is not installed") from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise CompatError(reason.removeprefix("fatal: ") or "this repository has no such commit")
    return os.fsdecode(done.stdout).rstrip("\n")


def top_folder(folder: Path) -> Path:
    return Path(_git(folder, "rev-parse", "--show-toplevel"))


def find_commit(folder: Path, ref: str) -> str:
    return _git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


@contextmanager
def checked_out(folder: Path, commit: str) -> Iterator[Path]:
    """A copy of ``folder`` as it was in the commit."""
    top, prefix = top_folder(folder), _git(folder, "rev-parse", "--show-prefix")
    with tempfile.TemporaryDirectory(prefix="helm-compat-") as scratch:
        copy = Path(scratch, "source")
        copy.mkdir()
        # `git archive` would leave out the files that are marked export-ignore.
        variables = {"GIT_INDEX_FILE": str(Path(scratch, "index")), "GIT_LFS_SKIP_SMUDGE": "1"}
        _git(top, "read-tree", f"{commit}:{prefix}", **variables)
        _git(top, "checkout-index", "--all", f"--prefix={copy.as_posix()}/", **variables)
        yield copy
