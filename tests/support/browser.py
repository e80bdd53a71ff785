"""Debian's Chromium, and calls to a dashboard."""

import contextlib
import http.client
import json
import shutil
from urllib.parse import urlsplit

from tests.support.commands import PATIENCE_S

_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    program = shutil.which("chromium")
    assert program, "Run tests/system/install/chromium.sh first."
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=_OFFLINE) as browser:
        yield browser


def call(link, path, method="GET", body=None, **headers):
    """The status, and the body: decoded, if it is JSON. A header that is None is left out."""
    headers = {"Authorization": f"Bearer {link.token}"} | headers
    with contextlib.closing(http.client.HTTPConnection(urlsplit(link.url).netloc, timeout=PATIENCE_S)) as connection:
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, body, {name: value for name, value in headers.items() if value is not None})
        response = connection.getresponse()
        text = response.read().decode()
    return response.status, json.loads(text) if response.headers["Content-Type"] == "application/json" else text
