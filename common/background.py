"""Slow work beside a loop that must not block."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, ParamSpec, TypeVar

_Result = TypeVar("_Result")
_Args = ParamSpec("_Args")


class Background(Generic[_Result]):
    """The loop polls `bell`, a file descriptor, and then takes what has finished. One thread works in order."""

    def __init__(self, name: str, threads: int = 1) -> None:
        self.bell, self._ring = os.pipe()
        self._thread = ThreadPoolExecutor(threads, name)
        self._done: deque[Future[_Result]] = deque()

    def submit(self, work: Callable[_Args, _Result], *args: _Args.args, **kwargs: _Args.kwargs) -> Future[_Result]:
        future = self._thread.submit(work, *args, **kwargs)
        future.add_done_callback(self._done.append)
        future.add_done_callback(lambda _: self.ring())
        return future

    def ring(self) -> None:
        os.write(self._ring, b"!")

    def finished(self) -> Iterator[_Result]:
        os.read(self.bell, 1024)
        while self._done:
            yield self._done.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        os.close(self.bell)
        os.close(self._ring)
