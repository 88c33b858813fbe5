-- TRUNCATE, LOCK, VACUUM and the commands that commit on their own.
CREATE TABLE shelf (id int PRIMARY KEY, no serial, label text);
CREATE TABLE book (shelf_id int REFERENCES shelf, title text);
CREATE TABLE log (what text, shelves bigint);
SELECT create_distributed_table('shelf', 'id');
SELECT create_distributed_table('book', 'shelf_id');
CREATE FUNCTION note_truncate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO log SELECT TG_WHEN, count(*) FROM shelf;
  IF TG_WHEN = 'AFTER' THEN
    INSERT INTO shelf (id) VALUES (100);
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER before BEFORE TRUNCATE ON shelf EXECUTE FUNCTION note_truncate();
CREATE TRIGGER after AFTER TRUNCATE ON shelf EXECUTE FUNCTION note_truncate();
ALTER TABLE shelf ENABLE ALWAYS TRIGGER before;
INSERT INTO shelf (id) SELECT generate_series(1, 12);
INSERT INTO book SELECT n, 'title ' || n % 3 FROM generate_series(1, 12) n;

TRUNCATE shelf;
BEGIN;
TRUNCATE shelf CASCADE;
TRUNCATE shelf CASCADE;
SELECT * FROM log;
ROLLBACK;
SELECT count(*) FROM book;

VACUUM (ANALYZE) shelf, log;
VACUUM FULL book;
VACUUM;
ANALYZE book;
CLUSTER shelf USING shelf_pkey;
CLUSTER;
REINDEX TABLE shelf;
REINDEX TABLE CONCURRENTLY shelf;
REINDEX SCHEMA public;
BEGIN;
LOCK shelf, log IN SHARE MODE;
REINDEX INDEX shelf_pkey;
ANALYZE shelf;
VACUUM shelf;
ROLLBACK;
BEGIN;
CREATE INDEX CONCURRENTLY ON book (title);
ROLLBACK;
LOCK shelf;

-- A build that fails on one node leaves an invalid index, which can be rebuilt or dropped.
INSERT INTO book VALUES (5, 'title 2');
CREATE UNIQUE INDEX CONCURRENTLY one_title ON book (shelf_id, title);
SELECT indisvalid FROM pg_index WHERE indexrelid = 'one_title'::regclass;
INSERT INTO book VALUES (6, 'title 0') ON CONFLICT (shelf_id, title) DO NOTHING;
DELETE FROM book WHERE shelf_id = 5;
REINDEX INDEX CONCURRENTLY one_title;
INSERT INTO book SELECT n, 'title ' || n % 3 FROM generate_series(1, 12) n ON CONFLICT (shelf_id, title) DO NOTHING;
DROP INDEX CONCURRENTLY one_title;
INSERT INTO book VALUES (6, 'title 0');

CREATE TABLE tag (name text);
SELECT create_reference_table('tag');
INSERT INTO tag VALUES ('a'), ('a');
CREATE UNIQUE INDEX CONCURRENTLY one_name ON tag (name);
TRUNCATE tag;
REINDEX TABLE tag;
INSERT INTO tag VALUES ('a'), ('a');
ALTER INDEX one_name RENAME TO one_tag;

CREATE TEMP TABLE scratch AS SELECT 1 AS n;
TRUNCATE scratch, shelf, book RESTART IDENTITY;
SELECT * FROM log;
SELECT * FROM shelf;
SELECT count(*) FROM book;
