"""Functions that wait for something, such as a web service, for many records at once."""

from __future__ import annotations

import asyncio
import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from tailrace.common.streaming.functions import Function, method_of
from tailrace.common.streaming.windowing import Wrapping

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_Predicate = Callable[[Any], bool] | None


class AsyncFunction(Function, Generic[_In, _Out]):
    @abstractmethod
    async def async_invoke(self, value: _In) -> Iterable[_Out]: ...

    def timeout(self, value: _In) -> Iterable[_Out]:
        """The results for a record whose time has run out. By default, that fails the job."""
        raise TimeoutError(f"{type(self).__name__} has timed out. Define `timeout` to give results instead.")


@dataclass(frozen=True)
class AsyncRetryStrategy:
    """A call is repeated if a predicate says so of its results or its exception."""

    max_attempts: int = 0
    initial_delay: int = 0
    max_retry_delay: int = 0
    multiplier: float = 1
    result_predicate: _Predicate = None
    exception_predicate: _Predicate = None

    @staticmethod
    def no_restart() -> AsyncRetryStrategy:
        return AsyncRetryStrategy()

    @staticmethod
    def fixed_delay(
        max_attempts: int, backoff_time_millis: int, result_predicate: _Predicate, exception_predicate: _Predicate
    ) -> AsyncRetryStrategy:
        delay = backoff_time_millis
        return AsyncRetryStrategy(max_attempts, delay, delay, 1, result_predicate, exception_predicate)

    @classmethod
    def exponential_backoff(cls, *args: Any, **kwargs: Any) -> AsyncRetryStrategy:
        """Takes the fields of this class."""
        return cls(*args, **kwargs)


class Awaiting(Wrapping):
    def __init__(self, function: Any, timeout_ms: int, retry: AsyncRetryStrategy) -> None:
        super().__init__(function)
        self.invoke = method_of(function, "async_invoke")
        self._timeout_ms = timeout_ms
        self._retry = retry

    async def results_for(self, value: Any) -> list[Any]:
        """The time limit covers all attempts."""
        limit = asyncio.timeout(self._timeout_ms / 1000 if self._timeout_ms > 0 else None)
        try:
            async with limit:
                return list(await self._with_retries(value) or ())
        except TimeoutError:
            if not (limit.expired() and isinstance(self.function, AsyncFunction)):
                raise
        return list(self.function.timeout(value) or ())

    async def _with_retries(self, value: Any) -> Any:
        retry, delay_ms = self._retry, float(self._retry.initial_delay)
        for attempt in itertools.count(1):
            may_retry = attempt <= retry.max_attempts
            try:
                results = await self.invoke(value)
                if not (may_retry and retry.result_predicate and retry.result_predicate(results)):
                    break
            except Exception as error:
                if not (may_retry and retry.exception_predicate and retry.exception_predicate(error)):
                    raise
            await asyncio.sleep(delay_ms / 1000)
            delay_ms = min(delay_ms * retry.multiplier, retry.max_retry_delay)
        return results
