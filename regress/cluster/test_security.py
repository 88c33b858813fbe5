"""Passwords and TLS between nodes, the cluster secret, and what an ordinary user cannot do."""
from psycopg.sql import SQL, Identifier

from support import BIN
from support.bank import TOTAL, Background, BankTestCase
from support.cluster import run

ODD_NAME = 'o\'d"d\\ \n名'


class OrdinaryUser(BankTestCase):
    def setUp(self):
        super().setUp()
        self.home.sql("""CREATE ROLE mallory LOGIN IN ROLE pg_read_all_data, pg_write_all_data;
                         CREATE SCHEMA AUTHORIZATION mallory""")
        self.addCleanup(self.home.sql, "DROP OWNED BY mallory CASCADE; DROP ROLE mallory")
        self.sessions = [self.connect(node, user="mallory") for node in (self.home, self.node_b)]
        self.sessions[0].execute("""
            CREATE TABLE mine (id int, code text, result text);
            SELECT create_distributed_table('mine', 'id');
            CREATE FUNCTION run_code() RETURNS trigger LANGUAGE plpgsql AS $$
              BEGIN
                IF NEW.code LIKE 'SELECT%' THEN EXECUTE NEW.code INTO NEW.result; ELSE EXECUTE NEW.code; END IF;
                RETURN NEW;
              END $$;
            CREATE TRIGGER run_code BEFORE INSERT ON mine FOR EACH ROW EXECUTE FUNCTION run_code()""")

    def on_node(self, session, code: str) -> str:
        """Runs `code` in a trigger, in the backend that serves the session on the first worker."""
        return session.execute("INSERT INTO mine VALUES (%s, %s) RETURNING result", [self.a, code]).fetchone()[0]

    def test_cannot_connect_as_a_node(self):
        for session in self.sessions:
            self.assertEqual(session.pgconn.exec_(b"SHOW colocate.serve").error_field(ord("C")), b"42501")
            with self.assertSqlState("42704"):
                self.on_node(session, "SHOW colocate.serve")

    def test_cannot_become_another_user(self):
        for session in self.sessions:
            who = "SELECT concat_ws(' ', session_user, current_user, current_setting('is_superuser'))"
            self.assertEqual(self.on_node(session, who), "mallory mallory off")
            for attempt in ("SET ROLE postgres", "SET SESSION AUTHORIZATION postgres", "SET log_statement = 'none'",
                            "SELECT set_config('session_authorization', 'postgres', false)",
                            "SELECT set_config('role', 'postgres', true)", "SELECT pg_read_file('postgresql.conf')"):
                with self.subTest(attempt), self.assertSqlState("42501"):
                    self.on_node(session, attempt)
            with self.assertSqlState("42501"):
                self.on_node(self.connect(user="mallory"), "DO 'BEGIN RESET ALL; SET ROLE postgres; END'")
            self.assertEqual(self.on_node(session, who), "mallory mallory off")

    def test_deferred_trigger_runs_as_the_user(self):
        session = self.sessions[0]
        session.execute("""
            DROP TRIGGER run_code ON mine;
            CREATE CONSTRAINT TRIGGER run_code AFTER INSERT ON mine DEFERRABLE INITIALLY DEFERRED
              FOR EACH ROW EXECUTE FUNCTION run_code()""")
        for keys in [self.a], [self.a, self.b]:
            with self.assertSqlState("42501"), session.transaction():
                session.execute("INSERT INTO mine SELECT unnest(%s), 'SELECT pg_ls_dir(''.'')'", [keys])

    def test_definer_rights_end_with_the_function(self):
        self.home.sql("""CREATE FUNCTION mallory.as_owner() RETURNS void SECURITY DEFINER LANGUAGE plpgsql
                         AS 'BEGIN UPDATE public.account SET balance = balance; END'""")
        session = self.sessions[0]
        session.execute("""
            DROP TRIGGER run_code ON mine;
            CREATE CONSTRAINT TRIGGER run_code AFTER INSERT ON mine DEFERRABLE INITIALLY DEFERRED
              FOR EACH ROW EXECUTE FUNCTION run_code()""")
        with self.assertSqlState("42501"), session.transaction():
            self.on_node(session, "SELECT pg_ls_dir('.')")
            session.execute("SELECT as_owner()")

    def test_cannot_read_the_secret_or_edit_metadata(self):
        for session in self.sessions:
            self.assertEqual(session.execute("TABLE colocate.cluster_secret").fetchall(), [])
            self.assertEqual(self.on_node(session, "SELECT count(*) FROM colocate.cluster_secret"), "0")
            for attempt in ("INSERT INTO colocate.decisions VALUES (1)", "DELETE FROM colocate.catalog_shard",
                            "INSERT INTO colocate.cluster_secret VALUES ('mallory', 'known')",
                            "CALL colocate.rotate_secret()", "SELECT citus_create_restore_point('x')",
                            "SHOW colocate.node_conninfo",
                            "SELECT citus_add_node('127.0.0.1', current_setting('port')::int)"):
                with self.subTest(attempt):
                    with self.assertSqlState("42501"):
                        session.execute(attempt)
                    with self.assertSqlState("42501"):
                        self.on_node(session, attempt)
            with self.assertSqlState("22023"):
                session.execute("SELECT colocate.from_each_node(NULL::colocate.cluster_secret)")

    def test_cannot_put_a_row_on_the_wrong_node(self):
        self.sessions[0].execute(f"""CREATE OR REPLACE FUNCTION run_code() RETURNS trigger LANGUAGE plpgsql
                                     AS 'BEGIN NEW.id := {self.b}; RETURN NEW; END'""")
        for session in self.sessions:
            session.execute("INSERT INTO mine VALUES (%s)", [self.a])
        self.assertEqual(self.home.rows("SELECT count(*) FROM mallory.mine WHERE id = %s", [self.b]), [(2,)])

    def test_cannot_read_the_exchange_of_another(self):
        owner, holder = self.connect(), self.connect()
        self.sessions[0].execute("""CREATE FUNCTION peek() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql
                                    AS 'BEGIN PERFORM FROM input1; RETURN NEW; END'""")
        owner.execute("""SET colocate.enable_repartition_joins = on; SET colocate.force_join_strategy = repartition;
                         CREATE TABLE salary (id int, account int); SELECT create_distributed_table('salary', 'id');
                         INSERT INTO salary SELECT i, 41 - i FROM generate_series(1, 30000) i""")
        self.addCleanup(self.home.sql, "DROP TABLE salary")
        pay = "UPDATE account SET balance = salary.id FROM salary WHERE account.id = salary.account"
        self.begin_transfer(holder)
        paying = Background(owner, pay)
        self.wait_for_lock_waits()
        file = next(self.node_a.data.glob("base/pgsql_tmp/*"))
        for attempt, sqlstate in [("SELECT pg_ls_tmpdir()", "42501"), (f"COPY mine FROM '{file}'", "42501"),
                                  (f"SELECT pg_read_binary_file('{file}')", "42501"), ("SELECT FROM input1", "42P01")]:
            for session in *self.sessions, self.connect(self.node_a, user="mallory"):
                with self.subTest(attempt), self.assertSqlState(sqlstate):
                    session.execute(attempt)
                with self.subTest(attempt), self.assertSqlState(sqlstate):
                    self.on_node(session, attempt)
        holder.execute("ROLLBACK")
        self.assertEqual(paying.result().rowcount, 40)

        # Nor does a function that runs inside the statement see its inputs.
        self.assertIn("input1", str(owner.execute(f"EXPLAIN {pay}").fetchall()))
        owner.execute("CREATE TRIGGER peek BEFORE UPDATE ON account FOR EACH ROW EXECUTE FUNCTION mallory.peek()")
        with self.assertSqlState("42P01", "input1"):
            owner.execute(pay)

    def test_sees_no_query_of_others(self):
        holder = self.connect()
        self.begin_transfer(holder)
        queries = self.sessions[0].execute("SELECT DISTINCT query FROM colocate.activity WHERE session_pid = %s",
                                           [holder.info.backend_pid]).fetchall()
        self.assertEqual(queries, [("<insufficient privilege>",)])
        holder.execute("ROLLBACK")

    def test_odd_names_stay_data(self):
        session, name = self.connect(), Identifier(ODD_NAME)
        session.execute(SQL("CREATE ROLE {0}; GRANT ALL ON account TO {0}; SET ROLE {0}").format(name))
        self.addCleanup(session.execute, SQL("RESET ROLE; DROP OWNED BY {0}; DROP ROLE {0}").format(name))
        self.assertEqual(session.execute("UPDATE account SET balance = 0").rowcount, 40)
        database = ODD_NAME.replace("\n", "")
        self.cluster.create_database(database)
        self.assertEqual(self.home.sql("SELECT bool_and(reachable) FROM colocate.health", database), "t")


class BetweenNodes(BankTestCase):
    spares = 1
    settings = {"log_statement": "all", "log_min_messages": "debug1"}

    def secrets(self) -> list[tuple]:
        return [node.rows("SELECT secret, previous FROM colocate.cluster_secret")[0]
                for node in (self.home, *self.cluster.workers)]

    def test_secret_rotates_and_shows_nowhere(self):
        session = self.connect()
        self.balances(session)
        (old, _), *_ = self.secrets()
        self.home.sql("CALL colocate.rotate_secret()")
        (new, previous), = set(self.secrets())
        self.assertNotEqual(new, old)
        self.assertIsNone(previous)
        self.assertEqual([self.balances(session), self.balances()], [[100, 100]] * 2)
        texts = [node.log.read_text() for node in self.cluster.nodes] + [run(BIN / "pg_dump", self.home.dsn())]
        self.assertFalse([secret for secret in (old, new) for text in texts if secret in text])

    def test_server_of_another_cluster_is_refused(self):
        secret = self.secrets()[1][0]
        admin = self.connect(self.node_a)
        admin.execute("UPDATE colocate.cluster_secret SET secret = 'another'")
        with self.assertSqlState("28000", "another cluster"):
            self.balances()
        with admin.cursor().copy("COPY colocate.cluster_secret FROM STDIN") as rows:
            rows.write_row(["postgres", secret, None])
        admin.execute("DELETE FROM colocate.cluster_secret WHERE secret = 'another'")

    def test_incompatible_server_is_refused(self):
        spare = self.cluster.spares[0]
        self.home.sql("CREATE DATABASE mixed")
        spare.sql("CREATE DATABASE mixed TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")
        self.home.sql("CREATE EXTENSION colocate", "mixed")
        with self.assertSqlState("55000", "LATIN1"):
            self.cluster.add(spare, "mixed")


class PasswordsAndTls(BankTestCase):
    def test_nodes_use_scram_and_verify_each_other(self):
        def certificate(name: str):
            path = self.cluster.directory / name
            self.home.run_as_server("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
                                    "ec_paramgen_curve:prime256v1", "-subj", "/CN=127.0.0.1",
                                    "-keyout", f"{path}.key", "-out", f"{path}.crt")
            return path

        def trust(authority):
            for node in self.cluster.nodes:
                node.configure({"colocate.node_conninfo": f"sslmode=verify-full sslrootcert={authority}.crt "
                                                          f"passfile={passwords}"})
                node.restart()

        ours, passwords = certificate("ours"), self.cluster.directory / "passwords"
        self.home.run_as_server("install", "-m", "600", "/dev/null", passwords)
        passwords.write_text("127.0.0.1:*:*:postgres:between nodes\n")
        self.home.sql("""ALTER ROLE postgres PASSWORD 'between nodes'; CREATE ROLE app LOGIN PASSWORD 'of the app';
                         GRANT ALL ON account TO app""")
        for node in self.cluster.nodes:
            node.configure({"ssl": "on", "ssl_cert_file": f"{ours}.crt", "ssl_key_file": f"{ours}.key"})
            (node.data / "pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 scram-sha-256\n")

        trust(ours)
        session = self.connect(user="app", password="of the app")
        session.execute("INSERT INTO account SELECT i, 0 FROM generate_series(100, 50000) i")
        self.assertEqual(sum(balance for balance, in session.execute("SELECT balance FROM account")), TOTAL)
        session.execute("SET statement_timeout = '50ms'")
        with self.assertSqlState("57014"):
            session.execute("SELECT count(*) FROM account a JOIN account b USING (id), generate_series(1, a.id)")

        trust(certificate("theirs"))
        with self.assertSqlState("08001", "certificate"):
            self.balances(self.connect(user="app", password="of the app"))
