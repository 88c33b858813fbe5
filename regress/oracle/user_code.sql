-- Triggers and volatile functions that use tables run one at a time, and see what one server would show them.
SET citus.enable_repartition_joins = on;
CREATE TABLE meter (meter int PRIMARY KEY, reading int);
CREATE TABLE tally (tally int PRIMARY KEY, count int);
CREATE TABLE tally_here (count int, total int);
CREATE TABLE tally_spread (tally int PRIMARY KEY, count int);
CREATE TABLE ticket (meter int, ticket int, PRIMARY KEY (meter, ticket));
SELECT create_distributed_table('meter', 'meter');
SELECT create_distributed_table('tally_spread', 'tally');
SELECT create_distributed_table('ticket', 'meter');
SELECT create_reference_table('tally');
INSERT INTO meter SELECT m, 0 FROM generate_series(1, 60) m;
INSERT INTO tally VALUES (1, 0);
INSERT INTO tally_here VALUES (0, 0);

CREATE FUNCTION count_change() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  before int;
BEGIN
  UPDATE tally SET count = count + 1;
  SELECT count INTO before FROM tally_here FOR UPDATE;
  UPDATE tally_here SET count = before + 1, total = total + (SELECT sum(reading) FROM meter);
  INSERT INTO tally_spread AS t VALUES (NEW.meter % 4, 1) ON CONFLICT (tally) DO UPDATE SET count = t.count + 1;
  RETURN NULL;
END $$;
CREATE TRIGGER counted AFTER INSERT OR UPDATE ON meter FOR EACH ROW EXECUTE FUNCTION count_change();
UPDATE meter SET reading = reading + 1;
INSERT INTO meter VALUES (64, 1), (61, 1), (63, 1), (62, 1) RETURNING meter;
SELECT * FROM tally, tally_here;
SELECT * FROM tally_spread ORDER BY 1;
DROP TRIGGER counted ON meter;

CREATE FUNCTION bump() RETURNS int LANGUAGE sql AS 'UPDATE tally SET count = count + 1 RETURNING count';
UPDATE meter SET reading = bump();
SELECT count(DISTINCT reading), min(reading), max(reading) FROM meter;
SELECT count(DISTINCT n), max(n) FROM (SELECT bump() AS n FROM meter) s;

CREATE FUNCTION next_ticket(int) RETURNS int LANGUAGE sql AS 'SELECT coalesce(max(ticket), 0) + 1 FROM ticket WHERE meter = $1';
INSERT INTO ticket VALUES (1, next_ticket(1)), (1, next_ticket(1));
INSERT INTO ticket VALUES (1, next_ticket(1)), (2, next_ticket(2)), (3, next_ticket(3)), (1, next_ticket(1)) RETURNING *;
INSERT INTO ticket SELECT meter % 5, next_ticket(meter % 5) FROM meter;
INSERT INTO ticket SELECT meter, next_ticket(meter) FROM meter WHERE reading < 0;
SELECT meter, count(*), max(ticket) FROM ticket GROUP BY 1 ORDER BY 1;

-- Source rows that match nothing are inserted, however the join moves its rows.
SET colocate.force_join_strategy = lookup;
MERGE INTO tally_spread t USING (SELECT nullif(meter, 7) AS wanted, meter FROM meter WHERE meter < 20) m ON t.count = m.wanted + 10
WHEN NOT MATCHED THEN INSERT VALUES (100 + m.meter, 0);
SELECT * FROM tally_spread ORDER BY 1;
SELECT m.meter FROM meter m JOIN tally t ON t.tally = m.meter FOR UPDATE;
RESET colocate.force_join_strategy;

-- The nodes share the session's sequences and settings.
CREATE SEQUENCE stamps;
ALTER TABLE meter ADD COLUMN stamp bigint;
UPDATE meter SET reading = nextval('stamps'), stamp = currval('stamps');
SELECT count(*) FROM meter WHERE reading = stamp;
CREATE FUNCTION count_in_setting() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM set_config('app.seen', (current_setting('app.seen')::int + 1)::text, false);
  RETURN NEW;
END $$;
CREATE TRIGGER seen BEFORE UPDATE ON meter FOR EACH ROW EXECUTE FUNCTION count_in_setting();
SET app.seen = 0;
UPDATE meter SET stamp = 0;
SHOW app.seen;

CREATE FUNCTION tickets_of(int) RETURNS bigint LANGUAGE plpgsql STABLE PARALLEL SAFE
AS 'BEGIN RETURN (SELECT count(*) FROM ticket WHERE meter = $1 % 3); END';
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT sum(tickets_of(meter)) FROM meter;
SELECT sum(tickets_of(count)) FROM tally_here;
