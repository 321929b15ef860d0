"""The system's own Chromium and Firefox, driven alike through WebDriver."""

import io
import os
import shutil
from contextlib import ExitStack, contextmanager
from functools import cache

import pytest
from PIL import Image
from selenium import webdriver
from selenium.common import JavascriptException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

# The names of each browser, and of its driver.
PROGRAMS = {
    "chromium": [("chromium", "chromium-browser", "google-chrome"), ("chromedriver",)],
    "firefox": [("firefox-esr", "firefox"), ("geckodriver",)],
}
# What costs time and is no part of a page: the browser's own bars and pages, and its spare processes.
_CHROMIUMS_EXTRAS = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,SpareRendererForSitePerProcess"
_FIREFOXS_EXTRAS = (
    "browser.newtab.preload",
    "browser.newtabpage.enabled",
    "dom.ipc.processPrelaunch.enabled",
)
# Whatever a page throws, logs or is refused.
_WATCH = """() => {
  window.problems = [];
  addEventListener("error", (event) => problems.push(event.message ?? "a resource failed"), true);
  addEventListener("unhandledrejection", (event) => problems.push(String(event.reason)));
  addEventListener("securitypolicyviolation", (event) => problems.push(event.blockedURI));
  for (const level of ["log", "warn", "error"]) console[level] = (text) => problems.push(text);
}"""
_FETCHED = "performance.getEntriesByType('resource').map((it) => it.name).filter((url) => /^http/.test(url))"
_ON_TOP = """(({ x, y, width, height }) =>
  it.contains(document.elementFromPoint(x + width / 2, y + height / 2)))(it.getBoundingClientRect())"""


@contextmanager
def launcher(tmp_path_factory):
    """A function from a browser's name to its `Tab`. Each browser is started when it is first asked for."""
    with ExitStack() as stack:
        yield cache(lambda name: stack.enter_context(_opened(name, tmp_path_factory.mktemp("downloads"))))


@contextmanager
def _opened(name, downloads):
    """Skips the test if the browser or its driver is missing. Given both, Selenium downloads nothing."""
    browser, driver = map(_found, PROGRAMS[name])
    if name == "chromium":
        options, service, start = webdriver.ChromeOptions(), webdriver.ChromeService, webdriver.Chrome
        flags = ["headless", "disable-dev-shm-usage", "disable-component-update", "disable-smooth-scrolling"]
        flags += ["disable-gpu", f"disable-features={_CHROMIUMS_EXTRAS}"]
        for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(f"--{flag}")
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    else:
        options, service, start = webdriver.FirefoxOptions(), webdriver.FirefoxService, webdriver.Firefox
        options.add_argument("-headless")
        for extra in (*_FIREFOXS_EXTRAS, "general.smoothScroll"):
            options.set_preference(extra, False)
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
    options.binary_location, options.enable_bidi = browser, True
    with start(options=options, service=service(driver)) as started:
        started.script.pin(_WATCH)
        yield Tab(started, downloads)


def _found(names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"no {names[0]} on PATH")


class Tab:
    """Real keys, clicks and taps. A selector's first match is meant, unless `nth` says otherwise."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def open(self, url):
        """Afresh, also where only the fragment differs."""
        is_same_file = self.driver.current_url.partition("#")[0] == url.partition("#")[0]
        if is_same_file:
            self._load(self.driver.get, "about:blank")
        self._load(self.driver.get, url)

    def reload(self):
        assert not self.problems()
        self._load(self.driver.refresh)

    @contextmanager
    def second_tab(self):
        first, url = self.driver.current_window_handle, self.driver.current_url
        self.driver.switch_to.new_window("tab")
        try:
            self.open(url)
            yield
        finally:
            self.driver.close()
            self.driver.switch_to.window(first)

    def resize(self, width, height):
        size = {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=size)
        self.wait_until(lambda: self.value("[innerWidth, innerHeight]") == [width, height])

    def wait_until(self, condition):
        return WebDriverWait(self.driver, 60, 0.05, [JavascriptException]).until(lambda _: condition())

    def value(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def each(self, selector, expression="it.textContent"):
        return self.value(f"[...document.querySelectorAll(arguments[0])].map((it) => {expression})", selector)

    def find(self, selector, nth=0):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)[nth]

    def text(self, selector):
        """What can be seen of it."""
        return self.find(selector).text

    def reachable(self, selector):
        """For each match, whether its middle is in the window, with nothing on top of it."""
        return self.each(selector, _ON_TOP)

    def screenshot(self, selector):
        return Image.open(io.BytesIO(self._in_view(selector, 0).screenshot_as_png))

    def problems(self):
        return self.value(f"[...problems, ...{_FETCHED}]")

    def scroll_to(self, selector, nth=0):
        self.value("arguments[0].scrollIntoView({ block: 'center' })", self.find(selector, nth))

    def press(self, keys):
        ActionChains(self.driver).send_keys(keys).perform()

    def press_with_control(self, key):
        ActionChains(self.driver).key_down(Keys.CONTROL).send_keys(key).key_up(Keys.CONTROL).perform()

    def click(self, selector, nth=0, times=1):
        actions = ActionChains(self.driver, duration=0).move_to_element(self._in_view(selector, nth))
        for _ in range(times):
            actions.click()
        actions.perform()
        actions.reset_actions()  # Or the next click might count as this one's second

    def tap(self, selector, nth=0):
        finger = ActionBuilder(self.driver, mouse=PointerInput("touch", "finger"), duration=0)
        finger.pointer_action.move_to(self._in_view(selector, nth)).pointer_down().pointer_up()
        finger.perform()

    def choose(self, selector, value):
        Select(self.find(selector)).select_by_value(value)

    def download(self, selector, folder):
        self.click(selector)

        def finished():  # While it is written, a file is empty or has a partial one beside it.
            files = list(self.downloads.iterdir())
            is_whole = len(files) == 1 and files[0].suffix in (".csv", ".tsv", ".txt")
            return is_whole and files[0].stat().st_size and files[0]

        file = self.wait_until(finished)
        return file.replace(folder / file.name)

    def _load(self, navigate, *arguments):
        """Firefox's driver may return while the old page is still there, or the blank one that follows it."""
        self.value("document.documentElement.dataset.left = true")
        navigate(*arguments)
        is_new = "document.readyState === 'complete' && !document.documentElement.dataset.left"
        if arguments != ("about:blank",):
            is_new += " && document.URL !== 'about:blank'"
        self.wait_until(lambda: self.value(is_new) and not self.each("main[aria-busy=true]"))

    def _in_view(self, selector, nth):
        if not self.reachable(selector)[nth]:
            self.scroll_to(selector, nth)
        return self.find(selector, nth)
