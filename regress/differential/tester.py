"""Runs rounds. A round is one schema, one choice of settings and client node, and a hundred cases."""
import collections
import random

from support import REPOSITORY, Cluster, PlainServer

from .schema import SHARED_OBJECTS, make_rows, make_table
from .sessions import Difference, Sessions, Unusable
from .shrink import Shrinker, script
from .statements import make_case

STRATEGIES = ["auto", "lookup", "broadcast", "repartition", "coordinator"]
CASES_PER_ROUND = 100
MOST_ROWS = 120


class Tester:
    def __init__(self, cluster: Cluster, plain: PlainServer, shrink_seconds: float = 20, reports_per_kind: int = 3):
        self.cluster, self.plain = cluster, plain
        self.shrink_seconds, self.reports_per_kind = shrink_seconds, reports_per_kind
        self.compared = 0
        self.differences, self.unusable = collections.Counter(), collections.Counter()
        self.reports = []  # the files that hold reproductions
        for servers in (cluster, plain):
            servers.home.sql(SHARED_OBJECTS)

    def run_round(self, seed: int, strategy: str | None = None, node: int | None = None) -> None:
        """The seed picks the strategy and the client's node, unless they are given."""
        Round(self, seed, strategy, node).run()

    def report(self, name: str, text: str) -> None:
        path = REPOSITORY / "results" / f"differential_{name}.sql"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        self.reports.append(path)


class Round:
    def __init__(self, tester: Tester, seed: int, strategy: str | None, node: int | None):
        self.tester, self.seed = tester, seed
        rng = self.rng = random.Random(seed)
        self.tables = [make_table(f"t{n}", rng) for n in range(rng.choice([2, 3, 4, 5]))]
        self.rows = {table.name: make_rows(table, rng) for table in self.tables}
        self.analyze = ["ANALYZE"] * (rng.random() < 0.5)
        own_strategy = rng.choice(["auto", *STRATEGIES])
        own_node = rng.choice([0, rng.randrange(1 + len(tester.cluster.workers))])
        self.node = own_node if node is None else node
        self.settings = ["SET colocate.enable_repartition_joins = on",
                         f"SET colocate.force_join_strategy = {strategy or own_strategy}",
                         f"SET plan_cache_mode = {rng.choice(['force_generic_plan', 'auto'])}"]
        if rng.random() < 0.25:
            self.settings.append(f"SET enable_{rng.choice(['hashjoin', 'nestloop', 'hashagg', 'seqscan'])} = off")
        self.in_transaction = False

    def run(self) -> None:
        cluster, plain = self.tester.cluster, self.tester.plain
        owner = Sessions(plain.home, cluster.home, [])
        self.sessions = Sessions(plain.home, cluster.nodes[self.node], self.settings)
        self.set_up = [sql for table in self.tables for sql in table.set_up(self.rows[table.name])] + self.analyze
        try:
            owner.run_all(self.set_up)
            for number in range(CASES_PER_ROUND):
                self.run_case(f"{self.seed}_{number}")
            self.end_transaction("COMMIT")
        except Difference as difference:
            self.tester.differences[difference.kind] += 1
            self.tester.report(str(self.seed), script(difference, owner.history + self.sessions.history))
        finally:
            self.sessions.close()
            owner.reconnect()
            owner.run_all([f"DROP TABLE IF EXISTS {', '.join(table.name for table in self.tables)}"])
            owner.close()

    def run_case(self, name: str) -> None:
        case = make_case(self.tables, name)
        try:
            self.steer_transaction()
            before = self.sessions.compared
            self.sessions.run_case(case, self.tables)
            self.tester.compared += self.sessions.compared - before
            if self.sessions.transaction_failed:
                self.sessions.run_all(["ROLLBACK TO s", "DEALLOCATE ALL"])
            if case.writes:
                self.note_rows()
        except Unusable as reason:
            self.tester.unusable[str(reason)] += 1
            self.start_afresh()
        except Difference as difference:
            self.tester.differences[difference.kind] += 1
            if self.tester.differences[difference.kind] <= self.tester.reports_per_kind:
                self.reproduce(name, difference)
            self.start_afresh()

    def steer_transaction(self) -> None:
        """Now and then begins or ends a transaction, or sets or returns to a savepoint."""
        roll, isolation = self.rng.random(), self.rng.choice(["", "", " ISOLATION LEVEL REPEATABLE READ"])
        if not self.in_transaction and roll < 0.06:
            self.sessions.run_all([f"BEGIN{isolation}", "SAVEPOINT s"])
            self.in_transaction = True
        elif self.in_transaction and roll < 0.15:
            self.end_transaction("COMMIT" if roll < 0.1 else "ROLLBACK")
        elif self.in_transaction and roll < 0.3:
            self.sessions.run_all(["SAVEPOINT s" if roll < 0.24 else "ROLLBACK TO s"])
            self.note_rows()

    def end_transaction(self, command: str) -> None:
        if self.in_transaction:
            self.in_transaction = False
            self.sessions.run_all([command])
            self.sessions.check_tables(self.tables)
            self.note_rows()

    def note_rows(self) -> None:
        for table in self.tables:
            if len(self.sessions.rows_of(table)) > MOST_ROWS:
                self.sessions.run_all([f"DELETE FROM {table.name} WHERE coalesce(id, 1) % 4 <> 0"])
        self.rows = {table.name: self.sessions.rows_of(table) for table in self.tables}

    def start_afresh(self) -> None:
        """Brings both sides back to the last rows that they agreed on."""
        self.sessions.reconnect()
        self.in_transaction = False
        self.sessions.history.clear()
        self.sessions.reload(self.tables, self.rows)

    def reproduce(self, name: str, difference: Difference) -> None:
        everything = script(difference, self.set_up + self.settings + self.sessions.history)
        shrinker = Shrinker(self.sessions, self.tables, name, difference, self.tester.shrink_seconds)
        where = f"-- The tables are made on the home node, and the statements run on node {self.node}.\n"
        self.tester.report(name, where * (self.node != 0) + (shrinker.reproduce(self.rows, self.analyze) or everything))
