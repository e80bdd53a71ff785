"""Charsets. Decoders take only checked UTF-8: columns point straight into its bytes, and Polars trusts them."""

from __future__ import annotations

import codecs
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from tailrace.common.arrays import Bytes
from tailrace.common.errors import DataError
from tailrace.common.formats._interface import BadRecord, Block


class NotUtf8(BadRecord):
    """The connector knows which option names another charset."""


def charset_name(text: str) -> str:
    try:
        "a".encode(text).decode(text, "replace")
    except (LookupError, ValueError):
        raise ValueError("a charset, such as 'UTF-8', 'UTF-16', 'windows-1252' or 'Shift_JIS'") from None
    return text


def transcoder(charset: str) -> Callable[[str], bytes]:
    """For the parts of one text, of which only the first gets any byte order mark."""
    encoder = codecs.getincrementalencoder(charset)()

    def encode(text: str) -> bytes:
        try:
            return encoder.encode(text, final=True)
        except UnicodeEncodeError as error:
            raise DataError(
                f"{text[error.start]!r} cannot be written in {charset}.\n  Choose another charset."
            ) from None

    return encode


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
        line = block.first_line + len(data[: error.start + 1].tobytes().splitlines()) - 1
        raise NotUtf8(line, f"The byte {data[error.start]:#04x} is not UTF-8.") from None
