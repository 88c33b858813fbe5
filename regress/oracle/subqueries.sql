-- Subqueries of every kind, whether or not their tables are where the outer rows are.
SET citus.enable_repartition_joins = on;
CREATE TABLE farm (farm int PRIMARY KEY, region int, name text);
CREATE TABLE field (farm int, field int, acres int, crop int, PRIMARY KEY (farm, field));
CREATE TABLE sale (sale int PRIMARY KEY, farm int, crop int, tons int);
CREATE TABLE crop (crop int PRIMARY KEY, name text);
CREATE TABLE grant_award (farm int, amount int);
CREATE TEMP TABLE wanted (farm int, note text);
SELECT create_distributed_table('farm', 'farm');
SELECT create_distributed_table('field', 'farm');
SELECT create_distributed_table('sale', 'sale');
SELECT create_reference_table('crop');
INSERT INTO farm SELECT f, nullif(f % 4, 0), 'farm ' || f FROM generate_series(1, 15) f;
INSERT INTO field SELECT f, n, f * n % 11, nullif((f + n) % 5, 0) FROM generate_series(1, 12) f, generate_series(1, f % 4) n;
INSERT INTO sale SELECT s, nullif(s % 17, 0), 1 + s % 4, s * 7 % 13 FROM generate_series(1, 40) s;
INSERT INTO crop VALUES (1, 'oats'), (2, 'rye'), (3, 'flax'), (6, 'hops');
INSERT INTO grant_award VALUES (2, 10), (2, 20), (7, 5), (99, 1), (NULL, 3);
INSERT INTO wanted VALUES (3, 'a'), (5, 'b'), (50, 'c');

-- Correlated on the key, on another column, and by inequality.
SELECT farm, (SELECT sum(acres) FROM field d WHERE d.farm = f.farm) FROM farm f ORDER BY 1;
SELECT farm, (SELECT sum(tons) FROM sale s WHERE s.farm = f.farm) FROM farm f ORDER BY 1;
SELECT sale, (SELECT name FROM farm f WHERE f.farm = s.farm) FROM sale s ORDER BY 1;
SELECT farm, (SELECT count(*) FROM sale s WHERE s.tons > f.farm) FROM farm f ORDER BY 1;
SELECT farm, (SELECT max(tons) FROM sale s JOIN field d ON d.crop = s.crop WHERE d.farm = f.farm) FROM farm f ORDER BY 1;
SELECT farm FROM farm f WHERE (SELECT sum(amount) FROM grant_award g WHERE g.farm = f.farm) > 4 ORDER BY 1;
SELECT farm, (SELECT tons FROM sale s WHERE s.farm = f.farm) FROM farm f;
SELECT farm FROM farm f
WHERE EXISTS (SELECT FROM field d WHERE d.farm = f.farm
              AND d.acres > (SELECT avg(tons) FROM sale s WHERE s.crop = d.crop)) ORDER BY 1;

-- The outer rows are not distributed.
SELECT g.*, (SELECT name FROM farm f WHERE f.farm = g.farm) FROM grant_award g ORDER BY 1, 2;
SELECT w.*, (SELECT sum(tons) FROM sale s WHERE s.farm = w.farm) FROM wanted w ORDER BY 1;
SELECT c.name, (SELECT count(*) FROM sale s WHERE s.tons > c.crop) FROM crop c ORDER BY 1;
SELECT n, l.* FROM generate_series(1, 5) n, LATERAL (SELECT field, acres FROM field WHERE farm = n ORDER BY 2, 1 LIMIT 1) l ORDER BY 1;
SELECT region, count(*), (SELECT sum(tons) FROM sale s WHERE s.crop = f.region) FROM farm f GROUP BY region ORDER BY 1;
SELECT region FROM farm f GROUP BY region HAVING max(farm) > (SELECT count(*) FROM field d WHERE d.farm = f.region) + 12 ORDER BY 1;
SELECT region, (SELECT count(*) FROM sale s WHERE s.tons < max(f.farm)) FROM farm f GROUP BY region ORDER BY 1;
SELECT top.farm, (SELECT name FROM farm f WHERE f.farm = top.farm) FROM (SELECT * FROM sale ORDER BY tons DESC, sale LIMIT 4) top;

-- IN and NOT IN, with NULLs on either side.
SELECT farm FROM farm WHERE farm IN (SELECT farm FROM field GROUP BY farm HAVING count(*) > 1) ORDER BY 1;
SELECT farm FROM farm WHERE farm IN (SELECT farm FROM sale WHERE tons > 9) ORDER BY 1;
SELECT farm FROM farm WHERE farm NOT IN (SELECT farm FROM field) ORDER BY 1;
SELECT farm FROM farm WHERE farm NOT IN (SELECT farm FROM sale WHERE tons > 3) ORDER BY 1;
SELECT farm, region IN (SELECT crop FROM field), farm = ANY (SELECT farm FROM grant_award) FROM farm ORDER BY 1;
SELECT farm FROM farm WHERE farm IN (SELECT farm FROM field ORDER BY acres DESC, farm, field LIMIT 3) ORDER BY 1;
SELECT farm, field FROM field WHERE (farm, crop) IN (SELECT farm, crop FROM sale) ORDER BY 1, 2;
SELECT ARRAY(SELECT name FROM farm ORDER BY region, farm DESC), EXISTS (SELECT FROM sale WHERE tons > 99);
SELECT farm FROM farm ORDER BY 1 LIMIT (SELECT count(*) FROM field WHERE acres = 2) OFFSET (SELECT min(sale) FROM sale);

-- LATERAL.
SELECT f.farm, l.* FROM farm f LEFT JOIN LATERAL (SELECT sale FROM sale s WHERE s.farm = f.farm ORDER BY tons, sale LIMIT 2) l ON true ORDER BY 1, 2;
SELECT f.farm, n, c.name FROM farm f, generate_series(1, f.region) n LEFT JOIN crop c ON c.crop = n WHERE f.farm < 5 ORDER BY 1, 2;
SELECT f.farm, d.field, l.x FROM farm f, field d LEFT JOIN LATERAL (SELECT f.region + d.acres AS x WHERE d.acres > 3) l ON true
WHERE d.farm = f.farm + 1 ORDER BY 1, 2;

-- WITH, set operations and order.
WITH big AS (SELECT farm, sum(tons) AS tons FROM sale GROUP BY farm)
SELECT f.name, b.tons FROM farm f JOIN big b USING (farm) WHERE b.tons = (SELECT max(tons) FROM big) ORDER BY 1;
WITH RECURSIVE walk AS (SELECT farm, 0 AS steps FROM farm WHERE farm = 1
                        UNION ALL SELECT s.farm, steps + 1 FROM walk w JOIN sale s ON s.sale = w.farm + 3 WHERE steps < 9)
SELECT * FROM walk ORDER BY steps;
SELECT farm FROM farm EXCEPT SELECT farm FROM field ORDER BY 1;
SELECT farm FROM field INTERSECT ALL SELECT farm FROM sale ORDER BY 1;
SELECT farm FROM field UNION SELECT farm FROM grant_award UNION ALL SELECT 1 ORDER BY 1 LIMIT 6 OFFSET 1;
SELECT count(*) FROM (SELECT farm FROM field UNION ALL SELECT farm FROM farm) u WHERE farm = 3;
SELECT array_agg(name) FROM (SELECT name FROM farm ORDER BY region DESC, name) s;
SELECT tons FROM sale ORDER BY tons DESC FETCH FIRST 2 ROWS WITH TIES;
SELECT sale FROM sale ORDER BY 1 LIMIT 9223372036854775807 OFFSET 38;
SELECT f, c.relname FROM farm f JOIN pg_class c ON c.oid = f.tableoid WHERE f.farm < 3 ORDER BY 1;
SELECT tableoid::regclass, count(*), bool_and(tableoid = 'sale'::regclass) FROM sale GROUP BY 1;

-- Writes whose sources are elsewhere.
UPDATE farm f SET region = (SELECT max(crop) FROM sale s WHERE s.farm = f.farm) WHERE farm % 2 = 0;
UPDATE farm f SET name = w.note FROM wanted w WHERE w.farm = f.farm;
UPDATE grant_award g SET amount = amount + f.region FROM farm f WHERE f.farm = g.farm;
UPDATE crop c SET name = name || (SELECT count(*) FROM field d WHERE d.crop = c.crop);
DELETE FROM field d USING sale s WHERE s.crop = d.crop AND s.tons = d.acres AND s.sale < 12;
DELETE FROM sale s WHERE NOT EXISTS (SELECT FROM farm f WHERE f.farm = s.farm);
MERGE INTO farm f USING (VALUES ('a', 21), ('b', 22), ('new', 23), ('newer', 24)) v (name, farm) ON f.name = v.name
WHEN MATCHED THEN UPDATE SET region = v.farm WHEN NOT MATCHED THEN INSERT VALUES (v.farm, 0, v.name);
MERGE INTO field d USING (SELECT farm, sum(tons) AS tons FROM sale GROUP BY farm) s ON d.farm = s.farm AND d.field = 1
WHEN MATCHED AND s.tons < 12 THEN DELETE WHEN MATCHED THEN UPDATE SET acres = s.tons
WHEN NOT MATCHED THEN INSERT VALUES (s.farm, 9, s.tons, NULL);
INSERT INTO field SELECT farm, 100 + sale, tons, crop FROM sale WHERE tons > 10;
INSERT INTO farm VALUES (33, 1, 'x'), (1, 1, 'y'), (31, 1, 'z'), (32, 1, 'w') ON CONFLICT DO NOTHING
RETURNING farm, (SELECT count(*) FROM sale s WHERE s.crop = region);
SELECT * FROM farm ORDER BY 1;
SELECT * FROM field ORDER BY 1, 2;
SELECT * FROM crop ORDER BY 1;
SELECT * FROM grant_award ORDER BY 1, 2;
SELECT count(*), sum(tons) FROM sale;

-- A table that is aggregated before it moves, and conditions that hide in an OR.
SET colocate.force_join_strategy = repartition;
SELECT f.region, count(*), count(s.farm), sum(s.tons), sum(s.tons * 1.5), max(s.sale)
FROM sale s JOIN farm f ON f.region = s.crop WHERE s.tons > 1 GROUP BY 1 ORDER BY 1;
SELECT count(*), sum(s.tons) FROM sale s JOIN farm f ON f.farm = s.farm WHERE f.name = 'none';
SELECT sum(100 / s.tons) FROM sale s JOIN farm f ON f.farm = s.tons;
SELECT s.sale, f.farm FROM sale s, farm f
WHERE (s.farm = f.farm AND s.tons < 3 AND f.region = 1) OR (s.farm = f.farm AND s.tons > 9 AND f.region = 3) ORDER BY 1;
RESET colocate.force_join_strategy;

-- Corners of grouping, sampling and views.
SELECT region, generate_series(1, 2), count(*) FROM farm GROUP BY 1, 2 ORDER BY 1, 2;
SELECT count(*) FROM sale GROUP BY GROUPING SETS ((crop::bit(4)), (tons::text::xid)) ORDER BY 1;
SELECT farm FROM (SELECT farm, (SELECT tons FROM sale s WHERE s.farm = f.farm) FROM farm f ORDER BY 1 LIMIT 3) s;
SELECT share, s.* FROM (VALUES (0), (100)) v (share), LATERAL (SELECT count(*) FROM sale TABLESAMPLE bernoulli (share)) s;
SELECT share, count(sale) FROM (VALUES (0), (100)) v (share), sale TABLESAMPLE bernoulli (share) GROUP BY 1;
CREATE TEMP VIEW named AS SELECT farm, name FROM farm;
SELECT named FROM named WHERE farm < 4 ORDER BY farm;
CREATE VIEW renamed AS SELECT farm, name FROM farm;
CREATE FUNCTION rename_farm() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE farm SET name = upper(NEW.name) WHERE farm = OLD.farm;
  RETURN NEW;
END $$;
CREATE TRIGGER rename INSTEAD OF UPDATE ON renamed FOR EACH ROW EXECUTE FUNCTION rename_farm();
UPDATE renamed SET name = 'one' WHERE farm = 1;
UPDATE renamed SET name = name || '!' WHERE farm > 30;
SELECT * FROM renamed ORDER BY 1;

-- Long chains of joins, and a long VALUES list.
SELECT 'SELECT count(*), count(s12.tons) FROM sale s1 '
       || string_agg(format('LEFT JOIN sale s%s ON s%1$s.sale = s%s.tons + 1', n, n - 1), ' ') || ' WHERE s1.sale = 5'
FROM generate_series(2, 12) n \gexec
SELECT format('SELECT count(*), sum(y) FROM farm JOIN (VALUES %s) v (farm, y) USING (farm)', string_agg(format('(%s, %1$s)', n), ', '))
FROM generate_series(1, 400) n \gexec

-- Unmatched rows are inserted whichever node owns the keys that could have matched.
SELECT format('MERGE INTO farm f USING (SELECT max(sale) + 200 + %s AS farm FROM sale) s
               ON f.region = s.farm AND f.farm IN (%1$s, %1$s) WHEN NOT MATCHED THEN INSERT VALUES (s.farm)', n)
FROM generate_series(1, 8) n \gexec
SET colocate.force_join_strategy = repartition;
WITH crops AS MATERIALIZED (SELECT count(*) AS n FROM crop)
SELECT n, s.crop, count(*), min(s.sale) FROM crops JOIN sale s ON s.tons = n GROUP BY 1, 2 ORDER BY 1, 2;

-- The whole row of a temporary table stays in the client's backend.
RESET colocate.force_join_strategy;
SELECT w FROM wanted w JOIN farm USING (farm) ORDER BY 1;
SELECT f.farm, to_jsonb(w) FROM farm f LEFT JOIN wanted w USING (farm) ORDER BY 1, 2;
SELECT w FROM wanted w WHERE EXISTS (SELECT FROM sale s WHERE s.farm = w.farm) ORDER BY 1;
DO $$
DECLARE
  one wanted;
BEGIN
  FOR one IN SELECT * FROM wanted ORDER BY wanted LOOP
    UPDATE farm SET name = to_jsonb(one) WHERE farm = one.farm;
  END LOOP;
END $$;
SELECT * FROM farm ORDER BY 1;
