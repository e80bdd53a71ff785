"""A syntax error gives the line and column, the cause and the fix."""

import pytest

from tailrace.common.errors import SqlError
from tailrace.jobmanager.sql import parse_statement


@pytest.mark.parametrize(
    ("sql", "place", "cause", "fix"),
    [
        ("SELEC a FROM t", "1:1", "`SELEC` cannot stand here", "Did you mean SELECT?"),
        ("SELECT a\nFORM t", "2:1", "`FORM` was taken for a name", "Did you mean FROM?"),
        ("SELECT a,\n  FROM t", "2:3", "`FROM` cannot stand here", "Expected an expression."),
        ("SELECT a FROM t WHERE", "1:22", "ends too early", "Expected an expression."),
        ("SELECT (a + 1\n  FROM t", "2:3", "`FROM` cannot stand here", "closing parenthesis"),
        ("SELECT a FROM t GROUP a", "1:23", "`a` cannot stand here", "Expected BY."),
        ("SELECT 'é',\n 'open FROM t", "2:2", "no closing quote", "End it with '"),
        ('SELECT "a" FROM t', "1:8", "double quotes", "`name`"),
        ("SELECT 1 /* never", "1:10", "never closed", "*/"),
        ("CREATE TABLE t (\n  a INT,\n  order INT)", "3:3", "`order` cannot stand here", "backticks"),
        ("CREATE TABLE t (a INT\n  b INT)", "2:3", "`b` cannot stand here", "A comma"),
        ("SELECT 1;\nSELECT 2", "2:1", "Only one statement", "one call for each"),
    ],
)
def test_syntax_error(sql, place, cause, fix):
    with pytest.raises(SqlError) as raised:
        parse_statement(sql)
    assert str(raised.value).startswith(f"<sql>:{place}: ")
    assert cause in raised.value.cause
    assert fix in raised.value.fix
