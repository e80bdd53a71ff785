import datetime
import gzip
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from tailrace.cli import main
from tailrace.common.errors import Script
from tailrace.jobmanager.sql import parse_script
from tailrace.jobmanager.sql.variables import Variables
from tests.support.simulation import Simulation


@pytest.fixture
def infer(tmp_path):
    def infer(content, *options, name="it's data.txt"):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return CliRunner().invoke(main, ["infer", str(tmp_path / name), *options], catch_exceptions=False)

    return infer


def rows_of(result):
    """What the printed table reads."""
    assert result.exit_code == 0, result.output
    definition = result.stdout.partition("CREATE TABLE `it_s_data` ")[2].rstrip(";\n")
    return [change[1:] for change in Simulation("SELECT * FROM t", {"t": definition}).run()]


@pytest.mark.parametrize(
    ("values", "declared"),
    [
        (["1", "", " -7 "], "BIGINT"),
        (["1", "9" * 20], "DECIMAL(38, 0)"),
        (["1", "12.50"], "DECIMAL(18, 2)"),
        (["0.30000000000000004", "1"], "DOUBLE"),
        (["1e-7", "NaN"], "DOUBLE"),
        (["0.12345678901234567890"], "DECIMAL(38, 20)"),
        (["TRUE", "False"], "BOOLEAN"),
        (["2024-02-29"], "DATE"),
        (["09:30", "10:00:01"], "TIME(0)"),
        (["2024-02-29", "2024-02-29T10:00:00.1234"], "TIMESTAMP(6)"),
        (["2024-02-29 10:00Z", "2024-02-29T10:00:00+01:00"], "TIMESTAMP_LTZ(3)"),
        *[(values, "STRING") for values in (["1", "007"], ["+47123"], ["12E345"], ["2023-02-29"], [""], ["9" * 39])],
        (["2024-02-29 10:00Z", "2024-02-29 10:00"], "STRING"),
        (["31/01/2024", "01/02/2024"], "STRING  -- For a DATE or a TIMESTAMP, set 'csv.date-order'"),
        (["1,5", "2"], "STRING  -- For a number, set 'csv.decimal-separator'"),
        (["1.234", "12"], "STRING  -- Is 1.234 a fraction or a thousand?"),
    ],
)
def test_a_column_gets_a_type_that_holds_all_of_it_and_guesses_nothing(infer, values, declared):
    result = infer("n;v\n" + "".join(f"1;{value}\n" for value in values))
    assert f"`v` {declared}" in result.stdout
    assert len(rows_of(result)) == len(values)


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ("1,a\n2,b\n", [], [(1, "a"), (2, "b")]),
        ("Sales,,\n\nid,name,city\n1,a,b\n", [], [(1, "a", "b")]),
        ("Sales\nid\tname\n1\ta, b\n", [], [(1, "a, b")]),
        ("sep=;\r\nid;name\r\n1;a\r\n", [], [(1, "a")]),
        ("1,5;2,5\n", [], [("1,5", "2,5")]),
        ("price\n1,5\n2,5\n", [], [("1,5",), ("2,5",)]),
        ("id,name\n1,a,\n2,b,\n", [], [(1, "a"), (2, "b")]),
        ("id,name,\n1,a,\n", [], [(1, "a")]),
        (",a,a\n0,x,y\n", [], [(0, "x", "y")]),
        ('1, "a, b"\n', [], [(1, "a, b")]),
        ("Ann,Oslo\n", ["--no-header"], [("Ann", "Oslo")]),
        ("land,2023\nNO,5\n", ["--header"], [("NO", 5)]),
        (gzip.compress("å\né\n".encode("utf-16")), ["--charset", "UTF-16"], [("é",)]),
    ],
)
def test_the_statement_reads_the_file(infer, content, options, rows):
    assert rows_of(infer(content, *options)) == rows


def test_the_last_row_counts_unless_rows_are_limited(infer):
    content = "n\n" + "1\n" * 20_000 + "x\n"
    assert "`n` STRING" in infer(content).stdout
    assert "`n` BIGINT" in infer(content, "--rows", "10").stdout


def test_names_stay_names(infer):
    result = infer('select,a`) x; --,"two\nlines\x1b[0m",${HOME}\n1,2,3,4\n')
    assert "\x1b" not in result.stdout
    assert "`$${HOME}`" in result.stdout
    assert len(parse_script(Script("inferred", result.stdout), Variables({}))) == 1
    assert rows_of(result) == [(1, 2, 3, 4)]


@pytest.mark.parametrize("spell", [lambda records: "\n".join(map(json.dumps, records)), json.dumps])
def test_json(infer, spell):
    first = {"id": "007", "n": 1, "at": "2024-01-02T03:04:05Z", "to": {"zip": 1}, "tags": [], "any": 1, "": 0}
    second = {"n": 2.5, "to": {"ok": True}, "tags": [{"d": "2024-01-02"}], "any": [1], "no": None}
    result = infer(spell([first, second]))
    for declared in ("`id` STRING", "`at` TIMESTAMP_LTZ(3)", "ROW<`zip` BIGINT, `ok` BOOLEAN>", "ARRAY<ROW<`d` DATE>>"):
        assert declared in result.stdout
    assert "'' is left out" in result.stdout
    assert [(row[1], row[5]) for row in rows_of(result)] == [(1, "1"), (Decimal("2.5"), "[1]")]


def test_many_keys_make_a_map(infer):
    assert "MAP<STRING, STRING>" in infer(json.dumps({"m": dict.fromkeys(range(300), 1)})).stdout


def test_parquet(infer, tmp_path):
    row = {"my id": 1, "day": datetime.date(2024, 1, 2), "price": Decimal("1.50"), "tags": ["a"], "nothing": None}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "it's data.txt")
    assert rows_of(infer(None)) == [tuple(row.values())]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        ("", "nothing to take columns from"),
        (b"a,b\n\xe9,1\n", "--charset"),
        ("a,b\n1,2\n3,4\n5\n", ":4: The record has 1 field"),
        (b"PAR1\x15 and no more", "cannot be read"),
    ],
)
def test_a_file_that_cannot_be_read_is_explained(infer, content, message):
    result = infer(content)
    assert result.exit_code == 1
    assert message in result.stderr
