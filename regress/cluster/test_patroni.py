"""Automatic failover under Patroni and etcd. `make test-failover` runs it."""
import json
import os
import subprocess
import time
import unittest

from support import BIN, REPOSITORY, ClusterTestCase, wait_until
from support.transfers import Transfers, free_port, primary_dsn


@unittest.skipUnless(os.environ.get("COLOCATE_TEST_PATRONI"), "make test-failover runs it")
class Patroni(ClusterTestCase):
    replicas = 2

    def spawn(self, name: str, *command) -> subprocess.Popen:
        status = self.home.data.stat()
        owner = {"user": status.st_uid, "group": status.st_gid} if os.geteuid() == 0 else {}
        (REPOSITORY / "results").mkdir(exist_ok=True)
        with open(REPOSITORY / "results" / f"Patroni.{name}.log", "w") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.cluster.directory, **owner,
                                       env={"PATH": os.environ["PATH"], "HOME": self.cluster.directory})
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def start_etcd(self) -> str:
        client, peer = f"127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        self.spawn("etcd", "etcd", "--data-dir=etcd", "--enable-v2", f"--listen-client-urls=http://{client}",
                   f"--advertise-client-urls=http://{client}", f"--listen-peer-urls={peer}",
                   f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}")
        return client

    def manage(self, node, server, etcd: str) -> subprocess.Popen:
        """Hands a running server to Patroni, which chooses the synchronous standby from then on."""
        server.configure({"synchronous_standby_names": ""})
        name, api = server.data.name.replace("-", "_"), f"127.0.0.1:{free_port()}"
        user = {"username": "postgres"}
        parameters = {"wal_level": "logical", "max_prepared_transactions": 200, "max_worker_processes": 32}
        configuration = server.data.with_suffix(".yml")
        configuration.write_text(json.dumps({
            "scope": node.data.name, "name": name, "etcd": {"host": etcd}, "watchdog": {"mode": "off"},
            "restapi": {"listen": api, "connect_address": api},
            "bootstrap": {"dcs": {"ttl": 20, "loop_wait": 2, "retry_timeout": 5, "synchronous_mode": True,
                                  "postgresql": {"parameters": parameters}}},
            "postgresql": {"listen": f"127.0.0.1:{server.port}", "connect_address": f"127.0.0.1:{server.port}",
                           "data_dir": str(server.data), "bin_dir": str(BIN),
                           "authentication": {"superuser": user, "replication": user}}}))
        return self.spawn(name, "patroni", configuration)

    def test_killed_primaries_lose_no_commit(self):
        etcd = self.start_etcd()
        victims = [self.cluster.workers[0], self.home]
        managers = [self.manage(node, node, etcd) for node in victims]
        for node in victims:
            wait_until((node.data / "patroni.dynamic.json").exists)
            self.manage(node, node.replicas[0], etcd)
        synchronous = "SELECT application_name FROM pg_stat_replication WHERE sync_state = 'sync'"
        for node in victims:
            wait_until(lambda: node.sql(synchronous).endswith("_1"))

        with Transfers(primary_dsn(self.home)) as transfers:
            for node, manager in zip(victims, managers):
                log = REPOSITORY / "results" / f"Patroni.{node.data.name}.log"
                wait_until(lambda: "Synchronous standby status assigned" in log.read_text())
                transfers.wait_for_progress()
                manager.kill()
                node.crash()
                killed = time.monotonic()
                transfers.wait_for_progress(timeout=30)
                print(f"service returned {time.monotonic() - killed:.0f} s after {node.data.name} was killed")
        for server in *(node.replicas[0] for node in victims), self.cluster.workers[1]:
            wait_until(lambda: server.sql("SELECT count(*) FROM pg_prepared_xacts") == "0")
        self.assertEqual(transfers.damage(), {"lost": [], "partial": []})
