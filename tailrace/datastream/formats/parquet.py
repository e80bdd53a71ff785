"""Parquet files as streams of Rows."""

from __future__ import annotations

from tailrace.common.configuration import Configuration
from tailrace.common.datatypes import Kind
from tailrace.common.errors import SqlError
from tailrace.common.plan.node import Field
from tailrace.common.streaming.columns import type_info_of
from tailrace.datastream.connectors.file_system import StreamFormat
from tailrace.jobmanager.binder.type_names import bind_type
from tailrace.jobmanager.sql import parse_type


class ParquetColumnarRowInputFormat(StreamFormat):
    """`batch_size` and `is_case_sensitive` have no effect: a name in another case is taken if there is no better."""

    def __init__(
        self,
        row_type: object,
        hadoop_config: Configuration | None = None,
        batch_size: int = 2048,
        is_utc_timestamp: bool = False,
        is_case_sensitive: bool = True,
    ) -> None:
        row = bind_type(parse_type(str(row_type)))
        if row.kind is not Kind.ROW:
            raise SqlError(f"Parquet files hold rows, not {row}.", "Give DataTypes.ROW([DataTypes.FIELD(...), ...]).")
        given = hadoop_config.to_dict() if hadoop_config else {}
        options = {key: value for key, value in given.items() if key.startswith(("parquet.", "s3."))}
        options |= {"parquet.utc-timezone": "true"} if is_utc_timestamp else {}
        columns = tuple(map(Field, row.names, row.children))
        super().__init__({"format": "parquet", **options}, columns, type_info_of(row))


class ParquetBulkWriters:
    @staticmethod
    def for_row_type(
        row_type: object, hadoop_config: Configuration | None = None, utc_timestamp: bool = False
    ) -> StreamFormat:
        """Of `hadoop_config`, the options that start with `parquet.` or `s3.` count."""
        return ParquetColumnarRowInputFormat(row_type, hadoop_config, is_utc_timestamp=utc_timestamp)
