"""Checking that the bytes of a text format are UTF-8. Columns point straight into them, and Polars trusts them."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from tailrace.common.arrays import Bytes
from tailrace.common.formats._interface import BadRecord, Block


def is_utf8(data: Bytes) -> bool:
    if data.max(initial=0) < 0x80:
        return True
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    try:
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def require_utf8(block: Block, size: int) -> None:
    data = block.data[:size]
    if is_utf8(data):
        return
    try:
        data.tobytes().decode()
    except UnicodeDecodeError as error:
        line = block.first_line + int(np.count_nonzero(data[: error.start] == ord("\n")))
        raise BadRecord(line, f"The byte {data[error.start]:#04x} is not UTF-8.", "Save the file as UTF-8.") from None
