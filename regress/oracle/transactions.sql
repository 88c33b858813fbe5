CREATE TABLE account (id int PRIMARY KEY, balance int NOT NULL CHECK (balance >= 0));
SELECT create_distributed_table('account', 'id');
INSERT INTO account SELECT i, 100 FROM generate_series(1, 12) i;

-- Savepoints reach nodes that join the transaction at any depth.
BEGIN;
UPDATE account SET balance = 1 WHERE id = 1;
SAVEPOINT a;
SAVEPOINT b;
UPDATE account SET balance = balance + 10;
RELEASE b;
SAVEPOINT c;
UPDATE account SET balance = balance - 50;
SELECT 1;
ROLLBACK TO c;
SELECT sum(balance) FROM account;
DELETE FROM account WHERE id > 6;
ROLLBACK TO a;
UPDATE account SET balance = 2 WHERE id = 2;
COMMIT;
TABLE account ORDER BY id;

-- An error on one node undoes the statement on all.
UPDATE account SET balance = balance - 2;
BEGIN;
DELETE FROM account WHERE id > 10;
SELECT 1 / (id - 7) FROM account ORDER BY id;
COMMIT;
SELECT count(*), sum(balance) FROM account;

-- Errors keep their fields.
DO $$
DECLARE
  field text[] := '{}';
  a text; b text; c text; d text; e text;
BEGIN
  FOR i IN 1..12 LOOP
    BEGIN
      UPDATE account SET balance = balance - 50 WHERE id = i;
    EXCEPTION WHEN check_violation THEN
      GET STACKED DIAGNOSTICS a = SCHEMA_NAME, b = TABLE_NAME, c = CONSTRAINT_NAME, d = PG_EXCEPTION_DETAIL,
        e = MESSAGE_TEXT;
      field := field || concat_ws('|', a, b, c, d, e);
    END;
  END LOOP;
  CREATE TABLE seen AS SELECT unnest(field) AS fields;
END $$;
TABLE seen ORDER BY 1;

-- A cursor sees the transaction as it was when it was opened, and outlives a savepoint.
BEGIN;
UPDATE account SET balance = 10;
DECLARE early CURSOR FOR SELECT * FROM account ORDER BY id;
DECLARE single CURSOR FOR SELECT * FROM account WHERE id = 5;
UPDATE account SET balance = 20;
DECLARE late CURSOR FOR SELECT * FROM account ORDER BY id;
SAVEPOINT s;
FETCH 2 FROM early;
DELETE FROM account WHERE id < 6;
FETCH 2 FROM late;
ROLLBACK TO s;
FETCH ALL FROM early;
FETCH ALL FROM single;
FETCH 3 FROM late;
COMMIT;

-- A STABLE function sees its caller's commands, and a VOLATILE one its own.
CREATE FUNCTION stable_total() RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT sum(balance) FROM account); END';
CREATE FUNCTION pay(int) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
  UPDATE account SET balance = balance + 1 WHERE id = $1;
  RETURN (SELECT sum(balance) FROM account);
END $$;
SELECT i, pay(i), stable_total() FROM generate_series(1, 4) i;
UPDATE account SET balance = stable_total() + id WHERE id < 9;
TABLE account ORDER BY id;

-- Rows that nobody fetched do not get in the way of what follows.
CREATE TABLE big (id int, filler text);
SELECT create_distributed_table('big', 'id');
INSERT INTO big SELECT i, repeat('x', 500) FROM generate_series(1, 30000) i;
BEGIN;
DECLARE spooled CURSOR FOR SELECT id, length(filler || id) FROM big ORDER BY id, filler;
DECLARE dropped CURSOR FOR SELECT * FROM big;
FETCH 1 FROM spooled;
MOVE 1 IN dropped;
UPDATE account SET balance = 5;
MOVE 29997 IN spooled;
FETCH ALL FROM spooled;
SELECT count(*) FROM (SELECT * FROM big LIMIT 10) few;
COMMIT;

-- Deferred checks run before anything commits.
CREATE TABLE card (id int REFERENCES account DEFERRABLE INITIALLY DEFERRED);
SELECT create_distributed_table('card', 'id');
BEGIN;
UPDATE account SET balance = 6;
INSERT INTO card VALUES (99);
COMMIT;
INSERT INTO card VALUES (98);
BEGIN;
INSERT INTO card VALUES (97), (1), (2);
INSERT INTO account VALUES (97, 0);
COMMIT AND CHAIN;
SELECT count(*), sum(balance) FROM account;
ROLLBACK;

-- Access modes and isolation levels hold on the nodes.
CREATE FUNCTION on_node(int, text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN current_setting($2); END';
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SELECT DISTINCT on_node(id, 'transaction_isolation'), on_node(id, 'transaction_read_only') FROM account;
SELECT pay(id) FROM account WHERE id = 1;
ROLLBACK;
BEGIN ISOLATION LEVEL SERIALIZABLE;
UPDATE account SET balance = 8 WHERE id = 3 RETURNING on_node(id, 'transaction_isolation');
SELECT * FROM account WHERE id = 3;
COMMIT;

-- Settings follow every way of changing them.
SET app.tenant = E'a''b\\c\nü';
SELECT DISTINCT on_node(id, 'app.tenant') FROM account;
BEGIN;
SET LOCAL app.tenant = 'local';
SELECT DISTINCT on_node(id, 'app.tenant') FROM account;
SAVEPOINT s;
SELECT set_config('app.tenant', 'configured', false);
UPDATE account SET balance = 9 WHERE id = 1 RETURNING on_node(id, 'app.tenant');
ROLLBACK TO s;
SELECT DISTINCT on_node(id, 'app.tenant') FROM account;
COMMIT;
SELECT DISTINCT on_node(id, 'app.tenant') FROM account;
CREATE FUNCTION in_tokyo() RETURNS text LANGUAGE plpgsql SET timezone = 'Asia/Tokyo' SET work_mem = '77MB'
AS 'BEGIN RETURN (SELECT min(on_node(id, ''timezone'') || on_node(id, ''work_mem'')) FROM account); END';
SELECT in_tokyo();
SELECT DISTINCT on_node(id, 'timezone'), on_node(id, 'work_mem') FROM account;
RESET ALL;
SELECT DISTINCT on_node(id, 'app.tenant') FROM account;

-- There is one now().
CREATE FUNCTION node_now(int) RETURNS timestamptz IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN now(); END';
BEGIN;
SELECT pg_sleep(0.01);
SELECT DISTINCT node_now(id) - now() FROM account;
COMMIT;

-- Triggers on several nodes reach the home node and each other at once, as the user and with the settings
-- that they run with.
CREATE TABLE audit (id int, note text);
CREATE TABLE tally (id int PRIMARY KEY, n int CHECK (n < 1000));
SELECT create_distributed_table('tally', 'id');
INSERT INTO tally SELECT i, 0 FROM generate_series(100, 200) i;
CREATE FUNCTION record() RETURNS trigger LANGUAGE plpgsql SET app.source = 'trigger' AS $$
BEGIN
  INSERT INTO audit VALUES (NEW.id, current_setting('app.source'));
  UPDATE tally SET n = n + NEW.balance WHERE id = NEW.id + 100;
  BEGIN
    PERFORM 1 / (n - n) FROM tally WHERE id = NEW.id + 101;
  EXCEPTION WHEN division_by_zero THEN
    NEW.balance := (SELECT n FROM tally WHERE id = NEW.id + 100) + (SELECT count(*) FROM audit WHERE id = NEW.id);
  END;
  RETURN NEW;
END $$;
CREATE TRIGGER record BEFORE UPDATE ON account FOR EACH ROW EXECUTE FUNCTION record();
UPDATE account SET balance = 10;
UPDATE account SET balance = 10 WHERE id = 4;
BEGIN;
SAVEPOINT s;
UPDATE account SET balance = 5000 WHERE id > 2;
ROLLBACK TO s;
UPDATE account SET balance = 20 WHERE id < 4;
COMMIT;
TABLE account ORDER BY id;
SELECT sum(n), count(*) FILTER (WHERE n > 0) FROM tally;
SELECT note, count(*) FROM audit GROUP BY note;

-- So do deferred ones.
DROP TRIGGER record ON account;
CREATE CONSTRAINT TRIGGER record AFTER UPDATE ON account DEFERRABLE INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION record();
UPDATE account SET balance = 1 WHERE id = 1;
UPDATE account SET balance = 2;
UPDATE account SET balance = 5000 WHERE id = 7;
SELECT sum(n), (SELECT count(*) FROM audit), (SELECT sum(balance) FROM account) FROM tally;

-- An exception block in a trigger keeps or undoes what it wrote on other nodes.
DROP TRIGGER record ON account;
CREATE FUNCTION try_to_record() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  BEGIN
    INSERT INTO audit VALUES (NEW.id, 'tried');
    UPDATE tally SET n = NEW.balance WHERE id = NEW.id + 100;
    UPDATE tally SET n = NEW.balance + 1 WHERE id = NEW.id + 120;
    IF NEW.balance = 13 THEN RAISE 'unlucky'; END IF;
  EXCEPTION WHEN check_violation OR raise_exception THEN
    INSERT INTO audit VALUES (NEW.id, SQLSTATE);
  END;
  RETURN NEW;
END $$;
CREATE TRIGGER record BEFORE UPDATE ON account FOR EACH ROW EXECUTE FUNCTION try_to_record();
UPDATE account SET balance = 12 WHERE id = 1;
UPDATE account SET balance = 13 WHERE id = 2;
UPDATE account SET balance = 999 WHERE id = 3;
BEGIN;
UPDATE account SET balance = 13 WHERE id = 4;
UPDATE account SET balance = 14 WHERE id = 5;
UPDATE account SET balance = 999 WHERE id = 6;
COMMIT;
SELECT * FROM audit WHERE note <> 'trigger' ORDER BY 1, 2;
SELECT * FROM tally WHERE id BETWEEN 101 AND 106 OR id BETWEEN 121 AND 126 ORDER BY 1;

-- Parallel workers on a node run as the user, with the user's settings.
DROP TRIGGER record ON account;
CREATE FUNCTION who(int) RETURNS text IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql
AS 'BEGIN RETURN concat_ws('' '', session_user, current_user, current_setting(''app.tenant'')); END';
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SET app.tenant = 'seven';
SET ROLE pg_read_all_data;
SELECT who(id), count(*) FROM big GROUP BY 1;
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT who(id), count(*) FROM big GROUP BY 1;
COMMIT;
