"""How the text of a file is turned into its bytes: a charset, and compression."""

from __future__ import annotations

import bz2
import codecs
import lzma
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pyarrow as pa
from isal import igzip, isal_zlib

from tailrace.common.errors import SqlError
from tailrace.common.formats import BadRecord, Codec
from tailrace.common.formats._utf8 import charset_name
from tailrace.common.formats._whole_files import FileCodec
from tailrace.common.options import Option, one_of


class Compression(NamedTuple):
    magic: bytes
    """A pattern for the first bytes of a file."""
    suffix: str
    reader: Callable[[Any], Any]
    """Takes a binary file and gives one. It reads all the members of the file, and fails if one is cut short."""
    compress: Callable[[Any], bytes]
    """Gives one whole member."""
    reader_bytes: int
    """About how much memory a reader holds."""


COMPRESSIONS = {
    # ISA-L reads gzip twice as fast as zlib does, and writes it five times as fast.
    "gzip": Compression(rb"\x1f\x8b", ".gz", igzip.open, lambda data: igzip.compress(data, 2, mtime=0), 1 << 20),
    "zstd": Compression(
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        ".zst",
        lambda file: pa.CompressedInputStream(file, "zstd"),
        lambda data: pa.compress(data, "zstd", asbytes=True),
        6 << 20,
    ),
    "bzip2": Compression(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", ".bz2", bz2.open, bz2.compress, 4 << 20),
    "xz": Compression(rb"\xfd7zXZ\x00", ".xz", lzma.open, lambda data: lzma.compress(data, preset=1), 10 << 20),
}
DAMAGE: Any = (OSError, EOFError, isal_zlib.error, lzma.LZMAError)
"""What the readers raise."""

COMPRESSION = Option(
    "compression",
    one_of("auto", "none", *COMPRESSIONS),
    "auto",
    "Of text files. With 'auto', a file's first bytes tell how to read it, and what is written is not compressed.",
)
CHARSET = Option("charset", charset_name, "UTF-8", "The encoding of text files, such as 'windows-1252' or 'UTF-16'.")
OPTIONS: list[Option[Any]] = [COMPRESSION, CHARSET]
CHARSET_FIX = f"Set '{CHARSET.name}' to the file's encoding, such as 'windows-1252' or 'UTF-16'; or save it as UTF-8."

_NOT_TEXT = {
    rb"PK\x03\x04": ("is a ZIP archive or a spreadsheet", "Unpack it, or save the sheet as CSV."),
    rb".{257}ustar(\x0000|  \x00)": ("is a tar archive", "Unpack it."),
    rb"PAR1\x15": ("is Parquet", "Set 'format' = 'parquet'."),
    rb"Obj\x01": ("is Avro", "Set 'format' = 'avro'."),
    # UTF-16 without a byte order mark can be valid UTF-8.
    rb"([^\0]\0){4}|(\0[^\0]){4}": ("has a NUL in every other byte, so it is not UTF-8 text", CHARSET_FIX),
}


class Packing(NamedTuple):
    compression: str
    charset: str
    """Empty unless an option names it."""

    @staticmethod
    def of(options: Mapping[str, str], codec: Codec) -> Packing:
        if isinstance(codec, FileCodec) and (given := [option.name for option in OPTIONS if option.name in options]):
            raise SqlError(f"The option '{given[0]}' is for text formats.", "Use the format's own options.")
        return Packing(COMPRESSION.read(options), CHARSET.read(options) if CHARSET.name in options else codec.charset)

    @property
    def other_charset(self) -> str:
        """Empty for UTF-8, which needs no converting."""
        return self.charset if self.charset and codecs.lookup(self.charset).name != "utf-8" else ""

    def suffix_after(self, suffix: str) -> str:
        """Other programs tell a file's compression by its name."""
        own = COMPRESSIONS[self.compression].suffix if self.compression in COMPRESSIONS else ""
        return suffix.removesuffix(own) + own


def compression_of(first_bytes: bytes) -> str:
    return next((name for name, each in COMPRESSIONS.items() if re.match(each.magic, first_bytes)), "none")


def require_text(head: bytes) -> None:
    """Refuse what is known not to be text, with better advice than its first bad byte would get."""
    for magic, (cause, fix) in _NOT_TEXT.items():
        if re.match(magic, head, re.DOTALL):
            raise BadRecord(1, f"The file {cause}.", fix)
