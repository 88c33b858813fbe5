#!/usr/bin/python3
"""What the guarantees cost: consistent reads while transfers commit, keys that the node owns, and deadlocks."""
import argparse
import concurrent.futures
import functools
import re
import statistics
import time
from pathlib import Path

import psycopg

from support.bank import Background
from support.cluster import BIN, Cluster, Node, PlainServer, exit_on_sigterm, run

SCHEMA = """
CREATE TABLE account (branch int, id int, balance bigint, PRIMARY KEY (id, branch));
SELECT create_distributed_table('account', 'branch');
INSERT INTO account SELECT b, i, 0 FROM generate_series(1, 20) b, generate_series(1, 5000) i;
VACUUM ANALYZE account"""
ACCOUNT = "\\set id random(1, 5000)\n"
ADD = "UPDATE account SET balance = balance + {amount} WHERE branch = {branch} AND id = {id};"
SUM = ACCOUNT + "SELECT sum(balance) FROM account WHERE id = :id;"


def pgbench(node: Node, script: str, seconds: float, *options: str) -> float:
    output = run(BIN / "pgbench", "--no-vacuum", "--file=-", "--protocol=prepared", "--client=2", f"--time={seconds}",
                 *options, node.dsn(), input=script + "\n")
    return float(re.search(r"^tps = ([\d.]+)", output, re.MULTILINE)[1])


def in_turns(rounds: int, *measures) -> list:
    """Each measure's median, after taking turns at them."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [sorted(figures)[rounds // 2] for figures in zip(*samples)]


def branch_on(cluster: Cluster, node_id: int) -> int:
    query = "SELECT min(b) FROM generate_series(1, 20) b WHERE colocate.node_for('account', b) = %s"
    return cluster.home.rows(query, [node_id])[0][0]


def heading(*columns: str) -> None:
    print("\n| " + " | ".join(columns) + " |\n|---" + "|--:" * (len(columns) - 1) + "|")


def reads(cluster: Cluster, options) -> None:
    """The same transfers run on a second cluster for comparison, so that they take the same share of the cores."""
    transfer = ACCOUNT + "\n".join(["BEGIN;", ADD.format(amount=-5, branch=branch_on(cluster, 1), id=":id"),
                                    ADD.format(amount=5, branch=branch_on(cluster, 2), id=":id"), "COMMIT;"])

    def mixed(reader: Node, written: Cluster, pace: list[str]) -> tuple[float, float]:
        with concurrent.futures.ThreadPoolExecutor() as pool:
            transfers = pool.submit(pgbench, written.home, transfer, options.seconds, *pace)
            return pgbench(reader, SUM, options.seconds), transfers.result()

    def work(reader: Node, written: Cluster, pace: list[str]) -> float:
        """The processor time of a read, on all nodes, which other load on the machine changes least."""
        with concurrent.futures.ThreadPoolExecutor() as pool, reader.connect(prepare_threshold=0) as session:
            def read():
                session.execute("SELECT sum(balance) FROM account WHERE id = %s", [1])

            def nanoseconds() -> int:
                return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid, in backends)

            for _ in range(10):
                read()
            backends = reader.rows("SELECT pid FROM colocate.activity WHERE session_pid = %s",
                                   [session.info.backend_pid])
            before, count = nanoseconds(), 0
            transfers = pool.submit(pgbench, written.home, transfer, options.seconds, *pace)
            while not transfers.done():
                read()
                count += 1
            return (nanoseconds() - before) / count

    heading("Readers on", "Transfers elsewhere", "Reads", "Transfers here", "Reads", "Fewer reads",
            "More processor time a read")
    with Cluster(settings=options.settings) as other:
        other.home.sql(SCHEMA)
        for place, reader in ("The home node", cluster.home), ("A worker", cluster.workers[2]):
            for pace in ["--rate=200"], ["--rate=1000"], []:
                apart, together, work_apart, work_together = in_turns(options.rounds, *(
                    functools.partial(measure, reader, written, pace)
                    for measure in (mixed, work) for written in (other, cluster)))
                print(f"| {place} | {apart[1]:,.0f} | {apart[0]:,.0f} | {together[1]:,.0f} | {together[0]:,.0f} "
                      f"| {1 - together[0] / apart[0]:.0%} | {work_together / work_apart - 1:.0%} |", flush=True)


def own_keys(cluster: Cluster, options) -> None:
    keys = f"{ACCOUNT}\\set branch {branch_on(cluster, 1)}\n"
    read = "SELECT * FROM account WHERE branch = :branch AND id = :id;"
    heading("A second", "One server", "The key's owner", "Cost")
    with PlainServer(options.settings) as plain:
        plain.home.sql(SCHEMA)
        for title, statement in ("Point read", read), ("Update", ADD.format(amount=1, branch=":branch", id=":id")):
            for protocol in "prepared", "simple":
                def on(node: Node):
                    return lambda: pgbench(node, keys + statement, options.seconds, f"--protocol={protocol}")

                one, owner = in_turns(options.rounds, on(plain.home), on(cluster.workers[0]))
                print(f"| {title}, {protocol} | {one:,.0f} | {owner:,.0f} | {1 - owner / one:.0%} |", flush=True)


def deadlocks(cluster: Cluster, options) -> None:
    updates = [ADD.format(amount=0, branch=branch_on(cluster, node), id=1) for node in (1, 2)]

    def milliseconds_to_break(timeout: int, head_start: float) -> float:
        with cluster.home.connect() as older, cluster.workers[2].connect() as newer:
            for session, update in zip((older, newer), updates):
                session.execute(f"SET deadlock_timeout = {timeout}; BEGIN; {update}")
            waiting = Background(older, updates[1])
            time.sleep(head_start)
            start = time.perf_counter()
            try:
                newer.execute(updates[0])
            except psycopg.errors.DeadlockDetected:
                elapsed = time.perf_counter() - start
                waiting.result()
                return elapsed * 1000
        raise RuntimeError("the newer wait was not ended")

    heading("`deadlock_timeout`, ms", "Median, ms", "Longest, ms")
    for timeout in 1000, 200, 100:
        times = [milliseconds_to_break(timeout, 0.02 + step * timeout / 4000) for step in range(8)]
        print(f"| {timeout:,} | {statistics.median(times):,.0f} | {max(times):,.0f} |", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (reads, own_keys, deadlocks)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=" ".join(parts))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=2, help="of each pgbench run")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="for every server")
    options = parser.parse_args()
    options.settings = dict(setting.split("=", 1) for setting in options.set)
    exit_on_sigterm()
    with Cluster(settings=options.settings) as cluster:
        cluster.home.sql(SCHEMA)
        for name in options.parts or parts:
            parts[name](cluster, options)


if __name__ == "__main__":
    main()
