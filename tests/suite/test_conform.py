"""``helm-compat conform``: its two kinds of reader, its choices and its reports."""

import os
import shlex
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import compat
from tests.support import tree

# Three small valid cases, of three files, and an invalid one.
FEW = ["--only=args/object", "--only=text/no-stats", "--only=text/summary"]
INVALID = "--only=invalid/no-name"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return tmp_path


def statuses(result):
    return [
        case["faults"][0]["kind"] if case["faults"] else "passed" for case in result.report["cases"]
    ]


def shell(script):
    """A command in which $1 is the file's name."""
    return f"sh -c {shlex.quote(script)} reader"


def test_cat_passes_all_but_invalid(cli):
    result = cli("conform", "--command", "cat", report=True)

    failed = {
        tag for tag, score in result.report["tags"].items() if score["passed"] < score["total"]
    }
    assert (result.exit_code, failed) == (1, {"invalid"})
    assert result.report["passed"] == sum(
        "invalid" not in case["tags"] for case in result.report["cases"]
    )


def test_a_program_runs_once_for_each_case_with_the_name_and_the_document(cli, folder):
    log = folder / "log"

    result = cli("conform", "--command", shell(f'echo "$#$1" >> {log}; cat'), *FEW)

    assert result.exit_code == 0
    assert sorted(log.read_text().split()) == ["1run_spec.json", "1stats.json", "1summary.json"]


@pytest.mark.parametrize("command", ["./reader", "sh reader", "sh ../{here}/reader"])
def test_relative_paths_work_and_the_users_files_are_untouched(cli, folder, command):
    (folder / "reader").write_text('#!/bin/sh\ntest -e sub/settings && cat "$1"')
    (folder / "reader").chmod(0o755)
    (folder / "sub").mkdir()
    (folder / "sub" / "settings").touch()
    (folder / "run_spec.json").write_text("the user's own")
    before = tree(folder)

    result = cli("conform", "--command", command.format(here=folder.name), *FEW)

    assert result.exit_code == 0, result.stdout
    assert tree(folder) == before


@pytest.mark.parametrize(
    ("script", "on_valid", "on_invalid"),
    [
        ("echo oh no >&2; exit 3", "refused", "passed"),
        ("kill -SEGV $$", "crashed", "crashed"),
        ("exit 139", "crashed", "crashed"),
        ("head -c 5000000 /dev/zero", "crashed", "crashed"),
        ("echo Reading; cat", "unreadable", "accepted"),
    ],
)
def test_a_program_that_misbehaves_fails_that_case_alone(cli, script, on_valid, on_invalid):
    command = shell(f'if [ "$1" = run_spec.json ]; then {script}; else cat; fi')

    result = cli("conform", "--command", command, *FEW, INVALID, report=True)

    assert statuses(result) == [on_valid, "passed", "passed", on_invalid]


def test_a_hanging_program_is_ended_with_its_children(cli, folder):
    os.mkfifo(folder / "pipe")
    command = shell(f"sleep 600 3<> {folder}/pipe & wait")

    result = cli("conform", "--command", command, INVALID, "--timeout", 0.3, report=True)

    assert statuses(result) == ["hung"]
    # The end of the pipe is reached only once `sleep` no longer holds it open.
    pipe = os.open(folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(pipe, True)
    assert os.read(pipe, 1) == b""
    os.close(pipe)


def test_a_python_reader_that_prints_crashes_or_hangs(cli, folder):
    (folder / "unruly.py").write_text(
        "import os, time\n"
        "def round_trip(text, file_name):\n"
        "    print('Reading')\n"
        "    if file_name == 'stats.json': os._exit(0)\n"
        "    if 'budget' in text: time.sleep(600)\n"
        "    return text\n"
    )

    result = cli("conform", "--codec", "unruly", *FEW, "--timeout", 1, report=True)

    assert statuses(result) == ["hung", "crashed", "passed"]


def test_our_own_module_is_a_codec(cli):
    result = cli("conform", "--codec", "compat", *FEW, INVALID)

    assert result.exit_code == 0
    assert result.stdout.splitlines()[-1].startswith("4 of 4 cases passed")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give one of"),
        (["--codec", "json", "--command", "cat"], "Give one of"),
        (["--command", "cat", "--root", "compat"], "--root goes with --codec"),
        (["--command", "cat", "--update-known-failures"], "needs --known-failures"),
        (["--command", "cat", "--only", "dta"], "The tags are data, args"),
        (["--command", "cat", "--only", "data", "--skip", "data"], "no case is left"),
        (["--command", "cat", "--known-failures", "absent.txt"], "absent.txt: no such file"),
        (["--command", "no-such-reader"], "'no-such-reader' was not found"),
        (["--command", "./no-interpreter"], "cannot be run"),
        (["--command", "cat 'open"], "cannot be split"),
        (["--command", " "], "the command is empty"),
        (["--codec", "no_such_reader"], "No module named 'no_such_reader'"),
        (["--codec", "leaves"], "leaves cannot be imported: its process ended: exit status 3"),
        (["--list", "--format", "junit"], "text or JSON"),
        (["--export", "new", "--only", "data"], "takes no --only"),
        (["--export", "."], "File exists"),
    ],
)
def test_what_cannot_run(cli, folder, arguments, message):
    (folder / "leaves.py").write_text("raise SystemExit(3)")
    (folder / "no-interpreter").write_text("cat")
    (folder / "no-interpreter").chmod(0o755)

    result = cli("conform", *arguments)

    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_listing_and_exporting(cli, folder):
    listed = cli("conform", "--list", "--only", "stats.json", "--skip", "numbers", report=True)

    assert {case["file_name"] for case in listed.report["cases"]} == {"stats.json"}
    assert not any("numbers" in case["tags"] for case in listed.report["cases"])
    assert listed.report["cases"][0]["why"] in cli("conform", "--list").stdout
    assert cli("conform", "--export", "cases").exit_code == 0
    assert tree(folder / "cases") == tree(Path(listed.report["cases"][0]["document"]).parents[1])


def test_known_failures(cli, folder):
    known = folder / "known.txt"
    run = ["conform", "--command", "cat", "--known-failures", known, *FEW, INVALID]

    assert cli(*run, "--update-known-failures").exit_code == 0
    assert known.read_text() == "# helm-compat known failures, format 1\ninvalid/no-name\n"
    assert "1 known failure" in cli(*run).stdout

    known.write_bytes(b"\xef\xbb\xbfinvalid/no-name # later\r\n\r\nargs/object\r\ndata/keys\r\n")
    result = cli(*run)
    assert result.exit_code == 1
    assert "args/object" in result.stdout
    assert "it passes now; remove it" in result.stdout

    assert cli(*run, "--update-known-failures").exit_code == 0
    assert known.read_text() == "invalid/no-name # later\n\ndata/keys\n"
    assert cli(*run).exit_code == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"args/object\nargs/objet", 'line 2: no case has the id "args/objet"'),
        (b"# helm-compat known failures, format 2", "format 2 needs a later helm-compat"),
        ("args/object".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_file_of_known_failures(cli, folder, content, message):
    (folder / "known.txt").write_bytes(content)

    result = cli("conform", "--command", "cat", "--known-failures", "known.txt")

    assert result.exit_code == 2
    assert "known.txt: " in result.stderr
    assert message in result.stderr


LOSSY = ["conform", "--command", "sed s/budget/`<b>`/", "--only=args/object", "--only=text/summary"]


def test_the_text_report_names_each_path(cli):
    assert cli(*LOSSY).stdout.splitlines()[1:-1] == [
        "  lost $.adapter_spec.args.budget: 60",
        '  invented $.adapter_spec.args["`<b>`"]: 60',
        "",
        "Tag      Passed",
        "args     0/1",
        "adapter  0/1",
        "text     1/1",
        "",
    ]


def test_the_other_reports(cli):
    report = cli(*LOSSY, report=True).report
    junit = ElementTree.fromstring(cli(*LOSSY, "--format", "junit").stdout)
    markdown = cli(*LOSSY, "--format", "markdown").stdout

    assert report["tags"]["args"] == {"passed": 0, "total": 1}
    assert report["cases"][0]["faults"][0]["path"] == "$.adapter_spec.args.budget"
    assert (junit.get("tests"), junit.get("failures")) == ("2", "1")
    assert junit.find(".//property[@name='text']").get("value") == "1/1"
    assert "lost $.adapter_spec.args.budget" in junit.find(".//failure").text
    assert "| args | 0/1 |" in markdown
    assert '- `` invented $.adapter_spec.args["`<b>`"]: 60 ``' in markdown


def test_many_faults_are_counted_and_a_readers_words_stay_text(cli):
    many = cli("conform", "--command", "sed s/_prefix/_before/", "--only=args/object")
    words = cli("conform", "--command", shell(r"printf '\033[2J' >&2; false"), "--only=args/object")

    assert "  and 7 more" in many.stdout
    assert "refused: exit status 1: \\x1b[2J" in words.stdout


def test_the_function_gives_the_commands_report(cli):
    report = compat.conform(codec="json", only=["args", "invalid"], skip="run_spec.json")

    printed = cli(
        "conform",
        "--codec",
        "json",
        "--only",
        "args",
        "--only",
        "invalid",
        "--skip",
        "run_spec.json",
        report=True,
    )

    assert not report.ok
    assert report.as_json() == printed.report


@pytest.mark.parametrize("readers", [{}, {"codec": "json", "command": "cat"}])
def test_the_function_needs_one_reader(readers):
    with pytest.raises(compat.CompatError, match="give one reader"):
        compat.conform(**readers)
