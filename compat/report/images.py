"""Embeds the local images that runs name."""

from base64 import b64encode
from pathlib import Path

from compat.model.notes import Notes
from compat.report.html import Pieces
from compat.storage.locations import is_on_disk

_LARGEST_IMAGE = 5_000_000
_MOST_IMAGE_BYTES = 200_000_000
_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".gif", ".webp"}
# A run could name any file. Only one that starts as a picture does is taken, and never an SVG.
_IMAGE_SIGNATURES = {
    "png": (0, b"\x89PNG\r\n\x1a\n"),
    "jpeg": (0, b"\xff\xd8\xff"),
    "gif": (0, b"GIF8"),
    "webp": (8, b"WEBPVP8"),
}


class Images:
    """Adds each image to the page once. One that cannot be added stays a name, with a note.

    A relative location is looked for from the folder above the run's ``benchmark_output``, where
    HELM ran, and from that folder itself. No file outside the former is read.
    """

    def __init__(self, pieces: Pieces, notes: Notes) -> None:
        self._pieces, self._notes = pieces, notes
        self._numbers: dict[Path, int | None] = {}
        self._count = self._size = 0

    def number(self, run_path: str, location: str) -> int | None:
        """The N of the piece ``images/N`` that holds this medium, or None."""
        if Path(location).suffix.lower() not in _IMAGE_SUFFIXES:
            return None
        try:
            file = _local_file(run_path, location)
            if file and file not in self._numbers:
                self._numbers[file] = self._add(file, location)
        except (OSError, ValueError):
            file = None
        if file is None:
            sentence = "images that are not files in or beside the runs' folder are only named"
            self._notes.add(sentence, location)
        return self._numbers[file] if file else None

    def _add(self, file: Path, location: str) -> int | None:
        size = file.stat().st_size
        if size > _LARGEST_IMAGE or self._size + size > _MOST_IMAGE_BYTES:
            limits = f"{_LARGEST_IMAGE // 10**6} MB each, or {_MOST_IMAGE_BYTES // 10**6} MB in all"
            self._notes.add(f"images past {limits}, are only named", location)
            return None
        content = file.read_bytes()
        for kind, (place, signature) in _IMAGE_SIGNATURES.items():
            if content.startswith(signature, place):
                address = f"data:image/{kind};base64,{b64encode(content).decode()}"
                self._pieces.add(f"images/{self._count}", address)
                self._count, self._size = self._count + 1, self._size + size
                return self._count - 1
        self._notes.add("files that are no PNG, JPEG, GIF or WebP are only named", location)
        return None


def _local_file(run_path: str, location: str) -> Path | None:
    if not is_on_disk(run_path):
        return None
    run = Path(run_path).resolve()
    if run.parent.parent.name == "runs":
        folders = [run.parents[2].parent, run.parents[2]]
    else:
        folders = [run.parent, run]
    files = ((folder / location).resolve() for folder in folders)
    return next(
        (file for file in files if file.is_relative_to(folders[0]) and file.is_file()), None
    )
