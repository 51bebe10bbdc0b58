"""Headless Firefox that makes no request of its own."""

import os
import shutil
from contextlib import contextmanager

from selenium import webdriver

OFF = [
    "app.normandy.enabled",
    "app.update.enabled",
    "browser.newtabpage.enabled",
    "browser.region.update.enabled",
    "browser.safebrowsing.downloads.enabled",
    "browser.safebrowsing.malware.enabled",
    "browser.safebrowsing.phishing.enabled",
    "browser.search.update",
    "datareporting.healthreport.uploadEnabled",
    "datareporting.policy.dataSubmissionEnabled",
    "datareporting.usage.uploadEnabled",
    "dom.push.connection.enabled",
    "extensions.getAddons.cache.enabled",
    "extensions.systemAddon.update.enabled",
    "extensions.update.enabled",
    "media.gmp-manager.updateEnabled",
    "network.captive-portal-service.enabled",
    "network.connectivity-service.enabled",
    "toolkit.telemetry.unified",
    # The list of downloads would open over the page.
    "browser.download.alwaysOpenPanel",
]
PREFERENCES = dict.fromkeys(OFF, False) | {
    # Whatever is left can look up no name, by any means, and has no proxy to ask.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "browser.download.folderList": 2,
}


@contextmanager
def firefox(downloads):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    # With the driver's path, Selenium does not try to download one.
    driver_path = shutil.which("geckodriver")
    assert program, "Firefox is not on PATH; on Debian, install firefox-esr"
    assert driver_path, "geckodriver is not on PATH; conda-forge has it"
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("-headless")
    for name, value in (PREFERENCES | {"browser.download.dir": str(downloads)}).items():
        options.set_preference(name, value)
    environment = os.environ | {
        "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1",
        "MOZ_CRASHREPORTER_DISABLE": "1",
    }
    service = webdriver.FirefoxService(driver_path, env=environment)
    with webdriver.Firefox(options, service) as driver:
        yield driver
