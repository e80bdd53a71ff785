import pytest

from tailrace.common.errors import Script, SqlError
from tailrace.jobmanager.sql import parse_script
from tailrace.jobmanager.sql.passwords import without_passwords
from tailrace.jobmanager.sql.splitting import split_statements
from tailrace.jobmanager.sql.variables import Variables

VALUES = {"QUOTE": "a'; DROP `t` --\n${N}", "N": "-3", "T": "db.select", "year": "2024", "EMPTY": "", "ON": "true"}


def parsed(sql, variables=None):
    return repr(parse_script(Script("job.sql", sql), variables))


@pytest.mark.parametrize(
    ("sql", "meaning"),
    [
        ("SELECT '<${QUOTE}>${EMPTY}'", "SELECT '<a''; DROP `t` --\n${N}>'"),
        ("SELECT 1 AS `${QUOTE}`", "SELECT 1 AS `a'; DROP ``t`` --\n${N}`"),
        ("SELECT 1-${N}, ${ON} FROM ${T}", "SELECT 1 - -3, true FROM db.`select`"),
        (
            "SET a.b-c=file:///${T}; SET d = '${N}'; reset a.b",
            "SET 'a.b-c' = 'file:///db.select'; SET 'd' = '-3'; RESET 'a.b'",
        ),
        ("SELECT '$${N}', '$${UNSET}'", "SELECT '${N}', '${UNSET}'"),
    ],
)
def test_a_value_stays_one_value(sql, meaning):
    assert parsed(sql, Variables(VALUES)) == parsed(meaning)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1 -- ${UNSET}\n/* ${UNSET} */",
        "SELECT '${1}', '$${1}', '${a.b}', '${', '${}', '$N'",
        r"SELECT REGEXP_REPLACE(s, '(?<year>\d+)-(?<month>\d+)', '${month}/${year} \$${year}')",
    ],
)
def test_what_is_no_variable_is_left_alone(sql):
    assert parsed(sql, Variables(VALUES)) == parsed(sql)


@pytest.mark.parametrize(
    ("sql", "error"),
    [
        ("SELECT '${QUOTE}',\n 'x${UNSET}'", "job.sql:2:4: The variable UNSET has no value."),
        ("SELECT '(?<g>)';\nSELECT '${g}'", "job.sql:2:9: The variable g has no value."),
        ("SELECT ${QUOTE}", "job.sql:1:8: Outside quotes, ${QUOTE} must be"),
        ("SELECT 1 '${QUOTE}'", "job.sql:1:10: `'${QUOTE}'` cannot stand here."),
        ("SELECT '${QUOTE}', FROM", "job.sql:1:20: "),
    ],
)
def test_errors_keep_their_places(sql, error):
    with pytest.raises(SqlError) as raised:
        parsed(sql, Variables(VALUES))
    assert str(raised.value).startswith(error)


def test_messages_hide_the_values_that_were_used():
    variables = Variables({"PW": "it's a/secret", "DB": "shop", "P": "1", "UNUSED": "rows"})
    parsed("SELECT '${PW}${DB}${P}'", variables)
    message = "'it''s a/secret', IT'S A/SECRET, it%27s%20a%2Fsecret; shop_eu, workshop; '1' in 1 rows"
    assert variables.hidden(message) == "'${PW}', ${PW}, ${PW}; ${DB}_eu, workshop; '${P}' in 1 rows"


def test_a_value_in_mixed_case_is_hidden_only_as_a_word():
    variables = Variables({"DB": "postgres"})
    parsed("SELECT '${DB}'", variables)
    assert variables.hidden("PostgreSQL: Postgres, xPOSTGRESx") == "PostgreSQL: ${DB}, x${DB}x"


@pytest.mark.parametrize(
    "sql",
    [
        "WITH ('password' = 'x''s hunter2', 'a' = 'b')",
        "WITH ('properties.sasl.jaas.config' =\n'Login required user=\"u\" pass=\"hunter2\";')",
        "SET 's3.secret-key'='hunter2",
        "SET db.password = a,hunter2;",
        "WITH ('password' = hunter2)",
        "WITH ('password' 'hunter2')",
        'WITH ("password" = "hunter2")',
        "-- 'password' = 'hunter2'",
        "WITH ('url' = 'jdbc:postgresql://db/shop?user=me&password=hunter2')",
        "WITH ('url' = 'postgresql://me:a@hunter2@db/shop')",
        "WITH ('password' = '${PREFIX}hunter2')",
    ],
)
def test_passwords_are_blanked_in_place(sql):
    blanked = without_passwords(sql)
    assert "hunter" not in blanked
    assert all(new in (old, "*") for old, new in zip(sql, blanked, strict=True))


def test_other_text_is_not_blanked():
    sql = "CREATE TABLE t (token STRING) WITH ('password' = '${PW}', 'url' = 'db://me:${PW}@host:1/x', 'path' = 'a')"
    sql += "; SELECT 'token' AS kind FROM a JOIN b ON a.token = b.token"
    assert without_passwords(sql) == sql


def test_statements_are_told_apart_whatever_their_mistakes():
    statements = [
        "SELECT ';' # /* ; */ ``;",
        "BEGIN STATEMENT SET; INSERT INTO t SELECT CASE WHEN a THEN 1 END; END;",
        "EXPLAIN PLAN FOR STATEMENT SET BEGIN INSERT INTO t VALUES 1; end;",
        "SELECT 'open;",
    ]
    pieces = list(split_statements(Script("", " ; -- ;\n".join(statements))))
    assert [(at.text, ended) for at, ended in pieces] == list(zip(statements, [True, True, True, False], strict=True))
