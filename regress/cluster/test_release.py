"""The release's description, and updating a filled cluster to a new version."""
import json
import os
import re
import unittest
from pathlib import Path

import psycopg

from support import REPOSITORY, Cluster
from support.cluster import PG_CONFIG, run

VERSION = re.search(r"default_version = '(.*)'", (REPOSITORY / "colocate.control").read_text())[1]
CONTENTS = """
    SELECT table_name, citus_table_type, distribution_column, colocation_id FROM citus_tables ORDER BY table_name::text;
    SELECT table_name, shardid, nodeport FROM citus_shards ORDER BY table_name::text, 2, 3;
    SELECT country, count(*), sum(total) FROM customer JOIN invoice USING (customer_id) GROUP BY 1 ORDER BY 1;
    SELECT name FROM artist WHERE artist_id = 7;"""


class Release(unittest.TestCase):
    def test_every_file_names_the_same_version(self):
        meta = json.loads((REPOSITORY / "META.json").read_text())
        self.assertEqual({meta["version"], meta["provides"]["colocate"]["version"]}, {VERSION})
        self.assertIn(f"\n## {VERSION}\n", (REPOSITORY / "CHANGELOG.md").read_text())


@unittest.skipUnless("PRIVATE_POSTGRES" in os.environ, "it adds a script to the installation")
class Update(unittest.TestCase):
    """Starts at the oldest version that can be installed, and ends at one that this test makes up."""

    def setUp(self):
        script = Path(run(PG_CONFIG, "--sharedir").strip()) / f"extension/colocate--{VERSION}--next.sql"
        script.write_text("CREATE FUNCTION colocate.added_by_update() RETURNS int RETURN 1;")
        script.chmod(0o644)
        self.addCleanup(script.unlink)

    def test_a_node_with_another_version_is_refused(self):
        with Cluster(workers=0, spares=1) as cluster:
            cluster.spares[0].sql("ALTER EXTENSION colocate UPDATE TO 'next'")
            with self.assertRaisesRegex(psycopg.errors.ObjectNotInPrerequisiteState,
                                        f"(?s)not compatible.*colocate next.*colocate {VERSION}"):
                cluster.add(cluster.spares[0])

    def test_a_filled_cluster_keeps_its_rows_and_placements(self):
        with Cluster(workers=2, bare=True) as cluster:
            home = cluster.home
            oldest = home.sql("""SELECT version FROM pg_available_extension_versions
                                 WHERE name = 'colocate' AND version <> 'next'
                                 ORDER BY string_to_array(version, '.')::int[] LIMIT 1""")
            for node in cluster.nodes:
                node.sql(f"CREATE EXTENSION colocate VERSION '{oldest}'")
            home.rows("SELECT citus_set_coordinator_host('127.0.0.1', %s)", [home.port])
            for node in cluster.workers:
                cluster.add(node)
            home.load(REPOSITORY / "bench/music_store/load.sql", scale=0.002)
            before = home.sql(CONTENTS)

            home.sql("ALTER EXTENSION colocate UPDATE TO 'next'")

            for node in cluster.nodes:
                self.assertEqual(node.sql("""SELECT extversion, colocate.added_by_update()
                                             FROM pg_extension WHERE extname = 'colocate'"""), "next|1")
                self.assertEqual(node.sql(CONTENTS), before)
            self.assertEqual(home.sql("""UPDATE invoice SET total = 0;
                                         ALTER TABLE invoice ADD note text DEFAULT 'updated';
                                         SELECT DISTINCT total, note FROM invoice"""), "0.00|updated")
