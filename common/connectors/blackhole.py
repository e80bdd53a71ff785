"""A sink that takes every row and keeps none."""

from __future__ import annotations

from tailrace.common import options
from tailrace.common.batch import Batch
from tailrace.common.config import Config
from tailrace.common.connectors import CONNECTOR_NAME, Connector, Sink, Subtask, Writer
from tailrace.common.plan.tables import Write


class Blackhole(Sink, Writer):
    changes = "upsert"

    def __init__(self, write: Write, config: Config) -> None:
        options.check(write.table.options, CONNECTOR.options, "The blackhole connector")

    def open(self, subtask: Subtask) -> Writer:
        return self

    def write(self, batch: Batch) -> None:
        pass


CONNECTOR = Connector("Takes every row and keeps none.", [CONNECTOR_NAME], sink=Blackhole)
