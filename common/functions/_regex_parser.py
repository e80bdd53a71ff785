"""Parsing Java's regular expressions."""

from __future__ import annotations

import re
import unicodedata

from tailrace.common.functions._regex_syntax import (
    UNBOUNDED,
    Anchor,
    Backreference,
    Character,
    CharacterSet,
    Group,
    InvalidPattern,
    Node,
    Repeat,
    escaped,
)

_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "a": "\a", "e": "\x1b"}
_LINE_ENDS = r"\n\r\x{85}\x{2028}\x{2029}"
_SHORTHANDS = {
    "d": "0-9",
    "w": "0-9A-Za-z_",
    "s": r"\x20\t-\r",
    "h": r"\x20\t\x{a0}\x{1680}\x{180e}\x{2000}-\x{200a}\x{202f}\x{205f}\x{3000}",
    "v": r"\x0b\f" + _LINE_ENDS,
}
_POSIX = {
    "Lower",
    "Upper",
    "ASCII",
    "Alpha",
    "Digit",
    "Alnum",
    "Punct",
    "Graph",
    "Print",
    "Blank",
    "Cntrl",
    "XDigit",
    "Space",
}
_UNICODE_PROPERTIES = {
    **dict.fromkeys(["Lower", "javaLowerCase"], r"\p{Lowercase}"),
    **dict.fromkeys(["Upper", "javaUpperCase"], r"\p{Uppercase}"),
    **dict.fromkeys(["Digit", "javaDigit"], r"\d"),
    **dict.fromkeys(["Space", "javaWhitespace"], r"\s"),
    **dict.fromkeys(["Alpha", "javaAlphabetic"], r"\p{Alphabetic}"),
    "Alnum": r"\p{Alphabetic}\d",
    "Punct": r"\p{P}",
    "javaLetter": r"\p{L}",
    "javaLetterOrDigit": r"\p{L}\d",
}
_DEEPEST = 60


class Parser:
    """Raises InvalidPattern where Java would refuse the pattern, and ValueError for what only Java can run."""

    def __init__(self, pattern: str) -> None:
        self._text = re.sub(r"\\Q(.*?)(?:\\E|\Z)|\\.", _unquoted, pattern, flags=re.DOTALL)
        self._at = self._depth = 0
        self._flags: set[str] = set()
        self._names: dict[str, int] = {}
        self.groups = 0
        self.tree = Group(self._branches(), number=0)
        if self._at < len(self._text):
            raise InvalidPattern

    def _take(self, regex: str) -> re.Match[str] | None:
        found = re.compile(regex, re.DOTALL | re.ASCII).match(self._text, self._at)
        self._at = found.end() if found else self._at
        return found

    def _expect(self, regex: str) -> re.Match[str]:
        if found := self._take(regex):
            return found
        raise InvalidPattern

    def _take_next(self, regex: str) -> re.Match[str] | None:
        """With the flag x, white space and comments may come first."""
        if "x" in self._flags:
            self._take(r"(?:\s|#[^\n]*)*")
        return self._take(regex)

    def _branches(self) -> tuple[tuple[Node, ...], ...]:
        branches: list[list[Node]] = [[]]
        while not self._take_next(r"(?=\))|\Z"):
            if self._take(r"\|"):
                branches.append([])
            elif flags := self._take(r"\(\?([idmsuxU]*)(?:-([idmsuxU]*))?\)"):
                self._set_flags(flags)
            else:
                branches[-1].append(self._repeated(self._atom()))
        return tuple(map(tuple, branches))

    def _set_flags(self, found: re.Match[str]) -> None:
        self._flags = (self._flags | set(found[1].replace("U", "Uu"))) - set(found[2] or "")

    def _repeated(self, node: Node) -> Node:
        found = self._take_next(r"(?:([*+?])|\{(\d{1,9})(?:(,)(\d{0,9}))?\})([?+]?)")
        if found is None:
            return node
        if found[1]:
            return Repeat(node, int(found[1] == "+"), 1 if found[1] == "?" else UNBOUNDED, found[5])
        most = int(found[4] or UNBOUNDED) if found[3] else int(found[2])
        if most < int(found[2]):
            raise InvalidPattern
        return Repeat(node, int(found[2]), most, found[5])

    def _atom(self) -> Node:
        match self._expect(r"[^*+?{]|(?=\{\d{1,9}(?:,\d{0,9})?\})")[0]:
            case "":  # Java lets a count repeat nothing.
                return Group(((),))
            case "(":
                return self._group()
            case "[":
                return CharacterSet(self._any_case(self._set()))
            case "\\":
                return self._escape()
            case ".":
                ends = r"\n" if "d" in self._flags else _LINE_ENDS
                return CharacterSet(r"[\s\S]" if "s" in self._flags else f"[^{ends}]")
            case "^":
                return Anchor("^" if "m" in self._flags else "A")
            case "$":
                return Anchor("$" if "m" in self._flags else "d" if "d" in self._flags else "Z")
            case other:
                return self._character(other)

    def _character(self, character: str) -> Node:
        if "i" not in self._flags or character.lower() == character.upper():
            return Character(character)
        return CharacterSet(self._any_case(f"[{self._range(character, character)}]"))

    def _any_case(self, rust: str) -> str:
        return f"(?i:{rust})" if self._flags >= {"i", "u"} else rust

    def _range(self, low: str, high: str) -> str:
        """Without the flag u, only ASCII letters have another case."""
        letters = [chr(code) for code in range(ord(low), min(ord(high), 127) + 1) if chr(code).isalpha()]
        return f"{escaped(low)}-{escaped(high)}" + "".join(letters).swapcase() * ("i" in self._flags)

    def _nest(self, levels: int) -> None:
        self._depth += levels
        if self._depth > _DEEPEST:
            raise ValueError(f"more than {_DEEPEST} levels of brackets")

    def _group(self) -> Node:
        outer_flags, opening, number = self._flags, "?:", None
        if special := self._take(r"\?(?:[=!>]|<[=!])"):
            opening = special[0]
        elif flags := self._take(r"\?([idmsuxU]*)(?:-([idmsuxU]*))?:"):
            self._set_flags(flags)
        else:
            number = self.groups = self.groups + 1
            if (name := self._take(r"\?<([a-zA-Z][a-zA-Z0-9]*)>")) and self._names.setdefault(
                name[1], number
            ) != number:
                raise InvalidPattern
        self._nest(1)
        branches = self._branches()
        self._nest(-1)
        self._expect(r"\)")
        self._flags = outer_flags
        return Group(branches, opening, number)

    def _escape(self) -> Node:
        if anchor := self._take("[AzZbB]"):
            return Anchor("d" if anchor[0] == "Z" and "d" in self._flags else anchor[0])
        if self._take("R"):
            return Group(((Character("\r"), Character("\n")), (CharacterSet(f"[{_SHORTHANDS['v']}]"),)))
        if unsupported := self._take("[GX]"):
            raise ValueError(f"\\{unsupported[0]}")
        if name := self._take(r"k<(\w+)>"):
            if name[1] not in self._names:
                raise InvalidPattern
            return Backreference(self._names[name[1]], "i" in self._flags)
        if digit := self._take("[1-9]"):
            number = int(digit[0])
            while (more := self._take(r"(?=(\d))")) and number * 10 + int(more[1]) <= self.groups:
                number = number * 10 + int(self._expect(".")[0])
            return Backreference(number, "i" in self._flags)
        if named := self._named_set():
            return CharacterSet(self._any_case(named))
        return self._character(self._escaped_character())

    def _named_set(self) -> str | None:
        """After a backslash."""
        if short := self._take("[dwshvDWSHV]"):
            letter = short[0].lower()
            members = f"\\{letter}" if "U" in self._flags and letter in "dws" else _SHORTHANDS[letter]
            return f"[{'^' * short[0].isupper()}{members}]"
        if not (found := self._take(r"([pP])(?:\{([\w=\- ]+)\}|([A-Z]))")):
            return None
        name = found[2] or found[3]
        if name in _POSIX and not ("U" in self._flags and name in _UNICODE_PROPERTIES):
            members = "[:alpha:]" if "i" in self._flags and name in ("Lower", "Upper") else f"[:{name.lower()}:]"
        elif name.startswith(("In", "blk=", "block=")):
            raise ValueError(f"the Unicode block {name}")
        else:
            members = _UNICODE_PROPERTIES.get(name.removeprefix("Is"), f"\\p{{{name.removeprefix('Is')}}}")
        return f"[{'^' * (found[1] == 'P')}{members}]"

    def _escaped_character(self) -> str:
        if pair := self._take(r"u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})"):
            return bytes.fromhex(pair[1] + pair[2]).decode("utf-16-be")
        if code := self._take(r"x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|x\{(10[0-9a-fA-F]{4}|0*[0-9a-fA-F]{1,5})\}"):
            character = chr(int(code[1] or code[2] or code[3], 16))
            if "\ud800" <= character <= "\udfff":
                raise ValueError("half of a surrogate pair")
            return character
        if octal := self._take("0([0-3][0-7]{2}|[0-7]{1,2})"):
            return chr(int(octal[1], 8))
        if control := self._take("c([ -~])"):
            return chr(ord(control[1]) ^ 64)
        if name := self._take(r"N\{([^}]*)\}"):
            try:
                return unicodedata.lookup(name[1])[0]
            except KeyError:
                raise InvalidPattern from None
        character = self._expect("[tnrfae]|[^a-zA-Z0-9]")[0]
        return _CONTROLS.get(character, character)

    def _set(self) -> str:
        """After its [."""
        self._nest(1)
        negation, operands = "^" * bool(self._take(r"\^")), [""]
        while not self._take_next("]" if any(operands) else "(?!)"):
            if self._take("&&"):
                operands.append("")
            elif self._take(r"\["):
                operands[-1] += self._set()
            elif self._take(r"\\(?=[dwshvpDWSHVP])"):
                operands[-1] += self._named_set() or self._escaped_character()
            else:
                low = self._member()
                high = self._member() if self._take(r"-(?![\[\]])") else low
                if high < low:
                    raise InvalidPattern
                operands[-1] += self._range(low, high)
        self._nest(-1)
        return f"[{negation}{'&&'.join(filter(None, operands))}]"

    def _member(self) -> str:
        return self._escaped_character() if self._take(r"\\") else self._expect(".")[0]


def _unquoted(found: re.Match[str]) -> str:
    return found[0] if found[1] is None else "".join(f"\\x{{{ord(character):x}}}" for character in found[1])
