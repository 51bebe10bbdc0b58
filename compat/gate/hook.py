"""The gate as a hook of pre-commit: what to compare at each stage, and when there is no need."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from compat.errors import CompatError
from compat.gate import git
from compat.gate.baselines import default_source, is_git_ref
from compat.gate.process import Source
from compat.gate.run import run_gate
from compat.gate.verdict import GateReport
from compat.schemas.probe import source
from compat.schemas.releases import newest
from compat.settings import project_files, project_steps_file
from compat.steps.fork_file import read_steps
from compat.steps.user_code import UserCode, module_files

_PROJECT_FILES = ("pyproject.toml", "setup.cfg", "requirements.txt", ".gitmodules")
# Besides the classes, these say how a file is read and written, and which adapter methods exist.
_READERS = ("common.codec", "common.general", "benchmark.adaptation.adapters.adapter_factory")
# HELM reads its lists of models and its leaderboards only when a command runs.
_RUN_TIME_DATA = ("helm/config", "helm/benchmark/static")


class _Change(NamedTuple):
    """What is being committed or pushed."""

    before: str
    # The commit that is pushed. None stands for the work tree.
    after: str | None
    files: list[Path]


def run_hook(**options: Any) -> GateReport | None:
    """Run the gate on a commit or a push. Returns None if that cannot have changed the schema.

    ``options`` are those of ``run_gate``. A baseline that names the commit under test stands for
    the one before the change, since a commit never differs from itself.
    """
    code = Source(options["source"], tuple(options["root"]), options["codec"])
    code = default_source(code, options["against"])
    if not (code.folder or code.roots):
        return run_gate(**options)  # The installed HELM is no part of the commit.
    try:
        change = _change(code.project)
    except CompatError:
        return run_gate(**options)  # There is no earlier commit.
    tested = git.find_commit(code.project, change.after or "HEAD")

    def is_tested(name: str) -> bool:
        with suppress(CompatError):
            return name == "HEAD" or git.find_commit(code.project, name) == tested
        return False

    against = [
        change.before if is_git_ref(name) and is_tested(name) else name
        for name in options["against"]
    ]
    # With a clean work tree, as in CI, any other baseline is still to be compared with.
    is_only_change = set(against) == {change.before} and not options["since"]
    may_skip = is_only_change or change.after or change.before == "HEAD"
    if may_skip and not _may_change_schema(change, code, options):
        return None
    with ExitStack() as stack:
        if change.after and git.changed_files(code.project, change.after):
            # The work tree is not what is being pushed.
            def copy_of(ref: str) -> Path:
                commit = git.find_commit(code.project, ref)
                return stack.enter_context(git.checked_out(code.project, commit))

            against = [str(copy_of(name)) if is_git_ref(name) else name for name in against]
            options["source"] = copy_of(change.after)
        options["against"] = against
        return run_gate(**options)


def _change(project: Path) -> _Change:
    """pre-commit describes a push in the environment. Anything else is taken for a commit."""
    before, after = (os.environ.get(f"PRE_COMMIT_{end}_REF") for end in ("FROM", "TO"))
    if not before and "PRE_COMMIT_REMOTE_NAME" in os.environ:
        # The remote has none of these commits yet.
        after = os.environ.get("PRE_COMMIT_LOCAL_BRANCH", "HEAD")
        before = git.first_commit(project, after)
    if before and after:
        return _Change(before, after, git.changed_files(project, before, after))
    if files := git.changed_files(project, "HEAD"):
        return _Change("HEAD", None, files)
    # Nothing is being committed, so the change is what has not been pushed, or the last commit.
    before = git.last_pushed(project) or "HEAD~1"
    return _Change(before, None, git.changed_files(project, before))


def _may_change_schema(change: _Change, code: Source, options: dict[str, Any]) -> bool:
    """Whether it touches the settings, a class's name or bases, or a file that the classes need."""
    steps_file = options["steps"] or project_steps_file(project_files(code.folder))
    given = (*options["against"], *options["corpus"], *options["runs"])
    named = [Path(name).resolve() for name in (steps_file, options["config"], *given) if name]
    for file in change.files:
        # A folder in this list is a submodule.
        if file.name in _PROJECT_FILES or file.is_dir() or any(map(file.is_relative_to, named)):
            return True
    if change.after and git.changed_files(code.project, change.after):
        # The imports can be followed only in the work tree.
        return any(file.suffix == ".py" for file in change.files)
    modules = [file for file in change.files if file.suffix == ".py"]
    for file in modules:
        before = _classes(git.content(code.project, change.before, file))
        if not (file.exists() and before <= _classes(_text(file))):
            return True
    package = Path(code.import_path()[0])
    data = [
        file
        for file in change.files
        if file.is_relative_to(package) and file not in modules
        if not any(file.is_relative_to(package / folder) for folder in _RUN_TIME_DATA)
    ]
    if not (modules or data):
        return False
    needed = set(_needed_files(code, steps_file))
    if not needed.isdisjoint(modules):
        return True
    return any(file.name in _text(module) for module in needed for file in data)


def _needed_files(code: Source, steps_file: Path | None) -> Iterator[Path]:
    """The modules that declare, read or migrate the run files, and all that they import."""
    start = [root.partition(":")[0] for root in code.roots] + [code.codec or ""]
    if not code.roots:
        start += _declaring_modules(Path(code.import_path()[0], "helm"))
    yield from (found.file for found in module_files(start, UserCode(code.project)).values())
    if steps_file:
        for function in read_steps(steps_file).functions:
            modules = module_files([function.name.partition(":")[0]], function.code)
            yield from (found.file for found in modules.values())


def _declaring_modules(package: Path) -> Iterator[str]:
    yield from (f"helm.{name}" for name in _READERS)
    declared = source.declarations(package)
    yield from (cls.module for cls in source.descendants(declared, (*source.BASES, "Perturbation")))
    yield from (
        cls.module for cls in declared if cls.name in newest().classes and not cls.is_nested
    )


def _classes(text: str) -> set[tuple[str, frozenset[str]]]:
    return {(cls.name, cls.bases) for cls in source.declarations_in(text)}


def _text(file: Path) -> str:
    return file.read_text("utf-8", errors="replace")
