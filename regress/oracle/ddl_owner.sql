-- An ordinary owner does all of its own DDL, and no one else's.
CREATE ROLE ddl_owner;
CREATE ROLE ddl_reader;
DO $$ BEGIN EXECUTE format('GRANT CREATE ON DATABASE %I TO ddl_owner', current_database()); END $$;
CREATE TABLE public.not_mine (id int);
SELECT create_distributed_table('not_mine', 'id');

SET ROLE ddl_owner;
CREATE SCHEMA shop;
CREATE EXTENSION pg_trgm SCHEMA shop;
CREATE TABLE shop.sale (id int, day int, note text) PARTITION BY LIST (day);
SELECT create_distributed_table('shop.sale', 'id');
CREATE TABLE shop.sale_1 AS SELECT n AS id, 1 AS day, 'note' AS note FROM generate_series(1, 9) n;
ALTER TABLE shop.sale ATTACH PARTITION shop.sale_1 FOR VALUES IN (1);
ALTER TABLE shop.sale ADD no serial;
CREATE INDEX CONCURRENTLY ON shop.sale_1 USING gin (note shop.gin_trgm_ops);
VACUUM ANALYZE shop.sale;
GRANT USAGE ON SCHEMA shop TO ddl_reader;
GRANT SELECT (id) ON shop.sale TO ddl_reader;
ALTER TABLE shop.sale ENABLE ROW LEVEL SECURITY;
CREATE POLICY odd ON shop.sale USING (id % 2 = 1);
ALTER TABLE not_mine ADD a int;
TRUNCATE not_mine;
DROP TABLE not_mine;
CREATE ROLE ddl_other;

SET ROLE ddl_reader;
SELECT count(id) FROM shop.sale;
SELECT count(note) FROM shop.sale;

SET ROLE ddl_owner;
ALTER TABLE shop.sale DETACH PARTITION shop.sale_1;
SELECT count(DISTINCT no) FROM shop.sale_1;
TRUNCATE shop.sale_1;
DROP TABLE shop.sale;

RESET ROLE;
ALTER ROLE ddl_reader RENAME TO ddl_former;
REASSIGN OWNED BY ddl_owner TO ddl_former;
DROP OWNED BY ddl_owner, ddl_former CASCADE;
DROP ROLE ddl_owner, ddl_former;
