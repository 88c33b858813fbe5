"""Writes by concurrent sessions, and by sessions whose coordinator is a worker."""
import concurrent.futures
import os
import re
import unittest

from support import ClusterTestCase, wait_until


class WritesTestCase(ClusterTestCase):
    workers = 2

    def in_background(self, session, statement):
        """Starts a statement, and returns its future once some backend waits for a row."""
        pool = concurrent.futures.ThreadPoolExecutor(1)
        self.addCleanup(pool.shutdown, wait=False)
        future = pool.submit(session.execute, statement)
        waiting = "SELECT FROM pg_locks WHERE NOT granted AND locktype IN ('transactionid', 'advisory')"
        wait_until(lambda: future.done() or any(node.rows(waiting) for node in self.cluster.nodes))
        self.assertFalse(future.done())
        return future

    def assertCopies(self, table, rows):
        for node in self.cluster.nodes:
            self.assertEqual(sorted(node.rows(f"SELECT * FROM {table}")), rows)


class Sequences(WritesTestCase):
    def test_a_workers_copy_of_a_cycling_sequence_gives_no_value(self):
        self.home.sql("CREATE SEQUENCE lap MAXVALUE 2 CYCLE")
        session = self.connect(self.cluster.workers[0])
        self.assertEqual([session.execute("SELECT nextval('lap')").fetchone()[0] for _ in range(3)], [1, 2, 1])
        session.execute("PREPARE echo (bigint) AS SELECT $1")
        with self.assertSqlState("2200H"):
            session.execute("EXECUTE echo(nextval('lap'))")


class Concurrency(WritesTestCase):
    def test_writer_of_a_moved_row_must_retry(self):
        self.home.sql("""CREATE TABLE seat (id int, v int); SELECT create_distributed_table('seat', 'id');
                         INSERT INTO seat SELECT i, 0 FROM generate_series(1, 20) i""")
        mover = self.connect(autocommit=False)
        mover.execute("UPDATE seat SET id = id + 100")
        writer = self.in_background(self.connect(), "UPDATE seat SET v = 1")
        mover.commit()
        with self.assertSqlState("40001"):
            writer.result()
        self.assertEqual(self.home.rows("SELECT count(*), min(id), max(v) FROM seat"), [(20, 101, 0)])

    def test_positioned_write_follows_the_row_that_it_waited_for(self):
        self.home.sql("""CREATE TABLE jar (id int, coins int); SELECT create_distributed_table('jar', 'id');
                         INSERT INTO jar VALUES (1, 0)""")
        reader, other = self.connect(autocommit=False), self.connect(autocommit=False)
        reader.execute("DECLARE jars CURSOR FOR SELECT * FROM jar")
        reader.execute("FETCH jars")
        other.execute("UPDATE jar SET coins = coins + 1")
        writer = self.in_background(reader, "UPDATE jar SET coins = coins + 10 WHERE CURRENT OF jars")
        other.commit()
        self.assertEqual(writer.result().rowcount, 1)
        reader.commit()
        self.assertEqual(self.home.rows("SELECT coins FROM jar"), [(11,)])

    def test_frozen_rows_are_visible_to_an_older_snapshot(self):
        self.home.sql("CREATE TABLE floe (id int); SELECT create_distributed_table('floe', 'id')")
        reader, loader = self.connect(), self.connect(autocommit=False)
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        loader.execute("TRUNCATE floe")
        with loader.cursor().copy("COPY floe FROM STDIN (FREEZE)") as copy:
            copy.write("1\n2\n3\n4\n")
        loader.commit()
        self.assertEqual(reader.execute("SELECT count(*) FROM floe").fetchone(), (4,))
        reader.execute("COMMIT")

    def test_large_reference_writes_leave_equal_copies(self):
        self.home.sql("CREATE TABLE code (id int PRIMARY KEY, name text); SELECT create_reference_table('code')")
        session = self.connect(self.cluster.workers[0])
        with session.cursor().copy("COPY code FROM STDIN") as copy:
            copy.write("".join(f"{i}\tcopied\n" for i in range(0, 20000, 2)))
        session.execute("""INSERT INTO code SELECT generate_series(1, 15000), 'new'
                           ON CONFLICT (id) DO UPDATE SET name = 'both'""")
        session.execute("UPDATE code SET id = -id WHERE id % 3 > 0; DELETE FROM code WHERE id % 5 = 0")
        self.home.sql("""CREATE FUNCTION hesitate(id int) RETURNS text LANGUAGE plpgsql AS $$ BEGIN
                           IF id % 999 = 0 THEN PERFORM FROM code LIMIT 1; RAISE 'no'; END IF;
                           RETURN repeat('x', 300);
                         EXCEPTION WHEN raise_exception THEN RETURN NULL; END $$""")
        for coordinator in session, self.connect():
            coordinator.execute("UPDATE code SET name = hesitate(id) || random()")
            self.assertCopies("code", sorted(self.home.rows("SELECT * FROM code")))
        self.assertEqual(self.home.rows("SELECT count(*) FROM code"), [(14000,)])

    def test_row_lock_in_a_read_only_transaction_is_named(self):
        self.home.sql("CREATE TABLE gate (id int); SELECT create_distributed_table('gate', 'id')")
        session = self.connect()
        session.execute("SET default_transaction_read_only = on")
        for condition in "true", "id = 1":
            with self.assertSqlState("25006", "cannot execute SELECT FOR SHARE"):
                session.execute(f"SELECT * FROM gate WHERE {condition} FOR SHARE")

    def test_on_conflict_is_refused_when_a_partitions_trigger_changes_the_key(self):
        self.home.sql("""CREATE TABLE ticket (id int PRIMARY KEY) PARTITION BY HASH (id);
                         CREATE TABLE any_ticket PARTITION OF ticket FOR VALUES WITH (MODULUS 1, REMAINDER 0);
                         SELECT create_distributed_table('ticket', 'id');
                         CREATE FUNCTION shift() RETURNS trigger LANGUAGE plpgsql
                           AS 'BEGIN new.id := -new.id; RETURN new; END';
                         CREATE TRIGGER shift BEFORE INSERT ON ticket FOR EACH ROW EXECUTE FUNCTION shift()""")
        with self.assertSqlState("0A000", "trigger changes the distribution key"):
            self.connect().execute("INSERT INTO ticket SELECT generate_series(1, 20) ON CONFLICT DO NOTHING")

    def test_ctid_of_a_moved_row_is_refused(self):
        self.home.sql("""CREATE TABLE peg (id int); SELECT create_distributed_table('peg', 'id');
                         INSERT INTO peg SELECT generate_series(1, 20)""")
        with self.assertSqlState("0A000"):
            self.home.rows("UPDATE peg SET id = id + 100 RETURNING ctid")
        self.assertEqual(len(self.home.rows("UPDATE peg SET id = id + 0 RETURNING ctid")), 20)

    def test_trigger_that_keeps_to_its_key_leaves_the_insert_whole(self):
        self.home.sql("""
            CREATE TABLE fee (tenant int, amount int); CREATE TABLE fee_total (tenant int, id serial, total int);
            SELECT create_distributed_table('fee', 'tenant'), create_distributed_table('fee_total', 'tenant');
            CREATE FUNCTION add_fee() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
              UPDATE fee_total SET total = total + NEW.amount WHERE tenant = NEW.tenant; RETURN NULL; END $$;
            CREATE TRIGGER added AFTER INSERT ON fee FOR EACH ROW EXECUTE FUNCTION add_fee()""")
        explain = "EXPLAIN INSERT INTO fee SELECT t, 1 FROM generate_series(1, 20) t"
        self.assertNotIn("Nested Loop", str(self.home.rows(explain)))
        self.home.sql("SELECT undistribute_table('fee_total')")
        self.assertIn("Nested Loop", str(self.home.rows(explain)))

    def test_row_trigger_with_a_transition_table_needs_one_node(self):
        self.home.sql("""CREATE TABLE vote (id int); SELECT create_distributed_table('vote', 'id');
                         CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
                         CREATE TRIGGER tally AFTER INSERT ON vote REFERENCING NEW TABLE votes
                           FOR EACH ROW EXECUTE FUNCTION pass();
                         INSERT INTO vote VALUES (1), (1)""")
        with self.assertSqlState("0A000", "tally"):
            self.connect().execute("INSERT INTO vote SELECT generate_series(1, 20)")

    def test_trigger_never_mistakes_a_permanent_table_for_a_temporary_one(self):
        self.home.sql("""CREATE TABLE audit (id int); CREATE TABLE sale (id int);
                         SELECT create_distributed_table('sale', 'id'), create_distributed_table('audit', 'id');
                         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
                           AS 'BEGIN INSERT INTO audit VALUES (new.id); RETURN NULL; END';
                         CREATE TRIGGER note AFTER INSERT ON sale FOR EACH ROW EXECUTE FUNCTION note()""")
        run = self.connect().execute
        run("INSERT INTO sale VALUES (1)")
        run("CREATE TEMPORARY TABLE audit (id int)")
        run("RESET ALL")
        with self.assertSqlState("0A000", 'temporary table "audit"'):
            run("INSERT INTO sale VALUES (1)")
        run("INSERT INTO public.audit SELECT id + 1 FROM public.audit AS audit")
        run("ALTER FUNCTION note SET search_path = public, pg_temp")
        run("INSERT INTO sale VALUES (3)")
        run("ALTER FUNCTION note RESET ALL")
        run("ALTER TABLE public.audit RENAME TO away")
        with self.assertSqlState("0A000", 'temporary table "audit"'):
            run("INSERT INTO sale VALUES (1)")
        run("ALTER TABLE away RENAME TO audit")
        run("DROP TABLE pg_temp.audit")
        run("INSERT INTO sale VALUES (4)")
        self.assertEqual(run("SELECT id FROM audit ORDER BY id").fetchall(), [(1,), (2,), (3,), (4,)])

    def test_triggers_own_temporary_table_needs_one_node(self):
        self.home.sql("""CREATE TABLE draft (id int); SELECT create_distributed_table('draft', 'id');
                         CREATE FUNCTION scribble() RETURNS trigger LANGUAGE plpgsql
                           AS 'BEGIN CREATE TEMPORARY TABLE pad (); DROP TABLE pad; RETURN NEW; END';
                         CREATE TRIGGER scribble BEFORE INSERT ON draft FOR EACH ROW EXECUTE FUNCTION scribble()""")
        self.connect().execute("INSERT INTO draft VALUES (1)")
        with self.assertSqlState("0A000", "made a temporary table"):
            self.connect().execute("INSERT INTO draft SELECT generate_series(1, 20)")

    def test_reference_counters_lose_no_update(self):
        self.home.sql("""CREATE TABLE keyed (id int PRIMARY KEY, n int); CREATE TABLE keyless (n int);
                         SELECT create_reference_table('keyed'), create_reference_table('keyless');
                         INSERT INTO keyed VALUES (1, 0); INSERT INTO keyless VALUES (0)""")

        def count(session):
            for _ in range(40):
                session.execute("UPDATE keyed SET n = n + 1")
                session.execute("UPDATE keyless SET n = n + 1")

        with concurrent.futures.ThreadPoolExecutor() as pool:
            list(pool.map(count, [self.connect(node) for node in self.cluster.nodes]))
        self.assertCopies("keyed", [(1, 120)])
        self.assertCopies("keyless", [(120,)])

    def test_equal_reference_rows_do_not_block_each_other(self):
        self.home.sql("""CREATE TABLE bag (n int); SELECT create_reference_table('bag');
                         INSERT INTO bag VALUES (1), (1), (1)""")
        sessions = [self.connect(autocommit=False) for _ in range(2)]
        for session in sessions:
            session.execute("DELETE FROM bag WHERE ctid = (SELECT ctid FROM bag LIMIT 1 FOR UPDATE SKIP LOCKED)")
        for session in sessions:
            session.commit()
        self.assertCopies("bag", [(1,)])

    def test_no_orphan_of_a_reference_row(self):
        self.home.sql("""CREATE TABLE kind (id int PRIMARY KEY, name text);
                         CREATE TABLE thing (id int, kind int REFERENCES kind);
                         SELECT create_reference_table('kind'), create_distributed_table('thing', 'id');
                         INSERT INTO kind VALUES (1), (2)""")
        first = self.connect(autocommit=False)
        first.execute("INSERT INTO thing VALUES (1, 1)")
        self.home.sql("UPDATE kind SET name = 'not blocked'")
        delete = self.in_background(self.connect(), "DELETE FROM kind WHERE id = 1")
        first.commit()
        with self.assertSqlState("23503"):
            delete.result()

        first.execute("DELETE FROM kind WHERE id = 2")
        insert = self.in_background(self.connect(), "INSERT INTO thing VALUES (1, 2)")
        first.commit()
        with self.assertSqlState("23503"):
            insert.result()


@unittest.skipIf(os.environ.get("SANITIZE"), "AddressSanitizer keeps freed memory")
class Memory(WritesTestCase):
    """Ten times the data, 27 MB more, leaves the coordinator's peak where it was."""

    def assertFlat(self, load):
        def peak_after(rows):
            session = self.connect()
            session.execute("SET work_mem = '1MB'")
            session.execute("BEGIN")
            load(session.cursor(), rows)
            session.execute("ROLLBACK")
            with open(f"/proc/{session.info.backend_pid}/status") as status:
                return int(re.search(r"VmHWM:\s+(\d+)", status.read())[1])

        self.assertLess(peak_after(30000) - peak_after(3000), 6 * 1024)  # kB

    def test_copy(self):
        self.home.sql("""CREATE TABLE page (id int, body text); SELECT create_distributed_table('page', 'id');
                         CREATE TABLE leaf (id int, body text) PARTITION BY LIST (id);
                         CREATE TABLE any_leaf PARTITION OF leaf DEFAULT;
                         SELECT create_distributed_table('leaf', 'id')""")

        def load(cursor, rows):
            for table in "page", "leaf":
                with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                    copy.write("".join(f"{i}\t{'x' * 1000}\n" for i in range(rows)))

        self.assertFlat(load)

    def test_returning_and_moved_rows(self):
        self.home.sql("""CREATE TABLE sheet (id int, body text); SELECT create_distributed_table('sheet', 'id');
                         CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql
                           AS 'BEGIN IF NEW.id = 0 THEN DELETE FROM sheet; END IF; RETURN NEW; END';
                         CREATE TRIGGER added AFTER INSERT ON sheet REFERENCING NEW TABLE added EXECUTE FUNCTION look();
                         CREATE TRIGGER in_turns BEFORE UPDATE ON sheet FOR EACH ROW EXECUTE FUNCTION look()""")

        def load(cursor, rows):
            for write in (f"INSERT INTO sheet SELECT i, repeat('x', 1000) FROM generate_series(1, {rows}) i",
                          "UPDATE sheet SET id = -id"):
                with cursor.copy(f"COPY ({write} RETURNING *) TO STDOUT") as copy:
                    self.assertEqual(sum(1 for _ in copy), rows)

        self.assertFlat(load)


class WorkerAsCoordinator(WritesTestCase):
    def setUp(self):
        self.session = self.connect(self.cluster.workers[0])

    def test_sequences(self):
        self.home.sql("""CREATE TABLE item (id serial, n int GENERATED ALWAYS AS IDENTITY (START 100));
                         SELECT create_distributed_table('item', 'id'); INSERT INTO item DEFAULT VALUES""")
        run = self.session.execute
        self.assertEqual(run("INSERT INTO item DEFAULT VALUES RETURNING *").fetchall(), [(2, 101)])
        self.assertEqual(run("SELECT currval('item_id_seq'), lastval()").fetchall(), [(2, 101)])
        self.assertEqual(run("SELECT last_value FROM item_id_seq").fetchall(), [(2,)])
        run("CREATE TEMPORARY TABLE staging (own serial, shared int DEFAULT nextval('item_id_seq'), v int)")
        with self.session.cursor().copy("COPY staging (v) FROM stdin") as copy:
            copy.write("7\n")
        self.assertEqual(run("TABLE staging").fetchall(), [(1, 3, 7)])
        run("DISCARD SEQUENCES")
        with self.assertSqlState("55000"):
            run("SELECT currval('item_id_seq')")

    def test_arguments_that_are_not_planned(self):
        self.home.sql("""CREATE SEQUENCE counter; SELECT nextval('counter');
                         CREATE PROCEDURE echo (INOUT n bigint) LANGUAGE plpgsql AS 'BEGIN END';""")
        self.assertEqual(self.session.execute("CALL echo(nextval('counter'))").fetchall(), [(2,)])
        self.session.execute("PREPARE echo (bigint) AS SELECT $1")
        with self.assertSqlState("2200H"):
            self.session.execute("EXECUTE echo (nextval('counter'))")

    def test_copy(self):
        for table, placement in [("whole", "1"), ("shared", "create_reference_table('shared')"),
                                 ("spread", "create_distributed_table('spread', 'id')")]:
            with self.subTest(table):
                self.home.sql(f"CREATE TABLE {table} (id serial PRIMARY KEY, v int); SELECT {placement}")
                cursor = self.session.cursor()
                with cursor.copy(f"COPY {table} (v) FROM stdin") as copy:
                    copy.write("".join(f"{v}\n" for v in range(1, 3001)))
                with cursor.copy(f"COPY {table} FROM stdin") as copy:
                    copy.write("".join(f"{v}\t{v}\n" for v in range(3001, 20001)))
                self.assertEqual(self.home.rows(f"SELECT count(*) FROM {table} WHERE id = v"), [(20000,)])
                for reader in cursor, self.connect().cursor():
                    with reader.copy(f"COPY {table} (id) TO stdout") as copy:
                        self.assertEqual(sorted(int(row[0]) for row in copy.rows()), list(range(1, 20001)))
                    self.assertEqual(reader.rowcount, 20000)

    def test_advisory_locks_exclude_across_nodes(self):
        self.session.execute("SELECT pg_advisory_lock(1)")
        other = self.connect(self.cluster.workers[1])
        self.assertEqual(other.execute("SELECT pg_try_advisory_lock(1)").fetchall(), [(False,)])
        with self.session.transaction():
            self.session.execute("SELECT pg_advisory_xact_lock(2)")
            waiter = self.in_background(other, "SELECT pg_advisory_xact_lock(2)")
        waiter.result()
        self.session.execute("DISCARD ALL")
        self.assertEqual(other.execute("SELECT pg_try_advisory_lock(1)").fetchall(), [(True,)])

    def test_notifications_from_triggers(self):
        self.home.sql("""CREATE TABLE news (id int); SELECT create_distributed_table('news', 'id');
                         CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
                           BEGIN NOTIFY news, 'some'; PERFORM pg_notify('news', new.id::text); RETURN NULL; END $$;
                         CREATE TRIGGER tell AFTER INSERT ON news FOR EACH ROW EXECUTE FUNCTION tell()""")
        for session in self.session, self.connect():
            heard = []
            session.add_notify_handler(lambda notification, heard=heard: heard.append(notification.payload))
            session.execute("LISTEN news")
            with session.transaction(force_rollback=True):
                session.execute("INSERT INTO news VALUES (9)")
            session.execute("INSERT INTO news SELECT generate_series(1, 6)")
            session.execute("UNLISTEN news")
            self.assertEqual(sorted(heard), [*"123456", "some"])
