"""MOVED: delete once scripts/older_readers.py uses ``Pipeline``."""

from typing import Any

from compat.migrate.options import Options
from compat.migrate.pipeline import Pipeline


def Recipe(hint: Any, to: str) -> tuple[Any, Options]:
    return hint, Options(to=to)


def Migration(recipe: tuple[Any, Options], file: str, instances: Any) -> Pipeline:
    return Pipeline(recipe[1], file, recipe[0])
