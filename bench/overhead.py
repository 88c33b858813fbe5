#!/usr/bin/python3
"""What colocate adds to statements on an undistributed table, and its statistics to a point read, in instructions:
the differences are too small to time.

callgrind runs a node's data directory as a single-user backend, with and without the extension or the statistics.
"""
import re
import shutil

from support.cluster import BIN, Cluster, exit_on_sigterm

TABLE = """
CREATE TABLE note (id int PRIMARY KEY, body text);
INSERT INTO note SELECT n, md5(n::text) FROM generate_series(1, 50000) n;
CREATE TABLE spread AS TABLE note;
ALTER TABLE spread ADD PRIMARY KEY (id);
SELECT create_distributed_table('spread', 'id');
VACUUM ANALYZE note, spread;"""
PREPARE = "PREPARE find (int) AS SELECT * FROM note WHERE id = $1;\n"
STATEMENTS = {
    "Point read, literal SQL": "SELECT * FROM note WHERE id = {};",
    "Point read, `EXECUTE`": "EXECUTE find ({});",
    "One-row update": "UPDATE note SET body = 'x' WHERE id = {};",
    "One-row insert": "INSERT INTO note VALUES (-{}, 'x');",
    "A join with a sum": "SELECT sum(length(b.body)) FROM note a JOIN note b ON b.id = a.id + 1 WHERE a.id = {};",
}
OWN_READ = "SELECT * FROM spread WHERE id = {};"
FEW, MANY = 100, 600


def instructions(node, setting: str, statement: str, count: int) -> int:
    data = node.data.with_name("copy")
    shutil.rmtree(data, ignore_errors=True)
    node.run_as_server("cp", "-Rp", node.data, data)
    script, counts = data / "script.sql", data / "callgrind.out"
    script.write_text(PREPARE + "".join(statement.format(n) + "\n" for n in range(1, count + 1)))
    node.run_as_server("sh", "-c", 'exec "$@" < "$0"', script, "valgrind", "--tool=callgrind",
                       f"--callgrind-out-file={counts}", BIN / "postgres", "--single", "-D", data,
                       "-c", setting, "-c", "exit_on_error=on", "postgres")
    return int(re.search(r"^summary: (\d+)", counts.read_text(), re.MULTILINE)[1])


def compare(node, title: str, statement: str, setting_without: str) -> None:
    without, usual = ((instructions(node, setting, statement, MANY) - instructions(node, setting, statement, FEW))
                      / (MANY - FEW) for setting in (setting_without, "shared_preload_libraries=colocate"))
    print(f"| {title} | {without:,.0f} | {usual:,.0f} | {usual / without - 1:.1%} |", flush=True)


def main() -> None:
    exit_on_sigterm()
    with Cluster(workers=1) as cluster:
        cluster.home.sql(TABLE)
        for node in cluster.nodes:
            node.stop()
        print("| Instructions | Without | With | Added |\n| --- | --: | --: | --: |")
        for title, statement in STATEMENTS.items():
            compare(cluster.home, title, statement, "shared_preload_libraries=")
        compare(cluster.workers[0], "Statistics, for a read on its owner", OWN_READ, "colocate.track_statistics=off")


if __name__ == "__main__":
    main()
