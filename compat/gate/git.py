"""Commits, their files and their changes. The work tree, the index and HEAD stay as they are."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from compat.errors import CompatError

# git sets these for a hook. They would override the folder in which we run it.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
# An entry of the index that pins a commit of a submodule.
_SUBMODULE = re.compile(r"(?:^|\0)160000 (\w+) 0\t([^\0]+)")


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


def first_commit(folder: Path, ref: str) -> str:
    """The commit that the history of ``ref`` begins with."""
    arguments = "--max-parents=0", "--first-parent", "--end-of-options", ref
    return _git(folder, "rev-list", *arguments).splitlines()[-1]


def last_pushed(folder: Path) -> str | None:
    """The last commit of this branch that its upstream has, unless that is ``HEAD`` itself."""
    with suppress(CompatError):
        commit = _git(folder, "merge-base", "HEAD", "@{upstream}")
        return None if commit == find_commit(folder, "HEAD") else commit
    return None


def changed_files(folder: Path, *refs: str) -> list[Path]:
    """The files that differ between two commits, or between one and the work tree."""
    commits = [find_commit(folder, ref) for ref in refs]
    variables = {"GIT_OPTIONAL_LOCKS": "0"}
    if index := os.environ.get("GIT_INDEX_FILE"):
        # `git commit --all` adds its files to an index of its own.
        variables["GIT_INDEX_FILE"] = os.path.abspath(index)
    top = top_folder(folder)
    names = _git(top, "diff", "--name-only", "--no-renames", "-z", *commits, "--", **variables)
    return [top / name for name in names.split("\0") if name]


def content(folder: Path, ref: str, file: Path) -> str:
    """The file's text in that commit. It is empty if the commit lacks the file."""
    name = file.relative_to(top_folder(folder)).as_posix()
    with suppress(CompatError):
        return _git(folder, "cat-file", "blob", f"{find_commit(folder, ref)}:{name}")
    return ""


@contextmanager
def checked_out(folder: Path, commit: str) -> Iterator[Path]:
    """A copy of ``folder`` as it was in the commit, with the submodules that it had then."""
    top, prefix = top_folder(folder), _git(folder, "rev-parse", "--show-prefix")
    with tempfile.TemporaryDirectory(prefix="helm-compat-") as scratch:
        copy = Path(scratch, "source")
        repository = Path(_git(top, "rev-parse", "--absolute-git-dir"))
        _copy_commit(repository, top, commit, prefix, copy, Path(scratch, "index"))
        yield copy


def _copy_commit(
    repository: Path, work_tree: Path, commit: str, prefix: str, copy: Path, index: Path
) -> None:
    copy.mkdir(exist_ok=True)
    # `git archive` would leave out the files that are marked export-ignore.
    variables = {"GIT_DIR": str(repository), "GIT_WORK_TREE": str(copy)}
    variables |= {"GIT_INDEX_FILE": str(index), "GIT_LFS_SKIP_SMUDGE": "1"}
    git = partial(_git, copy, **variables)
    git("read-tree", f"{commit}:{prefix}")
    git("checkout-index", "--all")
    for pinned, path in _SUBMODULE.findall(git("ls-files", "--stage", "-z")):
        place = work_tree / prefix / path
        # A submodule that has moved or is gone keeps its repository under its name.
        modules = Path(git("rev-parse", "--git-common-dir"), "modules")
        stores = [place / ".git", *sorted(objects.parent for objects in modules.rglob("objects"))]
        if store := next((store for store in stores if _has_commit(store, pinned, copy)), None):
            _copy_commit(store, place, pinned, "", copy / path, index)
        elif "helm" in Path(path).parts or any(place.rglob("*.py")):
            raise CompatError(
                f"the baseline needs commit {pinned[:12]} of the submodule {prefix}{path}, which "
                "this clone lacks; run `git submodule update --init --recursive`, and fetch that "
                "commit in the submodule"
            )


def _has_commit(repository: Path, commit: str, work_tree: Path) -> bool:
    try:
        variables = {"GIT_DIR": str(repository), "GIT_WORK_TREE": str(work_tree)}
        _git(work_tree, "cat-file", "-e", f"{commit}^{{commit}}", **variables)
    except CompatError:
        return False
    return True
