#!/usr/bin/python3
"""How long placement changes take, how much WAL they write, and what clients feel meanwhile, here and on Citus."""
import argparse
import contextlib
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from engines import CITUS, COLOCATE, SETTINGS, WORKERS, Citus, citus_is_installed
from support.cluster import BIN, Cluster, exit_on_sigterm

LINES_PER_SCALE = 2_850_000
TRANSFER = """
\\set a random(1, 50000)
\\set b random(50001, 100000)
BEGIN;
UPDATE account SET balance = balance - 1 WHERE id = :a;
UPDATE account SET balance = balance + 1 WHERE id = :b;
COMMIT;
"""
ACCOUNTS = """
CREATE TABLE account (id int PRIMARY KEY, balance bigint NOT NULL);
INSERT INTO account SELECT generate_series(1, 100000), 0;
SELECT create_distributed_table('account', 'id');
VACUUM ANALYZE account"""


def start(engine: str, spares: int = 0) -> Cluster:
    if engine == COLOCATE:
        return Cluster(WORKERS, spares, SETTINGS)
    # It moves shards by logical replication, which takes a worker and a slot for each.
    cluster = Citus(32, {**SETTINGS, "wal_level": "logical", "max_worker_processes": 32, "max_replication_slots": 32,
                         "max_wal_senders": 32, "max_logical_replication_workers": 16}, spares)
    for node in cluster.nodes:
        if node.rows("SELECT FROM pg_settings WHERE name = 'output_plugin_libraries'"):
            node.sql("ALTER SYSTEM SET output_plugin_libraries = pgoutput, citus; SELECT pg_reload_conf()")
    return cluster


def wal_bytes(cluster: Cluster) -> int:
    return sum(node.rows("SELECT pg_current_wal_insert_lsn() - '0/0'")[0][0] for node in cluster.nodes)


@contextlib.contextmanager
def transfers(cluster: Cluster, latencies: list):
    """Runs two clients until the block ends, and then fills in their latencies in milliseconds, sorted."""
    with tempfile.TemporaryDirectory() as directory:
        script = Path(directory, "transfer.sql")
        script.write_text(TRANSFER)
        # pgbench ends cleanly, with its log complete, when its alarm goes off.
        clients = subprocess.Popen([BIN / "pgbench", "-n", "-M", "prepared", "-c", "2", "-T", "36000", "--log",
                                    "-f", script, cluster.home.dsn()], cwd=directory, stdout=subprocess.DEVNULL)
        try:
            time.sleep(1)
            started = time.time()
            yield
        finally:
            clients.send_signal(signal.SIGALRM)
            if clients.wait():
                raise RuntimeError("a client got an error")
        for log in Path(directory).glob("pgbench_log.*"):
            for fields in map(str.split, log.read_text().splitlines()):
                if int(fields[4]) + int(fields[5]) / 1e6 >= started:
                    latencies.append(int(fields[2]) / 1000)
        latencies.sort()


def measure(cluster: Cluster, name: str, command: str, busy: bool = False) -> None:
    engine = CITUS if isinstance(cluster, Citus) else COLOCATE
    for node in cluster.nodes:
        node.sql("CHECKPOINT")
    latencies, logged = [], len(cluster.home.log.read_text())
    with transfers(cluster, latencies) if busy else contextlib.nullcontext():
        wal, began = wal_bytes(cluster), time.perf_counter()
        cluster.home.sql("SET statement_timeout = 0;" + command)
        seconds, wal = time.perf_counter() - began, wal_bytes(cluster) - wal
    felt = f"{latencies[len(latencies) * 99 // 100]:.1f} | {latencies[-1]:.0f}" if busy else " | "
    pauses = re.findall(r"pausing statements for (\d+) ms", cluster.home.log.read_text()[logged:])
    print(f"| {name} | {engine} | {seconds:.1f} | {wal / 2**20:.0f} | {', '.join(pauses)} | {felt} |", flush=True)
    if engine == COLOCATE and (problems := cluster.home.rows("SELECT * FROM colocate.verify()")):
        raise RuntimeError(problems)


def distribute(engine: str, rows: int) -> None:
    with start(engine) as cluster:
        for form, suffix in (("blocking", ""), ("online", "_concurrently")):
            cluster.home.sql(f"""
                CREATE TABLE event (id bigint PRIMARY KEY, tenant int, payload text);
                INSERT INTO event SELECT i, i % 1000, md5(i::text) FROM generate_series(1, {rows}) i;
                VACUUM ANALYZE event""")
            measure(cluster, f"Distribute {rows:,} rows, {form}",
                    f"SELECT create_distributed_table{suffix}('event', 'id')")
            cluster.home.sql("DROP TABLE event")


def grow(engine: str, lines: int, busy: bool) -> None:
    with start(engine, spares=1) as cluster:
        cluster.home.load(Path(__file__).parent / "music_store/load.sql", "postgres", scale=lines / LINES_PER_SCALE)
        cluster.home.sql(ACCOUNTS)
        if busy:
            measure(cluster, "Transfers alone", "SELECT pg_sleep(3)", busy)
        cluster.add(cluster.spares[0])
        clean_up = "CALL citus_cleanup_orphaned_resources()" if engine == CITUS else ""
        measure(cluster, f"Three to four workers, {lines:,} lines",
                f"SELECT rebalance_table_shards(shard_transfer_mode => 'force_logical'); {clean_up}", busy)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000, help="of the table to distribute; 0 skips it")
    parser.add_argument("--lines", type=int, default=11_000_000, help="of the Music Store; 0 skips it")
    parser.add_argument("--idle", action="store_true", help="rebalance without clients")
    parser.add_argument("--without-citus", action="store_true")
    options = parser.parse_args()
    exit_on_sigterm()
    print("| Work | On | Seconds | WAL, MB | Switch, ms | Transfers' p99, ms | Longest transfer, ms |")
    print("|---|---|--:|--:|--:|--:|--:|")
    engines = [COLOCATE, CITUS] if citus_is_installed() and not options.without_citus else [COLOCATE]
    for engine in engines if options.rows else ():
        distribute(engine, options.rows)
    for engine in engines if options.lines else ():
        grow(engine, options.lines, not options.idle)


if __name__ == "__main__":
    main()
