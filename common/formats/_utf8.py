"""Checking that a block of a text format is UTF-8."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from tailrace.common.formats._interface import BadRecord, Block


def require_utf8(block: Block, size: int) -> None:
    """Columns point straight into the block, and Polars trusts them to be valid."""
    data = block.data[:size]
    if data.max(initial=0) < 0x80:
        return
    try:
        offsets = pa.py_buffer(np.array([0, size], np.int64))
        pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        try:
            data.tobytes().decode()
        except UnicodeDecodeError as error:
            line = block.first_line + int(np.count_nonzero(data[: error.start] == ord("\n")))
            raise BadRecord(
                line, f"The byte {data[error.start]:#04x} is not UTF-8.", "Save the file as UTF-8."
            ) from None
