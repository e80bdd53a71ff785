"""`${NAME}` in a script.

Values go into tokens, never into the text. So a value cannot end its literal, every place in the script stays right,
and a quoted line of it holds no value.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote

from tailrace.common.errors import Span, SqlError
from tailrace.jobmanager.sql.syntax import Syntax

_USE = re.compile(r"(?P<escape>\$?)\$\{(?P<name>[A-Za-z_][A-Za-z0-9_]*)\}")
_NAMED_GROUP = re.compile(r"\(\?<([A-Za-z][A-Za-z0-9]*)>")
_NUMBER = re.compile(r"(-?)([0-9]+(?:\.[0-9]+)?)")
_DOTTED_NAME = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")
_SHORTEST_WORD, _SHORTEST_UNMISTAKABLE = 3, 8


class Variables:
    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values
        self._used: dict[str, str] = {}

    def filled_in(self, tokens: Iterable[Syntax]) -> Iterator[Syntax]:
        statement: list[Syntax] = []
        for token in tokens:
            statement.append(token)
            if token.kind == "symbol" and token.text == ";":
                yield from self._statement(statement)
                statement = []
        yield from self._statement(statement)

    def hidden(self, text: str) -> str:
        """A message, with `${NAME}` in place of each value that a script has used."""
        names = {spelling: name for name, value in dict(self._used).items() for spelling in _spellings(value)}
        if not names:
            return text
        spellings = sorted(names, key=len, reverse=True)
        uses = "|".join(rf"\$\{{{name}\}}" for name in set(names.values()))
        return re.sub(
            "|".join([uses, *(f"({_pattern(spelling)})" for spelling in spellings)]),
            lambda found: "${" + names[spellings[found.lastindex - 1]] + "}" if found.lastindex else found[0],
            text,
        )

    def _statement(self, tokens: list[Syntax]) -> Iterator[Syntax]:
        # In the replacement of a regular expression, ${name} stands for one of its groups.
        groups = {name for token in tokens if token.kind == "STRING" for name in _NAMED_GROUP.findall(token.text)}
        for token in tokens:
            if token.kind == "variable":
                yield from self._bare(token)
            elif token.kind in ("STRING", "NAME") and "${" in token.text:
                yield self._quoted(token, groups)
            else:
                yield token

    def _quoted(self, token: Syntax, groups: set[str]) -> Syntax:
        def replacement(use: re.Match[str]) -> str:
            if use["name"] in groups:
                return use[0]
            return use[0][1:] if use["escape"] else self._value(use["name"], token)

        return Syntax(token.kind, [], _USE.sub(replacement, token.text), token.at)

    def _bare(self, token: Syntax) -> list[Syntax]:
        value = self._value(token.text[2:-1], token)
        if number := _NUMBER.fullmatch(value):
            parts = [("symbol", "-")] * len(number[1]) + [("NUMBER", number[2])]
        elif value.upper() in ("TRUE", "FALSE"):
            parts = [("word", value)]
        elif _DOTTED_NAME.fullmatch(value):
            parts = [("symbol" if part == "." else "NAME", part) for part in re.split(r"(\.)", value)]
        else:
            raise token.error(
                f"Outside quotes, {token.text} must be a number, a name, TRUE or FALSE.",
                f"For text, write '{token.text}'.",
            )
        return [Syntax(kind, [], text, token.at) for kind, text in parts]

    def _value(self, name: str, token: Syntax) -> str:
        assert token.at is not None
        use = "${" + name + "}"
        found = re.search(rf"(?<!\$){re.escape(use)}", token.at.text)
        at = Span(token.at.script, token.at.start + found.start(), token.at.start + found.end()) if found else token.at
        if name not in self._values:
            fix = f"Give --var {name}=VALUE, or set {name} in the environment. For the text {use} itself, write ${use}."
            raise SqlError(f"The variable {name} has no value.", fix, at)
        if re.search("[\ud800-\udfff]", self._values[name]):
            raise SqlError(f"The value of the variable {name} is not UTF-8.", at=at)
        self._used[name] = self._values[name]
        return self._values[name]


def _spellings(value: str) -> set[str]:
    """As messages may quote it: in SQL, Python, JSON or a URL."""
    quoted = {value.replace("'", "''"), value.replace("`", "``"), repr(value)[1:-1], json.dumps(value)[1:-1]}
    return {value, value.strip(), quote(value), quote(value, safe=""), *quoted} if value.strip() else set()


def _pattern(spelling: str) -> str:
    """A short value is also part of many an innocent word or number."""
    if len(spelling) >= _SHORTEST_UNMISTAKABLE:
        # In any other mix of cases it must be a whole word, or a database called postgres would spoil "PostgreSQL".
        anywhere = "|".join(map(re.escape, (spelling, spelling.lower(), spelling.upper())))
        return rf"{anywhere}|(?<![^\W_])(?i:{re.escape(spelling)})(?![^\W_])"
    if len(spelling) >= _SHORTEST_WORD:
        return rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])"
    return rf"(?<=['`\"]){re.escape(spelling)}(?=['`\"])"
