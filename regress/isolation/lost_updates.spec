# Of two writers of a row, the second waits. It then builds on the first's version under READ COMMITTED, and fails
# under REPEATABLE READ.

setup
{
  CREATE TABLE account (id int PRIMARY KEY, balance int);
  CREATE TABLE counter (hits int);
  SELECT create_distributed_table('account', 'id'), create_reference_table('counter');
  INSERT INTO account SELECT i, 100 FROM generate_series(1, 6) i;
  INSERT INTO counter VALUES (0);
}

teardown { DROP TABLE account, counter; }

session first
setup { BEGIN; }
step double { UPDATE account SET balance = balance * 2; }
step remove { DELETE FROM account WHERE id IN (2, 3); }
step open { INSERT INTO account VALUES (7, 1), (8, 1), (9, 1); }
step hit { UPDATE counter SET hits = hits + 1; }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session second
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM account; }
step add_one { UPDATE account SET balance = balance + 1 WHERE id = 2 RETURNING balance; }
step add_all { UPDATE account SET balance = balance + 1; }
step swap { UPDATE account SET balance = 0 WHERE id = 2 AND balance = 100 RETURNING id; }
step upsert
{
  INSERT INTO account VALUES (7, 10), (8, 10), (9, 10)
  ON CONFLICT (id) DO UPDATE SET balance = account.balance + excluded.balance;
}
step insert { INSERT INTO account VALUES (8, 10); }
step hit_again { UPDATE counter SET hits = hits + 1 RETURNING hits; }
step end { COMMIT; }
step show { SELECT string_agg(id || ':' || balance, ' ' ORDER BY id) AS balances FROM account; }

permutation double add_one commit show
permutation double add_all commit show
permutation double swap commit show
permutation remove add_all commit show
permutation open upsert commit show
permutation open insert commit show
permutation hit hit_again commit
permutation repeatable double add_all commit end show
permutation repeatable double add_all rollback end show
permutation repeatable remove commit add_one end show
permutation repeatable open upsert commit end show
permutation repeatable hit commit hit_again end
