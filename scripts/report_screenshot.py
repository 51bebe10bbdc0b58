"""Remakes docs/report.png from the invented quiz of the tests.

Usage: python -m scripts.report_screenshot    (needs selenium, Chromium and chromedriver)
"""

import base64
import tempfile
from pathlib import Path

import compat
from tests.helm.browser import chromium
from tests.page.reader import Reader
from tests.report.suites import write_quiz
from tests.support import ROOT

WIDTH = 1100


def main() -> None:
    with tempfile.TemporaryDirectory() as name, chromium(Path(name, "profile")) as driver:
        folder = Path(name)
        write_quiz(folder / "v1", instances=120)
        compat.report(folder / "v1", folder / "report.html", title="Harbour quiz (invented runs)")
        reader = Reader(driver, folder)
        reader.use_screen(WIDTH, "light")
        reader.open(folder / "report.html")
        legend = reader.find(".legend").rect
        area = {"x": 0, "y": 0, "width": WIDTH, "height": legend["y"] + legend["height"] + 14}
        image = driver.execute_cdp_cmd("Page.captureScreenshot", {"clip": area | {"scale": 1}})
    (ROOT / "docs" / "report.png").write_bytes(base64.b64decode(image["data"]))


if __name__ == "__main__":
    main()
