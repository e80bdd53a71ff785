"""Passing results on to the client, in such a way that no restart repeats one unnoticed."""

from __future__ import annotations

from collections import Counter

from tailrace.common import messages

_HELD_BYTES = 8 << 20


class ResultGate:
    """By default rows go on at once. With `exactly_once`, a query's rows wait for the checkpoint that follows them.

    The worker gets credit for those that wait, since the barrier could not pass otherwise; but only while the client
    keeps up with those that were let through.
    """

    def __init__(self, exactly_once: bool) -> None:
        self._exactly_once = exactly_once
        self._held: list[messages.Results] = []
        self._held_bytes = 0
        self._unread_bytes = 0
        self._owed: list[messages.ResultsTaken] = []
        self._unpaid: Counter[messages.ResultsTaken] = Counter()
        self._newest_shown = {False: -1, True: -1}

    @property
    def is_full(self) -> bool:
        return self._held_bytes > _HELD_BYTES

    def would_repeat(self, checkpoint: int, printed: bool) -> bool:
        """Whether the client has seen rows that came after this checkpoint."""
        return self._newest_shown[printed] >= checkpoint

    def offer(self, results: messages.Results) -> list[messages.Results]:
        if results.printed or not self._exactly_once:
            self._newest_shown[results.printed] = max(self._newest_shown[results.printed], results.after_checkpoint)
            self._unpaid[results.receipt()] += 1
            return [results]
        self._held.append(results)
        self._held_bytes += len(results.body)
        self._owed.append(results.receipt())
        return []

    def taken(self, receipt: messages.ResultsTaken) -> None:
        if self._exactly_once and not receipt.printed:
            self._unread_bytes -= receipt.size
        elif receipt in self._unpaid:
            if count := self._unpaid.pop(receipt) - 1:
                self._unpaid[receipt] = count
            self._owed.append(receipt)

    def write_off(self) -> None:
        """No client will pay for what has been let through."""
        self._owed += self._unpaid.elements()
        self._unpaid.clear()

    def credit(self) -> list[messages.ResultsTaken]:
        """What the workers may have now."""
        owed, self._owed = ([], self._owed) if self._unread_bytes > _HELD_BYTES else (self._owed, [])
        return owed

    def release(self, checkpoint: int) -> list[messages.Results]:
        """The rows that a completed checkpoint covers."""
        covered = [results for results in self._held if results.after_checkpoint < checkpoint]
        self._held = [results for results in self._held if results.after_checkpoint >= checkpoint]
        size = sum(len(results.body) for results in covered)
        self._held_bytes, self._unread_bytes = self._held_bytes - size, self._unread_bytes + size
        return covered

    def restart(self) -> None:
        self._held, self._held_bytes, self._owed = [], 0, []
        self._unpaid.clear()
        self._newest_shown[True] = -1
