"""Whatever is typed or saved, the outcome is a result or a clear error."""

import os
import subprocess
import zipfile
from contextlib import suppress

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

import compat
from compat.check.suite.manifest import read_known_failures
from compat.settings import project_steps_file
from tests.support import COMMAND, FIXTURES, main, run_of

A, B = (FIXTURES / "extended" / f"record_questions-budget-{budget}" for budget in (60, 200))
METRIC = ["--metric", "exact_match"]
COMMANDS = {
    "check": [A / "run_spec.json"],
    "compare": [A, B, *METRIC],
    "conform": ["--codec", "json", "--only", "args/object"],
    "diff": [A / "stats.json", B / "stats.json"],
    "export": [A, "--out", "out.csv"],
    "migrate": [A, "--out", "out", "--dry-run"],
    "show": [A],
    "summarize": [A, *METRIC],
}
AWKWARD = [
    "9" * 5000,
    "-1",
    "nan",
    "",
    "[" * 5000,
    "a." * 3000 + "a=" + "{" * 3000,
    "*a" * 30,
    "\udce9",
]
# These name a server to connect to, or code to run.
NOT_TRIED = {"--scheduler", "--codec", "--command", "--root"}
TOML = [f"x = {'9' * 5000}", f"x = {'[' * 5000}", f"x = {'[' * 400}{']' * 400}", "\0", "tool = 1"]


def options_with_a_value(name):
    for option in main.get_command(click.Context(main), name).params:
        takes_any = isinstance(option, click.Option) and not option.is_flag
        if takes_any and not isinstance(option.type, click.Choice):
            yield from {option.opts[0]} - NOT_TRIED


@pytest.mark.parametrize(
    ("name", "option"),
    [(name, option) for name in COMMANDS for option in options_with_a_value(name)],
)
def test_no_value_of_an_option_is_an_internal_error(cli, tmp_path, monkeypatch, name, option):
    monkeypatch.chdir(tmp_path)
    for value in AWKWARD:
        result = cli(name, *COMMANDS[name], f"{option}={value}")

        assert result.exit_code == 0 or result.output


@pytest.mark.parametrize("text", TOML, ids=range(len(TOML)))
@pytest.mark.parametrize("name", ["pyproject.toml", "--steps", "--layouts"])
def test_no_settings_file_is_an_internal_error(cli, tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    is_option = name.startswith("--")
    (tmp_path / ("given.toml" if is_option else name)).write_text(text)

    result = cli("migrate", *COMMANDS["migrate"], *([name, "given.toml"] if is_option else []))

    assert result.exit_code == 0 or ".toml" in result.stderr


words = st.sampled_from(
    ["[tool.helm-compat]\n", "steps", " = ", '"a"', '"\\u0000"', "1", "[", "\n"]
)


@given(st.lists(words | st.text(max_size=3)).map("".join))
def test_settings_give_a_steps_file_or_an_error(tmp_path, text):
    (file := tmp_path / "pyproject.toml").write_text(text, encoding="utf-8")
    with suppress(compat.CompatError):
        found = project_steps_file([file])
        assert found is None or "steps" in text


lines = st.sampled_from(
    [b"# helm-compat known failures, format ", b"9" * 5000, b"args/object", b"\n"]
)


@given(st.lists(lines | st.binary(max_size=3)).map(b"".join))
def test_known_failures_give_ids_or_an_error(tmp_path, content):
    (tmp_path / "known.txt").write_bytes(content)
    with suppress(compat.CompatError):
        assert read_known_failures(tmp_path / "known.txt") <= {"args/object"}


def test_a_message_can_name_any_number():
    with pytest.raises(compat.CompatError, match="found a number with thousands of digits"):
        compat.to_json(compat.MetricName(10**5000))


def test_a_name_that_the_locale_cannot_hold_says_what_to_set(tmp_path):
    with zipfile.ZipFile(tmp_path / "runs.zip", "w") as archive:
        archive.write(run_of("0.5.16") / "run_spec.json", "ღ/run_spec.json")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    result = subprocess.run(
        [*COMMAND, "migrate", tmp_path / "runs.zip", "--out", tmp_path / "out"],
        env=ascii_only,
        capture_output=True,
        text=True,
    )

    assert result.returncode != 0
    assert "set PYTHONUTF8=1" in result.stdout + result.stderr
