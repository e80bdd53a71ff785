"""The classes of the types that `DataTypes` makes. Each is a face on one of the engine's own types."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

from tailrace.common import datatypes as t
from tailrace.common.datatypes import Kind
from tailrace.common.errors import SqlError, suggest
from tailrace.jobmanager.binder.type_names import bind_type
from tailrace.jobmanager.sql import parse_type

_CLASSES: dict[Kind, type[DataType]] = {}


def sql_type_of(data_type: DataType | str) -> t.DataType:
    """The engine's type for one of `DataTypes`, or for SQL text such as "ROW<id INT>"."""
    if isinstance(data_type, str):
        return bind_type(parse_type(data_type))
    if not isinstance(data_type, DataType):
        raise SqlError(f"A data type is wanted here, not {data_type!r}.", 'Write DataTypes.INT(), say, or "INT".')
    return data_type._sql


def data_type_of(sql_type: t.DataType) -> DataType:
    """The reverse of `sql_type_of`."""
    data_type = object.__new__(_CLASSES.get(sql_type.kind, AtomicType))
    data_type._hold(sql_type, tuple(map(data_type_of, sql_type.children)))
    return data_type


class DataType:
    """`str` gives its SQL text."""

    _kind: ClassVar[Kind]
    _shown: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, kind: Kind | None = None) -> None:
        if kind:
            cls._kind, _CLASSES[kind] = kind, cls

    def __init__(self, nullable: bool = True) -> None:
        self._hold(t.DataType(self._kind, nullable=nullable))

    def _hold(self, sql_type: t.DataType, children: tuple[DataType, ...] = ()) -> None:
        self._sql, self._children = sql_type, children

    def _hold_sized(self, nullable: bool, *sizes: int) -> None:
        self._hold(sql_type_of(f"{self._kind}({', '.join(map(str, sizes))})").or_null(nullable))

    def _hold_nested(self, nullable: bool, children: Iterable[DataType | str], names: Iterable[str] = ()) -> None:
        faces = tuple(each if isinstance(each, DataType) else data_type_of(sql_type_of(each)) for each in children)
        inner = tuple(each._sql for each in faces)
        self._hold(t.DataType(self._kind, children=inner, names=tuple(names), nullable=nullable), faces)

    @property
    def _nullable(self) -> bool:
        return self._sql.nullable

    def not_null(self) -> Self:
        return self._or_null(False)

    def nullable(self) -> Self:
        return self._or_null(True)

    def _or_null(self, nullable: bool) -> Self:
        changed = copy.copy(self)
        changed._sql = self._sql.or_null(nullable)
        return changed

    def bridged_to(self, conversion_cls: str) -> Self:
        """Java classes mean nothing here."""
        return self

    @classmethod
    def type_name(cls) -> str:
        return cls.__name__.removesuffix("Type").upper()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(self._sql)

    def __str__(self) -> str:
        return str(self._sql)

    def __repr__(self) -> str:
        details = [*(repr(getattr(self, name)) for name in self._shown), str(self._nullable).lower()]
        return f"{type(self).__name__}({', '.join(details)})"


# fmt: off
class AtomicType(DataType): ...
class NumericType(AtomicType): ...
class IntegralType(NumericType): ...
class FractionalType(NumericType): ...
class NullType(AtomicType, kind=Kind.NULL): ...
class BooleanType(AtomicType, kind=Kind.BOOLEAN): ...
class TinyIntType(IntegralType, kind=Kind.TINYINT): ...
class SmallIntType(IntegralType, kind=Kind.SMALLINT): ...
class IntType(IntegralType, kind=Kind.INT): ...
class BigIntType(IntegralType, kind=Kind.BIGINT): ...
class FloatType(FractionalType, kind=Kind.FLOAT): ...
class DoubleType(FractionalType, kind=Kind.DOUBLE): ...
class DateType(AtomicType, kind=Kind.DATE): ...
class YearMonthIntervalType(AtomicType, kind=Kind.INTERVAL_MONTHS): ...
class DayTimeIntervalType(AtomicType, kind=Kind.INTERVAL_MILLIS): ...
# fmt: on


class _WithLength(AtomicType):
    _shown = ("length",)

    def __init__(self, length: int = 1, nullable: bool = True) -> None:
        self._hold_sized(nullable, length)

    @property
    def length(self) -> int:
        return self._sql.precision


class _WithPrecision(AtomicType):
    _shown: ClassVar[tuple[str, ...]] = ("precision",)

    def __init__(self, precision: int = 6, nullable: bool = True) -> None:
        self._hold_sized(nullable, precision)

    @property
    def precision(self) -> int:
        return self._sql.precision


# fmt: off
class CharType(_WithLength, kind=Kind.CHAR): ...
class VarCharType(_WithLength, kind=Kind.VARCHAR): ...
class BinaryType(_WithLength, kind=Kind.BINARY): ...
class VarBinaryType(_WithLength, kind=Kind.VARBINARY): ...
class TimestampType(_WithPrecision, kind=Kind.TIMESTAMP): ...
class LocalZonedTimestampType(_WithPrecision, kind=Kind.TIMESTAMP_LTZ): ...
# fmt: on


class TimeType(_WithPrecision, kind=Kind.TIME):
    def __init__(self, precision: int = 0, nullable: bool = True) -> None:
        super().__init__(precision, nullable)


class DecimalType(_WithPrecision, FractionalType, kind=Kind.DECIMAL):
    _shown = ("precision", "scale")

    def __init__(self, precision: int = 10, scale: int = 0, nullable: bool = True) -> None:
        self._hold_sized(nullable, precision, scale)

    @property
    def scale(self) -> int:
        return self._sql.scale


class _Collection(DataType):
    _shown = ("element_type",)

    @property
    def element_type(self) -> DataType:
        return self._children[0]


class ArrayType(_Collection, kind=Kind.ARRAY):
    def __init__(self, element_type: DataType | str, nullable: bool = True) -> None:
        self._hold_nested(nullable, [element_type])


class MultisetType(_Collection, kind=Kind.MULTISET):
    def __init__(self, element_type: DataType | str, nullable: bool = True) -> None:
        self._hold_nested(nullable, [element_type, IntType()])


class MapType(DataType, kind=Kind.MAP):
    _shown = ("key_type", "value_type")

    def __init__(self, key_type: DataType | str, value_type: DataType | str, nullable: bool = True) -> None:
        self._hold_nested(nullable, [key_type, value_type])

    @property
    def key_type(self) -> DataType:
        return self._children[0]

    @property
    def value_type(self) -> DataType:
        return self._children[1]


class ListViewType(ArrayType):
    """Of a `ListView` in an accumulator."""


class MapViewType(MapType):
    """Of a `MapView` in an accumulator."""


@dataclass(frozen=True)
class RowField:
    name: str
    data_type: DataType
    description: str | None = None

    def __repr__(self) -> str:
        return f"RowField({self.name}, {self.data_type!r}, {self.description or '...'})"


class RowType(DataType, kind=Kind.ROW):
    def __init__(self, fields: Iterable[RowField] | None = None, nullable: bool = True) -> None:
        self._hold_fields(list(fields or ()), nullable)

    def _hold_fields(self, fields: list[RowField], nullable: bool) -> None:
        if not all(isinstance(field, RowField) for field in fields):
            raise SqlError("A ROW takes a list of fields.", "Write each as DataTypes.FIELD(name, type).")
        names = [field.name for field in fields]
        if len(set(names)) < len(names):
            raise SqlError(f"The ROW has two fields named `{max(names, key=names.count)}`.")
        self._hold_nested(nullable, [field.data_type for field in fields], names)

    def add(self, field: RowField | str, data_type: DataType | None = None) -> Self:
        added = field if isinstance(field, RowField) else RowField(field, data_type)  # type: ignore[arg-type]
        self._hold_fields([*self, added], self._nullable)
        return self

    def field_names(self) -> list[str]:
        return list(self._sql.names)

    def field_types(self) -> list[DataType]:
        return list(self._children)

    names = property(field_names)

    @property
    def fields(self) -> list[RowField]:
        return list(map(RowField, self._sql.names, self._children))

    def __iter__(self) -> Iterator[RowField]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self._children)

    def __getitem__(self, key: int | str) -> RowField:
        if isinstance(key, str) and key not in self.names:
            raise KeyError(f"The ROW has no field `{key}`. {suggest(key, self.names)}")
        return self.fields[self._sql.names.index(key) if isinstance(key, str) else key]

    def __repr__(self) -> str:
        return f"RowType({','.join(map(repr, self))})"
