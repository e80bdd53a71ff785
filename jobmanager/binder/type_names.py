"""Types as SQL spells them."""

from __future__ import annotations

from collections import Counter

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import suggest
from tailrace.jobmanager.sql import Syntax

MAX_TYPE_DEPTH = 50

_FIXED = {
    **{str(each): each for each in (t.BOOLEAN, t.TINYINT, t.SMALLINT, t.INT, t.BIGINT, t.FLOAT, t.DOUBLE)},
    **{str(each): each for each in (t.STRING, t.BYTES, t.DATE, DataType(Kind.VARIANT), DataType(Kind.BITMAP))},
    "INTEGER": t.INT,
    "REAL": t.FLOAT,
}
_SIZED = {  # The kind, then the default, least and greatest precision.
    **dict.fromkeys(["DECIMAL", "DEC", "NUMERIC"], (Kind.DECIMAL, 10, 1, t.MAX_DECIMAL_DIGITS)),
    **dict.fromkeys(["CHAR", "CHARACTER"], (Kind.CHAR, 1, 1, t.MAX_LENGTH)),
    "VARCHAR": (Kind.VARCHAR, t.MAX_LENGTH, 1, t.MAX_LENGTH),
    "BINARY": (Kind.BINARY, 1, 1, t.MAX_LENGTH),
    "VARBINARY": (Kind.VARBINARY, t.MAX_LENGTH, 1, t.MAX_LENGTH),
    "TIME": (Kind.TIME, 0, 0, 9),
    "TIMESTAMP": (Kind.TIMESTAMP, 6, 0, 9),
    "TIMESTAMP_LTZ": (Kind.TIMESTAMP_LTZ, 6, 0, 9),
}
_FROM_OTHER_DIALECTS = {
    "TEXT": "STRING",
    "LONG": "BIGINT",
    "DATETIME": "TIMESTAMP(3)",
    "BOOL": "BOOLEAN",
    "BLOB": "BYTES",
}


def bind_type(syntax: Syntax) -> DataType:
    if syntax.depth > 2 * MAX_TYPE_DEPTH:
        raise syntax.error(f"The type nests more than {MAX_TYPE_DEPTH} levels deep.")
    match syntax:
        case Syntax("not_null_type", [inner]):
            return bind_type(inner).not_null()
        case Syntax("named_type", [name, sizes, zone]):
            return _named(name, sizes, zone)
        case Syntax("double_type"):
            return t.DOUBLE
        case Syntax("interval_type", [unit, _]):
            return t.INTERVAL_MONTHS if unit.children[0].text.upper() in ("YEAR", "MONTH") else t.INTERVAL_MILLIS
        case Syntax("array_type", [element]):
            return t.array(bind_type(element))
        case Syntax("multiset_type", [element]):
            return t.multiset(bind_type(element))
        case Syntax("map_type", [key, value]):
            return t.map_of(bind_type(key), bind_type(value))
    names = [field.children[0].text for field in syntax.children]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise syntax.error(f"The ROW has two fields named `{name}`.")
    return t.row(names, [bind_type(field.children[1]) for field in syntax.children])


def whole_number(token: Syntax) -> int:
    if not token.text.isdigit() or len(token.text) > 18:
        raise token.error("This must be a whole number of at most 18 digits.")
    return int(token.text)


def _named(token: Syntax, sizes: Syntax | None, zone: Syntax | None) -> DataType:
    name, numbers = token.text.upper(), [whole_number(size) for size in sizes.children] if sizes else []
    if zone and zone.words != "WITHOUT TIME ZONE":
        if name != "TIMESTAMP" or "LOCAL" not in zone.words:
            raise zone.error(f"There is no type {name} {zone.words}.", "Use TIMESTAMP_LTZ for instants.")
        name = "TIMESTAMP_LTZ"
    if name not in _FIXED and name not in _SIZED:
        fix = (
            f"Use {_FROM_OTHER_DIALECTS[name]}." if name in _FROM_OTHER_DIALECTS else suggest(name, [*_FIXED, *_SIZED])
        )
        raise token.error(f"There is no type {token.text}.", fix)
    if name in _FIXED:
        if numbers:
            raise token.error(f"{name} takes no size.", f"Write just {name}.")
        return _FIXED[name]
    kind, default, least, most = _SIZED[name]
    precision, scale = (*(numbers or [default]), 0)[:2]
    if len(numbers) > (2 if kind is Kind.DECIMAL else 1) or not least <= precision <= most or scale > precision:
        fix = f"It must be from {least} to {most}" + (", with a scale no greater." if kind is Kind.DECIMAL else ".")
        raise token.error(f"{name} cannot have the size ({', '.join(map(str, numbers))}).", fix)
    return DataType(kind, min(precision, 3) if kind is Kind.TIME else precision, scale)
