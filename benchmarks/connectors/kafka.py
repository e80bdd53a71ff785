"""Kafka, Avro files and a socket: against Flink, and against the bare library that a program would call itself.

Run it from the project's folder, after tests/system/install/kafka.sh. Maven fetches Flink's jars.
The bare Kafka client only moves bytes, in two processes: it neither parses nor formats a message.
"""

import functools
import itertools
import json
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import confluent_kafka
import fastavro
import harness

sys.path.append(str(Path(__file__).parents[2]))
from tests.support.servers.kafka import Kafka

JARS = ["org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2", "org.apache.flink:flink-sql-avro:2.3.0"]
PARTITIONS = 4
HALVES = [range(half, PARTITIONS, 2) for half in range(2)]
FLINK_AT_ITS_BEST = {"batch.size": 1_000_000, "linger.ms": 5, "max.poll.records": 10_000}
"""As large as librdkafka's batches are by default."""
CHECKPOINTS = {"execution.checkpointing.interval": "1 h"}
"""Flink commits transactions only if checkpoints are on. Both engines then commit once, at the end."""
BARE_AVRO_ROWS = 200_000
COPY = "INSERT INTO output SELECT * FROM input"
_NAMES = (f"topic-{number}" for number in itertools.count())


def topic_table(name: str, broker: Kafka, topic: str, kind: str, guarantee: str = "at-least-once") -> str:
    properties = {"bootstrap.servers": broker.address, "transaction.timeout.ms": 600_000, **FLINK_AT_ITS_BEST}
    options = {"connector": "kafka", "topic": topic, "format": kind}
    options |= {"scan.startup.mode": "earliest-offset", "scan.bounded.mode": "latest-offset"}
    options |= {"sink.delivery-guarantee": guarantee, "sink.transactional-id-prefix": topic}
    return harness.table(name, options | {f"properties.{key}": value for key, value in properties.items()})


def file_table(name: str, path: Path, kind: str) -> str:
    return harness.table(name, {"connector": "filesystem", "path": path, "format": kind})


def discarding(table: str) -> list[str]:
    return [table, harness.table("output", {"connector": "blackhole"}), COPY]


class Data:
    """The same rows as CSV files, as Avro files, and in a topic for each format."""

    def __init__(self, broker: Kafka, folder: Path, count: int, engine: harness.Engine) -> None:
        self.broker, self.folder, self.count = broker, folder, count
        self.csv, self.avro = harness.write_files(harness.make_rows(count), folder / "csv"), folder / "avro"
        self.source = file_table("input", self.csv, "csv")
        engine.seconds([self.source, file_table("output", self.avro, "avro"), COPY])
        self.topics = {kind: broker.create(next(_NAMES), PARTITIONS) for kind in ("json", "avro")}
        for kind, topic in self.topics.items():
            engine.seconds([self.source, topic_table("output", broker, topic, kind), COPY])

    def reading_topic(self, kind: str) -> list[str]:
        return discarding(topic_table("input", self.broker, self.topics[kind], kind))

    def writing_topic(self, kind: str, guarantee: str) -> list[str]:
        topic = self.broker.create(next(_NAMES), PARTITIONS)
        return [self.source, topic_table("output", self.broker, topic, kind, guarantee), COPY]

    def reading_files(self) -> list[str]:
        return discarding(file_table("input", self.avro, "avro"))

    def writing_files(self) -> list[str]:
        return [self.source, file_table("output", self.folder / next(_NAMES), "avro"), COPY]

    def consume(self, kind: str) -> list[Callable[[], float]]:
        topic = self.topics[kind]
        counts = [sum(self.broker.end(topic, partition) for partition in half) for half in HALVES]
        return [
            functools.partial(consume, self.broker.address, topic, *each) for each in zip(HALVES, counts, strict=True)
        ]

    def produce(self, kind: str) -> list[Callable[[], float]]:
        topic, sample = self.broker.create(next(_NAMES), PARTITIONS), self.topics[kind]
        return [functools.partial(produce, self.broker.address, sample, topic, self.count // 2)] * 2

    def fastavro(self, writes: bool) -> list[Callable[[], float]]:
        return [functools.partial(use_fastavro, min(self.avro.glob("part-*")), writes, self.count // 2)] * 2


def consumer_of(address: str, topic: str, partitions: Sequence[int]) -> confluent_kafka.Consumer:
    consumer = confluent_kafka.Consumer(
        {"bootstrap.servers": address, "group.id": "bare", "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
    )
    consumer.assign([confluent_kafka.TopicPartition(topic, partition, 0) for partition in partitions])
    return consumer


def consume(address: str, topic: str, partitions: Sequence[int], count: int) -> float:
    start, consumer = time.perf_counter(), consumer_of(address, topic, partitions)
    while count:
        count -= len([message.value() for message in consumer.consume(min(count, 1_000)) if not message.error()])
    return time.perf_counter() - start


def produce(address: str, sample: str, topic: str, count: int) -> float:
    value = consumer_of(address, sample, range(PARTITIONS)).poll().value()
    start, producer = time.perf_counter(), confluent_kafka.Producer({"bootstrap.servers": address})
    for sent in range(0, count, 10_000):
        for _ in range(min(count - sent, 10_000)):
            producer.produce(topic, value)
        while len(producer) > 50_000:
            producer.poll(0.1)
    producer.flush()
    return time.perf_counter() - start


def use_fastavro(path: Path, writes: bool, count: int) -> float:
    """It is timed on a sample, and scaled up to `count` records."""
    with path.open("rb") as file, tempfile.TemporaryFile() as output:
        start, reader = time.perf_counter(), fastavro.reader(file)
        records = list(itertools.islice(reader, BARE_AVRO_ROWS))
        if writes:
            start = time.perf_counter()
            fastavro.writer(output, json.loads(reader.metadata["avro.schema"]), records, "snappy")
        return (time.perf_counter() - start) * count / len(records)


def socket_result(data: Data, engine: harness.Engine) -> harness.Result:
    """Flink ships no socket connector for tables."""

    def serve(server: socket.socket) -> None:
        for _ in range(3):
            with server.accept()[0] as connection:
                for path in data.csv.iterdir():
                    with path.open("rb") as file:
                        connection.sendfile(file)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, args=[server], daemon=True).start()
        host, port = server.getsockname()
        lines = harness.table(
            "input", {"connector": "socket", "hostname": host, "port": port, "format": "raw"}, "s STRING"
        )
        statements = [lines, harness.table("output", {"connector": "blackhole"}, "s STRING"), COPY]
        seconds, start = engine.seconds(statements, statements), time.perf_counter()
        with socket.create_connection((host, port)) as connection, connection.makefile() as text:
            assert sum(1 for _ in text) == data.count
    return harness.Result("socket, reading lines", data.count, seconds, time.perf_counter() - start, "Python's socket")


def measure(large: Data, small: Data, ours: harness.Engine, flink: harness.Engine | None) -> Iterator[harness.Result]:
    cases = [
        ("Kafka, reading JSON", Data.reading_topic, ["json"], Data.consume, "json"),
        ("Kafka, reading Avro", Data.reading_topic, ["avro"], Data.consume, "avro"),
        ("Kafka, writing JSON at least once", Data.writing_topic, ["json", "at-least-once"], Data.produce, "json"),
        ("Kafka, writing JSON exactly once", Data.writing_topic, ["json", "exactly-once"], Data.produce, "json"),
        ("Kafka, writing Avro exactly once", Data.writing_topic, ["avro", "exactly-once"], Data.produce, "avro"),
        ("Avro files, reading", Data.reading_files, [], Data.fastavro, False),
        ("Avro files, writing", Data.writing_files, [], Data.fastavro, True),
    ]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for name, statements, details, bare, bare_detail in cases:
            settings = CHECKPOINTS if "exactly-once" in details else {}
            seconds, *rival = (
                engine.seconds(statements(large, *details), statements(small, *details), settings)
                for engine in filter(None, [ours, flink])
            )
            if rival:
                yield harness.Result(name, large.count, seconds, *rival)
            bare_seconds = max(each.result() for each in list(map(pool.submit, bare(large, bare_detail))))
            library = "fastavro" if bare is Data.fastavro else "bare client"
            yield harness.Result(name, large.count, seconds, bare_seconds, library)
    yield socket_result(large, ours)


def main() -> None:
    args = harness.parser(__doc__, rows=3_000_000).parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Kafka(Path(folder, "broker")) as broker,
        harness.tailrace() as ours,
        harness.flink(args.flink_python, harness.jars(JARS) if args.flink_python else ()) as flink,
    ):
        large, small = (Data(broker, Path(folder, f"{share}"), args.rows // share, ours) for share in (1, 10))
        harness.print_table(measure(large, small, ours, flink))


if __name__ == "__main__":
    main()
