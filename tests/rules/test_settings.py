"""Which pyproject.toml a setting comes from."""

from pathlib import Path

import pytest

import compat
from tests.support import run_of


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def project(folder, text="[tool.helm-compat]\nsteps = 'absent.toml'"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "pyproject.toml").write_text(text)


def migrate():
    return compat.migrate(run_of("0.5.16") / "run_spec.json", dry_run=True)


@pytest.mark.parametrize(
    ("source", "naming", "expected"),
    [
        ("fork", [".", "fork"], "."),
        ("fork", ["fork", "fork/src"], "fork"),
        ("fork/src", ["fork", "fork/src"], "fork/src"),
        ("fork/src", ["fork"], "fork"),
    ],
)
def test_the_first_file_that_names_steps_wins_and_they_lie_beside_it(source, naming, expected):
    for folder in (".", "fork", "fork/src"):
        project(folder, "[tool.other]\nsteps = 'other.toml'")
    for folder in naming:
        project(folder)

    with pytest.raises(compat.CompatError, match="no such file") as raised:
        compat.run_gate("0.5.16", source=source)

    assert Path(raised.value.file).resolve() == Path(expected, "absent.toml").resolve()


def test_only_a_folder_named_src_has_the_settings_of_its_parent():
    project("fork")
    Path("fork/lib").mkdir()

    with pytest.raises(compat.CompatError) as raised:
        compat.run_gate("0.5.16", source="fork/lib", root="no_such_module")

    assert "absent.toml" not in str(raised.value)


@pytest.mark.parametrize("text", ["", "[tool.other]\nsteps = 'a'", "[tool.helm-compat.gate]"])
def test_an_absent_setting_names_no_steps(text):
    project(".", text)

    assert migrate().ok


@pytest.mark.parametrize("key", ["tool", "tool.helm-compat", "tool.helm-compat.steps"])
def test_a_setting_of_the_wrong_type_is_refused_with_its_place(key):
    project(".", f"{key} = 1")

    with pytest.raises(compat.CompatError, match="expected") as raised:
        migrate()

    assert (raised.value.file, raised.value.path) == ("pyproject.toml", f"$.{key}")
