"""A virtual environment with a skeleton of HELM: every patched name, and nothing else."""

import subprocess
import sysconfig
import venv
from collections import defaultdict
from pathlib import Path

import pytest

from compat.helm.patches import PATCHES

DATACLASS = "@__import__('dataclasses').dataclass(frozen=True)\nclass {}:\n    id: str = ''\n"


class Sandbox:
    def __init__(self, folder):
        venv.create(folder)
        paths = sysconfig.get_paths(vars={"base": str(folder), "platbase": str(folder)})
        self.folder = folder
        self.python = Path(paths["scripts"], "python")
        self.packages = Path(paths["purelib"])
        # Stands for the installed package and its dependencies.
        self.link = self.packages / "zz-helm-compat.pth"
        self.link.write_text(f"{Path(__file__).parents[2]}\n{sysconfig.get_path('purelib')}\n")
        self._write_helm()

    def _write_helm(self):
        sources = defaultdict(lambda: defaultdict(list))
        for patch in PATCHES:
            owner, _, name = patch.name.rpartition(".")
            assert name not in sources[patch.module][owner], f"{patch.name} is patched twice"
            sources[patch.module][owner].append(name)
        for module, owners in sources.items():
            text = "".join(map(DATACLASS.format, owners.pop("", [])))
            for owner, names in owners.items():
                text += f"class {owner}:\n" + "".join(f"    def {n}(self): ...\n" for n in names)
            file = self.source(module)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        for package in (self.packages / "helm").glob("**/"):
            (package / "__init__.py").touch()

    def source(self, module):
        return self.packages.joinpath(*module.split(".")).with_suffix(".py")

    def run(self, *arguments):
        command = [self.python, *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def helm_compat(self, *arguments):
        return self.run("-c", "from compat.cli.main import main; main()", *arguments)


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path / "my énv")
