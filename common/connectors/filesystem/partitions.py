"""Partition values as the names of folders, escaped as Hive and Flink do it."""

from __future__ import annotations

import os
import re
import urllib.parse
from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.errors import DataError
from tailrace.common.formats._written_text import java_text
from tailrace.common.plan.node import Field

_SPECIAL = re.compile(r"""[\x00-\x1f"#%'*/:=?\\\x7f{}\[\]^]""")
_LONGEST_NAME_BYTES = 255
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def group(values: Sequence[pl.Series]) -> tuple[list[pl.Series], list[int], Ints]:
    """The distinct partitions, how many rows each has, and the rows in that order."""
    keys = arrays.frame_of(values)
    if not any(arrays.differ(key, key.head(1)).any() for key in keys):
        return keys.head(1).get_columns(), [keys.height], np.arange(keys.height)
    *distinct, rows = keys.with_row_index("rows").group_by(keys.columns, maintain_order=True).agg("rows").get_columns()
    order, sizes = arrays.elements_of(rows)
    return distinct, sizes.tolist(), arrays.integers(order)


def folders_of(keys: Sequence[Field], values: Sequence[pl.Series], default: str) -> list[str]:
    """Every name has a `=` and no `/`, so no value can lead out of the table's folder."""
    names = (
        [_name(key.name, value or default) for value in java_text(column, key.type)]
        for key, column in zip(keys, values, strict=True)
    )
    return list(map("/".join, zip(*names, strict=True)))


def values_in(names: Sequence[str], default: str) -> dict[str, str | None]:
    """Hive, Spark, DuckDB and pyarrow have a name of their own for NULL."""
    pairs = (map(urllib.parse.unquote, name.split("=", 1)) for name in names if "=" in name)
    return {key: None if value in (default, _HIVE_NULL) else value for key, value in pairs}


def is_visible(keys: Sequence[Field], name: str) -> bool:
    """Whether a file or a folder belongs to the table. A key such as `_day` does not hide its partitions."""
    return not name.startswith((".", "_")) or any(name.startswith(f"{_escaped(key.name)}=") for key in keys)


def _name(key: str, value: str) -> str:
    name = f"{_escaped(key)}={_escaped(value)}"
    if (size := len(os.fsencode(name))) > _LONGEST_NAME_BYTES:
        raise DataError(
            f"The partition `{name[:60]}...` takes {size:,} bytes, and the name of a folder can have "
            f"{_LONGEST_NAME_BYTES}.\n  Partition by something shorter, such as LEFT(`{key}`, 20) or MD5(`{key}`)."
        )
    return name


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda special: f"%{ord(special[0]):02X}", text)
