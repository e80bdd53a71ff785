"""What a connector provides.

A source or sink is built from its table on the client, to check the options, and again on each worker. Building one
does no I/O and raises SqlError for a bad option.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tailrace.common.batch import Batch
from tailrace.common.checkpoints.metadata import Parcel
from tailrace.common.config import Config
from tailrace.common.datatypes import DataType
from tailrace.common.errors import DataError
from tailrace.common.options import Option
from tailrace.common.plan.tables import TableSpec, Write
from tailrace.common.storage import Location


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
    remark: Callable[[str], None] = lambda text: None
    """Tell the user something, from any thread. A worker says the same text only once."""
    wake: Callable[[], None] = lambda: None
    """From any thread: have the worker look again, as when a reader that had no rows has got some."""
    is_restart: bool = False
    """The job has run before, in an earlier attempt or under an earlier job manager."""
    checkpoint_folder: Location | None = None


class Reader(ABC):
    """Reads one split. A subtask may have thousands, so one should hold nothing costly between reads."""

    finished = False
    ready_at_ms = 0
    """There is no use in calling `read` before this time."""
    has_backlog = False
    """Rows may be waiting at a server, so the split is not idle, however long it has given none."""

    @abstractmethod
    def read(self, small: bool) -> Batch | None:
        """The next rows, or None if there are none now. Never blocks. With `small`, a few rows are enough."""

    @abstractmethod
    def position(self) -> Any:
        """Where the next `read` would start, as plain data for msgpack."""

    def share_read(self) -> float:
        """How much of a bounded split has been read, from 0 to 1. It is asked twice a second, so it does no I/O."""
        return 0.0

    def close(self) -> None:  # noqa: B027
        pass


class Source(ABC):
    changes: Literal["append", "retract", "upsert"] = "append"
    bounded = True
    metadata: Mapping[str, DataType] = {}
    replayable = True
    watch_interval_ms = 0
    """If not 0, `new_splits` is called this often. The splits must then be hashable."""
    independent_splits = False
    """All changes of a row are in one split, so those that are found later need not wait for the earlier ones."""
    idle_timeout_ms: int | None = None
    """The table's own, in place of the job's."""

    def new_splits(self, seen: Set[Any]) -> list[Any]:
        return []

    def name_of(self, split: Any) -> str:
        """For the user, as in "partition 3 of topic orders"."""
        return str(split)

    def size_of(self, split: Any) -> int:
        """Roughly, in bytes. It only decides which of a job's sources is read first."""
        return 0

    @abstractmethod
    def splits(self, parallelism: int) -> list[Any]:
        """The parts that can be read independently, as plain data. One worker lists them for all."""

    @abstractmethod
    def open(self, split: Any, position: Any, reads: Sequence[int | str], subtask: Subtask) -> Reader:
        """A reader of these physical columns and metadata keys, from `position`, or from the start if that is None."""

    def prepare(self) -> Callable[[], None] | None:
        """At a barrier. What it returns is called once all output up to there is committed, and must not block."""
        return None

    def release(self) -> None:  # noqa: B027
        """After its readers are closed, at the end of the attempt. It runs on the helper thread."""


class Writer(ABC):
    @abstractmethod
    def write(self, batch: Batch) -> Batch | None:
        """Take rows. What is returned is a column of lines for the client to print."""

    def is_full(self) -> bool:
        """While it is, it is given no rows. It calls `Subtask.wake` when it has room again."""
        return False

    def prepare(self, last: bool) -> Callable[[], Any]:
        """The first phase of a commit, at a barrier. `last` says that no more rows will come.

        The returned function runs on a helper thread while writing goes on. It makes the rows so far durable, and
        gives plain data from which `Sink.commit` can publish them, or None if there is nothing to publish.
        """
        return lambda: None

    def close(self) -> None:  # noqa: B027
        """Release what is held, and discard all that was written since the last `prepare`."""


class Commit(NamedTuple):
    prepared: Sequence[Any]
    """What the writers have prepared since the last commit, and what that one left over."""
    watermark: int
    last: bool


class Publisher(ABC):
    """The second phase for a sink that writes ahead. Each worker has one, which only its helper thread calls."""

    def fence(self, parcels: Sequence[Parcel]) -> None:  # noqa: B027
        """Shut out whoever has tried to publish these before. All sinks do this before any of them publishes."""

    @abstractmethod
    def publish(self, parcel: Parcel, batches: Iterable[Batch]) -> None:
        """Write the rows and a marker in one transaction, unless a marker shows that this has been done.

        The batches are read as they are needed, and can be gone through again for another try.
        """

    def close(self) -> None:  # noqa: B027
        pass


class Sink(ABC):
    changes: Literal["append", "retract", "upsert"] = "append"
    metadata: Mapping[str, DataType] = {}
    destination = ""
    """Where the output is, for the summary of a job."""

    @abstractmethod
    def open(self, subtask: Subtask) -> Writer: ...

    def commit(self, commit: Commit) -> Any:
        """The second phase: publish. It runs on a helper thread of one worker, and must be harmless to repeat.

        What it returns, unless None, is among the `prepared` of the next commit.
        """
        return None

    def publisher(self, subtask: Subtask) -> Publisher:
        """For a sink whose writer is a `WriteAhead`. This runs on the helper thread, and may block."""
        raise DataError(
            f"The checkpoint holds rows that are not yet written to {self.destination or 'their table'}, "
            "and the table's connector is no longer the one that can write them."
        )

    def sweep(self, job: str, pending: Sequence[Any]) -> None:  # noqa: B027
        """Remove all that this job has written and not published, but for what is `pending` in any of its sinks."""


@dataclass(frozen=True)
class Connector:
    help: str
    options: Sequence[Option[Any]]
    source: Callable[[TableSpec, Config], Source] | None = None
    sink: Callable[[Write, Config], Sink] | None = None
