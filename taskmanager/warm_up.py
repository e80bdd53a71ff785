"""Compiling the kernels that most jobs need, beside the first job on a machine. Run as a module, it only does that."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable
from pathlib import Path

from tailrace.common import kernels
from tailrace.common.folders import cache_folder
from tailrace.common.formats import _fields
from tailrace.common.formats.csv import tokenizer
from tailrace.common.version import VERSION
from tailrace.taskmanager.exchange import routing
from tailrace.taskmanager.state import keyed, slots, text_words, timers, words

_USUAL = (keyed, words, text_words, routing, slots, timers, _fields, tokenizer)
"""A job starts by reading, so its own thread works towards these from the other end."""


@functools.cache
def _marker() -> Path:
    return cache_folder() / "kernels" / f"warm-{VERSION}"


def begin(remark: Callable[[str], None]) -> None:
    if not _marker().exists() and not any(thread.name == __name__ for thread in threading.enumerate()):
        remark("Compiling kernels for this machine. That takes some seconds, and only the first jobs wait for it.")
        threading.Thread(target=compile_usual, daemon=True, name=__name__).start()


def compile_usual() -> None:
    for module in _USUAL:
        kernels.compile_all_in(module)
    with contextlib.suppress(OSError):
        _marker().touch()


if __name__ == "__main__":
    compile_usual()
