"""Clients and frameworks from the distribution's packages. One that is not installed is skipped."""
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import psycopg

from support import BIN, ClusterTestCase, wait_until

APPLICATIONS = Path(__file__).resolve().parents[1] / "applications"
JDBC = Path("/usr/share/java/postgresql.jar")


def has_ruby_library(name: str) -> bool:
    return bool(shutil.which("gem")) and subprocess.run(["gem", "which", name], capture_output=True).returncode == 0


class Applications(ClusterTestCase):
    """Each test has a database of its own, and connects as an ordinary role that owns its tables."""

    settings = {"shared_preload_libraries": "pg_stat_statements, colocate, auto_explain"}

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.home.sql("CREATE ROLE shop LOGIN")

    def setUp(self):
        self.database = self._testMethodName
        self.cluster.create_database(self.database)
        self.addCleanup(self.cluster.drop_database, self.database)
        self.home.sql("GRANT ALL ON SCHEMA public TO shop", self.database)
        self.environment = {**os.environ, "PGHOST": "127.0.0.1", "PGPORT": str(self.home.port), "PGUSER": "shop",
                            "PGDATABASE": self.database}

    def sql(self, script: str) -> str:
        return self.home.sql(script, self.database, "shop")

    def client(self, *command) -> str:
        done = subprocess.run(command, env=self.environment, text=True, capture_output=True, timeout=300)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def create_items(self, rows: int) -> None:
        self.sql(f"""CREATE TABLE item (id int PRIMARY KEY, body text);
                     SELECT create_distributed_table('item', 'id');
                     INSERT INTO item SELECT i, repeat('x', 1000) FROM generate_series(1, {rows}) i""")

    @unittest.skipUnless(importlib.util.find_spec("django"), "needs Django")
    def test_django(self):
        self.client(sys.executable, APPLICATIONS / "django_shop.py")

    def test_active_record(self):
        if not has_ruby_library("active_record"):
            self.skipTest("needs ActiveRecord")
        self.client("ruby", APPLICATIONS / "rails_shop.rb")

    @unittest.skipUnless(JDBC.exists() and shutil.which("javac"), "needs a JDK and the JDBC driver")
    def test_jdbc(self):
        url = f"jdbc:postgresql://127.0.0.1:{self.home.port}/{self.database}?user=shop"
        self.client("java", "-ea", "-cp", JDBC, APPLICATIONS / "JdbcShop.java", url)

    def test_psycopg(self):
        self.create_items(0)
        session = self.connect(database=self.database, user="shop")
        cursor = session.cursor()
        with session.pipeline():
            cursor.executemany("INSERT INTO item VALUES (%s, %b)", [(n, str(n)) for n in range(50)])
            count = session.execute("SELECT count(*) FROM item")
        self.assertEqual(count.fetchall(), [(50,)])

        # Up to its Sync, a pipeline is one transaction.
        with self.assertSqlState("23505"), session.pipeline():
            for n in 100, 101, 102, 103, 7:
                session.execute("INSERT INTO item VALUES (%s)", [n])
        rows = [(n, f"line\n{n}") for n in range(200, 300)]
        with cursor.copy("COPY item FROM stdin (FORMAT binary)") as copy:
            copy.set_types(["int4", "text"])
            for row in rows:
                copy.write_row(row)
        with self.assertRaises(psycopg.errors.QueryCanceled), cursor.copy("COPY item (id) FROM stdin") as copy:
            copy.write("".join(f"{n}\n" for n in range(1000, 50000)))
            raise ValueError("the client gives up")
        with cursor.copy("COPY item TO stdout (FORMAT binary)") as copy:
            copy.set_types(["int4", "text"])
            self.assertEqual(sorted(copy.rows())[50:], rows)
        with session.transaction(), session.cursor("items", scrollable=True) as named:
            named.execute("SELECT id FROM item ORDER BY id")
            named.scroll(60)
            named.scroll(-10)
            self.assertEqual(named.fetchmany(2), [(200,), (201,)])

    def test_pgbench(self):
        self.client(BIN / "pgbench", "-i", "-I", "dt")
        self.sql("""SELECT create_distributed_table('pgbench_accounts', 'aid'),
                           create_distributed_table('pgbench_history', 'aid'),
                           create_distributed_table('pgbench_tellers', 'tid'),
                           create_reference_table('pgbench_branches')""")
        self.client(BIN / "pgbench", "-i", "-I", "gvp")
        for mode in "simple", "extended", "prepared":
            self.assertIn("processed: 90/90", self.client(BIN / "pgbench", "-n", "-M", mode, "-c", "3", "-t", "30"))
        self.assertEqual(self.sql("""SELECT count(DISTINCT sum), (SELECT count(*) FROM pgbench_history) FROM (
            SELECT sum(abalance) FROM pgbench_accounts UNION ALL SELECT sum(tbalance) FROM pgbench_tellers UNION ALL
            SELECT sum(bbalance) FROM pgbench_branches
            UNION ALL SELECT sum(delta) FROM pgbench_history) sums"""), "1|270")

    @unittest.skipUnless(shutil.which("sysbench"), "needs sysbench")
    def test_sysbench(self):
        sysbench = ["sysbench", "oltp_read_write", "--db-driver=pgsql", "--pgsql-host=127.0.0.1", "--pgsql-user=shop",
                    f"--pgsql-port={self.home.port}", f"--pgsql-db={self.database}", "--table-size=2000"]
        self.client(*sysbench, "prepare")
        self.sql("SELECT create_distributed_table('sbtest1', 'id')")
        self.assertRegex(self.client(*sysbench, "--events=40", "--time=0", "run"), r"transactions: +40 ")
        self.assertEqual(self.sql("SELECT count(DISTINCT id) FROM sbtest1"), "2000")
        self.client(*sysbench, "cleanup")

    def test_psql(self):
        self.sql("CREATE TABLE item (id int PRIMARY KEY, body text)")
        before = self.sql(r"\d item")
        self.sql("DROP TABLE item")
        self.create_items(14000)
        self.sql("VACUUM item")  # or autovacuum could change the size between two readings
        self.assertEqual(self.sql(r"\d item"), before)
        self.assertIn("|16 MB|", self.sql(r"\dt+ item"))
        self.assertEqual(self.sql("SELECT citus_table_size('item') = pg_table_size('item')"), "t")
        with tempfile.TemporaryDirectory() as directory:
            self.assertEqual(self.sql(f"""\\cd '{directory}'
                                          \\copy item TO items.csv (FORMAT csv)
                                          DELETE FROM item;
                                          \\copy item FROM items.csv (FORMAT csv)
                                          SELECT count(*), sum(length(body)) FROM item"""), "14000|14000000")
        ids = self.sql("\\set FETCH_COUNT 1000\nSELECT id FROM item ORDER BY id")
        self.assertEqual(ids.split(), [str(n) for n in range(1, 14001)])

    def test_interrupt_in_psql(self):
        self.create_items(10)
        psql = subprocess.Popen([BIN / "psql", "-Xc", "UPDATE item SET body = pg_sleep(600 + id)::text"],
                                env=self.environment, stderr=subprocess.PIPE, text=True)
        self.addCleanup(psql.kill)

        def sleepers():
            query = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
            return sum(len(node.rows(query)) for node in self.cluster.nodes)

        wait_until(sleepers)
        psql.send_signal(signal.SIGINT)
        self.assertIn("canceling statement due to user request", psql.communicate(timeout=60)[1])
        wait_until(lambda: sleepers() == 0)

    def test_contrib_extensions(self):
        self.home.sql("CREATE EXTENSION pgcrypto; CREATE EXTENSION pg_trgm; CREATE EXTENSION citext", self.database)
        self.assertEqual(self.sql("""
            CREATE TABLE account (email citext PRIMARY KEY, name text, secret text);
            SELECT FROM create_distributed_table('account', 'email');
            CREATE INDEX ON account USING gin (name gin_trgm_ops);
            INSERT INTO account SELECT 'User' || i, md5(i::text), crypt(i::text, gen_salt('md5'))
              FROM generate_series(1, 30) i;
            SELECT count(*) FROM account WHERE email IN ('USER1', 'user2', 'uSER3', 'usEr4');
            SELECT email FROM account WHERE secret = crypt('7', secret);
            SET pg_trgm.similarity_threshold = 0.1;
            SELECT email FROM account WHERE name % left(md5('9'), 8) ORDER BY name <-> md5('9') LIMIT 1
            """).split(), ["4", "User7", "User9"])

    def test_statement_statistics_and_auto_explain(self):
        self.create_items(10)
        session = self.connect(database=self.database)
        plans = []
        session.add_notice_handler(lambda notice: plans.append(notice.message_primary))
        session.execute("CREATE EXTENSION pg_stat_statements; SELECT pg_stat_statements_reset()")
        session.execute("SET auto_explain.log_min_duration = 0; SET auto_explain.log_level = notice;"
                        "SET auto_explain.log_analyze = on; SET auto_explain.log_verbose = on")
        for n in range(1, 6):
            session.execute(f"UPDATE item SET body = 'y' WHERE id = {n}")
            session.execute(f"SELECT id FROM item WHERE id > {n}")
        self.assertEqual(len([plan for plan in plans if "Query Text: UPDATE item" in plan and "Custom" in plan]), 5)
        self.assertEqual(session.execute("""SELECT calls, rows FROM pg_stat_statements
                                             WHERE query ~ '^(UPDATE|SELECT id FROM) item'
                                             ORDER BY query""").fetchall(),
                         [(5, 35), (5, 5)])

    def test_pgvector(self):
        if not self.home.rows("SELECT FROM pg_available_extensions WHERE name = 'vector'"):
            self.skipTest("needs pgvector")
        self.home.sql("CREATE EXTENSION vector", self.database)
        self.assertEqual(self.sql("""
            CREATE TABLE page (id int, embedding vector(2));
            SELECT FROM create_distributed_table('page', 'id');
            INSERT INTO page SELECT i, ARRAY[i, 0] FROM generate_series(1, 99) i;
            CREATE INDEX ON page USING hnsw (embedding vector_l2_ops);
            SELECT id FROM page ORDER BY embedding <-> '[20.1, 0]' LIMIT 3;
            SELECT avg(embedding) FROM page""").split(), ["20", "21", "19", "[50,0]"])
