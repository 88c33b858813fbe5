"""Snapshots that span nodes: under load, shared between sessions, dumped, and restored from a backup."""
import os
import shutil
import signal

from support import BIN, wait_until
from support.bank import TOTAL, Background, BankTestCase
from support.cluster import run, scratch


class Isolation(BankTestCase):
    spares = 1

    def test_totals_are_whole_on_every_coordinator(self):
        sessions = [self.connect(node) for node in (self.home, *self.cluster.workers)]
        totals = self.while_transferring(
            lambda: {session.execute("SELECT sum(balance) FROM account").fetchone()[0] for session in sessions}, 300)
        self.assertEqual(set().union(*totals), {TOTAL})

    def test_exchanges_and_copies_from_a_worker_are_whole(self):
        session = self.connect(self.node_a)
        session.execute("""SET colocate.enable_repartition_joins = on; CREATE TABLE sink (id int, balance int);
                           SELECT create_distributed_table('sink', 'id')""")
        self.addCleanup(self.home.sql, "DROP TABLE sink")
        queries = ["SELECT sum(x.balance), sum(y.balance) FROM account x JOIN account y ON x.id = 41 - y.id",
                   """WITH copied AS (INSERT INTO sink SELECT id + 1, balance FROM account RETURNING balance)
                      SELECT sum(balance) FROM copied"""]
        totals = self.while_transferring(lambda: {n for q in queries for n in session.execute(q).fetchone()}, 80)
        self.assertEqual(set().union(*totals), {TOTAL})

    def test_stable_functions_share_the_snapshot_of_their_statement(self):
        self.home.sql("""
            CREATE FUNCTION balance_of(key int) RETURNS int STABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN (SELECT balance FROM account WHERE id = key); END';
            CREATE FUNCTION through(key int) RETURNS int STABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN balance_of(key); END'""")
        queries = [f"SELECT balance_of({self.a}) + through({self.b})",
                   f"SELECT balance + through({self.b}) FROM account WHERE id = {self.a}",
                   f"SELECT sum(balance_of({self.a + self.b} - id)) FROM account WHERE id IN ({self.a}, {self.b})"]
        for node in self.home, self.node_a:
            session = self.connect(node)
            totals = self.while_transferring(lambda: [session.execute(q).fetchone()[0] for q in queries], 60)
            self.assertEqual(set(map(tuple, totals)), {(200, 200, 200)})

    def test_stable_functions_have_one_snapshot_in_triggers_and_assignments(self):
        self.home.sql(f"""
            CREATE FUNCTION part(key int) RETURNS int STABLE LANGUAGE sql
            AS 'SELECT balance FROM account WHERE id = key';
            CREATE FUNCTION pair() RETURNS int STABLE LANGUAGE plpgsql AS $$ DECLARE first int; BEGIN -- a " alone
              SELECT balance INTO first FROM account WHERE id = {self.a};
              RETURN first + (SELECT balance FROM account WHERE id = {self.b}); END $$;
            CREATE FUNCTION assign() RETURNS int LANGUAGE plpgsql AS $$ DECLARE total int; BEGIN
              total := pair();
              RETURN total + (part({self.a}) + part({self.b}) - 200); END $$;
            CREATE FUNCTION volatile_trigger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
              SELECT pair() + assign() - 200 INTO NEW.total; RETURN NEW; END $$;
            CREATE FUNCTION stable_trigger() RETURNS trigger STABLE LANGUAGE plpgsql AS $$ BEGIN
              NEW.total := part({self.a}); NEW.total := NEW.total + part({self.b}); RETURN NEW; END $$;
            CREATE TABLE audit (id int, total int);
            CREATE TABLE stable_audit (id int, total int);
            CREATE TABLE checked_audit (id int, total int DEFAULT pair() CHECK (pair() = 200));
            SELECT create_distributed_table(name, 'id')
            FROM unnest('{{audit,stable_audit,checked_audit}}'::regclass[]) name;
            CREATE TRIGGER audit BEFORE INSERT ON audit FOR EACH ROW EXECUTE FUNCTION volatile_trigger();
            CREATE TRIGGER audit BEFORE INSERT ON stable_audit FOR EACH ROW EXECUTE FUNCTION stable_trigger()""")
        tables = "audit", "stable_audit", "checked_audit"
        self.addCleanup(self.home.sql, f"DROP TABLE {', '.join(tables)}")

        def audit(session):
            for table in tables:
                session.execute(f"INSERT INTO {table} (id) VALUES ({self.a})")
                with session.cursor().copy(f"COPY {table} (id) FROM STDIN") as rows:
                    rows.write(f"{self.a}\n{self.b}\n")
            session.execute(f"INSERT INTO checked_audit VALUES ({self.b}, 200)")
            return session.execute("SELECT assign()").fetchone()[0]

        for node in self.home, self.node_a:
            session = self.connect(node)
            self.assertEqual(set(self.while_transferring(lambda: audit(session), 25)), {200})
        for table in tables:
            self.assertEqual(self.home.rows(f"SELECT DISTINCT total FROM {table}"), [(200,)], table)

    def test_stable_functions_have_one_snapshot_in_domains(self):
        """A transfer commits while the check waits between its two reads."""
        self.home.sql(f"""
            CREATE FUNCTION adds_up(total int) RETURNS boolean STABLE LANGUAGE plpgsql AS $$ DECLARE first int; BEGIN
              SELECT balance INTO first FROM account WHERE id = {self.a};
              PERFORM pg_advisory_xact_lock_shared(1);
              RETURN total = first + (SELECT balance FROM account WHERE id = {self.b}); END $$;
            CREATE DOMAIN pair_total AS int CHECK (adds_up(VALUE));
            CREATE TABLE totals (id int, total pair_total[]);
            SELECT create_distributed_table('totals', 'id')""")
        self.addCleanup(self.home.sql, "DROP TABLE totals; DROP FUNCTION adds_up CASCADE")
        writer, session = self.connect(), self.connect()
        for statement in (f"""SELECT (balance + (SELECT balance FROM account WHERE id = {self.b}))::pair_total
                              FROM account WHERE id = {self.a}""",
                          f"INSERT INTO totals VALUES ({self.a}, ARRAY[200])", "SELECT '{200}'::pair_total[]",
                          "DO 'DECLARE total pair_total := 200; BEGIN END'"):
            writer.execute("SELECT pg_advisory_lock(1)")
            checking = Background(session, statement)
            self.wait_for_lock_waits()
            self.begin_transfer(writer)
            writer.execute("COMMIT; SELECT pg_advisory_unlock(1)")
            checking.result()
        with self.assertSqlState("23514"):
            session.execute("SELECT '{199}'::pair_total[]")

    def test_read_that_a_commit_overtakes_is_made_again(self):
        """The first worker gets the read only after a transfer that the second had not seen when it answered."""
        writer, total = self.connect(), "SELECT sum(balance) FROM account"
        for node in self.home, self.node_b:
            for statement in total, f"BEGIN ISOLATION LEVEL REPEATABLE READ; {total}":
                reader = self.connect(node)
                reader.execute(total)
                late, prompt = (pid for pid, in self.home.rows(
                    "SELECT max(pid) FROM colocate.activity WHERE session_pid = %s AND node_id IN (1, 2) "
                    "GROUP BY node_id ORDER BY node_id", [reader.info.backend_pid]))
                activity = f"SELECT state_change, wait_event FROM pg_stat_activity WHERE pid = {prompt}"
                (idle_since, _), = self.node_b.rows(activity)
                os.kill(late, signal.SIGSTOP)
                try:
                    reading = Background(reader, statement)
                    wait_until(lambda: any(since > idle_since and event for since, event in self.node_b.rows(activity)))
                    self.begin_transfer(writer)
                    writer.execute("COMMIT")
                finally:
                    os.kill(late, signal.SIGCONT)
                result = reading.result()
                result.nextset()
                self.assertEqual(result.fetchone(), (TOTAL,))
                reader.close()

    def test_totals_are_whole_between_bursts_of_commits(self):
        session = self.connect()
        totals = self.while_transferring(
            lambda: session.execute("SELECT sum(balance) FROM account").fetchone()[0], 1000, pause=0.003)
        self.assertEqual(set(totals), {TOTAL})

    def test_reader_that_does_not_expect_commits_is_not_caught_out(self):
        def read():
            with self.node_a.connect() as session:
                query = f"SELECT sum(balance) FROM account WHERE id IN ({self.a}, {self.b})"
                return session.execute(query).fetchone()[0]

        spare = self.cluster.spares[0]
        self.home.sql("DROP TABLE account")
        self.cluster.add(spare)
        self.addCleanup(self.home.sql, f"DROP TABLE account; SELECT citus_remove_node('127.0.0.1', {spare.port})")
        self.setUp()
        self.a = self.accounts_on(self.home.rows("SELECT max(node_id) FROM colocate.nodes")[0][0])[0]
        self.assertEqual(set(self.while_transferring(read, 30)), {200})

    def test_serializable_works_on_one_node_only(self):
        first, second = self.accounts_on(1)[:2]
        sessions = self.connect(), self.connect(self.node_b)
        for session, account in zip(sessions, (first, second)):
            session.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
            session.execute(f"SELECT sum(balance) FROM account WHERE id IN ({first}, {second})")
            session.execute(f"UPDATE account SET balance = -100 WHERE id = {account}")
        sessions[0].execute("COMMIT")
        with self.assertSqlState("40001"):
            sessions[1].execute("COMMIT")

        self.home.sql("CREATE TABLE IF NOT EXISTS at_home (id int)")
        for beyond in (f"SELECT FROM account WHERE id = {self.b}", "SELECT FROM account", "SELECT FROM at_home",
                       "COPY at_home FROM '/dev/null'", "TRUNCATE at_home", "TRUNCATE account",
                       "CREATE TABLE copied AS TABLE at_home"):
            for session in sessions:
                session.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
                session.execute(f"SELECT FROM account WHERE id = {self.a}")
                with self.assertSqlState("0A000", "two nodes"):
                    session.execute(beyond)
                session.execute("ROLLBACK")

    def create_fees(self):
        self.home.sql("""CREATE TABLE fee (id int PRIMARY KEY, amount int); SELECT create_reference_table('fee');
                         INSERT INTO fee VALUES (1, 1), (2, 2)""")
        self.addCleanup(self.home.sql, "DROP TABLE fee")

    def test_serializable_sees_one_state_of_a_reference_table(self):
        self.create_fees()
        for node in self.home, self.node_b:
            with self.connect(node) as session:
                session.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM fee")
                self.home.sql("UPDATE fee SET amount = amount + 1")
                with self.assertSqlState("40001", '"fee" changed'):
                    session.execute(f"SELECT amount FROM account, fee WHERE account.id = {self.a}")

    def test_serializable_finds_a_cycle_through_a_reference_table(self):
        """The report sees the new fee, and not the charge that was made at the old one."""
        self.create_fees()
        steps = ["SELECT amount FROM fee WHERE id = 1", f"SELECT balance FROM account WHERE id = {self.a}"]
        for order in steps, steps[::-1]:
            with self.connect(self.node_b) as charge:
                charge.execute(f"BEGIN ISOLATION LEVEL SERIALIZABLE; {order[0]}; {order[1]}")
                self.home.sql(f"""SET default_transaction_isolation = serializable; UPDATE fee SET amount = amount + 1;
                                  BEGIN READ ONLY; {order[0]}; {order[1]}; COMMIT""")
                with self.assertSqlState("40001", "read/write dependencies"):
                    charge.execute(f"UPDATE account SET balance = balance - 1 WHERE id = {self.a}; COMMIT")

    def test_serializable_writers_of_reference_tables_do_not_overlap(self):
        """Or a reader on a worker could see the second's change without the first's, which comes before it."""
        self.create_fees()
        for node in self.home, self.node_b:
            with self.connect(node) as first:
                first.execute("CREATE TABLE IF NOT EXISTS at_home (id int)")
                first.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM at_home, fee")
                self.home.sql("BEGIN ISOLATION LEVEL SERIALIZABLE; UPDATE fee SET amount = 5 WHERE id = 2; COMMIT")
                with self.assertSqlState("40001", "one after another"):
                    first.execute("INSERT INTO fee VALUES (3, 3)")

    def test_serializable_truncate_and_drop_count_as_writers_of_reference_tables(self):
        self.create_fees()
        self.home.sql("CREATE TABLE IF NOT EXISTS at_home (id int)")
        for node in self.home, self.node_b:
            for statement in "TRUNCATE fee", "TRUNCATE account", "DROP TABLE account":
                with self.connect(node) as first:
                    first.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM at_home")
                    self.home.sql("BEGIN ISOLATION LEVEL SERIALIZABLE; UPDATE fee SET amount = 5; COMMIT")
                    with self.assertSqlState("40001", "one after another"):
                        first.execute(statement)

    def test_maintenance_works_whatever_the_default_level(self):
        for node in self.home, self.node_b:
            for level in "repeatable read", "serializable":
                with self.connect(node) as session:
                    session.execute(f"SET default_transaction_isolation = '{level}'")
                    session.execute("CREATE INDEX CONCURRENTLY ON account (balance)")
                    session.execute("VACUUM ANALYZE account")
        self.assertEqual(self.home.rows("SELECT count(*) FROM pg_stats WHERE tablename = 'account'"), [(2,)])
        for node in self.home, *self.cluster.workers:
            valid = node.rows("SELECT indisvalid FROM pg_index WHERE indrelid = 'account'::regclass")
            self.assertEqual(valid, [(True,)] * 5)

    def test_parallel_plan_for_a_key_that_the_clients_node_owns(self):
        session = self.connect(self.node_a)
        session.execute("""SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET enable_indexscan = off;
                           SET enable_bitmapscan = off; SET min_parallel_table_scan_size = 0""")
        query = f"SELECT sum(balance) FROM account WHERE id = {self.a}"
        self.assertIn("Gather", str(session.execute(f"EXPLAIN {query}").fetchall()))
        self.assertEqual(session.execute(query).fetchone(), (100,))

    def test_exported_snapshot_carries_the_cut(self):
        exporter, importer = self.connect(), self.connect()
        for level in "REPEATABLE READ", "READ COMMITTED":
            exporter.execute(f"BEGIN ISOLATION LEVEL {level}")
            before = self.balances()
            snapshot = exporter.execute("SELECT pg_export_snapshot()").fetchone()[0]
            self.home.sql("UPDATE account SET balance = balance + 1")
            importer.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '{snapshot}'")
            if level == "REPEATABLE READ":
                self.assertEqual(self.balances(importer), before)
            else:
                with self.assertSqlState("0A000", "imported snapshot"):
                    self.balances(importer)
            for session in exporter, importer:
                session.execute("ROLLBACK")

    def test_dumps_are_consistent(self):
        def dump():
            directory = scratch() / "parallel-dump"
            run(BIN / "pg_dump", "-Fd", "-j2", "-f", directory, "-a", "-t", "account", self.home.dsn())
            scripts = [run(BIN / "pg_restore", "-f", "-", directory),
                       run(BIN / "pg_dump", "-a", "-t", "account", self.home.dsn())]
            shutil.rmtree(directory)
            return [sum(int(line.split()[1]) for line in script.splitlines() if line[:1].isdigit())
                    for script in scripts]

        self.assertEqual(self.while_transferring(dump, 3), [[TOTAL, TOTAL]] * 3)

    def test_exception_block_cannot_write_to_a_node_that_is_running_a_function(self):
        self.home.sql(f"""
            CREATE TABLE echo (id int);
            SELECT create_distributed_table('echo', 'id');
            CREATE FUNCTION echo() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
              INSERT INTO echo VALUES ({self.a + self.b} - NEW.id);
              RETURN NEW;
            EXCEPTION WHEN unique_violation THEN RETURN NEW; END $$;
            CREATE TRIGGER echo BEFORE UPDATE ON account FOR EACH ROW EXECUTE FUNCTION echo()""")
        self.addCleanup(self.home.sql, "DROP TABLE echo; DROP FUNCTION echo CASCADE")
        session = self.connect()
        session.execute(f"UPDATE account SET balance = 0 WHERE id IN ({self.a}, {self.b})")
        self.assertEqual(session.execute("SELECT count(*) FROM echo").fetchone(), (2,))
        session.execute(f"""CREATE TRIGGER echo BEFORE INSERT ON echo FOR EACH ROW WHEN (NEW.id = {self.b})
                            EXECUTE FUNCTION echo()""")
        with self.assertSqlState("0A000", "exception block"):
            session.execute(f"UPDATE account SET balance = 1 WHERE id = {self.a}")
        self.assertEqual(self.balances(session), [0, 0])

    def test_prepare_transaction_is_refused_after_writes_elsewhere(self):
        session = self.connect()
        self.begin_transfer(session)
        with self.assertSqlState("0A000"):
            session.execute("PREPARE TRANSACTION 'mine'")
        self.assertEqual(self.balances(session), [100, 100])


class RestorePoint(BankTestCase):
    settings = {"wal_keep_size": "256MB"}

    def test_backups_recover_to_one_state(self):
        backups = {node: node.data.with_name(node.data.name + "-backup") for node in self.cluster.nodes}
        for node, backup in backups.items():
            node.run_as_server(BIN / "pg_basebackup", "-d", node.dsn(), "-D", backup, "-c", "fast", "--no-sync")

        def mark():
            wait_until(lambda: self.balances()[0] < 90)
            self.home.sql("SELECT citus_create_restore_point('it''s here')")
            return self.balances()[0]

        later, = self.while_transferring(mark, 1)
        self.home.sql("DELETE FROM account")
        for node, backup in backups.items():
            node.stop()
            old = node.data.rename(node.data.with_name(node.data.name + "-old"))
            backup.rename(node.data)
            node.configure({"restore_command": f"cp {old}/pg_wal/%f %p", "recovery_target_name": "it's here",
                            "recovery_target_action": "promote"})
            node.run_as_server("touch", node.data / "recovery.signal")
            node.start()
        for node in self.cluster.nodes:
            wait_until(lambda: node.rows("SELECT NOT pg_is_in_recovery()")[0][0])
        self.assertEqual(self.home.rows("SELECT sum(balance) FROM account"), [(TOTAL,)])
        self.assertTrue(later <= self.balances()[0] < 90)
