import datetime
import json
import random

import pytest

from tailrace.common.connectors.filesystem import reader
from tailrace.common.errors import DataError

IGNORE = {"json.ignore-parse-errors": "true"}


@pytest.mark.parametrize(
    "spell",
    [
        json.dumps,
        lambda records: json.dumps(records, indent=2).replace("\n", "\r\n"),
        lambda records: "\ufeff[" + ",\n".join(map(json.dumps, records)) + ",\n]\n",
        lambda records: "\n".join(json.dumps(record, indent=1) for record in records),
        lambda records: "\r".join(map(json.dumps, records)),
        lambda records: json.dumps(records[:9], indent=1) + "\n[]" + json.dumps(records[9:]),
    ],
)
def test_a_document_gives_the_rows_of_its_lines_across_any_border(table, tiny_blocks, spell):
    rng = random.Random(0)
    rows = [(n, "".join(rng.choices(['"', "\\", "]", "},{", "\n", "é", "x" * 61], k=n % 5))) for n in range(30)]
    files = table(spell([{"n": n, "more": [{"s": []}], "s": s} for n, s in rows]), "n INT, s STRING", "json")
    assert files.read(restoring=True) == files.read() == rows
    assert len(files.remarks) == 1


def test_the_limit_is_on_a_record_and_not_on_the_array(table, monkeypatch):
    monkeypatch.setattr(reader, "MAX_RECORD_BYTES", 1 << 16)
    monkeypatch.setattr(reader, "_BLOCK_BYTES", 1 << 15)
    assert len(table(json.dumps([{"n": 1}] * 20_000), "n INT", "json").read()) == 20_000
    with pytest.raises(DataError, match="data:2: The record is longer"):
        table('[{"n":1},\n{"s":"' + "x" * 10**5, "n INT", "json").read()


@pytest.mark.parametrize(
    ("end", "message", "survivors"),
    [
        ("", "3: The file ends before", []),
        ('{"n":', "3: The file ends before", []),
        ('{"n":2}\n{"n":3}]', "4: A comma or the end of the array is missing", [2]),
        ('{"n":"2},\n{"n":3}]', "3: A quote is not closed", []),
        ('{"n":2}] x', "3: The JSON goes wrong at 'x'", [2]),
        ('{"n" 2},\n{"n":3}]', "3: The JSON of the record goes wrong", [3]),
        ('null, "a,]", [{"n":2}],{"n":3}]', "3: The record is not a JSON object: null", [3]),
    ],
)
def test_a_broken_document_is_placed_or_counted(table, end, message, survivors):
    content = '[\n{"n":1},\n' + end
    with pytest.raises(DataError, match=f"data:{message}"):
        table(content, "n INT", "json").read()
    files = table(content, "n INT", "json", IGNORE)
    assert files.read() == [(n,) for n in [1, *survivors]]
    assert files.counters.total()


@pytest.mark.parametrize("first", ['{"n":', '{"n":1,', "[INFO] started", '[{"n" 1}]', "[]"])
def test_a_broken_first_line_does_not_make_a_document(table, first):
    assert table(first + '\n{"n":2}\nnoise\n{"n":3}\n', "n INT", "json", IGNORE).read() == [(2,), (3,)]


def test_an_option_forces_the_layout(table):
    content = '{"n":1}\n{\n"n":2}'
    with pytest.raises(DataError, match=r"(?s)data:2: .*'json.layout' = 'document'"):
        table(content, "n INT", "json").read()
    assert table(content, "n INT", "json", {"json.layout": "document"}).read() == [(1,), (2,)]


def test_changes_may_be_in_an_array(table):
    assert table('[\n{"op":"c",\n"after":{"n":1}}\n]', "n INT", "debezium-json").read() == [(1,)]


def test_timestamps_in_any_usual_spelling(table):
    texts = [
        "2024-03-01T10:00:00",
        "2024-03-01 10:00",
        "2024-03-01T10:00:00Z",
        "2024-03-01T12:00+02:00",
        "1.3.2024 10:00",
    ]
    files = table(json.dumps([{"ts": text} for text in texts]), "ts TIMESTAMP(3)", "json", {"json.date-order": "DMY"})
    assert files.read() == [(datetime.datetime(2024, 3, 1, 10),)] * 5


def test_columns_that_the_first_records_lack_are_not_silent_nulls(table):
    with pytest.raises(DataError, match=r"data:1: .*no field `id`, but they have `ID`"):
        table('{"ID":1}\n' * 100 + '{"id":1}', "id INT", "json").read()
    wrapped = table('{"data":[{"id":1}]}', "id INT", "json")
    assert wrapped.read() == [(None,)]
    assert "none of the columns" in wrapped.remarks[0]
