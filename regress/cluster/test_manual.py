"""Runs the SQL examples of the README and the manual. Each page gets a fresh database with three workers.

A page's `sql` blocks run in order, in one session. A `text` block straight after one is how psql's output must end,
apart from spacing and row counts; a line of `...` stands for any lines. An error that is not shown fails.
A block marked `sql sketch` is not run, and `<!-- sql: ... -->` is run but not shown.
"""
import re
import subprocess
import unittest

from support import BIN, REPOSITORY, Cluster
from support.scripts import DATABASE, TIMEOUT, SharedCluster

MANUAL = REPOSITORY / "citus_style_docs"
EXAMPLE = re.compile(r"^<!-- sql:(?P<hidden>.*?)-->"
                     r"|^```sql\n(?P<sql>.*?)^```\n(?:\n?```text\n(?P<output>.*?)^```)?", re.MULTILINE | re.DOTALL)
NAMES_A_SERVER = re.compile(r"(add_node|update_node|set_coordinator_host|add_standby)\s*\(\s*(\d+,\s*)?'")
NO_ERRORS = r"(?:(?!ERROR:).*\n)*"
SEPARATOR = "-- next example --"


def significant_lines(text: str) -> list[str]:
    lines = (" ".join(line.split()) for line in re.sub(r"(?m)^psql:.*?:\d+: ", "", text).splitlines())
    return [line for line in lines if not re.fullmatch(r"[-+]*|\(\d+ rows?\)", line)]


class Manual(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.shared = SharedCluster(Cluster)
        cls.addClassCleanup(cls.shared.close)

    def run_examples(self, examples: list[re.Match]) -> None:
        script = "".join(f"{example['sql'] or example['hidden']}\n\\echo '{SEPARATOR}'\n" for example in examples)
        self.assertNotRegex(script, NAMES_A_SERVER, "mark an example that names a server as `sql sketch`")
        with self.shared.fresh_database() as cluster:
            done = subprocess.run([BIN / "psql", "-Xq", cluster.home.dsn(DATABASE)], input=script, text=True,
                                  stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=REPOSITORY, timeout=TIMEOUT)
        self.assertEqual(done.returncode, 0, done.stdout[-1000:])
        for example, output in zip(examples, done.stdout.split(SEPARATOR)):
            got = "".join(f"{line}\n" for line in significant_lines(output))
            if example["output"] is None:
                self.assertNotIn("ERROR:", got, f"in\n{example[0]}")
                continue
            pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + r"\n"
                              for line in significant_lines(example["output"]))
            self.assertTrue(re.fullmatch(NO_ERRORS + pattern, got), f"\n{example[0]}\nprints instead\n{output}")

    def test_links_lead_somewhere(self):
        broken = [f"{page.name}: {target}" for page in PAGES
                  for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text())
                  if not (page.parent / target).exists()]
        self.assertEqual(broken, [])


PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted(MANUAL.rglob("*.md"))]
for page in PAGES:
    if found := list(EXAMPLE.finditer(page.read_text())):
        name = re.sub(r"\W", "_", str(page.relative_to(REPOSITORY).with_suffix("")).removeprefix(f"{MANUAL.name}/"))
        setattr(Manual, f"test_{name}", lambda self, examples=found: self.run_examples(examples))
