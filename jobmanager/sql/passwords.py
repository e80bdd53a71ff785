"""Blanking the passwords in SQL text that is shown or kept."""

from __future__ import annotations

import re

from tailrace.common.options import masked

# These go by the characters, not by tokens, so that they work in comments and in statements with mistakes too.
_SETTING = re.compile(
    r"""(?<![\w.-]) (?P<key>[\w.-]++) (?: ['"`’”]?+ \s*+ (?:=>|[=:]) \s*+ | ['"’”] \s++ )
    (?= '(?P<text>(?:[^']++|'')*+) | ["`‘“](?P<quoted>[^"`’”\n]*+) | (?P<bare>[^\s'&;,)]++) )""",
    re.VERBOSE,
)
_IN_URL = re.compile(r"://[^\s:/@']*+:(?P<password>(?:[^\s']|''){1,500})@")
_VARIABLE = re.compile(r"\$\{\w+\}")


def without_passwords(sql: str) -> str:
    """Every character keeps its place. A `${NAME}` is no password, and stays."""
    spans = [found.span("password") for found in _IN_URL.finditer(sql)]
    for found in _SETTING.finditer(sql):
        if masked(found["key"], "") != "":
            spans.append(found.span(str(found.lastgroup)))
    characters = list(sql)
    for start, end in spans:
        if not _VARIABLE.fullmatch(sql, start, end):
            characters[start:end] = re.sub(r".", "*", sql[start:end])
    return "".join(characters)
