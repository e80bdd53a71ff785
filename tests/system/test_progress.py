"""`tailrace run` on a pseudo-terminal, as an emulator shows it."""

import contextlib
import os
import re
import shlex
import socket
import sys

import pexpect
import pyte

from tests.support.commands import ROOT, TAILRACE, eventually, finish, start

RUN = shlex.join([*TAILRACE, "run"])
NUMBERS = """
    CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '20', 'scan.parallelism' = '1',
      'fields.n.kind' = 'sequence', 'fields.n.start' = '1000', 'fields.n.end' = '{last}');
"""


class Terminal:
    def __init__(self, process):
        self.process = process
        self.screen = pyte.HistoryScreen(80, 12, history=100_000)
        self.stream = pyte.ByteStream(self.screen)
        self.closed = False

    def lines(self):
        """All that has been shown and not erased, including what has scrolled away."""
        try:
            self.stream.feed(self.process.read_nonblocking(1 << 16, 0.1))
        except pexpect.TIMEOUT:
            pass
        except pexpect.EOF:
            self.closed = True
        gone = ["".join(line[column].data for column in range(80)) for line in self.screen.history.top]
        return [line.rstrip() for line in gone + self.screen.display if line.strip()]

    def wait_for(self, pattern):
        eventually(lambda: re.search(pattern, "\n".join(self.lines())))

    def final_lines(self):
        eventually(lambda: self.lines() is not None and self.closed)
        assert self.screen.margins in (None, (0, 11)), "a part of the screen is still reserved"
        return self.lines()


@contextlib.contextmanager
def on_terminal(command, folder):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "TERM": "xterm"}
    for name in ("COLUMNS", "LINES"):
        environment.pop(name, None)
    process = pexpect.spawn("bash", ["-c", command], cwd=folder, env=environment, dimensions=(12, 80), echo=False)
    try:
        yield Terminal(process)
    finally:
        process.close(force=True)


def test_a_bounded_job_has_a_bar_that_garbles_nothing_and_leaves_no_trace(tmp_path):
    (tmp_path / "job.py").write_text(f'''
from tailrace.table import DataTypes, EnvironmentSettings, TableEnvironment
from tailrace.table.udf import udf
env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
env.create_temporary_function("noisy", udf(lambda n: print(f"saw {{n}}", flush=True) or n, result_type=DataTypes.INT()))
env.execute_sql("""{NUMBERS.format(last=1099)}""")
for (n,) in env.execute_sql("SELECT noisy(n) FROM numbers").collect():
    print(f"got {{n}}\\n", end="")
''')
    with on_terminal(f"{RUN} job.py", tmp_path) as terminal:
        terminal.wait_for(r"━.* \d+%, [\d.]+ s left, \d+ rows in \(\d+/s\)")
        *printed, summary = terminal.final_lines()
    assert sorted(printed) == [f"{word} {n}" for word in ("got", "saw") for n in range(1000, 1100)]
    assert summary.startswith("Job finished")


def test_an_endless_job_shows_rates_watermark_and_checkpoint_until_ctrl_c(tmp_path):
    (tmp_path / "job.sql").write_text("""
        SET 'execution.checkpointing.interval' = '1 s';
        CREATE TABLE ticks (ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
          WITH ('connector' = 'datagen', 'rows-per-second' = '50');
        SELECT COUNT(*) AS n FROM ticks GROUP BY TUMBLE(ts, INTERVAL '1' SECOND)""")
    with on_terminal(f"{RUN} job.sql", tmp_path) as terminal:
        terminal.wait_for(
            r"job  \d+ rows in \(\d+/s\), \d+ rows out .*\nwatermark \d{4}-.*, checkpoint \d+ taken \d+ s ago"
        )
        terminal.process.sendintr()
        assert not any("watermark" in line for line in terminal.final_lines())


def test_a_pipe_gets_only_results_and_closing_it_ends_the_job_quietly(tmp_path):
    (tmp_path / "job.sql").write_text(f"{NUMBERS.format(last=999_999)} SELECT n FROM numbers")
    with on_terminal(f"{RUN} job.sql --output csv | head -n 40", tmp_path) as terminal:
        terminal.process.logfile_read = raw = (tmp_path / "raw").open("wb", buffering=0)
        with raw:
            assert terminal.final_lines() == ["n", *map(str, range(1000, 1039))]
    assert b"\x1b" not in (tmp_path / "raw").read_bytes()


def test_a_python_program_is_told_which_socket_holds_its_window_back(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        (tmp_path / "job.py").write_text(f"""
import logging, os, sys
from tailrace.common import Time, WatermarkStrategy
from tailrace.datastream import StreamExecutionEnvironment
from tailrace.datastream.window import TumblingEventTimeWindows

class FirstWord(logging.Handler):
    def emit(self, record):
        print(record.getMessage(), flush=True)
        os._exit(0)

logging.getLogger("tailrace").addHandler(FirstWord())
env = StreamExecutionEnvironment.get_execution_environment()
strategy = WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(lambda line, _: int(line))
lines = env.socket_text_stream("127.0.0.1", {port}).assign_timestamps_and_watermarks(strategy)
lines.window_all(TumblingEventTimeWindows.of(Time.seconds(5))).reduce(max).print()
env.execute()
""")
        process = start([sys.executable, "job.py"], tmp_path)
        silent.settimeout(60)
        with silent.accept()[0] as connection:
            connection.sendall(b"1767268800000\n")
            _, out, _ = finish(process)
    assert f"127.0.0.1:{port}" in out and "is due when the watermark reaches 2026-01-01 12:00:04.999" in out
