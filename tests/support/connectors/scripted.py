"""A source for `simulation.py`: rows from a Python list, cut into batches at random."""

import numpy as np

from tailrace.common.batch import Batch
from tailrace.common.connectors import Connector, Reader, Source
from tailrace.common.row import Row
from tailrace.common.values import from_python

FEEDS = {}


class Scripted(Source):
    def __init__(self, table, config):
        self.table = table
        self.feed, self.cut = FEEDS[table.name]
        self.changes = self.feed.changes

    def splits(self, parallelism):
        return [None]

    def open(self, split, position, reads, subtask):
        return ScriptedReader(self, reads)


class ScriptedReader(Reader):
    def __init__(self, source, reads):
        self.source, self.reads, self.next = source, reads, 0

    def position(self):
        return self.next

    def read(self, small):
        all_rows, columns = self.source.feed.rows, self.source.table.columns
        rows = all_rows[self.next : self.next + self.source.cut()]
        self.next += len(rows)
        self.finished = self.next == len(all_rows)
        kinds = np.array([row.get_row_kind().value if isinstance(row, Row) else 0 for row in rows], np.int8)
        values = [from_python([row[read] for row in rows], columns[read].type) for read in self.reads]
        return Batch(values, len(rows), kinds if kinds.any() else None)


CONNECTOR = Connector("Rows from a test.", [], Scripted)
