#!/usr/bin/python3
"""Schema changes with many tables and many partitions, on one server, colocate and Citus. Times are in seconds."""
import argparse
import datetime
import time

from engines import CITUS, COLOCATE, PLAIN, SETTINGS, WORKERS, Citus, citus_is_installed
from support.cluster import BIN, PROGRAM, Cluster, PlainServer, exit_on_sigterm, run

# One transaction locks every table, or on Citus every shard.
LOCKS = {"max_locks_per_transaction": 4096}


def start(engine: str, shards: int) -> Cluster:
    settings = {**SETTINGS, **LOCKS, "statement_timeout": 0}
    if engine == PLAIN:
        return PlainServer(settings)
    if engine == COLOCATE:
        return Cluster(WORKERS, spares=1, settings={**settings, "colocate.report_design_findings": "on"})
    return Citus(shards, settings, spares=1)


def each(count: int, statement: str) -> str:
    return "".join(statement.format(n=n) + ";\n" for n in range(count))


def many_tables(cluster: Cluster, engine: str, count: int):
    """Yields the name of each piece of work, and a script or a function that does it."""
    yield "create and distribute", each(count, "CREATE TABLE t{n} (id int PRIMARY KEY, value int);"
                                               "SELECT create_distributed_table('t{n}', 'id')")
    cluster.home.sql(each(count, "INSERT INTO t{n} SELECT i, i FROM generate_series(1, 100) i"))
    yield "add a column", each(count, "ALTER TABLE t{n} ADD note text")
    yield "`pg_dump`", lambda: run(BIN / "pg_dump", "-d", cluster.home.dsn())
    if engine != PLAIN:
        yield "list with sizes", "SELECT * FROM citus_tables"
        yield "add a node", lambda: cluster.add(cluster.spares[0])
    if engine == COLOCATE:
        for command in (["check"], ["plan"], ["report", "--output", cluster.directory / "report.html"],
                        ["rebalance", "--dry-run"], ["rebalance"]):
            name = " ".join(command[:1] if command[0] == "report" else command)
            yield f"`colocate {name}`", lambda: run(PROGRAM, *command, "-d", cluster.home.dsn())
    yield "drop", each(count, "DROP TABLE t{n}")


def many_partitions(cluster: Cluster, _engine: str, count: int):
    def bounds(day: int) -> str:
        first, last = (datetime.date(2025, 1, 1) + datetime.timedelta(day + n) for n in (0, 1))
        return f"FOR VALUES FROM ('{first}') TO ('{last}');"

    def table(name: str) -> str:
        return (f"CREATE TABLE {name} (tenant int, day date, value int, PRIMARY KEY (tenant, day)) "
                "PARTITION BY RANGE (day);")

    def partitions(name: str) -> str:
        return "".join(f"CREATE TABLE {name}_{n} PARTITION OF {name} {bounds(n)}" for n in range(count))

    def empty(name: str) -> str:
        return table(name) + f"SELECT create_distributed_table('{name}', 'tenant');"

    cluster.home.sql(table("filled") + partitions("filled") + empty("created") + empty("attached") +
                     f"INSERT INTO filled SELECT t, date '2025-01-01' + d, 0 "
                     f"FROM generate_series(1, 100) t, generate_series(0, {count - 1}) d;" +
                     each(count, "CREATE TABLE attached_{n} (LIKE attached)"))
    yield "distribute", "SELECT create_distributed_table('filled', 'tenant')"
    yield "create", partitions("created")
    yield "attach", "".join(f"ALTER TABLE attached ATTACH PARTITION attached_{n} {bounds(n)}" for n in range(count))
    yield "index", "CREATE INDEX ON filled (value)"


def measure(engine: str, options) -> dict:
    seconds = {}
    with start(engine, options.citus_shards) as cluster:
        for scenario, count, noun in ((many_tables, options.tables, "tables"),
                                      (many_partitions, options.partitions, "partitions")):
            for name, work in scenario(cluster, engine, count) if count else ():
                began = time.perf_counter()
                work() if callable(work) else cluster.home.sql(work)
                seconds[f"{count:,} {noun}: {name}"] = time.perf_counter() - began
    return seconds


def main() -> None:
    engines = {"plain": PLAIN, "colocate": COLOCATE, "citus": CITUS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=1000, help="0 skips them")
    parser.add_argument("--partitions", type=int, default=365, help="0 skips them")
    parser.add_argument("--citus-shards", type=int, default=WORKERS, help="its default of 32 is slower")
    parser.add_argument("--engines", nargs="+", choices=engines, default=list(engines))
    options = parser.parse_args()
    exit_on_sigterm()
    results = {engines[name]: measure(engines[name], options) for name in options.engines
               if name != "citus" or citus_is_installed()}
    print(f"| Work | {' | '.join(results)} |\n|---{'|--:' * len(results)}|")
    for work in max(results.values(), key=len, default=()):
        figures = (f"{seconds[work]:.2f}" if work in seconds else "" for seconds in results.values())
        print(f"| {work} | {' | '.join(figures)} |")


if __name__ == "__main__":
    main()
