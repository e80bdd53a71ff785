"""Connectors. Each is a module or package here, named as in `'connector' = '...'`, with a `CONNECTOR` entry."""

from __future__ import annotations

import importlib
import pkgutil

from tailrace.common.checkpoints.metadata import Parcel
from tailrace.common.config import Config
from tailrace.common.connectors._interface import Commit, Connector, Publisher, Reader, Sink, Source, Subtask, Writer
from tailrace.common.errors import SqlError, suggest
from tailrace.common.options import Option
from tailrace.common.plan.tables import TableSpec, Write

__all__ = [
    "Commit",
    "Connector",
    "Parcel",
    "Publisher",
    "Reader",
    "Sink",
    "Source",
    "Subtask",
    "Writer",
    "sink_of",
    "source_of",
]

CONNECTOR_NAME = Option("connector", str, "", "It says where the rows are, as in 'connector' = 'filesystem'.")


def names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]


def connector(name: str) -> Connector:
    if name not in names():
        raise SqlError(f"There is no connector '{name}'.", suggest(name, names()))
    found: Connector = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").CONNECTOR
    return found


def source_of(table: TableSpec, config: Config) -> Source:
    name = CONNECTOR_NAME.require(table.options)
    if (source := connector(name).source) is None:
        raise SqlError(f"The table `{table.name}` cannot be read: the '{name}' connector only writes.")
    return source(table, config)


def sink_of(write: Write, config: Config) -> Sink:
    name = CONNECTOR_NAME.require(write.table.options)
    if (sink := connector(name).sink) is None:
        raise SqlError(f"The table `{write.table.name}` cannot be written: the '{name}' connector only reads.")
    return sink(write, config)
