-- Values and trees keep their meaning between nodes, whose OIDs differ.
CREATE TEMP TABLE uses_up_oids_here (a text, b text);
CREATE SCHEMA "odd schema";
CREATE TYPE "odd schema".mood AS ENUM ('sad', 'ok', 'it''s :relid 99999');
ALTER TYPE "odd schema".mood ADD VALUE 'glum' BEFORE 'ok';
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TYPE pair AS (gone int, m "odd schema".mood, p positive, t text);
ALTER TYPE pair DROP ATTRIBUTE gone;
CREATE TYPE mood_range AS RANGE (subtype = "odd schema".mood);
CREATE COLLATION bytewise FROM "C";
CREATE FUNCTION same_mood(a "odd schema".mood, b "odd schema".mood) RETURNS bool
  LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN a = b; END';
CREATE OPERATOR === (leftarg = "odd schema".mood, rightarg = "odd schema".mood, function = same_mood);
CREATE TEXT SEARCH CONFIGURATION words (COPY = english);

CREATE TABLE thing (
  id int CONSTRAINT thing_key PRIMARY KEY, m "odd schema".mood, ms "odd schema".mood[], ps positive[], p pair,
  pairs pair[], r mood_range, mr mood_multirange, rel regclass, fn regprocedure, op regoperator, ty regtype[],
  cfg regconfig, ns regnamespace, acl aclitem[], name text COLLATE bytewise, big text);
SELECT create_distributed_table('thing', 'id');
INSERT INTO thing
SELECT i, m, ARRAY[[m, NULL], ['ok', 'sad']], '[3:4]={1,2}', ROW(m, i, 'é' || i), ARRAY[ROW(m, i, NULL)::pair, NULL],
       mood_range(m, NULL), mood_multirange(mood_range('sad', m, '[]')), 'thing',
       'same_mood("odd schema".mood, "odd schema".mood)', '===("odd schema".mood, "odd schema".mood)',
       '{pair,pair[],int}', 'words', '"odd schema"', '{=r/postgres}', chr(60 + 5 * i),
       (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 1000 * i) n)
FROM generate_series(1, 8) i, LATERAL (SELECT (enum_range(NULL::"odd schema".mood))[1 + i % 4]) e (m);
INSERT INTO thing (id, ms, r, mr, rel) VALUES (9, '{}', 'empty', '{}', 4000000000), (10, NULL, NULL, NULL, 0);

SELECT id, m, ms, ps, p, pairs, r, mr, rel, fn, op, ty, cfg, ns, acl FROM thing ORDER BY id;
SELECT id, md5(big) FROM (SELECT id, big FROM thing ORDER BY id OFFSET 1) s ORDER BY id;
SELECT id, m FROM thing ORDER BY m DESC NULLS LAST, id;
SELECT name FROM thing ORDER BY name, id;
SELECT tableoid::regclass, pg_typeof(p), pg_typeof(ms) FROM thing WHERE id = 3;

-- Stored rows that are shorter or longer than the table now is, with every alignment.
CREATE TABLE layout (id int, b bool, f float8, s smallint, t text, gone bigint, u uuid, n name, p point, v int2vector);
SELECT create_distributed_table('layout', 'id');
INSERT INTO layout
SELECT i, i > 2, nullif(i, 2) / 4.0, i, repeat('t', 63 * i), i, md5(i::text)::uuid, nullif(i, 3), point(i, 1), '1 2'
FROM generate_series(1, 5) i;
SELECT * FROM layout ORDER BY id;
ALTER TABLE layout ADD COLUMN late text DEFAULT 'late';
SELECT * FROM layout WHERE id = 3;
ALTER TABLE layout DROP COLUMN gone;
SELECT *, t || s, repeat('z', 9000) = t FROM layout WHERE id = 2;

-- Anonymous records bring their shape.
SELECT ROW(id, m, ROW(p, name)), ARRAY[ROW(id, m)] FROM thing ORDER BY id;
SELECT to_json(s) FROM (SELECT id AS "a b", m, p FROM thing ORDER BY id LIMIT 3) s;
SELECT (t).id, (t).p FROM (SELECT t FROM thing t ORDER BY id LIMIT 2) s ORDER BY 1;

-- Constants, parameters and objects inside a tree.
SELECT id FROM thing WHERE m === 'glum' ORDER BY id;
SELECT id FROM thing WHERE m = ANY ('{sad,"it''s :relid 99999"}') AND r @> 'it''s :relid 99999'::"odd schema".mood ORDER BY id;
SELECT id, (p).t FROM thing WHERE p = '(glum,1,é1)'::pair OR (m, id) > ('ok', 5) ORDER BY id;
SELECT id AS ":relid", 99999 AS ":type" FROM thing AS ":funcid" WHERE rel = 'thing'::regclass ORDER BY 1 LIMIT 2;
SELECT id, to_tsvector('words', 'Running ' || id) FROM thing WHERE name < 'a' COLLATE bytewise ORDER BY id;
PREPARE by_pair(int, pair, "odd schema".mood[]) AS SELECT id, $2, ($2).m = ANY ($3) FROM thing WHERE id = $1;
EXECUTE by_pair(2, '(ok,5,x)', '{ok}');
EXECUTE by_pair(3, NULL, '{}');
INSERT INTO thing (id, m) VALUES (1, 'sad') ON CONFLICT ON CONSTRAINT thing_key DO UPDATE SET m = excluded.m RETURNING m;
SELECT id, m, count(*) FROM thing GROUP BY id ORDER BY id LIMIT 2;
UPDATE thing SET p.p = -1 WHERE id = 2;

-- A node's cached fragment follows a name to its new object.
CREATE TYPE colour AS ENUM ('red', 'green');
SELECT id, (CASE WHEN id > 1 THEN 'green' ELSE 'red' END)::colour FROM thing WHERE id < 4 ORDER BY 1;
DROP TYPE colour;
CREATE TYPE colour AS ENUM ('green', 'red');
SELECT id, (CASE WHEN id > 1 THEN 'green' ELSE 'red' END)::colour FROM thing WHERE id < 4 ORDER BY 1;

-- A view reaches a schema that its user cannot.
CREATE TABLE "odd schema".hidden (id int, m "odd schema".mood);
SELECT create_distributed_table('"odd schema".hidden', 'id');
INSERT INTO "odd schema".hidden VALUES (1, 'ok'), (2, 'sad'), (3, 'glum');
CREATE VIEW shown AS SELECT * FROM "odd schema".hidden WHERE m <> 'sad';
CREATE ROLE travelling_reader;
GRANT SELECT ON shown TO travelling_reader;
SET ROLE travelling_reader;
SELECT * FROM shown ORDER BY id;
SELECT id FROM thing WHERE id = 1;
RESET ROLE;
DROP OWNED BY travelling_reader;
DROP ROLE travelling_reader;
