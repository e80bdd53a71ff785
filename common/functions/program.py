"""Compiling expressions to Polars, once, and running them on batches.

Every call gets a column of its own, and all Polars expressions of one depth run in one `select`. So an operand that is
used twice is computed once, deep nesting costs linear time, and a step in Python can sit between any two others.

Every branch is computed for every row. A step that can fail or is costly therefore looks only at the rows that reach
it: see `Guard`.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from tailrace.common import arrays, physical, values
from tailrace.common.batch import START_OF_TIME, Batch
from tailrace.common.config import TIME_ZONE, Config
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import DataError
from tailrace.common.expressions import Call, Column, Expr, Literal
from tailrace.common.functions.registry import entry_of, is_deterministic
from tailrace.common.functions.user_calls import user_call
from tailrace.common.rendering import render
from tailrace.common.zones import Zone


@dataclass
class Guard:
    """The rows that reach a branch. It is computed only if a step in the branch asks for it."""

    parent: Guard | None
    condition: pl.Expr
    column: pl.Expr | None = None


@dataclass
class _Stage:
    """Steps that do not depend on each other."""

    expressions: list[pl.Expr] = field(default_factory=list)
    reads: dict[str, None] = field(default_factory=dict)
    python_steps: list[tuple[str, Callable[..., pl.Series], list[str]]] = field(default_factory=list)


class Program:
    """Computes expressions over batches. `names` are those of the input columns, for errors."""

    def __init__(self, expressions: Sequence[Expr], names: Sequence[str], config: Config) -> None:
        self.names = names
        self.config = config
        self.batch = Batch([], 0)
        self.watermark = START_OF_TIME
        self._inputs: dict[str, int] = {}
        self._depths: dict[str, int] = {}
        self._stages: dict[int, _Stage] = defaultdict(_Stage)
        self._compiled: dict[Call, tuple[pl.Expr, Guard | None]] = {}
        self._guard_uses = 0
        self._outputs = [
            node.index if isinstance(node, Column) else self._name(self.compile(node, None)) for node in expressions
        ]

    def __call__(self, batch: Batch, watermark: int = START_OF_TIME) -> list[pl.Series]:
        self.batch, self.watermark = batch, watermark
        columns = {name: batch.columns[index].alias(name) for name, index in self._inputs.items()}
        for depth in range(1, len(self._stages) + 1):
            stage = self._stages[depth]
            if stage.expressions:
                frame = pl.DataFrame([columns[name] for name in stage.reads] or None, height=batch.size)
                for column in frame.select(stage.expressions).get_columns():
                    columns[column.name] = _broadcast(column, batch.size)
            for name, step, reads in stage.python_steps:
                columns[name] = step(*(columns[read] for read in reads)).alias(name)
        self.batch = Batch([], 0)
        return [batch.columns[output] if isinstance(output, int) else columns[output] for output in self._outputs]

    def compile(self, node: Expr, guard: Guard | None) -> pl.Expr:
        """A column or a literal that holds the value of `node` in the rows that `guard` admits."""
        if isinstance(node, Literal):
            return constant(node)
        if isinstance(node, Column):
            self._inputs[f"c{node.index}"] = node.index
            return pl.col(f"c{node.index}")
        assert isinstance(node, Call)
        if node in self._compiled:
            column, computed_under = self._compiled[node]
            if computed_under is None or computed_under is guard:
                self._guard_uses += computed_under is not None
                return column
        uses_before = self._guard_uses
        lazy = not node.function and entry_of(node).lazy
        args = [] if lazy else [self.compile(arg, guard) for arg in node.args]
        implement = user_call if node.function else entry_of(node).implement
        result = implement(Invocation(self, node, guard), *args)
        column = self.pin(result if result.meta.is_column() else result.cast(physical.dtype(node.type)))
        if is_deterministic(node):
            self._compiled[node] = (column, guard if self._guard_uses > uses_before else None)
        return column

    def pin(self, expression: pl.Expr) -> pl.Expr:
        return pl.col(self._name(expression))

    def python_step(self, step: Callable[..., pl.Series], args: Sequence[pl.Expr]) -> pl.Expr:
        reads = [self._name(arg) for arg in args]
        name, stage = self._new_column(reads)
        stage.python_steps.append((name, step, reads))
        return pl.col(name)

    def reached(self, guard: Guard) -> pl.Expr:
        """A column that tells which rows reach a branch."""
        self._guard_uses += 1
        unbuilt, above = [], guard
        while above.column is None:
            unbuilt.append(above)
            if above.parent is None:
                break
            above = above.parent
        for link in reversed(unbuilt):
            holds = link.condition.fill_null(False)
            link.column = self.pin(holds if link.parent is None else holds & self.reached(link.parent))
        assert guard.column is not None
        return guard.column

    def _name(self, expression: pl.Expr) -> str:
        if expression.meta.is_column():
            return expression.meta.output_name()
        reads = expression.meta.root_names()
        name, stage = self._new_column(reads)
        stage.reads.update(dict.fromkeys(reads))
        stage.expressions.append(expression.alias(name))
        return name

    def _new_column(self, reads: Sequence[str]) -> tuple[str, _Stage]:
        name = f"t{len(self._depths)}"
        self._depths[name] = 1 + max((self._depths.get(read, 0) for read in reads), default=0)
        return name, self._stages[self._depths[name]]


@dataclass(frozen=True)
class Invocation:
    """What a function's implementation may ask of the compiler."""

    program: Program
    node: Call
    guard: Guard | None

    @property
    def type(self) -> DataType:
        return self.node.type

    @property
    def types(self) -> list[DataType]:
        return [arg.type for arg in self.node.args]

    @property
    def zone(self) -> Zone:
        return TIME_ZONE.read(self.program.config)

    def constant(self, index: int) -> Any:
        """An argument's value if it is a literal, else None."""
        arg = self.node.args[index]
        return arg.value if isinstance(arg, Literal) else None

    def argument(self, index: int) -> pl.Expr:
        """For lazy functions: compile an argument for the rows that reach this invocation."""
        return self.compile(self.node.args[index])

    def compile(self, node: Expr) -> pl.Expr:
        """For functions that are defined by others: compile an expression over this call's arguments."""
        return self.program.compile(node, self.guard)

    def on_columns(self, node: Expr) -> Callable[..., pl.Series]:
        """An expression over columns 0 and 1 as a function, for a step to use on columns such as arrays' elements."""
        program = Program([node], ["value", "other"], self.program.config)
        return lambda *columns: program(Batch(list(columns), len(columns[0])))[0]

    def where(self, condition: pl.Expr) -> Invocation:
        """This invocation, narrowed to the rows where `condition` is true."""
        return Invocation(self.program, self.node, Guard(self.guard, condition))

    def pin(self, expression: pl.Expr) -> pl.Expr:
        """Compute an expression into a column, so that it can be used many times."""
        return self.program.pin(expression)

    def apply(self, step: Callable[..., pl.Series], *args: pl.Expr) -> pl.Expr:
        """Run Python on whole columns, in which the rows that do not reach this call are NULL.

        A DataError or ValueError that `step` raises gets the expression's text.
        """

        def run(*columns: pl.Series) -> pl.Series:
            try:
                return step(*columns)
            except (DataError, ValueError) as error:
                raise self.error(str(error)) from None

        if self.guard is not None:
            args = tuple(pl.when(self.program.reached(self.guard)).then(arg) for arg in args)
        return self.program.python_step(run, args)

    def each(self, step: Callable[..., Any], *args: pl.Expr, skip_nulls: bool = True) -> pl.Expr:
        """Run Python once for each distinct combination of the call's arguments, as the values of `values.py`."""

        def run(*columns: pl.Series) -> pl.Series:
            frame = arrays.frame_of(columns).with_row_index("row")
            first_rows = frame.select(pl.col("row").first().over(frame.columns[1:])).to_series()
            distinct = frame.filter(first_rows == frame["row"]).get_columns()
            records = zip(*map(values.to_python, distinct[1:], self.types), strict=True)
            results = [None if skip_nulls and None in record else step(*record) for record in records]
            return values.from_python(results, self.type).gather(distinct[0].search_sorted(first_rows))

        return self.apply(run, *args)

    def patch(self, quick: pl.Expr, unsure: pl.Expr, step: Callable[..., pl.Series], *args: pl.Expr) -> pl.Expr:
        """`quick`, except in the `unsure` rows. Those alone go through a slower `step`, if a batch has any."""

        def run(result: pl.Series, redo: pl.Series, *columns: pl.Series) -> pl.Series:
            if not redo.any():
                return result
            redone = step(*(column.filter(redo) for column in columns)).cast(result.dtype)
            return redone.gather(redo.cum_sum().clip(1) - 1).zip_with(redo.fill_null(False), result)

        return self.apply(run, quick, unsure, *args)

    def fail_where(self, condition: pl.Expr, cause: str, *shown: pl.Expr) -> None:
        """Fail the job at the first row that reaches this call and meets `condition`. Each {} shows a value."""

        def check(failed: pl.Series, *columns: pl.Series) -> pl.Series:
            if failed.any():
                row = failed.arg_true()[0]
                raise self.error(cause.format(*(column[row] for column in columns)))
            return failed

        reached = condition if self.guard is None else condition & self.program.reached(self.guard)
        self.program.python_step(check, [reached, *shown])

    def error(self, cause: str) -> DataError:
        return DataError(f"{render(self.node, self.program.names)} failed: {cause}")


def constant(node: Literal) -> pl.Expr:
    target = physical.dtype(node.type)
    if node.value is None or node.type.kind is Kind.DECIMAL:
        return pl.lit(node.value, target)
    if isinstance(target, pl.Decimal):
        return physical.from_unscaled(pl.lit(node.value, pl.Int128), node.type)
    return pl.lit(node.value, _stored_dtype(target)).cast(target)


def column_of(constants: Sequence[Any], sql_type: DataType) -> pl.Series:
    """The values of many literals of one scalar type."""
    target = physical.dtype(sql_type)
    return pl.Series(values=constants, dtype=target if isinstance(target, pl.Decimal) else _stored_dtype(target)).cast(
        target
    )


@functools.cache
def _stored_dtype(dtype: pl.DataType) -> pl.DataType:
    return pl.Series(dtype=dtype).to_physical().dtype


def _broadcast(column: pl.Series, size: int) -> pl.Series:
    return column if len(column) == size else column.new_from_index(0, size)
