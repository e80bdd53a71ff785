"""Reading and writing a table's files through its connector, with no job around it."""

from collections import Counter

import msgspec

from tailrace.common.batch import Batch
from tailrace.common.connectors import Subtask, source_of
from tailrace.common.connectors.filesystem.lines import LineEncoder
from tailrace.common.plan.node import Field
from tailrace.common.plan.tables import TableSpec
from tailrace.common.values import from_python, to_rows
from tailrace.jobmanager.binder.type_names import bind_type
from tailrace.jobmanager.sql.parser import parse_type


class Files:
    """A table on one path. Options are named as in SQL, and `remarks` and `counters` are those of the last read."""

    def __init__(self, path, columns, format="csv", options=None):
        row = bind_type(parse_type(f"ROW<{columns}>"))
        every = {"connector": "filesystem", "path": str(path), "format": format, **(options or {})}
        self.path, self.types = path, row.children
        self.source = source_of(TableSpec("t", tuple(map(Field, row.names, row.children)), tuple(every.items())), {})
        self.remarks, self.counters = [], Counter()

    def open(self, split, position=None, reads=None):
        subtask = Subtask("job", 0, 0, 0, 1, lambda: 0, self.counters, self.remarks.append)
        return self.source.open(split, position, range(len(self.types)) if reads is None else reads, subtask)

    def read(self, reads=None, restoring=False):
        """With `restoring`, each batch is read by a new reader, from the stored position of the one before."""
        self.remarks, self.counters, rows = [], Counter(), []
        types = self.types if reads is None else [self.types[index] for index in reads]
        for split in self.source.splits(1):
            reader = self.open(split, reads=reads)
            while not reader.finished:
                batch = reader.read(small=restoring)
                rows += map(tuple, to_rows(batch, types)) if types else [()] * batch.size
                if restoring and not reader.finished:
                    reader.close()
                    reader = self.open(split, msgspec.msgpack.decode(msgspec.msgpack.encode(reader.position())), reads)
        return rows

    def write(self, *batches):
        """One file, flushed after each list of rows."""
        encoder = LineEncoder(self.source.files)
        with open(self.path, "wb") as out:
            file = encoder.begin(out.write)
            for rows in batches:
                file.add(encoder.convert(Batch(list(map(from_python, zip(*rows, strict=True), self.types)), len(rows))))
                file.flush()
            file.finish()
