"""Apache Parquet, through pyarrow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from io import RawIOBase
from typing import Any

from tailrace.common.batch import Batch
from tailrace.common.config import Config
from tailrace.common.errors import SqlError
from tailrace.common.formats import Codec, Decoder, Encoder, Format
from tailrace.common.formats._whole_files import FileCodec, FileEncoder
from tailrace.common.formats.parquet.settings import OPTIONS
from tailrace.common.plan.node import Field

_ONLY_FILES = "The format 'parquet' is only for whole files."


class Parquet(Codec, FileCodec):
    skips_much = True

    def __init__(self, fields: Sequence[Field], options: Mapping[str, str], config: Config) -> None:
        self._fields, self._options = fields, options

    def read_file(
        self, file: RawIOBase, wanted: Sequence[int], position: Any, small: bool
    ) -> Generator[tuple[Batch, Any], None, None]:
        from tailrace.common.formats.parquet.reader import read_file

        return read_file(file, [self._fields[index] for index in wanted], self._options, position, small)

    def file_encoder(self) -> FileEncoder[Any]:
        from tailrace.common.formats.parquet.writer import ParquetEncoder

        return ParquetEncoder(self._fields, self._options)

    def decoder(self, wanted: Sequence[int], counters: Counter[str]) -> Decoder:
        raise SqlError(_ONLY_FILES)

    def encoder(self) -> Encoder:
        raise SqlError(_ONLY_FILES)


FORMAT = Format("Apache Parquet files. Columns are matched by name, and only those in use are read.", OPTIONS, Parquet)
