"""Clients that take turns on the same backends, behind PgBouncer in transaction mode."""
import os
import shutil
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor

import psycopg
from psycopg.conninfo import make_conninfo

from support import ClusterTestCase, wait_until
from support.transfers import free_port

PGBOUNCER = shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin")


@unittest.skipUnless(PGBOUNCER, "needs PgBouncer")
class PgBouncer(ClusterTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.home.sql("""CREATE TABLE account (id int PRIMARY KEY, balance int, opened timestamptz);
                        SELECT create_distributed_table('account', 'id');
                        INSERT INTO account SELECT i, 100, '2020-01-01 12:00Z' FROM generate_series(1, 20) i""")
        directory, cls.port = cls.cluster.directory, free_port()
        (directory / "users").write_text('"postgres" ""\n')
        (directory / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={cls.home.port} pool_size=2\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {cls.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\npool_mode = transaction\n")
        status = directory.stat()
        owner = {"user": status.st_uid, "group": status.st_gid} if os.geteuid() == 0 else {}
        pooler = subprocess.Popen([PGBOUNCER, "pgbouncer.ini"], cwd=directory, stderr=subprocess.PIPE, text=True,
                                  **owner)
        cls.addClassCleanup(pooler.communicate)
        cls.addClassCleanup(pooler.terminate)
        wait_until(lambda: "process up" in pooler.stderr.readline())

    def client(self) -> psycopg.Connection:
        session = psycopg.connect(make_conninfo(self.home.dsn(), port=self.port), autocommit=True,
                                  prepare_threshold=None)
        self.addCleanup(session.close)
        return session

    def test_settings_follow_their_client_to_the_nodes(self):
        clients = {"12": self.client(), "21": self.client(), "07": self.client()}
        for session, zone in zip(clients.values(), ["UTC", "Asia/Tokyo", "America/New_York"]):
            session.execute(f"SET TimeZone = '{zone}'")
        for account in range(1, 21):
            for hour, session in clients.items():
                found = session.execute("SELECT to_char(opened, 'HH24') FROM account WHERE id = %s", [account])
                self.assertEqual(found.fetchone(), (hour,))

    def test_transactions_of_many_clients_stay_whole(self):
        def transfer(number):
            session, totals = self.client(), set()
            for turn in range(15):
                with session.transaction(force_rollback=turn % 5 == 0):
                    session.execute("UPDATE account SET balance = balance - 1 WHERE id = %s", [1 + number])
                    session.execute("UPDATE account SET balance = balance + 1 WHERE id = %s", [11 + turn % 10])
                totals.add(session.execute("SELECT sum(balance) FROM account").fetchone()[0])
            return totals

        with ThreadPoolExecutor(8) as pool:
            self.assertEqual(list(pool.map(transfer, range(8))), [{2000}] * 8)
        self.assertEqual(self.home.sql("SELECT sum(balance) FROM account WHERE id <= 8"), str(8 * (100 - 12)))
