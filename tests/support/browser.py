"""Headless Chromium, for pages that tests have written to disk."""

import shutil
from contextlib import contextmanager

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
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
