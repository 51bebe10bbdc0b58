"""Settings files."""

import os
import sys
from pathlib import Path
from typing import Any

from compat.errors import CompatError, in_file

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    with in_file(path):
        try:
            return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise CompatError("not UTF-8 text, which TOML must be; save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise CompatError(f"not TOML: {error}") from None
        except (RecursionError, ValueError):
            raise CompatError("a value is nested too deeply, or has thousands of digits") from None
