"""Money moving between nodes while servers fail."""
import itertools
import random
import socket
import threading

import psycopg
from psycopg.conninfo import make_conninfo

from .testcase import wait_until

SCHEMA = """
DROP TABLE IF EXISTS entry;
CREATE TABLE entry (account int, transfer int, amount int, PRIMARY KEY (account, transfer));
SELECT create_distributed_table('entry', 'account')"""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def primary_dsn(node) -> str:
    """Reaches whichever of the node's servers is its primary."""
    ports = [str(server.port) for server in (node, *node.replicas)]
    return make_conninfo(node.dsn(), host=",".join(["127.0.0.1"] * len(ports)), port=",".join(ports),
                         target_session_attrs="primary", connect_timeout=2)


class Transfers:
    """Clients that each write transfers with an entry in 20 accounts, so on every node, until the block ends."""

    def __init__(self, dsn: str, clients: int = 3):
        self.dsn, self.acknowledged = dsn, []
        self._numbers, self._stop = itertools.count(), threading.Event()
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(clients)]
        with psycopg.connect(dsn, autocommit=True) as session:
            session.execute(SCHEMA)

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join(60)

    def _run(self):
        while not self._stop.is_set():
            try:
                with psycopg.connect(self.dsn, autocommit=True) as session:
                    while not self._stop.is_set():
                        number = next(self._numbers)
                        session.execute("INSERT INTO entry SELECT i, %s, 2 * i - 21 FROM generate_series(1, 20) i",
                                        [number])
                        self.acknowledged.append(number)
            except psycopg.Error:
                self._stop.wait(random.uniform(0.05, 0.2))

    def wait_for_progress(self, timeout: float = 60):
        goal = len(self.acknowledged) + 20
        wait_until(lambda: len(self.acknowledged) >= goal, timeout)

    def damage(self) -> dict:
        """The acknowledged transfers that are missing, and those that are there in part."""
        with psycopg.connect(self.dsn, autocommit=True) as session:
            found = dict(session.execute("SELECT transfer, count(*) FROM entry GROUP BY transfer").fetchall())
        return {"lost": sorted(set(self.acknowledged) - set(found)),
                "partial": [number for number, entries in found.items() if entries != 20]}
