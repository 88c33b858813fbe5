"""Whole statements: reads and writes, as literal SQL, prepared, or through a cursor."""
import re
from dataclasses import dataclass

from .choices import subtree
from .expressions import Column
from .queries import Queries, columns_of, named
from .schema import TYPES, Table

# Stored values stay small however often they are rewritten, and fit their columns.
BOUNDED = {"int": "({} % 50)", "text": "left({}, 5)", "numeric": "({} % 50)"}
TABLE_COLUMN = re.compile(rf"\w+\.({'|'.join(TYPES)})")
DEFAULTS = {"int": "0", "text": "''"}


@dataclass
class Case:
    """Statements whose answers are compared one by one."""
    statements: list[str]
    writes: bool
    ordered: bool
    choices: list  # those that shrinking can try to simplify


class Statements(Queries):
    @staticmethod
    def stored(table: Table, column: str, value: str) -> str:
        if not TABLE_COLUMN.fullmatch(value):
            value = BOUNDED.get(TYPES[column], "{}").format(value)
        return f"coalesce({value}, {DEFAULTS[TYPES[column]]})" if column in table.primary_key else value

    @subtree
    def target_columns(self, table: Table) -> list[str]:
        required = table.primary_key or ([] if self.chance(0.1) else table.key)
        others = [column for column in TYPES if column not in required and self.chance(0.5)]
        columns = [*required, *others] or ["b"]
        return columns[::-1] if self.chance(0.5) else columns

    @subtree
    def assignments(self, table: Table, alias: str, scope: list[Column], depth: int, may_move: bool = True) -> str:
        # A primary key is only set to itself or to a constant. Anything else conflicts or not by the order of rows.
        fixed = table.primary_key or (table.key if not may_move else [])
        free = [column for column in ("b", "a", "s", "n", "e", "k", "id") if column not in fixed]
        columns = list(dict.fromkeys(self.pick(free) for _ in range(self.pick([1, 1, 2]))))
        if len(columns) == 2 and depth > 0 and self.chance(0.2):
            source, inner = self.source(scope, 0)
            values = [self.stored(table, column, self.aggregate(TYPES[column], inner)) for column in columns]
            return f"({', '.join(columns)}) = (SELECT {', '.join(values)}{source})"
        values = {c: self.stored(table, c, self.expression(TYPES[c], scope, depth)) for c in columns}
        key = table.key[0]
        if key not in values and self.chance(0.2):
            moved = may_move and self.chance(0.6)
            values[key] = self.literal(TYPES[key], nullable=False) if moved else f"{alias}.{key}"
        return ", ".join(f"{column} = {value}" for column, value in values.items())

    @subtree
    def returning(self, scope: list[Column]) -> str:
        if not self.chance(0.4):
            return ""
        return f" RETURNING {named([self.expression(type, scope, 0) for type in self.output_types()])}"

    @subtree
    def inserted_rows(self, table: Table, columns: list[str], depth: int) -> str:
        if not self.chance(0.45):
            rows = [", ".join(self.literal(TYPES[column], column not in table.primary_key) for column in columns)
                    for _ in range(self.pick([1, 1, 2, 5]))]
            return "VALUES " + ", ".join(f"({row})" for row in rows)
        if not self.chance(0.5):
            source, scope = self.table()
            source += self.where(scope, [], depth)
            same = dict(zip(TYPES, scope))
            values = [same[c].sql if not self.chance(0.3) else self.expression(TYPES[c], scope, 0) for c in columns]
        else:
            types = [TYPES[column] for column in columns]
            source, scope = self.derived(f"({self.query(types, [], depth, limited=True)})", types)
            values = [column.sql for column in scope]
        outputs = ", ".join(self.stored(table, column, value) for column, value in zip(columns, values))
        if not table.primary_key:
            return f"SELECT {outputs} FROM {source}"
        # One row for each key, or which of them wins would depend on the plan.
        keys = [columns.index(column) + 1 for column in table.primary_key]
        order = keys + [n for n in range(1, len(columns) + 1) if n not in keys]
        return (f"SELECT DISTINCT ON ({', '.join(map(str, keys))}) {outputs} FROM {source} "
                f"ORDER BY {', '.join(map(str, order))}")

    @subtree
    def insert(self, table: Table, alias: str, depth: int) -> str:
        columns = self.target_columns(table)
        sql = f"INSERT INTO {table.name} AS {alias} ({', '.join(columns)}) {self.inserted_rows(table, columns, depth)}"
        if not table.primary_key:
            return sql
        scope = columns_of(table, alias) + columns_of(table, "excluded")
        return sql + self.weighted(
            (2, lambda: ""),
            (2, lambda: " ON CONFLICT DO NOTHING"),
            (3, lambda: f" ON CONFLICT ({', '.join(table.primary_key)}) DO UPDATE SET "
                        f"{self.assignments(table, alias, scope, 0, may_move=False)}{self.where(scope, [], 0)}"))()

    @subtree
    def unique_source(self, scope: list[Column], depth: int) -> tuple[str, list[Column], str]:
        """A relation, its columns, and a condition under which each target row matches at most one of its rows."""
        source, inner = self.source([], depth - 1)
        outputs = [self.column("int", inner, 8).sql, self.aggregate("int", inner), self.aggregate("text", inner)]
        relation, columns = self.derived(f"(SELECT {named(outputs)}{source} GROUP BY 1)", ["int", "int", "text"])
        return relation, columns, f"{self.column('int', scope, 8).sql} = {columns[0].sql}"

    @subtree
    def update(self, table: Table, alias: str, depth: int) -> str:
        scope, head = columns_of(table, alias), f"UPDATE {table.name} {alias} SET "
        shape = self.weighted((6, "alone"), (2, "any source"), (2, "unique source"))
        if shape == "alone":
            return head + self.assignments(table, alias, scope, depth) + self.where(scope, [], depth)
        if shape == "any source":  # which of several matches is used varies, so the new values ignore it
            source, columns = self.from_clause([], depth - 1, self.pick([1, 1, 2]))
            condition, usable = self.join_condition(scope, columns), scope
        else:
            source, columns, condition = self.unique_source(scope, depth)
            usable = columns + scope
        return (f"{head}{self.assignments(table, alias, usable, 0)} FROM {source}"
                f"{self.where(scope + columns, [], 0, [condition])}")

    @subtree
    def delete(self, table: Table, alias: str, depth: int) -> str:
        scope, head = columns_of(table, alias), f"DELETE FROM {table.name} {alias}"
        if not self.chance(0.35):
            return head + self.where(scope, [], depth, [self.predicate(scope, depth, 1)])
        source, columns = self.from_clause([], depth - 1, self.pick([1, 1, 2]))
        conditions = [self.join_condition(scope, columns), self.predicate(scope + columns, 0, 0)]
        return f"{head} USING {source}{self.where(scope + columns, [], 0, conditions)}"

    @subtree
    def merge(self, table: Table, alias: str, depth: int) -> str:
        scope = columns_of(table, alias)
        is_unique = self.chance(0.7)
        if is_unique:
            source, columns, condition = self.unique_source(scope, depth)
        else:
            source, columns = self.table()
            condition = f"{self.equality(scope, columns)} AND {alias}.id = {columns[1].sql}"
        if self.chance(0.25):
            condition += f" AND {self.key_filter(scope + columns)}"

        actions = []
        if is_unique and self.chance(0.35):
            actions.append(f"MATCHED AND {self.predicate(scope + columns, 0, 1)} THEN "
                           + self.pick(["DELETE", "DO NOTHING"]))
        inserts = self.chance(0.65)
        if not inserts or self.chance(0.8):
            may_move = not table.primary_key
            actions.append(f"MATCHED THEN UPDATE SET {self.assignments(table, alias, columns + scope, 0, may_move)}")
        if inserts:
            names = self.target_columns(table)
            values = [self.stored(table, name, self.expression(TYPES[name], columns, 0)) for name in names]
            if "k" in names and self.chance(0.6):
                values[names.index("k")] = self.stored(table, "k", columns[0].sql)
            actions.append(f"NOT MATCHED THEN INSERT ({', '.join(names)}) VALUES ({', '.join(values)})")
        return f"MERGE INTO {table.name} {alias} USING {source} ON {condition} WHEN " + " WHEN ".join(actions)

    @subtree
    def write(self, depth: int) -> str:
        table, alias = self.pick(self.tables), self.alias()
        generate = self.weighted((6, self.insert), (6, self.update), (2, self.delete), (2.5, self.merge))
        sql = generate(table, alias, depth)
        if generate == self.merge:
            return sql
        if not self.chance(0.12):
            return sql + self.returning(columns_of(table, alias))
        name = self.alias("w")
        reader = self.with_cte(name, ["int", "int", "text"], lambda: self.select(self.output_types(), [], 1))
        return f"WITH {name} AS ({sql} RETURNING {alias}.k, {alias}.a, {alias}.s) {reader}"

    @subtree
    def locking_read(self) -> str:
        source, scope = self.table()
        if self.chance(0.4):
            other, other_scope = self.table()
            source, scope = f"{source} JOIN {other} ON {self.join_condition(scope, other_scope)}", scope + other_scope
        outputs = named([self.expression(type, scope, 0) for type in self.output_types()])
        return (f"SELECT {outputs} FROM {source}{self.where(scope, [], 1)} "
                f"FOR {self.pick(['UPDATE', 'SHARE', 'UPDATE SKIP LOCKED'])}")

    def statement(self) -> tuple[str, bool, bool, str]:
        """The SQL, whether it writes, whether its rows are ordered, and how it is to be run."""
        kind = self.weighted((14, "read"), (5, "write"), (0.4, "locking read"))
        ordered = self.chance(0.4) and kind == "read"
        manner = self.weighted((12, "literal"), (4, "prepared"), (1.5 * ordered, "cursor"))
        depth = self.weighted((2, 0), (5, 1), (3, 2))
        self.parameters = [] if manner == "prepared" else None
        if kind == "write":
            return self.write(max(depth, 1)), True, False, manner
        sql = self.query(self.output_types(), [], depth, ordered) if kind == "read" else self.locking_read()
        return sql, False, ordered, manner


def make_case(tables: list[Table], seed: str, simplified: frozenset = frozenset()) -> Case:
    """A statement is run twice with different values, which is when a cached plan could go wrong."""
    first, second = (Statements(tables, seed, simplified, variant) for variant in (0, 1))
    (sql, writes, ordered, manner), (other_sql, *_) = first.statement(), second.statement()
    if manner == "cursor":
        statements = [f"DECLARE c SCROLL CURSOR WITH HOLD FOR {sql}", "FETCH 3 FROM c", "FETCH BACKWARD 2 FROM c",
                      "FETCH ALL FROM c", "FETCH ABSOLUTE 2 FROM c", "CLOSE c"]
    elif first.parameters:
        statements = [f"PREPARE p ({', '.join(type for type, _ in first.parameters)}) AS {sql}",
                      *(f"EXECUTE p ({', '.join(value for _, value in one.parameters)})" for one in (first, second)),
                      "DEALLOCATE p"]
    else:
        statements = [sql, other_sql]
    repeated = first.chance(0.4) or manner == "cursor" or first.parameters
    return Case(statements if repeated else statements[:1], writes, ordered, first.made)
