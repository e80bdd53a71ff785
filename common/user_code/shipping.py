"""Functions and objects as bytes, which only workers and the client ever open."""

from __future__ import annotations

import functools
import gc
import inspect
import io
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType
from typing import Any

import cloudpickle
import msgspec

from tailrace.common.config import WORKING_FOLDER, Config
from tailrace.common.errors import SqlError
from tailrace.common.user_code import modules
from tailrace.common.user_code.failures import FAILURES, user_error

# User code makes many small objects that live for a batch. At Python's default of 700, finding that they are no
# garbage would take longer than making them.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _Host:
    """This process, as a place for users' code."""

    has_run_code = False
    folder = ""
    """Where the files are that have travelled with the job, if any have."""


HOST = _Host()


class Code(msgspec.Struct, frozen=True, cache_hash=True):
    name: str
    """What errors and plans call it."""
    pickled: bytes
    own_modules: tuple[modules.Module, ...] = ()

    def load(self, config: Config) -> Any:
        """A fresh copy, for a worker. That then behaves as the client would: in its folder, printing at once."""
        HOST.has_run_code = True
        modules.install(self.own_modules)
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        with suppress(OSError):
            os.chdir(HOST.folder or WORKING_FOLDER.read(config))
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)
        try:
            return pickle.loads(self.pickled)
        except FAILURES as error:
            raise user_error(error, self.name, "to load on a worker") from None


def ship(value: object, name: str) -> Code:
    pickled = pack(value, name)
    return Code(name, pickled, modules.needed_by(pickled))


def pack(value: object, name: str) -> bytes:
    """Raises SqlError, with the part that is to blame, if `value` cannot be pickled."""
    try:
        return _by_value(value)
    except Exception as error:
        path = _path_to_unpicklable(value, {id(value)})
        raise SqlError(
            f"{name} cannot be sent to the workers{f', because of `{path}`' if path else ''}: {error}.",
            "Make such things as connections, locks and files on the worker, in the function's `open` method.",
        ) from None


def dumps(value: object) -> bytes:
    """For a worker's data. Plain pickle is faster, but does not know the classes that the user's script defines."""
    try:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, AttributeError):
        return _by_value(value)


def name_of(function: object) -> str:
    """As in "`parse`", or "`<lambda>` (job.py:12)"."""
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__name__", type(function).__name__)
    if name == "<lambda>" and inspect.isfunction(function):
        return f"`{name}` ({os.path.basename(function.__code__.co_filename)}:{function.__code__.co_firstlineno})"
    return f"`{name}`"


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        self.dispatch_table = {**cloudpickle.Pickler.dispatch_table, CodeType: _with_file_name}
        super().__init__(file)


def _with_file_name(code: CodeType) -> tuple[Any, tuple[Any, ...]]:
    """cloudpickle puts a placeholder there, which would leave tracebacks without their files and source lines."""
    make, arguments = cloudpickle.Pickler.dispatch_table[CodeType](code)
    return make, tuple(code.co_filename if type(it) is str and it == "<dynamic-code>" else it for it in arguments)


def _by_value(value: object) -> bytes:
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def _path_to_unpicklable(value: object, seen: set[int]) -> str:
    for name, part in _parts(value):
        if id(part) not in seen:
            seen.add(id(part))
            try:
                cloudpickle.dumps(part)
            except Exception:
                return ".".join(filter(None, [name, _path_to_unpicklable(part, seen)]))
    return ""


def _parts(value: object) -> Iterator[tuple[str, object]]:
    if inspect.isfunction(value):
        with suppress(ValueError):  # A cell that is still empty.
            used = inspect.getclosurevars(value)
            yield from {**used.nonlocals, **used.globals}.items()
    elif inspect.ismethod(value):
        yield "self", value.__self__
    elif isinstance(value, tuple | list):
        yield from (("", item) for item in value)
    elif hasattr(value, "__dict__"):
        yield from vars(value).items()
        yield "", type(value)
