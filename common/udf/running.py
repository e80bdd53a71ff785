"""Calling a user's function on a worker."""

from __future__ import annotations

import asyncio
import functools
import inspect
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import polars as pl

from tailrace.common import arrays, options
from tailrace.common import datatypes as t
from tailrace.common.config import Config, declare
from tailrace.common.connectors import Subtask
from tailrace.common.datatypes import DataType
from tailrace.common.row import make_row
from tailrace.common.udf import results, vectors
from tailrace.common.udf.declaration import UserFunction
from tailrace.common.udf.functions import FunctionContext, UserDefinedFunction, result_method
from tailrace.common.user_code import FAILURES, user_error
from tailrace.common.values import to_python

CONCURRENT_CALLS = declare(
    "table.exec.async-scalar.max-concurrent-operations",
    options.integer(1),
    10,
    "How many calls of an asynchronous function each subtask awaits at once.",
)


class Host:
    """The subtask that runs an operator's functions, and closes them."""

    def __init__(self, subtask: Subtask) -> None:
        self.subtask = subtask
        self.closers: list[Callable[[], None]] = []

    @contextmanager
    def adopting(self) -> Iterator[None]:
        """Take in the functions of all expressions that are compiled meanwhile."""
        token = _host.set(self)
        try:
            yield
        finally:
            _host.reset(token)

    def close(self) -> None:
        while self.closers:
            self.closers.pop()()


_host: ContextVar[Host | None] = ContextVar("host", default=None)


class Running:
    """One copy of a function, for arguments of these types. It is loaded and opened when it is first needed."""

    def __init__(self, function: UserFunction, types: Sequence[DataType], config: Config) -> None:
        self.function = function
        self.name = function.code.name
        self._types = types
        self._config = config
        self._host = _host.get() or Host(Subtask("", 0, 0, 0, 1, lambda: time.time_ns() // 1_000_000))

    @functools.cached_property
    def target(self) -> Any:
        target = self.function.code.load(self._config)
        if isinstance(target, UserDefinedFunction):
            self.attempt("to open", target.open, FunctionContext(self.function.name, self._host.subtask, self._config))
            self._host.closers.append(lambda: self.attempt("to close", target.close))
        return target

    def attempt(self, doing: str, action: Callable[..., Any], *args: Any) -> Any:
        try:
            return action(*args)
        except FAILURES as error:
            raise user_error(error, self.name, doing) from None

    def failure(self, error: BaseException, record: Sequence[Any]) -> Exception:
        return user_error(error, self.name, "on the record", record[0] if len(record) == 1 else tuple(record))

    def values(self, columns: Sequence[pl.Series]) -> list[list[Any]]:
        """A list for each argument of a function that takes one row at a time."""
        fields = list(map(to_python, columns, self._types))
        if self.function.row_names is None:
            return fields
        names = itertools.repeat(list(self.function.row_names))
        return [list(map(make_row, map(list, zip(*fields, strict=True)), names))]

    def vectors(self, columns: Sequence[pl.Series]) -> list[Any]:
        """The arguments of a function that takes whole columns."""
        names, for_pandas = self.function.row_names, self.function.func_type == "pandas"
        if names is None:
            return list(map(vectors.as_pandas if for_pandas else vectors.as_polars, columns, self._types))
        if for_pandas:
            return [vectors.as_pandas(arrays.struct_of(columns), t.row(names, self._types))]
        return [pl.DataFrame(dict(zip(names, map(vectors.as_polars, columns, self._types), strict=True)))]

    def column(self, values: list[Any]) -> pl.Series:
        """Of results. Those of a function that gives a table are lists of rows."""
        build = results.tables_of if self.function.gives_table else results.column_of
        return build(values, self.function.result, self.name)

    def __call__(self, columns: Sequence[pl.Series], size: int) -> pl.Series:
        """The results of a scalar or a table function."""
        method = result_method(self.target)
        if self.function.func_type != "general":
            result = self.attempt(f"on a batch of {size} rows", method, *self.vectors(columns))
            return vectors.column_from(result, self.function.result, size, self.name)
        args = self.values(columns)
        if inspect.iscoroutinefunction(method):
            return self.column(self._loop.run_until_complete(self._awaited(method, args, size)))
        calls = map(method, *args) if args else itertools.starmap(method, itertools.repeat((), size))
        done: list[Any] = []
        try:
            done.extend(map(results.rows_of, calls) if self.function.gives_table else calls)
            if len(done) < size:
                raise StopIteration  # The function did, which `extend` took for the end.
        except FAILURES as error:
            raise self.failure(error, [arg[len(done)] for arg in args]) from None
        return self.column(done)

    @functools.cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """It outlives a batch, since the function may keep connections that belong to it."""
        loop = asyncio.new_event_loop()
        self._host.closers.insert(0, loop.close)
        return loop

    async def _awaited(self, method: Callable[..., Any], args: list[list[Any]], size: int) -> list[Any]:
        done: list[Any] = [None] * size
        waiting = iter(range(size))

        async def work() -> None:
            for row in waiting:
                record = [arg[row] for arg in args]
                try:
                    done[row] = await method(*record)
                except FAILURES as error:
                    raise self.failure(error, record) from None

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(size, CONCURRENT_CALLS.read(self._config))):
                    group.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return done
