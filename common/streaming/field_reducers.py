"""The reducers behind sum, min, max, min_by and max_by."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, TypeAlias

from tailrace.common.errors import DataError, SqlError
from tailrace.common.row import Row

_Pairwise: TypeAlias = Callable[[Any, Any], Any]


def combining(field: Any, combine: _Pairwise) -> _Pairwise:
    """Gives the first record, with `field` combined from both."""
    _check(field)
    by_position = isinstance(field, int)

    def reduce(first: Any, second: Any) -> Any:
        if by_position and type(first) is tuple:
            fields = list(first)
            fields[field] = combine(first[field], second[field])
            return tuple(fields)
        return _with_field(first, field, combine(_field(first, field), _field(second, field)))

    return reduce


def choosing(field: int | str, is_better: _Pairwise) -> _Pairwise:
    _check(field)
    return lambda first, second: second if is_better(_field(second, field), _field(first, field)) else first


def _check(field: object) -> None:
    if not isinstance(field, int | str):
        raise SqlError(f"A field is given by its position or its name, not as {field!r}.")


def _field(record: Any, field: Any) -> Any:
    if isinstance(record, Row | dict | list) or (isinstance(record, tuple) and isinstance(field, int)):
        return record[field]
    if isinstance(field, str):
        return getattr(record, field)
    if field:
        raise DataError(f"A {type(record).__name__} has no field {field}. Position 0 stands for the whole value.")
    return record


def _with_field(record: Any, field: Any, value: Any) -> Any:
    if isinstance(record, tuple):
        return record._replace(**{field if isinstance(field, str) else record._fields[field]: value})  # type: ignore[attr-defined]
    if isinstance(record, Row | dict | list):
        record[field] = value
    elif isinstance(field, str):
        object.__setattr__(record := copy.copy(record), field, value)  # Even a frozen dataclass takes this.
    else:
        return value
    return record
