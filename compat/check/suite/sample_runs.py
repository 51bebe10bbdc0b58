"""Whole runs of each era, copied out of ``fixtures/``."""

import json
import re
import shutil
import sys
from pathlib import Path

from compat.schemas.releases import releases

# The wheel holds the fixtures in this package. A checkout has them at its root.
_SHIPPED = Path(__file__).with_name("fixtures")
FIXTURES = _SHIPPED if _SHIPPED.is_dir() else Path(__file__).parents[3] / "fixtures"
# The era of HELM with `Instance.data` and custom adapters.
EXTENDED = "extended"


def eras() -> list[str]:
    """The releases that have sample runs, the oldest first, and then the extended HELM."""
    return [
        *(version for version in releases() if (FIXTURES / "legacy" / version).is_dir()),
        EXTENDED,
    ]


def run_names(era: str) -> list[str]:
    return sorted(path.parent.name for path in _suite(era).glob("*/run_spec.json"))


def copy_run(era: str, name: str, folder: Path) -> Path:
    """Put one run, and the media that it may name, into ``folder``. Gives the run's folder."""
    source = _suite(era) / name
    # HELM names the folder after the run. The fixtures cannot, since Windows forbids the ":".
    run_name = json.loads((source / "run_spec.json").read_bytes())["name"]
    if sys.platform == "win32":
        run_name = re.sub(r'[<>:"/\\|?*]', "_", run_name)
    media = FIXTURES / "legacy" / era / "media"
    if media.is_dir():
        shutil.copytree(media, folder / "media", dirs_exist_ok=True)
    return Path(shutil.copytree(source, folder / "benchmark_output" / "runs" / "v1" / run_name))


def copy_output(era: str, folder: Path) -> Path:
    """Put every run of the era, and its suite's files, into ``folder / "benchmark_output"``."""
    names = run_names(era)
    output = folder / "benchmark_output"
    left_out = shutil.ignore_patterns("manifest.json", *names)
    shutil.copytree(_suite(era), output / "runs" / "v1", ignore=left_out)
    for name in names:
        copy_run(era, name, folder)
    return output


def _suite(era: str) -> Path:
    return FIXTURES / EXTENDED if era == EXTENDED else FIXTURES / "legacy" / era / "runs" / "v1"
