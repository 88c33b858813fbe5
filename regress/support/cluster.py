"""Throwaway clusters on loopback, made by `colocate up` with the PostgreSQL that PG_CONFIG names.

    with Cluster(workers=2, spares=1, settings={"work_mem": "1MB"}) as cluster:
        cluster.home.sql("SELECT 1")
        cluster.workers[0].crash()
"""
import atexit
import contextlib
import functools
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.sql import SQL, Identifier

REPOSITORY = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("COLOCATE", REPOSITORY / "build/cmake/colocate"))
PG_CONFIG = os.environ.get("PG_CONFIG", "pg_config")
BIN = Path(subprocess.check_output([PG_CONFIG, "--bindir"], text=True).strip())
MAJOR_VERSION = int(re.search(r"\d+", subprocess.check_output([PG_CONFIG, "--version"], text=True))[0])

SETTINGS = {
    "fsync": "off",
    "jit": "off",
    "shared_buffers": "64MB",
    "timezone": "UTC",
    "colocate.report_design_findings": "off",
}
CRASH = re.compile(r"^.*(?:was terminated by signal (?!9\b)|TRAP: |PANIC: |runtime error: |ERROR: AddressSanitizer).*"
                   r"(?:\n.*DETAIL.*)?", re.MULTILINE)


def run(*command, **options) -> str:
    """Returns a program's output, or raises its complaint."""
    done = subprocess.run(list(map(str, command)), text=True, capture_output=True, **options)
    if done.returncode:
        raise RuntimeError((done.stderr or done.stdout).strip())
    return done.stdout


def exit_on_sigterm() -> None:
    """Makes SIGTERM end the program as Ctrl-C does, which stops its servers."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@functools.cache
def scratch() -> Path:
    """A directory that the server's user can reach, and that lasts as long as this process."""
    directory = Path(tempfile.mkdtemp(prefix="colocate-"))
    directory.chmod(0o755)
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory


class Node:
    """One server. `data` may be any data directory, such as a base backup."""

    def __init__(self, data: Path, port: int):
        self.data, self.port = data, port
        self.log = data.with_suffix(".log")

    def dsn(self, database: str = "postgres", user: str = "postgres") -> str:
        return make_conninfo(host="127.0.0.1", port=self.port, user=user, dbname=database)

    def connect(self, database: str = "postgres", user: str = "postgres", **options) -> psycopg.Connection:
        """A session, in autocommit mode unless `options` say otherwise."""
        return psycopg.connect(self.dsn(database, user), **{"autocommit": True, **options})

    def sql(self, script: str, database: str = "postgres", user: str = "postgres") -> str:
        """Runs a script through psql and returns its rows as `a|b` lines. Raises at the first error."""
        psql = [BIN / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-d", self.dsn(database, user)]
        return run(*psql, input=script).strip("\n")

    def load(self, script: Path, database: str = "postgres", **variables) -> None:
        """Runs a file through psql, with those variables set."""
        settings = [f"--set={name}={value}" for name, value in {"ON_ERROR_STOP": 1, **variables}.items()]
        run(BIN / "psql", "-Xq", *settings, "-f", script, "-d", self.dsn(database))

    def rows(self, query: str, parameters=None, database: str = "postgres") -> list[tuple]:
        with self.connect(database) as session:
            return session.execute(query, parameters).fetchall()

    def run_as_server(self, *command) -> str:
        """Runs a program as the owner of the data directory."""
        status = self.data.stat()
        owner = {"user": status.st_uid, "group": status.st_gid} if os.geteuid() == 0 else {}
        return run(*command, cwd="/", env={**os.environ, "HOME": str(self.data)}, **owner)

    def start(self) -> None:
        self.run_as_server(BIN / "pg_ctl", "start", "-D", self.data, "-l", self.log)

    def stop(self, mode: str = "fast") -> None:
        self.run_as_server(BIN / "pg_ctl", "stop", "-D", self.data, "-m", mode)

    def crash(self) -> None:
        """Stops without a checkpoint, so that the next start recovers."""
        self.stop("immediate")

    def processes(self) -> list[int]:
        """The postmaster, then its children."""
        postmaster = int((self.data / "postmaster.pid").read_text().split()[0])
        children = subprocess.run(["pgrep", "-P", str(postmaster)], text=True, capture_output=True).stdout
        return [postmaster, *map(int, children.split())]

    @contextlib.contextmanager
    def frozen(self):
        """Stops the server's processes for the length of the block. Its connections stay open."""
        def send(number: int, pids: list[int]) -> list[int]:
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
            return pids

        send(signal.SIGSTOP, self.processes()[:1])
        stopped = send(signal.SIGSTOP, self.processes())
        try:
            yield
        finally:
            send(signal.SIGCONT, stopped)

    def restart(self) -> None:
        self.stop()
        self.start()

    def configure(self, settings: dict) -> None:
        """Changes postgresql.conf. The caller reloads or restarts."""
        with open(self.data / "postgresql.conf", "a") as file:
            for name, value in settings.items():
                quoted = str(value).replace("\\", "\\\\").replace("'", "''")
                file.write(f"{name} = '{quoted}'\n")


class Cluster:
    """A home node, its workers, and spare servers that have the extension but are not added.

    With `bare`, the servers run but have neither the extension nor each other.
    """

    def __init__(self, workers: int = 3, spares: int = 0, settings: dict | None = None, bare: bool = False,
                 replicas: int = 1):
        self.directory = Path(tempfile.mkdtemp(dir=scratch()))
        self._bare = bare
        atexit.register(self.close)
        changes = [f"--set={name}={value}" for name, value in {**SETTINGS, **(settings or {})}.items()]
        self._up("--workers", workers, "--spares", spares, "--replicas", replicas, "--template", scratch() / "template",
                 *changes)
        ports = re.findall(r"port (\d+)", (self.directory / "cluster.conf").read_text())
        self.nodes = [Node(self.directory / f"node{n}", int(port)) for n, port in enumerate(ports)]
        self.home, self.workers, self.spares = self.nodes[0], self.nodes[1:1 + workers], self.nodes[1 + workers:]
        for node in self.nodes:
            node.replicas = [Node(Path(f"{node.data}-{n}"), node.port + n * len(ports)) for n in range(1, replicas)]
        self._set_up("postgres")

    def _up(self, *arguments) -> None:
        run(PROGRAM, "up", "-D", self.directory, *(["--bare"] if self._bare else []), *arguments)

    def _set_up(self, database: str) -> None:
        """What a subclass does to each new database."""

    def create_database(self, database: str) -> None:
        """Creates a database on every node, and sets it up like the first."""
        self._up(f"--dbname={database}")
        self._set_up(database)

    def drop_database(self, database: str) -> None:
        for node in self.nodes:
            with node.connect() as session:
                session.execute(SQL("DROP DATABASE {} WITH (FORCE)").format(Identifier(database)))

    def add(self, node: Node, database: str = "postgres") -> None:
        self.home.rows("SELECT citus_add_node('127.0.0.1', %s)", [node.port], database)

    def crashes(self) -> list[str]:
        """The log lines that report a crashed backend, other than one that a test killed with SIGKILL."""
        return [line for node in self.nodes for line in CRASH.findall(node.log.read_text(errors="replace"))]

    def save_logs(self, name: str) -> None:
        """Copies the nodes' logs to results/NAME.nodeN.log."""
        (REPOSITORY / "results").mkdir(exist_ok=True)
        for node in self.nodes:
            shutil.copyfile(node.log, REPOSITORY / "results" / f"{name}.{node.log.name}")

    def close(self) -> None:
        if (self.directory / "cluster.conf").exists():
            run(PROGRAM, "down", "--delete", "-D", self.directory)

    def __enter__(self):
        return self

    def __exit__(self, *_) -> None:
        self.close()


class PlainServer(Cluster):
    """The oracle: one server without the extension, on which the distribution functions do nothing."""

    def __init__(self, settings: dict | None = None):
        super().__init__(workers=0, settings={"shared_preload_libraries": "", **(settings or {})}, bare=True)

    def _set_up(self, database: str) -> None:
        self.home.sql(Path(__file__).with_name("plain_server.sql").read_text(), database)
