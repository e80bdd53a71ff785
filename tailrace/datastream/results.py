from __future__ import annotations

from collections.abc import Iterator
from typing import Self, TypeVar

from tailrace.client.job import Job

_T = TypeVar("_T")


class CloseableIterator(Iterator[_T]):
    """Results as they come. Closing it, as leaving a `with` block does, cancels the job."""

    def __init__(self, results: Iterator[_T], job: Job | None) -> None:
        self._results = results
        self._job = job

    def __next__(self) -> _T:
        return next(self._results)

    next = __next__

    def close(self) -> None:
        self._results = iter(())
        if self._job:
            self._job.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
