"""What the test runner, the cluster tests and the benchmarks share."""
from .cluster import BIN, PROGRAM, REPOSITORY, Cluster, Node, PlainServer
from .testcase import ClusterTestCase, wait_until

__all__ = ["BIN", "PROGRAM", "REPOSITORY", "Cluster", "ClusterTestCase", "Node", "PlainServer", "wait_until"]
