# A statement, its STABLE functions and a REPEATABLE READ transaction each see a transfer whole or not at all.
# pause() stops a reader half way, while the transfer commits.

setup
{
  CREATE TABLE account (id int PRIMARY KEY, balance int);
  CREATE TABLE audit (id int, total int);
  CREATE TABLE stable_audit (id int, total int);
  CREATE TABLE barrier ();
  SELECT create_distributed_table(name, 'id') FROM unnest(ARRAY['account', 'audit', 'stable_audit']::regclass[]) name;
  INSERT INTO account SELECT i, 100 FROM generate_series(1, 12) i;

  CREATE FUNCTION pause() RETURNS int LANGUAGE plpgsql AS 'BEGIN PERFORM FROM barrier; RETURN 0; END';
  CREATE FUNCTION balance_of(key int) RETURNS int STABLE LANGUAGE sql
  AS 'SELECT balance FROM account WHERE id = key';
  CREATE FUNCTION total() RETURNS int STABLE LANGUAGE plpgsql AS $$
    DECLARE low int := (SELECT sum(balance) FROM account WHERE id <= 6);
    BEGIN PERFORM pause(); RETURN low + (SELECT sum(balance) FROM account WHERE id > 6); END $$;
  CREATE FUNCTION assigned() RETURNS int LANGUAGE plpgsql
  AS 'DECLARE result int; BEGIN result := total(); RETURN result; END';
  CREATE FUNCTION added() RETURNS int LANGUAGE plpgsql
  AS 'BEGIN RETURN balance_of(1) + pause() + balance_of(7); END';
  CREATE FUNCTION fresh() RETURNS int LANGUAGE plpgsql
  AS 'BEGIN PERFORM pause(); RETURN balance_of(1); END';
  CREATE PROCEDURE echo(INOUT value int) LANGUAGE plpgsql AS 'BEGIN END';
  CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.total := total(); RETURN NEW; END';
  CREATE FUNCTION stable_audit() RETURNS trigger STABLE LANGUAGE plpgsql
  AS 'BEGIN PERFORM pause(); NEW.total := balance_of(1) * 1000 + balance_of(7); RETURN NEW; END';
  CREATE TRIGGER audit BEFORE INSERT ON audit FOR EACH ROW EXECUTE FUNCTION audit();
  CREATE TRIGGER audit BEFORE INSERT ON stable_audit FOR EACH ROW EXECUTE FUNCTION stable_audit();
}

teardown
{
  DROP TABLE account, audit, stable_audit, barrier;
  DROP ROUTINE pause, balance_of, total, assigned, added, fresh, echo, audit, stable_audit;
}

session reader
step in_query { SELECT total(); }
step in_subqueries
{
  SELECT (SELECT sum(balance) FROM account WHERE id <= 6) + pause()
       + (SELECT sum(balance) FROM account WHERE id > 6) AS total;
}
step in_assignment { SELECT assigned(); }
step in_two_calls { SELECT added(); }
step in_argument { CALL echo(total()); }
step prepare { PREPARE echo(int) AS SELECT $1 AS total; }
step in_parameter { EXECUTE echo(total()); }
step in_trigger { INSERT INTO audit VALUES (1) RETURNING total; }
step in_stable_trigger { INSERT INTO stable_audit VALUES (1) RETURNING total; }
step in_volatile { SELECT fresh(); }
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT balance FROM account WHERE id = 1; }
step each_key { SELECT balance_of(i) FROM generate_series(5, 8) i; }
step end { COMMIT; }

session writer
step hold { BEGIN; LOCK barrier; }
step move { UPDATE account SET balance = balance + CASE WHEN id <= 6 THEN 10 ELSE -10 END; }
step commit { COMMIT; }

permutation hold in_query move commit
permutation hold in_subqueries move commit
permutation hold in_assignment move commit
permutation hold in_two_calls move commit
permutation hold in_argument move commit
permutation prepare hold in_parameter move commit
permutation hold in_trigger move commit
permutation hold in_stable_trigger move commit

# Each statement of a VOLATILE function has a new snapshot.
permutation hold in_volatile move commit

permutation repeatable move each_key end each_key
