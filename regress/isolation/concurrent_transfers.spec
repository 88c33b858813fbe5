# What readers and writers see of a transaction that writes on every node.

setup
{
  CREATE TABLE account (id int PRIMARY KEY, balance int);
  SELECT create_distributed_table('account', 'id');
  INSERT INTO account SELECT i, 100 FROM generate_series(1, 12) i;
}

teardown { DROP TABLE account; }

session writer
step w_begin { BEGIN; }
step w_move { UPDATE account SET balance = balance + CASE WHEN id <= 6 THEN 10 ELSE -10 END; }
step w_lock { SELECT id FROM account WHERE id < 4 ORDER BY id FOR UPDATE; }
step w_savepoint { SAVEPOINT s; }
step w_undo { ROLLBACK TO s; }
step w_commit { COMMIT; }

session other
step o_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS started; }
step o_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT balance FROM account WHERE id = 1; }
step o_read { SELECT sum(balance), sum(balance) FILTER (WHERE id <= 6) AS low FROM account; }
step o_one { SELECT balance FROM account WHERE id = 7; }
step o_add { UPDATE account SET balance = balance + 1 WHERE id = 1 RETURNING balance; }
step o_nowait { SELECT id FROM account WHERE id = 2 FOR UPDATE NOWAIT; }
step o_skip { SELECT id FROM account WHERE id < 6 ORDER BY id FOR UPDATE SKIP LOCKED; }
step o_declare { BEGIN; DECLARE c CURSOR FOR SELECT sum(balance) FILTER (WHERE id <= 6) AS low FROM account; }
step o_fetch { FETCH c; }
step o_end { COMMIT; }

# Nothing shows before the commit, and all of it after.
permutation w_begin w_move o_read o_one w_commit o_read o_one

# A snapshot is taken at the first statement, or when a cursor is opened, on every node.
permutation o_repeatable w_move o_one o_read o_end o_read
permutation o_declare w_move o_read o_fetch o_end

# No update is lost.
permutation w_begin w_move o_add w_commit
permutation o_repeatable w_begin w_move o_add w_commit o_end
permutation o_serializable w_move o_add o_end

# Row locks hold until the commit, or the rollback of their savepoint.
permutation w_begin w_lock o_nowait o_skip w_commit o_nowait
permutation w_begin w_savepoint w_move w_undo o_nowait o_add w_commit
