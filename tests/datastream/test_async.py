import asyncio

import pytest

from tailrace.common import Time
from tailrace.common.errors import DataError
from tailrace.datastream import AsyncDataStream, AsyncFunction, AsyncRetryStrategy, async_retry_predicates
from tests.support.stream_simulation import new_env, results


class Flaky(AsyncFunction):
    """Fails for a number that many times, and never answers for a negative one."""

    def open(self, runtime_context):
        self.failures, self.waiting, self.most_waiting = {}, 0, 0

    async def async_invoke(self, value):
        self.waiting += 1
        self.most_waiting = max(self.most_waiting, self.waiting)
        await asyncio.sleep(60 if value < 0 else 0)
        self.waiting -= 1
        self.failures[value] = self.failures.get(value, 0) + 1
        if self.failures[value] <= value:
            raise TimeoutError("busy")
        return [(value, self.most_waiting)]

    def timeout(self, value):
        return ["gave up"]


def run(values, timeout_ms=60_000):
    retry = AsyncRetryStrategy.fixed_delay(2, 1, None, async_retry_predicates.has_exception_predicate)
    stream = new_env().from_collection(values)
    return results(AsyncDataStream.ordered_wait_with_retry(stream, Flaky(), Time.milliseconds(timeout_ms), retry, 2))


def test_calls_overlap_up_to_the_capacity_and_are_repeated():
    assert run([2, 0, 1]) == [(2, 2), (0, 2), (1, 2)]


def test_a_call_that_fails_too_often_fails_the_job():
    with pytest.raises(DataError, match=r"(?s)Async `Flaky` failed on the record 3.*busy"):
        run([3])


def test_a_call_that_takes_too_long_gives_what_timeout_does():
    assert run([-1], timeout_ms=5) == ["gave up"]
