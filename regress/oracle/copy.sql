-- COPY in both directions, with errors shown in full so that their line numbers are compared.
\set VERBOSITY default
CREATE TYPE mood AS ENUM ('calm', 'keen');
CREATE TABLE item (n serial, gone int, id int PRIMARY KEY, name text NOT NULL DEFAULT 'none',
                   moods mood[], twice int GENERATED ALWAYS AS (id * 2) STORED CHECK (twice < 1000));
SELECT create_distributed_table('item', 'id');
ALTER TABLE item DROP gone;
COPY item (id, name, moods) FROM stdin;
1	tab\there	{calm}
2	\\.	\N
3		{keen,calm}
\.
COPY item (name, id) FROM stdin (FORMAT csv, HEADER match, DELIMITER ';', NULL 'x', FORCE_NOT_NULL (name));
name;id
"two
lines";4
x;5
"a ""quote""";6
\.
COPY item (id) FROM stdin WHERE id % 2 = 0 AND name = 'none';
7
8
9
10
\.
SELECT * FROM item ORDER BY id;

COPY item (id) FROM stdin;
20
x
\.
COPY item (id, name) FROM stdin (FORMAT csv);
20,"a
b"
21,
x,c
\.
COPY item (id) FROM stdin;
20
21
22
2
\.
COPY item (id) FROM stdin;
20
600
\.
COPY item (id) FROM stdin;
20	extra
\.
COPY item (id) FROM stdin (FREEZE);
\.
COPY item (id) FROM stdin WHERE twice > 1;
\.
COPY item (twice) FROM stdin;
\.
COPY item (nothing) TO stdout;
COPY item TO stdout (FORMAT csv, FORCE_QUOTE (nothing));
BEGIN READ ONLY;
COPY item FROM stdin;
\.
ROLLBACK;
SELECT count(*) FROM item;

-- Rows come in no particular order, so each is copied out alone.
CREATE TABLE one (id int, "a b" text, day date);
SELECT create_distributed_table('one', 'id');
COPY one TO stdout (HEADER);
INSERT INTO one VALUES (1, E'é,"\n', '2020-03-04');
SET datestyle = German;
COPY one TO stdout;
RESET datestyle;
COPY one ("a b", id) TO stdout (FORMAT csv, HEADER, FORCE_QUOTE *, ENCODING 'latin1');
COPY one TO stdout WITH CSV HEADER DELIMITER '|';
COPY (SELECT id FROM item ORDER BY id) TO stdout;
\copy item TO 'results/copy.bin' (FORMAT binary)
\copy item TO 'results/copy.csv' (FORMAT csv, HEADER)
BEGIN;
TRUNCATE item;
\copy item FROM 'results/copy.bin' (FORMAT binary, FREEZE)
SELECT * FROM item ORDER BY id;
DELETE FROM item;
\copy item FROM 'results/copy.csv' (FORMAT csv, HEADER)
COMMIT;
SELECT * FROM item ORDER BY id;

CREATE TABLE part (id int, v int CHECK (v <> 3)) PARTITION BY RANGE (v);
CREATE TABLE part_low PARTITION OF part FOR VALUES FROM (0) TO (10);
CREATE TABLE part_high PARTITION OF part FOR VALUES FROM (10) TO (20);
SELECT create_distributed_table('part', 'id');
COPY part FROM stdin;
1	1
2	12
\N	5
\.
COPY part FROM stdin;
1	1
2	30
\.
COPY part FROM stdin;
1	1
2	3
\.
COPY part_low FROM stdin;
1	12
\.
COPY part_high TO stdout;
COPY part TO stdout;
SELECT tableoid::regclass, * FROM part ORDER BY id;

CREATE TABLE line (id int REFERENCES item, v int);
SELECT create_distributed_table('line', 'id');
COPY line FROM stdin;
1	1
99	1
\.
CREATE FUNCTION skip_odd() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN RETURN CASE WHEN new.v % 2 = 0 THEN new END; END';
CREATE TRIGGER skip_odd BEFORE INSERT ON line FOR EACH ROW EXECUTE FUNCTION skip_odd();
COPY line FROM stdin;
1	1
2	2
3	3
4	4
\.

CREATE ROLE regress_loader;
GRANT INSERT (id), SELECT (id) ON one TO regress_loader;
SET ROLE regress_loader;
COPY one FROM stdin;
\.
COPY one TO stdout;
COPY one (id) TO stdout;
COPY one (id) FROM stdin;
2
\.
COPY one (id) FROM '/nonexistent';
COPY one (id) TO PROGRAM 'true';
RESET ROLE;
ALTER TABLE one ENABLE ROW LEVEL SECURITY;
CREATE POLICY second ON one USING (id = 2);
SET ROLE regress_loader;
COPY one (id) TO stdout;
COPY one (id) FROM stdin;
\.
RESET ROLE;
DROP OWNED BY regress_loader;
DROP ROLE regress_loader;

-- A default sees the earlier lines, and the triggers of different nodes lose no update.
CREATE TABLE tally (n int);
INSERT INTO tally VALUES (0);
CREATE TABLE ticket (id int, no int);
SELECT create_reference_table('tally'), create_distributed_table('ticket', 'id');
CREATE FUNCTION next_no() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) + 1 FROM ticket); END';
CREATE FUNCTION add_one() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE tally SET n = n + 1; RETURN NULL; END';
ALTER TABLE ticket ALTER no SET DEFAULT next_no();
CREATE TRIGGER add_one AFTER INSERT ON ticket FOR EACH ROW EXECUTE FUNCTION add_one();
\copy (SELECT i, 0 FROM generate_series(1, 60) i) TO 'results/copy.csv'
\copy ticket FROM 'results/copy.csv'
TABLE tally;
CREATE FUNCTION add_all() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN UPDATE tally SET n = n + (SELECT sum(no) FROM added); RETURN NULL; END';
CREATE TRIGGER add_all AFTER INSERT ON ticket REFERENCING NEW TABLE added EXECUTE FUNCTION add_all();
COPY ticket (id) FROM stdin;
1
1
2
3
4
1
\.
SELECT * FROM ticket WHERE no > 0 ORDER BY no;
TABLE tally;

-- Frozen rows are visible to a cursor whose snapshot is older, which is why FREEZE refuses to run beside one.
BEGIN;
TRUNCATE item;
DECLARE earlier CURSOR FOR SELECT 1;
COPY item (id) FROM stdin (FREEZE);
\.
ROLLBACK;
