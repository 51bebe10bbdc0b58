"""Imports each module named on the command line as the first HELM import of a process.

Prints those that fail or that leave a patch out. Each try is a fork, so that the slow packages
which HELM needs are imported only once.
"""

import importlib
import os
import sys
import traceback

import nltk  # noqa: F401
import spacy  # noqa: F401

from compat.helm.activation import Patch
from compat.helm.patches import PATCHES


def try_first(name):
    applied, apply = [], Patch.apply
    Patch.apply = lambda patch, module: (applied.append(patch), apply(patch, module))
    importlib.import_module(name)
    if "helm.benchmark" in sys.modules:
        due = [patch for patch in PATCHES if patch.module in sys.modules]
        assert sorted(map(repr, applied)) == sorted(map(repr, due))


def in_fork(action, *arguments):
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == 0
    try:
        action(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    print([name for name in sys.argv[1:] if not in_fork(try_first, name)])
