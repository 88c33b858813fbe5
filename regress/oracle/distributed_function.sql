-- A routed call gives what the same call gives on one server.
CREATE TABLE account (id int PRIMARY KEY, balance int CHECK (balance >= 0));
CREATE TABLE entry (id int, number serial, amount int, PRIMARY KEY (id, number));
CREATE TYPE mood AS ENUM ('poor', 'rich');
SELECT create_distributed_table('account', 'id'), create_distributed_table('entry', 'id');
INSERT INTO account SELECT i, 100 FROM generate_series(1, 12) i;

CREATE FUNCTION pay(amount int, payer bigint, payee int DEFAULT 1) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
  UPDATE account SET balance = balance + amount WHERE id = payee;
  UPDATE account SET balance = balance - amount WHERE id = payer;
  INSERT INTO entry (id, amount) VALUES (payer, amount);
  RETURN (SELECT balance FROM account WHERE id = payer);
END $$;
CREATE FUNCTION history(who int, OUT number int, OUT amount int) RETURNS SETOF record LANGUAGE plpgsql STABLE AS $$
BEGIN RETURN QUERY SELECT e.number, e.amount FROM entry e WHERE id = who ORDER BY 1; END $$;
CREATE FUNCTION touch(who int) RETURNS void LANGUAGE sql AS 'UPDATE account SET balance = balance + 1 WHERE id = who';
CREATE PROCEDURE deposit(OUT state mood, who int, INOUT amount int) LANGUAGE plpgsql AS $$
BEGIN
  UPDATE account SET balance = balance + amount WHERE id = who RETURNING balance INTO amount;
  state := CASE WHEN amount > 150 THEN 'rich' ELSE 'poor' END;
END $$;
CREATE PROCEDURE twice(who int) LANGUAGE plpgsql AS $$
BEGIN PERFORM touch(who); COMMIT; PERFORM touch(who); ROLLBACK; END $$;
SELECT create_distributed_function('pay(int, bigint, int)', 'payer', 'account'),
       create_distributed_function('history(int)', '$1'), create_distributed_function('touch(int)', 'who'),
       create_distributed_function('deposit(int, int)', 'who'), create_distributed_function('twice(int)', 'who');

SELECT pay(10, 2, 3);
SELECT pay(payer => 4, amount => 5);
SELECT * FROM pay(1, 5, 6) AS left_over;
SELECT pay(1000, 7, 8);
SELECT pay(1, NULL, 2);
SELECT pay(1, (SELECT max(id) FROM account));
SELECT pay(1, generate_series(2, 5));
SELECT pay(1, 2) WHERE false;
SELECT touch(9);
SELECT * FROM history(2);
SELECT amount FROM history(2) ORDER BY number DESC;
SELECT history(4);
SELECT h FROM history(4) WITH ORDINALITY h;
CREATE SEQUENCE payers START 6;
SELECT pay(2, nextval('payers'));
SELECT currval('payers');
PREPARE paying(int) AS SELECT * FROM pay(1, $1);
EXECUTE paying(10);
CREATE TABLE kept AS SELECT * FROM history(2);
TABLE kept;

CALL deposit(NULL, 2, 100);
CALL deposit(amount => 1, who => 3, state => NULL);
CALL deposit(NULL, 4, -1000);
CALL twice(5);
DO $$
DECLARE state mood; amount int := 7;
BEGIN
  FOR who IN 1..6 LOOP
    CALL deposit(state, who, amount);
    amount := pay(1, who) % 10;
    SELECT * INTO amount FROM pay(amount, who, 12);
    COMMIT;
  END LOOP;
END $$;

BEGIN;
UPDATE account SET balance = 500 WHERE id = 11;
SELECT pay(400, 11, 10);
SAVEPOINT before;
CALL deposit(NULL, 11, 50);
ROLLBACK TO before;
CALL deposit(NULL, 11, 1);
SELECT * FROM history(11);
COMMIT;
BEGIN READ ONLY;
SELECT touch(3);
ROLLBACK;

-- What a routed body sets holds in the session.
CREATE PROCEDURE run(id int, command text) LANGUAGE plpgsql AS 'BEGIN EXECUTE command; END';
SELECT create_distributed_function('run(int, text)', 'id', 'account');
SET app.tenant = 1;
CALL run(2, 'RESET ALL');
SHOW app.tenant;
BEGIN;
CALL run(2, 'SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL REPEATABLE READ, DEFERRABLE');
SELECT current_setting('default_transaction_isolation'), current_setting('default_transaction_deferrable');
CALL run(2, 'SET TRANSACTION READ ONLY');
DELETE FROM entry;
ROLLBACK;

REVOKE EXECUTE ON ROUTINE history, deposit FROM PUBLIC;
SET ROLE pg_monitor;
SELECT * FROM history(2);
CALL deposit(NULL, 2, 1);
RESET ROLE;

SELECT undistribute_table('account');
SELECT pay(1, 2, 3);
SELECT * FROM account ORDER BY id;
SELECT id, count(*), sum(amount) FROM entry GROUP BY id ORDER BY id;
