-- Statement triggers fire once, and transition tables hold the rows of all nodes.
CREATE TABLE log (n serial, line text);
CREATE VIEW lines AS SELECT line FROM log ORDER BY n;
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO log (line) VALUES (concat_ws(' ', tg_table_name, tg_name, tg_when, tg_op));
  RETURN NULL;
END $$;
CREATE FUNCTION note_rows() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF tg_op <> 'INSERT' THEN
    INSERT INTO log (line) SELECT concat_ws(' ', tg_op, 'old', array_agg(o ORDER BY id)) FROM old_rows o;
  END IF;
  IF tg_op <> 'DELETE' THEN
    INSERT INTO log (line) SELECT concat_ws(' ', tg_op, 'new', array_agg(n ORDER BY id)) FROM new_rows n;
  END IF;
  RETURN NULL;
END $$;
CREATE PROCEDURE add_triggers(t regclass) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('
    CREATE TRIGGER a BEFORE INSERT OR UPDATE OR DELETE ON %1$s EXECUTE FUNCTION note();
    CREATE TRIGGER b AFTER INSERT OR UPDATE OR DELETE ON %1$s EXECUTE FUNCTION note();
    CREATE TRIGGER c AFTER UPDATE OF v ON %1$s EXECUTE FUNCTION note();
    CREATE TRIGGER d AFTER INSERT ON %1$s REFERENCING NEW TABLE new_rows EXECUTE FUNCTION note_rows();
    CREATE TRIGGER e AFTER UPDATE ON %1$s REFERENCING OLD TABLE old_rows NEW TABLE new_rows
      EXECUTE FUNCTION note_rows();
    CREATE TRIGGER f AFTER DELETE ON %1$s REFERENCING OLD TABLE old_rows EXECUTE FUNCTION note_rows()', t);
END $$;

CREATE TYPE mood AS ENUM ('calm', 'keen');
CREATE TABLE item (id int PRIMARY KEY, v int, m mood DEFAULT 'calm');
SELECT create_distributed_table('item', 'id');
CALL add_triggers('item');
INSERT INTO item SELECT i, i FROM generate_series(1, 8) i;
INSERT INTO item VALUES (9, 9);
INSERT INTO item SELECT 1, 1 WHERE false;
UPDATE item SET v = v + 1;
UPDATE item SET m = 'keen' WHERE id = 3;
UPDATE item SET v = 0 WHERE id = 100;
UPDATE item SET id = id + 20 WHERE id < 4;
INSERT INTO item VALUES (4, 0), (5, 0), (10, 0), (11, 0) ON CONFLICT (id) DO UPDATE SET v = -1;
DELETE FROM item WHERE id % 2 = 0 RETURNING 1;
COPY item FROM stdin;
30	1	calm
31	1	keen
32	1	calm
\.
COPY item FROM stdin;
\.
TABLE lines;
TRUNCATE log;

CREATE TABLE source (id int);
SELECT create_distributed_table('source', 'id');
INSERT INTO source SELECT generate_series(5, 12);
MERGE INTO item i USING source s ON i.id = s.id
  WHEN MATCHED AND i.id > 8 THEN DELETE WHEN MATCHED THEN UPDATE SET v = 7 WHEN NOT MATCHED THEN INSERT VALUES (s.id, 0);
WITH gone AS (DELETE FROM item WHERE id >= 30 RETURNING id) SELECT count(*) FROM gone;
BEGIN;
SAVEPOINT s;
UPDATE item SET v = 1 / (id - 7);
ROLLBACK TO s;
ALTER TABLE item DISABLE TRIGGER e;
UPDATE item SET v = 2;
ALTER TABLE item ENABLE TRIGGER e;
UPDATE item SET v = 3 WHERE id < 8;
COMMIT;
TABLE lines;
TRUNCATE log;

CREATE TABLE part (id int, v int) PARTITION BY RANGE (v);
CREATE TABLE part_low PARTITION OF part FOR VALUES FROM (0) TO (5);
CREATE TABLE part_high (v int, id int);
ALTER TABLE part ATTACH PARTITION part_high DEFAULT;
SELECT create_distributed_table('part', 'id');
CALL add_triggers('part');
INSERT INTO part SELECT i, i FROM generate_series(1, 8) i;
UPDATE part SET v = v + 2;
DELETE FROM part WHERE v > 3;
TABLE lines;
TRUNCATE log;

CREATE TABLE shared (id int, v int);
SELECT create_reference_table('shared');
CALL add_triggers('shared');
INSERT INTO shared VALUES (1, 1), (2, 2);
UPDATE shared SET v = 3;
COPY shared FROM stdin;
5	5
\.
TABLE lines;
TRUNCATE log;

-- A foreign key's action counts as one statement, however many rows and nodes it reaches.
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE child (id int REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE, v int);
SELECT create_distributed_table('parent', 'id'), create_distributed_table('child', 'id');
INSERT INTO parent SELECT generate_series(1, 12);
INSERT INTO child SELECT i, i FROM generate_series(1, 12) i;
CALL add_triggers('child');
DELETE FROM parent WHERE id = 12;
DELETE FROM parent WHERE id > 4;
UPDATE parent SET id = id + 100;
DELETE FROM parent WHERE id > 1000;
TABLE lines;
