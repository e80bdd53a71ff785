import re
import signal
import stat

import pytest

from tests.support.commands import TAILRACE, eventually, finish, start
from tests.support.terminal import PROMPT, Terminal

CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"
TABLES = """
CREATE TABLE ticks (amount INT, `the kind` INT) WITH (
  'connector' = 'datagen', 'rows-per-second' = '50', 'fields.amount.min' = '1', 'fields.amount.max' = '3');
CREATE TABLE words (word STRING) WITH (
  'connector' = 'filesystem', 'path' = 'in', 'format' = 'csv', 'source.monitor-interval' = '100 ms');
CREATE TABLE copies (word STRING) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv');
CREATE TABLE shown (word STRING) WITH ('connector' = 'print');
"""
COUNTS = "SELECT w, COUNT(*) AS n FROM (VALUES ('to'), ('be'), ('to')) AS t (w) GROUP BY w;"


def terminal_in(folder, *options, **variables):
    (folder / "tables.sql").write_text(TABLES)
    (folder / "in").mkdir(exist_ok=True)
    return Terminal(folder, "-i", "tables.sql", *options, **variables)


def add_word(folder, word):
    (folder / "new").write_text(word + "\n")
    (folder / "new").rename(folder / "in" / word)


def copies(folder):
    return sorted(word for path in (folder / "out").glob("part-*") for word in path.read_text().split())


def rows(screen):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in screen.splitlines() if line.startswith("|")]


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    with terminal_in(tmp_path_factory.mktemp("shell"), SECRET="o'pen sesame") as terminal:
        yield terminal


@pytest.fixture
def shell(opened):
    yield opened
    print(opened.text())
    opened.type(CTRL_C)
    opened.wait_for_prompt()
    opened.run("RESET;")


def test_a_statement_runs_only_at_a_semicolon_that_ends_it(shell):
    screen = shell.run("SELECT 'a;\rb' AS x, -- not here;\r2 AS y;")
    assert rows(screen) == [["x", "y"], ["a;\\nb", "2"]]
    assert "\n       .. 2 AS y;" in screen


def test_keywords_and_texts_have_colours_of_their_own(shell):
    shell.run("SET 'a' = 'b';")
    line = shell.screen.buffer[0]
    assert [line[len(PROMPT) + at].fg for at in (1, 6, 9)] == ["blue", "green", "default"]


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("sele", "select"),
        ("SELECT * FROM ti", "SELECT * FROM ticks"),
        ("SELECT amo", "SELECT amount"),
        ("SELECT REGEXP_REP", "SELECT REGEXP_REPLACE"),
        ("SELECT 1 FROM ticks AS t WHERE t.th", "SELECT 1 FROM ticks AS t WHERE t.`the kind`"),
        ("SET 'sql-client.execution.res", "SET 'sql-client.execution.result-mode'"),
    ],
)
def test_tab_completes(shell, typed, completed):
    shell.type(typed + "\t")
    shell.wait_for(completed)


def test_each_result_mode(shell):
    assert rows(shell.run(COUNTS)) == [["w", "n"], ["be", "1"], ["to", "2"]]
    changes = [["op", "w", "n"], ["+I", "to", "1"], ["+I", "be", "1"], ["-U", "to", "1"], ["+U", "to", "2"]]
    for mode, footer in (("changelog", "4 changes."), ("tableau", "4 rows in set")):
        screen = shell.run(f"SET 'sql-client.execution.result-mode' = '{mode}'; {COUNTS}")
        assert rows(screen) == changes
        assert footer in screen


def test_a_result_is_redrawn_in_place_until_ctrl_c(shell):
    shell.start("SELECT amount, COUNT(*) FROM ticks GROUP BY amount;")

    def total():
        found = rows(shell.text())[1:]
        return sum(int(row[1]) for row in found) if [row[0] for row in found if len(row) == 2] == ["1", "2", "3"] else 0

    first = eventually(total)
    eventually(lambda: total() > first)
    shell.type(CTRL_C)
    shell.wait_for_prompt()
    assert total() > first
    assert "The query was stopped." in shell.text()
    assert "RUNNING" not in shell.run("SHOW JOBS;")


def test_only_so_many_rows_are_kept(shell):
    screen = shell.run("SET 'sql-client.execution.max-table-result.rows' = '2'; VALUES 1, 2, 3;")
    assert rows(screen)[1:] == [["2"], ["3"]]
    assert "2 of 3 rows." in screen


def test_text_is_shown_as_text(shell):
    text = r"U&'\001b]0;title\0007[red]x[/]'"
    for mode in ("table", "tableau"):
        screen = shell.run(f"SET 'sql-client.execution.result-mode' = '{mode}'; SELECT {text} AS `[b]`;")
        assert [row[-1] for row in rows(screen)] == ["[b]", r"\x1b]0;title\x07[red]x[/]"]
    assert r"\x1b]0;title" in shell.run(f"INSERT INTO shown SELECT {text};")
    assert r"\x1b]0;title" in shell.run(f"SELECT CAST(x AS INT) FROM (VALUES {text}, '1') AS t (x);")
    assert shell.screen.title == ""


def test_an_error_points_into_the_statement_and_hides_variables(shell):
    screen = shell.run("SELECT 1,\ramont FROM ticks;")
    assert "<input>:2:1: " in screen
    assert "    amont FROM ticks;\n    ^^^^^\n" in screen
    assert "cannot be '${SECRET}'" in shell.run("SET 'parallelism.default' = '${SECRET}';")
    assert "sesame" not in shell.written


def test_help_and_clear(shell):
    assert "STOP JOB" in shell.run("help")
    shell.type("CLEAR;\r")
    eventually(lambda: shell.text() == PROMPT)


def test_a_background_job_is_listed_and_stopped(shell):
    job = re.search(r"Job (\w+) runs in the background", shell.run("INSERT INTO copies SELECT * FROM words;"))[1]
    eventually(lambda: [job, "insert-into_copies", "RUNNING"] in [row[:3] for row in rows(shell.run("SHOW JOBS;"))])
    shell.run(f"SET 'execution.checkpointing.savepoint-dir' = 'kept'; STOP JOB '{job}' WITH SAVEPOINT WITH DRAIN;")
    shell.wait_for("savepoint path")
    assert "/kept/" in shell.text()
    assert "No job `x` is running" in shell.run("STOP JOB 'x';")


def test_leaving_loses_nothing_and_the_next_session_goes_on(tmp_path):
    insert = "EXECUTE STATEMENT SET BEGIN\rINSERT INTO copies TABLE words;\rINSERT INTO shown TABLE words;\rEND;"
    with terminal_in(tmp_path) as shell:
        shell.run("SET 'db.password' = 'hunter2';")
        shell.run(insert)
        add_word(tmp_path, "first")
        shell.wait_for("+I[first]")
        shell.type(CTRL_D)
        assert shell.exit_status() == 0
        resume = re.search(r"SET 'execution.state-recovery.path' = '.*?';", shell.written)[0]
    assert copies(tmp_path) == ["first"]
    history = tmp_path / "state/tailrace/sql-history"
    assert stat.S_IMODE(history.stat().st_mode) == 0o600
    assert "SET 'db.password' = '******';" in history.read_text()
    assert "hunter2" not in history.read_text()

    with terminal_in(tmp_path) as shell:
        shell.run(resume)
        shell.start(UP * 2)
        add_word(tmp_path, "second")
        shell.wait_for("+I[second]")
        shell.process.kill(signal.SIGHUP)
        assert shell.exit_status() == 128 + signal.SIGHUP
    assert copies(tmp_path) == ["first", "second"]


def test_a_file_and_a_pipe_run_as_scripts(tmp_path):
    (tmp_path / "init.sql").write_text("CREATE VIEW v AS SELECT '${WHO}' AS who;")
    (tmp_path / "job.sql").write_text("TABLE v; QUIT; SELECT nothing;")
    command = [*TAILRACE, "sql", "-i", "init.sql", "--var", "WHO=o'hara", "--output", "csv", "-Dparallelism.default=1"]
    assert finish(start([*command, "-f", "job.sql"], tmp_path))[:2] == (0, "who\no'hara\n")
    piped = ["sh", "-c", 'echo "SHOW VIEWS; SELECT nothing; SHOW VIEWS" | "$@"', "sh", *command]
    status, out, err = finish(start(piped, tmp_path))
    assert (status, out) == (1, "view name\nv\n")
    assert "<stdin>:1:20: " in err


def test_a_detached_insert_outlives_the_shell_on_a_standing_cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    assert finish(start([*TAILRACE, "cluster", "start", "--slots", "2"], tmp_path))[0] == 0
    try:
        with terminal_in(tmp_path, "--jobmanager", "local", "--detach") as shell:
            assert "left to the cluster" in shell.run("RESET; INSERT INTO copies TABLE words;")
            shell.type(CTRL_D)
            assert shell.exit_status() == 0
        with terminal_in(tmp_path, "--jobmanager", "local") as shell:
            assert rows(shell.run("VALUES 1;"))[1:] == [["1"]]
            eventually(lambda: ["insert-into_copies", "RUNNING"] in [row[1:3] for row in rows(shell.run("SHOW JOBS;"))])
            assert "OK" in shell.run("STOP JOB 'insert-into_copies';")
            eventually(lambda: "RUNNING" not in shell.run("SHOW JOBS;"))
    finally:
        finish(start([*TAILRACE, "cluster", "stop"], tmp_path))
