"""The manual's example of a reader in JavaScript, which needs Node."""

import shlex

from tests.core.test_docs import blocks
from tests.support import ROOT


def test_scoring_node(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    command, shown = blocks("docs/conformance.md", "console")[0].split("\n", 1)

    assert cli(*shlex.split(command)[2:]).stdout == shown
