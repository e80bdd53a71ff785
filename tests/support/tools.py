"""What the tests that start real servers share."""

import os
import socket
from pathlib import Path

TOOLS = Path(os.environ.get("TAILRACE_TEST_TOOLS") or Path.home() / ".cache/tailrace-test-tools")
"""The scripts in tests/system/install put each tool into a folder here."""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
