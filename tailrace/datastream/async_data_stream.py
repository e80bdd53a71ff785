from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeAlias

from tailrace.common.plan.streams import StreamAsync
from tailrace.common.streaming.asynchronous import AsyncFunction, AsyncRetryStrategy, Awaiting
from tailrace.common.streaming.hints import type_of_result
from tailrace.common.streaming.triggers import positive_count
from tailrace.common.time import Length, millis
from tailrace.common.user_code import name_of
from tailrace.datastream.stream import DataStream, MaybeType

_Function: TypeAlias = AsyncFunction[Any, Any] | Callable[[Any], Awaitable[Iterable[Any]]]


class AsyncDataStream:
    """Each subtask awaits up to `capacity` records at once. Results keep the records' order, even if they need not."""

    @staticmethod
    def ordered_wait(
        data_stream: DataStream,
        async_function: _Function,
        timeout: Length,
        capacity: int = 100,
        output_type: MaybeType = None,
    ) -> DataStream:
        return AsyncDataStream.ordered_wait_with_retry(
            data_stream, async_function, timeout, AsyncRetryStrategy.no_restart(), capacity, output_type
        )

    @staticmethod
    def ordered_wait_with_retry(
        data_stream: DataStream,
        async_function: _Function,
        timeout: Length,
        async_retry_strategy: AsyncRetryStrategy,
        capacity: int = 100,
        output_type: MaybeType = None,
    ) -> DataStream:
        awaiting = Awaiting(async_function, millis(timeout, "The timeout"), async_retry_strategy)
        name, inferred = f"Async {name_of(async_function)}", type_of_result(awaiting.invoke, many=True)
        return data_stream._then(StreamAsync, name, awaiting, output_type, inferred, capacity=positive_count(capacity))

    unordered_wait = ordered_wait
    unordered_wait_with_retry = ordered_wait_with_retry
