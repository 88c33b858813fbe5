"""The systems that are compared, and how a workload is measured on one."""
import contextlib
import hashlib
import re
import tempfile
from pathlib import Path

from support.cluster import BIN, PG_CONFIG, Cluster, PlainServer, run, scratch
from workloads import Throughput, Timed

PLAIN, COLOCATE, CITUS, CITUS_FEW_SHARDS = "One server", "colocate", "Citus", "Citus, a shard per worker"
WORKERS = 3
SETTINGS = {"max_connections": 200, "shared_buffers": "512MB", "max_wal_size": "8GB", "work_mem": "32MB",
            "checkpoint_timeout": "1h", "statement_timeout": "5min", "max_locks_per_transaction": 256}


def citus_is_installed() -> bool:
    return (Path(run(PG_CONFIG, "--sharedir").strip()) / "extension/citus.control").exists()


class Citus(Cluster):
    """At its best on few cores: no TLS on loopback, its connections kept open, and few files in a repartition."""

    def __init__(self, shards: int, settings: dict, spares: int = 0):
        super().__init__(WORKERS, spares, bare=True, settings={
            **settings, "shared_preload_libraries": "citus", "citus.shard_count": shards,
            "citus.node_conninfo": "sslmode=disable", "citus.max_cached_conns_per_worker": 2,
            "citus.max_adaptive_executor_pool_size": 2, "citus.enable_repartition_joins": "on",
            "citus.repartition_join_bucket_count_per_node": 1})

    def _set_up(self, database: str) -> None:
        for node in self.nodes:
            node.sql("CREATE EXTENSION citus", database)
        self.home.rows("SELECT citus_set_coordinator_host('127.0.0.1', %s)", [self.home.port], database)
        for node in self.workers:
            self.add(node, database)


class Engine:
    """A cluster that starts, and loads each data set into a database of that name, when first needed."""

    def __init__(self, name: str, options):
        self.name, self._options = name, options
        self._cluster, self._variables = None, {}

    def _start(self) -> Cluster:
        settings = {**SETTINGS, **dict(setting.split("=", 1) for setting in self._options.set)}
        if self.name == PLAIN:
            return PlainServer(settings)
        if self.name == COLOCATE:
            return Cluster(WORKERS, settings={"colocate.enable_repartition_joins": "on",
                                              "colocate.node_conninfo": "sslmode=disable", **settings})
        return Citus(32 if self.name == CITUS else WORKERS, settings)

    def load(self, data: str) -> None:
        if data in self._variables:
            return
        self._cluster = self._cluster or self._start()
        self._cluster.create_database(data)
        self._cluster.home.load(Path(__file__).parent / data / "load.sql", data, scale=self._options.scale)
        self._variables[data] = self._script_variables(data)
        for node in self._cluster.nodes:
            node.sql("CHECKPOINT")

    def _script_variables(self, data: str) -> dict:
        def value(query: str):
            return self._cluster.home.rows(query, database=data)[0][0]

        if data == "music_store":
            return {f"{table}s": value(f"SELECT count(*) FROM {table}") for table in ("customer", "invoice")}
        if data == "assorted":
            return {"tenants": value("SELECT count(*) FROM by_number")}
        if data != "tenants":
            return {}
        ports = [branch if self.name == PLAIN else value(
            "SELECT nodeport FROM citus_shards WHERE table_name = 'account'::regclass "
            f"AND shardid = get_shard_id_for_distribution_column('account', {branch})") for branch in range(1, 21)]
        return {"branch": 1, "distant_branch": next(n for n, port in enumerate(ports, 1) if port != ports[0])}

    def _psql(self, data: str, script: str) -> str:
        return run(BIN / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", self._cluster.home.dsn(data),
                   input=script, cwd=scratch())

    def throughput(self, workload: Throughput, seconds: int) -> float:
        variables = [f"--define={name}={value}" for name, value in self._variables[workload.data].items()]
        output = run(BIN / "pgbench", "--no-vacuum", "--file=-", f"--protocol={workload.protocol}",
                     f"--client={self._options.clients}", "--jobs=2", f"--time={seconds}", *workload.options,
                     *variables, self._cluster.home.dsn(workload.data), input=workload.script + "\n")
        return float(re.search(r"^tps = ([\d.]+)", output, re.MULTILINE)[1])

    def time(self, workload: Timed) -> tuple[float, str]:
        """The milliseconds of the fastest run in one session, and a digest of the rows.

        A statement that takes under a second is repeated, so that opening connections is not what is timed.
        """
        with tempfile.NamedTemporaryFile() as rows, contextlib.ExitStack() as clean_up:
            def times(runs: int) -> list[float]:
                one_run = (f"{workload.before}\n\\o {rows.name}\n\\timing on\n{workload.script}\n"
                           f"\\timing off\n\\o\n{workload.after}\n")
                output = self._psql(workload.data, script=one_run * runs)
                return [float(ms) for ms in re.findall(r"^Time: ([\d.]+) ms", output, re.MULTILINE)]

            clean_up.callback(self._psql, workload.data, script="DROP TABLE IF EXISTS copied")
            best = min(times(1))
            if best < 1000:
                best = min(best, *times(2 if best > 100 else 5))
            return best, hashlib.sha256(b"".join(sorted(rows))).hexdigest()
