-- Fragment scans that are merged, cut short, rescanned and interleaved, and inputs of every size.
SET colocate.enable_repartition_joins = on;
CREATE TABLE item (id int PRIMARY KEY, kind int, label text);
CREATE TABLE sale (id int PRIMARY KEY, item_id bigint, amount int);
CREATE TABLE wanted (item_id int, note text);
SELECT create_distributed_table('item', 'id');
SELECT create_distributed_table('sale', 'id');
INSERT INTO item SELECT i, nullif(i % 11, 0), md5(i::text) FROM generate_series(1, 20000) i;
INSERT INTO sale SELECT i, CASE WHEN i % 3 = 0 THEN 7 WHEN i % 10 > 0 THEN i::bigint * 7919 % 25000 END, i % 100
FROM generate_series(1, 30000) i;
INSERT INTO wanted SELECT i * 3, repeat('x', 30) FROM generate_series(1, 5000) i;
CREATE INDEX ON sale (item_id);
CREATE INDEX ON wanted (item_id);
ANALYZE item, sale, wanted;

-- Merges over many chunks.
SELECT md5(string_agg(id::text, ',')) FROM (SELECT id FROM item ORDER BY kind DESC NULLS LAST, label OFFSET 1) s;
SELECT id, kind FROM item ORDER BY kind NULLS FIRST, label DESC LIMIT 3 OFFSET 1817;

-- Two cursors and other statements share the connections.
BEGIN;
DECLARE up CURSOR FOR SELECT id, label FROM item ORDER BY id;
DECLARE down SCROLL CURSOR FOR SELECT id, label FROM item ORDER BY id DESC;
DECLARE unread CURSOR FOR SELECT label FROM item WHERE id = 19999;
FETCH 2 FROM up;
FETCH 2 FROM down;
UPDATE item SET label = 'changed' WHERE id > 19990;
MOVE 19996 IN up;
FETCH 3 FROM up;
FETCH PRIOR FROM down;
FETCH unread;
CLOSE down;
SELECT label FROM item WHERE id = 19999;
ROLLBACK;

-- A cursor keeps its opener's privileges, and its table's shape.
CREATE ROLE cursor_reader;
CREATE FUNCTION open_items(wanted int[]) RETURNS refcursor LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE c refcursor := 'items';
BEGIN
  OPEN c FOR SELECT id, current_user FROM item WHERE id = ANY (wanted) ORDER BY id;
  RETURN c;
END $$;
SET ROLE cursor_reader;
SELECT open_items('{1,2,3,4}') \; FETCH ALL FROM items;
SELECT open_items('{5}') \; FETCH ALL FROM items \; SELECT id FROM item WHERE id = 5;
RESET ROLE;
DROP ROLE cursor_reader;
SELECT open_items('{1,2,3,4}') \; TRUNCATE item;
SELECT open_items('{5}') \; ALTER TABLE item DROP COLUMN label;

-- Rescans, with new arguments and with the same.
SELECT n, (SELECT label FROM item WHERE id = n), (SELECT count(*) FROM item WHERE id IN (n, n + 1, -n))
FROM generate_series(19999, 20001) n;
SELECT n, EXISTS (SELECT FROM (SELECT id FROM item ORDER BY id OFFSET 1) s WHERE id = n * n * n)
FROM generate_series(1, 40, 13) n;
SELECT id FROM item WHERE id = ANY ('{5,NULL,77,5,1234,99999}') ORDER BY id;
SELECT count(*) FROM item WHERE id = ANY ('{}');
SELECT count(*) FROM item WHERE id = ANY (NULL::int[]);

-- A write runs whether or not its rows are read.
WITH raised AS (UPDATE sale SET amount = amount + 1 WHERE id <= 9000 RETURNING id) SELECT 1 FROM wanted LIMIT 1;
WITH raised AS (UPDATE sale SET amount = amount + 1 WHERE id <= 9000 RETURNING 1) SELECT * FROM raised LIMIT 1;
SELECT sum(amount) FROM sale;

-- Inputs that spill, with a hot key and NULLs.
SET work_mem = '64kB';
SELECT count(*), sum(length(note)) FROM item JOIN wanted ON item_id = id;
SELECT kind, count(*), sum(amount) FROM sale LEFT JOIN item ON item.id = item_id GROUP BY 1 ORDER BY 1;
SELECT count(*), count(sale.id), count(item.id) FROM sale FULL JOIN item ON item.id = item_id;
SELECT count(*) FROM sale JOIN item ON item.id = item_id WHERE sale.id = 10;
SELECT md5(string_agg(w::text, '' ORDER BY id)) FROM item JOIN wanted w ON item_id = id;

-- Correlated subqueries over an input.
SELECT sum((SELECT count(*) + sum(amount) FROM sale WHERE item_id = item.id)) FROM item;
SELECT sum((SELECT max(item_id) FROM wanted WHERE item_id = sale.item_id)) FROM sale;
RESET work_mem;
SELECT sum((SELECT count(*) + sum(amount) FROM sale WHERE item_id = item.id)) FROM item;

-- An exchange sees the transaction's own writes, and feeds a write.
BEGIN;
DELETE FROM sale WHERE item_id = 7;
UPDATE item SET kind = -1 FROM sale WHERE item_id = item.id AND amount < 5;
SELECT count(*) FROM sale JOIN item ON item.id = item_id WHERE kind = -1;
COMMIT;

-- Many rows are stored in batches, under all the table's rules.
CREATE TABLE stock (
  gone int, item_id int REFERENCES item, n int CHECK (n <> 13) NOT NULL, note text,
  twice int GENERATED ALWAYS AS (n * 2) STORED, UNIQUE (item_id, n) DEFERRABLE);
ALTER TABLE stock DROP COLUMN gone;
CREATE UNIQUE INDEX ON stock (item_id, length(note));
SELECT create_distributed_table('stock', 'item_id');
INSERT INTO stock SELECT id, id + 100, repeat(label, CASE WHEN id % 900 = 0 THEN 9000 ELSE 1 END) FROM item;
INSERT INTO stock SELECT item_id, n + 1 FROM stock;
SELECT count(*), sum(twice), sum(length(note)) FROM stock;
SELECT n, twice FROM stock WHERE item_id = 900 ORDER BY n;
INSERT INTO stock SELECT id, id FROM item;
INSERT INTO stock SELECT id, nullif(-id, -5000) FROM item;
INSERT INTO stock SELECT id + 1, -1 FROM item;
INSERT INTO stock SELECT greatest(id, 2), -1 FROM item;
INSERT INTO stock SELECT greatest(id, 2), -id, 'x' FROM item;
SELECT count(*) FROM stock;

-- A volatile function may write.
CREATE FUNCTION mark(int) RETURNS int LANGUAGE plpgsql
  AS $$ BEGIN UPDATE item SET label = 'marked' WHERE id = $1; RETURN $1; END $$;
SELECT mark(id) FROM item WHERE id < 6 ORDER BY id;
SELECT count(*) FROM item WHERE label = 'marked';

-- More fragments than a node keeps.
DO $$
DECLARE total bigint := 0; found_id int;
BEGIN
  FOR round IN 1..2 LOOP
    FOR n IN 1..300 LOOP
      EXECUTE format('SELECT id AS column_%s FROM item WHERE id = 1', n) INTO found_id;
      total := total + found_id;
    END LOOP;
  END LOOP;
  ASSERT total = 600;
END $$;
