"""What a kind of storage provides. Its I/O blocks, and fails with an OSError."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import AbstractContextManager, nullcontext
from io import RawIOBase
from typing import Any, ClassVar, NamedTuple, Self

from tailrace.common.config import Config


class Status(NamedTuple):
    size: int
    modified_ns: int


class Location(ABC):
    """A file or a folder, which need not exist."""

    remote: ClassVar[bool]
    """It is reached over a network, and so never from a worker's own thread while rows flow."""

    @abstractmethod
    def __str__(self) -> str: ...

    @abstractmethod
    def __truediv__(self, names: str) -> Self: ...

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Location) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    @abstractmethod
    def parent(self) -> Self: ...

    @abstractmethod
    def is_file(self) -> bool: ...

    @abstractmethod
    def is_folder(self) -> bool: ...

    @abstractmethod
    def status(self) -> Status: ...

    @abstractmethod
    def children(self) -> list[Self]:
        """In the order of their names. There are none if this is not a folder."""

    @abstractmethod
    def files(self, visible: Callable[[str], bool]) -> Iterator[Self]:
        """Those at any depth that are reached through `visible` names alone, folder by folder in name order."""

    @abstractmethod
    def open(self, read_ahead: bool = True) -> RawIOBase:
        """For reading. It can seek, and is cheap to open again. A caller that skips much does not `read_ahead`."""

    @abstractmethod
    def read(self) -> bytes: ...

    @abstractmethod
    def mapped(self) -> memoryview:
        """The content, which may be larger than memory."""

    @abstractmethod
    def make_folder(self, private: bool = False) -> None:
        """Durably, with its parents, unless it is there. Only its owner may look into a `private` one."""

    @abstractmethod
    def write_new(self, *pieces: bytes | memoryview) -> None:
        """The file appears whole or not at all, and only if it is absent: otherwise this raises FileExistsError."""

    @abstractmethod
    def touch(self) -> None:
        """Durably make this an empty file, changed just now."""

    @abstractmethod
    def link_to(self, target: Location) -> None: ...

    @abstractmethod
    def linked(self) -> str | None:
        """The path of the target of the last `link_to`, if this has not been removed since."""

    def links_to(self, target: Location) -> bool:
        return self.linked() == str(target)

    @abstractmethod
    def remove(self) -> None:
        """A file or a link, unless it is gone already."""

    def remove_all(self, files: Iterable[Self]) -> None:
        for file in files:
            file.remove()

    @abstractmethod
    def remove_tree(self) -> None:
        """As much as can be. It does not fail."""

    @abstractmethod
    def clear(self, visible: Callable[[str], bool], keep: Callable[[Location], bool]) -> None:
        """Durably remove the `files`, but for those to `keep`. A link goes, and what it leads to stays."""

    def hold(self) -> AbstractContextManager[object]:
        """Show that this folder is in use, for as long as this process lives. Not every storage can."""
        return nullcontext()

    def is_held(self) -> bool:
        return False

    @abstractmethod
    def drafts(self, config: Config, wake: Callable[[], None] = lambda: None) -> Drafts:
        """For files in this folder. `wake` is called, from any thread, when they are no longer full."""


class Draft(ABC):
    """A file that no reader sees yet. It holds no handle and no buffer, so there may be thousands."""

    path: Location
    size = 0

    @abstractmethod
    def append(self, data: bytes | memoryview) -> None:
        """Never waits for a network."""

    @abstractmethod
    def discard(self) -> None: ...


class Drafts(ABC):
    """Files that are written in two phases."""

    @abstractmethod
    def begin(self, path: Location) -> Draft:
        """Never waits for a network."""

    def is_full(self) -> bool:
        """So much is still on its way that writing should pause."""
        return False

    @abstractmethod
    def seal(self, drafts: Sequence[Draft]) -> dict[str, Any]:
        """Make them durable. Returns, by path, the plain data that `publish` needs, where it needs any."""

    @abstractmethod
    def publish(self, seals: Mapping[Location, Any]) -> None:
        """Any process can, and it is harmless to repeat."""

    @abstractmethod
    def sweep(self, mark: str, needed: Set[Location]) -> None:
        """Discard the drafts of any process that have `mark` in their name, but for the `needed` ones."""
