"""Rewrite fixtures/legacy, or only the folders of the releases given as arguments."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.legacy.plan import PLAN, RUNS, SUITE
from scripts.published import REPOSITORY, install, release

CORPUS = REPOSITORY / "fixtures" / "legacy"
# What helm-run and helm-summarize really use. Everything else is stood in for.
LIBRARIES = (
    "cattrs==22.2.0 colorlog dacite==1.6.0 importlib-resources Mako numpy Pillow pyhocon pyyaml "
    "retrying scipy sqlitedict tqdm uncertainty-calibration"
)
KEPT = (
    f"runs/{SUITE}/*:*/*.json",
    f"runs/{SUITE}/run*.json",
    f"runs/{SUITE}/summary.json",
    "releases/r1/summary.json",
    "scenario_instances/*/input_instances.json",
)
METHOD = (
    "Written by the release's own helm-run and helm-summarize, with cattrs 22.2.0 and dacite "
    "1.6.0, on invented text. A local function answers for simple/model1, and text is tokenized "
    "at spaces."
)
EDITS = [
    "A run's folder is named by what precedes the colon in the run's name.",
    "definition_path in scenario.json is made relative to the repository.",
    "Leaderboard tables, schema.json, costs.json and caches are left out.",
]


def write_runs(version: str, scratch: Path) -> None:
    folders = [release(version), install("run-libraries", *LIBRARIES.split()), REPOSITORY]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, folders)),
        "PYTHONHASHSEED": "0",
    }
    done = subprocess.run(
        [sys.executable, "-m", "scripts.legacy.write"],
        cwd=scratch,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{done.stdout}\nHELM {version} failed.")


def collect(scratch: Path, target: Path) -> None:
    output = scratch / "benchmark_output"
    for file in (file for pattern in KEPT for file in output.glob(pattern)):
        copy = target.joinpath(*(part.partition(":")[0] for part in file.relative_to(output).parts))
        copy.parent.mkdir(parents=True, exist_ok=True)
        content = file.read_bytes()
        if file.name == "scenario.json":
            content = re.sub(rb'(?<="definition_path": ")[^"]*(?=scripts/legacy/)', b"", content)
        copy.write_bytes(content)
    if "media" in PLAN[target.name]:
        shutil.copytree(scratch / "media", target / "media")


def write_manifest() -> None:
    manifest = {
        version: {
            "command": f"python -m scripts.legacy {version}",
            "written_by": f"crfm-helm=={version}",
            "method": METHOD,
            "edits": EDITS,
            "runs": {name: RUNS[name] for name in names},
        }
        for version, names in PLAN.items()
    }
    (CORPUS / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


if __name__ == "__main__":
    for version in sys.argv[1:] or PLAN:
        print(f"HELM {version}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            write_runs(version, Path(scratch))
            shutil.rmtree(CORPUS / version, ignore_errors=True)
            collect(Path(scratch), CORPUS / version)
    write_manifest()
