"""Kafka jobs as `tailrace run` runs them. With default settings, no crash loses or repeats a row."""

import contextlib
import itertools
import signal
import threading

import pytest

from tailrace.common.batch import Batch
from tailrace.common.checkpoints import files
from tailrace.common.checkpoints.metadata import Parcel, parcels_in
from tailrace.common.connectors.kafka.cluster import KafkaTrouble
from tailrace.common.connectors.kafka.records import RowEncoder
from tailrace.common.connectors.kafka.table import KafkaTable
from tailrace.common.connectors.kafka.transactions import Transactions
from tailrace.common.datatypes import INT
from tailrace.common.errors import DataError
from tailrace.common.plan.node import Field
from tailrace.common.plan.tables import TableSpec
from tailrace.common.values import from_python
from tests.support.commands import PATIENCE_S, TAILRACE, ended, eventually, finish, processes, start, start_sql
from tests.support.servers.kafka import Kafka

CSV = {"format": "csv"}


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


def numbers_in(kafka, topic, isolation="read_committed"):
    return sorted(map(int, kafka.values(topic, isolation)))


def run(folder, statements, *options):
    checkpoints = f"SET 'execution.checkpointing.dir' = '{folder / 'checkpoints'}'"
    return ended(start_sql(";\n".join([checkpoints, *statements]), folder, *options))


def wait_for(kafka, topic, last, client):
    eventually(lambda: client.poll() is not None or len(set(numbers_in(kafka, topic))) > last)
    assert client.poll() is None, finish(client)


def stop(client):
    client.send_signal(signal.SIGINT)
    return finish(client)[2]


def has_parcels(folder):
    with contextlib.suppress(DataError, FileNotFoundError):
        return any(parcels_in(vertex.pending) for vertex in files.locate(folder).checkpoint.vertices)


def test_all_processes_die_between_a_checkpoint_and_its_commit_and_fewer_go_on(kafka, tmp_path):
    """The rows come from files, so that the broker can be frozen before there is anything to commit."""
    (tmp_path / "in").mkdir()
    watched = "'connector' = 'filesystem', 'path' = 'in', 'format' = 'csv', 'source.monitor-interval' = '50 ms'"
    statements = [
        f"CREATE TABLE numbers (n INT) WITH ({watched})",
        kafka.table(kafka.create("frozen"), "n INT", CSV),
        "INSERT INTO frozen SELECT DISTINCT n FROM numbers",
    ]

    def add(first):
        (tmp_path / "draft").write_text("".join(f"{n}\n" for n in range(first, first + 100)))
        (tmp_path / "draft").rename(tmp_path / f"in/{first}.csv")

    with run(tmp_path, statements, "-p", "3") as client:
        add(0)
        wait_for(kafka, "frozen", 99, client)
        eventually(lambda: not has_parcels(tmp_path / "checkpoints"))
        with kafka.frozen():
            add(100)
            eventually(lambda: has_parcels(tmp_path / "checkpoints"))
            for process in (
                each for part in ("taskmanager.worker", "jobmanager.server") for each in processes(client, part)
            ):
                process.kill()
            client.kill()
    assert numbers_in(kafka, "frozen") == list(range(100))
    add(200)
    with run(tmp_path, statements, "-p", "2", "--from", "checkpoints") as client:
        wait_for(kafka, "frozen", 299, client)
        stop(client)
    assert numbers_in(kafka, "frozen") == list(range(300))


def test_a_kill_in_mid_commit_a_restart_of_the_broker_and_a_rescale(kafka, tmp_path):
    slowly = {"properties.batch.num.messages": 2}
    statements = [
        "SET 'pipeline.name' = 'copying'",
        kafka.table(kafka.create("originals", 3), "n INT", CSV | {"properties.group.id": "copiers"}),
        kafka.table(kafka.create("copies"), "n INT", CSV | slowly),
        "INSERT INTO copies SELECT * FROM originals",
    ]

    def send(part):
        for partition in range(3):
            kafka.send("originals", map(str, range(900 * part + partition, 900 * part + 900, 3)), partition=partition)

    with run(tmp_path, statements, "-p", "2") as client:
        send(0)
        eventually(lambda: kafka.end("copies", 0))
        processes(client, "taskmanager.worker")[0].kill()
        wait_for(kafka, "copies", 899, client)

        before = kafka.end("copies", 0)
        send(1)
        eventually(lambda: kafka.end("copies", 0) > before + 2)
        kafka.restart()
        send(2)
        assert finish(start([*TAILRACE, "rescale", "copying", "-p", "3"], tmp_path))[0] == 0
        send(3)
        wait_for(kafka, "copies", 3_599, client)
        report = stop(client)
    assert numbers_in(kafka, "copies") == list(range(3_600))
    assert kafka.committed("copiers", "originals") == [1_200] * 3
    assert "Restarting from checkpoint" in report and "The job keeps trying" in report


def test_a_sender_that_was_given_up_for_dead_cannot_repeat_a_parcel(kafka):
    options = {"topic": kafka.create("fenced"), "properties.bootstrap.servers": kafka.address, **CSV}
    table = KafkaTable(TableSpec("fenced", (Field("n", INT),), tuple(options.items())), {}, upsert=False)
    rows = [RowEncoder(table, ()).encode(Batch([from_python([n], INT)], 1)) for n in range(3)]

    def publish(number, batches):
        parcel, publisher = Parcel("job-1-0", number, 0, 1, []), Transactions(table)
        publisher.fence([parcel])
        publisher.publish(parcel, batches)

    def overtaken_halfway():
        yield rows[0]
        eventually(lambda: kafka.end("fenced", 0))
        publish(1, rows[:2])
        yield rows[1]

    with pytest.raises(KafkaTrouble, match=r"newer instance|old epoch"):
        publish(1, overtaken_halfway())
    publish(2, rows[2:])
    publish(1, rows[:2])
    assert (numbers_in(kafka, "fenced"), numbers_in(kafka, "fenced", "read_uncommitted")) == ([0, 1, 2], [0, 0, 1, 2])


def test_an_empty_partition_that_holds_the_windows_open_is_named(kafka, tmp_path):
    kafka.create("lopsided", 2)
    for time_ms in (1_000, 5_000):
        kafka.send("lopsided", ["1"], partition=0, timestamp=time_ms)
    columns = "n INT, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR ts AS ts"
    windows = "TUMBLE(TABLE lopsided, DESCRIPTOR(ts), INTERVAL '1' SECOND)"
    query = f"SELECT COUNT(*) FROM {windows} GROUP BY window_start, window_end"
    with run(tmp_path, [kafka.table("lopsided", columns, CSV), query]) as client:
        watchdog = threading.Timer(PATIENCE_S, client.kill)
        watchdog.start()
        lines = list(itertools.takewhile(lambda line: "idle-timeout" not in line, client.stderr))
        watchdog.cancel()
    assert "partition 1 of topic lopsided" in "".join(lines)
