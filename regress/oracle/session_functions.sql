-- Sequences, locks and settings belong to the client's session, wherever the expression runs.
CREATE SEQUENCE counter;
CREATE TABLE item (id int, n bigint, small smallint GENERATED ALWAYS AS IDENTITY, s serial);
SELECT create_distributed_table('item', 'id');
INSERT INTO item (id) SELECT generate_series(1, 20);
SELECT currval('item_s_seq'), currval('item_small_seq'), count(DISTINCT s), count(DISTINCT small) FROM item;
UPDATE item SET n = nextval('counter');
SELECT count(DISTINCT n), max(n), currval('counter'), lastval() FROM item;
UPDATE item SET small = DEFAULT, s = DEFAULT;
INSERT INTO item (id) SELECT id FROM item;
SELECT count(DISTINCT s), max(s), count(DISTINCT small), max(small) FROM item;
UPDATE item SET n = setval('counter', 500) WHERE id = 3;
SELECT last_value, is_called FROM counter;
SELECT last_value FROM pg_sequences WHERE sequencename = 'counter';

CREATE FUNCTION next_inline() RETURNS bigint LANGUAGE sql AS $$ SELECT NextVal('counter') $$;
CREATE FUNCTION next_parsed() RETURNS bigint LANGUAGE sql RETURN next_inline() + 0 * nextval('counter');
CREATE FUNCTION next_block() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN RETURN nextval('counter'); END $$;
UPDATE item SET n = next_inline();
UPDATE item SET n = next_parsed();
UPDATE item SET n = next_block();
SELECT count(DISTINCT n), min(n), max(n) FROM item;

SELECT setval('item_small_seq', 32767);
INSERT INTO item (id) SELECT id FROM item;
ALTER TABLE item DROP small;

CREATE TABLE secret (id int);
CREATE ROLE regress_clerk;
GRANT ALL ON item TO regress_clerk;
SET ROLE regress_clerk;
UPDATE item SET n = nextval('counter');
WITH unread AS (SELECT * FROM secret) SELECT count(*) FROM item;
WITH s AS (SELECT * FROM secret) SELECT count(*) FROM item, s;
RESET ROLE;
DROP OWNED BY regress_clerk;
DROP ROLE regress_clerk;

CREATE TABLE event (id int, pid int, xid bigint);
SELECT create_distributed_table('event', 'id');
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  new.pid := pg_backend_pid();
  new.xid := txid_current();
  PERFORM pg_advisory_xact_lock(new.id), pg_advisory_lock(7, new.id);
  PERFORM set_config('app.stamped', 'yes', true);
  ASSERT current_setting('app.stamped') = 'yes';
  SET app.kept = 'for the session';
  SET LOCAL app.local = 'for the transaction';
  RETURN new;
END $$;
CREATE TRIGGER stamp BEFORE INSERT ON event FOR EACH ROW EXECUTE FUNCTION stamp();
CREATE VIEW held AS SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid() AND objsubid <= 2;
BEGIN;
INSERT INTO event SELECT generate_series(1, 10);
SELECT count(*) FROM event WHERE pid = pg_backend_pid() AND xid = txid_current();
SELECT current_setting('app.stamped'), current_setting('app.kept'), current_setting('app.local');
TABLE held;
COMMIT;
SELECT current_setting('app.stamped'), current_setting('app.kept'), current_setting('app.local');
TABLE held;
SELECT bool_and(pg_advisory_unlock(7, id)) FROM event;
TABLE held;
