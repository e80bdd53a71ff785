import bz2
import gzip
import io
import lzma
import tarfile
import tracemalloc

import psutil
import pyarrow as pa
import pytest

from tailrace.common.connectors.filesystem import content, reader
from tailrace.common.errors import DataError, SqlError
from tests.support.files import Files

COLUMNS = "n INT, s STRING"
ROWS = [(n, f"é\n{n}") for n in range(12)]
TEXT = "s;n\r\n" + "".join(f'"{s}";{n}\r\n' for n, s in ROWS)
PACKERS = {
    "gzip": gzip.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
}


@pytest.mark.parametrize("charset", ["UTF-8", "UTF-16", "windows-1252"])
@pytest.mark.parametrize("pack", [bytes, *PACKERS.values()])
def test_positions_restore_in_any_packing_and_across_members(table, tiny_blocks, pack, charset):
    data = TEXT.encode(charset)
    files = table(pack(data[:31]) + pack(b"") + pack(data[31:]), COLUMNS, options={"charset": charset})
    assert files.read(restoring=True) == files.read() == ROWS


def test_a_position_without_a_state_goes_on_in_a_plain_file(table):
    files = table("\ufeff1,a\n2,b\n", COLUMNS)
    assert files.open(files.source.splits(1)[0], [0, 7, 2]).read(small=False).columns[0].to_list() == [2]


@pytest.mark.parametrize("name", PACKERS)
def test_a_file_that_is_cut_short_anywhere_is_refused(table, name):
    data = PACKERS[name](b"1,a\n" * 9)
    for size in range(10, len(data)):
        with pytest.raises(DataError, match=rf"data:\d+: The file is cut short or damaged, or is not {name}"):
            table(data[:size], COLUMNS).read()


def tar_of_a_file():
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return out.getvalue()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("a\nb\n".encode("utf-16"), {}, "1: The byte 0xff is not UTF-8.*'charset'"),
        ("a\nb\n".encode("utf-16-le"), {}, "1: .*NUL in every other byte.*'charset'"),
        ("a\nb\n".encode("utf-16-be"), {}, "1: .*NUL in every other byte"),
        ("a\nb\n".encode("utf-16-le"), {"charset": "UTF-16"}, "1: .*'UTF-16LE'"),
        ("a\nb".encode("utf-16")[:-1], {"charset": "UTF-16"}, "2: The line has bytes that are not UTF-16"),
        (b"a\n\xe9\n", {}, "2: The byte 0xe9 is not UTF-8.*'charset'"),
        (b"a\n\x81\n", {"charset": "windows-1252"}, "2: The line has bytes that are not windows-1252"),
        ("\ufeffé".encode(), {"charset": "latin-1"}, "1: .*byte order mark of UTF-8"),
        (b"PK\x03\x04", {}, "1: The file is a ZIP"),
        (tar_of_a_file(), {}, "1: The file is a tar"),
        (b"plain text", {"compression": "gzip"}, "1: .*not gzip"),
        (gzip.compress(b"a\n") + b"more", {}, r"\d: .*damaged"),
        (gzip.compress(b"a\n")[:-8] + bytes(8), {}, r"\d: .*damaged"),
    ],
)
@pytest.mark.parametrize("format", ["csv", "raw"])
def test_bytes_are_never_misread(table, data, options, message, format):
    with pytest.raises(DataError, match=f"(?s)data:{message}"):
        table(data, "s STRING", format, options).read()


def test_raw_lines(table, tiny_blocks):
    assert table("é\rlonger\rb".encode("latin-1"), "s STRING", "raw", {"raw.charset": "ISO-8859-1"}).read(
        restoring=True
    ) == [("é",), ("longer",), ("b",)]
    assert table("a\rb\r\n", "s STRING", "raw").read() == [("a\rb",)]
    assert table("a\rb", "s STRING", "raw", {"raw.line-end": "LF"}).read() == [("a\rb",)]
    assert table(b"\x1f\x8b", "b BYTES", "raw", {"compression": "none"}).read() == [(b"\x1f\x8b",)]


def test_a_bomb_is_read_or_refused_in_bounded_memory(table, monkeypatch):
    monkeypatch.setattr(reader, "MAX_RECORD_BYTES", 4 << 20)
    one_line = table(gzip.compress(b"x" * 2**20) * 10_000, "s STRING", "raw")
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match="data:1: The record is longer than 4 MB"):
            one_line.read()
        assert table(PACKERS["zstd"]((b" " * 1023 + b"\n") * 1024) * 100, "n INT", "json").read() == []
        assert tracemalloc.get_traced_memory()[1] < 40 << 20
    finally:
        tracemalloc.stop()


def test_many_files_read_in_turn_hold_no_handles_and_few_decompressors(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_BLOCK_BYTES", 200)
    monkeypatch.setattr(content, "_MOST_PARKED_BYTES", 5 << 20)
    for name in range(20):
        (tmp_path / str(name)).write_bytes(gzip.compress("".join(f"{n}\n" for n in range(100)).encode()))
    files, handles = Files(tmp_path, "n INT"), psutil.Process().num_fds()
    numbers = {files.open(split): [] for split in files.source.splits(1)}
    while going := [each for each in numbers if not each.finished]:
        for each in going:
            numbers[each] += each.read(small=False).columns[0].to_list()
            assert len(content._PARKED._streams) <= 3
        assert psutil.Process().num_fds() <= handles + 5
    assert all(found == list(range(100)) for found in numbers.values())
    assert not content._PARKED._streams


@pytest.mark.parametrize(
    ("name", "unpack"),
    [("gzip", gzip.decompress), ("zstd", lambda data: pa.input_stream(pa.py_buffer(data), "zstd").read())],
)
def test_what_is_written_packed_is_read_by_others(table, name, unpack):
    files = table("", COLUMNS, options={"compression": name, "charset": "UTF-16", "csv.header": "true"})
    files.write([(1, "é")], [(2, "b")])
    assert unpack(files.path.read_bytes()) == "n,s\n1,é\n2,b\n".encode("utf-16")
    assert files.read() == [(1, "é"), (2, "b")]


def test_a_charset_must_exist_and_hold_the_text(table):
    with pytest.raises(SqlError, match="must be a charset"):
        table("", COLUMNS, options={"charset": "hex"})
    with pytest.raises(DataError, match="'李' cannot be written in latin-1"):
        table("", COLUMNS, options={"charset": "latin-1"}).write([(1, "李")])
