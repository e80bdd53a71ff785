"""Computing a SQL expression over whole columns, without a plan or a cluster."""

from tailrace.common import values
from tailrace.common.batch import Batch
from tailrace.common.functions import Program
from tailrace.common.plan.node import Field
from tailrace.jobmanager.binder.catalog import Catalog
from tailrace.jobmanager.binder.scope import Binder
from tailrace.jobmanager.sql import parse_expression


def computed(sql, zone="UTC", **columns):
    """Each column is a type and a list of Python values."""
    config = {"table.local-time-zone": zone}
    scope = Binder(Catalog(), config).scope_of_fields(Field(name, sql_type) for name, (sql_type, _) in columns.items())
    bound = scope.bind(parse_expression(sql))
    series = [values.from_python(items, sql_type) for sql_type, items in columns.values()]
    (result,) = Program([bound], list(columns), config)(Batch(series, len(series[0]) if series else 1))
    return values.to_python(result, bound.type)
