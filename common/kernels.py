"""Loops that Numba compiles. Only workers import this, since Numba is slow to load.

A kernel's annotations are its signature (see the aliases in `arrays.py`), so it compiles once whether its inputs are
read-only or not. Numba checks no bounds: a kernel's caller sizes the arrays.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import hashlib
import inspect
import pickle
import shutil
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba import types
from numba.extending import register_jitable

from tailrace.common.folders import cache_folder

_Args = ParamSpec("_Args")
_Result = TypeVar("_Result")

_ELEMENTS = {
    "Ints": types.int64,
    "Floats": types.float64,
    "Flags": types.bool_,
    "Bytes": types.uint8,
    "Smalls": types.int8,
}
_TYPES = {
    "int": types.int64,
    "float": types.float64,
    "bool": types.bool_,
    **{name: types.Array(element, 1, "C", readonly=True) for name, element in _ELEMENTS.items()},
    **{f"Mutable{name}": types.Array(element, 1, "C") for name, element in _ELEMENTS.items()},
}
_by_module: dict[str, list[Callable[[], Any]]] = defaultdict(list)
_compiling = threading.Lock()  # Numba's cache folder is a global setting.


def kernel(function: Callable[_Args, _Result]) -> Callable[_Args, _Result]:
    """Compile a function, or load it from the cache, when it is first called."""
    compiled = functools.cache(lambda: _compile(function))
    _by_module[function.__module__].append(compiled)

    @functools.wraps(function)
    def run(*args: _Args.args, **kwargs: _Args.kwargs) -> _Result:
        return cast(_Result, compiled()(*args, **kwargs))

    return run


def inlined(function: Callable[_Args, _Result]) -> Callable[_Args, _Result]:
    """Let kernels call a function. It may not allocate, so that passing it arrays costs no reference counting."""
    register_jitable(forceinline=True, _nrt=False, error_model="numpy")(function)
    return function


def compile_all_in(module: ModuleType) -> None:
    for compiled in _by_module[module.__name__]:
        compiled()


def _compile(function: Callable[..., Any]) -> Any:
    signature = tuple(_TYPES[parameter.annotation] for parameter in inspect.signature(function).parameters.values())
    folder = cache_folder() / "kernels" / _source_hash(function.__module__)
    build = numba.njit(signature, cache=True, nogil=True, error_model="numpy")
    with _alone(folder.with_name(f"{folder.name}.{function.__name__}.lock")), _compiling:
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            return build(function)
        except (EOFError, pickle.UnpicklingError):  # A cache file that a crash cut short.
            shutil.rmtree(folder, ignore_errors=True)
            return build(function)
        finally:
            numba.config.CACHE_DIR = users_folder


@contextlib.contextmanager
def _alone(lock: Path) -> Iterator[None]:
    """All workers need a kernel at the same moment. One compiles it, and the others then find it in the cache."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # A cache that cannot be written only costs time.
            lock.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(held.enter_context(lock.open("w")), fcntl.LOCK_EX)
        yield


@functools.cache
def _source_hash(module_name: str) -> str:
    """A hash of a module and of all it takes functions from. Numba's cache misses changes in other files."""
    names, waiting = {module_name}, [module_name]
    while waiting:
        for value in vars(sys.modules[waiting.pop()]).values():
            name = value.__module__ if inspect.isfunction(value) else ""
            if name.startswith("tailrace.") and name not in names:
                names.add(name)
                waiting.append(name)
    sources = (Path(inspect.getfile(sys.modules[name])).read_bytes() for name in sorted(names))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:16]
