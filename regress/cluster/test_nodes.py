"""Adding, changing and removing nodes, and DDL that reaches them all."""
import difflib
import re
import unittest
from concurrent.futures import ThreadPoolExecutor

from support import BIN, Cluster, ClusterTestCase, wait_until
from support.cluster import REPOSITORY, run

IRREGULAR_SCHEMA = r"""
CREATE ROLE "app owner" LOGIN PASSWORD 'secret' CONNECTION LIMIT 9;
CREATE ROLE staff ROLE "app owner";
ALTER ROLE "app owner" SET search_path = "$user", "a, b", public;
ALTER DATABASE postgres SET work_mem = '7MB';
GRANT CREATE ON DATABASE postgres TO staff;
CREATE EXTENSION citext;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE address AS (gone int, street text, mood mood);
CREATE TABLE typed OF address (street DEFAULT 'high', PRIMARY KEY (street));
ALTER TYPE address DROP ATTRIBUTE gone CASCADE;
CREATE TABLE person (a int, id serial PRIMARY KEY, b int, name citext CHECK (name <> '\'), home address, c int);
ALTER TABLE person DROP a, DROP b, DROP c, OWNER TO "app owner";
CREATE TABLE base (id int NOT NULL DEFAULT 1 CHECK (id > 0), body text, twice int GENERATED ALWAYS AS (id * 2) STORED);
ALTER TABLE base ALTER body SET STORAGE EXTERNAL;
CREATE TABLE child (gone int, own text DEFAULT 'x', loud text GENERATED ALWAYS AS (upper(own)) STORED) INHERITS (base);
CREATE TABLE grandchild (last int) INHERITS (child);
ALTER TABLE child DROP gone;
ALTER TABLE base ADD later int;
CREATE TABLE rate (gone int, code text PRIMARY KEY, home address, note text) PARTITION BY LIST (code);
CREATE TABLE rate_all PARTITION OF rate DEFAULT;
ALTER TABLE rate DROP gone;
CREATE MATERIALIZED VIEW names AS SELECT name FROM person;
INSERT INTO rate SELECT n, ('low', 'glad')::address, repeat(md5(n::text), n) FROM generate_series(1, 300) n;
SELECT create_reference_table('rate'), create_distributed_table('person', 'id');
INSERT INTO person (name) SELECT 'person ' || n FROM generate_series(1, 20) n;
SELECT colocate.create_zone('unused');
"""


def definition(node, database="postgres") -> list:
    """All that must be equal on every node."""
    dump = run(BIN / "pg_dump", "--schema-only", "--no-publications", "-d", node.dsn(database))
    views = ["column_layouts", "role_statements", "nodes", "tables", "shards", "zones"]
    rows = [node.sql(f"SELECT v::text FROM colocate.{view} v ORDER BY 1", database) for view in views]
    random = r"(?m)^\\(un)?restrict .*|(?<=SCRAM-SHA-256).*"
    return re.sub(random, "", "\n".join([dump, *rows])).splitlines()


def assert_same(got: list, wanted: list) -> None:
    difference = "\n".join(difflib.unified_diff(wanted, got, lineterm="", n=1))
    if difference:
        raise AssertionError(difference)


class Membership(ClusterTestCase):
    workers = 1
    spares = 2

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.home.sql(IRREGULAR_SCHEMA)

    def add(self, node):
        self.cluster.add(node)
        remove = f"SELECT colocate.remove_node(node_id) FROM colocate.nodes WHERE port = {node.port}"
        self.addCleanup(self.home.sql, remove)

    def test_a_new_node_is_a_copy_and_can_leave_and_return(self):
        spare = self.cluster.spares[0]
        spare.sql("CREATE ROLE staff CREATEDB")
        for _ in range(2):
            self.add(spare)
            assert_same(definition(spare), definition(self.home))
            checksum = "SELECT count(*), md5(string_agg(r::text, '' ORDER BY code)) FROM rate r"
            self.assertEqual(spare.sql(checksum), self.home.sql(checksum))
            self.assertEqual(spare.sql("SELECT count(*) FROM person"), "20")
            password = "SELECT rolpassword FROM pg_authid WHERE rolname = 'app owner'"
            self.assertEqual(spare.sql(password), self.home.sql(password))
            self.home.sql(f"SELECT citus_remove_node('127.0.0.1', {spare.port})")
            self.assertEqual(spare.sql("SELECT count(*) FROM colocate.column_layouts"), "0")
            assert_same(definition(self.cluster.workers[0]), definition(self.home))

    def test_adding_rolls_back(self):
        spare = self.cluster.spares[1]
        before = definition(spare), definition(self.home)
        self.home.sql(f"BEGIN; SELECT citus_add_node('127.0.0.1', {spare.port});"
                      "ALTER TABLE person ADD d int; ROLLBACK")
        self.assertEqual((definition(spare), definition(self.home)), before)

    def test_refusals(self):
        session, worker, spare = self.connect(), self.cluster.workers[0], self.cluster.spares[1]
        add = "SELECT citus_add_node('127.0.0.1', %s)"
        self.assertEqual(session.execute(add, [worker.port]).fetchone(), (1,))
        with self.assertSqlState("55006", "citus_drain_node"):
            session.execute("SELECT citus_remove_node('127.0.0.1', %s)", [worker.port])
        with self.assertSqlState("42704"):
            session.execute("SELECT citus_remove_node('127.0.0.1', %s)", [spare.port])
        with self.assertSqlState("55000", "only the home node"):
            worker.rows(add, [spare.port])
        with self.assertSqlState("25001"), session.transaction():
            session.execute("CREATE TABLE unseen ()")
            session.execute(add, [spare.port])
        spare.sql("CREATE TABLE precious ()")
        with self.assertSqlState("55000", "precious"):
            session.execute(add, [spare.port])
        spare.sql("DROP TABLE precious")

    def test_roles_made_in_another_database_can_be_copied(self):
        self.home.sql("CREATE ROLE outsider", "template1")
        self.home.sql("SELECT colocate.copy_roles(); GRANT SELECT ON person TO outsider")
        self.assertEqual(self.home.sql("SET ROLE outsider; SELECT count(*) FROM person"), "20")


class Addresses(unittest.TestCase):
    def test_a_node_needs_no_set_up_and_can_move_or_vanish(self):
        with Cluster(workers=2, bare=True) as cluster:
            home, (first, second) = cluster.home, cluster.workers
            home.sql("CREATE EXTENSION colocate; CREATE TABLE t (id int); SELECT create_distributed_table('t', 'id')")
            home.sql("INSERT INTO t VALUES (1), (2)")
            first.configure({"max_prepared_transactions": 0})
            first.restart()
            with self.assertRaisesRegex(Exception, "Set max_prepared_transactions"):
                cluster.add(first)
            first.configure({"max_prepared_transactions": 10})
            first.restart()
            cluster.add(first)
            cluster.add(second)
            self.assertEqual(first.sql("SELECT count(*) FROM t"), "2")

            second.stop()
            self.assertRaises(RuntimeError, home.sql, "ALTER TABLE t ADD lost int")
            home.sql(f"SELECT citus_remove_node('127.0.0.1', {second.port})")
            first.configure({"port": second.port})
            first.restart()
            first.port = second.port
            home.sql(f"SELECT citus_update_node(node_id, '127.0.0.1', {first.port})"
                     " FROM colocate.nodes WHERE node_id > 0")
            home.sql("ALTER TABLE t ADD kept int")
            self.assertEqual(first.sql("SELECT * FROM t WHERE id = 1"), "1|")


class Replication(ClusterTestCase):
    spares = 1

    def test_ddl_from_any_node_leaves_every_node_alike(self):
        scripts = sorted((REPOSITORY / "regress/oracle").glob("ddl_*.sql"))
        for script in scripts:
            with self.subTest(script.stem):
                transcripts = []
                for number, client in enumerate(self.cluster.nodes[:2]):
                    database = f"{script.stem}_{number}"
                    self.cluster.create_database(database)
                    psql = [BIN / "psql", "-XA", "-f", script, "-d", client.dsn(database)]
                    transcripts.append(run(*psql, timeout=60).splitlines())
                    if client is self.home:
                        self.cluster.add(self.cluster.spares[0], database)
                    expected = definition(self.home, database)
                    for node in self.cluster.nodes[1:] if client is self.home else self.cluster.workers:
                        assert_same(definition(node, database), expected)
                    self.cluster.drop_database(database)
                assert_same(*transcripts)


class SchemaConcurrency(ClusterTestCase):
    spares = 1

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.home.sql("CREATE TABLE t (id int) WITH (colocate.key = 'id'); INSERT INTO t SELECT generate_series(1, 20)")

    def start_blocked(self, statement, on):
        """Runs a statement on the home node until it waits for a lock on the node `on`."""
        pool = ThreadPoolExecutor()
        self.addCleanup(pool.shutdown, wait=False)
        done = pool.submit(self.home.sql, statement)
        wait_until(lambda: on.rows("SELECT FROM pg_locks WHERE NOT granted"))
        return done

    def test_a_function_made_on_a_worker_is_checked_against_its_temporary_tables(self):
        session = self.connect(self.cluster.workers[0])
        session.execute("CREATE TEMP TABLE scratch AS SELECT 7 AS a")
        with self.assertSqlState("42703"):
            session.execute("CREATE FUNCTION scratched() RETURNS int LANGUAGE sql AS 'SELECT b FROM scratch'")
        session.execute("CREATE FUNCTION scratched() RETURNS int LANGUAGE sql AS 'SELECT a FROM scratch'")
        self.assertEqual(session.execute("SELECT scratched()").fetchone(), (7,))
        self.home.sql("DROP FUNCTION scratched")

    def test_ddl_gives_way_to_a_reader_that_another_node_coordinates(self):
        reader = self.connect(self.cluster.workers[1], autocommit=False)
        key, = self.home.rows("SELECT min(id) FROM t WHERE colocate.node_for('t', id) = 2")[0]
        reader.execute("SELECT FROM t WHERE id = %s", [key])
        ddl = self.start_blocked("ALTER TABLE t ADD a int", on=self.cluster.workers[1])
        self.assertEqual(reader.execute("SELECT count(*) FROM t").fetchone(), (20,))
        reader.commit()
        ddl.result(60)

    def test_a_new_node_waits_for_ddl_in_progress(self):
        session, spare = self.connect(autocommit=False), self.cluster.spares[0]
        session.execute("CREATE TABLE late (id int)")
        adding = self.start_blocked(f"SELECT citus_add_node('127.0.0.1', {spare.port})", on=self.home)
        session.commit()
        adding.result(60)
        assert_same(definition(spare), definition(self.home))

    def test_interrupted_concurrent_commands_can_be_finished(self):
        self.home.sql("CREATE TABLE p (id int) PARTITION BY LIST (id) WITH (colocate.key = 'id');"
                      "CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); INSERT INTO p VALUES (1)")
        detach = "ALTER TABLE p DETACH PARTITION p1 CONCURRENTLY"
        for statement, mend in [("CREATE INDEX CONCURRENTLY i ON p1 (id)", "REINDEX INDEX i"), (detach, detach)]:
            writer = self.connect(autocommit=False)
            writer.execute("INSERT INTO p VALUES (1)")
            owner = self.cluster.nodes[int(self.home.sql("SELECT colocate.node_for('p', 1)"))]
            command = self.start_blocked(statement, on=owner)
            if "INDEX" in statement:
                wait_until(lambda: all(node.sql("SELECT to_regclass('i')") for node in self.cluster.workers))
            self.home.rows("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query = %s", [statement])
            self.assertRaisesRegex(RuntimeError, "cancel", command.result, 60)
            writer.commit()
            self.home.sql(mend)
            for worker in self.cluster.workers:
                assert_same(definition(worker), definition(self.home))
