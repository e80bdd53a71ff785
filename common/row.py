"""Rows as Python programs see them, with PyFlink's behaviour."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator
from typing import Any


class RowKind(enum.Enum):
    INSERT = 0
    UPDATE_BEFORE = 1
    UPDATE_AFTER = 2
    DELETE = 3

    def __str__(self) -> str:
        return ("+I", "-U", "+U", "-D")[self.value]


class Row:
    """Values that are read by position, by name or as attributes, and the kind of change that they stand for.

    >>> Row(name="Ada", age=36).age
    36
    """

    __slots__ = ("_fields", "_row_kind", "_values")
    _fields: list[str] | None
    _row_kind: RowKind
    _values: list[Any]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if args and kwargs:
            raise ValueError("A Row takes its values by position or by name, not both.")
        _set_values(self, list(args or kwargs.values()))
        _set_fields(self, list(kwargs) or None)
        _set_kind(self, RowKind.INSERT)

    @staticmethod
    def of_kind(row_kind: RowKind, *args: Any, **kwargs: Any) -> Row:
        row = Row(*args, **kwargs)
        row.set_row_kind(row_kind)
        return row

    def get_row_kind(self) -> RowKind:
        return self._row_kind

    def set_row_kind(self, row_kind: RowKind) -> None:
        _set_kind(self, row_kind)

    def set_field_names(self, field_names: Iterable[str]) -> None:
        _set_fields(self, list(field_names))

    def get_fields_by_names(self, names: list[str]) -> list[Any]:
        return [self[name] for name in names] if self._fields else self._values

    def as_dict(self, recursive: bool = False) -> dict[str, Any]:
        if self._fields is None:
            raise TypeError("A Row without field names cannot become a dict.")
        return dict(zip(self._fields, map(_unnested, self._values) if recursive else self._values, strict=True))

    def _position(self, key: Any) -> Any:
        if not isinstance(key, str):
            return key
        if key not in (self._fields or ()):
            raise ValueError(f"The row has no field '{key}'.")
        return (self._fields or []).index(key)

    def __call__(self, *values: Any) -> Row:
        """Use a row of names as a class: `Person = Row("name", "age")`, then `Person("Ada", 36)`."""
        if len(values) > len(self):
            raise ValueError(f"Expected {len(self)} values for the fields {self._values}, but got {values}.")
        return make_row(list(values), self._values, self._row_kind)

    def __getitem__(self, key: int | slice | str) -> Any:
        return self._values[key if type(key) is int else self._position(key)]

    def __setitem__(self, key: int | slice | str, value: Any) -> None:
        self._values[self._position(key)] = value

    def __getattr__(self, name: str) -> Any:
        if name not in Row.__slots__ and self._fields and name in self._fields:
            return self._values[self._fields.index(name)]
        raise AttributeError(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in Row.__slots__:
            object.__setattr__(self, name, value)
        elif self._fields and name in self._fields:
            self[name] = value
        else:
            raise AttributeError(name)

    def __contains__(self, item: Any) -> bool:
        return item in self._values

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Row) and self.__reduce__()[1] == other.__reduce__()[1]

    def __hash__(self) -> int:
        return hash(tuple(self._values))

    def __reduce__(self) -> tuple[Any, ...]:
        return make_row, (self._values, self._fields, self._row_kind)

    def __repr__(self) -> str:
        if self._fields is None:
            return f"<Row({', '.join(map(repr, self._values))})>"
        return f"Row({', '.join(f'{name}={value!r}' for name, value in self.as_dict().items())})"


# Writing the slots directly spares each new row three calls of `__setattr__`.
_set_fields, _set_kind, _set_values = (vars(Row)[slot].__set__ for slot in Row.__slots__)


def make_row(values: list[Any], fields: list[str] | None, kind: RowKind = RowKind.INSERT) -> Row:
    """A row that takes over these lists."""
    row = Row.__new__(Row)
    _set_values(row, values)
    _set_fields(row, fields)
    _set_kind(row, kind)
    return row


def _unnested(value: Any) -> Any:
    if isinstance(value, Row):
        return value.as_dict(recursive=True)
    if isinstance(value, list):
        return [_unnested(item) for item in value]
    return {key: _unnested(item) for key, item in value.items()} if isinstance(value, dict) else value
