"""Headless Chromium and Firefox, for pages that tests have written to disk."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
_OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def opened(browser, path, width=1400, height=850):
    """The page, which must log no error and ask for no other file."""
    tab, trouble = browser.new_page(viewport={"width": width, "height": height}), []
    tab.on("pageerror", lambda error: trouble.append(str(error)))
    tab.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    tab.on("request", lambda request: request.url != path.as_uri() and trouble.append(request.url))
    try:
        tab.goto(path.as_uri())
        yield tab
        assert trouble == []
    finally:
        tab.close()


@contextmanager
def in_chromium():
    """Yields `evaluate(path, function, argument)`, which calls a script's function on a page."""
    with chromium() as browser:

        def evaluate(path, function, argument):
            with opened(browser, path) as tab:
                return tab.evaluate(function, argument)

        yield evaluate


@contextmanager
def in_firefox():
    """The same by Marionette, since Playwright drives only its own build of Firefox."""
    from marionette_driver.marionette import Marionette

    preferences = {"marionette.port": 0, "network.dns.disabled": True}
    with TemporaryDirectory() as profile:
        lines = [f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in preferences.items()]
        Path(profile, "user.js").write_text("".join(lines))
        command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            try:
                port, deadline = Path(profile, "MarionetteActivePort"), time.monotonic() + 120
                while not (port.exists() and port.read_text()):
                    assert run.poll() is None and time.monotonic() < deadline, (
                        "Firefox did not start"
                    )
                    time.sleep(0.1)
                driver = Marionette(port=int(port.read_text()))
                driver.start_session()

                def evaluate(path, function, argument):
                    driver.navigate(path.as_uri())
                    return driver.execute_script(f"return ({function})(arguments[0])", [argument])

                yield evaluate
                driver.delete_session()
            finally:
                run.terminate()
