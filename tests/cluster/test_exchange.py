import msgspec
import polars as pl
import pytest

from tailrace.common.batch import Batch
from tailrace.common.errors import JobError
from tailrace.common.network import Network, bound_address
from tailrace.taskmanager.elements import Watermark
from tailrace.taskmanager.exchange.port import DataPort
from tailrace.taskmanager.exchange.wire import Header, Link, decode_header
from tests.support.commands import eventually
from tests.support.nuisances import Relay
from tests.support.tools import free_port

EDGE = (1, 0)


class Wire:
    """Stands in for a socket, so that a test can lose a frame."""

    def __init__(self):
        self.frames = []

    def send_multipart(self, frames, flags, copy):
        self.frames.append(frames)

    def deliver_to(self, link):
        while self.frames:
            header, body = self.frames.pop(0)
            link.receive(decode_header(header), memoryview(body))
        link.admit()


def linked(credit):
    there, back = Wire(), Wire()
    sender, receiver = Link(there, "job", 0, 0), Link(back, "job", 0, 1)
    return there, back, sender, receiver, sender.outbox(EDGE, credit), receiver.inbox(EDGE, credit, lambda: None)


def test_credit_comes_back_only_when_the_receiver_takes_a_batch():
    there, back, sender, receiver, outbox, inbox = linked(credit=1000)
    outbox.send(Batch([pl.Series(range(1000))], 1000))
    outbox.send(Watermark(7))
    there.deliver_to(receiver)
    back.deliver_to(sender)
    assert outbox.credit < 0
    assert inbox.take().columns[0].to_list() == list(range(1000))
    assert inbox.take() == Watermark(7)
    back.deliver_to(sender)
    assert outbox.credit == 1000


def test_a_lost_frame_fails_the_attempt():
    there, _, _, receiver, outbox, _ = linked(credit=1000)
    outbox.send(Watermark(1))
    outbox.send(Watermark(2))
    del there.frames[0]
    with pytest.raises(JobError, match="lost"):
        there.deliver_to(receiver)


def test_a_few_rows_do_not_ship_the_batch_that_they_were_cut_from():
    texts = pl.Series([f"{n:0100}" for n in range(20_000)])
    whole = Batch([texts, texts.to_frame("f0").to_struct()], len(texts))
    body = whole.slice(5, 10).to_ipc()
    assert len(body) < 5000
    assert Batch.from_ipc(body).columns[1].to_list() == whole.columns[1][5:15].to_list()


@pytest.fixture
def ports(monkeypatch):
    """Those of two workers, over TCP."""
    monkeypatch.setattr("tailrace.taskmanager.exchange.port.CHECK_EVERY_MS", 0)
    both = [DataPort(Network("secret"), "tcp://127.0.0.1:0", name) for name in ("one", "two")]
    yield both
    for port in both:
        port.close()
        port.socket.close()


def channel(ports, way=None):
    addresses = [bound_address(ports[0].socket), way or bound_address(ports[1].socket)]
    addresses = [port.labelled(address) for port, address in zip(ports, addresses, strict=True)]
    sender, receiver = (port.open("job", 1, subtask, addresses)[1 - subtask] for subtask, port in enumerate(ports))
    inbox = receiver.inbox(EDGE, 1000, lambda: None)

    def take():
        eventually(lambda: ports[1].receive() or receiver.admit() or len(inbox))
        return inbox.take()

    return sender.outbox(EDGE, 1000), take


def test_a_row_larger_than_a_frame_gets_through(ports):
    outbox, take = channel(ports)
    texts = ["long " * 1_000_000, "short"]
    outbox.send(Batch([pl.Series(texts)], 2))
    assert take().columns[0].to_list() == texts


def test_nonsense_from_a_peer_that_has_the_secret_is_dropped(ports):
    outbox, take = channel(ports)
    strays = [("other", 1, 0), ("job", 0, 0), ("job", 1, 7), ("job", 1, 1)]
    nonsense = [[b""], [b"\xc1", b"x"], [b"a", b"b", b"c"], [b"\x96\xa1\xff"], [b"\x97" + b"\x91" * 100_000]]
    nonsense += [[msgspec.msgpack.encode(Header(*stray, 0, EDGE, Watermark(9))), b""] for stray in strays]
    for frames in nonsense:
        ports[0]._lines[0].socket.send_multipart(frames)
    outbox.send(Watermark(1))
    assert take() == Watermark(1)


@pytest.mark.parametrize("fault", ["hang up", "swallow"])
def test_a_line_that_is_cut_fails_the_attempt_though_nothing_more_is_sent(ports, monkeypatch, fault):
    monkeypatch.setattr("tailrace.common.network.SILENCE_S", 1 if fault == "swallow" else 15)
    with Relay(bound_address(ports[1].socket)) as relay:
        outbox, take = channel(ports, relay.address)
        outbox.send(Watermark(1))
        assert take() == Watermark(1)
        ports[0].check()
        relay.swallows = True
        if fault == "hang up":
            relay.hang_up()
        with pytest.raises(JobError, match=r"connection to the worker at 127.0.0.1:\d+ was lost"):
            eventually(ports[0].check)


@pytest.mark.parametrize("there", ["nobody", "another worker"])
def test_a_wrong_address_fails_the_attempt(ports, there):
    channel(ports, f"tcp://127.0.0.1:{free_port()}" if there == "nobody" else bound_address(ports[0].socket))
    with pytest.raises(JobError, match="never made"):
        eventually(ports[0].check)


def test_jobs_run_side_by_side_while_one_is_held_back_by_its_reader(env):
    env.execute_sql("""
        CREATE TABLE numbers (n BIGINT, s STRING) WITH (
          'connector' = 'datagen', 'rows-per-second' = '1000000000', 'number-of-rows' = '50000000')""")
    stalled = env.execute_sql("SELECT * FROM numbers")
    stalled.wait()
    assert [list(row) for row in env.execute_sql("SELECT 1").collect()] == [[1]]
    stalled.collect().close()
    assert stalled._outcome.job.ended.summary.rows_in < 2_000_000


def test_a_large_shuffle_with_frequent_barriers_loses_and_repeats_nothing(env):
    env.get_config().set("parallelism.default", "3").set("execution.checkpointing.interval", "5 ms")
    env.execute_sql("""
        CREATE TABLE numbers (n BIGINT, ts AS TO_TIMESTAMP_LTZ(n, 3), WATERMARK FOR ts AS ts) WITH (
          'connector' = 'datagen', 'rows-per-second' = '1000000000',
          'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '999999')""")
    query = """
        SELECT COUNT(*), SUM(total) FROM (
          SELECT window_start, window_end, SUM(n) AS total
          FROM TUMBLE(TABLE numbers, DESCRIPTOR(ts), INTERVAL '100' SECOND)
          GROUP BY window_start, window_end, MOD(n, 1000))
        GROUP BY window_start, window_end"""
    expected = [[1000, sum(range(start, start + 100_000))] for start in range(0, 10**6, 100_000)]
    assert [list(row) for row in env.execute_sql(query).collect()] == expected
