"""Tables that wait for their `select`: after `group_by`, `window` or `over_window`."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tailrace.common import datatypes as t
from tailrace.common.plan.node import Node
from tailrace.jobmanager.binder import Binder
from tailrace.jobmanager.binder.batch_windows import rewritten
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.binder.grouping import aggregate_calls
from tailrace.jobmanager.sql import Syntax
from tailrace.table import row_based
from tailrace.table._selection import WINDOW_PARTS, Item, expressions_of, items_of, spread, unaliased
from tailrace.table._summary import summary
from tailrace.table._syntax import called, column, literal_syntax, node, refusal
from tailrace.table.expression import Expression
from tailrace.table.window import GroupWindow, OverWindow

if TYPE_CHECKING:
    from tailrace.table.table import Table


class GroupedTable:
    def __init__(self, table: Table, keys: Sequence[Syntax]) -> None:
        self._table = table
        self._keys = {_key_name(key): unaliased(key) for key in keys}
        self._results: dict[str, Syntax] = {}

    def select(self, *fields: Expression) -> Table:
        items, rows = self._items(fields), self._table._scope()
        table = self._table._select(items, group_by=list(self._keys.values()))
        # A group has a row, so Flink's Table API declares these NOT NULL where their argument is.
        filled = [
            field
            for field, (_, value) in zip(table._node.fields, items, strict=True)
            if self._keys and value.kind == "call" and parts_of(value).name in ("SUM", "MIN", "MAX", "AVG")
            if not rows.bind(parts_of(value).args[0]).type.nullable
        ]
        return table._with_nullable(filled, False)

    def aggregate(self, func: Any) -> AggregatedTable:
        """The function's results become columns beside the keys, for the `select` that must follow."""
        grouped, table = copy.copy(self), self._table
        binder = table._env._session.binder()
        grouped._results = row_based.aggregate_columns(binder, table._node, table._call(func), self._unseen())
        return AggregatedTable(grouped)

    def flat_aggregate(self, func: Any) -> FlatAggregateTable:
        def build(binder: Binder, source: Node, call: object) -> Node:
            return row_based.flat_aggregate(binder, source, self._keys, call)

        return FlatAggregateTable(self._table._by_rows(build, func))

    def _unseen(self) -> list[str]:
        """The columns that a function of whole rows does not get."""
        return []

    def _items(self, fields: Sequence[Expression]) -> list[Item]:
        rows = self._table._scope()
        items = items_of(rows, spread(rows, expressions_of(fields)))
        aggregates = {found for item in items for found in aggregate_calls(rows, item.value)}

        def outside_aggregates(syntax: Syntax) -> Syntax | None:
            return syntax if syntax in aggregates else self._known(syntax)

        return [Item(name, rewritten(value, outside_aggregates)) for name, value in items]

    def _known(self, syntax: Syntax) -> Syntax | None:
        return (self._keys | self._results).get(summary(syntax)) if syntax.kind == "column" else None


class WindowGroupedTable(GroupedTable):
    def __init__(self, table: Table, keys: Sequence[Syntax], window: GroupWindow) -> None:
        super().__init__(table, keys)
        self._window = window
        if self._keys.pop(window._name, None) is None:
            raise refusal(f"group_by must list the window `{window._name}`.", f'Add col("{window._name}").')

    def select(self, *fields: Expression) -> Table:
        if self._window._length.kind == "row_interval":
            return self._counted(self._items(fields))
        table = self._table._select(self._items(fields), group_by=[*self._keys.values(), self._window._call()])
        bounds = (field for field in table._node.fields if field.window and field.window.part != "time")
        rowtimes = (field for field in table._node.fields if field.time == "ROWTIME")
        return table._with_nullable([*bounds, *rowtimes])  # As Flink's Table API declares them.

    def flat_aggregate(self, func: Any) -> FlatAggregateTable:
        raise refusal("`flat_aggregate` is not supported on a window.")

    def _unseen(self) -> list[str]:
        return [summary(self._window._arguments()[0])]

    def _known(self, syntax: Syntax) -> Syntax | None:
        if syntax.kind not in WINDOW_PARTS:
            return super()._known(syntax)
        if summary(syntax.children[0]) != self._window._name:
            raise syntax.error(f"`{syntax.kind}` is a part of the window `{self._window._name}`.")
        if self._window._length.kind == "row_interval":
            raise syntax.error(f"A window of rows has no `{syntax.kind}`.")
        return self._window._call(syntax.kind)

    def _counted(self, items: Sequence[Item]) -> Table:
        """A window of n rows is the frame of an OVER window at its last row."""
        rows, (time, *lengths) = self._table._scope(), self._window._arguments()
        if self._window._kind == "SESSION" or any(each.kind != "row_interval" for each in lengths):
            raise refusal("Only Tumble and Slide count rows, and then with row_interval for every length.")
        step, size = (rows.constant(lengths[at].children[0], t.INTEGERS, "a number of rows") for at in (0, -1))
        if min(step, size) < 1:
            raise refusal("A window needs at least one row.")
        frame = node("row_interval", literal_syntax(size - 1))
        last_rows = OverWindow(tuple(self._keys.values()), time, frame)._syntax()
        all_rows = OverWindow(tuple(self._keys.values()), time, node("unbounded", text="UNBOUNDED_ROW"))._syntax()
        changes = {each: node("over", each, last_rows) for item in items for each in aggregate_calls(rows, item.value)}
        selected = [Item(name, rewritten(value, changes.get)) for name, value in items]
        numbered = self._table._select(
            [*selected, Item("$rows", node("over", called("COUNT", node("star")), all_rows))]
        )
        count = Expression(column("$rows"))
        return numbered.where((count >= size) & ((count - size) % step == 0)).drop_columns(count)


class AggregatedTable:
    def __init__(self, grouped: GroupedTable) -> None:
        self._grouped = grouped

    def select(self, *fields: Expression) -> Table:
        every = [*map(column, self._grouped._keys | self._grouped._results)]
        chosen = (each for field in expressions_of(fields) for each in (every if field.kind == "star" else [field]))
        return self._grouped.select(*map(Expression, chosen))


class FlatAggregateTable:
    def __init__(self, table: Table) -> None:
        self._table = table

    def select(self, *fields: Expression) -> Table:
        return self._table.select(*fields)


class GroupWindowedTable:
    def __init__(self, table: Table, window: GroupWindow) -> None:
        if not isinstance(window, GroupWindow):
            raise refusal(f"`window` takes a Tumble, a Slide or a Session, not {window!r}.")
        window._arguments()
        self._table = table
        self._window = window

    def group_by(self, *fields: Expression) -> WindowGroupedTable:
        return WindowGroupedTable(self._table, spread(self._table._scope(), expressions_of(fields)), self._window)


class OverWindowedTable:
    def __init__(self, table: Table, windows: Sequence[OverWindow]) -> None:
        if not windows or not all(isinstance(window, OverWindow) for window in windows):
            raise refusal("`over_window` takes windows that start with Over.partition_by or Over.order_by.")
        self._table = table
        self._windows = [window._named() for window in windows]

    def select(self, *fields: Expression) -> Table:
        return self._table._select(self._table._items(fields), windows=self._windows)


def _key_name(key: Syntax) -> str:
    return str(key.children[1].text) if key.kind == "as" else summary(key)
