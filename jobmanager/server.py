"""The job manager process: a socket and a clock."""

from __future__ import annotations

import logging
import os
import sys
import time

import msgspec
import zmq

from tailrace.common import messages, nesting, network, processes
from tailrace.common.errors import TailraceError
from tailrace.common.network import SECRET_VARIABLE, Network, Socket
from tailrace.jobmanager.admission import rejection
from tailrace.jobmanager.chores import Chores
from tailrace.jobmanager.dispatch import Dispatcher
from tailrace.jobmanager.keeper import Standing
from tailrace.jobmanager.scheduler.orders import Send
from tailrace.jobmanager.web import Dashboard

_LONGEST_SLEEP_MS = 60_000
_MOST_MESSAGES_IN_A_ROUND = 4096
_CLOCK_START_NS = time.time_ns() - time.monotonic_ns()
_log = logging.getLogger("tailrace.jobmanager")


class Server:
    def __init__(self, socket: Socket, dashboard: Dashboard, standing: Standing | None = None) -> None:
        nesting.make_room()
        socket.router_mandatory = True  # So that sending to one who has gone fails.
        self._socket, self._dashboard = socket, dashboard
        self._chores = Chores()
        self._dispatcher = Dispatcher(self._send, _now_ms, self._chores, standing)

    def run(self) -> None:
        dispatcher, poller = self._dispatcher, zmq.Poller()
        poller.register(self._socket, zmq.POLLIN)
        poller.register(self._chores.bell, zmq.POLLIN)
        due_at_ms = 0
        while True:
            ready = dict(poller.poll(min(max(due_at_ms - _now_ms(), 0), _LONGEST_SLEEP_MS)))
            if self._socket in ready:
                self._receive()
            for sequel in self._chores.finished() if self._chores.bell in ready else ():
                dispatcher.carry_out(sequel())
            if (due_at_ms := dispatcher.due_at_ms()) <= _now_ms():
                dispatcher.keeper.confirm_ownership()
                dispatcher.tick()
                due_at_ms = dispatcher.due_at_ms()

    def _receive(self) -> None:
        """All that waits is read before time-outs are looked at, so that our own delay is not held against others."""
        for _ in range(_MOST_MESSAGES_IN_A_ROUND):
            if not int(self._socket.getsockopt(zmq.EVENTS)) & int(zmq.POLLIN):
                return
            sender, body = network.receive_headed(self._socket)
            try:
                message = messages.decode(body)
            except (msgspec.DecodeError, ValueError, RecursionError) as error:
                _log.debug("A message could not be read: %s", error)
            else:
                self._hand_on(sender, message)

    def _hand_on(self, sender: bytes, message: messages.Message) -> None:
        if not isinstance(message, messages.OpenDashboard):
            self._dispatcher.receive(sender, message)
            return
        try:
            self._send(Send(sender, self._dashboard.open(message.config)))
        except (TailraceError, OSError) as error:
            self._send(Send(sender, rejection(error)))

    def _send(self, order: Send) -> bool:
        try:
            network.send(self._socket, messages.encode(order.message), order.to)
        except zmq.ZMQError as error:
            if error.errno not in (zmq.EHOSTUNREACH, zmq.EAGAIN):
                raise
            return False
        return True


def _now_ms() -> int:
    """Since 1970, but it never jumps."""
    return (_CLOCK_START_NS + time.monotonic_ns()) // 1_000_000


def main() -> None:
    """For an embedded cluster."""
    processes.when_parent_ends(lambda: os._exit(0))
    address, secret = sys.argv[1], os.environ[SECRET_VARIABLE]
    Server(Network(secret).listen(zmq.ROUTER, address), Dashboard(address, secret)).run()


if __name__ == "__main__":
    main()
