"""The manual's examples run, and print what it says."""

import os
import re
import subprocess
import sys
import sysconfig

import pytest

import compat
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


@pytest.fixture
def shell(tmp_path):
    """Runs a script in a stand-in for a clone, and gives its output."""
    for name in ("fixtures", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return lambda script: subprocess.check_output(
        ["sh", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, text=True
    )


@pytest.mark.parametrize("page", ["README.md", "docs/summarizing.md", "docs/from-helm.md"])
def test_python_examples(page):
    program = "\n".join(blocks(page, "python"))

    result = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", program], cwd=ROOT, capture_output=True
    )

    assert program
    assert result.returncode == 0, result.stderr.decode()


@pytest.mark.parametrize(
    "page", ["README.md", "docs/migrate.md", "docs/sources.md", "docs/summarizing.md"]
)
def test_console_examples(page, shell):
    lines = "".join(blocks(page, "console")).splitlines()

    output = shell("\n".join(line[2:] for line in lines if line.startswith("$ ")))

    assert output
    assert [line.rstrip() for line in output.splitlines()] == [
        line for line in lines if not line.startswith("$ ")
    ]


def test_the_api_page_has_every_public_name():
    named = set(re.findall(r"`(?:compat\.)?(\w+)", (ROOT / "docs" / "api.md").read_text("utf-8")))

    assert set(compat.__all__) - named == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_readme_quotes_the_gate_and_the_scorecard():
    (evidence,) = blocks("README.md", "text")
    readme, scorecard = (
        (ROOT / page).read_text("utf-8") for page in ("README.md", "docs/scorecard.md")
    )
    scores = dict(re.findall(r"^\| ([^|]+) \| \*\*(\d+)", scorecard, re.M))
    total = re.findall(r"All \((\d+)\)", scorecard)
    quoted = [scores[name] for name in ("helm-compat, fast", "pydantic", "Node", "HELM 0.5.16")]

    assert evidence in "".join(blocks("docs/carry-a-change.md", "console"))
    (headline,) = re.findall(r"^Of its .*?\.$", readme, re.M | re.S)
    assert re.findall(r" (\d+)\b", headline) == total + quoted
