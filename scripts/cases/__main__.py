"""Rewrite the conformance cases and their manifest: python -m scripts.cases"""

import json
import shutil

from compat.check.suite.manifest import FOLDER
from scripts.cases.writing import files

if __name__ == "__main__":
    manifest = FOLDER / "manifest.json"
    version = json.loads(manifest.read_bytes())["version"] if manifest.exists() else 0
    stored = {
        path.relative_to(FOLDER).as_posix(): path.read_bytes() for path in FOLDER.rglob("*.json")
    }
    if files(version) != stored:
        # Scores of different cases cannot be compared, so any change is a new version.
        version += 1
        new = files(version)
        shutil.rmtree(FOLDER, ignore_errors=True)
        for name, content in new.items():
            (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
            (FOLDER / name).write_bytes(content)
    print(f"The cases are at version {version}.")
