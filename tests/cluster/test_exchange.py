import polars as pl
import pytest
import zmq

from tailrace.common.batch import Batch
from tailrace.common.errors import JobError
from tailrace.common.network import Network
from tailrace.taskmanager.elements import Watermark
from tailrace.taskmanager.exchange.wire import Link, decode_header

EDGE = (1, 0)


class Wire:
    """Stands in for a socket, so that a test can lose a frame."""

    maxmsgsize = 1 << 20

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


def test_a_socket_hears_only_those_who_know_the_secret(tmp_path_factory):
    address = f"ipc://{tmp_path_factory.mktemp('s')}/s"
    listener = Network("secret").listen(zmq.PULL, address)
    with zmq.Context() as context, context.socket(zmq.PUSH) as anonymous:
        anonymous.linger = 0
        anonymous.connect(address)
        anonymous.send(b"none")
        senders = [Network(secret).connect(zmq.PUSH, address) for secret in ("guess", "secret")]
        for sender, word in zip(senders, (b"wrong", b"right"), strict=True):
            sender.send(word)
        assert listener.recv() == b"right"
        assert not listener.poll(200)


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
