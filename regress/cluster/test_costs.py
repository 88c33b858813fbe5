"""Each kind of transaction makes the round trips and log flushes that the manual's table says."""
import re

from support import BIN, REPOSITORY
from support.bank import BankTestCase

SCHEMA = """
CREATE TABLE rate (percent int);
SELECT create_reference_table('rate');
INSERT INTO rate VALUES (1);
CREATE PROCEDURE charge(key int) LANGUAGE plpgsql AS $$ BEGIN
  UPDATE account SET balance = balance - 1 WHERE id = key;
  UPDATE account SET balance = balance - (SELECT percent FROM rate) WHERE id = key; END $$;
SELECT create_distributed_function('charge(int)', 'key', colocate_with => 'account')"""
READ, WRITE = "SELECT balance FROM account WHERE id = {%s}", "UPDATE account SET balance = 1 WHERE id = {%s}"
TRANSACTIONS = {
    "A read of one key": [READ % "a"],
    "A write to one key": [WRITE % "a"],
    "A procedure, sent to its key": ["CALL charge({a})"],
    "Three statements on one node": ["BEGIN", READ % "a", WRITE % "a", WRITE % "a", "COMMIT"],
    "A transfer between two nodes": ["BEGIN", WRITE % "a", WRITE % "b", "COMMIT"],
    "A write to a reference table": ["UPDATE rate SET percent = 1"],
    "A read of all nodes": ["SELECT sum(balance) FROM account"],
    "`REPEATABLE READ` with two reads": ["BEGIN ISOLATION LEVEL REPEATABLE READ", READ % "a", READ % "b", "COMMIT"],
}


class Costs(BankTestCase):
    workers = 3
    settings = {"autovacuum": "off"}

    def measure(self, session, statements: list[str]) -> tuple[int, int]:
        notices, position = [], "SELECT pg_current_wal_insert_lsn()"
        starts = [observer.execute(position).fetchone()[0] for observer in self.observers]
        session.add_notice_handler(note := lambda notice: notices.append(notice.message_primary))
        for statement in statements:
            session.execute(statement.format(a=self.a, b=self.b))
        session.remove_notice_handler(note)
        flushes = 0
        for node, observer, start in zip(self.cluster.nodes, self.observers, starts):
            if (end := observer.execute(position).fetchone()[0]) != start:
                observer.execute("SELECT pg_logical_emit_message(true, '', '')")  # flushes all before it
                records = node.run_as_server(BIN / "pg_waldump", "-p", node.data, "-s", start, "-e", end)
                flushes += len(re.findall(r"desc: (COMMIT|PREPARE)", records))
        return notices.count("round trip to other nodes"), flushes

    def test_counts_are_those_of_the_manual(self):
        self.home.sql(SCHEMA)
        self.observers = [self.connect(node) for node in self.cluster.nodes]
        sessions = [self.connect(node, options="-c client_min_messages=debug2")
                    for node in (self.home, self.cluster.workers[2])]
        table = ""
        for title, statements in TRANSACTIONS.items():
            # The least of a few leaves out connecting, and what background workers did meanwhile.
            (at_home, flushes), (on_worker, _) = (
                map(min, zip(*(self.measure(session, statements) for _ in range(3)))) for session in sessions)
            table += f"| {title} | {at_home} | {on_worker} | {flushes} |\n"
        self.assertTrue(table in (REPOSITORY / "citus_style_docs/scaling.md").read_text(), "\n" + table)
