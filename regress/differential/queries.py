"""SELECT statements whose rows, as a multiset, are the same under every plan."""
from support.cluster import MAJOR_VERSION

from .choices import subtree
from .expressions import COMPARISONS, Column, Expressions
from .schema import TYPES, Table

FRAMES = ["", " RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING", " GROUPS BETWEEN 1 PRECEDING AND CURRENT ROW"]
# Older servers take a column that WHERE fixes, or equates with another, to be in order although a grouping set has
# nulled it. Their ORDER BY and DISTINCT then go wrong, so they must not see the sets' order.
SORTS_GROUPING_SETS = MAJOR_VERSION >= 18


def columns_of(table: Table, alias: str) -> list[Column]:
    return [Column(f"{alias}.{name}", type, name in table.key) for name, type in TYPES.items()]


def named(outputs: list[str]) -> str:
    return ", ".join(f"{output} AS c{n}" for n, output in enumerate(outputs))


class Queries(Expressions):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._aliases = 0
        self._ctes = []  # the (name, types) of those in scope

    def alias(self, prefix: str = "x") -> str:
        self._aliases += 1
        return f"{prefix}{self._aliases}"

    @subtree
    def output_types(self) -> list[str]:
        return ["int", *(self.any_type() for _ in range(self.pick([0, 1, 1, 2, 3])))]

    def derived(self, sql: str, types: list[str]) -> tuple[str, list[Column]]:
        alias = self.alias()
        columns = [Column(f"{alias}.c{n}", type, n == 0) for n, type in enumerate(types)]
        return f"{sql} {alias} ({', '.join(f'c{n}' for n in range(len(types)))})", columns

    @subtree
    def table(self) -> tuple[str, list[Column]]:
        table, alias = self.pick(self.tables), self.alias()
        unusual = [Column(f"({alias}.tableoid::regclass::text)", "text"), Column(f"({alias}::text)", "text"),
                   Column(f"({alias}.ctid > '(0,0)')", "bool")] if self.chance(0.1) else []
        return f"{table.name} {alias}", columns_of(table, alias) + unusual

    @subtree
    def from_item(self, outer: list[Column], depth: int) -> tuple[str, list[Column]]:
        def subquery():
            types = self.output_types()
            return self.derived(f"({self.query(types, outer, depth - 1)})", types)

        def values():
            types = self.output_types()
            rows = [f"({', '.join(map(self.literal, types))})" for _ in range(self.pick([1, 2, 4]))]
            return self.derived(f"(VALUES {', '.join(rows)})", types)

        return self.weighted(
            (16, self.table),
            (5 * (depth > 0), subquery),
            (12 * bool(self._ctes), lambda: self.derived(*self.pick(self._ctes))),
            (0.7, values),
            (0.5, lambda: self.derived(f"generate_series(0, {self.literal('int')})", ["int"])))()

    @subtree
    def join_condition(self, left: list[Column], right: list[Column], needs_equality: bool = False) -> str:
        if not needs_equality and self.chance(0.08):
            return f"{self.column('int', left).sql} {self.pick(COMPARISONS)} {self.column('int', right).sql}"
        extra = self.weighted((14, None), (2, lambda: self.equality(left, right)),
                              (4, lambda: self.predicate(left + right, 0, 1)))
        return self.equality(left, right) + (f" AND {extra()}" if extra else "")

    @subtree
    def from_clause(self, outer: list[Column], depth: int, items: int) -> tuple[str, list[Column]]:
        if items == 1:
            return self.from_item(outer, depth)
        kind = self.weighted((8, "JOIN"), (6, "LEFT JOIN"), (2, "RIGHT JOIN"), (2, "FULL JOIN"))
        if items == 2 and self.chance(0.12):
            (left, left_columns), (right, right_columns), merged = self.table(), self.table(), self.alias()
            return (f"{left} {kind} {right} USING (k) AS {merged}",
                    [Column(f"{merged}.k", "int", True), *left_columns, *right_columns])

        right_items = 2 if items > 2 and self.chance(0.3) else 1
        left, left_columns = self.from_clause(outer, depth, items - right_items)
        if depth > 0 and kind in ("JOIN", "LEFT JOIN") and self.chance(0.12):
            types = self.output_types()
            right, right_columns = self.derived(f"LATERAL ({self.query(types, left_columns, depth - 1)})", types)
            return f"{left} {kind} {right} ON true", left_columns + right_columns
        right, right_columns = self.from_clause(outer, depth, right_items)
        condition = self.join_condition(left_columns, right_columns, kind == "FULL JOIN")
        right = f"({right})" if right_items > 1 else right
        return f"{left} {kind} {right} ON {condition}", left_columns + right_columns

    @subtree
    def where(self, scope: list[Column], outer: list[Column], depth: int, conditions=()) -> str:
        conditions = [*conditions]
        correlated, pinned, filtered = self.chance(0.6), self.chance(0.22), self.chance(0.45)
        if correlated and outer:
            conditions.append(self.join_condition(scope, outer))
        if pinned:
            conditions.append(self.key_filter(scope))
        if filtered:
            conditions.append(self.predicate(scope + (outer if correlated else []), depth))
        return " WHERE " + " AND ".join(conditions) if conditions else ""

    @subtree
    def source(self, outer: list[Column], depth: int) -> tuple[str, list[Column]]:
        """FROM and WHERE."""
        nested = bool(outer) or depth == 0
        items = self.weighted((12 if nested else 5, 1), (5, 2), (0.5 if nested else 2.5, 3), (0.6 * (not nested), 4))
        clause, scope = self.from_clause(outer, depth, items)
        conditions = []
        if items < 3 and self.chance(0.1):
            other, other_scope = self.from_item(outer, depth)
            conditions = [self.join_condition(scope, other_scope)]
            clause, scope = f"{clause}, {other}", scope + other_scope
        return f" FROM {clause}{self.where(scope, outer, depth, conditions)}", scope

    @subtree
    def order_by_all(self, count: int, leading: bool = False) -> str:
        """A total order, with the first output first if `leading`."""
        first = 0 if leading else self.pick(range(count))
        return " ORDER BY " + ", ".join(f"{(first + n) % count + 1}{self.pick(['', '', ' DESC', ' NULLS FIRST'])}"
                                        for n in range(count))

    @subtree
    def plain_select(self, types: list[str], outer: list[Column], depth: int) -> str:
        source, scope = self.source(outer, depth)
        outputs = named([self.expression(type, scope, depth) for type in types])
        return self.weighted(
            (16, lambda: f"SELECT {outputs}{source}"),
            (3, lambda: f"SELECT DISTINCT {outputs}{source}"),
            (1.5, lambda: f"(SELECT DISTINCT ON (1) {outputs}{source}{self.order_by_all(len(types), True)})"))()

    @subtree
    def grouped_select(self, types: list[str], outer: list[Column], depth: int, single_row: bool = False) -> str:
        source, scope = self.source(outer, depth)
        parameters, self.parameters = self.parameters, None  # two uses of an expression must look the same
        variant, self.variant = self.variant, 0
        groups = [self.column(type, scope) if not self.chance(0.15) else
                  Column(f"coalesce({self.expression(type, scope, 0)}, {self.literal(type)})", type)
                  for type in [*types, "int"][:0 if single_row else self.pick([0, 1, 1, 1, 2])]]
        self.parameters, self.variant = parameters, variant
        outputs = [groups[n].sql if n < len(groups) and not self.chance(0.15) else self.aggregate(type, scope)
                   for n, type in enumerate(types)]
        if not groups:
            having = f" HAVING count(*) > {self.literal('int')}" if self.chance(0.08) else ""
            return f"SELECT {named(outputs)}{source}{having}"

        keys = ", ".join(group.sql for group in groups)
        grouping = self.weighted((14, "{}"), (1, "ROLLUP ({})"), (1, "CUBE ({})"), (1, "GROUPING SETS ({}, ())"))
        if grouping != "{}" and types[-1] == "int" and self.chance(0.4):
            outputs[-1] = f"grouping({keys})"
        having = self.weighted(
            (12, lambda: ""),
            (3, lambda: f" HAVING {self.aggregate('int', scope)} {self.pick(COMPARISONS)} {self.literal('int')}"),
            (1.5, lambda: f" HAVING {self.predicate([g for g in groups if '(' not in g.sql], depth, 1)}"))()
        distinct = "DISTINCT " * self.chance(0.08)
        rest = f"{named(outputs)}{source} GROUP BY {grouping.format(keys)}{having}"
        if grouping == "{}" or SORTS_GROUPING_SETS:
            return f"SELECT {distinct}{rest}"
        unsorted = named([f"coalesce(c{n})" for n in range(len(types))])
        return f"SELECT {distinct}{unsorted} FROM (SELECT {rest} OFFSET 0) {self.alias()}"

    @subtree
    def window_select(self, types: list[str], outer: list[Column], depth: int) -> str:
        source, scope = self.source(outer, depth)
        shown = [self.column(type, scope).sql for type in types[:-1]]
        if shown and types[-1] == "int" and self.chance(0.35):
            # Ordered by everything shown, so that rows which tie cannot be told apart.
            window = f"PARTITION BY {shown[0]} " * self.chance(0.6) + f"ORDER BY {', '.join(shown)}"
            function = self.pick(["row_number()", "ntile(3)", *[f"lag({shown[0]})"] * (types[0] == "int")])
            return f"SELECT {named([*shown, f'{function} OVER ({window})'])}{source}"
        partition = f"PARTITION BY {self.column('int', scope, 8).sql}" if self.chance(0.75) else ""
        order = f" ORDER BY {self.column(self.any_type(), scope).sql}{self.pick(FRAMES)}" if self.chance(0.6) else ""
        over = f" OVER ({partition}{order})"
        ranked = types[-1] == "int" and self.chance(0.4)
        last = self.pick(["rank()", "dense_rank()"]) + over if ranked else self.aggregate(types[-1], scope, over)
        return f"SELECT {named([*shown, last])}{source}"

    @subtree
    def set_operation(self, types: list[str], outer: list[Column], depth: int) -> str:
        operator = self.pick(["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT", "INTERSECT ALL", "EXCEPT ALL"])
        return f"({self.query(types, outer, depth - 1)}) {operator} ({self.query(types, outer, depth - 1)})"

    @subtree
    def recursion(self, name: str) -> str:
        start, start_scope = self.source([], 0)
        step, step_scope = self.table()
        return (f"SELECT {self.column('int', start_scope).sql}::bigint, 0{start} UNION "
                f"SELECT {self.column('int', step_scope, 1).sql}::bigint, {name}.c1 + 1 FROM {name} JOIN {step} "
                f"ON {self.column('int', step_scope).sql} = {name}.c0 WHERE {name}.c1 < 3")

    def with_cte(self, name: str, types: list[str], generate) -> str:
        self._ctes.append((name, types))
        body = generate()
        self._ctes.pop()
        return body

    @subtree
    def with_query(self, types: list[str], outer: list[Column], depth: int) -> str:
        name = self.alias("w")
        if self.chance(0.2):
            cte_types, cte = ["int", "int"], f"RECURSIVE {name} (c0, c1) AS ({self.recursion(name)})"
        else:
            cte_types = self.output_types()
            cte = (f"{name} AS {self.pick(['', 'MATERIALIZED ', 'NOT MATERIALIZED '])}"
                   f"({self.query(cte_types, outer if self.chance(0.2) else [], depth - 1)})")
        body = self.with_cte(name, cte_types, lambda: self.select(types, outer, depth - 1))
        return f"WITH {cte} {body}"

    @subtree
    def select(self, types: list[str], outer: list[Column], depth: int) -> str:
        return self.weighted((10, self.plain_select), (7, self.grouped_select), (2, self.window_select),
                             (2 * (depth > 0), self.set_operation))(types, outer, depth)

    @subtree
    def query(self, types: list[str], outer: list[Column], depth: int, ordered=False, limited=False) -> str:
        sql = self.weighted((12, self.select), (1.3 * (depth > 0), self.with_query))(types, outer, depth)
        limit = self.weighted((16 * (not limited), ""), (2, " LIMIT 3"), (1, " LIMIT {}"), (1, " LIMIT {} OFFSET {}"),
                              (0.4 * (not limited), " OFFSET {}"))
        if not (limit or ordered):
            return sql
        if "DISTINCT ON" in sql:  # it may have an order already
            sql = f"SELECT * FROM ({sql}) {self.alias()}"
        amounts = [f"abs({self.literal('int', nullable=False)})" if self.chance(0.3) else self.pick([1, 0, 2, 7])
                   for _ in range(limit.count("{}"))]
        return sql + self.order_by_all(len(types)) + limit.format(*amounts)

    @subtree
    def subquery(self, types: list[str], outer: list[Column], depth: int, single_row: bool = False) -> str:
        if not single_row:
            return self.query(types, outer, depth)
        if not self.chance(0.3):
            return self.grouped_select(types, outer, depth, single_row=True)
        source, scope = self.source(outer, depth)
        outputs = named([self.expression(type, scope, 0) for type in types])
        return f"SELECT {outputs}{source}{self.order_by_all(len(types))} LIMIT 1"
