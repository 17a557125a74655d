import shutil

import pytest

from tests.support.serving import OPERATOR, authorized, served


@pytest.fixture
async def get(board):
    """Fetches an address as the operator, and requires the status."""
    async with served(board) as server:

        async def get(path, status=200):
            response = await server.http.get(path, headers=authorized(OPERATOR))
            assert response.status_code == status, response.text
            return response

        yield get


@pytest.fixture
async def page():
    """A browser tab. A script's error, or anything that the content security policy refuses, fails the test."""
    from playwright.async_api import async_playwright, expect

    from tests.support.waiting import PATIENCE

    expect.set_options(timeout=PATIENCE * 1000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu", "--disable-quic"]
        )
        page = await browser.new_page()
        page.set_default_timeout(PATIENCE * 1000)
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        await browser.close()
    assert not faults
