"""Opens HTML reports in headless Chromium, and prints as JSON what t/152_report.pl needs to know about them.

Usage: browse.py look PAGE...   prints a list with what each page shows at first
       browse.py use PAGE TIME  uses one page with a mouse, a keyboard, a finger and a printer. At the Unix time TIME,
                                the page must have a lock queue in its first half
"""

import base64
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

LAPTOP = {"width": 1280, "height": 720, "deviceScaleFactor": 1, "mobile": False}
PHONE = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": True}

CHROMIUM_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-smooth-scrolling",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)

TEXT_OF_FIRST_SCREEN = """
const isVisible = (node) => node.getBoundingClientRect().bottom <= innerHeight;
return [...document.querySelectorAll('#findings .finding')].filter(isVisible).map((node) => node.innerText).join('');
"""

# Returns where a time is in the main chart, from the left of the window. The horizontal axis is the measure.
X_OF_TIME = """
const axis = document.querySelector('#processes-chart .axis').getBoundingClientRect();
return axis.left + axis.width * (arguments[0] - viewSince()) / (viewUntil() - viewSince());
"""

# Returns whether a layer of the main chart is painted just above the axis, at this distance from the window's left.
IS_PAINTED_AT = """
const chart = document.getElementById('processes-chart');
const axis = chart.querySelector('.axis').getBoundingClientRect();
const point = new DOMPoint(arguments[0], axis.top - 2).matrixTransform(chart.getScreenCTM().inverse());
return [...chart.querySelectorAll('.layer')].some((layer) => layer.isPointInFill(point));
"""

COLORS_OF_WAITS = """
const labels = [...document.querySelectorAll('#waits .swatch')];
return Object.fromEntries(labels.map((swatch) => [swatch.parentNode.innerText, swatch.style.backgroundColor]));
"""


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        self.path = Path(path).absolute()

    def open(self, device=LAPTOP, fragment=""):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", device)
        self.browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": device["mobile"]})
        self.browser.get("about:blank")
        self.browser.get(self.path.as_uri() + fragment)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def text(self, selector="body"):
        """Waits until the page has handled the latest input, and returns the text of an element."""
        self.browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
        return self.run("return document.querySelector(arguments[0]).innerText", selector)

    def period(self):
        return self.text("#span")

    def click(self, selector):
        self.browser.find_element("css selector", selector).click()

    def press(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def chart_middle(self):
        """Scrolls the main chart into the window, and returns the height of its middle."""
        return self.run("""
            const chart = document.getElementById('processes-chart');
            chart.scrollIntoView({block: 'center'});
            return chart.getBoundingClientRect().top + chart.getBoundingClientRect().height / 2;""")

    def mouse(self, kind, x, y, is_down=False):
        event = {"type": kind, "x": x, "y": y, "button": "left" if is_down else "none", "clickCount": 1}
        self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def drag(self, start, end):
        self.mouse("mousePressed", *start, is_down=True)
        self.mouse("mouseMoved", *end, is_down=True)
        self.mouse("mouseReleased", *end, is_down=True)

    def swipe(self, start, end):
        step_count = 10
        for step in range(step_count + 1):
            x, y = (a + (b - a) * step / step_count for a, b in zip(start, end))
            event = {"type": "touchMove" if step > 0 else "touchStart", "touchPoints": [{"x": x, "y": y}]}
            self.browser.execute_cdp_cmd("Input.dispatchTouchEvent", event)
        self.browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def errors(self):
        return [entry["message"] for entry in self.browser.get_log("browser")]


def look(page):
    facts = {}
    page.open(PHONE)
    facts["width_on_phone"] = page.run("return document.documentElement.scrollWidth")

    page.open()
    facts["text"] = page.text()
    facts["first_screen"] = page.run(TEXT_OF_FIRST_SCREEN)
    facts["title"] = page.browser.title
    facts["images"] = page.run("return document.images.length")
    facts["requests"] = page.run("return performance.getEntriesByType('resource').length")
    facts["charts"] = page.run("return [...document.querySelectorAll('figure > svg')].map((chart) => chart.id)")
    facts["wait_colors"] = page.run(COLORS_OF_WAITS)
    facts["errors"] = page.errors()
    return facts


def use_mouse(page, queue_time):
    facts = {}
    page.open()
    facts["whole_period"] = page.period()
    y = page.chart_middle()
    queue_x = page.run(X_OF_TIME, queue_time + 0.5)
    page.mouse("mouseMoved", queue_x, y)
    facts["tooltip_of_queue"] = page.text(".tooltip")
    facts["is_queue_painted"] = page.run(IS_PAINTED_AT, queue_x)

    gap = page.run("return document.querySelector('#processes-chart .gap rect').getBoundingClientRect().toJSON()")
    gap_xs = [gap["left"] + 2, gap["left"] + gap["width"] / 2, gap["right"] - 2]
    facts["is_gap_painted"] = any(page.run(IS_PAINTED_AT, x) for x in gap_xs)
    facts["chart_labels"] = page.run("return document.getElementById('processes-chart').textContent")
    page.mouse("mouseMoved", gap_xs[1], y)
    facts["tooltip_of_gap"] = page.text(".tooltip")

    page.drag((queue_x, y - 60), (queue_x + 10, y + 60))
    facts["period_after_vertical_drag"] = page.period()

    page.drag((gap["right"] + 2, y), (LAPTOP["width"] - 20, y))
    facts["text_after_gap"] = page.text()
    page.click("#reset")
    facts["period_after_reset"] = page.period()

    y = page.chart_middle()
    page.drag((gap_xs[0], y), (gap_xs[2], y))
    facts["text_of_gap"] = page.text()
    for _ in range(40):
        page.run("document.getElementById('earlier').click()")
        facts["period_after_panning"] = page.period()

    page.open()
    page.click("#statements .statement button")
    facts["copy_button"] = page.text("#statements .statement button")
    facts["copied"] = page.run("return getSelection().toString()")
    return facts


def use_keyboard(page):
    facts = {}
    page.open()
    has_focus = "return document.activeElement.closest('.finding')?.innerText.includes('Idle transaction')"
    for _ in range(30):
        page.press(Keys.TAB)
        if page.run(has_focus):
            break
    page.press(Keys.ENTER)
    facts["text_of_finding"] = page.text()
    fragment = page.run("return location.hash")
    page.open(fragment=fragment)
    facts["text_from_url"] = page.text()

    page.run("document.getElementById('processes-chart').focus()")
    page.press(Keys.ARROW_RIGHT)
    facts["tooltip_from_keyboard"] = page.text(".tooltip")
    page.press(Keys.ESCAPE)
    facts["period_after_escape"] = page.period()

    page.open(fragment="#since=2100-01-01T00:00:00Z&until=nonsense&finding=length")
    facts["period_from_bad_url"] = page.period()
    return facts


def use_finger(page):
    facts = {}
    page.open(PHONE)
    y = page.chart_middle()
    scrolled_before = page.run("return scrollY")
    page.swipe((200, y + 50), (205, y - 150))
    WebDriverWait(page.browser, 60).until(lambda _: page.run("return scrollY") > scrolled_before)
    facts["period_after_scrolling"] = page.period()

    page.open(PHONE)
    y = page.chart_middle()
    page.swipe((120, y), (250, y))
    facts["period_after_sideways_swipe"] = page.period()
    return facts


def use_local_time(page):
    page.browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kolkata"})
    page.open()
    facts = {"toolbar_in_india": page.text("#toolbar")}
    page.click("#zone")
    facts["findings_in_india"] = page.text("#findings")
    return facts


def print_to_pdf(page):
    """Prints as the browser's dialog does by default, which is without backgrounds."""
    page.open()
    result = page.browser.execute_cdp_cmd("Page.printToPDF", {"printBackground": False})
    page.path.with_suffix(".pdf").write_bytes(base64.b64decode(result["data"]))


def use(page, queue_time):
    facts = {**use_mouse(page, queue_time), **use_keyboard(page), **use_finger(page)}
    print_to_pdf(page)
    return {**facts, **use_local_time(page), "errors": page.errors()}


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
            if sys.argv[1] == "look":
                print(json.dumps([look(Page(browser, path)) for path in sys.argv[2:]]))
            else:
                print(json.dumps(use(Page(browser, sys.argv[2]), int(sys.argv[3]))))


main()
