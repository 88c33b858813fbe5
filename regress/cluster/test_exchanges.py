"""What fragments and exchanges leave behind, what they may use, and what EXPLAIN says of them."""
import json
import re
import threading
import xml.etree.ElementTree as ElementTree

from support import ClusterTestCase, wait_until

SCHEMA = """
CREATE TABLE item (id int PRIMARY KEY, label text);
CREATE TABLE sale (id int PRIMARY KEY, item_id int, label text);
CREATE TABLE wanted (id int, label text);
SELECT create_distributed_table('item', 'id'), create_distributed_table('sale', 'id');
INSERT INTO item SELECT i, md5(i::text) FROM generate_series(1, 60000) i;
INSERT INTO sale SELECT i, 60001 - i, md5(i::text) FROM generate_series(1, 60000) i;
INSERT INTO wanted SELECT i, md5(i::text) FROM generate_series(1, 20000) i;
ANALYZE item, sale, wanted;
ALTER DATABASE postgres SET colocate.enable_repartition_joins = on;
"""
JOIN = "FROM sale JOIN item ON item.id = sale.item_id"
COUNT = f"SELECT count(*) {JOIN} WHERE sale.label <> item.label"
# Its consumers wait for whoever has locked item 1.
BLOCKED = "UPDATE item SET label = sale.label FROM sale WHERE item.id = sale.item_id"
WAITING = "SELECT FROM pg_locks WHERE NOT granted"


def find(tree, key):
    """Every value of `key` in a JSON plan."""
    if isinstance(tree, dict):
        return ([tree[key]] if key in tree else []) + find(list(tree.values()), key)
    return [value for child in tree for value in find(child, key)] if isinstance(tree, list) else []


def peak_memory(pid):
    """In kB."""
    with open(f"/proc/{pid}/status") as status:
        return int(re.search(r"VmHWM:\s+(\d+)", status.read())[1])


class Exchanges(ClusterTestCase):
    workers = 3

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.home.sql(SCHEMA)

    def temporary_files(self):
        return [file for node in self.cluster.nodes for file in node.data.glob("base/pgsql_tmp/*")]

    def start_blocked_exchange(self):
        """Gives the session, and a function that waits for its statement and returns the error."""
        holder, session, errors = self.connect(), self.connect(), []
        holder.execute("BEGIN; SELECT FROM item WHERE id = 1 FOR UPDATE")

        def run():
            try:
                session.execute(BLOCKED)
            except Exception as error:
                errors.append(error)

        def error():
            thread.join()
            holder.close()
            return errors[0]

        thread = threading.Thread(target=run)
        thread.start()
        wait_until(lambda: any(node.rows(WAITING) for node in self.cluster.workers))
        self.assertNotEqual(self.temporary_files(), [])
        return session, error

    def test_files_go_with_their_statement(self):
        session = self.connect()
        session.execute("BEGIN")
        self.assertEqual(session.execute(COUNT).fetchone(), (60000,))
        self.assertEqual(self.temporary_files(), [])
        session.execute(f"DECLARE c CURSOR FOR SELECT * {JOIN}; FETCH 1 FROM c")
        self.assertNotEqual(self.temporary_files(), [])
        session.execute("CLOSE c")
        self.assertEqual(self.temporary_files(), [])

    def test_an_error_leaves_no_file(self):
        session = self.connect()
        session.execute("BEGIN; SAVEPOINT before")
        with self.assertSqlState("22012"):
            session.execute(f"SELECT sum(1 / (item.id + sale.id - 60001)) {JOIN}")
        session.execute("ROLLBACK TO before")
        self.assertEqual(session.execute("SELECT count(*) FROM item").fetchone(), (60000,))
        self.assertEqual(self.temporary_files(), [])

    def test_a_nodes_error_is_not_hidden_by_those_who_miss_its_files(self):
        session = self.connect()
        session.execute("""
            CREATE TABLE target (k int, id int, PRIMARY KEY (k, id));
            CREATE TABLE source (k int, id int);
            SELECT create_distributed_table('target', 'k'), create_distributed_table('source', 'k');
            INSERT INTO source SELECT n % 7, n FROM generate_series(1, 40) n;
            SET colocate.enable_repartition_joins = on;
            SET colocate.force_join_strategy = broadcast""")
        self.addCleanup(session.execute, "DROP TABLE target, source")
        for _ in range(60):
            with self.assertSqlState("23505"):
                session.execute("""MERGE INTO target t USING source s ON t.k = s.id
                                   WHEN NOT MATCHED THEN INSERT VALUES (s.k, 0)""")

    def test_a_cancel_leaves_no_file(self):
        session, error = self.start_blocked_exchange()
        session.cancel()
        self.assertEqual(error().sqlstate, "57014")
        wait_until(lambda: not self.temporary_files())

    def test_a_crash_leaves_no_file(self):
        _, error = self.start_blocked_exchange()
        self.home.crash()
        error()
        self.home.start()
        wait_until(lambda: not self.temporary_files())
        self.assertEqual(self.home.rows(COUNT), [(60000,)])

    def test_files_count_against_temp_file_limit(self):
        session = self.connect()
        session.execute("SET temp_file_limit = '100kB'; SET work_mem = '64MB'")
        with self.assertSqlState("53400", "temp_file_limit"):
            session.execute(COUNT)

    def test_the_size_limit_names_the_input(self):
        session = self.connect()
        session.execute("SET colocate.max_intermediate_result_size = '200kB'")
        with self.assertSqlState("53400", "sale"):
            session.execute(COUNT)
        with self.assertSqlState("53400", "wanted"):
            session.execute("SELECT count(*) FROM item JOIN wanted USING (id) WHERE item.label <> wanted.label")
        session.execute("BEGIN")
        inserted = session.execute("INSERT INTO item SELECT -id, label FROM wanted")
        self.assertEqual(inserted.rowcount, 20000)

    def test_a_nodes_error_is_not_hidden_by_those_who_pull_its_files(self):
        # The last node produces the input and fails, while the client's own node has yet to connect and pull.
        [(key,)] = self.home.rows(
            "SELECT id FROM item WHERE id < 30 ORDER BY colocate.node_for('item', id) DESC LIMIT 1")
        for _ in range(5):
            session = self.connect(self.cluster.workers[0])
            session.execute("SET colocate.force_join_strategy = broadcast")
            with self.assertSqlState("22012"):
                session.execute(f"""UPDATE item a SET label = (1 / (a.id - b.id))::text
                                    FROM item b WHERE a.id < 30 AND b.id = {key}""")

    def test_single_node_only(self):
        session = self.connect()
        session.execute("SET colocate.single_node_only = on")
        for key in range(1, 10):
            session.execute("SELECT * FROM item JOIN sale USING (id) WHERE id = %s", [key])
        for statement in ("SELECT count(*) FROM item", "UPDATE item SET label = '' WHERE label = ''", COUNT,
                          "INSERT INTO item SELECT -i FROM generate_series(1, 50) i"):
            with self.subTest(statement), self.assertSqlState("0A000", "more than one node"):
                session.execute(statement)
        [(here,), (there,)] = self.home.rows("SELECT min(id) FROM item GROUP BY colocate.node_for('item', id) LIMIT 2")
        session.execute("""CREATE FUNCTION label_of(int) RETURNS text LANGUAGE plpgsql
                           AS 'BEGIN RETURN (SELECT label FROM item WHERE id = $1); END'""")
        session.execute(f"SELECT label_of({here}) FROM item WHERE id = {here}")
        for statement in (f"UPDATE sale SET id = {there} WHERE id = {here}",
                          f"SELECT label_of({there}) FROM item WHERE id = {here}"):
            with self.subTest(statement), self.assertSqlState("0A000", "more than one node"):
                session.execute(statement)
        for script in ("COPY item TO STDOUT;", "COPY item (id) FROM STDIN;\n" + "\n".join(map(str, range(-50, 0)))):
            with self.subTest(script), self.assertRaisesRegex(RuntimeError, "more than one node"):
                self.home.sql(f"SET colocate.single_node_only = on;\n{script}")

    def test_a_statement_on_one_node_has_one_snapshot(self):
        session = self.connect()
        session.execute("BEGIN; DECLARE c CURSOR FOR SELECT item_id FROM sale WHERE id = 7")
        self.home.sql("UPDATE sale SET item_id = -item_id WHERE id = 7")
        self.addCleanup(self.home.sql, "UPDATE sale SET item_id = -item_id WHERE id = 7")
        self.assertEqual(session.execute("FETCH c").fetchall(), [(59994,)])

    def node_plan(self, query):
        [(plan,)] = self.home.rows(f"EXPLAIN (ANALYZE, FORMAT JSON) {query}")
        return find(plan, "Node Plans")[0][0]["Plan"]

    def test_a_node_plans_with_its_inputs_statistics(self):
        [hashed] = [node for node in find(self.node_plan(
            "SELECT count(*) FROM sale JOIN (SELECT * FROM wanted WHERE id < 5000) w USING (label)"), "Plans")
            if len(node) == 2]
        self.assertEqual(find(hashed[1], "Custom Plan Provider"), ["Input"])
        self.assertEqual(hashed[0]["Relation Name"], "sale")

    def test_a_correlated_subquery_looks_its_input_up(self):
        plan = self.node_plan("SELECT sum((SELECT max(id) FROM wanted w WHERE w.label = item.label)) FROM item")
        self.assertEqual(find(plan, "Hash Lookup"), [True])
        self.assertLess(max(find(plan, "Rows Removed by Filter")), 20)

    def test_a_rechecked_row_keeps_its_partner_from_the_input(self):
        holder, session = self.connect(), self.connect()
        holder.execute("BEGIN; UPDATE item SET label = label WHERE id = 1")
        session.execute("BEGIN")
        thread = threading.Thread(target=session.execute, args=[f"{BLOCKED} AND sale.id > 59000"])
        thread.start()
        wait_until(lambda: any(node.rows(WAITING) for node in self.cluster.workers))
        holder.execute("COMMIT")
        thread.join()
        self.assertEqual(session.execute("SELECT label = md5('60000') FROM item WHERE id = 1").fetchall(), [(True,)])

    def test_a_worker_runs_its_own_share_in_process(self):
        session = self.connect(self.cluster.workers[0])
        self.assertEqual(session.execute(COUNT).fetchall(), [(60000,)])
        session.execute("BEGIN; DECLARE c CURSOR FOR SELECT id FROM item ORDER BY id")
        self.assertEqual(session.execute("FETCH 3 FROM c").fetchall(), [(1,), (2,), (3,)])
        session.execute("DELETE FROM item WHERE id > 59990; MOVE 59994 IN c")
        self.assertEqual(session.execute("FETCH 2 FROM c").fetchall(), [(59998,), (59999,)])
        session.execute("CLOSE c; SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0")
        total = "SELECT sum(id::numeric) FROM item WHERE label <> ''"
        self.assertEqual(session.execute(total).fetchall(), [(59990 * 59991 // 2,)])
        [(plan,)] = session.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {total}").fetchall()
        self.assertEqual(find(plan, "Node Type").count("Gather"), 3)

    def test_explain_in_every_format(self):
        def explain(options):
            rows = self.connect().execute(f"EXPLAIN ({options}) {COUNT}").fetchall()
            return "\n".join(row[0] if isinstance(row[0], str) else json.dumps(row[0]) for row in rows)

        [[exchange]] = find(json.loads(explain("ANALYZE, FORMAT JSON")), "Exchanges")
        self.assertEqual((exchange["Strategy"], exchange["Rows Moved"]), ("repartition", 60000))
        self.assertIn("sale", exchange["Tables"])
        self.assertGreater(exchange["Bytes Moved"], 60000 * 32)
        self.assertEqual([plan["Node"] for plan in exchange["Node Plans"]], [1, 2, 3])
        self.assertEqual(sum(plan["Plan"]["Actual Rows"] for plan in exchange["Node Plans"]), 60000)

        [[planned]] = find(json.loads(explain("FORMAT JSON")), "Exchanges")
        self.assertNotIn("Rows Moved", planned)
        self.assertGreater(planned["Estimated Bytes"], 0)

        tables = ElementTree.fromstring(explain("ANALYZE, VERBOSE, FORMAT XML")).findall(".//{*}Relation-Name")
        self.assertEqual(sorted(table.text for table in tables), ["item"] * 3 + ["sale"] * 3)
        self.assertRegex(explain("FORMAT YAML"), r'\n( +)- Node: 1\n\1  Plan: \n\1    Node Type: "')
        self.assertRegex(explain("COSTS OFF"),
                         r"\n( +)Exchange: repartition\n(.*\n)+\1  Plan on Node 1:\n\1    Seq Scan")

    def test_explain_analyze_runs_a_write_once(self):
        session = self.connect()
        session.execute("BEGIN")
        session.execute("EXPLAIN ANALYZE UPDATE item SET label = label || '!' WHERE id < 10")
        session.execute("EXPLAIN UPDATE item SET label = label || '!' WHERE id < 10")
        self.assertEqual(session.execute("SELECT DISTINCT length(label) FROM item WHERE id < 10").fetchall(), [(33,)])

    def test_the_coordinator_streams_in_flat_memory(self):
        def peak_after(copies):
            session = self.connect()
            session.execute("SET work_mem = '1MB'")
            export = f"COPY (SELECT id, repeat(label, {copies}) FROM item ORDER BY id) TO STDOUT"
            with session.cursor().copy(export) as rows:
                self.assertEqual(sum(1 for _ in rows), 60000)
            return peak_memory(session.info.backend_pid)

        self.assertLess(peak_after(50) - peak_after(5), 8 * 1024)  # kB, for 85 MB more

    def test_a_hot_key_or_a_mass_of_nulls_spills(self):
        def peak_after(copies, join):
            session = self.connect()
            session.execute("SET work_mem = '1MB'; SET colocate.force_join_strategy = repartition")
            [(count, width, started)] = session.execute(f"""
                SELECT count(*), max(length(hot.filler || item.label)), now()
                FROM (SELECT nullif(id % 2, 0) AS k, repeat(label, {copies}) AS filler FROM sale OFFSET 0) hot
                {join} item ON item.id = hot.k""").fetchall()
            self.assertEqual((count, width), (30000 if join == "JOIN" else 60000, 32 * (copies + 1)))
            served = ("SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' "
                      "AND backend_start > %s AND pid <> pg_backend_pid()")
            return max(peak_memory(pid) for node in self.cluster.workers for pid, in node.rows(served, [started]))

        for join in ("JOIN", "LEFT JOIN"):
            with self.subTest(join):
                self.assertLess(peak_after(50, join) - peak_after(5, join), 12 * 1024)  # for 43 MB more on one node

    def test_our_aggregates_are_not_for_users(self):
        for call in ("colocate.combine('sum(numeric)', 'x'::bytea, NULL::numeric)", "colocate.collect(ROW(1))"):
            with self.subTest(call), self.assertSqlState("0A000", "cannot be called from SQL"):
                self.connect().execute(f"SELECT {call}")
