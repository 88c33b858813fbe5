-- Every copy of a reference table gets the same rows. `probe` has rows on every node, so a join with it reads
-- every copy.
CREATE TABLE probe (id int);
SELECT create_distributed_table('probe', 'id');
INSERT INTO probe SELECT generate_series(1, 24);
CREATE FUNCTION copies(t regclass, OUT versions bigint, OUT rows bigint) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('
    WITH seen AS (SELECT count(r) AS n, md5(string_agg(r::text, '''' ORDER BY r::text)) AS content
                    FROM probe p LEFT JOIN (SELECT x::text FROM %1$s x) r ON true GROUP BY p.id
                  UNION SELECT count(r), md5(string_agg(r::text, '''' ORDER BY r::text))
                    FROM (SELECT x::text FROM %1$s x) r)
    SELECT count(*), max(n) FROM seen', t) INTO versions, rows;
END $$;

CREATE TYPE mood AS ENUM ('calm', 'keen');
CREATE TABLE kind (id serial PRIMARY KEY, luck float8 DEFAULT random(), m mood[] DEFAULT '{keen}', body text,
                   size int GENERATED ALWAYS AS (length(body)) STORED);
SELECT create_reference_table('kind');
INSERT INTO kind (body) SELECT (SELECT string_agg(md5((i * j)::text), '') FROM generate_series(1, 300) j)
  FROM generate_series(1, 50) i;
UPDATE kind SET luck = random();
UPDATE kind SET id = id + 100 WHERE id > 40;
DELETE FROM kind WHERE id % 7 = 0;
INSERT INTO kind (id, body) VALUES (1, 'a'), (7, 'b') ON CONFLICT (id) DO UPDATE SET body = excluded.body;
MERGE INTO kind k USING generate_series(12, 15) i ON k.id = i
  WHEN MATCHED AND i = 12 THEN DELETE WHEN MATCHED THEN UPDATE SET luck = random()
  WHEN NOT MATCHED THEN INSERT (id) VALUES (i);
WITH a AS (DELETE FROM kind WHERE id = 2 RETURNING id), b AS (UPDATE kind SET body = 'c' WHERE id = 4)
  INSERT INTO kind (id) SELECT id FROM a;
COPY kind (body) FROM stdin;
d
\N
\.
BEGIN;
DELETE FROM kind WHERE id < 5;
SELECT * FROM copies('kind');
SAVEPOINT s;
DELETE FROM kind;
ROLLBACK TO s;
COMMIT;
SELECT * FROM copies('kind');

-- No key, equal rows, and a type without an equality.
CREATE TABLE bag (n numeric, j json, gone int);
SELECT create_reference_table('bag');
ALTER TABLE bag DROP gone;
INSERT INTO bag VALUES (1.0, '{}'), (1.00, '{}'), (1.0, '{}'), (1.0, '{}'), (NULL, NULL), (NULL, NULL);
DELETE FROM bag WHERE ctid = (SELECT min(ctid) FROM bag);
UPDATE bag SET j = '[]' WHERE n::text = '1.00';
ALTER TABLE bag ADD late int DEFAULT 5;
UPDATE bag SET n = coalesce(n, 0) + 1;
INSERT INTO bag SELECT i % 100 FROM generate_series(1, 20000) i;
BEGIN;
UPDATE bag SET n = n + 1;
SAVEPOINT s;
DELETE FROM bag WHERE n > 20;
ROLLBACK TO s;
DELETE FROM bag WHERE n > 50;
COMMIT;
SELECT * FROM copies('bag');
BEGIN;
DELETE FROM bag WHERE n = 7;
TRUNCATE bag;
INSERT INTO bag VALUES (8), (8);
UPDATE bag SET n = 9;
COMMIT;
SELECT * FROM copies('bag');

CREATE TABLE rank (id int PRIMARY KEY DEFERRABLE, who text);
SELECT create_reference_table('rank');
INSERT INTO rank VALUES (1, 'a'), (2, 'b'), (3, 'c');
UPDATE rank SET id = id + 1;
SELECT * FROM copies('rank');

CREATE TABLE part (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE part_low PARTITION OF part FOR VALUES FROM (0) TO (10);
CREATE TABLE part_high (v text, id int NOT NULL);
ALTER TABLE part ATTACH PARTITION part_high DEFAULT;
SELECT create_reference_table('part');
INSERT INTO part SELECT i * 3 % 20, i FROM generate_series(1, 15) i;
UPDATE part SET id = id + 100 WHERE id < 5;
INSERT INTO part VALUES (6, 'x'), (12, 'x'), (50, 'x') ON CONFLICT (id) DO UPDATE SET v = 'y';
DELETE FROM part_high WHERE id = 15;
COPY part FROM stdin;
0	z
70	z
\.
SELECT * FROM copies('part');

-- Foreign keys from distributed and reference tables.
CREATE TABLE country (id int PRIMARY KEY);
CREATE TABLE city (id int PRIMARY KEY, country int REFERENCES country ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE person (id int, city int REFERENCES city ON DELETE CASCADE ON UPDATE CASCADE,
                     born int REFERENCES country);
SELECT create_reference_table('country'), create_reference_table('city'), create_distributed_table('person', 'id');
INSERT INTO country VALUES (1), (2), (3);
INSERT INTO city SELECT i, i % 3 + 1 FROM generate_series(1, 9) i;
INSERT INTO person SELECT i, i % 9 + 1, 3 FROM generate_series(1, 45) i;
UPDATE city SET id = id + 10;
DELETE FROM country WHERE id = 1;
DELETE FROM country WHERE id = 2 OR id = 3;
INSERT INTO person VALUES (1, 12, 1);
WITH c AS (INSERT INTO city VALUES (50, NULL) RETURNING id) INSERT INTO person SELECT i, id FROM c, generate_series(1, 9) i;
SELECT city, count(*) FROM person GROUP BY city ORDER BY city;
SELECT * FROM copies('city');

-- A trigger fires once, and its statements find earlier rows on every node, also after it catches an error.
CREATE FUNCTION settle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  BEGIN
    INSERT INTO person SELECT i, new.id - 1 FROM generate_series(1, 9) i;
    IF new.id = 52 THEN RAISE 'not this one'; END IF;
  EXCEPTION WHEN raise_exception THEN
  END;
  RETURN new;
END $$;
CREATE TRIGGER settle BEFORE INSERT ON city FOR EACH ROW EXECUTE FUNCTION settle();
INSERT INTO city SELECT generate_series(51, 54);
SELECT city, count(*) FROM person WHERE city >= 50 GROUP BY city ORDER BY city;
SELECT * FROM copies('city');

-- A trigger on a node writes the reference table.
CREATE FUNCTION add_country() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN INSERT INTO country VALUES (new.born) ON CONFLICT DO NOTHING; RETURN new; END';
CREATE TRIGGER add_country BEFORE INSERT ON person FOR EACH ROW EXECUTE FUNCTION add_country();
INSERT INTO person SELECT i, NULL, 100 + i / 2 FROM generate_series(1, 12) i;
SET session_replication_role = replica;
INSERT INTO country VALUES (200);
RESET session_replication_role;
SELECT * FROM copies('country');
