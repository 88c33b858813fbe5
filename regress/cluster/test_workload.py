"""The workload views, their check, and evaluate_key."""
from support import ClusterTestCase, schemas


class Workload(ClusterTestCase):
    workers = 3

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.home.sql("""
            CREATE TABLE sale (shop_id int, id int, item_id int, PRIMARY KEY (shop_id, id));
            CREATE TABLE item (item_id int PRIMARY KEY);
            CREATE TABLE rate (id int PRIMARY KEY, value int);
            SELECT create_distributed_table('sale', 'shop_id'), create_distributed_table('item', 'item_id'),
                   create_reference_table('rate');
            INSERT INTO sale SELECT CASE WHEN i <= 2000 THEN 7 ELSE i END, i, i % 50 FROM generate_series(1, 4000) i;
            INSERT INTO item SELECT generate_series(0, 49);
            INSERT INTO rate VALUES (1, 0);
            CREATE ROLE alice LOGIN;
            CREATE ROLE bob LOGIN;
            GRANT SELECT ON sale TO alice""")

    def setUp(self):
        self.home.sql("SELECT colocate.stat_reset()")

    def findings(self) -> dict:
        return {(code, table): sql for code, table, sql in
                self.home.rows("SELECT code, table_name::text, sql FROM colocate.workload_check()")}

    def test_statements_by_shape_from_all_coordinators(self):
        self.home.sql("SELECT id FROM sale WHERE shop_id = 1; SELECT id FROM sale WHERE shop_id = 2;")
        for node in self.cluster.workers:
            node.sql("SELECT id FROM sale WHERE shop_id = 3")
        self.home.sql("""SELECT count(*) FROM sale; EXPLAIN SELECT max(id) FROM sale; UPDATE rate SET value = 1;
                         SET colocate.enable_repartition_joins = on;
                         SELECT count(*) FROM sale JOIN item USING (item_id)""")
        self.assertEqual(
            self.home.rows("SELECT reach, query, calls, mean_nodes, total_ms > 0, "
                           "bytes_moved > 0 OR reach = 'replicated', "
                           "multi_node_share FROM colocate.stat_statements ORDER BY reach"),
            [("exchanged", "SELECT count(*) FROM sale JOIN item USING (item_id)", 1, 3, True, True, 3 / 8),
             ("replicated", "UPDATE rate SET value = $1", 1, 4, True, True, 3 / 8),
             ("routed", "SELECT id FROM sale WHERE shop_id = $1", 5, 1, True, True, 3 / 8),
             ("scattered", "SELECT count(*) FROM sale", 1, 3, True, True, 3 / 8)])
        self.assertEqual(self.home.rows("SELECT calls FROM citus_stat_statements WHERE query LIKE '%shop_id%'"), [(5,)])

    def test_busy_tenant_outlasts_many_others(self):
        self.home.sql("""DO $$ BEGIN FOR i IN 1..5000 LOOP
                           PERFORM FROM sale WHERE shop_id = 10000 + i;
                           IF i % 10 = 0 THEN UPDATE sale SET item_id = item_id WHERE shop_id = 3000; END IF;
                         END LOOP; END $$""")
        self.assertEqual(self.home.rows("SELECT tenant, calls, reads, writes FROM colocate.stat_tenants LIMIT 1"),
                         [("3000", 500, 0, 500)])
        self.assertLessEqual(int(self.home.sql("SELECT count(*) FROM colocate.stat_tenants")), 2048)
        self.assertEqual(self.home.sql("SELECT query_count_in_this_period + query_count_in_last_period "
                                       "FROM citus_stat_tenants WHERE tenant_attribute = '3000'"), "500")

    def test_users_see_only_their_own(self):
        self.home.sql("SELECT id FROM sale WHERE shop_id = 4242", user="alice")
        seen = "SELECT query FROM colocate.stat_statements; SELECT tenant FROM colocate.stat_tenants"
        self.assertEqual(self.home.sql(seen, user="alice"), "SELECT id FROM sale WHERE shop_id = $1\n4242")
        self.assertEqual(self.home.sql(seen, user="bob"), "<insufficient privilege>")
        self.assertEqual(self.home.sql("SELECT * FROM colocate.largest_tenants()", user="bob"), "")
        for statement in "SELECT colocate.largest_tenants('sale')", "SELECT colocate.stat_reset()":
            with self.assertSqlState("42501"):
                self.connect(user="bob").execute(statement)

    def test_samples(self):
        largest = self.home.rows("SELECT tenant, estimated_rows, share FROM colocate.largest_tenants('sale', 1)")
        self.assertEqual(largest, [("7", 2000, 0.5)])
        owner = self.home.rows("SELECT node_id FROM colocate.shards "
                               "WHERE shard_id = get_shard_id_for_distribution_column('sale', 7)")
        self.assertEqual(self.home.rows("SELECT node_id FROM colocate.node_shares('sale') WHERE share > 0.5"), owner)
        mean = self.home.sql("SELECT sum(estimated_rows) / 50 FROM generate_series(1, 50) i, "
                             "colocate.node_shares('sale', 10 + 0 * i)")
        self.assertAlmostEqual(float(mean), 4000, delta=1000)

    def test_check(self):
        self.assertEqual(set(self.findings()), {("whale_tenant", "sale"), ("skewed_nodes", None)})
        self.home.sql("UPDATE rate SET value = value + 1;" * 100)
        self.assertIn(("write_heavy_reference", "rate"), self.findings())
        self.setUp()
        self.home.sql("SET colocate.enable_repartition_joins = on;"
                      + "SELECT count(*) FROM sale JOIN item USING (item_id);" * 10)
        self.assertEqual(self.findings()["join_without_key", "item"], "SELECT create_reference_table('public.item');")
        self.home.sql(self.findings()["whale_tenant", "sale"])
        self.assertNotIn(("whale_tenant", "sale"), self.findings())


class EvaluateKey(ClusterTestCase):
    workers = 0
    settings = {"shared_preload_libraries": "colocate,pg_stat_statements"}

    def test_top_statements(self):
        self.home.sql(schemas.MUSIC_STORE)
        with self.assertSqlState("55000", "pg_stat_statements"):
            self.home.rows("SELECT colocate.evaluate_key('customer')")
        statements = {
            "SELECT total FROM invoice WHERE customer_id = 1 AND invoice_date > date '2020-01-01' - interval '1' day":
                "one node",
            "SELECT email FROM customer JOIN invoice USING (customer_id) WHERE customer_id = 2": "one node",
            "INSERT INTO invoice (customer_id) VALUES (3)": "one node",
            "SELECT name FROM track WHERE track_id = 1": "one node",
            "SELECT email, total, extract(year FROM invoice_date) FROM customer NATURAL JOIN invoice": "all nodes",
            "UPDATE genre SET name = 'pop'": "all nodes",
            "SELECT sum(quantity) FROM invoice JOIN invoice_line USING (invoice_id)": "exchange",
            "SELECT x FROM gone": "unknown",
        }
        self.home.sql("CREATE EXTENSION pg_stat_statements; CREATE TABLE gone (x int);"
                      "SELECT pg_stat_statements_reset();" + ";".join(statements) + "; DROP TABLE gone")
        found = {query[:20]: reach for query, reach in
                 self.home.rows("SELECT query, reach FROM colocate.evaluate_key('customer')")}
        self.assertEqual(found, {query[:20]: reach for query, reach in statements.items()})
        self.assertEqual(len(self.home.rows("SELECT colocate.evaluate_key('customer', 2)")), 2)
