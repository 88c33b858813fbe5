# A write that waits for a row goes on with the row's new version, also when the rows that it is joined to came
# from other nodes. A queue's workers lock only the jobs that they take.
setup
{
  CREATE TABLE stock (item int PRIMARY KEY, shelf int, units int);
  CREATE TABLE delivery (delivery int PRIMARY KEY, item int, units int);
  CREATE TABLE ledger (item int PRIMARY KEY, units int);
  SELECT create_distributed_table('stock', 'item'), create_distributed_table('delivery', 'delivery');
  INSERT INTO stock SELECT i, i, 10 FROM generate_series(1, 9) i;
  INSERT INTO delivery SELECT 100 + i, i, i FROM generate_series(1, 9) i;
  INSERT INTO ledger SELECT i, 0 FROM generate_series(1, 9) i;
}

teardown { DROP TABLE stock, delivery, ledger; }

session first
step begin { BEGIN; }
step take { UPDATE stock SET units = units - 3 WHERE item IN (4, 5); }
step drop { DELETE FROM stock WHERE item IN (2, 4, 5, 7); }
step book { UPDATE ledger SET units = units + 100 WHERE item IN (4, 5); }
step claim { SELECT item FROM stock ORDER BY shelf LIMIT 2 FOR UPDATE SKIP LOCKED; }
step commit { COMMIT; }

session second
setup { SET citus.enable_repartition_joins = on; }
step deliver { UPDATE stock s SET units = s.units + d.units FROM delivery d WHERE d.item = s.item; }
step merge { MERGE INTO stock s USING delivery d ON d.item = s.item WHEN MATCHED THEN UPDATE SET units = s.units + d.units; }
step refill {
  MERGE INTO stock s USING delivery d ON d.item = s.shelf
  WHEN MATCHED THEN UPDATE SET units = s.units + d.units WHEN NOT MATCHED THEN INSERT VALUES (d.item, d.item, d.units);
}
step look_up {
  SET colocate.force_join_strategy = lookup;
  UPDATE stock s SET shelf = (SELECT units FROM delivery WHERE delivery = s.units + 94) WHERE item = 4 RETURNING *;
}
step post { UPDATE ledger l SET units = l.units + d.units FROM delivery d WHERE d.item = l.item; }
step lock_full { SELECT * FROM stock WHERE units = 10 AND item > 3 ORDER BY shelf LIMIT 2 FOR UPDATE; }
step claim_next { SELECT item FROM stock ORDER BY shelf LIMIT 3 FOR UPDATE SKIP LOCKED; }
step show { SELECT item, s.units, l.units FROM stock s JOIN ledger l USING (item) ORDER BY 1; }

permutation begin take deliver commit show
permutation begin take merge commit show
permutation begin drop refill commit show
permutation begin take look_up commit
permutation begin book post commit show
permutation begin take lock_full commit show
permutation begin claim claim_next commit
