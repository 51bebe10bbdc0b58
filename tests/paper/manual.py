"""Follows docs/paper.md in a folder, as its reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT

PAGE = (ROOT / "docs" / "paper.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


def shell(command, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "encoding": "utf-8"}
    done = subprocess.run(command, shell=True, capture_output=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def follow(folder):
    """Save the page's metric and run its commands. Returns the table that they wrote."""
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "my_metrics.py").write_text(blocks("python")[0])
    for command in blocks("sh"):
        shell(command, folder)
    return (folder / "table.tex").read_text("utf-8")
