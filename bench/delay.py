#!/usr/bin/python3
"""The short workloads of `make bench` with a delay between the nodes, and with fsync on. It needs root.

Everything runs in a network namespace of its own. There the nodes know each other by an address that leads to a
mirror, which holds each packet and sends it back. Clients reach their server directly.
"""
import argparse
import collections
import fcntl
import fnmatch
import os
import select
import struct
import sys
import threading
import time

import report
from engines import CITUS, COLOCATE, PLAIN, Engine, citus_is_installed
from run import conditions, measure
from support.cluster import exit_on_sigterm, run
from workloads import WORKLOADS, Throughput

DATA = ["music_store", "tenants", "wholesale"]
NEAR, FAR = "192.0.2.1", "192.0.2.2"
TUNSETIFF, IFF_TUN_NO_PI = 0x400454CA, 0x1001


def reflect(device: int, seconds: float) -> None:
    """Swapping a packet's two addresses leaves its checksums as they are."""
    held = collections.deque()
    while True:
        if select.select([device], [], [], max(0, held[0][0] - time.monotonic()) if held else None)[0]:
            packet = os.read(device, 65536)
            held.append((time.monotonic() + seconds, packet[:12] + packet[16:20] + packet[12:16] + packet[20:]))
        while held and held[0][0] <= time.monotonic():
            os.write(device, held.popleft()[1])


def start_mirror(round_trip_ms: float) -> None:
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH", b"mirror", IFF_TUN_NO_PI))
    run("ip", "link", "set", "lo", "up")
    run("ip", "address", "add", NEAR, "peer", FAR, "dev", "mirror")
    run("ip", "link", "set", "mirror", "mtu", 65000, "up")
    threading.Thread(target=reflect, args=(device, round_trip_ms / 2000), daemon=True).start()


class DistantEngine(Engine):
    def load(self, data: str) -> None:
        known = data in self._variables
        super().load(data)
        if known or self.name == PLAIN:
            return
        for node in self._cluster.nodes:
            with open(node.data / "pg_hba.conf", "a") as rules:
                rules.write(f"host all all {FAR}/32 trust\n")
            node.configure({"listen_addresses": f"127.0.0.1,{NEAR}"})
            node.restart()
        nodes = "colocate.nodes" if self.name == COLOCATE else "pg_dist_node"
        columns = "node_id, port" if self.name == COLOCATE else "nodeid, nodeport"
        for node, port in self._cluster.home.rows(f"SELECT {columns} FROM {nodes}", database=data):
            if port != self._cluster.home.port:
                self._cluster.home.sql(f"SELECT citus_update_node({node}, '{FAR}', {port})", data)


def main() -> int:
    short = [workload for workload in WORKLOADS if isinstance(workload, Throughput)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help=f"workloads or data sets; by default {' '.join(DATA)}")
    parser.add_argument("--delay", type=float, default=1, help="of a round trip, in milliseconds")
    parser.add_argument("--scale", type=float, default=0.1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=2, help="of each pgbench run")
    parser.add_argument("--clients", type=int, default=4)
    parser.add_argument("--set", action="append", default=["fsync=on"], metavar="NAME=VALUE", help="for every server")
    options = parser.parse_args()
    if "COLOCATE_OWN_NETWORK" not in os.environ:
        os.environ["COLOCATE_OWN_NETWORK"] = "1"
        os.execvp("unshare", ["unshare", "--net", sys.executable, *sys.argv])
    exit_on_sigterm()
    start_mirror(options.delay)
    engines = [DistantEngine(name, options) for name in (PLAIN, COLOCATE, *[CITUS] * citus_is_installed())]
    chosen = [workload for workload in short if any(
        fnmatch.filter((workload.name, workload.data), pattern) for pattern in options.patterns or DATA)]
    measurements = {workload: measure(workload, engines, options) for workload in chosen}
    print(f"{options.delay:g} ms a round trip, " + conditions(options) + report.tables(measurements))
    return int(any(figures[COLOCATE] is None for figures in measurements.values()))


if __name__ == "__main__":
    sys.exit(main())
