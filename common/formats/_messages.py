"""Laying a column of messages out as a block, so that the kernels for files can read it."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Bytes, Ints
from tailrace.common.formats._interface import PADDING, BadRecord
from tailrace.common.formats._utf8 import is_utf8


class Packed(NamedTuple):
    data: Bytes
    """Two line feeds follow each message, and padding the last."""
    spans: Ints
    """Message i is `data[spans[2 * i]:spans[2 * i + 1]]`."""
    indices: Ints
    """Where each was in the column."""


def pack(messages: pl.Series, ignore_errors: bool, counters: Counter[str]) -> Packed:
    """Leaves out the NULLs, and with `ignore_errors` the messages that are not UTF-8."""
    indices = np.flatnonzero(arrays.validity(messages))
    offsets, data = arrays.text_bytes(messages.drop_nulls() + pl.Series([b"\n\n"]))
    spans = np.column_stack([offsets[:-1], offsets[1:] - 2])
    if not is_utf8(data):
        sound = np.array([is_utf8(data[start:end]) for start, end in spans])
        if not ignore_errors:
            fix = "Check the format; or set its option 'ignore-parse-errors' to skip such messages."
            raise BadRecord(int(indices[sound.argmin()]), "The message is not UTF-8 text.", fix)
        counters["broken records skipped"] += int((~sound).sum())
        spans, indices = spans[sound], indices[sound]
    return Packed(np.concatenate([data, np.zeros(PADDING, np.uint8)]), spans.ravel(), indices)
