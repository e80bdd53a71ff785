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
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import NoReturn

import msgspec
import polars as pl
import zmq
from msgspec.structs import replace

from tailrace.common import messages, nesting, processes
from tailrace.common.addresses import endpoint
from tailrace.common.background import Background
from tailrace.common.batch import END_OF_TIME
from tailrace.common.config import WORKER_MEMORY
from tailrace.common.errors import DataError, JobError, SqlError, TailraceError
from tailrace.common.messages import Message
from tailrace.common.network import SECRET_VARIABLE, Network, bound_address, receive, send
from tailrace.common.user_code import attachments, shipping
from tailrace.taskmanager import warm_up
from tailrace.taskmanager.attempt import Attempt
from tailrace.taskmanager.exchange.port import CHECK_EVERY_MS, DataPort
from tailrace.taskmanager.setup import Lease, Setup

_CLEAN_UP_S = 1.0


class Worker:
    def __init__(self, name: str, setup: Setup, network: Network) -> None:
        self._setup = setup
        self._lease = Lease(setup.folder) if setup.shared else None
        self._data = DataPort(network, setup.bind or f"ipc://{setup.socket_of(name)}", name)
        self._control = network.dial(setup.job_manager, zmq.DEALER)
        self._helper: Background[list[Message]] = Background("helper")
        self._identity = ("", 0, 0)
        self._attempt: Attempt | None = None
        self._files = setup.files_of(name)
        self._failed = self._spent = self._stopping = False
        self.report(
            messages.WorkerReady(name, self._data.labelled(_advertised(bound_address(self._data.socket), setup)))
        )

    def run(self) -> None:
        control, poller = self._control.socket, zmq.Poller()
        for source in (control, self._data.socket, self._helper.bell):
            poller.register(source, zmq.POLLIN)
        wake_at_ms, check_at = END_OF_TIME, 0.0
        while not self._stopping:
            ready = dict(poller.poll(min(max(wake_at_ms - self.now_ms(), 0), CHECK_EVERY_MS)))
            if self._lease and time.monotonic() >= check_at:
                check_at = time.monotonic() + CHECK_EVERY_MS / 1000
                if self._control.is_broken():
                    _abandon("The connection to the job manager was lost.")
            if self._attempt:
                self._insist_on_lease()
            if self._helper.bell in ready:
                self._pass_on_helper_reports()
            while control in ready and control.poll(0):
                with self._guarded():
                    self._obey(messages.decode(receive(control)))
            wake_at_ms = END_OF_TIME
            with self._guarded():
                if self._data.socket in ready:
                    self._data.receive(drop=self._failed or not self._attempt)
                if self._attempt and not self._failed:
                    self._data.check()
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
        with suppress(zmq.Again):  # The loop will find the connection broken.
            send(self._control.socket, messages.encode(message))

    def report_later(self, work: Callable[[], Message], *on_failure: Message) -> None:
        def outcome(identity: tuple[str, int, int]) -> list[Message]:
            self._insist_on_lease()
            try:
                return [work()]
            except _FAULTS as error:
                return [_failure(identity, error), *on_failure]

        self._helper.submit(outcome, self._identity)

    def fenced(self) -> AbstractContextManager[None]:
        return self._lease.enforced() if self._lease else nullcontext()

    def _insist_on_lease(self) -> None:
        """A worker that was given up must not go on, nor act on old orders."""
        if self._lease and not self._lease.is_valid():
            _abandon("The task manager's lease has run out.")

    def _obey(self, message: Message) -> None:
        if isinstance(message, messages.Deploy):
            self._insist_on_lease()
            self._deploy(message)
        elif isinstance(message, messages.Release):
            self._data.close()
            attempt, self._attempt = self._attempt, None
            without_metrics = messages.Released(*self._identity, [])
            self.report_later(lambda: attempt.release(message.sweep) if attempt else without_metrics, without_metrics)
        elif self._attempt and not self._failed:
            self._attempt.handle(message)

    def _deploy(self, order: messages.Deploy) -> None:
        self._identity, self._failed = (order.job, order.attempt, order.subtask), False
        if self._setup.slot_bytes:
            order.graph.config.setdefault(WORKER_MEMORY.name, str(self._setup.slot_bytes))
        if order.files:
            self._spent, shipping.HOST.folder = True, str(self._files)
            attachments.unpack(order.files, self._files, order.graph.config)
            sys.path.append(str(self._files))
        self._attempt = Attempt(order, self._data.open(*self._identity, order.addresses), self)
        self.report(self._attempt.prepare())
        if order.subtask == order.graph.parallelism - 1:  # The least likely to have a split to read.
            warm_up.begin(lambda text: self.report(messages.Remark(*self._identity, text)))

    def _pass_on_helper_reports(self) -> None:
        for message in itertools.chain.from_iterable(self._helper.finished()):
            if not isinstance(message, messages.Released):
                self.report(message)
                continue
            # Users' code can leave anything behind: modules, threads, patches, memory, and other users' data.
            spent = self._spent or (self._setup.shared and (shipping.HOST.has_run_code or self._failed))
            self.report(replace(message, spent=spent))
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
        "final" if type(error) in (DataError, SqlError) else "outage" if type(error) is JobError else "error"
    )
    explained = isinstance(error, TailraceError | OSError)
    return messages.Failed(
        *identity, str(error) if explained else "".join(traceback.format_exception(error)).rstrip(), fault
    )


def _advertised(address: str, setup: Setup) -> str:
    return (
        endpoint(setup.advertised_host, int(address.rpartition(":")[2]) + setup.port_shift) if setup.bind else address
    )


def _abandon(cause: str) -> NoReturn:
    print(cause, file=sys.stderr, flush=True)
    os._exit(1)


def _collect_garbage() -> None:
    """Free a job's state, and exempt what is left from later collections, each of which would pause for 50 ms."""
    gc.collect()
    gc.freeze()


def main() -> None:
    nesting.make_room()
    gc.freeze()
    name, setup = sys.argv[1], msgspec.json.decode(sys.argv[2], type=Setup)
    if not os.path.isdir(setup.folder):
        return  # The cluster has ended while this process was starting.
    try:
        worker = Worker(name, setup, Network(os.environ.pop(SECRET_VARIABLE)))
    except TailraceError as error:
        _abandon(str(error))
    processes.when_parent_ends(worker.stop)
    worker.run()
    os._exit(0)


if __name__ == "__main__":
    main()
