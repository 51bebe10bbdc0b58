"""``enable``, ``disable``, the start-up hook and ``install()``."""

import json
import sys

from click.testing import CliRunner

from tests.support import main

HAS_DATA = (
    "from helm.benchmark.scenarios.scenario import Instance; print(hasattr(Instance, 'data'))"
)


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return {file: file.read_bytes() for file in files}


def test_enable_adds_one_file_and_disable_takes_it_away(sandbox):
    def state(command):
        return json.loads(sandbox.helm_compat(command, "--format", "json").stdout)

    before = contents(sandbox.packages)
    assert sandbox.run("-c", HAS_DATA).stdout == "False\n"

    enabled = state("enable")
    (hook,) = contents(sandbox.packages).keys() - before.keys()
    assert enabled == {"enabled": True, "changed": True, "files": [str(hook)]}
    assert sandbox.helm_compat("enable").stdout.startswith("Already enabled")
    assert sandbox.run("-c", HAS_DATA).stdout == "True\n"

    assert state("disable") == {"enabled": False, "changed": True, "files": [str(hook)]}
    assert sandbox.helm_compat("disable").stdout == "Already disabled.\n"
    assert sandbox.run("-c", HAS_DATA).stdout == "False\n"
    assert contents(sandbox.packages) == before


def test_the_hook_imports_nothing_at_start_up(sandbox):
    modules = "import sys; print(sorted(sys.modules))"
    before = sandbox.run("-c", modules).stdout

    assert sandbox.helm_compat("enable").returncode == 0

    assert sandbox.run("-c", modules).stdout == before


def test_the_hook_is_harmless_after_an_uninstall(sandbox):
    assert sandbox.helm_compat("enable").returncode == 0
    sandbox.link.unlink()
    (sandbox.packages / "compat.py").write_text("raise SystemExit('some other compat')")

    result = sandbox.run("-c", HAS_DATA)

    assert (result.stdout, result.stderr) == ("False\n", "")


def test_install_imports_no_helm_and_may_be_repeated(sandbox):
    program = "import sys, compat.helm as h; h.install(); h.install(); print('helm' in sys.modules)"

    assert sandbox.run("-c", f"{program}; {HAS_DATA}").stdout == "False\nTrue\n"


def test_a_module_whose_import_sets_off_the_hook_is_patched_when_it_is_whole(sandbox):
    """HELM's codec is outside ``helm.benchmark``, and imports it before it defines anything."""
    half_imported = sandbox.source("helm.benchmark.scenarios.scenario")
    half_imported.write_text(
        "import compat.helm\ncompat.helm.install()\n" + half_imported.read_text()
    )

    result = sandbox.run("-c", HAS_DATA)

    assert (result.stdout, result.stderr) == ("True\n", "")


def test_whatever_helm_lacks_is_named_at_once(sandbox):
    assert sandbox.helm_compat("enable").returncode == 0
    sandbox.source("helm.benchmark.executor").write_text("class Executor: ...")
    sandbox.source("helm.common.codec").unlink()
    lacks = "lacks helm.common.codec._converter, helm.benchmark.executor.Executor.process, which"

    enable = sandbox.helm_compat("enable")

    assert (enable.returncode, enable.stderr.count("\n")) == (2, 1)
    assert lacks in enable.stderr
    assert lacks in sandbox.run("-c", HAS_DATA).stderr
    assert sandbox.helm_compat("disable").returncode == 0


def test_a_helm_with_its_own_data_field_is_left_alone(sandbox):
    scenario = sandbox.source("helm.benchmark.scenarios.scenario")
    scenario.write_text(scenario.read_text() + "    data: int = 0\n")

    result = sandbox.run("-c", f"import compat.helm; compat.helm.install(); {HAS_DATA}")

    assert "has its own Instance.data" in result.stderr


def test_the_summarizer_run_by_path_does_not_go_unpatched(sandbox):
    assert sandbox.helm_compat("enable").returncode == 0
    script = sandbox.source("helm.benchmark.presentation.summarize")
    script.write_text("import helm.benchmark\n" + script.read_text())

    assert "run `helm-summarize`" in sandbox.run(script).stderr


def test_enable_without_helm_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "helm", None)

    result = CliRunner().invoke(main, ["enable"])

    assert result.exit_code == 2
    assert "pip install crfm-helm" in result.stderr
