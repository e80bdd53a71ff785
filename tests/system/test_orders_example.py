"""examples/orders, as its README runs it, while a worker is killed and each server crashes and comes back."""

import datetime as dt
import io
import json
import re
import signal
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from decimal import Decimal

import pyarrow.parquet

from tests.support import commands
from tests.support.servers.kafka import Kafka
from tests.support.servers.postgres import PASSWORD, USER, Postgres
from tests.support.servers.s3 import SECRET_KEY, s3  # noqa: F401

EXAMPLE = commands.ROOT / "examples/orders"


def added_up(orders, key):
    sums = defaultdict(lambda: (0, 0))
    for order in orders:
        count, revenue = sums[key(order)]
        sums[key(order)] = (count + 1, revenue + order["amount"])
    return sorted((*group, *values) for group, values in sums.items())


def window_of(order):
    moment = dt.datetime.fromisoformat(order["ordered_at"])
    return moment.replace(second=moment.second // 10 * 10, microsecond=0)


def test_the_results_are_exact(s3, tmp_path, monkeypatch):  # noqa: F811
    with ExitStack() as running:
        kafka, postgres = running.enter_context(Kafka(tmp_path / "kafka")), running.enter_context(Postgres())
        folder = s3.new_folder()
        database = {
            "HOST": "127.0.0.1",
            "PORT": postgres.port,
            "DATABASE": "postgres",
            "USER": USER,
            "PASSWORD": PASSWORD,
        }
        variables = {"KAFKA": kafka.address, "WINDOWS": folder, **{f"PG{key}": each for key, each in database.items()}}
        for name, value in (variables | s3.environment).items():
            monkeypatch.setenv(name, str(value))

        def start(*command):
            return running.enter_context(commands.ended(commands.start(command, tmp_path)))

        def totals():
            assert job.poll() is None, said()
            return postgres.run("SELECT * FROM totals ORDER BY country")

        def files():
            assert job.poll() is None, said()
            return [path for path in s3.paths(folder) if not re.search(r"/[._]", path)]

        def windows():
            return sorted(
                (row["window_start"], re.search(r"country=(\w+)", path)[1], row["orders"], row["revenue"])
                for path in files()
                for row in pyarrow.parquet.read_table(io.BytesIO(s3.get(path))).to_pylist()
            )

        def said():
            return (tmp_path / "output").read_text()

        def goes_on():
            for _ in range(2):  # The first change may have been under way already.
                before = totals()
                commands.eventually(lambda before=before: totals() != before)

        generator = start(sys.executable, EXAMPLE / "generate.py")
        assert generator.stdout.readline(), generator.stderr.read()
        job = start(
            "sh", "-c", 'exec "$@" >output 2>&1', "sh", *commands.TAILRACE, "run", EXAMPLE / "orders.sql", "-p", "2"
        )
        commands.eventually(files)
        commands.processes(job, "taskmanager.worker")[0].kill()
        for name, server in (("PostgreSQL", postgres), ("Kafka", kafka)):
            goes_on()
            server.stop()
            commands.eventually(lambda name=name: re.search(f"{name} at .* cannot be reached", said()))
            server.start()
        goes_on()
        s3.stop()
        time.sleep(14)  # So that a window falls due meanwhile.
        s3.start()
        goes_on()
        generator.send_signal(signal.SIGINT)
        assert commands.finish(generator)[0] == 0

        def sent():
            return [json.loads(message.value(), parse_float=Decimal) for message in kafka.messages("orders")]

        countries = defaultdict(lambda: "unknown", postgres.run("SELECT id, country FROM customers"))
        expected_windows = added_up(sent(), lambda order: (window_of(order), countries[order["customer_id"]]))
        closing = {"order_id": -1, "customer_id": 1, "amount": 1, "ordered_at": "2999-01-01 00:00:00"}
        for partition in range(3):
            kafka.send("orders", [json.dumps(closing)], partition=partition)
        expected_totals = added_up(sent(), lambda order: (countries[order["customer_id"]],))
        commands.eventually(lambda: sum(row[1] for row in totals()) >= sum(row[1] for row in expected_totals))
        commands.eventually(lambda: {row[:2] for row in windows()} >= {row[:2] for row in expected_windows})
        assert (totals(), windows()) == (expected_totals, expected_windows)
        job.send_signal(signal.SIGINT)
        commands.finish(job)
        assert PASSWORD not in said() and SECRET_KEY not in said()
