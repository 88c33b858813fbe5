"""The base class of the tests in regress/cluster."""
import contextlib
import time
import unittest

import psycopg

from .cluster import Cluster


def wait_until(condition, timeout: float = 60):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never held")
        time.sleep(0.05)
    return value


class ClusterTestCase(unittest.TestCase):
    """The tests of one class share `cluster` and its `home` node. A crashed backend fails the class."""

    workers = 2
    spares = 0
    replicas = 1
    settings = {}

    @classmethod
    def setUpClass(cls):
        cls.cluster = Cluster(cls.workers, cls.spares, cls.settings, replicas=cls.replicas)
        cls.home = cls.cluster.home
        cls.addClassCleanup(cls._close_cluster)

    @classmethod
    def _close_cluster(cls):
        with cls.cluster:
            cls.cluster.save_logs(cls.__name__)
            if crashes := cls.cluster.crashes():
                raise AssertionError("\n".join(crashes))

    def connect(self, node=None, **options) -> psycopg.Connection:
        """A session, by default on the home node, that is closed when the test ends."""
        session = (node or self.home).connect(**options)
        self.addCleanup(session.close)
        return session

    @contextlib.contextmanager
    def assertSqlState(self, sqlstate: str, message: str = ""):
        with self.assertRaises(psycopg.Error) as raised:
            yield raised
        self.assertEqual(raised.exception.sqlstate, sqlstate, str(raised.exception))
        self.assertIn(message, str(raised.exception))
