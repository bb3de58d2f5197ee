"""Opens the HTML reports that are named as arguments in headless Chromium, and prints what each one shows as JSON.

If the environment variable SHOTS names a directory, screenshots are saved there.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

PHONE_WIDTH = 390
DESKTOP_WIDTH = 1280

COUNT_PAINTED_CHARTS = """
const isPainted = (canvas) =>
  canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
const charts = [...document.querySelectorAll('.chart')];
return charts.filter((chart) => [...chart.querySelectorAll('canvas')].some(isPainted)).length;
"""

MEASURE_HORIZONTAL_OVERFLOW = "return document.documentElement.scrollWidth - document.documentElement.clientWidth"

CHROMIUM_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def open_page(browser, page, width):
    """Loads a page in a window of that many pixels."""
    metrics = {"width": width, "height": 1500, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get(page.absolute().as_uri())
    if "SHOTS" in os.environ:
        browser.save_screenshot(f"{os.environ['SHOTS']}/{page.stem}-{width}.png")


def visible_text(browser):
    return browser.execute_script("return document.body.innerText")


def drag_over_last_quarter(browser):
    """Selects most of the last quarter of the chart of backends with the mouse."""
    chart = browser.find_element("id", "backends")
    quarter_width = chart.size["width"] // 4
    actions = webdriver.ActionChains(browser)
    # The offset is from the chart's centre.
    actions.move_to_element_with_offset(chart, quarter_width + 40, 0)
    actions.click_and_hold()
    actions.move_by_offset(quarter_width - 60, 0)
    actions.release()
    actions.perform()


def examine(browser, page):
    """Returns the facts about one report that t/152_report.pl checks."""
    facts = {}
    open_page(browser, page, PHONE_WIDTH)
    facts["phone_overflow"] = browser.execute_script(MEASURE_HORIZONTAL_OVERFLOW)

    open_page(browser, page, DESKTOP_WIDTH)
    facts["text"] = visible_text(browser)
    facts["title"] = browser.title
    facts["images"] = browser.execute_script("return document.images.length")
    facts["requests"] = browser.execute_script("return performance.getEntriesByType('resource').length")
    facts["painted_charts"] = browser.execute_script(COUNT_PAINTED_CHARTS)

    if facts["painted_charts"]:
        drag_over_last_quarter(browser)
        facts["dragged"] = visible_text(browser)
        browser.find_element("id", "reset").click()
        facts["reset"] = visible_text(browser)

    facts["errors"] = [entry["message"] for entry in browser.get_log("browser")]
    return facts


def main():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    with tempfile.TemporaryDirectory() as profile_directory:
        for flag in CHROMIUM_FLAGS:
            options.add_argument(flag)
        options.add_argument(f"--user-data-dir={profile_directory}")
        # Chromium refuses to use its sandbox as root.
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as browser:
            results = [examine(browser, Path(name)) for name in sys.argv[1:]]
            print(json.dumps(results))


main()
