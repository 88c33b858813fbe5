"""colocate check, plan, report and mcp."""
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import PROGRAM, ClusterTestCase, schemas

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

# Runs after the page's own script, and leaves what the browser laid out in the title.
MEASURE = """<script>
const boxes = [...document.querySelectorAll('.table rect')].map(box => box.getBoundingClientRect());
const frame = document.querySelector('svg').getBoundingClientRect();
const links = [...document.querySelectorAll('.link')];
document.querySelector('.table').dispatchEvent(new MouseEvent('mouseenter'));
document.title = JSON.stringify({
  tables: boxes.length,
  overlapping: boxes.filter(a => boxes.some(b => a !== b && a.left < b.right && b.left < a.right
                                                 && a.top < b.bottom && b.top < a.bottom)).length,
  outside: boxes.filter(box => box.left < frame.left || box.right > frame.right || box.bottom > frame.bottom).length,
  dashed: links.filter(link => getComputedStyle(link).strokeDasharray != 'none').length,
  colours: new Set([...document.querySelectorAll('.table rect')].map(box => getComputedStyle(box).stroke)).size,
  lit: document.querySelectorAll('.lit').length,
  nodes: document.querySelectorAll('.node').length,
  injected: document.querySelectorAll('img').length,
  fetched: performance.getEntriesByType('resource').length});
</script>"""


class AdviceCommands(ClusterTestCase):
    def load(self, schema: str):
        self.database = self._testMethodName
        self.cluster.create_database(self.database)
        self.home.sql(schema, self.database)

    def colocate(self, *arguments, **options):
        target = ["-h", "127.0.0.1", "-p", str(self.home.port), "-U", "postgres", "-d", self.database]
        return subprocess.run([PROGRAM, *arguments, *target], text=True, capture_output=True, **options)

    def test_check_fails_until_the_plan_has_run(self):
        self.load(schemas.AWKWARD)
        root = ["--root", '"Sales (EU)"."Ten""ant"']
        before = self.colocate("check", "--json", *root)
        self.assertEqual(before.returncode, 1, before.stderr)
        self.assertIn(("missing_key_column", '"line\nitem"'),
                      [(f["code"], f["table_name"]) for f in json.loads(before.stdout)])
        self.home.sql(self.colocate("plan", *root).stdout, self.database)

        environment = {**os.environ, "PGHOST": "127.0.0.1", "PGPORT": str(self.home.port), "PGUSER": "postgres",
                       "PGDATABASE": self.database}
        after = subprocess.run([PROGRAM, "check"], env=environment, text=True, capture_output=True)
        self.assertEqual((after.returncode, after.stdout.splitlines()[-1][:9]), (0, "errors: 0"))

    def test_check_exits_with_2_when_it_cannot_run(self):
        for self.database, arguments, complaint in [("missing", [], "does not exist"),
                                                    ("template1", [], "CREATE EXTENSION"),
                                                    ("postgres", ["--root", "x'; --"], "ERROR")]:
            done = self.colocate("check", *arguments)
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertIn(complaint, done.stderr)

    def test_mcp(self):
        self.load(schemas.chain(3))

        def request(number, method, **parameters):
            return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": parameters})
        done = self.colocate("mcp", input="\n".join([
            request(1, "initialize", protocolVersion="2024-11-05"),
            '{"jsonrpc": "2.0", "method": "notifications/initialized"}',
            request(2, "tools/list"),
            request(3, "tools/call", name="design_check"),
            request(4, "tools/call", name="plan_distribution", arguments={"root": "level0"}),
            request(5, "tools/call", name="design_check", arguments={"root": "missing"}),
            request(6, "tools/call", name="design_check", arguments={"root": 7}),
            request(7, "resources/list"), "{", "[]"]))
        hello, tools, check, plan, missing, *errors = map(json.loads, done.stdout.splitlines())
        self.assertEqual(hello["result"]["protocolVersion"], "2024-11-05")
        self.assertEqual([tool["name"] for tool in tools["result"]["tools"]], ["design_check", "plan_distribution"])
        self.assertEqual(json.loads(check["result"]["content"][0]["text"])[0]["code"], "blocked")
        self.assertIn("create_distributed_table('public.level2'", plan["result"]["content"][0]["text"])
        self.assertTrue(missing["result"]["isError"])
        self.assertEqual([(error["id"], error["error"]["code"]) for error in errors],
                         [(6, -32602), (7, -32601), (None, -32700), (None, -32600)])
        self.assertEqual(self.home.sql("SELECT count(*) FROM colocate.tables", self.database), "0")

    def measure_report(self) -> dict:
        with tempfile.TemporaryDirectory() as directory:
            page = Path(directory, "report.html")
            done = self.colocate("report", "-o", page)
            self.assertEqual(done.returncode, 0, done.stderr)
            page.write_text(page.read_text() + MEASURE)
            dom = subprocess.check_output(
                [CHROMIUM, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                 "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={directory}/profile", "--dump-dom",
                 page.as_uri()], text=True, stderr=subprocess.DEVNULL, timeout=120)
        return json.loads(re.search("<title>(.*?)</title>", dom)[1])

    @unittest.skipUnless(CHROMIUM, "needs Chromium")
    def test_report(self):
        self.load("""
            CREATE TABLE shop (shop_id int PRIMARY KEY);
            CREATE TABLE item (item_id int PRIMARY KEY);
            CREATE TABLE kind (kind_id int PRIMARY KEY);
            CREATE TABLE "<img src=x>" (shop_id int REFERENCES shop, item_id int, kind_id int);
            SELECT create_distributed_table('shop', 'shop_id'), create_distributed_table('"<img src=x>"', 'shop_id'),
                   create_distributed_table('item', 'item_id', colocate_with => 'none'),
                   create_reference_table('kind')""")
        self.assertEqual(self.measure_report(), {"tables": 4, "overlapping": 0, "outside": 0, "dashed": 1, "colours": 3,
                                                 "lit": 3, "nodes": 3, "injected": 0, "fetched": 0})

    @unittest.skipUnless(CHROMIUM, "needs Chromium")
    def test_report_of_200_tables(self):
        self.load(schemas.tree(200))
        layout = self.measure_report()
        self.assertEqual((layout["tables"], layout["overlapping"], layout["outside"]), (200, 0, 0))
