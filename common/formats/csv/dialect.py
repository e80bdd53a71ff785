"""The options of the CSV format."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tailrace.common.errors import SqlError
from tailrace.common.formats._spelling import DATE_ORDER, DECIMAL_SEPARATOR, THOUSANDS_SEPARATOR, Spelling
from tailrace.common.options import Option, boolean, integer, one_of

NO_BYTE = -1


def _character(text: str) -> int:
    if re.fullmatch(r"\\(t|\\|u[0-9a-fA-F]{4}|[0-7]{1,3})", text):
        text = text.encode().decode("unicode_escape")
    if len(text) != 1 or not text.isascii() or text in "\r\n":
        raise ValueError(r"one ASCII character, or an escape such as '\t' or '\u0001'")
    return ord(text)


def _separator(text: str) -> str:
    if not text:
        raise ValueError("at least one character")
    return text


DELIMITER = Option(
    "field-delimiter",
    _character,
    ord(","),
    "The character between fields. If it is not set, a header may show another.",
)
QUOTE = Option("quote-character", _character, ord('"'), "The character around a field that holds special ones.")
NO_QUOTES = Option("disable-quote-character", boolean, False, "Treat quotes as ordinary characters.")
ESCAPE = Option("escape-character", _character, NO_BYTE, "A character that makes the next one ordinary.")
COMMENTS = Option("allow-comments", boolean, False, "Pass over lines that start with #.")
IGNORE_ERRORS = Option("ignore-parse-errors", boolean, False, "Read a bad field as NULL, and skip a broken record.")
ELEMENT_DELIMITER = Option(
    "array-element-delimiter", _separator, ";", "What stands between the parts of an ARRAY or a ROW."
)
NULL_LITERAL: Option[str | None] = Option("null-literal", str, None, "The text that stands for NULL.")
SCIENTIFIC = Option("write-bigdecimal-in-scientific-notation", boolean, True, "Write the DECIMAL 1000 as 1E+3.")
HEADER = Option(
    "header",
    one_of("auto", "true", "false", "ignore"),
    "auto",
    "Whether files have a header, which names the columns: 'auto' if a line has all their names. 'ignore' passes over "
    "one and goes by position. 'true' and 'ignore' also write one.",
)
SKIP_LINES: Option[int | None] = Option(
    "skip-lines", integer(0, 1000), None, "How many lines of title each file has. By default, all above a header."
)
MISSING_COLUMNS = Option("allow-missing-columns", boolean, False, "Read a column that the header lacks as NULL.")
PADDED: Option[bool | None] = Option(
    "ignore-leading-spaces", boolean, None, "Drop the spaces before each field. By default, if the header has them."
)
EMPTY_ROWS = Option(
    "empty-rows",
    one_of("auto", "keep", "skip"),
    "auto",
    "What becomes of a line of nothing but separators. 'auto' skips it in a file with a header.",
)
IGNORE = f"set 'csv.{IGNORE_ERRORS.name}' = 'true'"
OPTIONS: list[Option[Any]] = [
    DELIMITER,
    QUOTE,
    NO_QUOTES,
    ESCAPE,
    COMMENTS,
    IGNORE_ERRORS,
    ELEMENT_DELIMITER,
    NULL_LITERAL,
    SCIENTIFIC,
    *(HEADER, SKIP_LINES, MISSING_COLUMNS, PADDED, EMPTY_ROWS, DATE_ORDER, DECIMAL_SEPARATOR, THOUSANDS_SEPARATOR),
]


@dataclass(frozen=True)
class Dialect:
    delimiter: int
    quote: int
    escape: int
    comments: bool
    ignore_errors: bool
    element_delimiter: str
    null_literal: str | None
    scientific: bool
    delimiter_is_set: bool
    header: str
    skip_lines: int | None
    missing_columns: bool
    padded: bool | None
    empty_rows: str
    spelling: Spelling

    @staticmethod
    def of(options: Mapping[str, str]) -> Dialect:
        if NO_QUOTES.read(options) and QUOTE.name in options:
            raise SqlError(f"'csv.{QUOTE.name}' is set, but so is 'csv.{NO_QUOTES.name}'.", "Remove one of them.")
        quote = NO_BYTE if NO_QUOTES.read(options) else QUOTE.read(options)
        delimiter, escape = DELIMITER.read(options), ESCAPE.read(options)
        if delimiter in (quote, escape):
            raise SqlError(f"'csv.{DELIMITER.name}' is also the quote or the escape character.", "Choose another.")
        return Dialect(
            delimiter,
            quote,
            NO_BYTE if escape == quote else escape,
            COMMENTS.read(options),
            IGNORE_ERRORS.read(options),
            ELEMENT_DELIMITER.read(options),
            NULL_LITERAL.read(options),
            SCIENTIFIC.read(options),
            DELIMITER.name in options,
            HEADER.read(options),
            SKIP_LINES.read(options),
            MISSING_COLUMNS.read(options),
            PADDED.read(options) and delimiter != ord(" "),
            EMPTY_ROWS.read(options),
            Spelling.of(options),
        )
