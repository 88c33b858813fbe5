#!/usr/bin/python3
"""Whether a one-key read, and the session that makes it, cost more in a larger cluster.

Each row is a new cluster. A session reads a few tables by keys that lie on two nodes, and then by keys on all.
"""
import argparse
import statistics
import time

from support.cluster import Cluster, exit_on_sigterm

SETTINGS = {"shared_buffers": "16MB"}
READS = 3000


def session_memory(session) -> int:
    return session.execute("SELECT sum(total_bytes)::bigint / 1024 FROM pg_backend_memory_contexts").fetchone()[0]


def read(session, keys: list[int]) -> float:
    """The median latency, in microseconds."""
    times = []
    for n in range(READS):
        key = keys[n % len(keys)]
        start = time.perf_counter()
        row = session.execute(f"SELECT value FROM t{n % 5} WHERE id = %s", [key], prepare=True).fetchone()
        times.append(time.perf_counter() - start)
        assert row == (-key,)
    return statistics.median(times) * 1e6


def measure(nodes: int, shards: int, tables: int) -> list:
    with Cluster(workers=nodes - 1, settings=SETTINGS) as cluster:
        start = time.perf_counter()
        cluster.home.sql(f"SET colocate.shard_count = {shards};" + "".join(
            f"CREATE TABLE t{n} (id int PRIMARY KEY, value int); SELECT create_distributed_table('t{n}', 'id');"
            for n in range(tables)))
        per_table = (time.perf_counter() - start) / tables * 1e3
        cluster.home.sql("".join(f"INSERT INTO t{n} SELECT i, -i FROM generate_series(1, 2000) i;" for n in range(5)))
        near = [key for key, in cluster.home.rows(
            "SELECT i FROM generate_series(1, 2000) i JOIN colocate.shards "
            "ON shard_id = get_shard_id_for_distribution_column('t0', i) WHERE node_id <= 2")]
        with cluster.home.connect() as session:
            return [nodes, shards, tables, per_table, read(session, near), session_memory(session),
                    read(session, list(range(1, 2001))), session_memory(session)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=16)
    parser.add_argument("--shards", type=int, default=4096)
    parser.add_argument("--tables", type=int, default=1000)
    largest = parser.parse_args()
    exit_on_sigterm()
    print("| Nodes | Shards | Tables | Create and distribute, ms | Read on two nodes, µs | Session, kB "
          "| Read on any node, µs | Session, kB |\n" + "|--:" * 8 + "|")
    for size in (3, 32, 5), (3, largest.shards, 5), (largest.nodes, largest.shards, largest.tables):
        print("| " + " | ".join(f"{figure:,.0f}" for figure in measure(*size)) + " |", flush=True)


if __name__ == "__main__":
    main()
