-- What names a row or its transaction: cursors, xmin, serial columns; and the random seed.
CREATE TABLE crate (dock int, load int, tag text) PARTITION BY LIST (tag);
CREATE TABLE crate_a PARTITION OF crate FOR VALUES IN ('a');
CREATE TABLE crate_b PARTITION OF crate FOR VALUES IN ('b');
CREATE TABLE pallet (dock int NOT NULL, pallet int, load int, PRIMARY KEY (dock, pallet));
SELECT create_distributed_table('crate', 'dock'), create_distributed_table('pallet', 'dock');
INSERT INTO crate SELECT nullif(d, 0), 0, t FROM generate_series(0, 5) d, unnest('{a,b,b}'::text[]) t;
INSERT INTO pallet SELECT d, 1, 0 FROM generate_series(1, 6) d;

-- Equal rows, a NULL key, partitions, and a row that is written twice.
DO $$
DECLARE
  crates CURSOR FOR SELECT * FROM crate FOR UPDATE;
  n int := 0;
BEGIN
  FOR c IN crates LOOP
    n := n + 1;
    UPDATE crate SET load = load + n WHERE CURRENT OF crates;
    UPDATE crate SET load = load + 100 WHERE CURRENT OF crates;
    IF c.dock = 3 AND c.tag = 'a' THEN DELETE FROM crate WHERE CURRENT OF crates; END IF;
  END LOOP;
END $$;
SELECT count(*), count(DISTINCT load), bool_and(load BETWEEN 101 AND 118) FROM crate;
BEGIN;
DECLARE pallets CURSOR FOR SELECT * FROM pallet ORDER BY dock FOR UPDATE;
UPDATE pallet SET load = 1 WHERE CURRENT OF pallets;
ROLLBACK;
BEGIN;
DECLARE pallets CURSOR FOR SELECT * FROM pallet ORDER BY dock FOR UPDATE;
FETCH 2 FROM pallets;
UPDATE pallet SET pallet = 7 WHERE CURRENT OF pallets;
UPDATE pallet SET load = 8 WHERE CURRENT OF pallets RETURNING *;
DELETE FROM pallet WHERE CURRENT OF pallets;
DELETE FROM pallet WHERE CURRENT OF pallets;
COMMIT;

BEGIN;
UPDATE pallet SET load = 2 WHERE dock IN (1, 3) RETURNING xmin = pg_current_xact_id()::xid;
SELECT dock FROM pallet WHERE xmin = pg_current_xact_id()::xid ORDER BY 1;
SELECT dock, xmin::text = (txid_current() % 4294967296)::text FROM pallet ORDER BY 1;
COMMIT;

-- Nodes draw serial values without gaps. An order decides which row gets which.
CREATE TABLE manifest (line serial, dock int, code smallint GENERATED ALWAYS AS IDENTITY (INCREMENT 2), load int);
SELECT create_distributed_table('manifest', 'dock');
INSERT INTO manifest (dock, load) SELECT dock, load FROM crate;
INSERT INTO manifest (dock, load) SELECT load, dock FROM crate;
INSERT INTO manifest (dock, load) SELECT dock, load FROM crate WHERE load < 0;
SELECT count(DISTINCT line), max(line), count(DISTINCT code), max(code), currval('manifest_line_seq') FROM manifest;
INSERT INTO manifest (dock, load) SELECT dock, load FROM pallet ORDER BY dock DESC RETURNING *;
WITH added AS (INSERT INTO manifest (dock) SELECT dock FROM pallet RETURNING line) SELECT array_agg(line ORDER BY line) FROM added;

SELECT random() < 1 FROM pallet WHERE dock = 1;
SELECT setseed(0.25);
SELECT random() < 1 FROM pallet WHERE dock = 1;
SELECT random() FROM pallet WHERE dock = 1;
INSERT INTO pallet VALUES (20, 1, random() * 1e6) RETURNING load;
UPDATE pallet SET load = random() * 1e6;
SELECT load FROM pallet ORDER BY 1;
SELECT random();

-- MERGE inserts into a parent through a target of its own.
CREATE TABLE berth (dock int, size int);
CREATE TABLE covered_berth () INHERITS (berth);
SELECT create_distributed_table('berth', 'dock');
MERGE INTO berth USING generate_series(1, 6) s ON dock = s WHEN NOT MATCHED THEN INSERT VALUES (s + 1, s);
SELECT s, (SELECT size FROM berth WHERE dock = s) FROM generate_series(2, 7) s ORDER BY 1;
SELECT size FROM berth WHERE dock = 2;
SELECT size FROM berth WHERE dock = 3;
SELECT size FROM berth WHERE dock = 4;

-- PL/pgSQL asks for only the first rows of a write.
DO $$ DECLARE n int; BEGIN UPDATE pallet SET load = 0 RETURNING dock INTO n; END $$;
DO $$ DECLARE n int; BEGIN DELETE FROM crate WHERE dock = 1 RETURNING load INTO STRICT n; END $$;

-- The whole row of an SQL function keeps its type in a write.
CREATE FUNCTION berths() RETURNS SETOF berth LANGUAGE sql STABLE AS 'SELECT * FROM berth WHERE dock = 3 OFFSET 0';
UPDATE pallet SET load = b.size FROM berths() b WHERE pallet.dock = b.dock AND pallet.dock = 3 RETURNING b;
UPDATE pallet SET load = 1 FROM generate_series(3, 4) s LEFT JOIN berths() b ON b.dock = s WHERE pallet.dock = s AND s = 4 RETURNING b;
UPDATE pallet SET load = 2 FROM berths() b WHERE pallet.dock = b.size + 1 RETURNING b;
