"""What a connector provides.

A source or sink is built from its table on the client, to check the options, and again on each worker. Building one
does no I/O and raises SqlError for a bad option.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tailrace.common.batch import Batch
from tailrace.common.config import Config
from tailrace.common.datatypes import DataType
from tailrace.common.options import Option
from tailrace.common.plan.tables import TableSpec, Write


@dataclass(frozen=True)
class Subtask:
    """One parallel instance of a vertex."""

    job: str
    attempt: int
    vertex: int
    index: int
    parallelism: int
    now_ms: Callable[[], int]
    counters: Counter[str] = field(default_factory=Counter)
    """Reported when the job ends, each as "<number> <name>", as in "3 late rows dropped"."""


class Reader(ABC):
    """Reads one split. A subtask may have thousands, so one should hold nothing costly between reads."""

    finished = False
    ready_at_ms = 0
    """There is no use in calling `read` before this time."""

    @abstractmethod
    def read(self, small: bool) -> Batch | None:
        """The next rows, or None if there are none now. Never blocks. With `small`, a few rows are enough."""

    @abstractmethod
    def position(self) -> Any:
        """Where the next `read` would start, as plain data for msgpack."""

    def close(self) -> None:  # noqa: B027
        pass


class Source(ABC):
    changes: Literal["append", "retract", "upsert"] = "append"
    bounded = True
    metadata: Mapping[str, DataType] = {}

    @abstractmethod
    def splits(self, parallelism: int) -> list[Any]:
        """The parts that can be read independently, as plain data. One worker lists them for all."""

    @abstractmethod
    def open(self, split: Any, position: Any, reads: Sequence[int | str], subtask: Subtask) -> Reader:
        """A reader of these physical columns and metadata keys, from `position`, or from the start if that is None."""


class Writer(ABC):
    @abstractmethod
    def write(self, batch: Batch) -> Batch | None:
        """Take rows. What is returned is a column of lines for the client to print."""

    def prepare(self, watermark: int, last: bool) -> Callable[[], Any]:
        """The first phase of a commit, at a barrier. `last` says that no more rows will come.

        The returned function runs on a helper thread while writing goes on. It makes the rows so far durable, and
        gives plain data from which `Sink.commit` can publish them.
        """
        return lambda: None

    def close(self) -> None:  # noqa: B027
        """Release what is held, and discard all that was written since the last `prepare`."""


class Commit(NamedTuple):
    prepared: Sequence[Any]
    """What each subtask's writer prepared."""
    last: bool


class Sink(ABC):
    changes: Literal["append", "retract", "upsert"] = "append"
    metadata: Mapping[str, DataType] = {}
    destination = ""
    """Where the output is, for the summary of a job."""

    @abstractmethod
    def open(self, subtask: Subtask) -> Writer: ...

    def commit(self, commit: Commit) -> None:  # noqa: B027
        """The second phase: publish. Runs on a helper thread of one worker, and must be harmless to repeat."""

    def discard(self, prepared: Sequence[Any]) -> None:  # noqa: B027
        """Remove what was prepared for a checkpoint that will never complete."""


@dataclass(frozen=True)
class Connector:
    help: str
    options: Sequence[Option[Any]]
    source: Callable[[TableSpec, Config], Source] | None = None
    sink: Callable[[Write, Config], Sink] | None = None
