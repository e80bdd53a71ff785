import pytest

from tailrace.common.errors import SqlError


def results(env, statement):
    return [tuple(row) for row in env.execute_sql(statement).collect()]


def test_functions_are_created_hidden_shown_and_dropped(env, tmp_path, monkeypatch):
    (tmp_path / "shop_functions.py").write_text(
        "from tailrace.table.udf import udf\n"
        "one, two, three = (udf(lambda s, n=n: s * n, result_type='STRING') for n in (1, 2, 3))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    for lifetime, name in [("", "one"), ("TEMPORARY", "two"), ("TEMPORARY SYSTEM", "three")]:
        env.execute_sql(f"CREATE {lifetime} FUNCTION Echo AS 'shop_functions.{name}' LANGUAGE PYTHON")
    assert results(env, "SHOW USER FUNCTIONS") == [("echo",)]
    for lifetime, expected in [("TEMPORARY SYSTEM", "aaa"), ("TEMPORARY", "aa"), ("", "a")]:
        assert results(env, "SELECT ECHO('a')") == [(expected,)]
        env.execute_sql(f"DROP {lifetime} FUNCTION echo")
    env.execute_sql("DROP FUNCTION IF EXISTS echo")
    assert results(env, "SHOW USER FUNCTIONS") == []


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("CREATE FUNCTION g AS 'com.shop.F'", "Only functions in Python"),
        ("CREATE FUNCTION f AS 'a.b' LANGUAGE PYTHON", "exists already"),
        ("DROP TEMPORARY FUNCTION f", "no temporary function"),
        ("SELECT f(1)", "not a user-defined function"),
        ("SELECT lost(1)", "No module named 'nowhere'"),
    ],
)
def test_mistakes(env, statement, message):
    env.execute_sql("CREATE FUNCTION f AS 'math.sqrt' LANGUAGE PYTHON")
    env.execute_sql("CREATE FUNCTION lost AS 'nowhere.f' LANGUAGE PYTHON")
    with pytest.raises(SqlError, match=message):
        env.execute_sql(statement)
