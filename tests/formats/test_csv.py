import csv
import datetime
import io
import random
from decimal import Decimal

import pytest

from tailrace.common.connectors.filesystem import reader
from tailrace.common.errors import DataError
from tailrace.common.formats.csv import decoder
from tests.support.simulation import Simulation


@pytest.fixture
def read(tmp_path, monkeypatch):
    def read(content, columns, select="*", block_bytes=None, **options):
        (tmp_path / "data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        if block_bytes:
            monkeypatch.setattr(reader, "_BLOCK_BYTES", block_bytes)
        extra = "".join(f", 'csv.{key.replace('_', '-')}' = '{value}'" for key, value in options.items())
        table = (
            f"({columns}) WITH ('connector' = 'filesystem', 'path' = '{tmp_path}/data.csv', 'format' = 'csv'{extra})"
        )
        read.simulation = Simulation(f"SELECT {select} FROM t", {"t": table})
        return [change[1:] for change in read.simulation.run()]

    return read


@pytest.mark.parametrize("seed", range(6))
def test_what_pythons_writer_writes_reads_back_across_any_block_border(read, seed):
    rng = random.Random(seed)
    pieces = ["a", "x^", ",", '"', "\n", "\r\n", " ", "é", "李", "#", "long text " * 9]
    rows = [
        (
            rng.randint(-(2**63), 2**63 - 1) // 10 ** rng.randrange(19),
            *("".join(rng.choices(pieces, k=rng.randrange(4))) for _ in "ab"),
        )
        for _ in range(120)
    ]
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n", quoting=csv.QUOTE_ALL if seed % 2 else csv.QUOTE_MINIMAL).writerows(rows)
    assert read(text.getvalue(), "n BIGINT, a STRING, b STRING", block_bytes=rng.choice([7, 64, 333])) == rows
    assert read(text.getvalue(), "n BIGINT, a STRING, b STRING", "b", block_bytes=10**6) == [row[2:] for row in rows]


@pytest.mark.parametrize(
    "content",
    ["\ufeff1,a\n2,b\n", "1,a\r\n2,b\r\n", "1,a\r2,b\r", "1,a\n2,b", "\n1,a\n\r\n2,b\n\n", ' 1 ,"a"\n"+2",b\n'],
)
def test_files_as_people_save_them(read, content):
    assert read(content, "n INT, s STRING") == [(1, "a"), (2, "b")]


def test_an_empty_file_has_no_rows(read):
    assert read("", "n INT, d DECIMAL(3, 1), ts TIMESTAMP(3), a ARRAY<INT>") == []


@pytest.mark.parametrize(
    ("third_line", "message"),
    [
        ("3", "1 field, but the table has 2 columns: `s` is missing"),
        ("3,c,d", "3 fields, but the table has 2"),
        ('3,"c', "quote is never closed"),
        ('3,"c"d', "after its closing quote"),
        ("2147483648,c", "`n` has '2147483648', which is not a valid INT"),
        ("1.5,c", "`n` has '1.5'"),
        ("0x10,c", "`n` has '0x10'"),
        ("NA,c", "`n` has 'NA'"),
        ("-,c", "`n` has '-'"),
        ("3,\udce9", "0xe9 is not UTF-8"),
    ],
)
@pytest.mark.parametrize("block_bytes", [5, 1000])
def test_a_bad_record_is_placed_even_if_the_column_is_not_read(read, third_line, message, block_bytes):
    content = f'1,"two\nlines"\n{third_line}\n4,d\n'.encode(errors="surrogateescape")
    with pytest.raises(DataError, match=rf"data\.csv:3: .*{message}"):
        read(content, "n INT, s STRING", "n", block_bytes)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("DATE", "01/02/2024"),
        ("DATE", "24-01-02"),
        ("DATE", "2023-02-29"),
        ("BOOLEAN", "maybe"),
        ("DECIMAL(3, 1)", "100"),
        ("DOUBLE", "1;5"),
    ]
    + [
        ("TIMESTAMP(3)", value)
        for value in ("2023-02-29 00:00:00", "2024-01-01 24:00:00", "2024-01-01 00:00:60", "2024-01-01 00:00:0")
    ],
)
def test_no_value_is_guessed(read, column, value):
    with pytest.raises(DataError, match=f"`v` has '{value}'"):
        read(f"1,{value}\n", f"n INT, v {column}")


def test_plain_and_other_spellings_of_a_timestamp_agree(read):
    rng = random.Random(1)
    moments = [
        datetime.datetime(1, 1, 1) + datetime.timedelta(milliseconds=rng.randrange(315_000_000_000_000))
        for _ in range(500)
    ]
    plain = "".join(f"{moment.isoformat(rng.choice(' T'), 'milliseconds')}\n" for moment in moments)
    assert read(plain, "ts TIMESTAMP(3)") == [(moment,) for moment in moments]
    assert read(plain + "2024-01-01T10:00+02:00\n", "ts TIMESTAMP(3)") == [
        (each,) for each in (*moments, datetime.datetime(2024, 1, 1, 8))
    ]


def test_decimals_round_half_up_and_keep_every_digit(read):
    assert read("0.125\n12345678901234567.89\n", "d DECIMAL(20, 2)") == [
        (Decimal("0.13"),),
        (Decimal("12345678901234567.89"),),
    ]


def test_ignored_errors_are_counted(read):
    rows = read('1,a\nx,b\n3\n4,"d"!\n5,e\n', "n INT, s STRING", ignore_parse_errors="true")
    assert rows == [(1, "a"), (None, "b"), (3, None), (5, "e")]
    assert read.simulation.counters() == {
        "bad fields read as NULL": 1,
        "short records padded with NULL": 1,
        "broken records skipped": 1,
    }


def test_a_record_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(reader, "MAX_RECORD_BYTES", 1 << 20)
    with pytest.raises(DataError, match=r"data\.csv:2: The record is longer than 1 MB"):
        read('1,a\n2,"' + "x,\n" * 10**6, "n INT, s STRING", block_bytes=1000)


@pytest.mark.parametrize("trouble", ["", '1,"a,\nb",c', "1,a,b\r", "\n1,a,b", "1,a\n2,a,b,c", "1,a,b,2,c,d", "x,a,b"])
def test_the_short_cut_for_plain_lines_changes_no_row_and_no_error(read, monkeypatch, trouble):
    rng = random.Random(trouble)
    lines = [f"{number},{'é' * rng.randrange(3)},{'y' * rng.choice([0, 1, 90])}" for number in range(3000)]
    lines[rng.randrange(1000, 3000)] = trouble or lines[0]

    def outcome(least_bytes):
        monkeypatch.setattr(decoder, "_WORTH_A_SHORT_CUT_BYTES", least_bytes)
        try:
            return read("\n".join(lines), "n INT, a STRING, b STRING", "b, n", block_bytes=30_011)
        except DataError as error:
            return str(error)

    taken, short_cut = [], decoder.take_plain_lines
    monkeypatch.setattr(decoder, "take_plain_lines", lambda *args: taken.append(short_cut(*args)) or taken[-1])
    assert outcome(0) == outcome(10**9)
    assert sum(count for count, _ in taken) > 500
