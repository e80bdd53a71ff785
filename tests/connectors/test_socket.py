"""Tables and streams that read from a TCP server."""

import contextlib
import socket

import pytest

from tailrace.common.connectors import Subtask, _socket_lines
from tailrace.common.errors import DataError, JobError
from tailrace.common.streaming.socket_source import SocketTextSource
from tests.support.commands import PATIENCE_S, eventually


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.settimeout(PATIENCE_S)
        yield listening


def select(env, server, columns, options):
    place = "'hostname' = '{}', 'port' = '{}'".format(*server.getsockname())
    env.execute_sql(f"CREATE TABLE lines ({columns}) WITH ('connector' = 'socket', {place}, {options})")
    return env.execute_sql("SELECT * FROM lines").collect()


def test_each_line_is_a_row_as_soon_as_it_is_whole(env, server):
    with select(env, server, "name STRING, n INT", "'format' = 'csv'") as rows:
        with server.accept()[0] as connection:
            connection.sendall(b"mara,1\r\n\niv")
            assert list(next(rows)) == ["mara", 1]
            connection.sendall(b"o,2\nlast,3")
        assert list(map(list, rows)) == [["ivo", 2], ["last", 3]]


def test_a_bad_line_is_named(env, server):
    rows = select(env, server, "n INT", "'format' = 'json', 'byte-delimiter' = '0'")
    with server.accept()[0] as connection:
        connection.sendall(b'{"n":\n1}\0')
        assert next(rows)[0] == 1
        connection.sendall(b'{"n":2}\0oops\0')
        with pytest.raises(JobError, match=r"Line 3 from the socket 127\.0\.0\.1"):
            list(rows)


def lines_of(server, delimiter, connections):
    source = SocketTextSource(*server.getsockname(), delimiter, len(connections) - 1)
    reader, lines = source.open(0, None, (), Subtask("", 0, 0, 0, 1, lambda: 0)), []
    with contextlib.closing(reader):
        for text in connections:
            with server.accept()[0] as connection:
                connection.sendall(text)
        while not reader.finished:
            eventually(lambda: reader.ready_at_ms == 0)
            lines += batch.values if (batch := reader.read(False)) else []
    return lines


def test_a_line_ends_with_its_connection_wherever_the_bytes_are_cut(server, monkeypatch):
    monkeypatch.setattr(_socket_lines, "_RECEIVE_BYTES", 1)
    monkeypatch.setattr(_socket_lines, "_RETRY_AFTER_S", 0)
    assert lines_of(server, b"||", ["é|||b".encode(), b"c||"]) == ["é", "|b", "c"]


def test_a_line_without_end_is_refused(server, monkeypatch):
    monkeypatch.setattr(_socket_lines, "_LONGEST_LINE", 10)
    with pytest.raises(DataError, match="without the delimiter"):
        lines_of(server, b"\n", [b"x" * 11])
