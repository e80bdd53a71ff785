"""The functions that take one record at a time. Wherever one method is enough, a plain callable will do as well."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from tailrace.common.errors import SqlError

if TYPE_CHECKING:
    from tailrace.common.streaming.runtime import RuntimeContext

Results: TypeAlias = Iterable[Any] | None
"""Usually from a generator. A pair of an OutputTag and a record goes to that side output."""


class Function(ABC):  # noqa: B024
    """Each subtask has a copy of its own."""

    def open(self, runtime_context: RuntimeContext) -> None:  # noqa: B027
        """Called on the worker before the first record: the place to ask for state, and to open connections."""

    def close(self) -> None:  # noqa: B027
        """Called after the last record."""


class MapFunction(Function):
    @abstractmethod
    def map(self, value: Any) -> Any: ...


class FlatMapFunction(Function):
    @abstractmethod
    def flat_map(self, value: Any) -> Results: ...


class FilterFunction(Function):
    @abstractmethod
    def filter(self, value: Any) -> bool: ...


class CoMapFunction(Function):
    @abstractmethod
    def map1(self, value: Any) -> Any: ...

    @abstractmethod
    def map2(self, value: Any) -> Any: ...


class CoFlatMapFunction(Function):
    @abstractmethod
    def flat_map1(self, value: Any) -> Results: ...

    @abstractmethod
    def flat_map2(self, value: Any) -> Results: ...


class KeySelector(Function):
    @abstractmethod
    def get_key(self, value: Any) -> Any: ...


class NullByteKeySelector(KeySelector):
    def get_key(self, value: Any) -> Any:
        return 0


class Partitioner(Function):
    @abstractmethod
    def partition(self, key: Any, num_partitions: int) -> int: ...


class ReduceFunction(Function):
    @abstractmethod
    def reduce(self, value1: Any, value2: Any) -> Any: ...


class AggregateFunction(Function):
    @abstractmethod
    def create_accumulator(self) -> Any: ...

    @abstractmethod
    def add(self, value: Any, accumulator: Any) -> Any:
        """Returns the accumulator, changed or new."""

    @abstractmethod
    def get_result(self, accumulator: Any) -> Any: ...

    def merge(self, acc_a: Any, acc_b: Any) -> Any:
        """Needed only where windows merge, as sessions do."""
        raise NotImplementedError(f"{type(self).__name__} needs a `merge` method, since its windows merge.")


def method_of(function: object, name: str, plain: bool = True) -> Callable[..., Any]:
    """The method to call. If `plain` allows it, a callable without such a method stands for the method itself."""
    if isinstance(function, type) and issubclass(function, Function):
        raise SqlError(f"{function.__name__} is a class.", f"Pass an instance of it: {function.__name__}().")
    method = function if plain and callable(function) and not isinstance(function, Function) else None
    method = method or getattr(function, name, None)
    if not callable(method):
        wanted = f"a function, or an object with a `{name}` method" if plain else f"an object with a `{name}` method"
        raise SqlError(f"This step takes {wanted}, not {function!r}.")
    return method


def takes_two(method: Callable[..., Any]) -> bool:
    """Whether it wants a second argument. In a lambda, one with a default only captures a variable."""
    try:
        parameters = list(inspect.signature(method).parameters.values())
    except (TypeError, ValueError):  # Some built-in functions do not tell.
        return False
    if len(parameters) < 2 or parameters[1].kind > inspect.Parameter.POSITIONAL_OR_KEYWORD:
        return False
    return inspect.ismethod(method) or parameters[1].default is inspect.Parameter.empty
