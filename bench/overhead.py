#!/usr/bin/python3
"""What colocate adds to statements on an undistributed table, in instructions: the difference is too small to time.

callgrind runs the home node's data directory as a single-user backend, with and without the extension loaded.
"""
import re
import shutil

from support.cluster import BIN, Cluster, exit_on_sigterm

TABLE = """
CREATE TABLE note (id int PRIMARY KEY, body text);
INSERT INTO note SELECT n, md5(n::text) FROM generate_series(1, 50000) n;
VACUUM ANALYZE note;"""
PREPARE = "PREPARE find (int) AS SELECT * FROM note WHERE id = $1;\n"
STATEMENTS = {
    "Point read, literal SQL": "SELECT * FROM note WHERE id = {};",
    "Point read, `EXECUTE`": "EXECUTE find ({});",
    "One-row update": "UPDATE note SET body = 'x' WHERE id = {};",
    "One-row insert": "INSERT INTO note VALUES (-{}, 'x');",
    "A join with a sum": "SELECT sum(length(b.body)) FROM note a JOIN note b ON b.id = a.id + 1 WHERE a.id = {};",
}
FEW, MANY = 100, 600


def instructions(home, library: str, statement: str, count: int) -> int:
    data = home.data.with_name("copy")
    shutil.rmtree(data, ignore_errors=True)
    home.run_as_server("cp", "-Rp", home.data, data)
    script, counts = data / "script.sql", data / "callgrind.out"
    script.write_text(PREPARE + "".join(statement.format(n) + "\n" for n in range(1, count + 1)))
    home.run_as_server("sh", "-c", 'exec "$@" < "$0"', script, "valgrind", "--tool=callgrind",
                       f"--callgrind-out-file={counts}", BIN / "postgres", "--single", "-D", data,
                       "-c", f"shared_preload_libraries={library}", "-c", "exit_on_error=on", "postgres")
    return int(re.search(r"^summary: (\d+)", counts.read_text(), re.MULTILINE)[1])


def main() -> None:
    exit_on_sigterm()
    with Cluster(workers=1) as cluster:
        cluster.home.sql(TABLE)
        cluster.home.stop()
        print("| Instructions | Without colocate | With it | Added |\n| --- | --: | --: | --: |")
        for title, statement in STATEMENTS.items():
            plain, ours = ((instructions(cluster.home, library, statement, MANY)
                            - instructions(cluster.home, library, statement, FEW)) / (MANY - FEW)
                           for library in ("", "colocate"))
            print(f"| {title} | {plain:,.0f} | {ours:,.0f} | {ours / plain - 1:.1%} |", flush=True)


if __name__ == "__main__":
    main()
