"""A small table on two workers, and jobs that move one of its shards."""
from .relocations import RelocationTestCase

ROWS = 6000
TABLE = f"""
DROP TABLE IF EXISTS item;
CREATE TABLE item (id int PRIMARY KEY, code int, body text, UNIQUE (id, code)) WITH (autovacuum_enabled = off);
INSERT INTO item SELECT i, i, repeat('x', 200) FROM generate_series(1, {ROWS}) i;
SELECT create_distributed_table('item', 'id', shard_count => 4);
"""
MOVE = "SELECT colocate.move_shard(min(shard_id), 2) FROM colocate.shards"
SLOW = "4kB"  # a shard then takes over a minute, so no job ends before its test acts


class ItemTestCase(RelocationTestCase):
    def setUp(self):
        self.home.sql(TABLE)
        self.assertEqual(self.owners(), [1, 1, 2, 2])

    def owners(self):
        return self.value("SELECT array_agg(node_id ORDER BY first_token) FROM colocate.shards")

    def assert_intact(self, owners):
        self.assertEqual(self.home.rows("SELECT count(*), count(DISTINCT id) FROM item"), [(ROWS, ROWS)])
        self.assertEqual(self.owners(), owners)
        self.assert_at_rest()

    def copying(self, command=MOVE):
        job = self.start(command, SLOW)
        self.await_job(job, "rows_copied > 0")
        return job

    def before_the_switch(self):
        """A job that has copied everything, and the open transaction that it waits for."""
        job, blocker = self.copying(), self.connect(autocommit=False)
        blocker.execute("SELECT count(*) FROM item")
        self.home.rows("SELECT colocate.throttle_job(%s, 0)", [job])
        self.await_job(job, "phase = 'waiting for transactions'")
        return job, blocker

    def cleaning_up(self):
        job, blocker = self.before_the_switch()
        self.home.rows("SELECT colocate.throttle_job(%s, 4096)", [job])
        blocker.commit()
        self.await_job(job, "bytes_reusable > 0")
        return job
