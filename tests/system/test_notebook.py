import os
import re

import pytest
from jupyter_client.manager import start_new_kernel

from tests.support.commands import PATIENCE_S, ROOT

SETUP = """
import time
from tailrace.table import EnvironmentSettings, TableEnvironment
from tailrace.table.expressions import col
from tailrace.table.udf import udf

env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
env.get_config().set("parallelism.default", "1")
env.execute_sql("CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100')")
env.execute_sql("CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole')")
words = env.from_elements([("<script>",), ("to",), ("to",)], ["<word>"])
word = col("<word>")
"""


class Notebook:
    def __init__(self, kernel, client):
        self._kernel, self._client = kernel, client

    def run(self, code, interrupt=False):
        """What the cell displays. With `interrupt`, it is interrupted as soon as it prints."""
        shown = {}

        def see(message):
            shown.update(message["content"].get("data", {}))
            if interrupt and message["msg_type"] == "stream" and not shown.get("interrupted"):
                shown["interrupted"] = True
                self._kernel.interrupt_kernel()

        reply = self._client.execute_interactive(code, output_hook=see, timeout=PATIENCE_S, stop_on_error=False)
        assert reply["content"].get("ename") == ("KeyboardInterrupt" if interrupt else None), reply["content"]
        return shown

    def html(self, code):
        return self.run(code)["text/html"]

    def value(self, code):
        return self.run(code)["text/plain"]


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "IPYTHONDIR": str(folder)}
    kernel, client = start_new_kernel(startup_timeout=PATIENCE_S, cwd=folder, env=environment)
    try:
        opened = Notebook(kernel, client)
        opened.run(SETUP)
        yield opened
    finally:
        client.stop_channels()
        kernel.shutdown_kernel()


def cells(html):
    return re.findall(r"<t[hd]>(.*?)</t[hd]>", html)


def test_a_result_shows_its_final_rows_and_keeps_its_changelog(notebook):
    notebook.run("result = words.group_by(word).select(word, word.count.alias('n')).execute(); result.wait()")
    assert cells(notebook.html("result")) == ["&lt;word&gt;", "n", "&lt;script&gt;", "1", "to", "2"]
    assert notebook.value("len(list(result.collect()))") == "4"


def test_a_table_of_plain_rows_shows_them(notebook):
    assert cells(notebook.html("words")) == ["&lt;word&gt;", "&lt;script&gt;", "to", "to"]
    many = cells(notebook.html("env.from_elements([(n,) for n in range(1000)], ['n'])"))
    assert many == ["n", *map(str, range(20))]


@pytest.mark.parametrize(
    "table",
    ["env.from_path('ticks')", "words.distinct()", "words.select(udf(lambda w: w, result_type='STRING')(word))"],
)
def test_a_table_that_may_be_costly_shows_only_its_columns(notebook, table):
    html = notebook.html(table)
    assert cells(html)[:2] == ["column", "type"]
    assert "Nothing has run" in html


@pytest.mark.parametrize("query", ["TABLE ticks", "SELECT COUNT(*) FROM ticks", "SELECT * FROM ticks WHERE n = n + 1"])
def test_an_endless_result_does_not_hang(notebook, query):
    assert "so far" in notebook.html(f"result = env.execute_sql({query!r}); result")
    notebook.run("result.get_job_client().cancel()")


def test_statements_that_are_no_queries(notebook):
    assert cells(notebook.html("env.execute_sql('SHOW TABLES')")) == ["table name", "nowhere", "ticks"]
    assert "finished" in notebook.html("done = env.execute_sql('INSERT INTO nowhere VALUES 1'); done.wait(); done")


@pytest.mark.parametrize(
    "cell",
    [
        "result = env.execute_sql('TABLE ticks'); result.print()",
        "result = env.execute_sql('TABLE ticks')\nfor row in result.collect(): print(row); time.sleep(0.1)",
        "result = env.execute_sql('INSERT INTO nowhere TABLE ticks'); print(flush=True); result.wait()",
        "result = env.execute_sql('TABLE ticks'); print(flush=True); time.sleep(600)",
    ],
)
def test_interrupting_a_cell_ends_its_job_and_no_other(notebook, cell):
    notebook.run("earlier = env.execute_sql('INSERT INTO nowhere SELECT n / 2 FROM ticks').get_job_client()")
    notebook.run(cell, interrupt=True)
    assert "RUNNING" not in notebook.value("result.get_job_client().get_job_status().result()")
    assert "RUNNING" in notebook.value("earlier.get_job_status().result()")
    notebook.run("earlier.cancel()")
