"""Evaluates one SQL expression over columns of Python values, with no job around it."""

from tailrace.common import physical, values
from tailrace.common.batch import Batch
from tailrace.common.functions import Program
from tailrace.common.plan.node import Field
from tailrace.jobmanager.binder import Binder, Catalog
from tailrace.jobmanager.binder.type_names import bind_type
from tailrace.jobmanager.sql import parse_expression, parse_type


class Expression:
    """`columns` are declared as in CREATE TABLE. Call it with a list of values for each."""

    def __init__(self, sql, columns, config=None):
        self._row = bind_type(parse_type(f"ROW<{columns}>"))
        scope = Binder(Catalog(), config or {}).scope_of_fields(map(Field, self._row.names, self._row.children))
        bound = scope.bind(parse_expression(sql))
        self.type = bound.type
        self._program = Program([bound], self._row.names, config or {})

    def __call__(self, *columns):
        batch = Batch(list(map(values.from_python, columns, self._row.children)), len(columns[0]))
        (result,) = self._program(batch)
        assert result.dtype == physical.dtype(self.type)
        return values.to_python(result, self.type)


def value_of(sql):
    return Expression(sql, "unused INT")([0])[0]
