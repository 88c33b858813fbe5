"""Each plan is run with \\gexec, and its database compared with an untouched copy on a plain server."""
from support import ClusterTestCase, PlainServer, schemas

RELATIONS = """
SELECT format('SELECT to_jsonb(r)::text FROM (SELECT %s FROM %s) r',
              string_agg(quote_ident(attname), ', '), c.oid::regclass)
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm') GROUP BY c.oid"""


class DistributionPlan(ClusterTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.plain = PlainServer()
        cls.addClassCleanup(cls.plain.close)

    def distribute(self, schema: str, root: str = "NULL"):
        self.database = self._testMethodName
        for cluster in self.cluster, self.plain:
            cluster.create_database(self.database)
            cluster.home.sql(schema, self.database)
        self.steps = self.rows(f"SELECT sql, why FROM colocate.plan_distribution({root})")
        self.home.sql(f"SELECT sql FROM colocate.plan_distribution({root}) ORDER BY step \\gexec", self.database)

        self.assert_same_rows()
        self.assertEqual(self.rows("SELECT message FROM colocate.design_check() WHERE severity = 'error'"), [])
        self.assertEqual(self.rows(f"SELECT sql FROM colocate.plan_distribution({root})"), [])
        self.assertEqual(self.rows("SELECT count(DISTINCT group_id) FROM colocate.tables WHERE kind <> 'reference'"),
                         [(1,)])
        self.assertEqual(self.tables("pending"), [])
        for sql, why in self.steps:
            if "DROP CONSTRAINT" in sql or "DROP INDEX" in sql:
                self.assertIn("Drops", why)

    def rows(self, query: str):
        return self.home.rows(query, database=self.database)

    def tables(self, kind: str):
        rows = self.rows(f"SELECT table_name::text FROM colocate.tables WHERE kind = '{kind}'")
        return sorted(name for name, in rows)

    def assert_same_rows(self, after: str = ""):
        with self.plain.home.connect(self.database) as plain, self.home.connect(self.database) as cluster:
            for session in plain, cluster:
                session.execute(after)
            for query, in plain.execute(RELATIONS).fetchall():
                self.assertCountEqual(cluster.execute(query).fetchall(), plain.execute(query).fetchall(), query)

    def test_twelve_levels(self):
        self.distribute(schemas.chain(12))
        self.assertEqual(len(self.tables("distributed")), 12)
        self.assert_same_rows(after="DELETE FROM level0 WHERE id IN (3, 4, 5); DELETE FROM level6 WHERE id > 15")

    def test_music_store_by_customer(self):
        self.distribute(schemas.MUSIC_STORE + schemas.MUSIC_STORE_VIEWS, "'customer'")
        self.assertEqual(self.tables("distributed"), ["customer", "invoice", "invoice_line"])
        self.assertEqual(self.tables("reference"), ["album", "artist", "employee", "genre", "media_type", "track"])
        self.assert_same_rows(after="DELETE FROM customer WHERE customer_id < 5;"
                                    "DELETE FROM artist WHERE artist_id = 2")

    def test_music_store_by_artist_keeps_tracks_without_an_album(self):
        self.distribute(schemas.MUSIC_STORE + schemas.MUSIC_STORE_VIEWS, "'artist'")
        self.assert_same_rows(after="DELETE FROM track WHERE album_id IS NULL; DELETE FROM artist WHERE artist_id = 2")

    def test_music_store_with_no_root_named(self):
        self.distribute(schemas.MUSIC_STORE)
        self.assertEqual(self.tables("distributed"), ["invoice_line", "playlist_track", "track"])

    def test_quoted_names_schemas_and_views(self):
        self.distribute(schemas.AWKWARD, """'"Sales (EU)"."Ten""ant"'""")
        self.assertEqual(len(self.tables("distributed")), 4)
        self.assertEqual(len([why for _, why in self.steps if "for good" in why]), 1)
        self.assertEqual(self.rows("SELECT reloptions FROM pg_class WHERE relname = 'totals'"),
                         [(["security_barrier=true"],)])
        self.assertEqual(self.rows("SELECT relhasindex, has_table_privilege('public', oid, 'SELECT') FROM pg_class "
                                   "WHERE relname = 'skus'"), [(True, True)])
        self.assert_same_rows(after="""DELETE FROM "Sales (EU)"."Ten""ant" WHERE "Id" = 't2';
                                       DELETE FROM "line\nitem" WHERE id = 1; REFRESH MATERIALIZED VIEW skus""")

    def test_key_of_two_columns_and_rows_without_a_tenant(self):
        self.distribute("""
            CREATE TABLE shop (region text, number int, PRIMARY KEY (region, number));
            CREATE TABLE till (id int PRIMARY KEY, region text, number int,
                               FOREIGN KEY (region, number) REFERENCES shop ON DELETE CASCADE);
            CREATE TABLE sale (id int PRIMARY KEY, till int NOT NULL REFERENCES till ON DELETE CASCADE);
            INSERT INTO shop SELECT 'r' || i % 2, i FROM generate_series(1, 8) i;
            INSERT INTO till SELECT number, * FROM shop UNION ALL SELECT 9, NULL, NULL;
            INSERT INTO sale SELECT i, 1 + i % 9 FROM generate_series(1, 27) i""")
        self.assertEqual(self.rows("SELECT DISTINCT key FROM colocate.tables"), [(["region", "number"],)])
        self.assert_same_rows(after="DELETE FROM shop WHERE number < 4")

    def test_cycles_domains_and_exclusion(self):
        self.distribute("""
            CREATE DOMAIN handle AS varchar(9) NOT NULL;
            CREATE TABLE country (id int PRIMARY KEY, capital int);
            CREATE TABLE city (id int PRIMARY KEY, country int REFERENCES country);
            ALTER TABLE country ADD FOREIGN KEY (capital) REFERENCES city;
            CREATE TABLE hotel (id handle PRIMARY KEY, city int REFERENCES city, best_room bigint);
            CREATE TABLE room (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
                               hotel handle REFERENCES hotel ON DELETE CASCADE ON UPDATE CASCADE);
            ALTER TABLE hotel ADD FOREIGN KEY (best_room) REFERENCES room ON DELETE SET NULL;
            CREATE TABLE stay (room int REFERENCES room ON DELETE CASCADE, nights int4range,
                               EXCLUDE USING gist (nights WITH &&));
            INSERT INTO country VALUES (1, NULL); INSERT INTO city VALUES (1, 1); UPDATE country SET capital = 1;
            INSERT INTO hotel SELECT 'h' || i, 1 FROM generate_series(1, 8) i;
            INSERT INTO room (hotel) SELECT 'h' || i FROM generate_series(1, 8) i;
            UPDATE hotel SET best_room = substr(id, 2)::int;
            INSERT INTO stay SELECT i, int4range(i, i + 1) FROM generate_series(1, 8) i""", "'hotel'")
        self.assertEqual(self.tables("reference"), ["city", "country"])
        self.assert_same_rows(after="DELETE FROM hotel WHERE id = 'h1'; DELETE FROM room WHERE id = 2")

    def test_triggers_of_partitions_stay_quiet_and_keys_keep_their_trimmings(self):
        self.distribute("""
            CREATE TABLE shop (id int PRIMARY KEY);
            CREATE TABLE till (id int PRIMARY KEY WITH (fillfactor = 70), shop int REFERENCES shop);
            CREATE TABLE sale (till int REFERENCES till, edits int) PARTITION BY LIST (till);
            CREATE TABLE sale_1 PARTITION OF sale FOR VALUES IN (1);
            CREATE TABLE sale_2 PARTITION OF sale DEFAULT;
            CREATE FUNCTION edit() RETURNS trigger LANGUAGE plpgsql
              AS 'BEGIN NEW.edits = OLD.edits + 1; RETURN NEW; END';
            CREATE TRIGGER shared BEFORE UPDATE ON sale FOR EACH ROW EXECUTE FUNCTION edit();
            CREATE TRIGGER own BEFORE UPDATE ON sale_1 FOR EACH ROW EXECUTE FUNCTION edit();
            ALTER TABLE sale_2 DISABLE TRIGGER shared;
            ALTER TABLE till CLUSTER ON till_pkey;
            COMMENT ON INDEX till_pkey IS 'index';
            COMMENT ON CONSTRAINT till_pkey ON till IS 'key';
            COMMENT ON CONSTRAINT sale_till_fkey ON sale IS 'till''s';
            INSERT INTO shop VALUES (1); INSERT INTO till VALUES (1, 1), (2, 1); INSERT INTO sale VALUES (1, 0), (2, 0)
            """, "'shop'")
        self.assert_same_rows(after="UPDATE sale SET edits = edits")
        self.assertEqual(self.rows("""
            SELECT reloptions, indisclustered, obj_description(oid, 'pg_class'),
                   ARRAY(SELECT obj_description(oid, 'pg_constraint') FROM pg_constraint
                         WHERE (conrelid::regclass::text, contype) IN (('till', 'p'), ('sale', 'f')) ORDER BY 1)
            FROM pg_class JOIN pg_index ON indexrelid = oid WHERE relname = 'till_pkey'"""),
                         [(["fillfactor=70"], True, "index", ["key", "till's"])])

    def test_keys_that_partitions_and_heirs_declare_themselves(self):
        self.distribute("""
            CREATE TABLE shop (id int PRIMARY KEY);
            CREATE TABLE coin (id int PRIMARY KEY);
            CREATE TABLE till (id int PRIMARY KEY, shop int NOT NULL REFERENCES shop ON DELETE CASCADE);
            CREATE TABLE sale (id int, till int NOT NULL, coin int) PARTITION BY LIST (id);
            CREATE SCHEMA old;
            CREATE TABLE old.sale (coin int REFERENCES coin, till int NOT NULL REFERENCES till ON DELETE CASCADE,
                                   id int PRIMARY KEY);
            CREATE UNIQUE INDEX ON old.sale (coin);
            ALTER TABLE sale ATTACH PARTITION old.sale FOR VALUES IN (1);
            CREATE TABLE sale_2 PARTITION OF sale (FOREIGN KEY (till) REFERENCES till ON DELETE CASCADE)
              FOR VALUES IN (2, 3);
            CREATE TABLE unchecked PARTITION OF sale DEFAULT;
            CREATE TABLE fault (till int NOT NULL REFERENCES till ON DELETE CASCADE);
            CREATE TABLE theft (report int UNIQUE, FOREIGN KEY (till) REFERENCES till ON DELETE CASCADE)
              INHERITS (fault);
            INSERT INTO shop VALUES (1), (2); INSERT INTO coin VALUES (1); INSERT INTO till VALUES (1, 1), (2, 2);
            INSERT INTO sale VALUES (1, 1, 1), (2, 1, 1), (3, 2, 1), (4, 1, 1), (5, 9, 9);
            INSERT INTO fault VALUES (1), (2); INSERT INTO theft VALUES (1, 1), (2, 2)""", "'shop'")
        self.assertEqual(self.tables("reference"), ["coin"])
        self.assert_same_rows(after="DELETE FROM shop WHERE id = 1")

    def test_views_with_rules_grouping_sets_and_subqueries_on_groups(self):
        self.distribute(f"""
            ALTER DATABASE {self._testMethodName} SET colocate.enable_repartition_joins = on;
            CREATE TABLE shop (id int PRIMARY KEY);
            CREATE TABLE till (id int PRIMARY KEY, shop int NOT NULL REFERENCES shop, name text);
            CREATE TABLE sale (id int PRIMARY KEY, till int NOT NULL REFERENCES till);
            INSERT INTO shop VALUES (1); INSERT INTO till VALUES (1, 1, 'a'), (2, 1, 'A');
            INSERT INTO sale VALUES (1, 1), (2, 1), (3, 2);
            CREATE VIEW rolled AS SELECT name, sale.id, count(*) FROM till JOIN sale ON till.id = till
              GROUP BY till.id, ROLLUP (sale.id);
            CREATE VIEW named AS SELECT (SELECT name FROM till WHERE id = sale.till), count(*) FROM sale GROUP BY till;
            CREATE VIEW busy AS SELECT name FROM till GROUP BY id HAVING EXISTS (SELECT FROM sale WHERE till = till.id);
            CREATE VIEW pairs AS SELECT a.name, lower(b.name), count(*) FROM till a JOIN till b USING (shop)
              GROUP BY a.id, lower(b.name);
            CREATE VIEW sales AS SELECT sale.id, shop FROM sale JOIN till ON till.id = till;
            CREATE RULE "Announce" AS ON UPDATE TO sales DO INSTEAD NOTIFY sales""", "'shop'")
        self.assertEqual(len([why for _, why in self.steps if why.startswith("sales keeps its rows")]), 1)

    def test_owner_needs_no_superuser(self):
        self.cluster.create_database("owned")
        self.home.sql("CREATE ROLE planner LOGIN; GRANT CREATE ON SCHEMA public TO planner", "owned")
        output = self.home.sql(schemas.MUSIC_STORE + schemas.MUSIC_STORE_VIEWS + """
            SELECT sql FROM colocate.plan_distribution('customer') \\gexec
            SELECT count(*) FROM colocate.tables WHERE kind = 'distributed'""", "owned", user="planner")
        self.assertEqual(output, "3")

    def test_finishes_what_was_left_pending(self):
        self.distribute(schemas.MUSIC_STORE + "SELECT create_distributed_table('customer', 'customer_id');"
                        "SELECT create_distributed_table('track', 'track_id');", "'customer'")
        self.assertEqual(self.tables("distributed"), ["customer", "invoice", "invoice_line"])
