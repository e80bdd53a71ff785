"""The commands' names, options and help. Each imports its work only when it runs, so that `--help` is quick."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator

import click


def declared() -> Iterator[click.Command]:
    """Each module here lists its own in `COMMANDS`."""
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            yield from importlib.import_module(f"{__name__}.{module.name}").COMMANDS
