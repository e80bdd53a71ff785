import datetime
from decimal import Decimal

import pytest

from tailrace.common.errors import DataError
from tests.support.files import Files

TYPED, TEXTS = "order_id INT, name STRING", "name STRING, city STRING"
ROWS = [(1, "a"), (2, "b, c")]


def csv(**options):
    return {f"csv.{name.replace('_', '-')}": value for name, value in options.items()}


@pytest.mark.parametrize(
    ("content", "remark"),
    [
        ('order_id,name\n1,a\n2,"b, c"\n', "A header names the columns"),
        ('\ufeff"Order ID", NAME \r\n1,a\r\n2,"b, c"', "A header"),
        ('name,OrderId\ra,1\r"b, c",2\r', "A header"),
        ('"order\nid",name\n1,a\n2,"b, c"\n', "A header"),
        ('Orders of May\n\norder_id,name\n1,a\n2,"b, c"\n', "above the header"),
        ('Orders,\nExported,2024-05-01\n,\norder_id,name\n1,a\n2,"b, c"\n', "above the header"),
        ('The "big" name list, 2024, all\norder_id;name\n1;a\n2;b, c\n', "shows ';' as the separator"),
        ("order_id\tname\n1\ta\n2\tb, c\n", r"shows '\t'"),
        ("sep=;\n1;a\n2;b, c\n", "`sep=` shows ';'"),
        ("sep=|\r\nname|order_id\r\na|1\r\nb, c|2\r\n", "`sep=` shows '|'"),
        (',name,note,order_id\n0,a,x,1\n1,"b, c",y,2\n', "also has `note`"),
        ('order_id, name\n1, a\n2, "b, c"\n', "spaces after its separators"),
        ('order_id,name,\n1,a,\n2,"b, c",\n', "A header"),
        ('order_id,name\n1,a,\n2,"b, c",\n', "separator at the end"),
        ('1,a,\n2,"b, c",\n', "separator at the end"),
        ('order_id,name\n1,a\n  \n,\n2,"b, c"\n,\n,,\n', "without any value are skipped"),
        ('order_id,name\n1,a\norder_id,name\n\ufefforder_id,name\n2,"b, c"\n', "repeat the header"),
    ],
)
def test_a_layout_gives_the_rows_of_a_clean_file_and_is_reported(table, tiny_blocks, content, remark):
    files = table(content, TYPED)
    assert files.read(restoring=True) == ROWS
    assert files.read(reads=[1]) == [row[1:] for row in ROWS]
    assert files.read(reads=[]) == [(), ()]
    assert sum(remark in text for text in files.remarks) == 1


@pytest.mark.parametrize(
    ("content", "columns", "rows"),
    [
        ("1,name\n2,order_id\n", TYPED, [(1, "name"), (2, "order_id")]),
        ("Ann,Oslo\nname,Rome\n", TEXTS, [("Ann", "Oslo"), ("name", "Rome")]),
        ("a,x\n", "a STRING, b STRING", [("a", "x")]),
        ("a;b\nc;d\n", "line STRING", [("a;b",), ("c;d",)]),
        ('1,"x\norder_id,name\n"\n', TYPED, [(1, "x\norder_id,name\n")]),
    ],
)
def test_data_is_not_taken_for_a_header(table, content, columns, rows):
    files = table(content, columns)
    assert files.read() == rows
    assert files.remarks == []


def test_a_header_is_found_when_all_columns_are_text(table):
    assert table("People,\nCity,Name\nOslo,Ann\n", TEXTS).read() == [("Ann", "Oslo")]
    assert table("name\nAnn\nname\n", "name STRING").read() == [("Ann",), ("name",)]
    assert table("A,a\n1,2\n", "a STRING, A STRING").read() == [("2", "1")]


@pytest.mark.parametrize(
    ("content", "columns", "rows", "option"),
    [
        ("name,town\nAnn,Oslo\n", TEXTS, [("name", "town"), ("Ann", "Oslo")], "header"),
        ("the\nword\nis\n", "word STRING", [("the",), ("word",), ("is",)], "skip-lines"),
        ("1, a\n2, b\n", TYPED, [(1, " a"), (2, " b")], "ignore-leading-spaces"),
        ("1,a\n,\n", TYPED, [(1, "a"), (None, "")], "empty-rows"),
    ],
)
def test_what_flink_reads_is_read_so_but_a_doubt_is_reported(table, content, columns, rows, option):
    files = table(content, columns)
    assert files.read() == rows
    assert f"'csv.{option}'" in files.remarks[0]


def test_a_header_is_found_below_a_long_preamble(table):
    content = f"# {'long ' * 50}\n" * 200 + "city,name\nOslo,Ann\n"
    for options in (csv(allow_comments="true"), csv(skip_lines="200")):
        assert table(content, TEXTS, options=options).read() == [("Ann", "Oslo")]


@pytest.mark.parametrize("rest", ["A,B,x\n", 'A,B,"x"\nC,D,y\n'])
def test_an_open_quote_in_the_header_swallows_nothing(table, rest):
    with pytest.raises(DataError, match="data:1: A quote in the header is never closed"):
        table(f'name,city,"note\n{rest}', TEXTS).read()


@pytest.mark.parametrize(
    ("content", "columns", "message", "options", "rows"),
    [
        ("order_nr,name\n1,a\n", TYPED, ":1: .*lacks `order_id`. It has `order_nr`", csv(header="ignore"), [(1, "a")]),
        ("name,cty\nA,B\n", TEXTS, ":1: .*lacks `city`. It has `cty`", csv(header="ignore"), [("A", "B")]),
        ("name,cty\n", TEXTS, ":1: .*lacks `city`", csv(header="false"), [("name", "cty")]),
        ("Breite;Länge\n1;2\n", "x INT, y INT", ":1: .*looks like a header", csv(header="ignore"), [(1, 2)]),
        ("\nname\na\n", TYPED, ":2: .*lacks `order_id`", csv(allow_missing_columns="true"), [(None, "a")]),
        ("name,city,name\nA,B,C\n", TEXTS, ":1: .*`name` more than once", csv(header="ignore"), None),
        ("By,Bob\nname,city\nA,B\n", TEXTS, ":2: .*line 1 above it", csv(skip_lines="1"), [("A", "B")]),
        ("Orders\n1,a\n", TYPED, ":1: The record has 1 field", csv(skip_lines="1"), [(1, "a")]),
        ("1;a\n", TYPED, ":1: .*If ';' is the separator", csv(field_delimiter=";"), [(1, "a")]),
        ('1, "a, b"\n', TYPED, ":1: The record has 3", csv(ignore_leading_spaces="true"), [(1, "a, b")]),
        ("1,a,\n2,b,\n" * 3 + "3,c,d\n", TYPED, ":7: .*last separator", csv(ignore_parse_errors="true"), None),
        (
            "Title\n\nname,order_id\na,1\nb\n",
            TYPED,
            ":5: .*`order_id` is missing",
            csv(ignore_parse_errors="true"),
            None,
        ),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_option_that_settles_it(table, content, columns, message, options, rows):
    with pytest.raises(DataError, match=f"(?s)data{message}.*'{next(iter(options))}'"):
        table(content, columns).read(reads=[])
    if rows:
        assert table(content, columns, options=options).read() == rows


def test_options_force_each_choice(table):
    assert table("name,city\n", TEXTS, options=csv(header="false")).read() == [("name", "city")]
    assert table("name,city\n,\n", TEXTS, options=csv(empty_rows="keep")).read() == [("", "")]
    assert table("A,B\n,\n", TEXTS, options=csv(empty_rows="skip")).read() == [("A", "B")]
    assert table("A,B\n,\n", TEXTS).read() == [("A", "B"), ("", "")]
    assert table("name, city\nA, B\n", TEXTS, options=csv(ignore_leading_spaces="false")).read() == [("A", " B")]
    for content, options in [
        ("A,B\n", csv(header="true")),
        ("name;city\nA;B\n", csv(field_delimiter=",")),
        ("Title\nname,city\n", csv(skip_lines="0")),
    ]:
        with pytest.raises(DataError, match="data:1: "):
            table(content, TEXTS, options=options).read()


def test_ignoring_errors_neither_refuses_an_odd_header_nor_loses_all_after_an_open_quote(table):
    options = csv(ignore_parse_errors="true")
    assert table("order_nr,name\n1,a\n", TYPED, options=options).read() == [(None, "name"), (1, "a")]
    assert table('1,a\n2,"b\n', TYPED, options=options).read() == [(1, "a")]
    with pytest.raises(DataError, match="data:2: A quote is never closed"):
        table('1,a\n2,"b\n3,c\n', TYPED, options=options).read()


def test_the_files_of_a_table_may_differ_and_their_remarks_do_not(tmp_path):
    for name, content in enumerate(["order_id,name\n1,a\n", "name,order_id\nb,2\n", "3,c\n", "order_id,name", ""]):
        (tmp_path / str(name)).write_text(content)
    files = Files(tmp_path, TYPED)
    assert files.read() == [(1, "a"), (2, "b"), (3, "c")]
    assert set(files.remarks) == {"Table `t`: A header names the columns, and is not read as data ('csv.header')."}


@pytest.mark.parametrize(
    ("column", "text", "options", "value"),
    [
        ("INT", " 12.0 ", {}, 12),
        ("DOUBLE", " ", {}, None),
        ("BOOLEAN", "True", {}, True),
        ("DATE", "2024/01/31", {}, datetime.date(2024, 1, 31)),
        ("TIMESTAMP(3)", "2024-01-31T10:00Z", {}, datetime.datetime(2024, 1, 31, 10)),
        ("TIMESTAMP(3)", "2024-01-31", {}, datetime.datetime(2024, 1, 31)),
        ("DATE", "01.02.2024", csv(date_order="DMY"), datetime.date(2024, 2, 1)),
        ("TIMESTAMP(3)", "1/2/2024 12:05 AM", csv(date_order="MDY"), datetime.datetime(2024, 1, 2, 0, 5)),
        ("TIMESTAMP(3)", "1/2/2024, 1:05:09 pm", csv(date_order="MDY"), datetime.datetime(2024, 1, 2, 13, 5, 9)),
        ("DOUBLE", "-1,5", csv(decimal_separator=","), -1.5),
        ("DECIMAL(6, 2)", "1.234,5", csv(decimal_separator=",", thousands_separator="."), Decimal("1234.5")),
        ("INT", "1\u00a0234", csv(thousands_separator=" "), 1234),
    ],
)
def test_spellings_of_values(table, column, text, options, value):
    assert table(f'1,"{text}"\n', f"n INT, v {column}", options=options).read() == [(1, value)]


@pytest.mark.parametrize(
    ("column", "text", "options", "option"),
    [
        ("DATE", "31/01/2024", {}, "date-order"),
        ("DATE", "31/01/2024", csv(date_order="MDY"), "date-order"),
        ("DOUBLE", "1,5", {}, "decimal-separator"),
        ("INT", "12.000", {}, "thousands-separator"),
        ("DOUBLE", "1.234", csv(decimal_separator=","), "thousands-separator"),
        ("DOUBLE", "1,23", csv(thousands_separator=","), "decimal-separator"),
        ("INT", "n/a", {}, "null-literal"),
        ("TIME", "13:00 AM", {}, "ignore-parse-errors"),
    ],
)
def test_a_spelling_is_never_guessed(table, column, text, options, option):
    with pytest.raises(DataError, match=f"(?s)data:1: The column `v` has '{text}'.*'csv.{option}'"):
        table(f'1,"{text}"\n', f"n INT, v {column}", options=options).read()


def test_what_is_written_with_a_header_and_decimal_commas_reads_back(table):
    files = table("", "`a, b` DOUBLE, n INT", options=csv(header="true", decimal_separator=","))
    files.write([(1.5, 1)], [(None, None)])
    assert files.path.read_text() == '"a, b",n\n"1,5",1\n"",\n'
    assert files.read() == [(1.5, 1), (None, None)]


def test_a_table_that_skips_lines_reads_all_that_it_has_written(table):
    files = table("", TYPED, options=csv(skip_lines="2"))
    files.write(ROWS)
    assert files.read() == ROWS
