-- Functions that a statement runs without naming them write the same row from every node.
CREATE TABLE reading (meter int PRIMARY KEY, value int);
CREATE TABLE tally (id int, calls int);
SELECT create_distributed_table('reading', 'meter'), create_distributed_table('tally', 'id');
INSERT INTO reading SELECT m, m FROM generate_series(1, 30) m;
INSERT INTO tally SELECT generate_series(1, 4), 0;
CREATE FUNCTION counted(int) RETURNS bool LANGUAGE sql AS 'UPDATE tally SET calls = calls + 1 RETURNING true';

ALTER TABLE reading ADD CONSTRAINT counted CHECK (counted(value)) NOT VALID;
UPDATE reading SET value = value + 1;
INSERT INTO reading SELECT generate_series(31, 40);
ALTER TABLE reading DROP CONSTRAINT counted;
SELECT sum(calls) FROM tally;

CREATE DOMAIN counted AS int CHECK (counted(VALUE));
UPDATE reading SET value = value::counted;
SELECT count(value::counted) FROM reading;
SELECT sum(calls) FROM tally;

CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER passes AFTER UPDATE ON reading FOR EACH ROW WHEN (counted(NEW.value)) EXECUTE FUNCTION pass();
UPDATE reading SET value = 1;
SELECT sum(calls) FROM tally;

CREATE FUNCTION step(int, int) RETURNS int LANGUAGE sql AS 'SELECT $1 + counted($2)::int';
CREATE AGGREGATE steps (int) (sfunc = step, stype = int, initcond = 0, combinefunc = int4pl, parallel = safe);
SELECT steps(value) FROM reading;
SELECT sum(steps) FROM (SELECT steps(value) OVER (PARTITION BY meter) FROM reading) each;
SELECT sum(calls) FROM tally;

GRANT ALL ON reading, tally TO pg_monitor;
ALTER TABLE reading ENABLE ROW LEVEL SECURITY;
CREATE POLICY counted ON reading USING (counted(value));
SET ROLE pg_monitor;
SELECT count(*) FROM reading;
RESET ROLE;
SELECT sum(calls) FROM tally;

-- A STABLE function that writes through a volatile one is noticed, unless it hides the name.
CREATE FUNCTION stable(int) RETURNS bool STABLE LANGUAGE plpgsql AS 'BEGIN RETURN counted($1); END';
SELECT count(*) FROM reading WHERE stable(meter);
SELECT sum(calls) FROM tally;
CREATE TABLE journal (meter int);
SELECT create_reference_table('journal');
CREATE FUNCTION log(int) RETURNS int LANGUAGE sql AS 'INSERT INTO journal VALUES ($1) RETURNING 1';
CREATE OPERATOR @@@ (rightarg = int, function = log);
CREATE FUNCTION logged(int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN @@@ $1; END';
SELECT sum(logged(meter)) FROM reading;
SELECT count(*), sum(meter) FROM reading JOIN journal USING (meter);
