"""Runs the tests that are scripts: regress/sql, regress/isolation and regress/oracle.

Each gets a fresh database. A test returns what differs from the right answer, which is nothing if it passes.
"""
import contextlib
import difflib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from .cluster import BIN, PG_CONFIG, REPOSITORY, Cluster, PlainServer, run
from .dealer import dealing_connections

RESULTS = REPOSITORY / "results"
DATABASE = "regression"
TIMEOUT = 300
# The isolation tester must also see a session that waits on another node.
WAITS_ON_ANY_NODE = """
CREATE FUNCTION waits_anywhere(int) RETURNS boolean LANGUAGE plpgsql
AS 'BEGIN RETURN EXISTS (SELECT FROM colocate.lock_waits WHERE waiting_pid = $1); END';
CREATE OR REPLACE FUNCTION pg_catalog.pg_isolation_test_session_is_blocked(int, int[]) RETURNS boolean
LANGUAGE sql RETURN public.waits_anywhere($1)"""


class SharedCluster:
    """Lends a cluster to one test after another, and replaces it when a test leaves it unfit."""

    def __init__(self, make):
        self._make, self._cluster = make, None

    @contextlib.contextmanager
    def fresh_database(self):
        cluster, self._cluster = self._cluster or self._make(), None
        with contextlib.ExitStack() as unless_fit:
            unless_fit.callback(cluster.close)
            for node in cluster.nodes:
                os.truncate(node.log, 0)
            cluster.create_database(DATABASE)
            yield cluster
            with contextlib.suppress(psycopg.Error):
                if not cluster.crashes() and self._clean(cluster):
                    self._cluster = cluster
                    unless_fit.pop_all()

    @staticmethod
    def _clean(cluster: Cluster) -> bool:
        cluster.drop_database(DATABASE)
        leftovers = r"""SELECT FROM pg_roles WHERE rolname !~ '^(pg_|postgres$|colocate)'
                        UNION ALL SELECT FROM pg_file_settings WHERE sourcefile ~ 'auto\.conf$'"""
        return not cluster.home.rows(leftovers)

    def close(self) -> None:
        if self._cluster:
            self._cluster.close()
            self._cluster = None


def difference(wanted: str, got: str, wanted_name: str, got_name: str) -> str:
    lines = difflib.unified_diff(wanted.splitlines(), got.splitlines(), wanted_name, got_name, lineterm="")
    return "\n".join(lines)


class ScriptRunner:
    def __init__(self, accept: bool = False):
        self._accept = accept
        self._sharded, self._plain = SharedCluster(Cluster), SharedCluster(PlainServer)

    def close(self) -> None:
        self._sharded.close()
        self._plain.close()

    def sql(self, script: Path) -> str:
        return self._on_cluster(script, lambda cluster: self._regress(
            cluster.home.port, script, "regress/pg_regress", self._accept))

    def isolation(self, script: Path) -> str:
        """The expected file is one server's output. The sessions run on the home node, then on a worker each."""
        def run_on(place: str, port: int, accept: bool = False) -> str:
            failure = self._regress(port, script, "isolation/pg_isolation_regress", accept)
            return failure and f"{place}:\n{failure}"

        def on_nodes(cluster: Cluster) -> str:
            cluster.home.sql(WAITS_ON_ANY_NODE, DATABASE)
            with dealing_connections(cluster.nodes) as port:
                return run_on("On the home node", cluster.home.port) or run_on("Spread over the nodes", port)

        with self._plain.fresh_database() as plain:
            failure = run_on("On one server", plain.home.port, self._accept)
        return failure or self._on_cluster(script, on_nodes)

    def oracle(self, script: Path) -> str:
        with self._plain.fresh_database() as plain:
            wanted = self._transcript(plain, script, f"{script.stem}.plain.out")
        return self._on_cluster(script, lambda cluster: difference(
            wanted, self._transcript(cluster, script, f"{script.stem}.out"), "one server", "colocate"))

    def _on_cluster(self, script: Path, test) -> str:
        with self._sharded.fresh_database() as cluster:
            try:
                return "\n".join(filter(None, [test(cluster), *cluster.crashes()]))
            finally:
                cluster.save_logs(script.stem)

    @staticmethod
    def _transcript(cluster: Cluster, script: Path, result_name: str) -> str:
        """The statements with their rows, tags and error codes, but not their notices."""
        done = subprocess.run(
            [BIN / "psql", "-XAe", "-v", "VERBOSITY=sqlstate", "-P", "null=NULL", cluster.home.dsn(DATABASE)],
            input=script.read_bytes(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=TIMEOUT,
            cwd=REPOSITORY, env={**os.environ, "PGOPTIONS": "-c client_min_messages=error"})
        text = re.sub(r"(?m)^psql:.*?:\d+: ", "", done.stdout.decode(errors="backslashreplace"))
        (RESULTS / result_name).write_text(text)
        return text

    @staticmethod
    def _regress(port: int, script: Path, driver: str, accept: bool) -> str:
        name = script.stem
        expected, result = REPOSITORY / "expected" / f"{name}.out", RESULTS / f"{name}.out"
        program = Path(run(PG_CONFIG, "--pgxs").strip()).parents[1] / "test" / driver
        with tempfile.TemporaryDirectory() as directory:
            # The drivers want their inputs and expected files side by side, under these names.
            work = Path(directory)
            (work / ("sql" if script.suffix == ".sql" else "specs")).symlink_to(script.parent)
            (work / "expected").mkdir()
            (work / "expected" / expected.name).touch()
            for variant in [*expected.parent.glob(f"{name}.out"), *expected.parent.glob(f"{name}_[0-9].out")]:
                shutil.copy(variant, work / "expected")
            done = subprocess.run(
                [program, "--use-existing", f"--bindir={BIN}", f"--inputdir={work}", f"--outputdir={work}",
                 "--host=127.0.0.1", f"--port={port}", "--user=postgres", f"--dbname={DATABASE}",
                 name], text=True, capture_output=True, timeout=TIMEOUT, cwd=REPOSITORY)
            shutil.copy(work / "results" / result.name, result)
        if script.suffix == ".spec" and "starting permutation" not in result.read_text(errors="replace"):
            return result.read_text(errors="replace") or done.stdout
        if done.returncode == 0:
            return ""
        if accept:
            expected.parent.mkdir(exist_ok=True)
            shutil.copy(result, expected)
            return ""
        wanted = expected.read_text(errors="replace") if expected.exists() else ""
        got = result.read_text(errors="replace")
        return difference(wanted, got, f"expected/{name}.out", f"results/{name}.out") or done.stdout
