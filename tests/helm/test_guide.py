"""Follows docs/extending-helm.md as a new user would, from its own code blocks."""

import os
import re
import shlex
import sys
from importlib.metadata import entry_points

import pytest
from click.testing import CliRunner

from tests.helm import built_in_data
from tests.helm.browser import open_run, serving, wait_for_text
from tests.helm.environments import REPOSITORY, STOCK, read, table_rows
from tests.support import main

GUIDE = (REPOSITORY / "docs" / "extending-helm.md").read_text(encoding="utf-8")


def run(command, *arguments, monkeypatch):
    """Run a command in this process, where HELM is imported already. Returns its output."""
    if command == "pytest":
        return STOCK.run_python("-m", command, *arguments, cwd=".").stdout
    if command == "helm-compat":
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
        return result.stdout
    monkeypatch.setattr(sys, "argv", [command, *arguments, "--num-threads", "1"])
    (entry_point,) = entry_points(group="console_scripts", name=command)
    entry_point.load()()
    return ""


@pytest.mark.newest_only
def test_from_the_guides_files_to_the_web_page(bench, browser, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, content in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", GUIDE, re.DOTALL):
        (tmp_path / name).write_text(content)
    for kind, block in re.findall(r"```(bash|console)\n(.*?)```", GUIDE, re.DOTALL)[1:]:
        command, *expected = block.removeprefix("$ ").splitlines()
        printed = run(*shlex.split(command), monkeypatch=monkeypatch)
        assert kind == "bash" or printed.splitlines() == expected
    assert (tmp_path / "hints.html").stat().st_size > 0
    for name, metric in (("sheet", "exact_match"), ("again", "quasi_exact_match")):
        (stats,) = tmp_path.glob(f"benchmark_output/runs/{name}/*/stats.json")
        assert {stat["mean"] for stat in read(stats) if stat["name"]["name"] == metric} == {0.5}

    suite = tmp_path / "benchmark_output" / "runs" / "hints"
    rows = table_rows(suite, "tickets")
    assert len(rows) == 2
    assert all(f"| {label} | {score} |" in GUIDE for label, (score,) in rows.items())
    (bot_run,) = suite.glob("*=bot*")
    with serving(STOCK, suite) as address:
        pairs = open_run(browser, address, bot_run.name)
        assert '{"source": "bot"}' in wait_for_text(browser, "args")
        if screenshot := os.environ.get("HELM_COMPAT_SCREENSHOT"):
            browser.save_screenshot(screenshot)
    assert pairs == {"channel": "email", "bot": "billing", "agent": "billing"}


def test_the_entry_that_scores_bbq_by_category(bench):
    (entry,) = re.findall(r"^bbq:.*", GUIDE, re.MULTILINE)
    (stat,) = re.findall(r"`(exact_match\[.*?\])`", GUIDE)
    built_in_data.place(bench.folder)

    (spec,) = bench.specs(entry)
    bench.run(spec)

    assert bench.stat(spec.name, stat)["count"] == 1
