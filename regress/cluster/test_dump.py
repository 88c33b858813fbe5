"""pg_dump of the home node restores into a cluster of any size."""
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

from support import BIN, Cluster, ClusterTestCase
from support.cluster import run

SCHEMA = """
SELECT colocate.alter_node(1, labels => '{fast}');
SELECT colocate.create_zone('store', 4), colocate.create_zone('fast', 2, '{fast}'), colocate.create_zone('unused', 3),
       colocate.create_zone('shared', replicas => 'all');
CREATE TABLE genre (name text PRIMARY KEY) WITH (colocate.zone = 'shared');
CREATE TABLE artist (gone int, id serial PRIMARY KEY, genre text REFERENCES genre) WITH (colocate.zone = 'store');
ALTER TABLE artist DROP gone;
ALTER TABLE artist RENAME id TO "Artist, id";
CREATE TABLE album (artist bigint REFERENCES artist, year int) PARTITION BY RANGE (year)
  WITH (colocate.zone = 'store', colocate.key = 'artist');
CREATE TABLE album_old PARTITION OF album FOR VALUES FROM (0) TO (2000);
CREATE TABLE album_new PARTITION OF album DEFAULT;
CREATE TABLE play (day int, track text) WITH (colocate.zone = 'fast', colocate.key = 'track, day');
CREATE TABLE apart (id int);
SELECT create_distributed_table('apart', 'id', colocate_with => 'none', shard_count => 5);
SELECT colocate.isolate_tenant('apart', 7, 2), colocate.isolate_tenant('apart', 8, 2),
       colocate.isolate_tenant('apart', 9);
SELECT colocate.unpin_shard(colocate.isolate_tenant('apart', 10, 1)), colocate.isolate_tenant('artist', 33, 1);
SELECT colocate.split_shard(min(shard_id), 3) FROM colocate.shards JOIN colocate.tables USING (group_id)
WHERE table_name = 'play'::regclass;
CREATE TABLE merged (id int GENERATED ALWAYS AS IDENTITY (START 100 INCREMENT 3));
SELECT create_distributed_table('merged', 'id', shard_count => 6);
SELECT alter_distributed_table('merged', shard_count => 7);
SELECT colocate.merge_shards(array_agg(shard_id)) FROM colocate.shards JOIN colocate.tables USING (group_id)
WHERE table_name = 'merged'::regclass AND first_token < 2 ^ 30;
INSERT INTO merged SELECT FROM generate_series(1, 20);
CREATE FUNCTION albums_of(who int) RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM album WHERE artist = who';
SELECT create_distributed_function('albums_of(int)', 'who', 'artist');
CREATE TABLE label (id int PRIMARY KEY);
CREATE TABLE contract (label int REFERENCES label);
SELECT create_distributed_table('label', 'id');
CREATE SCHEMA tenant CREATE TABLE a (id int PRIMARY KEY) CREATE TABLE b (a int REFERENCES a);
SELECT citus_schema_distribute('tenant');
INSERT INTO genre VALUES ('jazz');
INSERT INTO artist (genre) SELECT 'jazz' FROM generate_series(1, 50);
INSERT INTO album SELECT n, 1980 + n FROM generate_series(1, 50) n;
INSERT INTO play SELECT n, n FROM generate_series(1, 50) n;
INSERT INTO apart SELECT generate_series(1, 50);
INSERT INTO label VALUES (1); INSERT INTO contract VALUES (1);
INSERT INTO tenant.a VALUES (1); INSERT INTO tenant.b VALUES (1);
ALTER TABLE album DETACH PARTITION album_old;
CREATE MATERIALIZED VIEW years AS SELECT year FROM album;
"""
TABLES = "genre artist album album_old play apart merged label contract tenant.a tenant.b years".split()
CONTENTS = """
SELECT table_name, kind, key, shard_count, zone_name FROM colocate.tables ORDER BY table_name::text;
SELECT tables, shard_count FROM colocate.colocation_groups ORDER BY tables::text;
SELECT table_name, first_token, last_token, pinned FROM colocate.tables JOIN colocate.shards USING (group_id)
ORDER BY table_name::text, first_token;
SELECT colocate.node_for('apart', 7) = colocate.node_for('apart', 8), albums_of(33);
SELECT * FROM colocate.zones ORDER BY 1;
SELECT last_value FROM merged_id_seq;
SELECT schema_name FROM colocate.schemas;
SELECT last_value FROM artist_id_seq;
SELECT * FROM album JOIN artist ON artist = "Artist, id" WHERE artist = 33;
""" + "".join(f"SELECT t::text FROM {table} t ORDER BY 1;" for table in TABLES)


class Dump(ClusterTestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.home.sql(SCHEMA)

    def assert_restored(self, cluster):
        for node in cluster.nodes:
            self.assertEqual(node.sql(CONTENTS), self.home.sql(CONTENTS))
        self.assertEqual(cluster.home.rows("SELECT * FROM colocate.verify()"), [])
        self.assertEqual(cluster.nodes[-1].sql("INSERT INTO merged DEFAULT VALUES RETURNING id"), "160")

    def test_a_parallel_dump_restores_into_fewer_nodes(self):
        with Cluster(workers=1) as smaller, tempfile.TemporaryDirectory() as archive:
            run(BIN / "pg_dump", "-Fd", "--jobs=2", "-f", archive, "-d", self.home.dsn())
            run(BIN / "pg_restore", "--single-transaction", "-d", smaller.home.dsn(), archive)
            self.assert_restored(smaller)

    def test_psql_restores_into_one_node(self):
        with Cluster(workers=0, bare=True) as smaller:
            smaller.home.sql(run(BIN / "pg_dump", "-d", self.home.dsn()))
            self.assert_restored(smaller)

    def test_pg_restore_restores_into_more_nodes(self):
        with Cluster(workers=3) as larger, tempfile.NamedTemporaryFile() as archive:
            run(BIN / "pg_dump", "-Fc", "-f", archive.name, "-d", self.home.dsn())
            run(BIN / "pg_restore", "--exit-on-error", "--jobs=2", "-d", larger.home.dsn(), archive.name)
            self.assert_restored(larger)
            self.assertEqual(larger.home.sql("SELECT count(DISTINCT colocate.node_for('apart', id)) FROM apart"), "3")
            self.assertEqual(larger.home.sql("SELECT colocate.node_for('apart', 7)"), "2")

    def test_a_dump_sees_each_transfer_whole(self):
        self.home.sql("CREATE TABLE account WITH (colocate.key = 'id') AS"
                      " SELECT id, 0 AS balance FROM generate_series(1, 20) id")
        self.addCleanup(self.home.sql, "DROP TABLE account")
        session, finished = self.connect(), threading.Event()

        def transfer():
            while not finished.is_set():
                session.execute("UPDATE account SET balance = balance + 1")

        with ThreadPoolExecutor() as pool:
            transfers = pool.submit(transfer)
            try:
                dumps = [run(BIN / "pg_dump", "-a", "-t", "account", "-d", self.home.dsn()) for _ in range(8)]
            finally:
                finished.set()
            transfers.result()
        for dump in dumps:
            balances = [line.split("\t")[1] for line in dump.splitlines() if "\t" in line]
            self.assertEqual((len(balances), len(set(balances))), (20, 1))
