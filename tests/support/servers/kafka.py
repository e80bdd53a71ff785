"""A real Kafka broker on loopback, which can be killed and started again with the same ports and data."""

import contextlib
import signal
import socket
import subprocess
import uuid

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from tests.support.commands import PATIENCE_S, eventually
from tests.support.tools import TOOLS, free_port

USER, PASSWORD = "ada", 'open "sesame"; 42'
_JAVA = ["java", "-Xmx400m", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
_SETTINGS = """
process.roles=broker,controller
node.id=1
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=3000
log.cleaner.dedupe.buffer.size=4000000
log.index.size.max.bytes=1000000
log.retention.ms=-1
num.io.threads=2
num.network.threads=1
"""


class Kafka:
    """With `secure`, it also listens on `sasl_address` (PLAIN) and `tls_address` (which asks for `certificate`)."""

    def __init__(self, folder, secure=False):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._process = folder, None
        self.address, self.sasl_address, self.tls_address, controller = (f"127.0.0.1:{free_port()}" for _ in range(4))
        self.certificate, self.key = folder / "certificate.pem", folder / "key.pem"
        listeners = {"PLAINTEXT": self.address, "CONTROLLER": controller}
        listeners |= {"SASL_PLAINTEXT": self.sasl_address, "SSL": self.tls_address} if secure else {}
        (folder / "server.properties").write_text(
            f"{_SETTINGS}log.dirs={folder / 'data'}\ncontroller.quorum.voters=1@{controller}\n"
            f"listeners={','.join(f'{name}://{address}' for name, address in listeners.items())}\n"
            f"listener.security.protocol.map={','.join(f'{name}:{name}' for name in listeners if name != 'CONTROLLER')}"
            f",CONTROLLER:PLAINTEXT\n{self._security() if secure else ''}"
        )
        self._client = {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 500}

    def __enter__(self):
        storage = ["kafka.tools.StorageTool", "format", "-t", uuid.uuid4().hex[:21] + "A", "-c"]
        assert self._java("-XX:TieredStopAtLevel=1", *storage).wait() == 0, self._log()
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *error):
        self.stop()

    def start(self):
        self._process = self._java("kafka.Kafka")
        eventually(self._listens)
        self._admin = AdminClient(self._client)
        eventually(lambda: self._admin.list_topics(timeout=PATIENCE_S).brokers)

    def stop(self):
        """As a crash does."""
        self._admin = None
        if self._process:
            self._process.kill()
            self._process.wait()

    def restart(self):
        self.stop()
        self.start()

    @contextlib.contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def table(self, name, columns, options):
        """The statement that declares a table. By default it is the topic of its name, in JSON, from the start."""
        upsert = options.get("connector") == "upsert-kafka"
        formats = {"key.format": "json", "value.format": "json"} if upsert else {"format": "json"}
        start = {} if upsert else {"scan.startup.mode": "earliest-offset"}
        every = {"connector": "kafka", "topic": name, "properties.bootstrap.servers": self.address}
        every |= formats | start | options
        pairs = ", ".join(f"'{key}' = '{value}'" for key, value in every.items() if value is not None)
        return f"CREATE TABLE {name} ({columns}) WITH ({pairs})"

    def create(self, topic, partitions=1, **config):
        self._admin.create_topics([NewTopic(topic, partitions, config=config)])[topic].result()
        eventually(lambda: len(self._partitions(topic)) == partitions)
        return topic

    def grow(self, topic, partitions):
        self._admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        eventually(lambda: len(self._partitions(topic)) == partitions)

    def delete(self, topic):
        self._admin.delete_topics([topic])[topic].result()

    def delete_before(self, topic, partition, offset):
        for deletion in self._admin.delete_records([TopicPartition(topic, partition, offset)]).values():
            deletion.result()

    def producer(self, **settings):
        return Producer(self._client | {"enable.idempotence": True} | settings)

    def send(self, topic, values, **fields):
        """`fields` are those of `Producer.produce`, such as key and partition."""
        producer, errors = self.producer(), []
        for value in values:
            while len(producer) > 50_000:
                producer.poll(0.01)
            producer.produce(topic, value, on_delivery=lambda error, _: error and errors.append(error), **fields)
        assert (producer.flush(PATIENCE_S), errors) == (0, [])

    def values(self, topic, isolation="read_committed"):
        return [message.value() for message in self.messages(topic, isolation)]

    def messages(self, topic, isolation="read_committed"):
        """All that there is now, in the order of each partition."""
        reading = {"isolation.level": isolation, "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        consumer, found = Consumer(self._client | {"group.id": "test"} | reading), []
        try:
            unread = set(self._partitions(topic))
            consumer.assign([TopicPartition(topic, partition, -2) for partition in unread])
            while unread:
                message = consumer.poll(PATIENCE_S)
                assert message is not None, "The broker does not answer."
                if message.error() is None:
                    found.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
        finally:
            consumer.close()
        return sorted(found, key=lambda message: (message.partition(), message.offset()))

    def end(self, topic, partition):
        """It counts the messages of open transactions too."""
        (answer,) = self._admin.list_offsets({TopicPartition(topic, partition): OffsetSpec.latest()}).values()
        return answer.result().offset

    def committed(self, group, topic):
        consumer = Consumer(self._client | {"group.id": group})
        try:
            asked = [TopicPartition(topic, partition) for partition in self._partitions(topic)]
            return [each.offset for each in consumer.committed(asked, PATIENCE_S)]
        finally:
            consumer.close()

    def _partitions(self, topic):
        try:
            found = self._admin.list_topics(timeout=PATIENCE_S).topics.get(topic)
        except KafkaException:
            return []
        return sorted(found.partitions) if found else []

    def _java(self, *arguments):
        command = [*_JAVA, "-cp", f"{TOOLS}/kafka/libs/*", *arguments, self._folder / "server.properties"]
        with (self._folder / "log").open("a") as log:
            return subprocess.Popen(command, stdout=log, stderr=log, stdin=subprocess.DEVNULL)

    def _listens(self):
        assert self._process.poll() is None, self._log()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(self.address.partition(":")[2]))) == 0

    def _log(self):
        return (self._folder / "log").read_text()

    def _security(self):
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
        files = ["-keyout", self.key, "-out", self.certificate]
        subprocess.run(["openssl", *request.split(), *files], check=True, capture_output=True)
        (self._folder / "keystore.pem").write_text(self.key.read_text() + self.certificate.read_text())
        password = PASSWORD.replace('"', r"\\\"")
        return (
            f"ssl.keystore.type=PEM\nssl.keystore.location={self._folder / 'keystore.pem'}\nssl.client.auth=required\n"
            f"ssl.truststore.type=PEM\nssl.truststore.location={self.certificate}\nsasl.enabled.mechanisms=PLAIN\n"
            "listener.name.sasl_plaintext.plain.sasl.jaas.config="
            f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{password}";\n'
        )
