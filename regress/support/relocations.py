"""A bank that stays busy while its tables move, and helpers for jobs."""
import random
import threading

import psycopg

from .testcase import ClusterTestCase, wait_until

ACCOUNTS = 2000
SCHEMA = f"""
DROP TABLE IF EXISTS account, posting, journal;
CREATE TABLE account (id int PRIMARY KEY, balance bigint NOT NULL, photo text,
                      overdrawn boolean GENERATED ALWAYS AS (balance < 0) STORED);
CREATE TABLE posting (account int REFERENCES account, transfer bigint, amount int, PRIMARY KEY (account, transfer))
  PARTITION BY HASH (transfer);
CREATE TABLE posting_0 PARTITION OF posting FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE posting_1 PARTITION OF posting FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE journal (account int, transfer bigint, checked boolean NOT NULL DEFAULT false);
INSERT INTO account
SELECT i, 0, (SELECT string_agg(md5(i || '.' || n), '')
              FROM generate_series(1, CASE i % 50 WHEN 0 THEN 300 ELSE 20 END) n)
FROM generate_series(1, {ACCOUNTS}) i;
"""
DISTRIBUTE = """
SELECT create_distributed_table('account', 'id');
SELECT create_distributed_table('posting', 'account');
SELECT create_distributed_table('journal', 'account');
"""
AUDIT = """
SELECT count(*), sum(balance), count(*) FILTER (WHERE balance <> (SELECT coalesce(sum(amount), 0) FROM posting
                                                                  WHERE account = id))
FROM account"""


class Bank:
    """Runs transfers and audits on each of `nodes` until the block ends, and records what goes wrong."""

    def __init__(self, nodes):
        self.nodes, self.errors, self.bad_audits, self.acknowledged = nodes, [], [], []
        self._stop = threading.Event()
        jobs = [(node, work) for node in nodes for work in (self._transfer, self._transfer)]
        self._threads = [threading.Thread(target=self._run, args=job) for job in [*jobs, (nodes[0], self._audit)]]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        self.wait_for_progress()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def wait_for_progress(self):
        goal = len(self.acknowledged) + 20
        wait_until(lambda: len(self.acknowledged) >= goal)

    def _run(self, node, work):
        while not self._stop.is_set():
            try:
                with node.connect() as session:
                    while not self._stop.is_set():
                        work(session)
            except psycopg.Error as error:
                self.errors.append(f"{error.sqlstate}: {error}")
                self._stop.wait(0.1)

    def _transfer(self, session):
        accounts, transfer = sorted(random.sample(range(1, ACCOUNTS + 1), 2)), random.getrandbits(60)
        with session.transaction():
            # Half the transactions lock the tables in the opposite order.
            if journal_first := transfer % 2 == 0:
                session.execute("INSERT INTO journal VALUES (%s, %s)", [accounts[0], transfer])
            for account, amount in zip(accounts, (7, -7)):
                changed = session.execute("UPDATE account SET balance = balance + %s WHERE id = %s", [amount, account])
                if changed.rowcount != 1:
                    self.bad_audits.append(f"{changed.rowcount} rows for account {account}")
                session.execute("INSERT INTO posting VALUES (%s, %s, %s)", [account, transfer, amount])
            if not journal_first:
                session.execute("INSERT INTO journal VALUES (%s, %s)", [accounts[0], transfer])
        self.acknowledged.append(transfer)
        session.execute("UPDATE journal SET checked = true WHERE account = %s AND transfer = %s",
                        [accounts[0], transfer])

    def _audit(self, session):
        if (found := session.execute(AUDIT).fetchone()) != (ACCOUNTS, 0, 0):
            self.bad_audits.append(found)
        self._stop.wait(0.05)


class RelocationTestCase(ClusterTestCase):
    def value(self, query, parameters=None):
        return self.home.rows(query, parameters)[0][0]

    def start(self, command, rate="0"):
        """Starts a job, and returns its id."""
        with self.home.connect() as session:
            session.execute("SELECT set_config('colocate.relocation_rate', %s, false)", [rate])
            return session.execute("SELECT colocate.start_job(%s)", [command]).fetchone()[0]

    def job(self, job, column):
        return self.value(f"SELECT {column} FROM colocate.jobs WHERE job_id = %s", [job])

    def await_job(self, job, condition):
        wait_until(lambda: self.job(job, condition))

    def finish(self, job):
        self.home.rows("SELECT colocate.throttle_job(%s, 0)", [job])
        self.await_job(job, "state <> 'running'")
        self.assertEqual(self.job(job, "concat_ws(': ', state, error)"), "finished")

    def assert_at_rest(self):
        self.assertEqual(self.home.rows("SELECT * FROM colocate.verify()"), [])
        for node in (self.home, *self.cluster.workers):
            self.assertEqual(node.rows("SELECT table_name FROM colocate.catalog_move WHERE moving"), [])

    def assert_books_balance(self, bank):
        self.assertEqual(bank.bad_audits, [])
        self.assertEqual(self.home.rows(AUDIT), [(ACCOUNTS, 0, 0)])
        journal = [row[0] for row in self.home.rows("SELECT transfer FROM journal")]
        self.assertEqual(len(journal), len(set(journal)))
        self.assertEqual(set(bank.acknowledged) - set(journal), set())
        self.assertEqual(self.value("SELECT count(*) FROM posting"), 2 * len(journal))
        self.assert_at_rest()
