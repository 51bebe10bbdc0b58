"""The examples of the pages on scores run, and print what the pages say."""

import re

import pytest

from tests.support import ROOT

PAGES = "".join(
    (ROOT / "docs" / f"{name}.md").read_text("utf-8") for name in ("leaderboards", "comparing")
)


@pytest.fixture(autouse=True)
def in_a_clone(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.mark.parametrize(
    "example",
    re.findall(r"```console\n\$ helm-compat (.*?)```", PAGES, re.S),
    ids=lambda text: text.split()[0],
)
def test_commands(cli, example):
    command, shown = example.split("\n", 1)

    printed = cli(*command.split()).stdout

    assert printed.startswith(shown.removesuffix("...\n"))


def test_python(capsys):
    for program in re.findall(r"```python\n(.*?)```", PAGES, re.S):
        exec(program, {})

    printed = capsys.readouterr().out
    assert "example/toy [args.budget: 60] 0.5" in printed
    assert "'prompt': 1" in printed
