"""The two ends of a channel, and its flow control.

A sender holds credit in bytes. Any positive credit admits one more batch, and signals need none, though they use a
little up. The receiver refunds an element when it takes it. So a slow task stops those before it, back to the source.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable

from tailrace.common.batch import Batch
from tailrace.taskmanager.elements import Element

SIGNAL_BYTES = 256


class Inbox:
    def __init__(self, side: int, refund: Callable[[int], None], notify: Callable[[], None]) -> None:
        self.side = side
        self.blocked = False
        """It has delivered a barrier that other channels have not. Only this channel waits, never the worker."""
        self._queue: deque[tuple[Element, int]] = deque()
        self._refund = refund
        self._notify = notify

    def put(self, element: Element, cost: int) -> None:
        self._queue.append((element, cost))
        self._notify()

    def __len__(self) -> int:
        return len(self._queue)

    def peek(self) -> Element | None:
        return self._queue[0][0] if self._queue and not self.blocked else None

    def take(self) -> Element:
        element, cost = self._queue.popleft()
        self._refund(cost)
        return element


class Outbox(ABC):
    def __init__(self, credit: int) -> None:
        self.credit = credit

    def refund(self, cost: int) -> None:
        self.credit += cost

    @abstractmethod
    def send(self, element: Element) -> None: ...


class LocalChannel(Outbox):
    """Within a worker, batches are passed by reference."""

    def __init__(self, credit: int, side: int, notify: Callable[[], None]) -> None:
        super().__init__(credit)
        self.inbox = Inbox(side, self.refund, notify)

    def send(self, element: Element) -> None:
        cost = SIGNAL_BYTES + (element.bytes_held() if isinstance(element, Batch) else 0)
        self.credit -= cost
        self.inbox.put(element, cost)


class ClientChannel(Outbox):
    """Carries results to the client, which has no use for signals."""

    def __init__(self, credit: int, publish: Callable[[bytes], None]) -> None:
        super().__init__(credit)
        self._publish = publish

    def send(self, element: Element) -> None:
        if isinstance(element, Batch):
            body = element.to_ipc()
            self.credit -= len(body)
            self._publish(body)
