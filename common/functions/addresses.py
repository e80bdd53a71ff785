"""URLs and IPv4 addresses."""

from __future__ import annotations

import re
import urllib.parse

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.functions._repeats import Step, each_value, once_per_value, per_pattern
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import AS_BIGINT, TEXT, takes

# As java.net.URL reads one. It knows only these protocols.
_URL = (
    r"(?s)^(?:(?i)url:)?(?P<PROTOCOL>(?i)https?|ftp|file|mailto|jar|jrt):"
    r"(?://(?P<AUTHORITY>(?:(?P<USERINFO>[^/?#@]*)@)?(?P<HOST>\[[0-9a-fA-F:.]+\]|[^/?#:@\[]*)(?::[0-9]*)?)|)"
    r"(?P<FILE>(?P<PATH>[^?#]*)(?:\?(?P<QUERY>[^#]*))?)(?:#(?P<REF>.*))?$"
)
_PARTS = re.findall(r"<(\w+)>", _URL)
_BLANKS = "".join(map(chr, range(33)))


def _url_part(name: str, key: str | None = None) -> Step:
    if name not in _PARTS or (key is not None and name != "QUERY"):
        return lambda urls: urls.clear(len(urls))
    part = {"PROTOCOL": pl.col(name).str.to_lowercase(), "HOST": pl.col(name).fill_null("")}.get(name, pl.col(name))
    if key is not None:
        part = part.str.extract(f"(?:^|&){pl.escape_regex(key)}=([^&]*)")
    # What the authority could not take, such as a port that is no number, has ended up in the path.
    well_formed = pl.col("AUTHORITY").is_null() | (pl.col("PATH") == "") | pl.col("PATH").str.starts_with("/")
    part = pl.when(pl.col("PROTOCOL").is_not_null(), well_formed).then(part)
    return once_per_value(
        lambda urls: urls.str.strip_chars(_BLANKS).str.extract_groups(_URL).struct.unnest().select(part).to_series()
    )


@function(
    "PARSE_URL(url, part [, key])",
    takes(TEXT, TEXT, optional=[TEXT], gives=t.STRING),
    f"A part of a URL, or NULL: {', '.join(_PARTS)}. With a key, that parameter of the QUERY.",
    nulls="possible",
)
def parse_url(call: Invocation, url: pl.Expr, *part: pl.Expr) -> pl.Expr:
    return per_pattern(call, _url_part, [url], part)


@function("URL_ENCODE(text)", takes(TEXT, gives=t.STRING), "The text escaped as in a form's query.", nulls="possible")
def url_encode(call: Invocation, text: pl.Expr) -> pl.Expr:
    quote = each_value(lambda each: urllib.parse.quote_plus(each, "*").replace("~", "%7E"), pl.String())
    return call.patch(text.str.replace_all(" ", "+", literal=True), text.str.contains("[^-a-zA-Z0-9 .*_]"), quote, text)


@function("URL_DECODE(text)", takes(TEXT, gives=t.STRING), "The reverse of URL_ENCODE, or NULL.", nulls="possible")
def url_decode(call: Invocation, text: pl.Expr) -> pl.Expr:
    def unquote(escaped: str) -> str | None:
        return None if re.search("%(?![0-9a-fA-F]{2})", escaped) else urllib.parse.unquote_plus(escaped)

    spaced = text.str.replace_all("+", " ", literal=True)
    return call.patch(spaced, text.str.contains("%", literal=True), each_value(unquote, pl.String()), text)


@function(
    "INET_ATON(address)",
    takes(TEXT, gives=t.BIGINT),
    "An IPv4 address as a number, or NULL. In a short one such as 127.1, the last part is the last byte.",
    nulls="possible",
)
def address_to_number(call: Invocation, address: pl.Expr) -> pl.Expr:
    parts = call.pin(address.str.extract_groups(r"^(?:([0-9]+)\.)?(?:([0-9]+)\.)?(?:([0-9]+)\.)?([0-9]+)$"))
    octets = [parts.struct[place].fill_null("0").cast(pl.UInt8, strict=False).cast(pl.Int64) for place in range(4)]
    number = ((octets[0] * 256 + octets[1]) * 256 + octets[2]) * 256 + octets[3]
    return pl.when(parts.struct[3].is_not_null()).then(number)


@function("INET_NTOA(number)", takes(AS_BIGINT, gives=t.STRING), "The reverse of INET_ATON.", nulls="possible")
def number_to_address(call: Invocation, number: pl.Expr) -> pl.Expr:
    address = pl.concat_str([number // 256**power % 256 for power in (3, 2, 1, 0)], separator=".")
    return pl.when(number.is_between(0, 2**32 - 1)).then(address)
