"""What all the processes of a cluster must have in common."""

import sys

VERSION = "0.2.0"

RELEASE = f"tailrace {VERSION} on Python {sys.version_info.major}.{sys.version_info.minor}"
"""Messages may change with tailrace, and users' code travels as bytecode, which changes with Python."""
