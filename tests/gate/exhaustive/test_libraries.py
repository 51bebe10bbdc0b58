"""Which cattrs and dacite the candidate runs with."""

import json
import shlex
import sys
import zipfile
from importlib.metadata import version

import pytest

from compat import CompatError
from compat.gate.process import Source, declared_requirements, library_folders
from tests.gate.driver import CODEC, FORK, edited, run

PINS = ["cattrs~=22.2", "dacite~=1.6"]
METADATA = "Name: crfm-helm\nRequires-Dist: {}\nRequires-Dist: cattrs (~=22.2)\nRequires-Dist: {}\n"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_COMPAT_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", f"\ufeff[project]\ndependencies = {['numpy', *PINS]}"),
        (
            "setup.cfg",
            "[options]\ninstall_requires=\n  # Common\n  cattrs~=22.2\n  dacite~=1.6 # 5%",
        ),
        ("requirements.txt", "-r more.txt\r\ncattrs~=22.2 \\\r\n --hash=a\r\ndacite ~= 1.6\r\n"),
        ("requirements.txt", "cattrs<1; python_version < '3'\n" + "\n".join(PINS)),
        ("crfm_helm-1.dist-info/METADATA", METADATA.format("cattrs; extra == 'a'", PINS[1])),
    ],
)
def test_each_place_that_declares_them(tmp_path, name, text):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text, encoding="utf-8")

    assert Source(tmp_path / "src").requirements() == PINS
    assert Source(tmp_path, python=sys.executable).requirements() == []
    assert Source(tmp_path, roots=("mine:Spec",)).requirements() == []


def test_a_damaged_setup_cfg(tmp_path):
    (tmp_path / "setup.cfg").write_text("install_requires = cattrs")

    with pytest.raises(CompatError, match=r"not a setup\.cfg"):
        declared_requirements(tmp_path)


def test_nothing_is_installed_if_this_python_has_what_the_first_requirement_asks():
    assert library_folders([f"cattrs=={version('cattrs')}", "cattrs==1", "dacite~=1.6"]) == []


def test_an_open_range_gets_the_newest_and_not_ours():
    with pytest.raises(CompatError, match="needs cattrs>=22, and the install failed"):
        library_folders(["cattrs>=22"])


def test_the_baselines_libraries_are_installed_once_or_the_error_has_the_command(
    tmp_path, fork_snapshot, monkeypatch
):
    recorded = json.loads(fork_snapshot.read_text())
    recorded["libraries"]["dacite"] = "99.0"
    (baseline := tmp_path / "schema.json").write_text(json.dumps(recorded))
    check = "import dacite\nassert dacite.IS_99\nimport json"
    source = edited(FORK, tmp_path, (CODEC, "import json", check))
    arguments = "gate", "--against", baseline, "--source", source, "--format=json"

    refused = run(*arguments)

    assert (refused.exit_code, refused.stdout) == (2, "")
    command = shlex.split(refused.stderr.rpartition("where pip works: ")[2])
    assert command[-1] == "dacite==99.0"

    with zipfile.ZipFile(tmp_path / "dacite-99.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("dacite.py", "IS_99 = True")
        info = {
            "METADATA": "Metadata-Version: 2.1\nName: dacite\nVersion: 99.0\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }
        for name, text in info.items():
            wheel.writestr(f"dacite-99.0.dist-info/{name}", text)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    assert library_folders(command[-1:]) == command[-2:-1]
    monkeypatch.delenv("PIP_FIND_LINKS")

    warm = run(*arguments)

    assert (warm.exit_code, warm.stderr) == (0, "")
    assert json.loads(warm.stdout)["libraries"]["dacite"] == "99.0"
