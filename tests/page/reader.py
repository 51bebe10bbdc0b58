"""Uses a report page in a browser, from `file://`, as its reader would."""

import csv
import io
import json
from pathlib import Path

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

AXE = Path(__file__).parent / "node_modules" / "axe-core" / "axe.min.js"
# A changed address is drawn from the next task on.
SETTLED = """
const done = arguments[0];
const wait = () => (document.querySelector("[aria-busy]") ? setTimeout(wait, 5) : done());
requestAnimationFrame(() => setTimeout(wait));
"""

in_both_browsers = pytest.mark.parametrize("reader", ["chromium", "firefox"], indirect=True)


class Reader:
    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.run = driver, downloads, driver.execute_script
        self.is_chromium = driver.name != "firefox"
        self.use_screen(1280)
        if self.is_chromium:
            behaviour = {"behavior": "allow", "downloadPath": str(downloads)}
            driver.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)

    def use_screen(self, width, scheme="light", media="screen"):
        """Firefox takes only the width."""
        if not self.is_chromium:
            tab, size = self.driver.current_window_handle, {"width": width, "height": 900}
            self.driver.browsing_context.set_viewport(context=tab, viewport=size)
            return
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"media": media, "features": features}
        )

    def open(self, page, address=""):
        self.driver.get("about:blank")
        self.driver.get(f"{page.as_uri()}#{address}" if address else page.as_uri())
        return self.settle()

    def go(self, address):
        self.run("location.hash = arguments[0]", address)
        return self.settle()

    def settle(self):
        """Wait until the view is drawn, and give all its text, that of closed parts included."""
        self.driver.execute_async_script(SETTLED)
        (text,) = self.texts("main")
        assert "This view cannot be shown" not in text
        assert not self.run("return window.hacked")
        return text

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        # As JSON, since the driver cannot carry a lone surrogate.
        script = """const found = [...document.querySelectorAll(arguments[0])];
        return JSON.stringify(found.map(e => e.textContent))"""
        return json.loads(self.run(script, selector))

    def numbers(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => Number(e.value))"
        return self.run(script, f"{selector} data")

    def pairs(self, title):
        """The keys and values in the section with this title."""
        script = """
        const head = [...document.querySelectorAll("h3")].find(e => e.textContent === arguments[0]);
        const items = [...head.parentNode.querySelectorAll(".pairs > div")];
        return JSON.stringify(items.map(e => [e.firstChild.textContent, e.lastChild.textContent]));
        """
        return dict(json.loads(self.run(script, title)))

    def click(self, selector):
        self.find(selector).click()
        return self.settle()

    def control(self, label):
        return self.driver.find_element(By.XPATH, f"//label[.='{label}']/following-sibling::*")

    def choose(self, label, option):
        Select(self.control(label)).select_by_visible_text(option)
        return self.settle()

    def chosen(self, label):
        return Select(self.control(label)).first_selected_option.text

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()
        return self.settle()

    def has_focus(self, selector):
        return self.run("return document.activeElement.matches(arguments[0])", selector)

    def visible_text(self, selector="main"):
        return self.run("return document.querySelector(arguments[0]).innerText", selector)

    def section(self, title):
        """The text that is on show in the section with this title."""
        return self.driver.find_element(By.XPATH, f"//h3[.='{title}']/following-sibling::*").text

    def count(self):
        """The number of instances or runs that a list says it has."""
        return int(self.texts("[role=status]")[0].split()[0].replace(",", ""))

    def download(self):
        """The rows of the view's CSV file, whose name is then in ``file_name``."""
        self.find(".download").click()
        (file,) = WebDriverWait(self.driver, 30, 0.05).until(
            lambda _: [file for file in self.downloads.glob("*.csv") if file.stat().st_size]
        )
        self.file_name = file.name
        text = file.read_bytes().decode("utf-8-sig")
        file.unlink()
        return list(csv.DictReader(io.StringIO(text, newline="")))

    def barriers(self):
        """What axe finds wrong with the view."""
        assert AXE.exists(), "axe is missing: run `npm install --prefix tests/page`"
        if not self.run("return Boolean(window.axe)"):
            self.run(AXE.read_text("utf-8"))
        script = """axe.run({ resultTypes: ["violations"] }).then(({ violations }) =>
          arguments[0](violations.map(found => [found.id, found.nodes[0].html])))"""
        return self.driver.execute_async_script(script)

    def complaints(self):
        requests = self.run("return performance.getEntriesByType('resource').map(e => e.name)")
        log = self.driver.get_log("browser") if self.is_chromium else []
        return requests + [entry["message"] for entry in log]
