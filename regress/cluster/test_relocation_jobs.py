"""Jobs that are held up, queued, cancelled or fed bad data."""
import concurrent.futures
import subprocess

from support import PROGRAM, wait_until
from support.items import MOVE, ROWS, SLOW, ItemTestCase


class Jobs(ItemTestCase):
    def test_a_long_transaction_postpones_the_switch_and_stalls_nobody(self):
        job, blocker = self.before_the_switch()
        blocker.execute("UPDATE item SET body = 'late' WHERE id <= 100")
        self.home.sql("SET lock_timeout = '1ms'; UPDATE item SET code = -code WHERE id > 100")
        self.assertEqual(self.owners(), [1, 1, 2, 2])
        blocker.commit()
        self.finish(job)
        self.assertEqual(self.value("SELECT count(*) FROM item WHERE body = 'late' OR code < 0"), ROWS)
        self.assert_intact([2, 1, 2, 2])

    def test_the_switch_gets_between_long_transactions(self):
        reader, job = self.connect(), self.copying()
        self.home.rows("SELECT colocate.throttle_job(%s, 0)", [job])
        query = f"SELECT count(*), pg_sleep(0.4), (SELECT state FROM colocate.jobs WHERE job_id = {job}) FROM item"
        answers = (reader.execute(query).fetchone() for _ in range(100))
        self.assertIn((ROWS, "", "finished"), answers)

    def test_statements_never_see_the_copies_or_the_old_rows(self):
        statements = {
            "SELECT * FROM item": ROWS,
            "SELECT * FROM item a FULL JOIN item b USING (id)": ROWS,
            "SELECT * FROM item WHERE id IN (SELECT id FROM item) FOR UPDATE": ROWS,
            "SELECT * FROM all_items()": ROWS,
            "SELECT * FROM item a JOIN item b ON a.code = b.code": ROWS,
            "UPDATE item SET code = code + 1": ROWS,
            "INSERT INTO item SELECT * FROM item ON CONFLICT (id) DO UPDATE SET code = 0": ROWS,
            "MERGE INTO item a USING item b ON a.id = b.id WHEN MATCHED THEN UPDATE SET code = 1": ROWS,
            "DELETE FROM item": ROWS,
        }
        self.home.sql("CREATE FUNCTION all_items() RETURNS SETOF int STABLE LANGUAGE sql AS 'SELECT id FROM item'")

        def check():
            session = self.connect()
            session.execute("SET colocate.enable_repartition_joins = on")
            for statement, count in statements.items():
                with session.transaction(force_rollback=True):
                    self.assertEqual(session.execute(statement).rowcount, count, statement)
            self.assertEqual(len(self.home.sql("COPY item TO STDOUT").splitlines()), ROWS)

        job, blocker = self.before_the_switch()
        check()
        self.home.rows("SELECT colocate.throttle_job(%s, 4096)", [job])
        blocker.commit()
        self.await_job(job, "phase = 'cleaning up'")
        check()
        self.finish(job)

    def test_a_key_can_change_to_one_that_only_a_stale_copy_has(self):
        self.home.sql("""
            CREATE TABLE part (id int, side int, PRIMARY KEY (id, side)) PARTITION BY LIST (side);
            CREATE TABLE part_0 PARTITION OF part FOR VALUES IN (0);
            CREATE TABLE part_1 PARTITION OF part FOR VALUES IN (1);
            SELECT create_distributed_table('part', 'id', colocate_with => 'item');
            INSERT INTO part SELECT id, id % 2 FROM item""")
        self.addCleanup(self.home.sql, "DROP TABLE part")
        job, blocker = self.before_the_switch()
        moving = self.value("SELECT min(id) FROM part_0 WHERE get_shard_id_for_distribution_column('item', id) = "
                            "(SELECT min(shard_id) FROM colocate.shards)")
        staying = self.value("SELECT min(id) FROM part_1 WHERE colocate.node_for('item', id) = 2")
        for table, rename in (
                ("item", f"UPDATE item SET id = {moving} WHERE id = {staying}"),
                ("item", f"INSERT INTO item VALUES ({staying}) ON CONFLICT (id) DO UPDATE SET id = {moving}"),
                ("part", f"UPDATE part SET id = {moving}, side = 0 WHERE id = {staying} AND side = 1")):
            with self.assertSqlState("23505"):
                self.home.rows(rename)
            self.home.sql(f"DELETE FROM {table} WHERE id = {moving}; {rename};"
                          f"INSERT INTO {table} VALUES ({staying}, 1)")
            self.assertEqual(self.value(f"SELECT count(*) FROM {table}"), ROWS)
        blocker.commit()
        self.finish(job)
        self.assertEqual(self.value(f"SELECT code FROM item WHERE id = {moving}"), 1)
        self.assert_intact([2, 1, 2, 2])

    def test_an_older_snapshot_postpones_the_switch_and_a_newer_one_keeps_the_filter(self):
        older, newer = self.connect(self.cluster.workers[1]), self.connect()
        older.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SAVEPOINT s; SELECT 1; ROLLBACK TO s")
        job = self.start(MOVE)
        self.await_job(job, "rows_copied > 0 AND phase = 'waiting for transactions'")
        self.home.sql("SET lock_timeout = '1ms'; UPDATE item SET code = 0")
        self.assertEqual(older.execute("SELECT count(*) FROM item WHERE code > 0").fetchone(), (ROWS,))
        older.execute("END")
        self.finish(job)

        self.setUp()
        job = self.cleaning_up()
        newer.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        self.finish(job)
        self.assertEqual(newer.execute("SELECT count(*) FROM item").fetchone(), (ROWS,))

    def test_a_snapshot_does_not_hold_up_the_job_that_it_waits_for(self):
        for node, command in ((self.home, "SELECT colocate.wait_for_job()"),
                              (self.cluster.workers[0], "SELECT colocate.wait_for_job()"),
                              (self.cluster.workers[0], "ALTER TABLE item ADD extra int")):
            self.setUp()
            session = self.connect(node)
            session.execute("SET statement_timeout = '1min'; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            self.await_job(self.start(MOVE), "rows_copied > 0 AND phase = 'waiting for transactions'")
            session.execute(f"{command}; END")
            self.assert_intact([2, 1, 2, 2])
        self.home.sql(f"SET default_transaction_isolation = 'repeatable read'; {MOVE.replace('2)', '1)')}")
        self.assert_intact([1, 1, 2, 2])

    def test_a_snapshot_older_than_a_blocking_change_is_refused(self):
        older = self.connect()
        older.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        self.home.sql(f"BEGIN; {MOVE}; END")
        with self.assertSqlState("40001", "change of placement"):
            older.execute("SELECT count(*) FROM item")

    def test_further_changes_queue_behind_a_job_and_undo_nothing(self):
        job, blocker = self.before_the_switch()
        shards = self.value("SELECT array_agg(shard_id ORDER BY first_token) FROM colocate.shards")
        changes = [f"SELECT colocate.move_shard({shards[2]}, 1)", f"SELECT colocate.move_shard({shards[3]}, 1)",
                   f"SELECT colocate.pin_shard({shards[1]})"]
        with concurrent.futures.ThreadPoolExecutor() as pool:
            calls = pool.map(self.home.sql, changes)
            wait_until(lambda: self.value("SELECT count(*) FROM pg_stat_activity WHERE query = ANY (%s) "
                                          "AND wait_event_type = 'Extension'", [changes]) == 3)
            blocker.commit()
            list(calls)
        self.assertEqual(self.value("SELECT array_agg(shard_id) FROM colocate.shards WHERE pinned"), [shards[1]])
        self.assert_intact([2, 1, 1, 1])

    def test_a_job_does_not_undo_what_changed_after_its_plan(self):
        with self.home.connect(autocommit=False) as session:
            job = session.execute("SELECT colocate.start_job(%s)", [MOVE]).fetchone()[0]
            session.execute("SELECT colocate.pin_shard(min(shard_id)) FROM colocate.shards")
        with self.assertSqlState("55006", "changed after the job was planned"):
            self.home.rows("SELECT colocate.wait_for_job(%s)", [job])
        self.assert_intact([1, 1, 2, 2])

    def test_a_table_of_another_access_method_moves_under_a_lock(self):
        self.home.sql("CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;"
                      "ALTER TABLE item SET ACCESS METHOD other")
        with self.assertSqlState("0A000", "only heap tables"):
            self.start(MOVE)
        self.assertEqual(self.value("SELECT sum(rows) FROM colocate.dry_run('SELECT colocate.undistribute(''item'')')"),
                         ROWS)
        jobs = self.value("SELECT count(*) FROM colocate.jobs")
        self.home.sql(MOVE)
        self.assertEqual(self.value("SELECT count(*) FROM colocate.jobs"), jobs)
        self.assert_intact([2, 1, 2, 2])

    def test_the_functions_of_an_index_get_the_callers_search_path(self):
        if int(self.home.sql("SHOW server_version_num")) >= 170000:
            self.skipTest("PostgreSQL 17 and later cannot build such an index")
        self.addCleanup(self.home.sql, 'DROP SCHEMA "My tools" CASCADE')
        self.home.sql(f"""
            CREATE SCHEMA "My tools";
            SET search_path = public, "My tools";
            CREATE FUNCTION "My tools".half(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 / 2';
            CREATE FUNCTION "My tools".quarter(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT half(half($1))';
            CREATE INDEX ON item (quarter(code));
            SELECT colocate.start_job($${MOVE}$$); SELECT colocate.wait_for_job();
            SELECT colocate.start_job($$SELECT undistribute_table('item')$$); SELECT colocate.wait_for_job();
            SELECT create_distributed_table_concurrently('item', 'id', shard_count => 4);
            DROP FUNCTION quarter CASCADE""")
        self.assert_intact([1, 1, 2, 2])

    def test_cancelling_undoes_the_copy(self):
        job = self.copying()
        worker = self.cluster.workers[0]
        self.assertEqual(worker.rows("SELECT job_id FROM colocate.jobs WHERE state = 'running'"), [(job,)])
        worker.sql("SELECT citus_rebalance_stop()")
        with self.assertSqlState("57014", "cancelled"):
            self.home.rows("SELECT colocate.wait_for_job(%s)", [job])
        self.assert_intact([1, 1, 2, 2])

    def test_interrupting_the_caller_cancels_its_job(self):
        session = self.connect()
        session.execute(f"SET colocate.relocation_rate = '{SLOW}'")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            call = pool.submit(session.execute, MOVE)
            wait_until(lambda: self.value("SELECT count(*) FROM colocate.jobs WHERE phase = 'copying'"))
            session.cancel()
            self.assertEqual(call.exception().sqlstate, "57014")
        self.home.sql("SELECT colocate.wait_for_job()")
        self.assert_intact([1, 1, 2, 2])

    def test_ddl_waits_for_the_job(self):
        job = self.copying()
        with self.assertSqlState("55006", "another job"):
            self.start(MOVE)
        with self.assertSqlState("55006", "being moved"), self.home.connect(autocommit=False) as session:
            session.execute("SELECT FROM item; TRUNCATE item")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            change = pool.submit(self.home.sql, "ALTER TABLE item ADD extra int DEFAULT 1")
            wait_until(lambda: self.value("SELECT count(*) FROM pg_stat_activity WHERE query ^@ 'ALTER TABLE'"))
            self.assertEqual(self.value("SELECT count(*) FROM item"), ROWS)
            self.assertFalse(change.done())
            self.finish(job)
            change.result()
        self.assertEqual(self.value("SELECT sum(extra) FROM item"), ROWS)

    def test_a_blocking_change_holds_others_until_it_commits(self):
        self.home.sql("CREATE TABLE one AS SELECT generate_series(1, 100)::text AS id; CREATE TABLE two (id text)")
        self.addCleanup(self.home.sql, "DROP TABLE one, two")
        first = self.connect(autocommit=False)
        first.execute("SELECT create_distributed_table('one', 'id')")
        others = ["INSERT INTO one SELECT generate_series(101, 199)", "COPY one FROM STDIN;\n200\n\\.\n",
                  "SELECT create_distributed_table('two', 'id')"]
        with concurrent.futures.ThreadPoolExecutor() as pool:
            results = pool.map(self.home.sql, others)
            wait_until(lambda: self.value("SELECT count(*) FROM pg_locks WHERE NOT granted") == 3)
            first.commit()
            list(results)
        self.assertEqual(self.value("SELECT count(*) FROM one"), 200)
        self.assertEqual(self.value("SELECT count(*) FROM colocate.colocation_groups WHERE tables = '{one,two}'"), 1)
        self.assert_at_rest()

    def test_a_wrong_checksum_keeps_the_old_rows(self):
        self.home.sql("""
            CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
              NEW.record := set_byte(NEW.record, length(NEW.record) - 1, ~get_byte(NEW.record, length(NEW.record) - 1));
              RETURN NEW;
            END $$;
            CREATE TRIGGER spoil BEFORE UPDATE ON colocate.catalog_job
              FOR EACH ROW WHEN (OLD.stage = 1 AND NEW.stage = 2) EXECUTE FUNCTION public.spoil()""")
        self.addCleanup(self.home.sql, "DROP TRIGGER spoil ON colocate.catalog_job")
        with self.assertSqlState("XX001", "differ from their source"):
            self.home.rows(MOVE)
        job = self.value("SELECT job_id FROM colocate.jobs WHERE state = 'halted' AND bytes_reusable = 0")
        self.assertEqual(self.value("SELECT count(*) FROM item"), ROWS)
        self.home.rows("SELECT colocate.finish_job(%s)", [job])
        self.finish(job)
        self.assert_intact([2, 1, 2, 2])

    def test_writes_are_found_after_the_log_is_recycled(self):
        job = self.copying()
        self.home.sql("UPDATE item SET code = 0 WHERE id % 7 = 0")
        self.cluster.workers[0].sql("SELECT pg_switch_wal(); CHECKPOINT;" * 3)
        self.finish(job)
        self.assertEqual(self.value("SELECT count(*) FROM item WHERE code = 0"), ROWS // 7)
        self.assert_intact([2, 1, 2, 2])


class Program(ItemTestCase):
    spares = 1

    def colocate(self, *arguments, status=0):
        done = subprocess.run([PROGRAM, *arguments, "-d", self.home.dsn()], text=True, capture_output=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout

    def test_growing_and_shrinking(self):
        spare = f"127.0.0.1:{self.cluster.spares[0].port}"
        self.assertRegex(self.colocate("node", "add", spare, "--rebalance", "--dry-run"), r"item +[12] +\d +1\d\d\d ")
        self.assertEqual(self.value("SELECT count(*) FROM colocate.nodes"), 3)
        self.colocate("node", "add", spare)
        self.assertIn("finished", self.colocate("rebalance", "--by-count"))
        self.assertEqual(len(set(self.owners())), 3)
        self.assertIn("Nothing needs to move", self.colocate("rebalance"))
        self.assertIn("Removed", self.colocate("node", "drain", spare, "--remove"))

        job = self.colocate("distribute", "item", "--reference", "--no-wait", "--rate", SLOW).strip()
        self.assertRegex(self.colocate("jobs"), "replicate item +running")
        self.colocate("jobs", job, "--cancel", "--rate", "0")
        self.assertIn("cancelled", self.colocate("jobs", job, status=1))
        self.colocate("distribute", "item", "--undo")
        self.colocate("distribute", "item", "--key", "id", "--shard-count", "2")
        self.assert_intact([1, 2])
