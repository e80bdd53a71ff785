"""From a socket, through a keyed aggregate, to the print sink. Each row carries the time at which it was sent."""

import re
import socket
import statistics
import subprocess
import threading
import time

import psutil

from suites.workspace import Workspace, print_table

ROWS_A_SECOND, KEYS = 10_000, 1000
WARM_UP_S, MEASURED_S, IDLE_S = 10, 20, 10
TABLES = {
    "tailrace": """
from tailrace.table import EnvironmentSettings, TableEnvironment
tables = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
tables.execute_sql('''CREATE TABLE lines (f0 STRING)
  WITH ('connector' = 'socket', 'hostname' = '127.0.0.1', 'port' = 'PORT', 'format' = 'raw')''')
""",
    # Flink's SQL has no socket connector. This is the socket source of its Java API: no row passes through Python.
    "pyflink": """
from pyflink.datastream import DataStream, StreamExecutionEnvironment
from pyflink.table import StreamTableEnvironment
env = StreamExecutionEnvironment.get_execution_environment().set_parallelism(2)
tables = StreamTableEnvironment.create(env)
lines = env._j_stream_execution_environment.socketTextStream("127.0.0.1", PORT)
tables.create_temporary_view("lines", DataStream(lines))
""",
}
JOB = """
tables.get_config().set("parallelism.default", "2")
tables.execute_sql("CREATE TABLE latest (k STRING, sent BIGINT) WITH ('connector' = 'print')")
tables.execute_sql('''INSERT INTO latest SELECT SPLIT_INDEX(f0, ',', 0), MAX(CAST(SPLIT_INDEX(f0, ',', 1) AS BIGINT))
  FROM lines GROUP BY SPLIT_INDEX(f0, ',', 0)''').wait()
"""


def latency(workspace: Workspace) -> None:
    """Latency at 10,000 rows a second, and the CPU that the same job takes when idle"""
    head = ["Engine", "Rows", "Median (ms)", "p99 (ms)", "Worst (ms)", "Idle (% of a core)"]
    print_table(head, ([engine, *_measure(workspace.python(engine), TABLES[engine])] for engine in TABLES))


def _measure(python: str, tables: str) -> list:
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        program = tables.replace("PORT", str(server.getsockname()[1])) + JOB
        with psutil.Popen([python, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as engine:
            printed: list[tuple[int, bytes]] = []
            threading.Thread(target=_listen, args=[engine.stdout, printed], daemon=True).start()
            try:
                with server.accept()[0] as connection:
                    measured_from_ns = _send(connection)
                    idle = _idle_percent(engine)
            finally:
                for each in [*engine.children(recursive=True), engine]:
                    each.kill()
    delays_ms, rest = [], b""
    for seen_ns, piece in printed:
        lines, _, rest = (rest + piece).rpartition(b"\n")
        times = map(int, re.findall(rb"\+[IU]\[\w+, (\d+)\]", lines))
        delays_ms += [(seen_ns - sent_ns) / 1e6 for sent_ns in times if sent_ns >= measured_from_ns]
    return [
        len(delays_ms),
        statistics.median(delays_ms),
        statistics.quantiles(delays_ms, n=100)[98],
        max(delays_ms),
        idle,
    ]


def _listen(output, printed: list[tuple[int, bytes]]) -> None:
    while piece := output.read1():
        printed.append((time.monotonic_ns(), piece))


def _send(connection: socket.socket) -> int:
    """Some rows each millisecond. Returns when the warm-up ended."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    start_ns, burst = time.monotonic_ns(), ROWS_A_SECOND // 1000
    for tick in range(1000 * (WARM_UP_S + MEASURED_S)):
        time.sleep(max(start_ns + tick * 10**6 - time.monotonic_ns(), 0) / 1e9)
        now_ns = time.monotonic_ns()
        connection.sendall("".join(f"k{(tick * burst + row) % KEYS},{now_ns}\n" for row in range(burst)).encode())
    return start_ns + WARM_UP_S * 10**9


def _idle_percent(engine: psutil.Process) -> float:
    time.sleep(2)
    family = [engine, *engine.children(recursive=True)]
    before = sum(sum(each.cpu_times()[:2]) for each in family)
    time.sleep(IDLE_S)
    return 100 * (sum(sum(each.cpu_times()[:2]) for each in family) - before) / IDLE_S
