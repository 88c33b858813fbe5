-- DDL reaches every node once, from wherever it is run, and rolls back with its transaction.
CREATE TABLE item (id int PRIMARY KEY, name text);
SELECT create_distributed_table('item', 'id');
INSERT INTO item SELECT n, 'item ' || n FROM generate_series(1, 12) n;

-- Several statements in one string, in a DO block, and in functions.
ALTER TABLE item ADD a int DEFAULT 1 \; ALTER TABLE item ADD b text DEFAULT ';' \; UPDATE item SET a = id;
DO $$ BEGIN ALTER TABLE item ADD c int DEFAULT 3; EXECUTE 'ALTER TABLE item RENAME c TO d'; END $$;
CREATE FUNCTION widen() RETURNS void LANGUAGE sql AS 'ALTER TABLE item ADD e int; ALTER TABLE item ADD f int DEFAULT 6';
SELECT widen();
DO $$ BEGIN ALTER TABLE item ADD g int; ALTER TABLE item ADD CHECK (id < 5); EXCEPTION WHEN check_violation THEN NULL; END $$;
SELECT * FROM item ORDER BY id;

BEGIN;
ALTER TABLE item DROP b;
SAVEPOINT s;
ALTER TABLE item DROP d;
ROLLBACK TO s;
SELECT * FROM item WHERE id = 2;
ROLLBACK;
SELECT * FROM item WHERE id = 3;

-- Constraints are validated against every node's rows.
ALTER TABLE item ADD CONSTRAINT small CHECK (id <> 7);
ALTER TABLE item ADD CONSTRAINT small CHECK (id <> 7) NOT VALID;
ALTER TABLE item VALIDATE CONSTRAINT small;
ALTER TABLE item DROP CONSTRAINT small;
ALTER TABLE item ALTER e SET NOT NULL;
CREATE TABLE part (id int, item_id int, colour text);
CREATE TABLE colour (name text PRIMARY KEY, maker text);
CREATE TABLE maker (name text PRIMARY KEY);
SELECT create_distributed_table('part', 'item_id');
SELECT create_reference_table('colour');
INSERT INTO maker VALUES ('ann');
INSERT INTO colour VALUES ('red', 'ann'), ('blue', 'bob');
INSERT INTO part SELECT n, n, CASE n WHEN 5 THEN 'green' ELSE 'red' END FROM generate_series(1, 13) n;
ALTER TABLE part ADD FOREIGN KEY (item_id) REFERENCES item;
ALTER TABLE part ADD FOREIGN KEY (colour) REFERENCES colour;
ALTER TABLE colour ADD FOREIGN KEY (maker) REFERENCES maker;
DELETE FROM part WHERE id IN (5, 13);
INSERT INTO maker VALUES ('bob');
ALTER TABLE part ADD FOREIGN KEY (item_id) REFERENCES item, ADD FOREIGN KEY (colour) REFERENCES colour;
ALTER TABLE colour ADD FOREIGN KEY (maker) REFERENCES maker ON DELETE CASCADE;
DELETE FROM maker WHERE name = 'bob';
SELECT * FROM colour;

-- A new table may refer to a distributed one before it is distributed itself.
CREATE TABLE review (item_id int, stars int);
INSERT INTO review VALUES (5, 4), (99, 1);
ALTER TABLE review ADD FOREIGN KEY (item_id) REFERENCES item;
DELETE FROM review WHERE item_id = 99;
ALTER TABLE review ADD FOREIGN KEY (item_id) REFERENCES item;
INSERT INTO review VALUES (98, 1);
DELETE FROM item WHERE id = 5;
SELECT create_distributed_table('review', 'item_id');
DELETE FROM item WHERE id = 5;

-- Names change, and the placement stays.
CREATE SCHEMA "odd ""schema""" CREATE TABLE inner_table (id serial) CREATE VIEW inner_view AS TABLE inner_table;
ALTER TABLE review RENAME item_id TO "Item";
ALTER TABLE review RENAME TO "re view";
ALTER TABLE "re view" SET SCHEMA "odd ""schema""";
SET search_path = "odd ""schema""", public;
ALTER TABLE "re view" ADD body text DEFAULT 'it''s';
SELECT * FROM "re view" WHERE "Item" = 5;
RESET search_path;

-- The key may change its width, but keeps its rows.
ALTER TABLE part ALTER item_id TYPE bigint USING item_id::bigint;
SELECT * FROM part WHERE item_id = 8;

-- Types, extensions, and tables that queries make.
CREATE TYPE mood AS ENUM ('sad', 'glad');
ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad';
CREATE DOMAIN positive AS int;
ALTER TABLE item ADD m mood DEFAULT 'calm', ALTER a TYPE positive;
ALTER DOMAIN positive ADD CHECK (VALUE < 12);
CREATE EXTENSION citext;
CREATE TEMP TABLE wanted AS SELECT 4 AS id;
CREATE TABLE chosen WITH (fillfactor = 70, toast.autovacuum_enabled = false) AS
  SELECT id, name::citext, name COLLATE "C" AS plain, 1.5::numeric(4, 2) AS price, m FROM item JOIN wanted USING (id);
CREATE TABLE IF NOT EXISTS chosen AS SELECT 1;
SELECT id, name INTO UNLOGGED copied FROM item WHERE id < 4;
PREPARE few(int) AS SELECT id FROM item WHERE id < $1;
CREATE TABLE executed AS EXECUTE few(3);
DO $$ BEGIN EXECUTE 'EXPLAIN ANALYZE CREATE TABLE explained AS SELECT id FROM item'; END $$;
SELECT create_distributed_table(name, 'id') FROM unnest('{chosen,copied,executed,explained}'::regclass[]) name;
SELECT * FROM chosen WHERE name = 'ITEM 4';
SELECT (SELECT count(*) FROM copied), (SELECT count(*) FROM executed), (SELECT count(*) FROM explained);
CREATE MATERIALIZED VIEW totals (m, items) AS SELECT m, count(*) FROM item GROUP BY m;
CREATE UNIQUE INDEX ON totals (m);
UPDATE item SET m = 'sad' WHERE id < 3;
REFRESH MATERIALIZED VIEW CONCURRENTLY totals;
SELECT * FROM totals ORDER BY m;

-- Temporary objects stay with the session, also in a list with others.
CREATE VIEW over_temporary AS TABLE wanted;
CREATE INDEX ON wanted (id);
ALTER TABLE wanted ADD note text;
CREATE STATISTICS both_columns ON id, note FROM wanted;
ALTER STATISTICS both_columns RENAME TO pairs;
DROP STATISTICS pairs;
COMMENT ON COLUMN wanted.note IS 'local';
CREATE FUNCTION pg_temp.one() RETURNS int RETURN 1;
CREATE TYPE pg_temp.pair AS (a int, b int);
ALTER TYPE pair RENAME TO couple;
ALTER FUNCTION pg_temp.one() COST 2;
GRANT SELECT ON wanted, copied TO PUBLIC;
CREATE TEMP TABLE item (shadow int);
ALTER TABLE item ADD only_here int;
DROP TABLE item, executed;
DROP FUNCTION pg_temp.one(), widen();
SELECT count(*) FROM item;
CREATE TABLE executed (again int);
CREATE PUBLICATION everything FOR TABLE maker;
DROP PUBLICATION everything;

-- An event trigger fires once, and may build on the statement that fired it.
CREATE TABLE ddl_log (tag text, object text);
CREATE FUNCTION log_ddl() RETURNS event_trigger LANGUAGE plpgsql AS $$
DECLARE
  command record;
BEGIN
  FOR command IN SELECT * FROM pg_event_trigger_ddl_commands() LOOP
    INSERT INTO public.ddl_log VALUES (command.command_tag, command.object_identity);
    IF command.command_tag = 'CREATE TABLE' THEN
      EXECUTE format('ALTER TABLE %s ADD stamped boolean DEFAULT true', command.object_identity);
    END IF;
  END LOOP;
END $$;
CREATE EVENT TRIGGER log_ddl ON ddl_command_end EXECUTE FUNCTION log_ddl();
CREATE TABLE watched (id int);
CREATE INDEX CONCURRENTLY ON watched (id);
SELECT create_distributed_table('watched', 'id');
INSERT INTO watched VALUES (1), (2) RETURNING *;
SELECT * FROM ddl_log ORDER BY 1, 2;

BEGIN READ ONLY;
ALTER TABLE item ADD never int;
ROLLBACK;
