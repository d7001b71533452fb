import pytest
from playwright.sync_api import expect, sync_playwright

from tests.programs import need

expect.set_options(timeout=30_000)


@pytest.fixture
def page(tmp_path):
    """It fails its test on a script error, a breach of the content security policy, or a foreign request."""
    chromium = need("chromium", "chromium-browser")
    complaints, requested = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium,
            env={"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"},
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        page = browser.new_page()
        page.on("pageerror", complaints.append)
        page.on(
            "console", lambda said: "Content Security Policy" in said.text and complaints.append(said.text)
        )
        page.on("request", lambda request: requested.append(request.url))
        page.clock.install()
        yield page
        browser.close()
    assert not complaints
    assert all(url.startswith("http://127.0.0.1:") for url in requested)
