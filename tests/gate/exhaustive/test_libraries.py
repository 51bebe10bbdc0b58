"""Which cattrs and dacite the candidate runs with."""

import json
import re
import shlex
import sys
import zipfile
from importlib.metadata import version

import pytest

import compat
from tests.gate import stats_fork
from tests.gate.driver import CODEC, FORK, edited, run

PINS = ["cattrs~=99.2", "dacite~=99.6"]
METADATA = "Name: crfm-helm\nRequires-Dist: {}\nRequires-Dist: cattrs (~=99.2)\nRequires-Dist: {}\n"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_COMPAT_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", f"\ufeff[project]\ndependencies = {['numpy', *PINS]}"),
        (
            "setup.cfg",
            "[options]\ninstall_requires=\n  # Common\n  cattrs~=99.2\n  dacite~=99.6 # 5%",
        ),
        ("requirements.txt", "-r more.txt\r\ncattrs~=99.2 \\\r\n --hash=a\r\ndacite ~= 99.6\r\n"),
        ("requirements.txt", "cattrs<1; python_version < '3'\n" + "\n".join(PINS)),
        ("crfm_helm-1.dist-info/METADATA", METADATA.format("cattrs; extra == 'a'", PINS[1])),
    ],
)
def test_each_place_that_declares_them(tmp_path, name, text):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text, encoding="utf-8")

    source = edited(FORK, tmp_path / "src")

    with pytest.raises(compat.CompatError, match=re.escape(f"needs {' and '.join(PINS)}, and the")):
        compat.schema(source=source)


def test_pins_do_not_count_for_another_python_or_for_other_classes(tmp_path):
    (tmp_path / "requirements.txt").write_text("\n".join(PINS))
    (tmp_path / "mine.py").write_text(stats_fork.FORK)

    assert compat.schema(source=edited(FORK, tmp_path), python=sys.executable)["libraries"]
    assert compat.schema(source=tmp_path, root="mine:Stat")["classes"]


def test_a_damaged_setup_cfg(tmp_path):
    (tmp_path / "setup.cfg").write_text("install_requires = cattrs")

    with pytest.raises(compat.CompatError, match=r"not a setup\.cfg"):
        compat.schema(source=edited(FORK, tmp_path))


def test_nothing_is_installed_if_this_python_has_what_the_first_requirement_asks(tmp_path):
    (tmp_path / "requirements.txt").write_text(
        f"cattrs=={version('cattrs')}\ncattrs==1\ndacite~=1.6"
    )

    assert compat.schema(source=edited(FORK, tmp_path))["libraries"]["cattrs"] == version("cattrs")
    assert not (tmp_path / "cache").exists()


def test_an_open_range_gets_the_newest_and_not_ours(tmp_path):
    (tmp_path / "requirements.txt").write_text("cattrs>=22")

    with pytest.raises(compat.CompatError, match="needs cattrs>=22, and the install failed"):
        compat.schema(source=edited(FORK, tmp_path))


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
    assert f"into {command[-2]}" in run(*arguments).stderr
    monkeypatch.delenv("PIP_FIND_LINKS")

    warm = run(*arguments)

    assert (warm.exit_code, warm.stderr) == (0, "")
    assert json.loads(warm.stdout)["libraries"]["dacite"] == "99.0"
