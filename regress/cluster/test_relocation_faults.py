"""Placement changes that are stopped at a known point, and nodes that crash or are lost meanwhile."""
import concurrent.futures
import contextlib

from support import wait_until
from support.items import MOVE, ROWS, ItemTestCase


class StoppingTestCase(ItemTestCase):
    def setUp(self):
        if not self.home.rows("SELECT FROM pg_settings WHERE name = 'colocate.inject'"):
            self.skipTest("the build has no injection points")
        super().setUp()

    def hold(self):
        holder = self.connect()
        holder.execute("SET colocate.inject = 'hold'")
        return holder

    def await_stop(self):
        wait_until(lambda: self.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"))


class Blocking(StoppingTestCase):
    @contextlib.contextmanager
    def before_a_blocking_switch(self):
        self.home.sql("UPDATE item SET code = code")  # small tables keep readers out from the start
        with concurrent.futures.ThreadPoolExecutor() as pool, self.hold():
            move = pool.submit(self.home.sql,
                               f"SET colocate.inject = 'copied {self.home.port} wait'; BEGIN; {MOVE}; END")
            self.await_stop()
            yield pool
        move.result()

    def test_reads_go_on_during_the_copy_and_writes_wait(self):
        with self.before_a_blocking_switch():
            for node in self.cluster.nodes:
                self.assertEqual(node.sql("SET lock_timeout = '1s'; SELECT count(*) FROM item"), str(ROWS))
                with self.assertSqlState("55P03"):
                    self.connect(node).execute("SET lock_timeout = '1ms'; UPDATE item SET code = 0")
        self.assert_intact([2, 1, 2, 2])

    def test_a_reader_that_goes_on_to_write_is_no_deadlock(self):
        with self.before_a_blocking_switch() as pool:
            client = pool.submit(self.home.sql, "BEGIN; SELECT count(*) FROM item; UPDATE item SET code = 0; END")
            wait_until(lambda: self.value("SELECT count(*) FROM pg_locks WHERE NOT granted") == 2)
        self.assertEqual(client.result(), str(ROWS))
        self.assertEqual(self.value("SELECT count(*) FROM item WHERE code = 0"), ROWS)
        self.assert_intact([2, 1, 2, 2])


class Phases(StoppingTestCase):
    """The home node runs the job, the first worker sends and the second receives."""

    settings = {"shared_buffers": "16MB"}

    def inject(self, fault: str) -> None:
        self.home.configure({"colocate.inject": fault})
        self.home.rows("SELECT pg_reload_conf()")
        wait_until(lambda: self.value("SHOW colocate.inject") == fault)

    def stopped_at(self, point: str) -> int:
        fault = f"{point} {self.home.port} wait"
        if point in ("before-decision", "after-decision"):
            # The job reads its configuration again before the switch, so that is the commit that stops.
            blocker = self.connect()
            blocker.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            job = self.start(MOVE)
            self.await_job(job, "rows_copied > 0 AND phase = 'waiting for transactions'")
            self.inject(fault)
            blocker.execute("END")
        elif point == "rolling back":
            self.inject(fault)
            job = self.copying()
            self.home.rows("SELECT colocate.cancel_job(%s)", [job])
            self.home.rows("SELECT colocate.throttle_job(%s, 0)", [job])
        else:
            self.inject(fault)
            job = self.start(MOVE)
        self.await_stop()
        self.inject("")
        return job

    def crash_each_node(self, point: str, state: str = "finished", owners=(2, 1, 2, 2)):
        for node in self.cluster.nodes:
            with self.subTest(node=node.data.name):
                if self.owners()[0] == 2:
                    self.home.sql(f"BEGIN; {MOVE.replace('2)', '1)')}; END")
                holder = self.hold()
                job = self.stopped_at(point)
                node.crash()
                holder.close()
                node.start()
                self.await_job(job, "state <> 'running'")
                self.assertEqual(self.job(job, "state"), state)
                self.assert_intact(list(owners))

    def test_marked(self):
        self.crash_each_node("marked")

    def test_copied(self):
        self.crash_each_node("checking the copy")

    def test_catching_up(self):
        self.crash_each_node("catching up")

    def test_switch_prepared(self):
        self.crash_each_node("before-decision")

    def test_switch_decided(self):
        self.crash_each_node("after-decision")

    def test_verifying(self):
        self.crash_each_node("verifying")

    def test_rolling_back(self):
        self.crash_each_node("rolling back", "cancelled", (1, 1, 2, 2))


class Crashes(ItemTestCase):
    def test_any_node_halfway_through_the_copy_or_the_clean_up(self):
        for reach in (self.copying, self.cleaning_up):
            for node in self.cluster.nodes:
                with self.subTest(node=node.data.name):
                    self.setUp()
                    job = reach()
                    node.crash()
                    self.doCleanups()
                    node.start()
                    self.home.rows("SELECT colocate.throttle_job(%s, 0)", [job])
                    self.home.rows("SELECT colocate.wait_for_job(%s)", [job])
                    self.assert_intact([2, 1, 2, 2])

    def test_verify_finds_what_was_changed_behind_its_back(self):
        self.home.sql("CREATE TABLE kind AS SELECT 1 AS id; SELECT create_reference_table('kind')")
        worker = self.cluster.workers[0]
        for libraries in ("", "colocate"):
            worker.configure({"shared_preload_libraries": libraries})
            worker.restart()
            if not libraries:
                worker.sql("INSERT INTO item SELECT -generate_series(1, 50); UPDATE kind SET id = 2;"
                           "CREATE INDEX extra ON item (code)")
        self.assertEqual(self.home.rows("SELECT problem, object, node_id FROM colocate.verify() ORDER BY 1"),
                         [("copy differs", "kind", 1), ("misplaced rows", "item", 1),
                          ("schema differs", "index public.extra", 1)])
        with self.assertSqlState("XX001", "belongs to another node"):
            self.home.rows(MOVE)
        self.assertEqual(self.value("SELECT count(*) FROM colocate.verify('item')"), 1)
        self.home.sql("DROP TABLE kind")


class LostNode(ItemTestCase):
    spares = 1

    def test_removing_a_lost_receiver_ends_the_job(self):
        spare = self.cluster.spares[0]
        self.cluster.add(spare)
        job = self.copying("SELECT rebalance_table_shards()")
        spare.crash()
        self.await_job(job, "error IS NOT NULL")
        self.home.sql("UPDATE item SET code = 0")
        self.home.rows("SELECT citus_remove_node('127.0.0.1', %s)", [spare.port])
        self.await_job(job, "state = 'failed'")
        spare.start()
        self.assert_intact([1, 1, 2, 2])
