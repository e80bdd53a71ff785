"""Parsing, on the LALR tables that Lark builds from `grammar.lark`.

We run the tables ourselves, for two things that Lark's own loop lacks: every node gets its place in the text at little
cost, and most keywords stay free for use as names, since a few tokens of look-ahead tell which is meant.
"""

from __future__ import annotations

import functools
import hashlib
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import lark
from lark.parsers.lalr_analysis import Shift

from tailrace.common import nesting
from tailrace.common.errors import Script, Span, SqlError, nearest
from tailrace.common.folders import cache_folder
from tailrace.jobmanager.sql.syntax import Syntax
from tailrace.jobmanager.sql.tokens import tokenize
from tailrace.jobmanager.sql.variables import Variables

RESERVED = frozenset(
    """ALL AND AS BETWEEN BY CASE CAST CROSS DISTINCT ELSE EXCEPT FALSE FROM GROUP HAVING IN INNER INTERSECT INTO IS
    JOIN LIKE LIMIT NOT NULL ON OR ORDER SELECT TABLE THEN TRUE TRY_CAST UNION WHEN WHERE WITH""".split()  # noqa: SIM905
)
MAX_TOKENS = 300_000
_STARTS = ["statement", "expression", "type", "name"]
_END = "$END"
_LOOK_AHEAD = 4
_DESCRIPTIONS = {"NAME": "a name", "STRING": "a text in quotes", "NUMBER": "a number", _END: "the end of the statement"}


def parse_script(script: Script, variables: Variables | None = None, part: Span | None = None) -> list[Syntax]:
    """Statements with semicolons between them. Without `variables`, a `${NAME}` has no special meaning."""
    tokens = tokenize(*part) if part else tokenize(script)
    parser, statements = _Parser(script, variables.filled_in(tokens) if variables else tokens), []
    while parser.skip_semicolons():
        statements.append(parser.parse("statement"))
    return statements


def parse_statement(text: str) -> Syntax:
    script = Script("<sql>", text)
    statements = parse_script(script)
    if not statements:
        raise SqlError("There is no statement here.", at=Span(script, 0, 0))
    if len(statements) > 1:
        raise statements[1].error("Only one statement can be run at a time.", "Make one call for each.")
    return statements[0]


def parse_expression(text: str) -> Syntax:
    return _Parser(Script("<expression>", text)).parse("expression", whole=True)


def parse_type(text: str) -> Syntax:
    return _Parser(Script("<type>", text)).parse("type", whole=True)


def parse_name(text: str) -> Syntax:
    return _Parser(Script("<name>", text)).parse("name", whole=True)


def keywords() -> set[str]:
    return {spelling for spelling in _tables().terminals if spelling.isidentifier()}


class _Tables:
    def __init__(self) -> None:
        grammar = Path(__file__).with_name("grammar.lark").read_text()
        cache = cache_folder() / f"grammar-{hashlib.sha256(grammar.encode()).hexdigest()[:16]}"
        built = lark.Lark(grammar, parser="lalr", lexer="basic", start=_STARTS, tree_class=Syntax, cache=str(cache))
        self.terminals = {terminal.pattern.value: terminal.name for terminal in built.terminals}
        self.starts = {start: built.parse_interactive("", start).parser_state.parse_conf for start in _STARTS}


_tables = functools.cache(_Tables)


class _Parser:
    def __init__(self, script: Script, tokens: Iterable[Syntax] | None = None) -> None:
        nesting.make_room()
        self._script = script
        self._tokens = list(itertools.islice(tokens or tokenize(script), MAX_TOKENS + 1))
        if len(self._tokens) > MAX_TOKENS:
            raise self._tokens[-1].error(
                f"The SQL has more than {MAX_TOKENS:,} words and symbols.", "Read long lists of values from a table."
            )
        last = self._tokens[-1].at.end if self._tokens and self._tokens[-1].at else 0
        self._tokens.append(Syntax(_END, [], at=Span(script, last, last)))
        self._next = 0
        self._terminals = _tables().terminals

    def skip_semicolons(self) -> bool:
        """Whether anything is left."""
        while self._tokens[self._next].kind == "symbol" and self._tokens[self._next].text == ";":
            self._next += 1
        return self._tokens[self._next].kind != _END

    def parse(self, start: str, whole: bool = False) -> Syntax:
        self._conf: Any = _tables().starts[start]
        table, callbacks = self._conf.states, self._conf.callbacks
        states, values, starts, end = [self._conf.start_state], list[Any](), list[int](), 0
        while True:
            if (terminal := self._choose(states, whole)) is None:
                continue
            token = self._tokens[self._next]
            assert token.at is not None
            action, rule = table[states[-1]][terminal]
            while action is not Shift:
                first = len(values) - len(rule.expansion)
                node = callbacks[rule](values[first:])
                del values[first:], states[first + 1 :], starts[first + 1 :]
                if node.at is None and not node.kind.startswith("_"):
                    self._place(node, Span(self._script, starts[first], end))
                values.append(node)
                states.append(table[states[-1]][rule.origin.name][1])
                if terminal == _END and states[-1] == self._conf.end_state:
                    return node  # type: ignore[no-any-return]
                action, rule = table[states[-1]][terminal]
            if token.kind == "word":
                token.kind = terminal
            states.append(rule)
            values.append(token)
            starts.append(token.at.start)
            end = token.at.end
            self._next += 1

    def _place(self, node: Syntax, at: Span) -> None:
        node.at = at
        node.depth = 1 + max((child.depth for child in node.children if child is not None), default=0)
        if node.depth > nesting.MAX_DEPTH:
            raise self._too_deep(node)

    def _too_deep(self, place: Syntax) -> SqlError:
        return place.error(
            f"The statement nests more than {nesting.MAX_DEPTH:,} levels deep.", "Split it up with views."
        )

    def _choose(self, states: list[int], whole: bool) -> str | None:
        """The terminal that the next token is taken for, or None if it has been skipped."""
        token = self._tokens[self._next]
        if len(states) > 4 * nesting.MAX_DEPTH:
            raise self._too_deep(token)
        readings = self._readings(self._next)
        if token.kind == "symbol" and token.text == ";" and not whole:
            readings = [_END, *readings]
        viable = [terminal for terminal in readings if self._after(states, terminal) is not None]
        if len(viable) > 1 and viable[0] != _END:
            return max(viable, key=lambda terminal: self._reach(states, self._next, terminal, _LOOK_AHEAD))
        if viable:
            return viable[0]
        if token.kind == "symbol" and token.text == "/*+":  # Where no hint can stand, it is a comment.
            closers = (at for at in range(self._next, len(self._tokens)) if self._tokens[at].text == "*/")
            if closer := next(closers, None):
                del self._tokens[self._next : closer + 1]
                return None
        raise self._unexpected(states, token)

    def _readings(self, position: int) -> list[str]:
        """A word may be a keyword or a name. The keyword comes first, and so wins a tie."""
        token = self._tokens[position]
        if token.kind not in ("word", "symbol"):
            return [token.kind]
        spelling = token.text.upper()
        keyword = [self._terminals[spelling]] if spelling in self._terminals else []
        follows_dot = self._tokens[position - 1].kind == "symbol" and self._tokens[position - 1].text == "."
        return [*keyword, "NAME"] if token.kind == "word" and (follows_dot or spelling not in RESERVED) else keyword

    def _reach(self, states: list[int], position: int, terminal: str, limit: int) -> int:
        """How many tokens can be read, up to `limit`, if the one at `position` is this terminal."""
        after = self._after(states, terminal)
        if after is None:
            return 0
        if limit == 1 or terminal == _END:
            return limit
        readings = self._readings(position + 1) + [_END] * (self._tokens[position + 1].text == ";")
        return 1 + max((self._reach(after, position + 1, each, limit - 1) for each in readings), default=0)

    def _after(self, states: list[int], terminal: str) -> list[int] | None:
        """The stack after reading a terminal, or None if it cannot come next."""
        table, states = self._conf.states, states.copy()
        while terminal in table[states[-1]]:
            action, rule = table[states[-1]][terminal]
            if action is Shift:
                return [*states, rule]
            del states[len(states) - len(rule.expansion) :]
            states.append(table[states[-1]][rule.origin.name][1])
            if terminal == _END and states[-1] == self._conf.end_state:
                return states
        return None

    def _unexpected(self, states: list[int], token: Syntax) -> SqlError:
        assert token.at is not None
        spellings = {name: spelling for spelling, name in self._terminals.items()} | _DESCRIPTIONS
        expected = sorted(spelling for name, spelling in spellings.items() if self._after(states, name) is not None)
        found = "The statement ends too early." if token.kind == _END else f"`{token.at.text[:40]}` cannot stand here."
        if token.kind == "word" and (close := nearest(token.text, filter(str.isupper, expected), 0.7)):
            return token.error(found, f"Did you mean {close}?")
        # A misspelt keyword is often taken for an alias, so the trouble shows only at the next token.
        before = self._tokens[self._next - 1]
        fitting = (word for word in RESERVED if self._after(states[:-1], self._terminals[word]) is not None)
        if before.kind == "NAME" and len(states) > 1 and (close := nearest(before.text, fitting, 0.75)):
            return before.error(
                f"`{before.text}` was taken for a name, and then {found[0].lower()}{found[1:]}",
                f"Did you mean {close}?",
            )
        if ")" in expected and (token.kind == _END or token.text.upper() in {*RESERVED, ";"}):
            return token.error(found, "A closing parenthesis may be missing before it.")
        if "CASE" in expected:
            wanted = "an expression"
        elif len(expected) <= 12:
            wanted = " or ".join(each if each[0].isalpha() else f"`{each}`" for each in expected)
        else:
            return token.error(found, "A comma, an operator or a semicolon may be missing before it.")
        quoting = (
            f" To use {token.text} as a name, put it in backticks."
            if token.kind == "word" and "a name" in expected
            else ""
        )
        return token.error(found, f"Expected {wanted}.{quoting}")
