-- Statements that differ only in their values share plans, and must not share results.
CREATE TABLE stall (market int, stall bigint, goods text, price numeric(6, 2), tags text[], PRIMARY KEY (market, stall));
SELECT create_distributed_table('stall', 'market');
INSERT INTO stall SELECT m, s, 'goods ' || s, m * s, ARRAY['t' || s] FROM generate_series(1, 9) m, generate_series(1, 3) s;

SELECT price FROM stall WHERE market = 1 AND stall = 1;
SELECT price FROM stall WHERE market = 1 AND stall = 2;
SELECT price FROM stall WHERE market = 2 AND stall = 1;
SELECT sum(price) FROM stall WHERE market IN (1, 2);
SELECT sum(price) FROM stall WHERE market IN (3, 3, NULL);
SELECT sum(price) FROM stall WHERE market IN (4, 5, 6, 7, 8);
SELECT sum(price) FROM stall WHERE market = 4 OR market = 9;
SELECT sum(price) FROM stall WHERE market = NULL;
SELECT count(*) FROM stall a JOIN stall b ON a.stall = b.stall WHERE a.market = 1 AND b.market = 1;
SELECT count(*), sum(b.price) FROM stall a JOIN stall b ON a.stall = b.stall WHERE a.market = 1 AND b.market = 2;
SELECT count(*), sum(b.price) FROM stall a JOIN stall b ON a.stall = b.stall WHERE a.market = 1 AND b.market = 3;
SELECT price + 1, count(*) FROM stall WHERE price + 1 < 5 GROUP BY price + 1 ORDER BY 1;
INSERT INTO stall VALUES (1, 4, 'figs', 1.005, '{a}'), (1, 5, NULL, 2, ARRAY['b', 'c']) RETURNING *;
INSERT INTO stall VALUES (2, 4, NULL, 3.555, NULL), (3, 5, 'nuts', 4, ARRAY['d']) RETURNING *;
INSERT INTO stall VALUES (2, 6, 'dear', 1e9, NULL);

-- A shape ends with the schema that it was made for.
PREPARE one (int) AS SELECT goods FROM stall WHERE market = $1 AND stall = 1;
SET plan_cache_mode = force_generic_plan;
EXECUTE one(1);
ALTER TABLE stall RENAME TO booth;
ALTER TABLE booth RENAME TO stall;
ALTER TABLE stall DROP COLUMN tags;
EXECUTE one(2);
CREATE FUNCTION shout(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN upper($1); END';
SELECT shout(goods) FROM stall WHERE market = 3 AND stall = 1;
CREATE OR REPLACE FUNCTION shout(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1 || ''!''; END';
SELECT shout(goods) FROM stall WHERE market = 3 AND stall = 1;
RESET plan_cache_mode;

-- A function may begin to need a temporary table.
CREATE FUNCTION markup(numeric) RETURNS numeric LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF to_regclass('rate') IS NULL THEN RETURN $1; END IF;
  RETURN $1 * (SELECT rate FROM rate);
END $$;
SELECT markup(price) FROM stall WHERE market = 4 AND stall = 2;
CREATE TEMP TABLE rate AS SELECT 2 AS rate;
SELECT markup(price) FROM stall WHERE market = 4 AND stall = 2;
CREATE TEMP VIEW cheap AS SELECT * FROM stall WHERE price < 3;
SELECT market, stall FROM cheap ORDER BY 1, 2;

-- Cursors see the rows as they were, in both directions.
BEGIN;
DECLARE walk CURSOR FOR SELECT market, stall FROM stall WHERE stall = 3 ORDER BY 1;
DELETE FROM stall WHERE market > 6;
FETCH 3 FROM walk;
FETCH BACKWARD 2 FROM walk;
FETCH LAST FROM walk;
DECLARE kept SCROLL CURSOR WITH HOLD FOR SELECT stall FROM stall WHERE market = 1 ORDER BY 1;
COMMIT;
FETCH ABSOLUTE 4 FROM kept;
FETCH PRIOR FROM kept;

-- Writing through a cursor.
BEGIN;
DECLARE priced CURSOR FOR SELECT goods FROM stall WHERE stall = 2 ORDER BY market FOR UPDATE;
SAVEPOINT unmoved;
DELETE FROM stall WHERE CURRENT OF priced;
ROLLBACK TO unmoved;
FETCH 2 FROM priced;
UPDATE stall SET price = -price WHERE CURRENT OF priced RETURNING market, price;
FETCH priced;
DELETE FROM stall WHERE CURRENT OF priced RETURNING market;
DECLARE counted CURSOR FOR SELECT count(*) FROM stall;
FETCH counted;
SAVEPOINT grouped;
DELETE FROM stall WHERE CURRENT OF counted;
ROLLBACK TO grouped;
COMMIT;
DO $$
DECLARE
  rows CURSOR FOR SELECT price FROM stall WHERE market = 1;
BEGIN
  FOR row IN rows LOOP
    UPDATE stall SET goods = 'at ' || row.price WHERE CURRENT OF rows;
  END LOOP;
END $$;
SELECT * FROM stall ORDER BY 1, 2;

-- Long lists.
PREPARE listed (int, bigint, int) AS SELECT count(*), sum(price) FROM stall WHERE market IN ($1, $2, $3, 5);
EXECUTE listed(1, 2, 3);
EXECUTE listed(5, 5, NULL);
SELECT 'INSERT INTO stall VALUES ' || string_agg(format('(%s, 50, NULL, 1)', m), ', ') FROM generate_series(1, 600) m \gexec
SELECT format('SELECT count(*) FROM stall WHERE market IN (%s)', string_agg(m::text, ', ')) FROM generate_series(3, 3000, 3) m \gexec

-- Conditions that do not depend on the rows.
SET plan_cache_mode = force_generic_plan;
PREPARE guarded (text) AS SELECT count(*) FROM stall WHERE $1 ~ '^[0-9]+$' AND market = $1::int;
EXECUTE guarded('x');
EXECUTE guarded('2');
SELECT count(*), count(b.stall) FROM stall a LEFT JOIN stall b ON a.market = b.market AND false;
