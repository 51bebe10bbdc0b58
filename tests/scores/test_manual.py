"""The examples of docs/leaderboards.md run, and print what it says."""

import re

import pytest

from tests.support import ROOT

PAGE = (ROOT / "docs" / "leaderboards.md").read_text("utf-8")


@pytest.fixture(autouse=True)
def in_a_clone(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.mark.parametrize("position", range(PAGE.count("```console")))
def test_commands(cli, position):
    command, printed = re.findall(r"```console\n\$ helm-compat (.*?)\n(.*?)```", PAGE, re.S)[
        position
    ]

    assert cli(*command.split()).stdout == printed


def test_python(capsys):
    (program,) = re.findall(r"```python\n(.*?)```", PAGE, re.S)

    exec(program, {})

    assert "example/toy [args.budget: 60] [0.5, None, None, None]" in capsys.readouterr().out
