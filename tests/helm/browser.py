"""HELM's web page, served on loopback and opened in headless Chromium."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import quote

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

SWITCHES = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1280,1760",
    # The page asks for an icon and a list of projects from HELM's own site.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def _program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, f"{names[0]} is not on PATH; on Debian, install chromium and chromium-driver"
    return found


@contextmanager
def chromium(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = _program("google-chrome", "chromium", "chromium-browser")
    for switch in [*SWITCHES, f"--user-data-dir={profile}"]:
        options.add_argument(switch)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root otherwise.
    with webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver"))) as driver:
        yield driver


@contextmanager
def serving(environment, suite):
    """Serve the folder of a suite or a release, and give the page's address."""
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    kind = "--release" if suite.parent.name == "releases" else "--suite"
    command = [environment.python, "-m", "compat.helm.serve", kind, suite.name]
    command += ["--output-path", str(suite.parents[1]), "--port", str(port)]
    log = suite.parents[1] / f"server-{port}.log"
    with log.open("w") as stream, subprocess.Popen(command, cwd=suite, stderr=stream) as server:
        try:
            deadline = time.monotonic() + 120
            while not _is_listening(port):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline
                time.sleep(0.1)
            assert f"Listening on http://127.0.0.1:{port}/" in log.read_text()
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for_text(driver, text):
    """Returns all the text that the page shows once ``text`` is part of it."""
    body = driver.find_element(By.TAG_NAME, "body")
    WebDriverWait(driver, 30, 0.05).until(
        lambda _: text in body.text, f"the page never showed {text!r}"
    )
    return body.text


def visit(driver, address, route, text):
    """Load a page afresh, and return its text once ``text`` is part of it."""
    driver.get("about:blank")
    driver.get(f"{address}/#/{route}")
    return wait_for_text(driver, text)


def open_run(driver, address, run_name):
    """Open a run's page and its first instance's data. Returns the pairs that are on show."""
    visit(driver, address, f"runs/{quote(run_name, safe='')}", "View instance data annotations")
    return open_panels(driver, "instance data")[0]


def open_panels(driver, title):
    """Open each annotation panel of this title, and give the pairs that each shows."""
    found = []
    for panel in driver.find_elements(By.XPATH, f"//details[summary='View {title} annotations']"):
        # A real click would miss while the panel above it is still sliding open.
        driver.execute_script("arguments[0].click()", panel.find_element(By.TAG_NAME, "summary"))
        keys = panel.find_elements(By.TAG_NAME, "h3")
        values = [key.find_element(By.XPATH, "following-sibling::*") for key in keys]
        WebDriverWait(driver, 30, 0.05).until(lambda _, last=values[-1]: last.text)
        found.append({key.text: value.text for key, value in zip(keys, values, strict=True)})
    return found


def table_row(driver, label):
    """The cells of the table row whose first cell holds ``label``."""
    for row in driver.find_elements(By.CSS_SELECTOR, "tbody tr"):
        cells = row.find_elements(By.TAG_NAME, "td")
        if label in cells[0].text:
            return cells
    raise AssertionError(f"no row has the label {label}")
