import logging
import re
import warnings

import pytest
from click.testing import CliRunner

from tailrace.cli import main
from tailrace.client.launcher import LAUNCHER
from tests.support.commands import files_in

GOOD = """
CREATE TABLE orders (id INT, item STRING) WITH ('connector' = 'filesystem', 'path' = '${PLACE}', 'format' = 'csv');
CREATE TABLE template (id INT) WITH ('connector' = 'filesystem');
CREATE TABLE other WITH ('path' = 'other', 'format' = 'json') LIKE template;
CREATE TABLE unused (id INT) WITH ('connector' = 'print');
CREATE TABLE kept WITH ('connector' = 'filesystem', 'path' = 'kept', 'format' = 'csv') AS TABLE orders;
INSERT INTO other SELECT id FROM kept;
SHOW JOBS;
"""
BAD = """SELEC 1;
CREATE TABLE t (a INT) WITH ('connector' = 'filesystem', 'path' = 'p', 'format' = 'csv');
SELECT b FROM t;
INSERT INTO t SELECT MAX(a) FROM t;
SELECT a FROM t ORDER BY a;
SET 'parallelism.default' = '${PLACE}';
CREATE TABLE broken (a INTT);
SELECT * FROM broken;
SELECT '${UNSET}';
CREATE TABLE unused (a INT) WITH ('connector' = 'datagen',
  'rows-per-secnd' = '1');
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(LAUNCHER, "defaults", {})
    monkeypatch.setattr(LAUNCHER, "launch", None)
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)
    monkeypatch.setattr(logging.getLogger("tailrace"), "filters", [])

    def run(name, sql, *options):
        (tmp_path / "job.sql").write_text(sql)
        result = CliRunner().invoke(main, [name, "job.sql", *options], env={"PLACE": "hidden-place"})
        assert files_in(tmp_path) == ["job.sql"]
        assert "hidden-place" not in result.output
        return result

    return run


def test_a_good_script_passes(command):
    result = command("check", GOOD)
    assert (result.exit_code, result.output) == (0, "0 errors in 7 statements.\n")


@pytest.mark.parametrize("name", ["check", "explain"])
def test_every_error_is_reported_at_its_place_and_none_that_only_follows(command, name):
    result = command(name, BAD)
    assert result.exit_code == 1
    assert re.findall(r"^job.sql:(\d+):\d+: ", result.stderr, re.M) == ["1", "3", "4", "5", "6", "7", "9", "11"]
    assert "8 errors in 10 statements. 1 of them cannot be checked" in result.stderr


def test_options_of_the_command_line_count_and_outlast_reset(command):
    sql = "RESET; SELECT a FROM (VALUES 2, 1) AS t (a) ORDER BY a LIMIT ${PLACE};"
    assert "Sort(" in command("explain", sql, "--var", "PLACE=5", "-D", "execution.runtime-mode=batch").stdout


def test_explain_draws_each_job(command):
    result = command("explain", GOOD)
    assert result.exit_code == 0
    assert re.findall(r"^-- (.*)", result.stdout, re.M) == ["job.sql:6:1", "job.sql:7:1"]
    assert "path=${PLACE}" in result.stdout
