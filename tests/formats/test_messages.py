from collections import Counter

import polars as pl
import pytest

from tailrace.common.batch import Batch
from tailrace.common.formats import BadRecord
from tailrace.common.values import from_python, to_rows
from tests.formats.test_json import IGNORE, codec_of

COLUMNS = "n INT, s STRING"


def decode(name, messages, columns=COLUMNS, options=None, counters=None):
    """Each row, after the index of its message."""
    codec, types = codec_of(columns, options, name)
    decoder = codec.message_decoder(range(len(types)), Counter() if counters is None else counters)
    batch, indices = decoder.decode_messages(pl.Series(messages, dtype=pl.Binary))
    return [(index, *row) for index, row in zip(indices.tolist(), to_rows(batch, types), strict=True)]


@pytest.mark.parametrize("name", ["csv", "json", "debezium-json", "canal-json", "maxwell-json"])
def test_messages_read_back_and_have_no_line_ends(name):
    rows = [(1, "two\nlines"), (None, 'a "b", é')]
    codec, types = codec_of(COLUMNS, name=name)
    batch = Batch(list(map(from_python, zip(*rows, strict=True), types)), len(rows))
    first, second = codec.message_encoder().encode(batch).cast(pl.Binary)
    assert not first.endswith(b"\n")
    assert decode(name, [None, first, b"", second + b"\r\n"]) == [(1, *rows[0]), (3, *rows[1])]
    assert decode(name, []) == decode(name, [None]) == []


def test_a_message_may_be_spread_over_lines_and_give_several_rows():
    assert decode("json", [b' {\n"n": 1\n}\n', b'[{"n":2},\n{"n":3}]'], "n INT") == [(0, 1), (1, 2), (1, 3)]
    assert decode("csv", [b"1\n2\r3", b"4"], "n INT") == [(0, 1), (0, 2), (0, 3), (1, 4)]
    update = b'{"op":"u","before":{"n":1},"after":{"n":2}}'
    assert decode("debezium-json", [None, update], "n INT") == [(1, 1), (1, 2)]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("csv", b'1,"a"', b'2,"open'),
        ("csv", b"1,a", b"2,\xff"),
        ("json", b'{"n":1,"s":"a"}', b'{"n":'),
        ("json", b'{"n":1,"s":"a"}', b'{"s":"\xff"}'),
    ],
)
def test_a_bad_message_is_named_or_skipped_and_spares_the_next(name, good, bad):
    messages, counters = [None, good, bad, good], Counter()
    with pytest.raises(BadRecord) as raised:
        decode(name, messages)
    assert raised.value.line == 2
    assert decode(name, messages, options=IGNORE, counters=counters) == [(1, 1, "a"), (3, 1, "a")]
    assert counters.total() == 1


def test_a_raw_message_is_one_value():
    assert decode("raw", [b"a\nb", None, b""], "s STRING") == [(0, "a\nb"), (1, None), (2, "")]
    assert decode("raw", [b"\xff"], "b BYTES") == [(0, b"\xff")]


@pytest.mark.parametrize(
    ("column", "options", "message", "value"),
    [
        ("INT", {}, b"\0\0\1\2", 258),
        ("SMALLINT", {"endianness": "little-endian"}, b"\xfe\xff", -2),
        ("FLOAT", {}, b"\x3f\xc0\0\0", 1.5),
        ("BOOLEAN", {}, b"\1", True),
        ("STRING", {"charset": "UTF-16LE"}, b"\xe9\0", "é"),
    ],
)
def test_a_raw_message_may_be_a_number_or_in_another_charset(column, options, message, value):
    codec, (sql_type,) = codec_of(f"v {column}", options, "raw")
    assert codec.message_encoder().encode(Batch([from_python([value, None], sql_type)], 2)).to_list() == [message, None]
    assert decode("raw", [message, None], f"v {column}", options) == [(0, value), (1, None)]
    with pytest.raises(BadRecord) as raised:
        decode("raw", [message, message + b"x"], f"v {column}", options)
    assert raised.value.line == 1
