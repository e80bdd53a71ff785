"""The types of a stream's records. `streaming/` checks values against them, and maps them to SQL's types."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tailrace.common.errors import SqlError


class TypeInformation:
    """Types are plain values: they compare by content, and can be used any number of times."""


class BasicType(enum.Enum):
    STRING = "String"
    BYTE = "Byte"
    BOOLEAN = "Boolean"
    SHORT = "Short"
    INT = "Integer"
    LONG = "Long"
    FLOAT = "Float"
    DOUBLE = "Double"
    CHAR = "Char"
    BIG_INT = "BigInteger"
    BIG_DEC = "BigDecimal"
    INSTANT = "Instant"


@dataclass(frozen=True, repr=False)
class BasicTypeInfo(TypeInformation):
    basic_type: BasicType

    def __repr__(self) -> str:
        return self.basic_type.value


@dataclass(frozen=True, repr=False)
class _Simple(TypeInformation):
    def __repr__(self) -> str:
        return type(self).__name__


class DateTypeInfo(_Simple):
    pass


class TimeTypeInfo(_Simple):
    pass


class TimestampTypeInfo(_Simple):
    pass


class PickledBytesTypeInfo(_Simple):
    """Any Python object. This is the type of a stream that declares none."""

    def __repr__(self) -> str:
        return "PickledByteArrayTypeInfo"


@dataclass(frozen=True, repr=False)
class SequenceTypeInfo(TypeInformation):
    elem_type: TypeInformation

    def __post_init__(self) -> None:
        checked(self.elem_type)

    def __repr__(self) -> str:
        return f"{type(self).__name__}<{self.elem_type}>"


class PrimitiveArrayTypeInfo(SequenceTypeInfo):
    pass


class BasicArrayTypeInfo(SequenceTypeInfo):
    pass


class ObjectArrayTypeInfo(SequenceTypeInfo):
    pass


class ListTypeInfo(SequenceTypeInfo):
    pass


@dataclass(frozen=True, repr=False)
class MapTypeInfo(TypeInformation):
    key_type_info: TypeInformation
    value_type_info: TypeInformation

    def __repr__(self) -> str:
        return f"MapTypeInfo<{self.key_type_info}, {self.value_type_info}>"


@dataclass(unsafe_hash=True, repr=False, init=False)
class CompositeTypeInfo(TypeInformation):
    _types: tuple[TypeInformation, ...]
    _names: tuple[str, ...] = field(compare=False)

    def __init__(self, field_types: Sequence[TypeInformation], field_names: Sequence[str] | None = None) -> None:
        self._types = tuple(map(checked, field_types))
        self._names = tuple(field_names or ())
        if self._names and not len(self._names) == len(set(self._names)) == len(self._types):
            raise SqlError(f"A row of {len(self._types)} fields needs as many different names, not {field_names}.")

    def get_field_types(self) -> list[TypeInformation]:
        return list(self._types)

    def get_field_names(self) -> list[str]:
        return list(self._names) or [f"f{index}" for index in range(len(self._types))]

    def get_field_index(self, field_name: str) -> int:
        names = self.get_field_names()
        return names.index(field_name) if field_name in names else -1

    def __repr__(self) -> str:
        labels = [f"{name}: " for name in self._names] or [""] * len(self._types)
        fields = (f"{label}{each}" for label, each in zip(labels, self._types, strict=True))
        return f"{type(self).__name__}({', '.join(fields)})"


class RowTypeInfo(CompositeTypeInfo):
    pass


class TupleTypeInfo(CompositeTypeInfo):
    pass


class ClassTypeInfo(CompositeTypeInfo):
    """A dataclass or a named tuple."""

    def __init__(self, cls: type[Any], field_types: Sequence[TypeInformation], field_names: Sequence[str]) -> None:
        super().__init__(field_types, field_names)
        self.cls = cls


def checked(type_info: TypeInformation) -> TypeInformation:
    if not isinstance(type_info, TypeInformation):
        raise SqlError(f"{type_info!r} is not a type.", "Take one from Types, and call it, as in Types.STRING().")
    return type_info


class Types:
    @staticmethod
    def STRING() -> TypeInformation:
        return BasicTypeInfo(BasicType.STRING)

    @staticmethod
    def BYTE() -> TypeInformation:
        return BasicTypeInfo(BasicType.BYTE)

    @staticmethod
    def BOOLEAN() -> TypeInformation:
        return BasicTypeInfo(BasicType.BOOLEAN)

    @staticmethod
    def SHORT() -> TypeInformation:
        return BasicTypeInfo(BasicType.SHORT)

    @staticmethod
    def INT() -> TypeInformation:
        return BasicTypeInfo(BasicType.INT)

    @staticmethod
    def LONG() -> TypeInformation:
        return BasicTypeInfo(BasicType.LONG)

    @staticmethod
    def FLOAT() -> TypeInformation:
        """32 bits. Python's own floats are DOUBLE."""
        return BasicTypeInfo(BasicType.FLOAT)

    @staticmethod
    def DOUBLE() -> TypeInformation:
        return BasicTypeInfo(BasicType.DOUBLE)

    @staticmethod
    def CHAR() -> TypeInformation:
        return BasicTypeInfo(BasicType.CHAR)

    @staticmethod
    def BIG_INT() -> TypeInformation:
        return BasicTypeInfo(BasicType.BIG_INT)

    @staticmethod
    def BIG_DEC() -> TypeInformation:
        return BasicTypeInfo(BasicType.BIG_DEC)

    @staticmethod
    def INSTANT() -> TypeInformation:
        return BasicTypeInfo(BasicType.INSTANT)

    @staticmethod
    def SQL_DATE() -> TypeInformation:
        return DateTypeInfo()

    @staticmethod
    def SQL_TIME() -> TypeInformation:
        return TimeTypeInfo()

    @staticmethod
    def SQL_TIMESTAMP() -> TypeInformation:
        return TimestampTypeInfo()

    @staticmethod
    def PICKLED_BYTE_ARRAY() -> TypeInformation:
        return PickledBytesTypeInfo()

    @staticmethod
    def ROW(field_types: Sequence[TypeInformation]) -> RowTypeInfo:
        return RowTypeInfo(field_types)

    @staticmethod
    def ROW_NAMED(field_names: Sequence[str], field_types: Sequence[TypeInformation]) -> RowTypeInfo:
        return RowTypeInfo(field_types, field_names)

    @staticmethod
    def TUPLE(field_types: Sequence[TypeInformation]) -> TupleTypeInfo:
        return TupleTypeInfo(field_types)

    @staticmethod
    def PRIMITIVE_ARRAY(element_type: TypeInformation) -> TypeInformation:
        return PrimitiveArrayTypeInfo(element_type)

    @staticmethod
    def BASIC_ARRAY(element_type: TypeInformation) -> TypeInformation:
        return BasicArrayTypeInfo(element_type)

    @staticmethod
    def OBJECT_ARRAY(element_type: TypeInformation) -> TypeInformation:
        return ObjectArrayTypeInfo(element_type)

    @staticmethod
    def LIST(element_type_info: TypeInformation) -> TypeInformation:
        return ListTypeInfo(element_type_info)

    @staticmethod
    def MAP(key_type_info: TypeInformation, value_type_info: TypeInformation) -> TypeInformation:
        return MapTypeInfo(checked(key_type_info), checked(value_type_info))


ANY = Types.PICKLED_BYTE_ARRAY()
BYTES = Types.PRIMITIVE_ARRAY(Types.BYTE())
