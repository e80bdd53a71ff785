"""Expressions as Flink shows them: names in backticks, keywords and functions in upper case, single spaces."""

from __future__ import annotations

from collections.abc import Iterator

from tailrace.common.datatypes import quoted
from tailrace.jobmanager.sql.syntax import Syntax
from tailrace.jobmanager.sql.tokens import tokenize

_SPELLINGS = {"!=": "<>", "INT": "INTEGER"}
_UNITS = {f"{unit}S": unit for unit in ("YEAR", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND")}
_SPACED_KEYWORDS = {"AND", "OR", "NOT", "IN", "WHEN", "THEN", "ELSE", "BETWEEN", "FROM", "LIKE"}


def unparse(expression: Syntax, columns: list[str]) -> str:
    """`columns` tells names from the words that only look like them, such as the SECOND in TIMESTAMPADD."""
    assert expression.at is not None
    names = dict(_names(expression, columns))
    sql, previous, glued = "", None, True
    for token in tokenize(*expression.at):
        assert token.at is not None
        word = token.text.upper()
        text = names.get(token.at.start) or (
            token.at.text if token.kind != "word" and word != "!=" else (_SPELLINGS | _UNITS).get(word, word)
        )
        is_symbol = token.kind == "symbol"
        opens_arguments = (
            text in "(["
            and previous is not None
            and previous not in _SPACED_KEYWORDS
            and previous[-1] not in "+-*/%|=<>,"
        )
        sql += text if glued or (is_symbol and (text in ")],." or opens_arguments)) else f" {text}"
        unary = text == "-" and (previous is None or previous in _SPACED_KEYWORDS or previous[-1] in "(+-*/%=<>,")
        previous, glued = text, is_symbol and (text in "([." or unary)
    return sql


def _names(syntax: Syntax, columns: list[str]) -> Iterator[tuple[int, str]]:
    """Where each column or field is named in the text, and its quoted name."""
    tokens = syntax.children[1:] if syntax.kind == "field" else []
    if syntax.kind == "column" and syntax.children[0].texts[0] in columns:
        tokens = syntax.children[0].children
    for token in tokens:
        yield token.at.start, quoted(token.text)
    for child in syntax.nodes():
        yield from _names(child, columns)
