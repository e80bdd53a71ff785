"""Blanking the passwords in SQL text that is shown or kept."""

from __future__ import annotations

import re

from tailrace.common.options import masked

# These go by the characters, not by tokens, so that they work in comments and in statements with mistakes too.
_KEY = r"(?<![\w.-])(?P<key>[\w.-]++)"
_BARE_VALUE = r"(?=(?P<bare>[^\s'\"`‘“&;]++))"
_SETTINGS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        _KEY + r"""(?:['"`’”]?+\s*+(?:=>|[=:])\s*+|'\s++)(?='(?P<text>(?:[^']++|'')*+))""",
        _KEY + r"""['"`’”]?+\s*+[=:]\s*+(?=["`‘“](?P<quoted>[^"`’”\n]*+))""",
        _KEY + r"""(?:['"’”]\s*+=\s*+|=)""" + _BARE_VALUE,
        rf"\bSET\s++{_KEY}\s*+=\s*+{_BARE_VALUE}",
    )
]
_IN_URL = re.compile(r"://[^\s:/@']*+:(?P<password>(?:[^\s']|''){1,500})@")
_VARIABLE = re.compile(r"\$\{\w+\}")


def without_passwords(sql: str, blank: str = "*") -> str:
    """Every character keeps its place. A `${NAME}` is no password, and stays."""
    spans = [found.span("password") for found in _IN_URL.finditer(sql)]
    for setting in _SETTINGS:
        spans += [found.span(str(found.lastgroup)) for found in setting.finditer(sql) if masked(found["key"], "")]
    characters = list(sql)
    for start, end in spans:
        if not _VARIABLE.fullmatch(sql, start, end):
            characters[start:end] = re.sub(r".", blank, sql[start:end])
    return "".join(characters)
