"""Apache Avro: bare records as messages, and container files. A schema becomes steps that two kernels follow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from io import RawIOBase
from typing import Any

from tailrace.common.batch import Batch
from tailrace.common.config import Config
from tailrace.common.errors import SqlError
from tailrace.common.formats import Codec, Decoder, Encoder, Format, MessageCodec, MessageDecoder
from tailrace.common.formats._whole_files import FileCodec, FileEncoder
from tailrace.common.formats.avro.compression import CODECS
from tailrace.common.formats.avro.schema import schema_of
from tailrace.common.options import Option, boolean, one_of
from tailrace.common.plan.node import Field

_CODEC = Option("codec", one_of(*CODECS), "snappy", f"How files are compressed: {', '.join(CODECS)}.")
_ENCODING = Option("encoding", one_of("binary"), "binary", "Avro's JSON encoding is not supported.")
_LEGACY = Option(
    "timestamp_mapping.legacy", boolean, True, "Whether TIMESTAMP is written as Avro's timestamp, not its local one."
)
_NO_LINES = "The format 'avro' is for messages and whole files."


class Avro(Codec, MessageCodec, FileCodec):
    def __init__(self, fields: Sequence[Field], options: Mapping[str, str], config: Config) -> None:
        self._fields, self._codec = fields, _CODEC.read(options)
        self._schema = schema_of(fields, _LEGACY.read(options))

    def message_decoder(self, wanted: Sequence[int], counters: Counter[str]) -> MessageDecoder:
        from tailrace.common.formats.avro.decoder import RecordDecoder

        return RecordDecoder(self._schema, [self._fields[index] for index in wanted])

    def message_encoder(self) -> Encoder:
        from tailrace.common.formats.avro.encoder import RecordEncoder

        return RecordEncoder(self._schema, self._fields)

    def read_file(
        self, file: RawIOBase, wanted: Sequence[int], position: Any, small: bool
    ) -> Generator[tuple[Batch, Any], None, None]:
        from tailrace.common.formats.avro.container import read_file

        return read_file(file, [self._fields[index] for index in wanted], position, small)

    def file_encoder(self) -> FileEncoder[Any]:
        from tailrace.common.formats.avro.container import ContainerEncoder

        return ContainerEncoder(self._schema, self._fields, self._codec)

    def decoder(self, wanted: Sequence[int], counters: Counter[str]) -> Decoder:
        raise SqlError(_NO_LINES)

    def encoder(self) -> Encoder:
        raise SqlError(_NO_LINES)


FORMAT = Format("Apache Avro: see [kafka.md](kafka.md#avro).", [_CODEC, _ENCODING, _LEGACY], Avro)
