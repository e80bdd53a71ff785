"""Records as lines. PyFlink leaves a typed record to Java, so that is written as Java would."""

from __future__ import annotations

import datetime
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tailrace.common import typeinfo as ti
from tailrace.common.time import Instant
from tailrace.common.typeinfo import TypeInformation, Types

_Writer = Callable[[Any], str]


def printed_text(type_info: TypeInformation) -> _Writer:
    if isinstance(type_info, ti.RowTypeInfo):
        return lambda row: "null" if row is None else f"{row.get_row_kind()}[{','.join(map(str, row))}]"
    return java_text(type_info)


def java_text(type_info: TypeInformation) -> _Writer:
    if type_info == ti.ANY:
        return str
    write = _writer(type_info)
    return lambda value: "null" if value is None else write(value)


def _writer(type_info: TypeInformation) -> _Writer:
    match type_info:
        case ti.RowTypeInfo() | ti.TupleTypeInfo():
            fields = list(map(java_text, type_info.get_field_types()))
            if isinstance(type_info, ti.TupleTypeInfo):
                return lambda value: f"({','.join([write(it) for write, it in zip(fields, value, strict=True)])})"
            return lambda row: (
                f"{row.get_row_kind()}[{', '.join([write(it) for write, it in zip(fields, row, strict=True)])}]"
            )
        case ti.SequenceTypeInfo(element_type):
            element = java_text(element_type)
            return lambda items: f"[{', '.join(map(element, items))}]"
        case ti.MapTypeInfo(key_type, value_type):
            key, value = java_text(key_type), java_text(value_type)
            return lambda entries: "{" + ", ".join(f"{key(k)}={value(v)}" for k, v in entries.items()) + "}"
    return _SCALARS.get(type_info, str)


def _number(number: float | np.float32) -> str:
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    if number == 0 or 1e-3 <= math.fabs(number) < 1e7:
        return np.format_float_positional(number, trim="0")
    return np.format_float_scientific(number, trim="0", exp_digits=1).replace("e+", "E").replace("e", "E")


def _timestamp(moment: datetime.datetime) -> str:
    return f"{moment.replace(microsecond=0, tzinfo=None)}.{f'{moment.microsecond:06}'.rstrip('0') or 0}"


def _instant(instant: Instant) -> str:
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=instant.seconds)
    fraction = f".{instant.nanos:09}".removesuffix("000").removesuffix("000") if instant.nanos else ""
    return f"{moment.isoformat()}{fraction}Z"


_SCALARS: dict[TypeInformation, _Writer] = {
    Types.BOOLEAN(): lambda truth: str(truth).lower(),
    Types.DOUBLE(): _number,
    Types.FLOAT(): lambda number: _number(np.float32(number)),
    Types.SQL_TIME(): lambda time: time.isoformat("seconds"),
    Types.SQL_TIMESTAMP(): _timestamp,
    Types.INSTANT(): _instant,
}
