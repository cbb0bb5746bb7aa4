"""One tour of the page in Firefox. Playwright drives only its own build, so Marionette does."""

import os
import shutil

import pytest

from lsmkv._inspector.playground import Playground
from lsmkv._inspector.watcher import Watcher
from tests.inspector import screenshot
from tests.inspector.browser import serving

pytestmark = pytest.mark.browser


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def click(self, selector):
        """As soon as it is in sight and still, as Playwright does."""
        from marionette_driver import Wait, errors

        passing = (
            errors.ElementClickInterceptedException,
            errors.ElementNotInteractableException,
            errors.StaleElementException,
        )
        wait = Wait(self.driver, timeout=30, ignored_exceptions=passing)
        wait.until(lambda _: self.find(selector).click() or True)

    def type(self, selector, *keys):
        self.click(selector)
        self.find(selector).send_keys(*keys)

    def shows(self, selector, text):
        from marionette_driver import Wait

        script = "return document.querySelector(arguments[0])?.innerText ?? ''"
        Wait(self.driver, timeout=30).until(
            lambda driver: text in driver.execute_script(script, [selector]),
            message=f"{selector} does not say {text!r}",
        )


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    from marionette_driver.marionette import Marionette

    path = os.environ.get("FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox")
    assert path, "there is no firefox on PATH; install it, or set FIREFOX to its path"
    folder = tmp_path_factory.mktemp("firefox")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder))
        driver = Marionette(
            port=0, app="fxdesktop", bin=path, headless=True, gecko_log=str(folder / "log")
        )
    try:
        driver.start_session()
        driver.timeout.implicit = 30
        driver.set_window_rect(width=1366, height=860)
        yield Firefox(driver)
    finally:
        driver.cleanup()


def test_the_playground_takes_typing_and_steps_through_a_power_cut(firefox):
    from marionette_driver.keys import Keys

    with serving(Playground()) as url:
        firefox.driver.navigate(url)
        firefox.shows("#note", "A real database")
        firefox.type("#row", "ann")
        firefox.type("#value", Keys.END, "!", Keys.ENTER)
        firefox.shows("#read", "Oslo!")
        firefox.click("#cut")
        firefox.shows("#replay", "Step")
        for _ in range(2):
            firefox.click("#replay-step")
        firefox.shows("#note", "Recovered")
        firefox.click(".file")
        firefox.shows(".cells", "Oslo!")
        firefox.find("#file-close").send_keys(Keys.ESCAPE)
        firefox.click("#data-tab")
        firefox.shows("#rows-view tbody", "Oslo!")


def test_rows_are_filtered_opened_and_come_back_with_back(firefox, db):
    from marionette_driver.keys import Keys

    screenshot.fill(db)
    with serving(Watcher(db.engine.folder.path)) as url:
        firefox.driver.navigate(url)
        firefox.shows("#tables-view", "12 rows")
        firefox.click("#table-list [data-key=fractals]")
        firefox.type("[name=prefix]", 'keys.pack("spiral")', Keys.ENTER)
        firefox.shows("#rows-summary", "4 rows")
        firefox.click("#rows-view td img")
        firefox.shows(".picture", "240 by 180")
        firefox.driver.refresh()
        firefox.shows("#key", "spiral")
        firefox.driver.go_back()
        firefox.shows("#rows-summary", "4 rows")
        firefox.click("#rows-path")
        firefox.shows("#read", "4 rows")
