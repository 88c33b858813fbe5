"""A node that the network cuts off. The servers run in two network namespaces of the test's own."""
import os
import subprocess

from support import BIN, ClusterTestCase, wait_until
from support.bank import SCHEMA
from support.cluster import run

NEAR, FAR = (f"colocate-{side}-{os.getpid()}" for side in ("near", "far"))
ADDRESS = {NEAR: "192.0.2.1", FAR: "192.0.2.2"}


class Partition(ClusterTestCase):
    def setUp(self):
        if os.geteuid() != 0 or subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode:
            self.skipTest("network namespaces need root")
        self.home.sql(SCHEMA)
        self.a, self.b = (self.home.rows("""SELECT min(i) FROM generate_series(1, 40) i
                                            WHERE colocate.node_for('account', i) = %s""", [n])[0][0] for n in (1, 2))
        for space in NEAR, FAR:
            run("ip", "netns", "add", space)
            self.addCleanup(run, "ip", "netns", "delete", space)
        run("ip", "-n", NEAR, "link", "add", "wire", "type", "veth", "peer", "wire", "netns", FAR)
        for space, address in ADDRESS.items():
            run("ip", "-n", space, "address", "add", f"{address}/24", "dev", "wire")
            for device in "lo", "wire":
                run("ip", "-n", space, "link", "set", device, "up")

        spaces = dict(zip(self.cluster.nodes, (NEAR, NEAR, FAR)))
        for node in spaces:
            node.sql(f"""UPDATE colocate.catalog_node
                         SET hosts = ARRAY[CASE node_id WHEN 2 THEN '{ADDRESS[FAR]}' ELSE '{ADDRESS[NEAR]}' END]""")
            node.stop()
        for node, space in spaces.items():
            node.configure({"listen_addresses": f"127.0.0.1,{ADDRESS[space]}"})
            with open(node.data / "pg_hba.conf", "a") as rules:
                rules.write("host all all 192.0.2.0/24 trust\n")
            run("ip", "netns", "exec", space, "setpriv", f"--reuid={node.data.stat().st_uid}",
                BIN / "pg_ctl", "start", "-D", node.data, "-l", node.log, cwd="/")

    def psql(self, script: str, space: str = NEAR, node=None) -> str:
        command = ["ip", "netns", "exec", space, BIN / "psql", "-XqAt", "-d", (node or self.home).dsn()]
        return subprocess.run(command, input=script, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout

    def test_partition_costs_a_bounded_wait_and_heals(self):
        output = self.psql(f"""SELECT count(*) FROM account, colocate.health;  -- connects, however slowly
            SET colocate.node_timeout = '2s';
            BEGIN;
            UPDATE account SET balance = 0 WHERE id IN ({self.a}, {self.b});
            \\! ip -n {FAR} address flush dev wire
            COMMIT;
            UPDATE account SET balance = balance + 1 WHERE id = {self.a} RETURNING balance;
            SELECT string_agg(reachable::text, ' ') FROM colocate.health""")
        self.assertIn(f"lost the connection to node {ADDRESS[FAR]}", output)
        self.assertEqual(output.splitlines()[-2:], ["101", "true true false"])

        run("ip", "-n", FAR, "address", "add", f"{ADDRESS[FAR]}/24", "dev", "wire")
        update = f"SET lock_timeout = '1s'; UPDATE account SET balance = balance WHERE id = {self.b} RETURNING balance"
        wait_until(lambda: self.psql(update) == "100\n")
