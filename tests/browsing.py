"""Run `radiosift review`, and use its page in headless Chromium."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DRIVER = shutil.which("chromedriver")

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

    def until(self, condition):
        WebDriverWait(self, 60, 0.02).until(lambda _: condition())

    def visit(self, url):
        self.get(url)
        self.until(lambda: self.text("title"))

    def press(self, key):
        webdriver.ActionChains(self).send_keys(key).perform()

    def move_with(self, key):
        """Press a key that leads to another source. Returns the title of the one that was left."""
        title = self.text("title")
        self.press(key)
        self.until(lambda: self.text("title") != title)
        return title
