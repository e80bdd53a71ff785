"""A client's connections to a job manager."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple, TypeVar

import zmq

from tailrace.common import messages, network
from tailrace.common.addresses import shown
from tailrace.common.errors import JobError, SqlError
from tailrace.common.network import Line, Network, Socket, Unreachable

_CHECK_EVERY_MS = 100
_ANSWER_TIMEOUT_S = 20.0
_Answer = TypeVar("_Answer", bound=messages.Message)


class Conversation(NamedTuple):
    """One connection, for one thread. Nothing on it is lost unless it is over."""

    socket: Socket
    is_over: Callable[[], bool]

    def send(self, message: messages.Message) -> None:
        with suppress(zmq.Again):  # `receive` tells.
            network.send(self.socket, messages.encode(message))

    def receive(self, timeout_s: float = math.inf) -> messages.Message | None:
        """None if it is over, or the time runs out first."""
        deadline = time.monotonic() + timeout_s
        while not self.socket.poll(_CHECK_EVERY_MS):
            if self.is_over() or time.monotonic() > deadline:
                return None
        return messages.decode(network.receive(self.socket))


class Cluster:
    """One that stands by itself. Any thread may use it."""

    is_standing = True

    def __init__(self, address: str, secret: str) -> None:
        self.address = address
        self.secret = secret
        self._network = Network(secret)
        self._requests: Line | None = None
        self._sending = threading.Lock()

    def check(self) -> None:
        """Raises Unreachable, or Refused for another secret or version."""
        self._network.check(self.address)

    @contextmanager
    def talk(self, with_sends: bool = False) -> Iterator[Conversation]:
        """`with_sends`, it is also over when something that was given to `send` may have been lost."""
        with self._sending:
            sends = self._line_for_sends() if with_sends else None

        def is_over() -> bool:
            with self._sending:
                return line.is_broken() or (with_sends and self._line_for_sends() is not sends)

        with closing(self._network.dial(self.address, zmq.DEALER)) as line:
            yield Conversation(line.socket, is_over)

    def send(self, message: messages.Message) -> None:
        """Send a message that needs no answer."""
        with self._sending, suppress(zmq.Again):
            network.send(self._line_for_sends().socket, messages.encode(message))

    def ask(self, question: messages.Message, timeout_s: float = math.inf) -> messages.Message | None:
        """None if the connection breaks or the time runs out first."""
        with self.talk() as conversation:
            conversation.send(question)
            return conversation.receive(timeout_s)

    def expect(self, kind: type[_Answer], question: messages.Message, timeout_s: float = _ANSWER_TIMEOUT_S) -> _Answer:
        answer = self.ask(question, timeout_s)
        if isinstance(answer, messages.Rejected):
            raise SqlError(answer.cause, answer.fix, answer.at)
        if not isinstance(answer, kind):
            raise Unreachable(f"The job manager at {shown(self.address)} does not answer.")
        return answer

    def jobs(self) -> list[messages.JobStatus]:
        return self.expect(messages.Jobs, messages.ListJobs()).jobs

    def task_managers(self) -> list[messages.TaskManagerStatus]:
        return self.expect(messages.TaskManagers, messages.ListTaskManagers()).task_managers

    def take_checkpoint(self, request: messages.TakeCheckpoint) -> str:
        """Returns its path, or that of its savepoint."""
        answer = self.ask(request)
        if not isinstance(answer, messages.CheckpointTaken) or answer.error:
            raise JobError(f"No checkpoint was taken. {getattr(answer, 'error', 'The job manager has gone.')}")
        return answer.path

    def _line_for_sends(self) -> Line:
        if self._requests is None or self._requests.is_broken():
            if self._requests:
                self._requests.close()
            self._requests = self._network.dial(self.address, zmq.DEALER)
        return self._requests
