"""The pytest plugin: the conformance cases and sample runs as fixtures.

pytest loads this module in every run of the environment, whatever the project. So it stands outside
``compat``, which may be the name of the project's own module, and imports that only for a test that
asks for one of these fixtures. It also has to load in pytest 6.
"""

from __future__ import annotations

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
    if {"helm_run", "helm_output"} & set(metafunc.fixturenames):
        from compat.check.suite.sample_runs import eras, run_names

        if "helm_run" in metafunc.fixturenames:
            runs = [(era, name) for era in eras() for name in run_names(era)]
            metafunc.parametrize("helm_run", runs, ids="/".join, indirect=True)
        if "helm_output" in metafunc.fixturenames:
            metafunc.parametrize("helm_output", eras(), indirect=True)


def _cases(
    folder: Path,
    only: str | Iterable[str] = (),
    skip: str | Iterable[str] = (),
    known_failures: str | Path | None = None,
) -> list[Any]:
    from compat.check.suite.manifest import read_known_failures, select

    known = read_known_failures(folder / known_failures) if known_failures else frozenset()
    expected = pytest.mark.xfail(reason=f"listed in {known_failures}", strict=True)
    chosen = select(*([names] if isinstance(names, str) else list(names) for names in (only, skip)))
    return [
        pytest.param(case, id=case.id, marks=[expected] if case.id in known else [])
        for case in chosen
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
    from compat.check.suite.sample_runs import copy_run

    era, name = request.param
    return copy_run(era, name, tmp_path)


@pytest.fixture
def helm_output(request: pytest.FixtureRequest, tmp_path: Path) -> Path:
    """A benchmark_output folder of each era in turn, whose suite is v1. It is under tmp_path."""
    from compat.check.suite.sample_runs import copy_output

    return copy_output(request.param, tmp_path)
