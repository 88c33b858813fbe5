# Row locks of every strength, taken by key, across nodes, by a foreign key and on a reference table.

setup
{
  CREATE TABLE currency (code text PRIMARY KEY, rate int);
  CREATE TABLE account (id int PRIMARY KEY, balance int);
  CREATE TABLE entry (account int, amount int);
  SELECT create_reference_table('currency'), create_distributed_table('account', 'id'),
         create_distributed_table('entry', 'account');
  ALTER TABLE entry ADD FOREIGN KEY (account) REFERENCES account;
  INSERT INTO currency VALUES ('EUR', 1);
  INSERT INTO account SELECT i, 100 FROM generate_series(1, 6) i;
}

teardown { DROP TABLE entry, account, currency; }

session holder
setup { BEGIN; }
step share_all { SELECT count(*) FROM (SELECT FROM account FOR SHARE) locked; }
step lock_one { SELECT id FROM account WHERE id = 2 FOR NO KEY UPDATE; }
step refer { INSERT INTO entry VALUES (2, 5); }
step drain { UPDATE account SET balance = 0 WHERE id % 2 = 0; }
step lock_rate { SELECT rate FROM currency FOR UPDATE; }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session other
step share { SELECT id FROM account WHERE id = 2 FOR SHARE NOWAIT; }
step key_share { SELECT id FROM account WHERE id = 2 FOR KEY SHARE NOWAIT; }
step update { UPDATE account SET balance = balance + 1 WHERE id = 2 RETURNING balance; }
step delete { DELETE FROM account WHERE id = 2 RETURNING id; }
step lock_funded { SELECT id FROM account WHERE balance > 0 ORDER BY id FOR UPDATE; }
step skip { SELECT id FROM account ORDER BY id FOR UPDATE SKIP LOCKED; }
step set_rate { UPDATE currency SET rate = 2 RETURNING rate; }

permutation share_all share skip update commit
permutation lock_one key_share share skip rollback share
permutation refer update delete commit
permutation refer delete rollback
permutation drain lock_funded commit
permutation drain lock_funded rollback
permutation lock_rate set_rate commit
