"""SQL types. `physical.py` says how each is held in a column."""

from __future__ import annotations

import enum
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

MAX_LENGTH = 2**31 - 1
MAX_DECIMAL_DIGITS = 38


class Kind(enum.StrEnum):
    NULL = "NULL"
    BOOLEAN = "BOOLEAN"
    TINYINT = "TINYINT"
    SMALLINT = "SMALLINT"
    INT = "INT"
    BIGINT = "BIGINT"
    DECIMAL = "DECIMAL"
    FLOAT = "FLOAT"
    DOUBLE = "DOUBLE"
    CHAR = "CHAR"
    VARCHAR = "VARCHAR"
    BINARY = "BINARY"
    VARBINARY = "VARBINARY"
    DATE = "DATE"
    TIME = "TIME"
    TIMESTAMP = "TIMESTAMP"
    TIMESTAMP_LTZ = "TIMESTAMP_LTZ"
    INTERVAL_MONTHS = "INTERVAL MONTH"
    INTERVAL_MILLIS = "INTERVAL SECOND(3)"
    ARRAY = "ARRAY"
    MAP = "MAP"
    MULTISET = "MULTISET"
    ROW = "ROW"
    VARIANT = "VARIANT"
    BITMAP = "BITMAP"
    SYMBOL = "SYMBOL"  # A keyword passed to a function, such as YEAR in EXTRACT.


INTEGERS = frozenset({Kind.TINYINT, Kind.SMALLINT, Kind.INT, Kind.BIGINT})
FLOATS = frozenset({Kind.FLOAT, Kind.DOUBLE})
EXACT_NUMBERS = INTEGERS | {Kind.DECIMAL}
NUMBERS = EXACT_NUMBERS | FLOATS
TEXTS = frozenset({Kind.CHAR, Kind.VARCHAR})
BINARIES = frozenset({Kind.BINARY, Kind.VARBINARY})
TIMESTAMPS = frozenset({Kind.TIMESTAMP, Kind.TIMESTAMP_LTZ})
INTERVALS = frozenset({Kind.INTERVAL_MONTHS, Kind.INTERVAL_MILLIS})
MAPS = frozenset({Kind.MAP, Kind.MULTISET})


class DataType(msgspec.Struct, frozen=True, cache_hash=True, omit_defaults=True):
    kind: Kind
    precision: int = 0
    """Digits of a DECIMAL, length of a text, or digits after the seconds of a time."""
    scale: int = 0
    children: tuple[DataType, ...] = ()
    """The element of an ARRAY, the fields of a ROW, the key and value of a MAP or the value and count of a MULTISET."""
    names: tuple[str, ...] = ()
    nullable: bool = True
    """What was declared. Sources do not enforce it, so no result may rest on it."""

    def or_null(self, nullable: bool = True) -> DataType:
        return self if self.nullable == nullable else replace(self, nullable=nullable)

    def not_null(self) -> DataType:
        return self.or_null(False)

    def bare(self) -> DataType:
        """This type without NOT NULL at any depth, for comparing types."""
        return replace(self, nullable=True, children=tuple(child.bare() for child in self.children))

    def __str__(self) -> str:
        return self._name() + ("" if self.nullable else " NOT NULL")

    def _name(self) -> str:
        match self.kind:
            case Kind.VARCHAR if self.precision == MAX_LENGTH:
                return "STRING"
            case Kind.VARBINARY if self.precision == MAX_LENGTH:
                return "BYTES"
            case Kind.DECIMAL:
                return f"DECIMAL({self.precision}, {self.scale})"
            case kind if kind in TEXTS | BINARIES | TIMESTAMPS | {Kind.TIME}:
                return f"{kind}({self.precision})"
            case Kind.ARRAY | Kind.MULTISET:
                return f"{self.kind}<{self.children[0]}>"
            case Kind.MAP:
                return f"MAP<{self.children[0]}, {self.children[1]}>"
            case Kind.ROW:
                fields = zip(self.names, self.children, strict=True)
                return f"ROW<{', '.join(f'{quoted(name)} {child}' for name, child in fields)}>"
        return self.kind.value


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def decimal(precision: int, scale: int) -> DataType:
    return DataType(Kind.DECIMAL, precision, scale)


def timestamp(precision: int = 3) -> DataType:
    return DataType(Kind.TIMESTAMP, precision)


def timestamp_ltz(precision: int = 3) -> DataType:
    return DataType(Kind.TIMESTAMP_LTZ, precision)


def array(element: DataType) -> DataType:
    return DataType(Kind.ARRAY, children=(element,))


def map_of(key: DataType, value: DataType) -> DataType:
    return DataType(Kind.MAP, children=(key, value))


def multiset(element: DataType) -> DataType:
    return DataType(Kind.MULTISET, children=(element, INT))


def row(names: Iterable[str], types: Iterable[DataType]) -> DataType:
    return DataType(Kind.ROW, children=tuple(types), names=tuple(names))


NULL = DataType(Kind.NULL)
BOOLEAN = DataType(Kind.BOOLEAN)
TINYINT = DataType(Kind.TINYINT)
SMALLINT = DataType(Kind.SMALLINT)
INT = DataType(Kind.INT)
BIGINT = DataType(Kind.BIGINT)
FLOAT = DataType(Kind.FLOAT)
DOUBLE = DataType(Kind.DOUBLE)
STRING = DataType(Kind.VARCHAR, MAX_LENGTH)
BYTES = DataType(Kind.VARBINARY, MAX_LENGTH)
DATE = DataType(Kind.DATE)
TIME = DataType(Kind.TIME)
INTERVAL_MONTHS = DataType(Kind.INTERVAL_MONTHS)
INTERVAL_MILLIS = DataType(Kind.INTERVAL_MILLIS)
SYMBOL = DataType(Kind.SYMBOL)
