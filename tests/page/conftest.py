from types import SimpleNamespace

import pytest

import compat
from tests.helm.browser import chromium
from tests.page.firefox import firefox
from tests.page.reader import Reader
from tests.report.suites import write_awkward, write_judged, write_quiz, write_study
from tests.support import ROOT


@pytest.fixture(scope="session")
def in_chromium(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as driver:
        yield driver, tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="session")
def in_firefox(tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    with firefox(downloads) as driver:
        yield driver, downloads


@pytest.fixture
def reader(request):
    """At a wide, light screen, in Chromium unless the test is marked with ``in_both_browsers``.

    A test fails if the page makes a request or, in Chromium, logs an error.
    """
    reader = Reader(*request.getfixturevalue(f"in_{getattr(request, 'param', 'chromium')}"))
    yield reader
    assert reader.complaints() == []


@pytest.fixture(scope="session")
def pages(tmp_path_factory):
    """The paths of some pages, the ``suite`` of the quiz, and the ``study_runs``."""
    folder = tmp_path_factory.mktemp("pages")
    schema = write_quiz(folder / "v1", instances=60)
    write_awkward(folder / "odd")
    write_study(folder / "study")
    write_judged(folder / "judged")
    made = {
        "quiz": (folder / "v1", {}),
        "schema": (folder / "v1", {"schema": schema}),
        "awkward": (folder / "odd", {}),
        "study": (folder / "study", {}),
        "judged": (folder / "judged", {}),
        "extended": (ROOT / "fixtures/extended", {}),
        "legacy": (ROOT / "fixtures/legacy", {"embed_images": True, "by": "suite"}),
    }
    for name, (runs, options) in made.items():
        compat.report(runs, folder / f"{name}.html", on_error="raise", **options)
    paths = {name: folder / f"{name}.html" for name in made}
    return SimpleNamespace(suite=folder / "v1", study_runs=folder / "study", **paths)
