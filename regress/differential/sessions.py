"""A session on the plain server and one on the cluster, which run the same statements."""
import collections
import math
import time
from dataclasses import dataclass

import psycopg
from support import Node, wait_until

from .schema import Table
from .statements import Case

# When a statement has both faults, either may be met first.
DUPLICATE_ERRORS = {"23505", "21000"}
FIRST_USER_OID = 16384
SECONDS_FOR_A_CASE = 0.25


@dataclass
class Answer:
    tag: str = ""
    columns: tuple = ()
    rows: tuple = ()
    sqlstate: str = ""
    message: str = ""


class Difference(Exception):
    """`kind` is the same for differences that probably have one cause."""

    def __init__(self, kind: str, details: str = ""):
        super().__init__(f"{kind}\n{details}".strip())
        self.kind = kind


class Unusable(Exception):
    """The plain server has no answer to compare with: the statement is invalid or too slow."""


def ask(session: psycopg.Connection, sql: str) -> Answer:
    try:
        cursor = session.execute(sql)
    except psycopg.Error as error:
        if session.broken:
            return Answer(sqlstate="crash", message="the connection was lost")
        return Answer(sqlstate=error.sqlstate, message=error.diag.message_primary)
    if cursor.description is None:
        return Answer(cursor.statusmessage)
    columns = tuple((column.name, min(column.type_code, FIRST_USER_OID)) for column in cursor.description)
    return Answer(cursor.statusmessage, columns, tuple(cursor.fetchall()))


def compare(wanted: Answer, got: Answer, ordered: bool) -> None:
    if wanted.sqlstate != got.sqlstate and not {wanted.sqlstate, got.sqlstate} <= DUPLICATE_ERRORS:
        raise Difference(f"{got.sqlstate}: {got.message}" if got.sqlstate else f"no error {wanted.sqlstate}",
                         f"one server: {wanted.message or wanted.tag}")
    wanted_rows, got_rows = collections.Counter(wanted.rows), collections.Counter(got.rows)
    if wanted_rows != got_rows:
        missing, extra = ([*rows.elements()][:5] for rows in (wanted_rows - got_rows, got_rows - wanted_rows))
        raise Difference("wrong rows", f"missing: {missing}\nextra: {extra}")
    if ordered and wanted.rows != got.rows:
        raise Difference("wrong order", f"one server: {wanted.rows[:8]}\ncolocate: {got.rows[:8]}")
    if (wanted.tag, wanted.columns) != (got.tag, got.columns):
        raise Difference("wrong tag or columns", f"{got.tag} {got.columns}, not {wanted.tag} {wanted.columns}")


class Sessions:
    def __init__(self, plain: Node, node: Node, settings: list[str]):
        self._nodes, self.settings = (plain, node), settings
        self._plain = self._sharded = None
        self.history, self.compared = [], 0
        self.reconnect()

    def reconnect(self) -> None:
        def connect(node: Node, timeout: str):
            try:
                return node.connect(prepare_threshold=None, options=f"-c statement_timeout={timeout}")
            except psycopg.OperationalError:  # still recovering from a crash
                return None

        self.close()
        self._plain = wait_until(lambda: connect(self._nodes[0], "10s"))
        self._sharded = wait_until(lambda: connect(self._nodes[1], "60s"))
        for setting in self.settings:
            self._plain.execute(setting)
            self._sharded.execute(setting)

    def close(self) -> None:
        for session in filter(None, (self._plain, self._sharded)):
            session.close()

    def run(self, sql: str, ordered: bool = False, seconds: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        wanted = ask(self._plain, sql)
        if time.monotonic() > deadline:
            raise Unusable("too slow")
        if wanted.sqlstate and wanted.sqlstate not in DUPLICATE_ERRORS:
            raise Unusable(f"{wanted.sqlstate}: {wanted.message}")
        self.history.append(sql)
        self.compared += 1
        compare(wanted, ask(self._sharded, sql), ordered)

    def run_all(self, statements: list[str]) -> None:
        for sql in statements:
            self.run(sql)

    @property
    def transaction_failed(self) -> bool:
        return self._plain.info.transaction_status == psycopg.pq.TransactionStatus.INERROR

    def run_case(self, case: Case, tables: list[Table]) -> None:
        for sql in case.statements:
            if self.transaction_failed:
                return
            self.run(sql, case.ordered, SECONDS_FOR_A_CASE)
        if case.writes and not self.transaction_failed:
            self.check_tables([table for table in tables if table.name in case.statements[0]])

    def check_tables(self, tables: list[Table]) -> None:
        """Also looks each row up by its key, which finds a row that is stored on the wrong node."""
        for table in tables:
            key = table.key[0]
            keys = self._plain.execute(f"SELECT DISTINCT quote_literal({key}) FROM {table.name} "
                                       f"WHERE {key} IS NOT NULL ORDER BY 1").fetchall()
            lookups = [f"SELECT * FROM {table.name} WHERE {key} = {value}" for value, in keys[self.compared % 3::3]]
            for sql in [f"SELECT * FROM {table.name}", *lookups]:
                try:
                    compare(ask(self._plain, sql), ask(self._sharded, sql), ordered=False)
                except Difference as difference:
                    raise Difference(f"afterwards, {difference.kind}", f"in {sql}: {difference}") from None

    def rows_of(self, table: Table) -> list[str]:
        values = ", ".join(f"coalesce({column}::text, 'NULL')" if declared in ("int", "bigint", "smallint", "bool")
                           else f"quote_nullable({column})" for column, declared in table.columns.items())
        return [f"({', '.join(row)})" for row in self._plain.execute(f"SELECT {values} FROM {table.name}")]

    def reload(self, tables: list[Table], rows: dict[str, list[str]]) -> None:
        self.run_all([f"TRUNCATE {', '.join(table.name for table in tables)}",
                      *(sql for table in tables for sql in table.insert(rows[table.name]))])
