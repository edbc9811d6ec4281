"""Use the report and the review page in headless Chromium."""

import atexit
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import cache

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DRIVER = shutil.which("chromedriver")
needs_chromium = pytest.mark.skipif(
    not (CHROMIUM and DRIVER), reason="Chromium or its driver is absent"
)

_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    *("--disable-dev-shm-usage", "--window-size=1400,950"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]


@contextmanager
def reviewing(folder):
    """Gives the server's process and its address, and kills it without warning at the end."""
    command = [sys.executable, "-m", "radiosift", "review", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, next(line.strip() for line in server.stdout if line.startswith("http"))
        finally:
            server.kill()


@contextmanager
def reviewing_here(folder):
    """Give a server that runs in this process, which is quicker and lets a test reach into it."""
    from radiosift.review.server import Server

    server = Server(folder, threads=1)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


@cache
def _started_browser():
    browser = Browser()
    atexit.register(browser.quit)
    return browser


def shared_browser():
    """Give the one browser of all tests, with one blank tab and an empty log."""
    browser = _started_browser()
    for tab in browser.window_handles[1:]:
        browser.switch_to.window(tab)
        browser.close()
    browser.switch_to.window(browser.window_handles[0])
    browser.get("about:blank")
    browser.resize(1400, 900)
    browser.get_log("browser")
    return browser


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = CHROMIUM
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in _FLAGS:
            options.add_argument(flag)
        # With both programs named, Selenium has nothing to download.
        super().__init__(options, webdriver.ChromeService(DRIVER))

    def text(self, name):
        return self.execute_script("return document.getElementById(arguments[0]).textContent", name)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.execute_script(script, selector)

    def value(self, expression):
        return self.execute_script(f"return {expression}")

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def until(self, condition):
        WebDriverWait(self, 60, 0.02).until(lambda _: condition())

    def visit(self, url):
        self.get(url)
        self.until(lambda: self.text("title"))

    def press(self, keys):
        webdriver.ActionChains(self).send_keys(keys).perform()

    def move_with(self, key):
        """Press a key that leads to another source. Returns the title of the one that was left."""
        title = self.text("title")
        self.press(key)
        self.until(lambda: self.text("title") != title)
        return title
