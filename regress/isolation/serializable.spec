# SERIALIZABLE on the rows of one key: write skew, a phantom and the read-only anomaly.

setup
{
  CREATE TABLE shift (ward int, doctor text, on_call boolean, PRIMARY KEY (ward, doctor));
  SELECT create_distributed_table('shift', 'ward');
  INSERT INTO shift VALUES (1, 'ann', true), (1, 'bob', true);
}

teardown { DROP TABLE shift; }

session ann
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_count { SELECT count(*) FROM shift WHERE ward = 1 AND on_call; }
step a_leave { UPDATE shift SET on_call = false WHERE ward = 1 AND doctor = 'ann'; }
step a_hire { INSERT INTO shift VALUES (1, 'cat', true); }
step a_commit { COMMIT; }

session bob
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_count { SELECT count(*) FROM shift WHERE ward = 1 AND on_call; }
step b_leave { UPDATE shift SET on_call = false WHERE ward = 1 AND doctor = 'bob'; }
step b_hire { INSERT INTO shift VALUES (1, 'dan', true); }
step b_commit { COMMIT; }

session report
step report
{
  BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY;
  SELECT doctor, on_call FROM shift WHERE ward = 1 ORDER BY doctor;
  COMMIT;
}

permutation a_count b_count a_leave b_leave a_commit b_commit report
permutation a_count b_count a_hire a_commit b_hire b_commit report
permutation a_count a_leave a_commit b_count b_leave b_commit report
permutation a_count b_hire b_commit report a_leave a_commit
