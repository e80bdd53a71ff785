import datetime
from decimal import Decimal

import pytest

from tailrace.common.errors import SqlError
from tests.support.simulation import Simulation


def datagen(columns, **options):
    settings = "".join(f", '{key.replace('__', '.').replace('_', '-')}' = '{value}'" for key, value in options.items())
    return Simulation("SELECT * FROM t", {"t": f"({columns}) WITH ('connector' = 'datagen'{settings})"})


def test_rows_come_at_the_rate_that_was_asked_for():
    simulation, counts = datagen("n INT", rows_per_second=10), []
    for simulation.now_ms in (0, 50, 100, 1000):
        counts.append(len(simulation.step()))
    assert counts == [1, 0, 1, 9]


def test_random_values_keep_to_their_options():
    simulation = datagen(
        "n TINYINT, d DECIMAL(4, 2), x DOUBLE, s STRING, v VARCHAR(5), ts TIMESTAMP(3), "
        "a ARRAY<INT>, r ROW<b BOOLEAN, m MAP<INT, BYTES>>",
        number_of_rows=500,
        **{"fields.n.min": -2, "fields.n.max": 2, "fields.n.null-rate": 0.5, "fields.x.min": 1.5, "fields.x.max": 2},
        **{"fields.s.length": 4, "fields.v.var-len": "true", "fields.ts.max-past": "1 s", "fields.a.element.max": 0},
        **{"fields.r.m.key.min": 1, "fields.r.m.key.max": 1},
    )
    simulation.now_ms = 1000
    _, n, d, x, s, v, ts, a, r = zip(*simulation.run(), strict=True)
    assert set(n) == {None, -2, -1, 0, 1, 2} and len(n) == 500
    assert all(0 <= each <= Decimal("99.99") for each in d) and all(1.5 <= each <= 2 for each in x)
    assert {len(each) for each in s} == {4} and {len(each) for each in v} == {1, 2, 3, 4, 5}
    assert all(datetime.datetime(1970, 1, 1) <= each <= datetime.datetime(1970, 1, 1, 0, 0, 1) for each in ts)
    assert all(len(each) == 3 and max(each) <= 0 for each in a) and all(list(each.m) == [1] for each in r)


def test_a_misspelt_option_is_placed_and_corrected():
    with pytest.raises(SqlError, match=r"<sql>:1:55: .* no option 'fields.n.mx'.\n  Did you mean `fields.n.max`"):
        datagen("n INT", fields__n__mx=5)


def test_the_print_sink_shows_rows_as_java_does(env, capsys):
    env.get_config().set("parallelism.default", "1")
    env.execute_sql("""
        CREATE TABLE console (n BIGINT, x DOUBLE, ts TIMESTAMP(3), i TIMESTAMP_LTZ(3),
          a ARRAY<STRING>, m MAP<INT, BOOLEAN>, r ROW<b BYTES>)
        WITH ('connector' = 'print', 'print-identifier' = 'out')""")
    env.execute_sql("""
        INSERT INTO console SELECT COUNT(*), 1e7, TIMESTAMP '2024-01-01 10:00:00', TO_TIMESTAMP_LTZ(1500, 3),
          ARRAY['a', NULL], MAP[1, TRUE], ROW(X'01ff') FROM (VALUES (1), (2))""").wait()
    rest = "1.0E7, 2024-01-01T10:00, 1970-01-01T00:00:01.500Z, [a, null], {1=true}, +I[[1, -1]]]"
    assert capsys.readouterr().out == f"out> +I[1, {rest}\nout> -U[1, {rest}\nout> +U[2, {rest}\n"


def test_a_printed_result_has_flinks_layout(env, capsys):
    env.execute_sql("SELECT * FROM (VALUES (1, '李娜'), (NULL, REPEAT('x', 40))) AS t (n, s)").print()
    env.execute_sql("SELECT * FROM (VALUES (1)) AS t (n) WHERE n > 1").print()
    env.execute_sql("SHOW DATABASES").print()
    assert capsys.readouterr().out.splitlines() == [
        "+----+-------------+--------------------------------+",
        "| op |           n |                              s |",
        "+----+-------------+--------------------------------+",
        "| +I |           1 |                           李娜 |",
        "| +I |      <NULL> | xxxxxxxxxxxxxxxxxxxxxxxxxxx... |",
        "+----+-------------+--------------------------------+",
        "2 rows in set",
        "Empty set",
        "+------------------+",
        "|    database name |",
        "+------------------+",
        "| default_database |",
        "+------------------+",
        "1 row in set",
    ]
