"""The system's own Chromium and Firefox, driven alike through WebDriver."""

import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

PROGRAMS = {
    "chromium": [("chromium", "chromium-browser", "google-chrome"), ("chromedriver",)],
    "firefox": [("firefox-esr", "firefox"), ("geckodriver",)],
}
# Whatever a page throws, logs or is refused, and all that it fetches.
_WATCH = """() => {
  window.problems = [];
  addEventListener("error", (event) => problems.push(event.message ?? "a resource failed"), true);
  addEventListener("unhandledrejection", (event) => problems.push(String(event.reason)));
  addEventListener("securitypolicyviolation", (event) => problems.push(event.blockedURI));
  for (const level of ["log", "warn", "error"]) console[level] = (text) => problems.push(text);
}"""
_FETCHED = (
    "performance.getEntriesByType('resource').map(({ name }) => name).filter((url) => /^http/.test(url))"
)


def _found(names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"no {names[0]} on PATH")


@contextmanager
def opened(name, downloads):
    """Skips the test if the browser or its driver is missing. Given both, Selenium downloads nothing."""
    browser, driver = map(_found, PROGRAMS[name])
    if name == "chromium":
        options, service, start = webdriver.ChromeOptions(), webdriver.ChromeService, webdriver.Chrome
        for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "disable-component-update"):
            options.add_argument(f"--{flag}")
        options.add_argument("--disable-smooth-scrolling")
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    else:
        options, service, start = webdriver.FirefoxOptions(), webdriver.FirefoxService, webdriver.Firefox
        options.add_argument("-headless")
        options.set_preference("general.smoothScroll", False)
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
    options.binary_location, options.enable_bidi = browser, True
    with start(options=options, service=service(driver)) as started:
        started.script.pin(_WATCH)
        yield Tab(started, downloads)


class Tab:
    """Real keys, clicks and taps. A selector's first match is meant, unless `nth` says otherwise."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def value(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def each(self, selector, expression="it.textContent"):
        return self.value(f"[...document.querySelectorAll(arguments[0])].map((it) => {expression})", selector)

    def find(self, selector, nth=0):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)[nth]

    def text(self, selector):
        """What can be seen of it."""
        return self.find(selector).text

    def problems(self):
        return self.value(f"[...problems, ...{_FETCHED}]")

    def wait_until(self, condition):
        return WebDriverWait(self.driver, 120, 0.02).until(lambda _: condition())

    def resize(self, width, height):
        viewport = {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport=viewport
        )
        self.wait_until(lambda: self.value("[innerWidth, innerHeight]") == [width, height])

    def actions(self):
        return ActionChains(self.driver, duration=0)

    def press(self, keys):
        self.actions().send_keys(keys).perform()

    def press_with_control(self, key):
        self.actions().key_down(Keys.CONTROL).send_keys(key).key_up(Keys.CONTROL).perform()

    def click(self, selector, nth=0, times=1):
        actions = self.actions().move_to_element(self._in_view(selector, nth))
        for _ in range(times):
            actions.click()
        actions.perform()

    def tap(self, selector, nth=0):
        finger = ActionBuilder(self.driver, mouse=PointerInput("touch", "finger"), duration=0)
        finger.pointer_action.move_to(self._in_view(selector, nth)).pointer_down().pointer_up()
        finger.perform()

    def can_reach(self, selector):
        """Whether its middle is in the window, with nothing on top of it."""
        return self.value(_ON_TOP, self.find(selector))

    def download(self, selector, folder):
        self.click(selector)

        def finished():  # While it is written, a file is empty or has a partial one beside it.
            files = list(self.downloads.iterdir())
            is_whole = len(files) == 1 and files[0].suffix in (".csv", ".tsv", ".txt")
            return is_whole and files[0].stat().st_size and files[0]

        file = self.wait_until(finished)
        return file.replace(folder / file.name)

    def _in_view(self, selector, nth):
        found = self.find(selector, nth)
        self.value(f"{_ON_TOP} || arguments[0].scrollIntoView({{ block: 'center' }})", found)
        return found


_ON_TOP = """(({ x, y, width, height }) =>
  arguments[0].contains(document.elementFromPoint(x + width / 2, y + height / 2))
)(arguments[0].getBoundingClientRect())"""
