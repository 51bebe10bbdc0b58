"""The pytest plugin: the conformance cases and sample runs as fixtures.

pytest loads this module in every run of the environment, whatever the project. So it stands outside
``compat``, which may be the name of the project's own module, and imports that only for a test that
asks for one of these fixtures. It also has to load in pytest 6.
"""

from __future__ import annotations

import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from compat.check.suite.manifest import ConformanceCase
    from compat.check.suite.readers import RoundTripFunction


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "helm_cases(only=(), skip=(), known_failures=None): choose the cases of helm_conform by "
        "tag, file name or id, and name a file of known failures, relative to the test's own file",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "helm_case" in metafunc.fixturenames:
        from compat.errors import CompatError

        marker = metafunc.definition.get_closest_marker("helm_cases")
        arguments, options = (marker.args, marker.kwargs) if marker else ((), {})
        try:
            cases = _cases(Path(metafunc.module.__file__).parent, *arguments, **options)
        except CompatError as error:
            raise pytest.Collector.CollectError(f"helm_cases: {error}") from None
        metafunc.parametrize("helm_case", cases, indirect=True)
    if "helm_run" in metafunc.fixturenames:
        runs = [(era, name) for era, suite in _suites().items() for name in _run_names(suite)]
        metafunc.parametrize("helm_run", runs, ids="/".join, indirect=True)
    if "helm_output" in metafunc.fixturenames:
        metafunc.parametrize("helm_output", list(_suites()), indirect=True)


def _cases(
    folder: Path,
    only: str | Iterable[str] = (),
    skip: str | Iterable[str] = (),
    known_failures: str | Path | None = None,
) -> list[Any]:
    from compat.check.suite.manifest import read_known_failures, select

    known = read_known_failures(folder / known_failures) if known_failures else frozenset()
    expected = pytest.mark.xfail(reason=f"listed in {known_failures}", strict=True)
    return [
        pytest.param(case, id=case.id, marks=[expected] if case.id in known else [])
        for case in select(only, skip)
    ]


@pytest.fixture
def helm_case(request: pytest.FixtureRequest) -> ConformanceCase:
    """Each conformance case in turn: its id, tags, why, file_name, text, path and is_valid."""
    case: ConformanceCase = request.param
    return case


@pytest.fixture
def helm_conform(helm_case: ConformanceCase) -> Callable[[RoundTripFunction | str], None]:
    """Tries a reader on each case: a function (text, file_name), or a name as for --codec."""
    from compat.check.suite.conform import judge
    from compat.check.suite.readers import ask_function, load_codec
    from compat.text import printable

    def conform(reader: RoundTripFunction | str) -> None:
        round_trip = load_codec(reader) if isinstance(reader, str) else reader
        if not callable(round_trip):
            raise TypeError("helm_conform takes a function (text, file_name) or a module's name")
        if faults := judge(helm_case, ask_function(round_trip, helm_case)):
            lines = [*map(str, faults), "", helm_case.why, f"The document: {helm_case.path}"]
            pytest.fail("\n".join(map(printable, lines)), pytrace=False)

    return conform


@pytest.fixture
def helm_run(request: pytest.FixtureRequest, tmp_path: Path) -> Path:
    """The folder of each sample run of each era in turn. It is a copy, under tmp_path."""
    era, name = request.param
    return _copy_run(_suites()[era] / name, tmp_path)


@pytest.fixture
def helm_output(request: pytest.FixtureRequest, tmp_path: Path) -> Path:
    """A benchmark_output folder of each era in turn, whose suite is v1. It is under tmp_path."""
    suite, output = _suites()[request.param], tmp_path / "benchmark_output"
    left_out = shutil.ignore_patterns("manifest.json", *_run_names(suite))
    shutil.copytree(suite, output / "runs" / "v1", ignore=left_out)
    for name in _run_names(suite):
        _copy_run(suite / name, tmp_path)
    return output


def _suites() -> dict[str, Path]:
    """The folder of sample runs for each HELM version, oldest first, and for the extended HELM."""
    from compat.check.suite.manifest import FOLDER
    from compat.schemas.releases import releases

    # The wheel holds the fixtures beside the cases. A checkout has them beside `compat`.
    shipped = FOLDER.with_name("fixtures")
    fixtures = shipped if shipped.is_dir() else FOLDER.parents[3] / "fixtures"
    suites = {version: fixtures / "legacy" / version / "runs" / "v1" for version in releases()}
    suites["extended"] = fixtures / "extended"
    return {era: suite for era, suite in suites.items() if suite.is_dir()}


def _run_names(suite: Path) -> list[str]:
    return sorted(path.parent.name for path in suite.glob("*/run_spec.json"))


def _copy_run(run: Path, folder: Path) -> Path:
    """Put one run, and the media that it may name, into ``folder``. Gives the run's folder."""
    # HELM names the folder after the run. The fixtures cannot, since Windows forbids the ":".
    name = json.loads((run / "run_spec.json").read_bytes())["name"]
    if sys.platform == "win32":
        name = re.sub(r'[<>:"/\\|?*]', "_", name)
    if run.parent.name == "v1" and (media := run.parents[2] / "media").is_dir():
        shutil.copytree(media, folder / "media", dirs_exist_ok=True)
    return Path(shutil.copytree(run, folder / "benchmark_output" / "runs" / "v1" / name))
