"""Follows docs/extending-helm.md as a new user would, from its own code blocks."""

import os
import re
import shlex
import subprocess

import pytest

from tests.helm import built_in_data
from tests.helm.browser import open_run, serving, wait_for_text
from tests.helm.environments import REPOSITORY, SCRIPTS, table_rows

GUIDE = (REPOSITORY / "docs" / "extending-helm.md").read_text(encoding="utf-8")


@pytest.mark.newest_only
def test_from_the_guides_files_to_the_web_page(enabled, browser, tmp_path):
    for name, content in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", GUIDE, re.DOTALL):
        (tmp_path / name).write_text(content)
    commands = re.findall(r"^helm-(?:run|summarize) .*", GUIDE.replace("\\\n", ""), re.MULTILINE)
    for command in commands:
        enabled.run(*shlex.split(command), cwd=tmp_path)

    compare, *expected = re.findall(r"```console\n\$ (.*?)```", GUIDE, re.DOTALL)[0].splitlines()
    printed = subprocess.check_output(f"{SCRIPTS}/{compare}", shell=True, cwd=tmp_path, text=True)
    assert printed.splitlines() == expected

    suite = tmp_path / "benchmark_output" / "runs" / "mine"
    rows = table_rows(suite, "capitals")
    assert sorted(rows.values()) == [[0], [1]]
    assert all(label in GUIDE for label in rows)
    with serving(enabled, suite) as address:
        pairs = open_run(browser, address, "capitals:hint=good,model=simple_model1")
        assert '{"hint": "good"}' in wait_for_text(browser, "args")
        if screenshot := os.environ.get("HELM_COMPAT_SCREENSHOT"):
            browser.save_screenshot(screenshot)
    assert pairs == {"hints.good": "Paris", "hints.bad": "Lyon", "source.pages[0]": "12"}


def test_the_entry_that_scores_bbq_by_category(bench):
    (entry,) = re.findall(r"^bbq:.*", GUIDE, re.MULTILINE)
    (stat,) = re.findall(r"`(exact_match\[.*?\])`", GUIDE)
    built_in_data.place(bench.folder)

    (spec,) = bench.specs(entry)
    bench.run(spec)

    assert bench.stat(spec.name, stat)["count"] == 1
