"""The examples in the suite's pages run, and print what the pages say."""

import shlex

import pytest

from tests.core.test_docs import blocks
from tests.support import ROOT


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    for name in ("fixtures", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)


def test_validating_a_file(cli, tmp_path):
    for line in blocks("docs/json-schema.md", "sh")[0].splitlines():
        _, *arguments, _, target = shlex.split(line)
        (tmp_path / target).write_text(cli(*arguments).stdout)
    names = {}

    exec(blocks("docs/json-schema.md", "python")[0], names)

    assert "HELM 0.4.0" in names["schema"]["description"]
