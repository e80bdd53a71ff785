"""JSON paths, in the dialect of the library that Flink uses: `lax $.items[?(@.qty > 1)].sku`."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

from tailrace.common.errors import SqlError
from tailrace.common.json_text import documents
from tailrace.common.json_text.path_operators import ABSENT, COMPARISONS, FUNCTIONS

_Term: TypeAlias = Callable[[Any, Any], Any]
"""A part of a filter. It takes the value under test, and the whole document."""

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_INDEX = r"-?[0-9]{1,9}"
_MAX_NESTING = 50


class Step(NamedTuple):
    select: Callable[[Any, Any], list[Any] | None]
    """From a value and the document to what it finds; None if the value is of the wrong kind, or lacks the key."""
    single: bool = False
    """It finds one value at most."""
    plain: str | int | None = None
    """The key or the index, if it is no more than that."""


@dataclass(frozen=True)
class Path:
    steps: Sequence[Step]
    lax: bool = False

    def find(self, start: Any, document: Any) -> Any:
        """The value, or a list of them if the path could find several. ABSENT if it leads nowhere."""
        found, single = [start], True
        for step in self.steps:
            selected = [step.select(each, document) for each in found]
            if single and selected == [None] and not self.lax:
                return ABSENT
            found, single = [each for some in selected for each in some or ()], single and step.single
        return next(iter(found), ABSENT) if single else found


@functools.lru_cache(maxsize=1024)
def parse_path(text: str) -> Path:
    """Raises SqlError."""
    parser = _Parser(text)
    mode = parser.take(r"\s*(?i:strict|lax)\s+") or ""
    steps = [] if parser.take(r"\s*[$@]") else [parser.dotted()]
    steps += parser.steps()
    parser.expect(r"\s*\Z")
    return Path(steps, mode.strip().lower() == "lax")


def _key(name: str) -> Step:
    return Step(lambda node, _: [node[name]] if isinstance(node, dict) and name in node else None, True, name)


def _keys(names: Sequence[str], last: bool) -> Step:
    """At the end of a path, several keys give one object."""

    def select(node: Any, _document: Any) -> list[Any] | None:
        if not isinstance(node, dict):
            return None
        members = {name: node[name] for name in names if name in node}
        return [members] if last else list(members.values())

    return Step(select, last)


def _of_array(select: Callable[[list[Any]], list[Any]], index: int | None = None) -> Step:
    return Step(lambda node, _: select(node) if isinstance(node, list) else None, index is not None, index)


def _containers(node: Any, document: Any) -> list[Any]:
    if not isinstance(node, dict | list):
        return []
    return [node, *(each for child in documents.children_of(node) for each in _containers(child, document))]


def _filter(test: _Term, searching: bool) -> Step:
    def select(node: Any, document: Any) -> list[Any] | None:
        if not isinstance(node, dict | list):
            return None
        return [each for each in (node if isinstance(node, list) and not searching else [node]) if test(each, document)]

    return Step(select)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0
        self._depth = 0

    def take(self, pattern: str) -> str | None:
        if match := re.compile(pattern, re.DOTALL).match(self._text, self._at):
            self._at = match.end()
            return match[0]
        return None

    def expect(self, pattern: str) -> str:
        if (taken := self.take(pattern)) is None:
            raise self._error()
        return taken

    def _error(self) -> SqlError:
        rest = self._text[self._at :][:20]
        return SqlError(
            f"The JSON path {self._text[:200]!r} {f'cannot be read from {rest!r} on' if rest else 'ends too early'}.",
            "Write it like 'lax $.items[0].name'. Put an unusual key in brackets: $[''first name''].",
        )

    def steps(self) -> list[Step]:
        steps: list[Step] = []
        while (dots := self.take(r"\.\.?|(?=\[)")) is not None:
            steps += [Step(_containers)] * (dots == "..")
            steps.append(self._bracketed(dots == "..") if self.take(r"\[\s*") else self.dotted())
        return steps

    def dotted(self) -> Step:
        if self.take(r"\*"):
            return Step(lambda node, _: documents.children_of(node))
        if called := self.take(rf"(?:{'|'.join(FUNCTIONS)})\(\)"):
            return Step(lambda node, _: [FUNCTIONS[called[:-2]](node)], True)
        return _key(self.expect(r"[^\s.\[()=!<>&|]+" if self._depth else r"[^\s.\[(]+"))

    def _bracketed(self, searching: bool) -> Step:
        if names := self.take(rf"(?:{_QUOTED})(?:\s*,\s*(?:{_QUOTED}))*"):
            keys = [_unquoted(name) for name in re.findall(_QUOTED, names)]
            step = _key(keys[0]) if len(keys) == 1 else _keys(keys, last=self._text[self._at :].strip() == "]")
        elif bounds := self.take(rf"(?:{_INDEX})?\s*:\s*(?:{_INDEX})?"):
            start, stop = (int(bound) if bound.strip() else None for bound in bounds.split(":"))
            step = _of_array(lambda items: items[start:stop])
        elif listed := self.take(rf"{_INDEX}(?:\s*,\s*{_INDEX})*"):
            indices = [int(index) for index in listed.split(",")]
            step = _of_array(
                lambda items: [items[index] for index in indices if -len(items) <= index < len(items)],
                indices[0] if len(indices) == 1 else None,
            )
        elif self.take(r"\?\s*(?=\()"):
            step = _filter(self._test(), searching)
        else:
            self.expect(r"(?=\*)")
            step = self.dotted()
        self.expect(r"\s*\]")
        return step

    def _either(self) -> _Term:
        choices = [[self._test()]]
        while operator := self.take(r"\s*(?:&&|\|\|)"):
            choices += [[]] * operator.endswith("|")
            choices[-1].append(self._test())
        return lambda node, document: any(all(test(node, document) for test in tests) for tests in choices)

    def _test(self) -> _Term:
        negated = self.take(r"\s*!") is not None
        if self.take(r"\s*\("):
            self._depth += 1
            if self._depth > _MAX_NESTING:
                raise self._error()
            test = self._either()
            self.expect(r"\s*\)")
            self._depth -= 1
        else:
            test = self._comparison()
        return lambda node, document: test(node, document) != negated

    def _comparison(self) -> _Term:
        left = self._operand()
        operator = self.take(rf"\s*(?i:{'|'.join(COMPARISONS)})")
        if operator is None:
            return lambda node, document: left(node, document) is not ABSENT
        compare, right = COMPARISONS[operator.strip().lower()], self._operand()
        return lambda node, document: compare(left(node, document), right(node, document))

    def _operand(self) -> _Term:
        self.take(r"\s*")
        if start := self.take(r"[@$]"):
            path = Path(self.steps())
            return lambda node, document: path.find(node if start == "@" else document, document)
        value: Any
        if text := self.take(_QUOTED):
            value = _unquoted(text)
        elif number := self.take(r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,9})?"):
            value = Decimal(number)
        elif regex := self.take(r"/(?:[^/\\]|\\.)*/[ims]*"):
            pattern, _, flags = regex[1:].rpartition("/")
            try:
                value = re.compile(f"(?a{flags}){pattern}")
            except re.error as error:
                raise SqlError(f"The pattern {regex} in a JSON path is not valid: {error}.") from None
        else:
            value = documents.parse(self.expect("true|false|null"))
        return lambda node, document: value


def _unquoted(text: str) -> str:
    def unescaped(escape: re.Match[str]) -> str:
        return documents.parse(f'"{escape[0]}"') if escape[1] else escape[0][1]

    return re.sub(r"\\(?:(u[0-9a-fA-F]{4}|[bfnrt])|.)", unescaped, text[1:-1])
