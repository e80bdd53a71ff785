"""Digests, and text as bytes: hexadecimal, Base64 and character sets."""

from __future__ import annotations

import base64
import codecs
import contextlib
import hashlib
import re
from collections.abc import Sequence

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Expr, Literal
from tailrace.common.functions._repeats import Step, each_value, per_pattern
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import INTEGER, TEXT, Signature, any_of, takes
from tailrace.common.functions.text_search import TEXT_OR_BYTES

_SHA2_BITS = (224, 256, 384, 512)
_BASE64 = re.compile(rb"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}(?:==)?|[A-Za-z0-9+/]{3}=?)?")


def _digests(algorithm: str) -> Step:
    digest = getattr(hashlib, algorithm)
    return each_value(lambda data: digest(data, usedforsecurity=False).hexdigest(), pl.String())


def _declare_digest(name: str, digits: int) -> None:
    rule = takes(TEXT_OR_BYTES, gives=DataType(Kind.CHAR, digits))

    @function(f"{name}(text)", rule, f"The {name} digest, as {digits} hexadecimal digits.", per_value=True)
    def digest(call: Invocation, text: pl.Expr) -> pl.Expr:
        return call.apply(_digests(name.lower()), text.cast(pl.Binary))


_declare_digest("MD5", 32)
_declare_digest("SHA1", 40)
for _bits in _SHA2_BITS:
    _declare_digest(f"SHA{_bits}", _bits // 4)


def _sha2_rule(args: Sequence[Expr]) -> Signature | None:
    signature = takes(TEXT_OR_BYTES, INTEGER, gives=DataType(Kind.VARCHAR, 128))(args)
    if signature and isinstance(args[1], Literal) and args[1].value not in (*_SHA2_BITS, None):
        raise SqlError(f"SHA2 has no digest of {args[1].value} bits.", "Choose 224, 256, 384 or 512.")
    return signature


@function("SHA2(text, bits)", _sha2_rule, "The SHA-2 digest of 224, 256, 384 or 512 bits.", per_value=True)
def sha2(call: Invocation, text: pl.Expr, bits: pl.Expr) -> pl.Expr:
    def prepare(count: int) -> Step:
        if count not in _SHA2_BITS:
            raise ValueError(f"there is no digest of {count} bits.")
        return _digests(f"sha{count}")

    return per_pattern(call, prepare, [text.cast(pl.Binary)], [bits])


@function("HEX(text)", takes(TEXT, gives=t.STRING), "Two hexadecimal digits for each byte.")
def hex_of_text(call: Invocation, text: pl.Expr) -> pl.Expr:
    return text.str.encode("hex").str.to_uppercase()


@function(
    "UNHEX(text)",
    takes(TEXT, gives=t.BYTES),
    "The bytes that hexadecimal digits spell, or NULL. The first of an odd number of digits becomes a zero byte.",
    nulls="possible",
)
def unhex(call: Invocation, text: pl.Expr) -> pl.Expr:
    even = pl.when(text.str.len_bytes() % 2 == 1).then(text.str.replace("^[0-9a-fA-F]", "00")).otherwise(text)
    return even.str.decode("hex", strict=False)


@function("TO_BASE64(text)", takes(TEXT_OR_BYTES, gives=t.STRING), "The text or the bytes in Base64.")
def to_base64(call: Invocation, text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Binary).bin.encode("base64")


@function("FROM_BASE64(text)", takes(TEXT_OR_BYTES, gives=t.STRING), "The text that Base64 spells.")
def from_base64(call: Invocation, encoded: pl.Expr) -> pl.Expr:
    def leniently(data: bytes) -> bytes:
        """Polars insists on padding, and on zeros in the spare bits."""
        if not _BASE64.fullmatch(data):
            raise ValueError(f"'{data[:100].decode(errors='replace')}' is not Base64.")
        return base64.b64decode(data + b"==")

    data = encoded.cast(pl.Binary)
    quick = call.pin(data.bin.decode("base64", strict=False))
    plain = call.patch(quick, quick.is_null() & data.is_not_null(), each_value(leniently, pl.Binary()), data)
    return call.apply(_decoder("UTF-8"), plain)


def _codec(charset: str) -> str:
    try:
        "a".encode(charset)
    except (LookupError, ValueError):
        raise ValueError(f"there is no character set '{charset}'. Try 'UTF-8', 'UTF-16' or 'ISO-8859-1'.") from None
    return codecs.lookup(charset).name


def _encoder(charset: str) -> Step:
    codec = _codec(charset)
    if codec == "utf-8":
        return lambda texts: texts.cast(pl.Binary)
    # Java writes big-endian, and a byte order mark only for UTF-16.
    mark, codec = "\ufeff" * (codec == "utf-16"), codec + "-be" * (codec in ("utf-16", "utf-32"))
    return each_value(lambda text: (text and mark + text).encode(codec, "replace"), pl.Binary())


def _decoder(charset: str) -> Step:
    codec = _codec(charset)
    marks = {"utf-16": (codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE), "utf-32": (codecs.BOM_UTF32_BE, codecs.BOM_UTF32_LE)}

    def decode(data: bytes) -> str:
        return data.decode(codec + "-be" * (codec in marks and not data.startswith(marks[codec])), "replace")

    def step(column: pl.Series) -> pl.Series:
        if codec == "utf-8":
            with contextlib.suppress(pl.exceptions.PolarsError):
                return column.cast(pl.String)
        return each_value(decode, pl.String())(column)

    return step


@function("ENCODE(text, charset)", takes(TEXT, TEXT, gives=t.BYTES), "The text's bytes, with ? for what the set lacks.")
def encode(call: Invocation, text: pl.Expr, charset: pl.Expr) -> pl.Expr:
    return per_pattern(call, _encoder, [text], [charset])


@function("DECODE(bytes, charset)", takes(any_of(t.BINARIES, t.BYTES), TEXT, gives=t.STRING), "The bytes as text.")
def decode(call: Invocation, data: pl.Expr, charset: pl.Expr) -> pl.Expr:
    return per_pattern(call, _decoder, [data], [charset])
