"""A bank under random kills, pauses and relocations, whose history is then checked for lost, partial and torn writes.

    make chaos ARGS="--faults 200 --seed 7"
"""
import argparse
import collections
import contextlib
import itertools
import os
import random
import signal
import sys
import threading
import time

import psycopg

from .bank import ACCOUNTS, OPENING_BALANCE, SCHEMA, TOTAL, answers
from .cluster import Cluster, exit_on_sigterm
from .testcase import wait_until

LEDGER = """
CREATE TABLE entry (account int, transfer bigint, amount int, PRIMARY KEY (account, transfer));
SELECT create_distributed_table('entry', 'account')"""
SETTINGS = {"colocate.node_timeout": "2s", "deadlock_timeout": "200ms"}
RECOVERY_LIMIT = 5


class Chaos:
    def __init__(self, cluster: Cluster, seed: int):
        self.cluster, self.seed = cluster, seed
        self.problems, self.counts = [], collections.Counter()
        self.slowest_recovery = 0.0
        self._committed, self._rolled_back = set(), set()
        self._accounts = {}
        self._numbers, self._stop = itertools.count(1), threading.Event()
        cluster.home.sql(SCHEMA + ";" + LEDGER)

    def run(self, faults: int) -> list[str]:
        jobs = [self._transfer] * 3 + [self._sum, self._sum_in_steps, self._follow, self._relocate]
        clients = [threading.Thread(target=self._client, args=(job, n), daemon=True) for n, job in enumerate(jobs)]
        for client in clients:
            client.start()
        dice = random.Random(self.seed)
        try:
            for _ in range(faults):
                goal = len(self._committed) + 10
                wait_until(lambda: len(self._committed) >= goal)
                self._fault(dice)
            # However slow the machine, every kind of work takes part.
            wait_until(lambda: all(self.counts[job.__name__.strip("_")] for job in jobs)
                       and self.cluster.home.rows("SELECT FROM colocate.jobs WHERE rows_copied > 0"))
        finally:
            self._stop.set()
            for client in clients:
                client.join(60)
        self._check_history()
        return self.problems

    def _client(self, job, number: int):
        dice = random.Random(f"{self.seed} {number}")
        while not self._stop.is_set():
            try:
                with dice.choice(self.cluster.nodes).connect(connect_timeout=5) as session:
                    for _ in range(100):
                        if not self._stop.is_set():
                            job(session, dice)
                            self.counts[job.__name__.strip("_")] += 1
            except psycopg.Error as error:
                if isinstance(error, psycopg.InternalError) or (error.sqlstate or "08")[:2] not in ("08", "40", "57"):
                    self.problems.append(f"unexpected error {error.sqlstate}: {error}")
                self._stop.wait(0.05)

    def _transfer(self, session, dice):
        number, amount, accounts = next(self._numbers), dice.randint(1, 9), dice.sample(range(1, ACCOUNTS + 1), 2)
        self._accounts[number], committing = accounts, False
        try:
            session.execute("BEGIN")
            for account, change in zip(accounts, (-amount, amount)):
                session.execute("UPDATE account SET balance = balance + %s WHERE id = %s", [change, account])
                session.execute("INSERT INTO entry VALUES (%s, %s, %s)", [account, number, change])
            committing = True
            session.execute("COMMIT")
        except psycopg.Error as error:
            if not committing or not (session.closed or error.sqlstate == "08007"):
                self._rolled_back.add(number)
            raise
        self._committed.add(number)

    def _sum(self, session, _):
        if (total := session.execute("SELECT sum(balance) FROM account").fetchone()[0]) != TOTAL:
            self.problems.append(f"a statement saw the total {total}")

    def _sum_in_steps(self, session, _):
        session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        query = "SELECT sum(balance) FROM account WHERE id %% 2 = %s"
        total = sum(session.execute(query, [half]).fetchone()[0] for half in (0, 1))
        session.execute("COMMIT")
        if total != TOTAL:
            self.problems.append(f"a REPEATABLE READ transaction saw the total {total}")

    def _follow(self, session, dice):
        """What the session has seen of a transfer in one account, it must see in the other."""
        query = "SELECT transfer FROM entry WHERE account = %s ORDER BY transfer DESC LIMIT 1"
        account = dice.randint(1, ACCOUNTS)
        for number, in session.execute(query, [account]).fetchall():
            other, = set(self._accounts[number]) - {account}
            query = "SELECT FROM entry WHERE account = %s AND transfer = %s"
            if not session.execute(query, [other, number]).fetchall():
                self.problems.append(f"transfer {number} was seen in account {account} and then not in {other}")

    def _relocate(self, session, dice):
        """Starts a job unless one is running. The tables share a group, so that they switch together."""
        self._stop.wait(0.3)
        if session.execute("SELECT FROM colocate.jobs WHERE state = 'running'").fetchall():
            return
        account, node = dice.randint(1, ACCOUNTS), dice.randrange(len(self.cluster.nodes))
        command = dice.choice([
            f"colocate.move_shard(get_shard_id_for_distribution_column('account', {account}), {node})",
            f"alter_distributed_table('account', shard_count => {dice.randint(3, 9)}, cascade_to_colocated => true)",
            "colocate.rebalance(strategy => 'by_shard_count')"])
        session.execute("SELECT colocate.start_job(%s)", [f"SELECT {command}"])

    def _check_jobs(self):
        home = self.cluster.home
        wait_until(lambda: not home.rows("SELECT FROM colocate.jobs WHERE state = 'running'"))
        self.counts["jobs"] = len(home.rows("SELECT FROM colocate.jobs WHERE rows_copied > 0"))
        # A job gives up only if a node is down before it has begun.
        self.problems += home.rows("SELECT description, state, error FROM colocate.catalog_job "
                                   "WHERE state <> 'finished' AND attempts > 0")
        self.problems += home.rows("SELECT * FROM colocate.verify()")

    def _fault(self, dice):
        node, kind = dice.choice(self.cluster.nodes), dice.choice(["crash", "kill", "terminate", "pause"])
        duration, pick = dice.uniform(0, 1), dice.random()
        self.counts[kind] += 1
        if kind == "crash":
            node.crash()
            time.sleep(duration / 2)
            node.start()
        elif kind == "pause":
            with node.frozen():
                time.sleep(3 * duration ** 2)
        else:
            backends = node.rows("""SELECT pid FROM pg_stat_activity
                                    WHERE backend_type IN ('client backend', 'colocate job')
                                      AND pid <> pg_backend_pid() ORDER BY pid""")
            for pid, in backends[int(pick * len(backends)):][:1]:
                if pid in node.processes():
                    with contextlib.suppress(ProcessLookupError):  # a job's connections come and go
                        os.kill(pid, signal.SIGKILL if kind == "kill" else signal.SIGTERM)
                    if kind == "kill":  # until the server has noticed, it still answers
                        wait_until(lambda: pid not in node.processes())
        wait_until(lambda: answers(node))
        self._await_recovery()

    def _await_recovery(self):
        back, started = self.cluster.home.rows("SELECT now()")[0][0], time.monotonic()
        query = "SELECT FROM pg_prepared_xacts WHERE prepared < %s"
        wait_until(lambda: not any(node.rows(query, [back]) for node in self.cluster.nodes))
        self.slowest_recovery = max(self.slowest_recovery, time.monotonic() - started)

    def _check_history(self):
        self._check_jobs()
        self._await_recovery()
        home = self.cluster.home
        found = {number: (entries, net) for number, entries, net in
                 home.rows("SELECT transfer, count(*), sum(amount) FROM entry GROUP BY transfer")}
        wrong = home.rows(f"""SELECT id FROM account LEFT JOIN entry ON account = id GROUP BY id
                              HAVING balance <> {OPENING_BALANCE} + coalesce(sum(amount), 0)""")
        for what, numbers in {"lost transfers": self._committed - found.keys(),
                              "transfers that stayed after an error": self._rolled_back & found.keys(),
                              "partial transfers": [number for number, rows in found.items() if rows != (2, 0)],
                              "accounts that differ from their entries": wrong}.items():
            if numbers:
                self.problems.append(f"{what}: {sorted(numbers)[:20]}")
        self.problems += self.cluster.crashes()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    exit_on_sigterm()
    with Cluster(settings=SETTINGS) as cluster:
        chaos = Chaos(cluster, options.seed)
        try:
            problems = chaos.run(options.faults)
        finally:
            cluster.save_logs("chaos")
    if chaos.slowest_recovery > RECOVERY_LIMIT:
        problems.append(f"leftovers outlasted {RECOVERY_LIMIT} s")
    print(dict(chaos.counts), f"slowest recovery {chaos.slowest_recovery:.1f} s")
    print(*problems or ["no problems"], sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
