"""Standbys, and failing over to them by hand."""
import subprocess

import psycopg

from support import PROGRAM, ClusterTestCase, wait_until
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
