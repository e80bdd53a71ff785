"""How the blocks of a container file are compressed."""

from __future__ import annotations

import bz2
import lzma
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa

LARGEST_BLOCK = 128 << 20
FAULTS = (ValueError, OSError, EOFError, zlib.error, lzma.LZMAError)
"""What expanding a damaged block raises."""


class Compression(NamedTuple):
    compress: Callable[[bytes], bytes]
    expand: Callable[[bytes], bytes]
    """It stops soon after LARGEST_BLOCK bytes."""


def _snappy(block: bytes) -> bytes:
    return bytes(pa.compress(block, "snappy", asbytes=True)) + zlib.crc32(block).to_bytes(4)


def _unsnappy(packed: bytes) -> bytes:
    size = 0
    for place, byte in enumerate(packed[:5]):
        size |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            break
    if size > LARGEST_BLOCK:
        raise ValueError(f"it is larger than {LARGEST_BLOCK >> 20} MB")
    block: bytes = pa.decompress(memoryview(packed)[:-4], size, "snappy", asbytes=True)
    if zlib.crc32(block).to_bytes(4) != packed[-4:]:
        raise ValueError("it does not match its checksum")
    return block


def _unzstd(packed: bytes) -> bytes:
    stream, block = pa.CompressedInputStream(pa.BufferReader(packed), "zstd"), bytearray()
    while len(block) <= LARGEST_BLOCK and (part := stream.read(1 << 18)):
        block += part
    return bytes(block)


def _by(decompressor: Callable[[], Any]) -> Callable[[bytes], bytes]:
    return lambda packed: decompressor().decompress(packed, LARGEST_BLOCK + 1)


CODECS = {
    "null": Compression(bytes, bytes),
    "snappy": Compression(_snappy, _unsnappy),
    "deflate": Compression(lambda block: zlib.compress(block, wbits=-15), _by(lambda: zlib.decompressobj(-15))),
    "zstandard": Compression(lambda block: pa.compress(block, "zstd", asbytes=True), _unzstd),
    "bzip2": Compression(bz2.compress, _by(bz2.BZ2Decompressor)),
    "xz": Compression(lzma.compress, _by(lzma.LZMADecompressor)),
}
