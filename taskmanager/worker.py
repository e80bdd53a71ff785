"""A worker process: one slot, whose one thread runs a parallel slice of one job at a time.

This is the shell around `Attempt`: sockets, the clock and the helper thread. It never blocks while there is work.
"""

from __future__ import annotations

import gc
import itertools
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import polars as pl
import zmq

from tailrace.common import messages, nesting, processes
from tailrace.common.background import Background
from tailrace.common.batch import END_OF_TIME
from tailrace.common.errors import DataError, JobError, SqlError, TailraceError
from tailrace.common.messages import Message
from tailrace.common.network import SECRET_VARIABLE, Network, Socket
from tailrace.taskmanager.attempt import Attempt
from tailrace.taskmanager.exchange.wire import Link, decode_header

_LONGEST_SLEEP_MS = 60_000
_CLEAN_UP_S = 1.0


class Worker:
    def __init__(self, name: str, job_manager: str, address: str, network: Network) -> None:
        self._network = network
        self._data = network.listen(zmq.PULL, address)
        self._control = network.connect(zmq.DEALER, job_manager)
        self._helper: Background[list[Message]] = Background("helper")
        self._identity = ("", 0, 0)
        self._attempt: Attempt | None = None
        self._links: dict[int, Link] = {}
        self._failed = False
        self._stopping = False
        self.report(messages.WorkerReady(name, address))

    def run(self) -> None:
        poller = zmq.Poller()
        for source in (self._control, self._data, self._helper.bell):
            poller.register(source, zmq.POLLIN)
        wake_at_ms = END_OF_TIME
        while not self._stopping:
            ready = dict(poller.poll(min(max(wake_at_ms - self.now_ms(), 0), _LONGEST_SLEEP_MS)))
            if self._helper.bell in ready:
                self._pass_on_helper_reports()
            for (frame,) in _waiting(self._control) if self._control in ready else ():
                with self._guarded():
                    self._obey(messages.decode(frame.bytes))
            wake_at_ms = END_OF_TIME
            with self._guarded():
                if self._data in ready:
                    self._receive_frames()
                if self._attempt and not self._failed:
                    wake_at_ms = self._attempt.run_round()
        if attempt := self._attempt:
            # Nobody is left to say which checkpoint completed, so all that was prepared stays.
            self._helper.submit(lambda: [attempt.release(None)]).exception()

    def stop(self) -> None:
        """Called from another thread. It ends the process even if the worker's own thread is stuck."""
        self._stopping = True
        self._helper.ring()
        time.sleep(_CLEAN_UP_S)
        os._exit(1)

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def wake(self) -> None:
        self._helper.ring()

    def report(self, message: Message) -> None:
        self._control.send(messages.encode(message))

    def report_later(self, work: Callable[[], Message], *on_failure: Message) -> None:
        def outcome(identity: tuple[str, int, int]) -> list[Message]:
            try:
                return [work()]
            except _FAULTS as error:
                return [_failure(identity, error), *on_failure]

        self._helper.submit(outcome, self._identity)

    def _obey(self, message: Message) -> None:
        if isinstance(message, messages.Deploy):
            self._identity, self._failed = (message.job, message.attempt, message.subtask), False
            for peer, address in enumerate(message.addresses):
                if peer != message.subtask:
                    self._links[peer] = Link(self._network.connect(zmq.PUSH, address, reconnect=False), *self._identity)
            self._attempt = Attempt(message, self._links, self)
            self.report(self._attempt.prepare())
        elif isinstance(message, messages.Release):
            for link in self._links.values():
                link.close()
            attempt, self._attempt, self._links = self._attempt, None, {}
            without_metrics = messages.Released(*self._identity, [])
            self.report_later(lambda: attempt.release(message.sweep) if attempt else without_metrics, without_metrics)
        elif self._attempt and not self._failed:
            self._attempt.handle(message)

    def _receive_frames(self) -> None:
        for header_frame, body in _waiting(self._data):
            header = decode_header(header_frame.buffer)
            if self._attempt and not self._failed and (header.job, header.attempt) == self._identity[:2]:
                self._links[header.sender].receive(header, body.buffer)

    def _pass_on_helper_reports(self) -> None:
        for message in itertools.chain.from_iterable(self._helper.finished()):
            self.report(message)
            if isinstance(message, messages.Released):
                _collect_garbage()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except _FAULTS as error:
            self._failed = True
            self.report(_failure(self._identity, error))


_FAULTS = (Exception, pl.exceptions.PanicException)


def _failure(identity: tuple[str, int, int], error: BaseException) -> messages.Failed:
    fault: messages.Fault = (
        "final" if type(error) in (DataError, SqlError) else "crash" if type(error) is JobError else "error"
    )
    explained = isinstance(error, TailraceError | OSError)
    return messages.Failed(
        *identity, str(error) if explained else "".join(traceback.format_exception(error)).rstrip(), fault
    )


def _waiting(socket: Socket) -> Iterator[list[zmq.Frame]]:
    while socket.poll(0):
        yield socket.recv_multipart(copy=False)


def _collect_garbage() -> None:
    """Free a job's state, and exempt what is left from later collections, each of which would pause for 50 ms."""
    gc.collect()
    gc.freeze()


def main() -> None:
    nesting.make_room()
    gc.freeze()
    name, job_manager, address = sys.argv[1:]
    if not os.path.isdir(os.path.dirname(address.removeprefix("ipc://"))):
        return  # The cluster has ended while this process was starting.
    worker = Worker(name, job_manager, address, Network(os.environ.pop(SECRET_VARIABLE)))
    processes.when_parent_ends(worker.stop)
    worker.run()
    os._exit(0)


if __name__ == "__main__":
    main()
