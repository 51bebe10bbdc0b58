"""migrate --to and check --against, judged by the snapshots. tests/releases asks real readers."""

import pytest

import compat
from scripts.published import RELEASES
from tests.support import EDGE, FIXTURES, LEGACY, leaves, one_request, read, run_of, tree, write

TARGETS = ["0.1.0", "0.2.0", "0.2.4", "0.4.0", "0.5.4"]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "source", [run_of("0.5.16"), run_of("0.1.0"), FIXTURES / "extended" / "two_turns"]
)
def test_going_down_and_up_again_loses_nothing(cli, source, target, tmp_path):
    down, up, direct = (tmp_path / name for name in ("down", "up", "direct"))

    assert compat.migrate(source, down, to=target).ok
    compat.migrate(down, up)
    compat.migrate(source, direct)

    assert cli("check", down, "--against", target).exit_code == 0
    assert compat.migrate(down, dry_run=True, to=target).counts.keys() == {"unchanged"}
    for name in tree(direct):
        before, after = (set(leaves(read(folder / name))) for folder in (direct, up))
        assert before <= after
        assert {(path[-1], value) for path, value in after - before} <= {("top_logprobs", "{}")}


@pytest.mark.parametrize("release", ["0.1.0", "0.2.2", "0.3.0", "0.5.0"])
def test_a_releases_own_files_are_left_as_they_are(release):
    report = compat.migrate(LEGACY / release, dry_run=True, to=release)

    assert report.counts.keys() <= {"unchanged", "copied"}


def test_what_the_old_reader_ignores_is_kept_and_reported(tmp_path):
    (file,) = compat.migrate(EDGE / "fork", tmp_path, to="0.4.0").files

    notes = {note.path: note.message for note in file.notes}
    assert (
        notes["$.request_states[].instance.data"] == "kept in the file, but HELM 0.4.0 ignores it"
    )
    assert read(tmp_path / "scenario_state.json")["request_states"][0]["instance"]["data"]


@pytest.mark.parametrize(
    ("target", "change", "path"),
    [
        ("0.1.0", {"input": {"text": "", "messages": []}}, "[0].instance.input.messages"),
        ("0.1.0", {"input": {"text": None}}, "[0].instance.input.text"),
        ("0.2.0", {"id": 7}, "[].instance.id"),
        (
            "0.2.0",
            {"perturbation": {"name": "style", "suffix": "!"}},
            "[].instance.perturbation.suffix",
        ),
    ],
)
def test_what_a_release_cannot_hold_is_refused_by_name_and_path(target, change, path, tmp_path):
    state, record = one_request()
    record["instance"] |= change

    source = write(tmp_path / "scenario_state.json", state)
    (file,) = compat.migrate(source, tmp_path / "out", to=target).files

    assert (file.error.path, tree(tmp_path / "out")) == (f"$.request_states{path}", {})
    assert f"HELM {target}" in file.error.message


def test_an_absent_key_keeps_its_meaning(tmp_path):
    state, record = one_request()
    del record["request"]["model"], record["instance"]["input"]["text"]

    compat.migrate(write(tmp_path / "scenario_state.json", state), tmp_path / "out", to="0.2.4")

    (written,) = read(tmp_path / "out" / "scenario_state.json")["request_states"]
    assert (written["request"]["model"], written["instance"]["input"]) == ("", {"text": ""})


def test_data_is_lifted_for_the_first_release_too(tmp_path):
    layouts = FIXTURES.parent / "examples" / "layouts.toml"

    compat.migrate(run_of("0.1.0"), tmp_path, to="0.1.0", layouts=layouts)

    instance = read(tmp_path / "scenario_state.json")["request_states"][0]["instance"]
    assert (type(instance["input"]), bool(instance["data"])) == (str, True)


@pytest.mark.parametrize("release", RELEASES)
def test_every_release_is_a_target(release):
    assert compat.migrate(run_of("0.5.16") / "scenario_state.json", dry_run=True, to=release).ok


def test_check_against_an_older_release_names_the_key_and_the_next_step(cli):
    result = cli("check", run_of("0.5.16"), "--against", "0.4.0", "--jobs", 2)

    assert result.exit_code == 1
    assert "tokens[].top_logprobs: this key is missing, and the reader needs it" in result.stdout
    assert "--to 0.4.0" in result.stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ["migrate", "--dry-run", "--to", "0.9"],
        ["migrate", "--dry-run", "--to", "0.4.0", "--update-class-names"],
        ["check", "--against", "0.9"],
    ],
)
def test_a_wrong_release_cannot_run(cli, arguments):
    assert cli(*arguments, run_of("0.5.16")).exit_code == 2
