"""Accounts on known nodes, for tests of transactions."""
import concurrent.futures
import threading
import time

import psycopg

from .testcase import ClusterTestCase, wait_until

OPENING_BALANCE = 100
ACCOUNTS = 40
TOTAL = OPENING_BALANCE * ACCOUNTS
SCHEMA = f"""
SET client_min_messages = warning;
DROP TABLE IF EXISTS account CASCADE;
CREATE TABLE account (id int PRIMARY KEY, balance int NOT NULL);
SELECT create_distributed_table('account', 'id');
INSERT INTO account SELECT i, {OPENING_BALANCE} FROM generate_series(1, {ACCOUNTS}) i"""


class Background(threading.Thread):
    """A statement that runs while the test goes on."""

    def __init__(self, session: psycopg.Connection, statement: str):
        super().__init__(daemon=True)
        self.session, self.statement, self._cursor, self._error = session, statement, None, None
        self.start()

    def run(self):
        try:
            self._cursor = self.session.execute(self.statement)
        except psycopg.Error as error:
            self._error = error

    def result(self) -> psycopg.Cursor:
        self.join(60)
        if self.is_alive():
            raise TimeoutError(self.statement)
        if self._error:
            raise self._error
        return self._cursor


class BankTestCase(ClusterTestCase):
    """Each test starts with fresh accounts, of which `a` is on the first worker and `b` on the second."""

    def setUp(self):
        self.home.sql(SCHEMA)
        self.node_a, self.node_b = self.cluster.workers[:2]
        self.a, self.b = self.accounts_on(1)[0], self.accounts_on(2)[0]

    def accounts_on(self, node_id: int) -> list[int]:
        query = "SELECT i FROM generate_series(1, %s::int) i WHERE colocate.node_for('account', i) = %s"
        return [account for account, in self.home.rows(query, [ACCOUNTS, node_id])]

    def begin_transfer(self, session: psycopg.Connection, amount: int = 10) -> None:
        session.execute("BEGIN")
        session.execute("UPDATE account SET balance = balance - %s WHERE id = %s", [amount, self.a])
        session.execute("UPDATE account SET balance = balance + %s WHERE id = %s", [amount, self.b])

    def balances(self, session: psycopg.Connection | None = None) -> list[int]:
        query = f"SELECT balance FROM account WHERE id IN ({self.a}, {self.b}) ORDER BY id = {self.b}"
        return [balance for balance, in (session.execute(query) if session else self.home.rows(query))]

    def while_transferring(self, read, times: int, pause: float = 0) -> list:
        """Calls `read` that often while two coordinators keep transferring, and returns its results."""
        transfers, done = [], []

        def transfer(session):
            while not done:
                self.begin_transfer(session, 1)
                session.execute("COMMIT")
                transfers.append(1)
                time.sleep(pause)

        with concurrent.futures.ThreadPoolExecutor() as pool:
            writers = [pool.submit(transfer, self.connect(node)) for node in (self.home, self.node_a)]
            try:
                wait_until(lambda: transfers)
                results = [read() for _ in range(times)]
                wait_until(lambda: len(transfers) > times / 10)
            finally:
                done.append(True)
            for writer in writers:
                writer.result()
        return results

    def in_doubt(self) -> int:
        return sum(node.rows("SELECT count(*) FROM pg_prepared_xacts")[0][0] for node in self.cluster.nodes)

    def wait_for_lock_waits(self, count: int = 1) -> None:
        wait_until(lambda: self.home.rows("SELECT count(*) FROM colocate.lock_waits")[0][0] >= count)


def answers(node) -> bool:
    try:
        return bool(node.rows("SELECT 1"))
    except psycopg.OperationalError:
        return False
