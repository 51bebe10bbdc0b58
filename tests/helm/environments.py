"""Runs HELM's commands offline, in this environment or in a child that can be enabled."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
EXAMPLES = REPOSITORY / "examples" / "adapters"
SCRIPTS = Path(sysconfig.get_path("scripts"))


def go_offline(scratch):
    """Keep this process and its children from downloading. No command names a proxy server."""
    for name in ("punkt", "punkt_tab"):
        # HELM's metrics download these on import unless a folder of the name exists.
        Path(scratch, "tokenizers", name).mkdir(parents=True)
    os.environ.update(
        NLTK_DATA=str(scratch),
        HF_HUB_OFFLINE="1",
        HF_DATASETS_OFFLINE="1",
        HF_DATASETS_CACHE=str(Path(scratch, "datasets")),
        HF_HUB_DISABLE_TELEMETRY="1",
        SE_OFFLINE="true",
    )


def read(path):
    return json.loads(Path(path).read_bytes())


def table_rows(suite, group):
    rows = read(suite / "groups" / f"{group}.json")[0]["rows"]
    by_label = {row[0]["value"]: [cell.get("value") for cell in row[1:]] for row in rows}
    assert len(by_label) == len(rows), "two rows have one label"
    return by_label


@dataclass(frozen=True)
class Environment:
    python: str

    def run_python(self, *arguments, cwd, check=True, **variables):
        result = subprocess.run(
            [self.python, *map(str, arguments)],
            cwd=cwd,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert not check or result.returncode == 0, result.stdout[-3000:] + result.stderr[-5000:]
        return result

    def run(self, command, *arguments, **options):
        if command == "helm-summarize":
            # Its threads parse templates with `ast`, which now and then fails on CPython 3.11.
            arguments = (*arguments, "--num-threads", 1)
        return self.run_python(SCRIPTS / command, *arguments, **options)


STOCK = Environment(sys.executable)


def enabled_environment(folder):
    """A virtual environment that sees this one's packages, so that this one stays stock."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    parent = sysconfig.get_path("purelib")
    (packages / "parent.pth").write_text(f"import site; site.addsitedir({parent!a})\n")
    environment = Environment(str(folder / "bin" / "python"))
    environment.run("helm-compat", "enable", cwd=folder)
    return environment


def run_examples(environment, folder):
    """Run and summarize the examples as their README does. Returns the suite's folder."""
    entries, schema = EXAMPLES / "run_entries.conf", EXAMPLES / "schema.yaml"
    run = ("helm-run", "--conf-paths", entries, "--suite", "examples", "--max-eval-instances", 10)
    environment.run(*run, cwd=folder, HF_HUB_OFFLINE="0")  # GPT-2 comes from the model hub.

    # Whoever summarizes may not have the adapters' package.
    absent = folder / "absent"
    absent.mkdir()
    (absent / "helm_example_adapters.py").write_text("raise SystemExit('imported the adapters')")
    summarize = ("helm-summarize", "--suite", "examples", "--schema-path", schema)
    environment.run(*summarize, cwd=folder, PYTHONPATH=str(absent))
    return folder / "benchmark_output" / "runs" / "examples"
