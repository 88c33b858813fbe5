"""Distributed commits that fail or pause at each step."""
import contextlib
import time

import psycopg

from support import wait_until
from support.bank import TOTAL, Background, BankTestCase, answers

UNCHANGED, TRANSFERRED = [100, 100], [90, 110]


class InjectingTestCase(BankTestCase):
    def setUp(self):
        if not self.home.rows("SELECT FROM pg_settings WHERE name = 'colocate.inject'"):
            self.skipTest("the build has no injection points")
        super().setUp()

    def injected(self, point: str, node, action: str, coordinator=None) -> psycopg.Connection:
        session = self.connect(coordinator)
        session.execute(f"SET colocate.inject = '{point} {node.port} {action}'")
        return session

    def pause_commit(self, point: str, node, role: str = "postgres"):
        """Leaves a transfer's COMMIT waiting at `point`, and returns a function that lets it finish."""
        holder = self.connect(node)
        holder.execute("SET colocate.inject = 'hold'")
        session = self.injected(point, node, "wait")
        session.execute(f"SET ROLE {role}")
        self.begin_transfer(session)
        commit = Background(session, "COMMIT")
        wait_until(lambda: node.rows("SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"))

        def resume():
            holder.close()
            commit.result()
        return resume


class Faults(InjectingTestCase):
    spares = 1

    @contextlib.contextmanager
    def crashing(self, node):
        """The client may hear of a killed backend before the server does, and find it still answering."""
        bystander = self.connect(node).info.backend_pid
        yield
        wait_until(lambda: bystander not in node.processes())

    def check(self, point: str, node, action: str, expected: list[int], coordinator=None):
        with self.subTest(point=point, action=action):
            self.home.sql("UPDATE account SET balance = 100")
            session = self.injected(point, node, action, coordinator)
            self.begin_transfer(session)
            with self.crashing(node) if action == "crash" else contextlib.nullcontext():
                try:
                    session.execute("COMMIT")
                    self.assertEqual(expected, TRANSFERRED, "a commit that was acknowledged must stay")
                except psycopg.Error:
                    self.assertTrue(expected == UNCHANGED or session.closed, "an error must mean a rollback")
            wait_until(self.recovered)
            self.assertEqual(self.balances(), expected)
            wait_until(lambda: self.in_doubt() == 0)

    def recovered(self) -> bool:
        try:
            return all(map(answers, self.cluster.nodes)) and bool(self.balances())
        except psycopg.OperationalError:
            return False

    def test_participant_fails(self):
        for action in "error", "exit", "crash":
            for point, expected in [("before-prepare", UNCHANGED), ("after-prepare", UNCHANGED),
                                    ("before-finish", TRANSFERRED), ("after-finish", TRANSFERRED)]:
                self.check(point, self.node_b, action, expected)

    def test_coordinator_fails(self):
        for point in "before-gate", "before-decision":
            for action in "error", "exit", "crash":
                self.check(point, self.home, action, UNCHANGED)
        for point in "after-decision", "between-finishes":
            self.check(point, self.home, "crash", TRANSFERRED)

    def test_worker_fails_as_coordinator(self):
        self.check("before-decision", self.node_a, "crash", UNCHANGED, coordinator=self.node_a)
        self.check("after-decision", self.node_a, "crash", TRANSFERRED, coordinator=self.node_a)

    def test_lost_answer_to_a_plain_commit_is_called_unknown(self):
        session = self.injected("after-commit", self.node_a, "exit")
        session.execute("BEGIN")
        session.execute(f"UPDATE account SET balance = 1 WHERE id = {self.a}")
        with self.assertSqlState("08007", str(self.node_a.port)):
            session.execute("COMMIT")
        self.assertEqual(self.balances(session), [1, 100])

    def test_leftover_of_a_dead_coordinator_blocks_only_its_tables(self):
        self.home.sql("""CREATE TABLE other (id int PRIMARY KEY); SELECT create_distributed_table('other', 'id')""")
        self.addCleanup(self.home.sql, "DROP TABLE other")
        self.pause_commit("after-decision", self.home)
        self.home.crash()
        reader = self.connect(self.node_a)
        unaffected = f"SELECT * FROM other WHERE id = {self.b}"
        reader.execute(unaffected)  # connecting may take longer than the timeout
        reader.execute("SET colocate.node_timeout = '2s'")
        with self.assertSqlState("08007", "in doubt"):
            reader.execute(f"SELECT balance FROM account WHERE id = {self.b}")
        reader.execute("RESET colocate.node_timeout")
        self.assertEqual(reader.execute(unaffected).fetchall(), [])
        self.home.start()
        self.assertEqual(self.balances(), TRANSFERRED)

    def test_decision_that_no_standby_has_commits_nothing(self):
        def set_standbys(names: str):
            self.home.configure({"synchronous_standby_names": names})
            self.home.sql("SELECT pg_reload_conf()")
            wait_until(lambda: self.home.sql("SHOW synchronous_standby_names") == names)
            self.home.sql("CHECKPOINT")  # it is the checkpointer that tells backends to wait

        set_standbys("absent")
        session = self.connect(options="-c synchronous_commit=off")
        self.begin_transfer(session)
        commit = Background(session, "COMMIT")
        wait_until(lambda: self.home.rows("SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
        session.cancel()
        commit.result()
        time.sleep(1.5)  # recovery must leave them alone too
        self.assertEqual(self.in_doubt(), 2)
        set_standbys("")
        self.assertEqual(self.balances(), TRANSFERRED)

    def test_node_whose_joining_was_cut_short(self):
        spare = self.cluster.spares[0]
        for point, joined in ("before-decision", False), ("after-decision", True):
            with self.crashing(self.home), self.assertRaises(psycopg.OperationalError):
                self.injected(point, self.home, "crash").execute(f"SELECT citus_add_node('127.0.0.1', {spare.port})")
            wait_until(self.recovered)
            self.assertEqual(len(self.home.rows("SELECT FROM colocate.nodes")), 4 if joined else 3)
        wait_until(lambda: len(spare.rows("SELECT FROM colocate.nodes")) == 4)
        self.home.sql(f"SELECT citus_remove_node('127.0.0.1', {spare.port})")


class Readers(InjectingTestCase):
    def test_half_applied_commit_is_not_seen_in_part(self):
        resume = self.pause_commit("before-finish", self.node_b)
        wait_until(lambda: not self.node_a.rows("SELECT FROM pg_prepared_xacts"))
        sums = [Background(self.connect(node), "SELECT sum(balance) FROM account") for node in self.cluster.nodes]
        follower = self.connect()
        self.assertEqual(follower.execute(f"SELECT balance FROM account WHERE id = {self.a}").fetchone(), (90,))
        second = Background(follower, f"SELECT balance FROM account WHERE id = {self.b}")
        local = Background(self.connect(self.node_b), f"SELECT balance FROM account WHERE id = {self.b}")
        second.join(0.5)
        resume()
        self.assertEqual([second.result().fetchone(), local.result().fetchone()], [(110,), (110,)])
        self.assertEqual([total.result().fetchone()[0] for total in sums], [TOTAL] * len(sums))

    def test_serializable_snapshot_misses_no_commit_that_was_seen_elsewhere(self):
        resume = self.pause_commit("before-finish", self.node_b)
        wait_until(lambda: not self.node_a.rows("SELECT FROM pg_prepared_xacts"))
        session = self.connect(self.node_b)
        self.assertEqual(session.execute(f"SELECT balance FROM account WHERE id = {self.a}").fetchone(), (90,))
        session.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1")
        resume()
        with contextlib.suppress(psycopg.errors.SerializationFailure):  # unless recovery came before the snapshot
            self.assertEqual(session.execute(f"SELECT balance FROM account WHERE id = {self.b}").fetchone(), (110,))

    def test_user_cannot_end_a_prepared_part(self):
        self.home.sql("CREATE ROLE teller LOGIN; GRANT ALL ON account TO teller")
        resume = self.pause_commit("before-decision", self.home, role="teller")
        (gid,), = self.node_a.rows("SELECT gid FROM pg_prepared_xacts")
        with self.assertSqlState("42501"):
            self.connect(self.node_a, user="teller").execute(f"ROLLBACK PREPARED '{gid}'")
        resume()
        self.assertEqual(self.balances(), TRANSFERRED)

    def test_stalled_commit_does_not_stop_other_commits(self):
        resume = self.pause_commit("before-decision", self.home)
        self.home.sql("CREATE TABLE other (id int); DROP TABLE other")
        resume()
        self.assertEqual(self.balances(), TRANSFERRED)

    def test_decisions_are_removed(self):
        wait_until(lambda: self.home.sql("UPDATE account SET balance = balance + 1; TABLE colocate.decisions"))
        self.home.restart()
        wait_until(lambda: not self.home.rows("SELECT FROM colocate.decisions"))
