"""Zones on servers with tablespaces, and changes of a zone while clients write."""
from support import wait_until
from support.bank import TOTAL, Background, BankTestCase


class Zones(BankTestCase):
    workers = 3
    settings = {"allow_in_place_tablespaces": "on"}

    def test_tables_and_indexes_follow_the_zones_tablespace(self):
        def tablespaces() -> set[str]:
            query = """SELECT coalesce(spcname, 'default') FROM pg_class
                       LEFT JOIN pg_tablespace t ON t.oid = reltablespace WHERE relname LIKE 'album%'"""
            return {name for node in self.cluster.nodes for name, in node.rows(query)}

        for node in self.cluster.nodes:
            node.sql("""CREATE TABLESPACE fast LOCATION ''; CREATE TABLESPACE "slow's" LOCATION ''""")
        self.home.sql("""
            SELECT colocate.create_zone('hot', tablespace => 'fast'), colocate.create_zone('plain');
            CREATE TABLE album (id int PRIMARY KEY, title text) WITH (colocate.zone = 'hot');
            CREATE TABLE album_sale (id int, year int) PARTITION BY LIST (year)
              WITH (colocate.zone = 'hot', colocate.key = 'id');
            CREATE TABLE album_sale_rest PARTITION OF album_sale DEFAULT;
            INSERT INTO album SELECT i, i::text FROM generate_series(1, 100) i""")
        self.assertEqual(tablespaces(), {"fast"})
        self.node_a.sql("""CREATE INDEX ON album (title); CREATE INDEX ON album_sale (id);
                           CREATE INDEX CONCURRENTLY ON album_sale_rest (year);
                           ALTER TABLE album ADD UNIQUE (id, title), ADD year int""")
        self.assertEqual(tablespaces(), {"fast"})
        self.home.sql("CREATE INDEX ON album (year) TABLESPACE pg_default")
        self.assertEqual(tablespaces(), {"fast", "default"})
        self.node_a.sql("SELECT colocate.alter_zone('hot', tablespace => 'slow''s')")
        self.assertEqual(tablespaces(), {"slow's"})
        self.home.sql("""SELECT colocate.alter_zone('plain', tablespace => 'pg_default');
                         ALTER TABLE album SET (colocate.zone = 'plain');
                         ALTER TABLE album_sale SET (colocate.zone = 'plain');
                         CREATE INDEX ON album_sale (year)""")
        self.assertEqual(tablespaces(), {"default"})
        self.assertEqual(self.home.rows("SELECT count(*) FROM album"), [(100,)])

    def test_changes_of_one_zone_take_turns(self):
        first, second = self.connect(self.node_a), self.connect(self.node_b)

        def race(earlier: str, later: str):
            first.execute(f"BEGIN; {earlier}")
            waiting = Background(second, later)
            self.wait_for_lock_waits()
            first.execute("COMMIT")
            waiting.result()

        drop = "SELECT colocate.drop_zone('raced')"
        create_table = "CREATE TABLE raced (id int PRIMARY KEY) WITH (colocate.zone = 'raced')"
        with self.assertSqlState("42710"):
            race("SELECT colocate.create_zone('raced', 3)", "SELECT colocate.create_zone('raced', 9)")
        race("SELECT colocate.alter_zone('raced', 5)",
             "SELECT colocate.alter_zone('raced', tablespace => 'pg_default')")
        self.assertEqual(self.home.rows("SELECT shard_count, tablespace FROM colocate.zones WHERE zone_name = 'raced'"),
                         [(5, "pg_default")])
        with self.assertSqlState("2BP01"):
            race(create_table, drop)
        with self.assertSqlState("0A000", "cannot be reset"):
            first.execute("ALTER TABLE raced RESET (colocate.zone)")
        first.execute("DROP TABLE raced")
        with self.assertSqlState("42704"):
            race(drop, create_table)

    def test_zone_changes_while_clients_write(self):
        self.home.sql("""SELECT colocate.alter_node(node_id, labels => '{ssd}') FROM colocate.nodes WHERE node_id > 1;
                         SELECT colocate.create_zone('bank', shard_count => 6)""")
        changes = ["ALTER TABLE account SET (colocate.zone = 'bank')",
                   "SELECT colocate.alter_zone('bank', shard_count => 10)",
                   "SELECT colocate.alter_zone('bank', labels => '{ssd}')"]
        nodes = [self.node_a, self.home, self.home]

        def change():
            nodes.pop(0).sql(changes.pop(0))
            wait_until(lambda: not self.home.rows("SELECT FROM colocate.jobs WHERE state = 'running'"))
            return self.home.rows("""SELECT sum(shards), array_agg(node_id ORDER BY node_id),
                                            (SELECT sum(balance) FROM account)
                                     FROM colocate.zone_nodes WHERE zone_name = 'bank' AND shards > 0""")[0]

        self.assertEqual(self.while_transferring(change, 3),
                         [(6, [1, 2, 3], TOTAL), (10, [1, 2, 3], TOTAL), (10, [2, 3], TOTAL)])
        self.assertEqual(self.home.rows("SELECT DISTINCT state FROM colocate.jobs"), [("finished",)])
        self.assertTrue(self.home.rows("SELECT FROM colocate.jobs WHERE description = 'distribute public.account'"),
                        "ALTER TABLE on a worker moves the rows online")
        self.assertEqual(self.home.rows("SELECT * FROM colocate.verify()"), [])
