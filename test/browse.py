"""Opens reports in headless Chromium, and prints what it finds as JSON. With SHOTS set, it saves pictures there."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

PAINTED = """return [...document.querySelectorAll('.chart')].filter((chart) => [...chart.querySelectorAll('canvas')].some(
  (canvas) => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean))).length"""


def resize(browser, width, page):
    metrics = {"width": width, "height": 1500, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get(page.absolute().as_uri())
    if "SHOTS" in os.environ:
        browser.save_screenshot(f"{os.environ['SHOTS']}/{page.stem}-{width}.png")


def examine(browser, page):
    def text():
        return browser.execute_script("return document.body.innerText")

    resize(browser, 390, page)
    found = {"phone_overflow": browser.execute_script("const e = document.documentElement; return e.scrollWidth - e.clientWidth")}
    resize(browser, 1280, page)
    found |= {
        "text": text(),
        "title": browser.title,
        "images": browser.execute_script("return document.images.length"),
        "requests": browser.execute_script("return performance.getEntriesByType('resource').length"),
        "painted_charts": browser.execute_script(PAINTED),
    }
    if found["painted_charts"]:
        chart = browser.find_element("id", "backends")
        quarter = chart.size["width"] // 4
        drag = webdriver.ActionChains(browser).move_to_element_with_offset(chart, quarter + 40, 0).click_and_hold()
        drag.move_by_offset(quarter - 60, 0).release().perform()
        found["dragged"] = text()
        browser.find_element("id", "reset").click()
        found["reset"] = text()
    return found | {"errors": [entry["message"] for entry in browser.get_log("browser")]}


def main():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    with tempfile.TemporaryDirectory() as profile:
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
        for flag in [*flags.split(), f"user-data-dir={profile}", *(["no-sandbox"] if os.geteuid() == 0 else [])]:
            options.add_argument(f"--{flag}")
        with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as browser:
            print(json.dumps([examine(browser, Path(name)) for name in sys.argv[1:]]))


main()
