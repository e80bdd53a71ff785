"""Random queries over the tables of `random_tables.py`, in Flink's SQL and in DuckDB's.

Every query has one right answer, and no row can make it fail. Text in the form «a¦b» is a for Flink and b for DuckDB.
"""

import itertools
import re
from typing import NamedTuple

from tests.support.random_tables import COLUMNS, TABLES, VALUES

TYPES = ["INT", "INT", "INT", "STRING", "DECIMAL", "BOOLEAN"]
SQL_TYPES = {"INT": "INT", "STRING": "«STRING¦TEXT»", "DECIMAL": "DECIMAL(12, 2)", "BOOLEAN": "BOOLEAN"}
COMPARISONS = ["=", "<>", "<", "<=", ">", ">="]


class Scope(NamedTuple):
    """Columns as (name, type)."""

    own: list
    outer: list | None = None
    """None outside any subquery."""

    def inner(self):
        return [*self.own, *(self.outer or [])]


def draw_query(random):
    """The query for tailrace, and the same for DuckDB."""
    types = random.choices(TYPES, k=random.randint(1, 3))
    text = Generator(random).query(types, random.choice([1, 1, 2, 2, 3]), None)
    return _dialect(text, 1), _dialect(text, 2)


def _dialect(text, group):
    count = 1
    while count:
        text, count = re.subn("«([^«¦»]*)¦([^«¦»]*)»", lambda match: match[group], text)
    return text


class Generator:
    """A query's columns are called c0, c1, ... `depth` is how many more levels of queries may be nested."""

    def __init__(self, random):
        self.random = random
        self.aliases = (f"t{number}" for number in itertools.count())

    def chance(self, share):
        return self.random.random() < share

    def query(self, types, depth, outer):
        shapes = [self.select] * 5 + [self.aggregate] * 3 + [self.set_operation, self.top_n] * (depth > 0)
        return self.random.choice(shapes)(types, depth, outer)

    def select(self, types, depth, outer):
        rows, scope = self.rows(depth, outer)
        items = [self.value(each, scope, 2, depth) for each in types]
        return f"SELECT {'DISTINCT ' * self.chance(0.15)}{_listed(items)} {rows}"

    def aggregate(self, types, depth, outer, keyless=False):
        rows, scope = self.rows(depth, outer)
        candidates = [column for column in scope.own if column[1] != "ARRAY"]
        keys = [] if keyless else self.random.sample(candidates, min(len(candidates), self.random.choice([0, 1, 1, 2])))
        results = [(self.aggregate_call(each, scope), each) for each in [*types, "INT"]]
        grouped = Scope([*keys, *results], outer)
        items = [self.value(each, grouped, 1, 0) for each in types[1:]]
        having = [self.condition(Scope(keys, outer), 1, depth)] if keys and self.chance(0.15) else []
        having += [self.condition(grouped, 1, 0)] * self.chance(0.25)
        names = ", ".join(name for name, _ in keys)
        if len(keys) > 1 and self.chance(0.3):
            names = f"{keys[0][0]}, {self.random.choice(['ROLLUP', 'CUBE'])} ({keys[1][0]})"
        if not keys and outer is None:  # As in Flink, a streaming aggregate has no row for no input.
            having.append("«TRUE¦COUNT(*) > 0»")
        clauses = f" GROUP BY {names}" * bool(keys) + f" HAVING {' AND '.join(having)}" * bool(having)
        return f"SELECT {_listed([results[0][0], *items])} {rows}{clauses}"

    def aggregate_call(self, result, scope):
        own = Scope(scope.own)
        any_column = self.random.choice([name for name, kind in scope.own if kind != "ARRAY"])
        # An aggregate of nothing but outer columns would belong to the outer query.
        value = self.value(result, scope if self.chance(0.1) else own, 1, 0)
        value = f"CASE WHEN {any_column} IS NOT NULL THEN {value} END" if scope.outer else value
        calls = [f"MIN({value})", f"MAX({value})"]
        if result in ("INT", "DECIMAL"):
            calls += [f"SUM({value})", f"SUM(DISTINCT {value})"]
        if result == "INT":
            calls += ["COUNT(*)", "COUNT(*)", f"COUNT({any_column})", f"COUNT(DISTINCT {any_column})"]
        condition = f" FILTER (WHERE {self.condition(own, 0, 0)})" * self.chance(0.15)
        return f"CAST({self.random.choice(calls)}{condition} AS {SQL_TYPES[result]})"

    def set_operation(self, types, depth, outer):
        operator = self.random.choice(["UNION", "INTERSECT", "EXCEPT"]) + self.random.choice(["", " ALL"])
        return f"({self.query(types, depth - 1, outer)}) {operator} ({self.query(types, depth - 1, outer)})"

    def top_n(self, types, depth, outer):
        """Sorts by all columns, so that only equal rows tie."""
        inner_types = [*types, *self.random.choices(TYPES, k=self.random.randint(0, 1))]
        rows = f"({self.query(inner_types, depth - 1, outer)}) AS {next(self.aliases)}"
        columns = [f"c{index}" for index in range(len(inner_types))]
        selected, limit = columns[: len(types)], self.random.randint(1, 3)
        self.random.shuffle(columns)
        partition = f"PARTITION BY {columns.pop()} " if len(columns) > 1 and self.chance(0.7) else ""
        order = ", ".join(
            f"{name} {self.random.choice(['ASC', 'DESC'])} NULLS {self.random.choice(['FIRST', 'LAST'])}"
            for name in columns
        )
        if not partition and self.chance(0.5):
            offset = f" OFFSET {self.random.randint(1, 2)}" * self.chance(0.3)
            ranked = f"SELECT * FROM {rows} ORDER BY {order} LIMIT {limit}{offset}"
            return f"SELECT {_listed(selected)} FROM ({ranked}) AS {next(self.aliases)}"
        if types[0] == "INT" and self.chance(0.4):
            selected[0] = "CAST(place AS INT)"
        ranked = f"SELECT *, ROW_NUMBER() OVER ({partition}ORDER BY {order}) AS place FROM {rows}"
        test = self.random.choice(["<=", "<=", "="])
        return f"SELECT {_listed(selected)} FROM ({ranked}) AS {next(self.aliases)} WHERE place {test} {limit}"

    def rows(self, depth, outer):
        """FROM and WHERE, and their scope."""
        text, columns = self.table(depth, outer)
        for _ in range(self.random.choice([0, 0, 0, 1, 1, 2]) if depth else 0):
            joined, added = self.join(columns, depth, outer)
            text, columns = f"{text} {joined}", [*columns, *added]
        scope = Scope(columns, outer)
        terms = [self.link(columns, outer)] if outer and self.chance(0.7) else []
        terms += [self.condition(scope, 1, depth) for _ in range(self.random.choice([0, 0, 1, 1, 2]) - len(terms))]
        if depth and self.chance(0.25):
            terms.append(self.subquery_test(scope, depth))
        return f"FROM {text}" + f" WHERE {' AND '.join(terms)}" * bool(terms), scope

    def table(self, depth, outer, derived=False):
        alias = next(self.aliases)
        if derived or (depth and self.chance(0.3)):
            types = ["INT", *self.random.choices(TYPES, k=self.random.randint(0, 2))]
            columns = [(f"{alias}.c{index}", each) for index, each in enumerate(types)]
            return f"({self.query(types, depth - 1, outer)}) AS {alias}", columns
        columns = [(f"{alias}.{name}", kind) for name, kind in COLUMNS.items()]
        return f"{self.random.choice(TABLES)} AS {alias}", columns

    def join(self, left, depth, outer):
        arrays = [name for name, kind in left if kind == "ARRAY"]
        if arrays and self.chance(0.12):
            alias = next(self.aliases)
            table = f"UNNEST({self.random.choice(arrays)}) AS {alias} (element)"
            joined = self.random.choice([f"CROSS JOIN {table}", f"LEFT JOIN {table} ON TRUE"])
            return joined, [(f"{alias}.element", "INT")]
        if self.chance(0.15):
            table, right = self.table(depth, Scope(left, outer).inner(), derived=True)
            return self.random.choice([f"CROSS JOIN LATERAL {table}", f"LEFT JOIN LATERAL {table} ON TRUE"]), right
        table, right = self.table(depth, outer)
        if self.chance(0.08):
            return f"CROSS JOIN {table}", right
        terms = [self.link(right, left)]
        terms += [self.condition(Scope([*left, *right], outer), 1, 0)] * self.chance(0.35)
        kind = self.random.choice(["INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL"])
        return f"{kind} JOIN {table} ON {' AND '.join(terms)}", right

    def link(self, columns, others):
        """A comparison of a column of each."""
        pairs = [(a, b) for a, kind in columns for b, other in others if kind == other != "ARRAY"]
        if not pairs:
            return "TRUE"
        a, b = self.random.choice(pairs)
        return f"({a} {self.random.choice(['='] * 6 + ['IS NOT DISTINCT FROM', '<', '<>'])} {b})"

    def value(self, kind, scope, size, depth):
        if depth and self.chance(0.08):
            return self.scalar_subquery(kind, scope, depth)
        if kind == "BOOLEAN" and size and self.chance(0.7):
            return self.condition(scope, size - 1, depth)
        if not size or self.chance(0.6):
            return self.leaf(kind, scope)
        a, b = (self.value(kind, scope, size - 1, depth) for _ in range(2))
        choices = [f"COALESCE({a}, {b})", f"CASE WHEN {self.condition(scope, size - 1, depth)} THEN {a} ELSE {b} END"]
        if kind == "INT":
            choices += [f"({a} + {b})", f"({a} - {b})", f"({a} * {b} % 7)", f"({a} «/¦//» NULLIF({b}, 0))", f"ABS({a})"]
        elif kind == "DECIMAL":
            choices += [f"({a} + {b})", f"({a} - {self.leaf('INT', scope)})"]
        elif kind == "STRING":
            choices += [f"({a} || {b})", f"UPPER({a})", f"CAST({self.leaf('INT', scope)} AS {SQL_TYPES[kind]})"]
        return self.random.choice(choices)

    def leaf(self, kind, scope):
        columns = scope.inner() if self.chance(0.15) else scope.own
        if (names := [name for name, each in columns if each == kind]) and self.chance(0.9):
            return self.random.choice(names)
        value = self.random.choice(VALUES[kind])
        text = "NULL" if value is None else f"'{value}'" if kind == "STRING" else str(value)
        return f"CAST({text} AS {SQL_TYPES[kind]})"

    def condition(self, scope, size, depth):
        if depth and self.chance(0.2):
            return self.subquery_test(scope, depth)
        if size and self.chance(0.35):
            a, b = (self.condition(scope, size - 1, depth) for _ in range(2))
            return self.random.choice([f"({a} AND {b})", f"({a} OR {b})", f"(NOT {a})", f"({a} IS NOT TRUE)"])
        kind = self.random.choice(TYPES[:-1])
        a, b, c = self.value(kind, scope, size, depth), self.leaf(kind, scope), self.leaf(kind, scope)
        b = self.leaf(kind, Scope([])) if a == b else b
        tests = [f"{self.random.choice(COMPARISONS)} {b}"] * 4 + [f"IS DISTINCT FROM {b}", f"BETWEEN {b} AND {c}"]
        tests += ["IS NULL", "IS NOT NULL", f"IN ({b}, {c})", f"NOT IN ({b}, {c})"]
        return f"({a} {self.random.choice(tests)})"

    def subquery_test(self, scope, depth):
        outer = scope.inner() if self.chance(0.7) else []
        negation, shape = self.random.choice(["", "NOT "]), self.random.choice(["exists", "in", "in", "pair", "some"])
        types = self.random.choices(TYPES[:-1], k=1 + (shape == "pair"))
        query, values = self.query(types, depth - 1, outer), [self.leaf(each, scope) for each in types]
        if shape == "exists":
            return f"({negation}EXISTS ({query}))"
        if shape == "in":
            return f"({values[0]} {negation}IN ({query}))"
        if shape == "some":
            return f"({values[0]} {self.random.choice(COMPARISONS)} {self.random.choice(['SOME', 'ALL'])} ({query}))"
        # DuckDB does not compare rows with NULLs as the standard says, so it gets the definition.
        alias = next(self.aliases)
        rows = f"SELECT 1 FROM ({query}) AS {alias} WHERE ({alias}.c0 = {values[0]} AND {alias}.c1 = {values[1]})"
        defined = f"CASE WHEN EXISTS ({rows}) THEN TRUE WHEN NOT EXISTS ({rows} IS NULL) THEN FALSE END"
        return f"(«({', '.join(values)}) {negation}IN ({query})¦{negation}{defined}»)"

    def scalar_subquery(self, kind, scope, depth):
        if self.chance(0.7):
            return f"({self.aggregate([kind], depth - 1, scope.inner(), keyless=True)})"
        table, columns = self.table(0, None)
        key, value = self.leaf("INT", scope), self.leaf(kind, Scope(columns, scope.inner()))
        return f"(SELECT {value} FROM {table} WHERE {columns[0][0]} = {key})"


def _listed(items):
    return ", ".join(f"{item} AS c{index}" for index, item in enumerate(items))
