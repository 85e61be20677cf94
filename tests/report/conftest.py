import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM_FLAGS = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)


class Browser:
    """Opens pages in Chromium, and notes every console error and every request that leaves one."""

    def __init__(self, chromium):
        self.chromium, self.errors = chromium, []

    def open(self, path, address="", width=1280, **context_options):
        page = self.chromium.new_page(
            viewport={"width": width, "height": 844 if width < 500 else 800},
            has_touch=width < 500,
            **context_options,
        )
        page.set_default_timeout(10_000)
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on(
            "request",
            lambda request: request.url.startswith(path.as_uri()) or self.errors.append(request.url),
        )
        page.goto(f"{path.as_uri()}#{address}")
        return page


@pytest.fixture(scope="module")
def shared_browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield Browser(playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS.split()))


@pytest.fixture
def browser(shared_browser):
    """Closes the pages that a test opens, and fails the test on any console error or request."""
    existing_contexts = set(shared_browser.chromium.contexts)
    yield shared_browser
    for context in set(shared_browser.chromium.contexts) - existing_contexts:
        context.close()
    errors, shared_browser.errors[:] = list(shared_browser.errors), []
    assert errors == []
