"""What a program sees when its job restarts, on the real embedded cluster."""

import itertools
import os
import socket

import pytest

from tailrace.common.errors import JobError
from tailrace.datastream import StreamExecutionEnvironment
from tailrace.table import DataTypes
from tailrace.table.udf import udf
from tests.support.commands import PATIENCE_S, eventually


def failing_at(row, log, times):
    """A function that gives its argument back, but the first `times` that it sees `row`."""

    def check(n):
        if n == row and (tries := len(log.read_text())) < times:
            log.write_text("!" * (tries + 1))
            raise ValueError(f"try {tries}")
        return n

    log.write_text("")
    return check


def collect(env, function):
    env.create_temporary_function("checked", udf(function, result_type=DataTypes.INT()))
    env.execute_sql("""
        CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000',
          'scan.parallelism' = '1', 'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '999999')""")
    return env.execute_sql("SELECT checked(n) FROM numbers").collect()


def across_a_death(env, trigger):
    """The rows of a query whose worker dies once the first has arrived, up to some way past that row."""

    def die_if_told(n):
        if trigger.exists():
            trigger.with_name("row").write_text(str(n))
            trigger.unlink()
            os._exit(1)
        return n

    with collect(env, die_if_told) as rows:
        found = [next(rows)[0]]
        trigger.touch()
        eventually(lambda: not trigger.exists())
        return found + [row[0] for row in itertools.islice(rows, int(trigger.with_name("row").read_text()) + 200)]


def test_collect_raises_where_a_restart_would_repeat_rows(env, tmp_path):
    with pytest.raises(JobError, match=r"(?s)worker died.*would repeat rows.*execution\.checkpointing\.interval"):
        across_a_death(env, tmp_path / "die")


def test_collect_is_exactly_once_with_an_interval(env, tmp_path):
    env.get_config().set("execution.checkpointing.interval", "50 ms")
    found = across_a_death(env, tmp_path / "die")
    assert len(found) > 200 and found == list(range(len(found)))


def test_an_error_that_keeps_coming_ends_the_job_with_its_first_cause(env, tmp_path):
    env.get_config().set("execution.checkpointing.interval", "1 h")
    with pytest.raises(JobError, match="ValueError: try 0"):
        next(collect(env, failing_at(0, tmp_path / "tries", times=100)))
    assert (tmp_path / "tries").read_text() == "!" * 4


def test_the_restart_of_a_socket_reports_the_gap(tmp_path, caplog):
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(2)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_S)
        lines = env.socket_text_stream(*server.getsockname())
        with lines.map(failing_at("lost", tmp_path / "tries", times=1)).execute_and_collect() as results:
            with server.accept()[0] as first:
                first.sendall(b"lost\n")
                with server.accept()[0] as second:
                    second.sendall(b"kept\n")
            assert list(results) == ["kept"]
    eventually(lambda: "cannot replay" in caplog.text)
