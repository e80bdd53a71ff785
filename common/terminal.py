"""Users' text on a terminal."""

from __future__ import annotations

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    """With what a terminal would obey spelled out, as in `\\x1b`. Line feeds and tabs stay."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def on_one_line(text: str) -> str:
    return text if text.isprintable() else visible(text).replace("\n", "\\n").replace("\t", "\\t")
