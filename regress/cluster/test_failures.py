"""Nodes that are down, hung or full, clients that cancel or vanish, and deadlocks."""
import contextlib
import os
import signal
import subprocess
import unittest

import psycopg

from support import BIN, wait_until
from support.bank import TOTAL, Background, BankTestCase


class Failures(BankTestCase):
    settings = {"max_connections": 20, "deadlock_timeout": "200ms"}

    def sleeper(self) -> str:
        self.home.sql("""CREATE OR REPLACE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql
                         AS 'BEGIN PERFORM pg_sleep(600); RETURN NEW; END';
                         CREATE TRIGGER nap BEFORE UPDATE ON account FOR EACH ROW WHEN (NEW.balance < 0)
                         EXECUTE FUNCTION nap()""")
        return f"UPDATE account SET balance = -1 WHERE id = {self.a}"

    def sleeping(self) -> bool:
        return bool(self.home.rows("SELECT FROM colocate.activity WHERE wait_event = 'PgSleep' AND node_id = 1"))

    def test_node_that_is_down_is_named_and_the_rest_serve(self):
        session = self.connect()
        self.balances(session)
        self.node_b.stop()
        with self.assertSqlState("08001", f"127.0.0.1:{self.node_b.port}"):
            self.balances(session)
        session.execute(f"UPDATE account SET balance = 7 WHERE id = {self.a}")
        session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        self.assertEqual(session.execute(f"SELECT balance FROM account WHERE id = {self.a}").fetchone(), (7,))
        self.assertEqual(self.home.rows("SELECT reachable, problem IS NULL FROM colocate.health"),
                         [(True, True), (True, True), (False, False)])
        self.node_b.start()
        with self.assertSqlState("40001"):
            self.balances(session)
        session.execute("ROLLBACK")
        self.assertEqual(self.balances(session), [7, 100])

    def test_session_reconnects_after_a_restart(self):
        session = self.connect()
        self.balances(session)
        self.node_a.restart()
        self.assertEqual(self.balances(session), [100, 100])

    def test_transaction_that_lost_a_node_cannot_commit(self):
        session = self.connect()
        self.begin_transfer(session)
        session.execute("SAVEPOINT s")
        self.node_a.restart()
        with self.assertSqlState("08006"):
            self.balances(session)
        session.execute("ROLLBACK TO s")
        with self.assertSqlState("08006"):
            session.execute("COMMIT")
        self.assertEqual(self.balances(session), [100, 100])

    def test_hung_node_costs_a_bounded_wait(self):
        session = self.connect()
        self.balances(session)
        session.execute("SET colocate.node_timeout = '1s'")
        with self.node_b.frozen():
            with self.assertSqlState("08006", f"127.0.0.1:{self.node_b.port}"):
                self.balances(session)
            with self.assertSqlState("08001", "did not answer"):
                self.balances(session)
            session.execute("RESET colocate.node_timeout")
            session.execute(f"UPDATE account SET balance = 7 WHERE id = {self.a}")
        self.assertEqual(self.balances(session), [7, 100])

    def test_slow_statement_is_not_taken_for_a_hung_node(self):
        holder, waiter = self.connect(), self.connect()
        self.begin_transfer(holder)
        self.balances(waiter)
        waiter.execute("SET colocate.node_timeout = '3s'")
        update = Background(waiter, f"UPDATE account SET balance = balance + 1 WHERE id = {self.a}")
        update.join(3.5)
        holder.execute("COMMIT")
        update.result()
        self.assertEqual(self.balances(), [91, 110])

    def test_cancel_and_timeouts_reach_the_node(self):
        session, update = self.connect(), self.sleeper()
        running = Background(session, update)
        wait_until(self.sleeping)
        session.cancel()
        with self.assertSqlState("57014", "user request"):
            running.result()
        self.assertFalse(self.sleeping())

        self.begin_transfer(session)
        session.execute("SAVEPOINT s; SET LOCAL statement_timeout = '100ms'")
        with self.assertSqlState("57014", "statement timeout"):
            session.execute(update)
        session.execute("ROLLBACK TO s")
        self.assertFalse(self.sleeping())
        with self.assertSqlState("55P03"):
            self.connect(options="-c lock_timeout=50").execute(f"DELETE FROM account WHERE id = {self.b}")
        session.execute("COMMIT")
        self.assertEqual(self.balances(), [90, 110])

    def test_vanished_client_leaves_nothing_running(self):
        command = [BIN / "psql", "-Xq", self.home.dsn(), "-c", self.sleeper()]
        with subprocess.Popen(command) as client:
            wait_until(self.sleeping)
            os.kill(client.pid, signal.SIGKILL)
        wait_until(lambda: not self.sleeping())
        self.assertEqual(self.balances(), [100, 100])

    def test_node_out_of_connections_says_so(self):
        """Backends of earlier sessions may end late, and leave room."""
        watcher = self.connect(self.node_a)
        with contextlib.ExitStack() as held, self.assertSqlState("53300", "Raise max_connections"):
            for _ in range(20):
                with contextlib.suppress(psycopg.OperationalError):
                    while True:
                        held.enter_context(self.node_a.connect())
                self.balances(held.enter_context(self.home.connect()))
        clients = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'"
        wait_until(lambda: watcher.execute(clients).fetchone()[0] < 5)

    def deadlock(self, sessions, first: list[str], second: list[str]):
        for session, statement in zip(sessions, first):
            session.execute("BEGIN")
            session.execute(statement)
        older = Background(sessions[0], second[0])
        self.wait_for_lock_waits()
        with self.assertSqlState("40P01") as raised:
            sessions[1].execute(second[1])
        for session in sessions:
            self.assertIn(f"Process {session.info.backend_pid} of node", raised.exception.diag.message_detail)
        older.result()
        sessions[0].execute("COMMIT")

    def test_deadlock_between_nodes(self):
        updates = [f"UPDATE account SET balance = balance + 1 WHERE id = {key}" for key in (self.a, self.b)]
        for coordinators in (self.home, self.home), (self.node_b, self.node_a), (self.node_a, self.node_b):
            self.deadlock([self.connect(node) for node in coordinators], updates, updates[::-1])
        self.assertEqual(self.home.rows("SELECT sum(balance) FROM account"), [(TOTAL + 6,)])

    def test_lock_waits_name_both_sessions(self):
        holder, waiter = self.connect(), self.connect(self.node_a)
        self.begin_transfer(holder)
        delete = Background(waiter, f"DELETE FROM account WHERE id = {self.b}")
        self.wait_for_lock_waits()
        self.assertEqual(self.home.rows("""SELECT node_id, waiting_node_id, waiting_pid, blocking_node_id, blocking_pid,
                                                  waiting_query FROM colocate.lock_waits"""),
                         [(2, 1, waiter.info.backend_pid, 0, holder.info.backend_pid, delete.statement)])
        self.assertEqual(self.home.rows("SELECT blocked_statement FROM citus_lock_waits"), [(delete.statement,)])
        holder.execute("ROLLBACK")
        delete.result()

    def test_several_databases_can_be_used_and_dropped(self):
        for name in "one", "two", "three":
            self.cluster.create_database(name)
            self.home.sql("""CREATE TABLE t (id int); SELECT create_distributed_table('t', 'id');
                             INSERT INTO t SELECT generate_series(1, 20)""", name)
        self.home.restart()
        for name in "one", "two", "three":
            wait_until(lambda: not self.home.rows("SELECT FROM colocate.decisions", database=name))
            for node in reversed(self.cluster.nodes):
                node.sql(f"DROP DATABASE {name}")

    @unittest.skipIf(os.environ.get("SANITIZE"), "AddressSanitizer keeps freed memory")
    def test_memory_is_flat(self):
        self.home.sql("""ALTER TABLE account ALTER balance TYPE bigint;
                         CREATE FUNCTION total() RETURNS numeric STABLE LANGUAGE plpgsql
                         AS 'BEGIN RETURN (SELECT sum(balance) FROM account); END'""")
        session = self.connect(options="-c log_min_messages=panic")
        statements = int(os.environ.get("COLOCATE_TEST_STATEMENTS", 3000))

        def resident_after(rounds: int) -> list[int]:
            for n in range(rounds):
                session.execute(f"""
                    BEGIN; SET LOCAL app.round = {n};
                    UPDATE account SET balance = balance - {n} WHERE id = {self.a};
                    UPDATE account SET balance = balance + {n} WHERE id = {self.b};
                    DO 'BEGIN INSERT INTO account VALUES ({self.a}, 0); EXCEPTION WHEN unique_violation THEN END';
                    {"COMMIT" if n % 2 else "ROLLBACK"}""")
                session.execute("SELECT sum(balance) FROM account")
                session.execute("SELECT total()")
                for failing in f"INSERT INTO account VALUES ({self.b}, {n})", "SELECT balance / 0 FROM account":
                    with self.assertRaises(psycopg.DatabaseError):
                        session.execute(failing)
            pids = self.home.rows("SELECT pid FROM colocate.activity WHERE session_pid = %s ORDER BY node_id",
                                  [session.info.backend_pid])
            return [private_kilobytes(pid) for pid, in pids]

        before = resident_after(100)
        after = resident_after(statements // 10)
        self.assertEqual(len(after), 3)
        self.assertLess(max(now - then for now, then in zip(after, before)), 200, (before, after))


def private_kilobytes(pid: int) -> int:
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("RssAnon"))
