"""Reduces a failing case to the simplest statement and the fewest rows that still show the difference."""
import time

from .schema import SHARED_OBJECTS, Table
from .sessions import Difference, Sessions, Unusable
from .statements import make_case


def script(difference: Difference, statements: list[str]) -> str:
    comment = "".join(f"-- {line}\n" for line in str(difference).splitlines())
    return comment + "".join(f"{sql};\n" for sql in [SHARED_OBJECTS, *statements])


class Shrinker:
    def __init__(self, sessions: Sessions, tables: list[Table], seed: str, difference: Difference, seconds: float):
        self._sessions, self._tables, self._seed = sessions, tables, seed
        self._difference, self._deadline = difference, time.monotonic() + seconds
        self._simplified, self._rows, self._loaded = frozenset(), {}, None

    def _adopt_if_failing(self, simplified: frozenset, rows: dict) -> bool:
        if time.monotonic() > self._deadline:
            return False
        case = make_case(self._tables, self._seed, simplified)
        loaded, self._loaded = self._loaded, None
        try:
            self._sessions.reconnect()
            if loaded != rows:
                self._sessions.reload(self._tables, rows)
            self._loaded = None if case.writes else rows
            self._sessions.run_case(case, self._tables)
        except Difference as difference:
            if difference.kind == self._difference.kind:
                self._simplified, self._rows, self._difference = simplified, rows, difference
                return True
        except Unusable:
            pass
        return False

    def _case(self):
        return make_case(self._tables, self._seed, self._simplified)

    def _shrink_statement(self) -> None:
        tried = set()
        while untried := [choice for choice in self._case().choices if choice not in tried]:
            choice = min(untried, key=len)
            tried.add(choice)
            simpler = self._simplified | {choice}
            if len(str(make_case(self._tables, self._seed, simpler).statements)) < len(str(self._case().statements)):
                self._adopt_if_failing(simpler, self._rows)

    def _shrink_rows(self, table: Table) -> None:
        size = len(self._rows[table.name])
        while size:
            start = 0
            while start < len(rows := self._rows[table.name]):
                fewer = self._rows | {table.name: rows[:start] + rows[start + size:]}
                start += 0 if self._adopt_if_failing(self._simplified, fewer) else size
            size //= 2

    def reproduce(self, rows: dict[str, list[str]], analyze: list[str]) -> str | None:
        """A script, or nothing if the case does not fail by itself on tables that hold `rows`."""
        if not self._adopt_if_failing(frozenset(), rows):
            return None
        self._shrink_statement()
        statements = self._case().statements
        used = [table for table in self._tables if table.name in statements[0]]
        for table in used:
            self._shrink_rows(table)
        set_up = [sql for table in used for sql in table.set_up(self._rows[table.name])]
        return script(self._difference, [*set_up, *analyze, *self._sessions.settings, *statements])
