"""An endless source whose partitions give rows by the worker's clock."""

import numpy as np

from tailrace.common.batch import Batch
from tailrace.common.connectors import Connector, Reader, Source
from tailrace.common.values import from_python

TOPICS = {}
"""By table: a function for each partition, from the seconds since the start to the rows of that second."""


class Topic(Source):
    bounded = False

    def __init__(self, table, config):
        self.table = table
        self.partitions = TOPICS[table.name]

    def splits(self, parallelism):
        return list(range(len(self.partitions)))

    def name_of(self, split):
        return f"partition {split}"

    def open(self, split, position, reads, subtask):
        return Partition(self, split, position or 0, reads, subtask.now_ms)


class Partition(Reader):
    def __init__(self, topic, number, second, reads, now_ms):
        self.rows_at, self.columns = topic.partitions[number], topic.table.columns
        self.second, self.reads, self.ready_at_ms = second, reads, now_ms()

    def position(self):
        return self.second

    def read(self, small):
        rows = self.rows_at(self.second)
        self.second, self.ready_at_ms = self.second + 1, self.ready_at_ms + 1000
        values = np.array(rows, object).reshape(len(rows), len(self.columns))
        return Batch([from_python(values[:, read].tolist(), self.columns[read].type) for read in self.reads], len(rows))


CONNECTOR = Connector("Rows from a test.", [], Topic)
