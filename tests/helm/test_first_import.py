"""With the extension enabled, any module of HELM may be the first that a program imports."""

from pathlib import Path

MODULES = [
    # The start-up hook runs while these are half imported, since they import helm.benchmark.
    "helm.common.codec",
    "helm.common.context",
    # These are patched with code that imports other modules of HELM.
    "helm.benchmark.runner",
    "helm.benchmark.scenarios.scenario",
]


def test_any_module_may_come_first(enabled, tmp_path):
    script = Path(__file__).with_name("first_imports.py")

    result = enabled.run_python(script, *MODULES, cwd=tmp_path)

    assert result.stdout == "[]\n", result.stderr
