"""Reads a page back without a browser, as ``page/data/`` does."""

import base64
import json
import re
import struct
import zlib
from bisect import bisect_right
from functools import cache
from itertools import accumulate

import compat

_PIECE = re.compile(r'<script type="application/octet-stream" id="piece/([^"]+)">([^<]*)</script>')


class Page:
    def __init__(self, path):
        self.path, self.html = path, path.read_text("utf-8")
        self.pieces = {
            name: zlib.decompress(base64.b64decode(text))
            for name, text in _PIECE.findall(self.html)
        }
        self.index = self["index"]
        self._texts = cache(self._texts)

    @classmethod
    def of(cls, runs, folder, **options):
        result = compat.report(runs, folder / "report.html", **{"on_error": "raise"} | options)
        page = cls(folder / "report.html")
        page.result = result
        return page

    def __getitem__(self, name):
        return json.loads(self.pieces[name])

    def _texts(self, pool, number):
        starts = self.index["pools"][pool]["words"]
        words = [word for place in range(len(starts)) for word in self[f"{pool}/words/{place}"]]
        planes = self.pieces[f"{pool}/{number}"]
        count = len(planes) // 4
        packed = bytearray(len(planes))
        for plane in range(4):
            packed[plane::4] = planes[plane * count : (plane + 1) * count]
        texts = [[]]
        for word in struct.unpack(f"<{count}I", packed):
            texts[-1].append(words[word]) if word else texts.append([])
        return [" ".join(text) for text in texts[:-1]]

    def text(self, leaf):
        if not isinstance(leaf, int):
            return "".join(map(self.text, leaf)) if isinstance(leaf, list) else leaf
        pool, number = ("other", ~leaf) if leaf < 0 else ("searched", leaf)
        starts = self.index["pools"][pool]["texts"]
        place = bisect_right(starts, number) - 1
        return self._texts(pool, place)[number - starts[place]]

    def objects(self, stored):
        """Each object's values by JSON path."""
        return [
            {
                path: self.text(leaf) if is_string else json.loads(self.text(leaf))
                for (path, is_string), leaf in zip(
                    json.loads(self.text(shape)), leaves, strict=True
                )
            }
            for shape, *leaves in stored
        ]

    def record(self, run, row):
        """The instance, and then each of its request states."""
        piece, place = divmod(row, self.index["recordsPerPiece"])
        return self.objects(self[f"records/{run}/{piece}"][place])

    def everything(self):
        """All that the file holds, unpacked, as one text."""
        pools = self.index["pools"].items()
        texts = (
            t for pool, it in pools for n in range(len(it["texts"])) for t in self._texts(pool, n)
        )
        return "\n".join(
            [self.html, *(it.decode("latin-1") for it in self.pieces.values()), *texts]
        )

    def leaderboard(self, group, title):
        return self[
            f"leaderboard/{self.index['leaderboards'].index({'group': group, 'title': title})}"
        ]

    def slices(self, metric, by):
        place = [found["name"] for found in self.index["metrics"]].index(metric)
        return self[f"slices/{place}/{self.index['metrics'][place]['slices'].index(by)}"]

    def run(self, number):
        piece, place = divmod(number, self.index["runsPerPiece"])
        return self[f"runs/{piece}"][place]

    def comparison(self, a, b):
        return self[f"comparisons/{a}"][str(b)]

    def tables(self):
        """Every leaderboard and every table of slices."""
        return [self[name] for name in self.pieces if name.startswith(("leaderboard/", "slices/"))]

    def rows_behind(self, cell):
        """For each run, the rows that the cell's link opens."""
        size = self.index["selections"]["perPiece"]
        return {
            run: list(accumulate(self[f"selections/{number // size}"][number % size]))
            for run, number in cell.get("behind", ())
        }


def page_scores(path):
    """Each score of a written page, by its table's group, its metric, its row and its column.

    The group is "Ranks" or "By task", the title of one of HELM's groups, or the column of a slice.
    A score has a ``value``, and may have a ``count``, an ``interval`` and a ``rank``.
    """
    return {
        (table.get("by") or table["group"], column["metric"], label_text(row["label"]), title): cell
        for table in Page(path).tables()
        for row in table["rows"]
        for column, cell in zip(table["columns"], row["cells"], strict=True)
        for title in [_title(column)]
        if cell["value"] is not None
    }


def label_text(label):
    text = ", ".join(f"{name}: {value}" for name, value in label["settings"])
    return f"{label['model']} [{text}]" if text else label["model"]


def _title(column):
    return " - ".join(filter(None, [column["title"], column.get("detail")]))


def cells(table):
    """The cells that have a score, by the texts of their row and column."""
    return {
        (label_text(row["label"]), _title(column)): cell
        for row in table["rows"]
        for column, cell in zip(table["columns"], row["cells"], strict=True)
        if cell["value"] is not None
    }
