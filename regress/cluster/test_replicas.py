"""Standbys, and failing over to them by hand."""
import subprocess

import psycopg

from support import PROGRAM, ClusterTestCase, wait_until
from support.bank import TOTAL, BankTestCase
from support.transfers import Transfers, primary_dsn

UNHARMED = {"lost": [], "partial": []}


def promote(*arguments):
    return subprocess.run([PROGRAM, "node", "promote", *map(str, arguments)], text=True, capture_output=True)


class LocalFailover(ClusterTestCase):
    replicas = 2

    def test_no_acknowledged_commit_is_lost(self):
        with Transfers(primary_dsn(self.home)) as transfers:
            for number, crashed in (1, True), (0, True), (2, False):
                transfers.wait_for_progress()
                old = self.cluster.nodes[number]
                if crashed:
                    old.crash()
                done = promote(number, "-D", self.cluster.directory)
                self.assertEqual(done.returncode, 0, done.stderr)
                with self.assertSqlState("25006"):
                    old.rows("CREATE TABLE written ()")
            transfers.wait_for_progress()
        for node in self.cluster.nodes:
            wait_until(lambda: node.replicas[0].sql("SELECT count(*) FROM pg_prepared_xacts") == "0")
        self.assertEqual(transfers.damage(), UNHARMED)


class Standbys(BankTestCase):
    replicas = 2
    settings = {"hot_standby_feedback": "on"}

    def caught_up(self, node) -> psycopg.Connection:
        position = node.sql("SELECT pg_current_wal_flush_lsn()")
        wait_until(lambda: node.replicas[0].rows("SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", [position])[0][0])
        return self.connect(node.replicas[0])

    def test_reads_of_several_nodes_are_whole(self):
        def totals(session) -> set[int]:
            whole = session.execute("SELECT sum(balance) FROM account").fetchone()[0]
            session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            parts = [session.execute(f"SELECT balance FROM account WHERE id = {key}").fetchone()[0]
                     for key in (self.a, self.b)]
            session.execute("COMMIT")
            return {whole, TOTAL - 200 + sum(parts)}

        for node in self.home, self.node_a:
            session = self.caught_up(node)
            self.assertEqual(set().union(*self.while_transferring(lambda: totals(session), 50)), {TOTAL})
            with self.assertSqlState("25006"):
                session.execute(f"UPDATE account SET balance = 0 WHERE id = {self.b}")

    def test_standby_that_lags_gives_no_torn_total(self):
        standby, writer = self.caught_up(self.node_a), self.connect()
        self.balances(standby)  # connecting may take longer than the timeout
        standby.execute("SET colocate.node_timeout = '2s'; SELECT pg_wal_replay_pause()")
        wait_until(lambda: standby.execute("SELECT pg_get_wal_replay_pause_state()").fetchone() == ("paused",))
        self.begin_transfer(writer)
        writer.execute("COMMIT")
        with self.assertSqlState("40001", "lags behind"):
            self.balances(standby)
        standby.execute("SELECT pg_wal_replay_resume(); RESET colocate.node_timeout")
        self.assertEqual(self.balances(standby), [90, 110])

    def test_zone_uses_only_nodes_with_a_standby_and_health_says_when_one_goes(self):
        def problems():
            return self.home.rows("SELECT node_id, problem FROM colocate.health WHERE problem IS NOT NULL")

        def create(table: str):
            self.home.sql(f"""SELECT colocate.create_zone('{table}', replicas => 2);
                              CREATE TABLE {table} (id int PRIMARY KEY) WITH (colocate.zone = '{table}')""")
            return self.home.rows(f"""SELECT DISTINCT colocate.node_for('{table}', i)
                                      FROM generate_series(1, 200) i ORDER BY 1""")

        self.assertEqual((create("early"), problems()), ([(1,), (2,)], []))
        standby = self.node_b.replicas[0]
        # Its commits would wait for the standby.
        self.node_b.sql("ALTER SYSTEM SET synchronous_standby_names = ''; SELECT pg_reload_conf()")
        standby.stop()
        self.assertEqual(wait_until(problems), [(2, 'zone "early" needs 1 synchronous standby')])
        self.assertEqual(create("late"), [(1,)])
        standby.start()
        self.node_b.sql("ALTER SYSTEM RESET synchronous_standby_names; SELECT pg_reload_conf()")
        wait_until(lambda: not problems())


class FailoverBySql(ClusterTestCase):
    replicas = 2

    def test_running_primary_steps_down(self):
        old = self.cluster.workers[0]
        with Transfers(self.home.dsn()) as transfers:
            transfers.wait_for_progress()
            done = promote(1, "-d", f"postgresql://postgres@127.0.0.1:{self.home.port}/postgres")
            self.assertEqual(done.returncode, 0, done.stderr)
            wait_until(lambda: not (old.data / "postmaster.pid").exists())
            old.configure({"primary_conninfo": old.replicas[0].dsn() + " application_name=replica"})
            old.start()
            with self.assertRaises(psycopg.errors.ReadOnlySqlTransaction):
                old.rows("CREATE TABLE written ()")
            transfers.wait_for_progress()
        self.assertEqual(transfers.damage(), UNHARMED)

    def test_silent_primary_needs_the_operators_word(self):
        old = self.cluster.workers[1]
        self.home.sql("""SELECT colocate.create_zone('safe', replicas => 2);
                         CREATE TABLE kept (id int PRIMARY KEY) WITH (colocate.zone = 'safe')""")
        problem = "SELECT problem FROM colocate.health WHERE node_id = 2"
        self.assertEqual(self.home.sql(problem), "")
        old.crash()
        refused = promote(2, "-d", self.home.dsn())
        self.assertEqual(refused.returncode, 2)
        self.assertIn("--primary-is-down", refused.stderr)
        self.assertEqual(old.replicas[0].sql("SELECT pg_is_in_recovery()"), "t")
        self.assertEqual(promote(2, "-d", self.home.dsn(), "--primary-is-down").returncode, 0)
        self.assertEqual(old.replicas[0].sql("SELECT pg_is_in_recovery()"), "f")
        self.assertIn('zone "safe" needs', self.home.sql(problem))
