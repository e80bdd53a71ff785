"""Cutting SQL text into tokens."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tailrace.common.errors import Script, Span, SqlError
from tailrace.jobmanager.sql.syntax import Syntax

MAX_SCRIPT_CHARACTERS = 4_000_000

_TOKEN = re.compile(
    r"""
      (?P<space>    [\s\ufeff]+ | (?:--|//)[^\r\n]* | /\*(?!\+).*?\*/ )
    | (?P<BINARY>   [xX]'[^']*+' )
    | (?P<unicode>  [uU]&'(?:[^']++|'')*+' )
    | (?P<STRING>   '(?:[^']++|'')*+' )
    | (?P<NAME>     `(?:[^`]++|``)++` )
    | (?P<NUMBER>   (?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)? )
    | (?P<variable> \$\{[A-Za-z_][A-Za-z0-9_]*\} )
    | (?P<setting>  (?i:SET) \s+ (?P<key>[A-Za-z][\w.-]*+) \s* (?P<equals>=) \s* (?P<value>[^;\s']++)?
                  | (?i:RESET) \s+ (?P<reset>[A-Za-z][\w-]*+\.[\w.-]++) )
    | (?P<word>     (?:[^\W\d]|\$)[\w$]* )
    | (?P<symbol>   /\*\+ | \*/ | <> | != | <= | >= | => | \|\| | (?!/\*)[-+*/%=<>()\[\]{},.;:?|] )
    """,
    re.VERBOSE | re.DOTALL,
)
_MISTAKES = {
    "'": ("This text has no closing quote.", "End it with ', and write a quote inside it twice: 'it''s'."),
    "`": ("This name is empty or has no closing backtick.", "Write it as `name`."),
    "/": ("This comment is never closed.", "End it with */."),
    '"': ("Flink SQL has no use for double quotes.", "Write text as 'text', and a name as `name`."),
    **dict.fromkeys("‘’“”", ("This is a typographic quote.", "Write text between plain quotes: 'text'.")),
}


def check_length(script: Script) -> None:
    if len(script.text) > MAX_SCRIPT_CHARACTERS:
        raise SqlError(
            f"The SQL has {len(script.text):,} characters, and the limit is {MAX_SCRIPT_CHARACTERS:,}.",
            "Read long lists of values from a table.",
            Span(script, 0, 0),
        )


def tokenize(script: Script, start: int = 0, end: int | None = None) -> Iterator[Syntax]:
    """Tokens of the kinds NAME (in backticks), STRING, NUMBER and BINARY, and "variable", "word" and "symbol"."""
    text = script.text
    check_length(script)
    while start < (len(text) if end is None else end):
        match = _TOKEN.match(text, start)
        if match is None:
            cause, fix = _MISTAKES.get(text[start], (f"The character {text[start]!r} has no meaning here.", ""))
            raise SqlError(cause, fix, Span(script, start, start + 1))
        kind, value, at = str(match.lastgroup), match[0], Span(script, start, match.end())
        start = match.end()
        if kind in ("STRING", "NAME"):
            yield Syntax(kind, [], value[1:-1].replace(2 * value[0], value[0]), at)
        elif kind == "unicode":
            yield Syntax("STRING", [], _unescaped(value[3:-1].replace("''", "'"), at), at)
        elif kind == "setting":
            yield from _unquoted_setting(match, at)
        elif kind != "space":
            yield Syntax(kind, [], value[2:-1] if kind == "BINARY" else value, at)


def skim(script: Script) -> Iterator[tuple[str, Span]]:
    """The kind and place of each piece of any text, spaces too. A quote or comment left open is "open" to the end."""
    text, start = script.text, 0
    while start < len(text):
        if match := _TOKEN.match(text, start):
            kind, end = str(match.lastgroup), match.end()
        elif text[start] in "'`/" and not text.startswith("``", start):
            kind, end = "open", len(text)
        else:
            kind, end = "mistake", start + 1 + text.startswith("``", start)
        yield kind, Span(script, start, end)
        start = end


def _unquoted_setting(match: re.Match[str], at: Span) -> Iterator[Syntax]:
    """`SET key=value` and `RESET key`, the older forms that Flink's client still takes."""
    verb = match[0].split()[0]
    yield Syntax("word", [], verb, at._replace(end=at.start + len(verb)))
    for part in filter(match.group, ("key", "equals", "value", "reset")):
        yield Syntax("symbol" if part == "equals" else "STRING", [], match[part], Span(at.script, *match.span(part)))


def _unescaped(text: str, at: Span) -> str:
    try:
        units = re.sub(
            r"\\(?:\\|\+(.{6})|(.{0,4}))", lambda m: "\\" if m[0] == "\\\\" else chr(int(m[1] or m[2], 16)), text
        )
        return units.encode("utf-16", "surrogatepass").decode("utf-16")
    except ValueError:
        raise SqlError("This Unicode text has a bad escape.", "Write each as \\ and four hex digits.", at) from None
