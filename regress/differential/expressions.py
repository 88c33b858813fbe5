"""Scalar expressions. None can raise an error or depend on the order of rows, as both vary with the plan."""
from dataclasses import dataclass

from .choices import Choices, subtree
from .schema import VALUES, Table

COMPARISONS = ["=", "=", "<", ">", "<=", ">=", "<>", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]

# In a form, {int} stands for any expression of that type.
FORMS = {
    "int": ["({int} + {int})", "({int} - {int})", "({int} * 2)", "({int} % 3)", "({int} / 2)", "abs({int})",
            "length({text})", "({date} - {date})", "extract(month FROM {date})::int", "({bool})::int",
            "round({numeric})::bigint", "({int})::bigint", "(ARRAY[{int}, {int}])[2]"],
    "text": ["({text} || {text})", "upper({text})", "left({text}, 1)", "({int})::text", "({mood})::text",
             "concat({text}, {int})", "to_char({date}, 'Mon')", "(ROW({int}, {text}))::text",
             "(jsonb_build_object('x', {int}) ->> 'x')"],
    "numeric": ["({numeric} + {numeric})", "({numeric} * 2)", "({int})::numeric", "round({numeric}, 1)"],
    "date": ["({date} + ({int} % 40)::int)", "date_trunc('month', {date})::date"],
    "bool": ["({bool} AND {bool})", "({bool} OR {bool})", "(NOT {bool})", "({bool} IS NOT TRUE)",
             "({text} LIKE 'a%')", "({int} BETWEEN {int} AND {int})", "(({int}, {text}) < ({int}, {text}))",
             "({int} = {numeric})"],
    "mood": [],
}
GENERIC_FORMS = ["coalesce({T}, {T})", "nullif({T}, {T})", "greatest({T}, {T})", "CASE WHEN {bool} THEN {T} END",
                 "CASE WHEN {bool} THEN {T} ELSE {T} END"]
AGGREGATES = {
    "int": ["count(*)", "count({any})", "sum({int})", "min({int})", "max({int})", "count(DISTINCT {any})",
            "sum(DISTINCT {int})", "bit_or({int})", "percentile_disc(0.5) WITHIN GROUP (ORDER BY {int})"],
    "text": ["min({text})", "max({text})", 'max({text} COLLATE "en-x-icu")'],
    "numeric": ["sum({numeric})", "avg({int})", "avg({numeric})", "max({numeric})", "var_pop({int})"],
    "date": ["min({date})", "max({date})"],
    "bool": ["bool_or({bool})", "bool_and({bool})"],
    "mood": ["max({mood})", "min({mood})"],
}


@dataclass(frozen=True)
class Column:
    sql: str
    type: str
    is_key: bool = False


class Expressions(Choices):
    """A scope is the list of columns that an expression may use. `depth` bounds the nesting of subqueries."""

    def __init__(self, tables: list[Table], seed: str, simplified: frozenset, variant: int):
        super().__init__(seed, simplified)
        self.tables = tables
        self.variant = variant  # variants of one seed differ only in their literals
        self.parameters = None  # a list of (type, value) when literals are to become parameters

    def subquery(self, types: list[str], outer: list[Column], depth: int, single_row: bool = False) -> str:
        raise NotImplementedError

    def any_type(self) -> str:
        return self.weighted((12, "int"), (4, "text"), (2, "numeric"), (1, "date"), (1, "bool"), (1, "mood"))

    @subtree
    def literal(self, type: str, nullable: bool = True) -> str:
        value = self.pick(VALUES[type], self.variant)
        if self.index([30, nullable], self.variant):
            value = "NULL"
        if self.parameters is not None and not self.chance(0.3):
            self.parameters.append((type, value))
            return f"${len(self.parameters)}"
        if value == "NULL" or value.startswith("'"):
            return f"{value}::{type}"
        return f"({value})" if value.startswith("-") else value

    @subtree
    def column(self, type: str, scope: list[Column], key_weight: int = 3) -> Column:
        candidates = [(key_weight if column.is_key else 1, column) for column in scope if column.type == type]
        # A bare number in GROUP BY or ORDER BY would name an output.
        return self.weighted(*candidates) if candidates else Column(f"({self.literal(type)})::{type}", type)

    def fill(self, form: str, operand) -> str:
        """Replaces each {type} in a form by `operand(type)`."""
        head, *tails = form.split("{")
        for type, tail in (part.split("}") for part in tails):
            head += operand(self.any_type() if type == "any" else type) + tail
        return head

    @subtree
    def expression(self, type: str, scope: list[Column], depth: int, size: int = 2) -> str:
        def computed():
            form = self.pick(FORMS[type] + GENERIC_FORMS).replace("{T}", f"{{{type}}}")
            return self.fill(form, lambda operand: self.expression(operand, scope, depth, size - 1))

        return self.weighted(
            (14, lambda: self.column(type, scope).sql),
            (2 * (size < 2), lambda: self.literal(type)),
            (4 * (size > 0), computed),
            (14 * (size > 0 and type == "bool"), lambda: self.predicate(scope, depth, size - 1)),
            (0.6 * (depth > 0), lambda: f"({self.subquery([type], scope, depth - 1, single_row=True)})"))()

    @subtree
    def key_filter(self, scope: list[Column]) -> str:
        """The conditions that a router looks for."""
        key = self.weighted(*((20 if column.is_key else 1, column) for column in scope))
        forms = ["KEY = {T}", "KEY = {T}", "KEY = {T}", "{T} = KEY", "KEY IN ({T}, {T}, {T})", "KEY IS NULL",
                 "KEY = ANY (ARRAY[{T}, {T}])", "(KEY = {T} OR KEY = {T})", "KEY <> ALL (ARRAY[{T}, {T}])",
                 "KEY IS NOT DISTINCT FROM {T}", "KEY IN (SELECT * FROM unnest(ARRAY[{T}, {T}]))", "KEY = (SELECT {T})"]
        if self.chance(0.04):
            forms = [" OR ".join(["KEY = {T}"] * 16),
                     f"(KEY, {self.column('int', scope).sql}) IN ({', '.join(['({T}, {int})'] * 16)})"]
        if key.type == "int":
            forms += ["KEY = {numeric}", "KEY = {int}::bigint", "KEY = {int} + {int}", "KEY = {numeric}::float8"]
        form = self.pick(forms).replace("{T}", f"{{{key.type}}}")
        return f"({self.fill(form, self.literal).replace('KEY', key.sql)})"

    @subtree
    def predicate(self, scope: list[Column], depth: int, size: int = 2) -> str:
        type = self.any_type()

        def operand(operand_type=type):
            return self.expression(operand_type, scope, depth, min(size, 1))

        def sublink():
            form = self.pick(["{} IN", "{} IN", "{} NOT IN", "{} > ANY", "{} <= ALL", "EXISTS", "NOT EXISTS"])
            if self.chance(0.1):
                return f"(({operand('int')}, {operand()}) IN ({self.subquery(['int', type], scope, depth - 1)}))"
            return f"({form.format(operand())} ({self.subquery([type], scope, depth - 1)}))"

        return self.weighted(
            (5, lambda: f"({self.column(type, scope).sql} {self.pick(COMPARISONS)} {self.literal(type)})"),
            (3 * bool(scope), lambda: self.key_filter(scope)),
            (3, lambda: f"({operand()} {self.pick(COMPARISONS)} {operand()})"),
            (2, lambda: f"({operand()} IS {self.pick(['NOT NULL', 'NULL'])})"),
            (4 * (size > 0), lambda: f"({self.predicate(scope, depth, size - 1)} {self.pick(['AND', 'OR', 'OR'])} "
                                     f"{self.predicate(scope, depth, size - 1)})"),
            (5 * (depth > 0), sublink))()

    @subtree
    def equality(self, left: list[Column], right: list[Column]) -> str:
        """Most often of two keys, so that many joins are colocated."""
        shared = [type for type in ("int", "text", "numeric", "mood")
                  if all(any(column.type == type for column in side) for side in (left, right))]
        if not shared:
            return f"{left[0].sql}::text = {right[0].sql}::text" if "numeric" not in (left[0].type, right[0].type) \
                else f"({left[0].sql} IS NULL) = ({right[0].sql} IS NULL)"
        type = self.weighted(*((12 if type == "int" else 1, type) for type in shared))
        first, second = (self.column(type, side, key_weight=8).sql for side in (left, right))
        return f"{first} = {second}" + (" + 1" if type == "int" and self.chance(0.08) else "")

    @subtree
    def aggregate(self, type: str, scope: list[Column], over: str = "") -> str:
        def argument(argument_type):
            # Each argument uses a column of this query, or the aggregate could belong to an outer one.
            if any(column.type == argument_type for column in scope) and not self.chance(0.25):
                return self.column(argument_type, scope).sql
            value = self.expression(argument_type, scope, 0, 1)
            return f"CASE WHEN {scope[0].sql} IS NOT NULL THEN {value} END"

        forms = [form for form in AGGREGATES[type] if not (over and ("DISTINCT" in form or "WITHIN" in form))]
        if type == "text" and not over and self.chance(0.4):
            value = argument("text")
            call = self.pick(["string_agg({0}, ',' ORDER BY {0})", "string_agg(DISTINCT {0}, '')",
                              "array_agg({0} ORDER BY {0} DESC)", "jsonb_agg({0} ORDER BY {0})"]).format(value)
        else:
            call = self.fill(self.pick(forms), argument)
        if self.chance(0.12):
            call += f" FILTER (WHERE {self.predicate(scope, 0, 0)})"
        call += over
        if type == "numeric":
            return f"round({call}, 4)"
        return f"({call})::{'bigint' if type == 'int' else type}" if "sum(" in call or "_agg(" in call else call
