"""Java's date patterns, such as yyyy-MM-dd, taken apart.

Flink uses two dialects. DATE_FORMAT, TO_TIMESTAMP and TO_TIMESTAMP_LTZ use that of DateTimeFormatter. The other
functions use the older one of SimpleDateFormat, here called `legacy`, where S counts milliseconds and u is a weekday.
"""

from __future__ import annotations

import re
from typing import NamedTuple

DEFAULT_PATTERN = "yyyy-MM-dd HH:mm:ss"
MONTH_NAMES = [
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
]
DAY_NAMES = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]

_LEGACY_LETTERS = "GyYMLwWDdFEuaHkKhmsSzZX"
# The letters of the newer dialect, and how often each may repeat.
_MOST_REPEATS = {
    **dict.fromkeys("yuYSnNA", 19),
    **dict.fromkeys("GMLQqEecXxZ", 5),
    **dict.fromkeys("zO", 4),
    "D": 3,
    **dict.fromkeys("wdHkKhmsV", 2),
    **dict.fromkeys("WFa", 1),
    "S": 9,
}


class Token(NamedTuple):
    letter: str
    """A pattern letter, [ or ] around an optional part, or empty for plain text."""
    width: int = 0
    text: str = ""

    @property
    def is_name(self) -> bool:
        """Whether the field is a word, not a number."""
        return self.letter in ("G", "E", "a") or (self.letter in ("M", "L", "Q", "q", "e", "c") and self.width > 2)

    @property
    def is_zone(self) -> bool:
        return self.letter in ("z", "Z", "X", "x", "O", "V")


def tokens_of(pattern: str, *, legacy: bool) -> list[Token]:
    """Raises ValueError for a pattern that Java refuses."""
    tokens, depth = [], 0
    for match in re.finditer(r"([A-Za-z])\1*|'((?:[^']|'')*)'|.", pattern, re.DOTALL):
        whole, letter, quoted = match[0], match[1], match[2]
        if letter:
            if letter not in (_LEGACY_LETTERS if legacy else _MOST_REPEATS):
                raise ValueError(f"the date pattern '{pattern}' has the unknown letter {letter}. Put text in quotes.")
            if not legacy and len(whole) > _MOST_REPEATS[letter]:
                raise ValueError(f"the date pattern '{pattern}' has too many letters in {whole}.")
            tokens.append(Token(letter, len(whole)))
        elif quoted is not None:
            tokens.append(Token("", text=quoted.replace("''", "'") or "'"))
        elif whole == "'" or (not legacy and (whole in "{}#" or (whole == "]" and not depth))):
            raise ValueError(f"the date pattern '{pattern}' has a stray {whole}.")
        elif whole in "[]" and not legacy:
            depth += 1 if whole == "[" else -1
            tokens.append(Token(whole))
        else:
            tokens.append(Token("", text=whole))
    return tokens + [Token("]")] * depth


def names_of(token: Token, *, legacy: bool) -> list[str]:
    """The words for a field's values, in order."""
    full = token.width == 4 or (legacy and token.width > 4)
    if token.letter == "a":
        return ["AM", "PM"]
    if token.letter == "G":
        return ["Before Christ", "Anno Domini"] if full and not legacy else ["BC", "AD"]
    if token.letter in "Qq":
        quarters = ["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"]
        return [name if full else "Q" * (token.width == 3) + name[0] for name in quarters]
    names = MONTH_NAMES if token.letter in "ML" else DAY_NAMES
    return names if full else [name[: 1 if token.width == 5 else 3] for name in names]
