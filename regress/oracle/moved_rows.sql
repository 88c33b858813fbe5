-- Rows keep their values through every kind of move, and no trigger, rule or policy takes part.
CREATE TYPE mood AS ENUM ('calm', 'wild');
CREATE TYPE diary AS (day date, moods mood[]);
CREATE TABLE thing (
  id int, gone text, part int, entry diary, body text, twice int GENERATED ALWAYS AS (id * 2) STORED,
  number int GENERATED ALWAYS AS IDENTITY, source regclass DEFAULT 'pg_class', PRIMARY KEY (id, part)
) PARTITION BY LIST (part);
CREATE TABLE thing_0 PARTITION OF thing FOR VALUES IN (0);
CREATE UNLOGGED TABLE thing_1 PARTITION OF thing FOR VALUES IN (1);
CREATE INDEX ON thing (length(body)) WHERE id % 2 = 0;
INSERT INTO thing (id, gone, part, entry, body)
SELECT i, repeat(md5(i::text), 2000), i % 2, (date '2020-01-01' + i, '{wild,NULL,calm}')::diary,
       (SELECT string_agg(md5(i * n || ''), '') FROM generate_series(1, i % 10 * 200) n)
FROM generate_series(1, 60) i;
ALTER TABLE thing DROP gone, ADD later text DEFAULT 'missing on disk';

CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'fired'; END $$;
CREATE TRIGGER refuse BEFORE INSERT OR DELETE ON thing FOR EACH ROW EXECUTE FUNCTION refuse();
CREATE TRIGGER refuse_truncate BEFORE TRUNCATE ON thing EXECUTE FUNCTION refuse();
ALTER TABLE thing ADD CHECK (id > 30) NOT VALID;
CREATE VIEW digest AS SELECT count(*), md5(string_agg(thing::text, '' ORDER BY id)) FROM thing;

TABLE digest;
SELECT create_distributed_table_concurrently('thing', 'id');
TABLE digest;
SELECT alter_distributed_table('thing', 'part');
TABLE digest;
SELECT create_reference_table('thing');
TABLE digest;
SELECT create_distributed_table('thing', 'id, part');
TABLE digest;
SET enable_seqscan = off;
SELECT id FROM thing WHERE id % 2 = 0 AND length(body) = 12800 ORDER BY id;
SELECT undistribute_table('thing');
TABLE digest;

-- Equal rows, NULL keys and inheritance.
CREATE TABLE parent (key int, note text);
CREATE TABLE child (extra int, note text, key int);
ALTER TABLE child INHERIT parent;
INSERT INTO parent SELECT nullif(i % 5, 0), 'same' FROM generate_series(1, 20) i;
INSERT INTO child SELECT 1, 'same', i % 7 FROM generate_series(1, 20) i;
BEGIN;
INSERT INTO parent VALUES (3, 'uncommitted');
DELETE FROM child WHERE key = 2;
SELECT create_distributed_table('parent', 'key');
INSERT INTO child VALUES (2, 'after', 3);
COMMIT;
SELECT key, note, count(*) FROM parent GROUP BY 1, 2 ORDER BY 1, 2;
SELECT count(*) FROM parent WHERE key = 3;
