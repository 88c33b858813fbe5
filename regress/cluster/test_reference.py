"""The reference pages list every function, view, setting and error, and Citus's names keep their signatures."""
import os
import re
import unittest
from pathlib import Path

from support import REPOSITORY, ClusterTestCase
from support.cluster import PG_CONFIG, run

REFERENCE = REPOSITORY / "citus_style_docs/reference"
OTHER_ERRORS = REFERENCE / "errors.md"
INTRODUCTION = """# Other errors

The errors that the other reference pages do not explain. `…` stands for a name or a value.

| SQLSTATE | Message | Detail and hint |
|---|---|---|
"""
STRING = r'(?:\s*"(?:[^"\\]|\\.)*")+'
SQL_STRING = r"\s*=\s*(?:format\(\s*)?'((?:[^']|'')*)'"
PLACEHOLDER = re.compile(r"%(?:[.*\dlz]*[sdumxfIL])")
MODE = "shard_transfer_mode text DEFAULT 'auto'::text"
DISTRIBUTE = ("table_name regclass, distribution_column text, distribution_type text DEFAULT 'hash'::text, "
              "colocate_with text DEFAULT 'default'::text, shard_count integer DEFAULT NULL::integer")
NODE = "nodename text, nodeport integer"
CITUS_FUNCTIONS = f"""
create_distributed_table({DISTRIBUTE}) void
create_distributed_table_concurrently({DISTRIBUTE}) void
create_reference_table(table_name regclass) void
undistribute_table(table_name regclass, cascade_via_foreign_keys boolean DEFAULT false) void
alter_distributed_table(table_name regclass, distribution_column text DEFAULT NULL::text,
  shard_count integer DEFAULT NULL::integer, colocate_with text DEFAULT NULL::text,
  cascade_to_colocated boolean DEFAULT NULL::boolean) void
update_distributed_table_colocation(table_name regclass, colocate_with text) void
truncate_local_data_after_distributing_table(table_name regclass) void
create_distributed_function(function_name regprocedure, distribution_arg_name text DEFAULT NULL::text,
  colocate_with text DEFAULT 'default'::text, force_delegation boolean DEFAULT NULL::boolean) void
get_shard_id_for_distribution_column(table_name regclass, distribution_value "any" DEFAULT NULL::unknown) bigint
isolate_tenant_to_new_shard(table_name regclass, tenant_id "any", cascade_option text DEFAULT ''::text, {MODE}) bigint
rebalance_table_shards(relation regclass DEFAULT NULL::regclass, threshold real DEFAULT NULL::real,
  max_shard_moves integer DEFAULT 1000000, excluded_shard_list bigint[] DEFAULT '{{}}'::bigint[], {MODE},
  drain_only boolean DEFAULT false, rebalance_strategy name DEFAULT NULL::name) void
run_command_on_workers(command text, parallel boolean DEFAULT true, OUT nodename text, OUT nodeport integer,
  OUT success boolean, OUT result text) SETOF record
citus_add_node({NODE}) integer
citus_remove_node({NODE}) void
citus_set_coordinator_host(host text, port integer DEFAULT (current_setting('port'::text))::integer) void
citus_update_node(node_id integer, new_node_name text, new_node_port integer) void
citus_drain_node({NODE}, {MODE}) void
citus_set_node_property({NODE}, property text, value boolean) void
citus_get_active_worker_nodes(OUT node_name text, OUT node_port bigint) SETOF record
citus_rebalance_start(rebalance_strategy name DEFAULT NULL::name, drain_only boolean DEFAULT false, {MODE}) bigint
citus_rebalance_wait() void
citus_rebalance_stop() void
citus_rebalance_status() TABLE(job_id bigint, state text, job_type name, description text,
  started_at timestamp with time zone, finished_at timestamp with time zone, details jsonb)
citus_move_shard_placement(shard_id bigint, source_node_name text, source_node_port integer, target_node_name text,
  target_node_port integer, {MODE}) void
citus_table_size(logicalrelid regclass) bigint
citus_total_relation_size(logicalrelid regclass) bigint
citus_schema_distribute(schemaname regnamespace) void
citus_schema_undistribute(schemaname regnamespace) void
citus_create_restore_point(name text) pg_lsn
"""
CITUS_VIEWS = {
    "citus_tables": "table_name, citus_table_type, distribution_column, colocation_id, table_size, shard_count, "
                    "table_owner, access_method",
    "citus_shards": "table_name, shardid, shard_name, citus_table_type, colocation_id, nodename, nodeport, shard_size",
    "citus_nodes": "nodename, nodeport, role, active",
    "citus_stat_tenants": "nodeid, colocation_id, tenant_attribute, read_count_in_this_period, "
                          "read_count_in_last_period, query_count_in_this_period, query_count_in_last_period, "
                          "cpu_usage_in_this_period, cpu_usage_in_last_period",
    "citus_stat_statements": "queryid, userid, dbid, query, executor, partition_key, calls",
    "citus_lock_waits": "waiting_gpid, blocking_gpid, blocked_statement, current_statement_in_blocking_process, "
                        "waiting_nodeid, blocking_nodeid",
}


def explaining_pages() -> str:
    return "".join(page.read_text() for page in REFERENCE.glob("*.md") if page != OTHER_ERRORS)


def errors_in_source():
    """Yields each error's condition name, message, detail and hint, as far as they are literals."""
    def literal(function: str, report: str) -> str:
        found = re.search(rf"\b{function}\(({STRING})", report)
        return "".join(re.findall(r'"((?:[^"\\]|\\.)*)"', found[1])).replace('\\"', '"') if found else ""

    def option(name: str, statement: str) -> str:
        found = re.search(name + SQL_STRING, statement)
        return found[1].replace("''", "'") if found else ""

    for path in [*REPOSITORY.glob("src/*/*.cpp"), *REPOSITORY.glob("include/*/*/*.hpp")]:
        for report in re.findall(r'ereport\(\s*(?:ERROR|FATAL),((?:[^;"]|"(?:[^"\\]|\\.)*")*);', path.read_text()):
            code = re.search(r"errcode\((ERRCODE_\w+)\)", report)
            yield (code[1] if code else "", *(literal(part, report) for part in ("errmsg", "errdetail", "errhint")))
    for path in REPOSITORY.glob("sql/*.sql"):
        for code, statement in re.findall(r"RAISE ([a-z_]+) USING((?:[^;']|'[^']*')*);", path.read_text()):
            yield f"ERRCODE_{code.upper()}", *(option(part, statement) for part in ("MESSAGE", "DETAIL", "HINT"))


def sqlstates() -> dict:
    header = Path(run(PG_CONFIG, "--includedir-server").strip()) / "utils/errcodes.h"
    return {name: "".join(re.findall(r"'(\w)'", code))
            for name, code in re.findall(r"#define (\w+) MAKE_SQLSTATE(.*)", header.read_text())}


class Errors(unittest.TestCase):
    maxDiff = None

    def test_every_error_is_listed(self):
        explained, codes, rows = explaining_pages(), sqlstates(), set()
        for code, message, detail, hint in errors_in_source():
            if max((part.strip(' "') for part in PLACEHOLDER.split(message)), key=len) not in explained:
                advice = " ".join(part for part in (detail, hint) if PLACEHOLDER.sub("", part).strip())
                rows.add((PLACEHOLDER.sub("…", message), codes.get(code, "varies"), PLACEHOLDER.sub("…", advice)))
        page = INTRODUCTION + "".join(f"| {code} | {message} | {advice} |\n" for message, code, advice in sorted(rows))
        if os.environ.get("ACCEPT"):
            OTHER_ERRORS.write_text(page)
        self.assertEqual(OTHER_ERRORS.read_text(), page, "`make test ONLY=reference.Errors ACCEPT=1` rewrites the page")


class Names(ClusterTestCase):
    workers = 1

    def test_every_function_view_and_setting_is_listed(self):
        names = self.home.sql(r"""
            WITH member AS (SELECT classid, objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
                            WHERE deptype = 'e' AND extname = 'colocate')
            SELECT proname FROM pg_proc p WHERE (p.tableoid, p.oid) IN (TABLE member)
            UNION SELECT relname FROM pg_class c WHERE (c.tableoid, c.oid) IN (TABLE member) AND relkind = 'v'
            UNION SELECT name FROM pg_settings WHERE name ~ '^(colocate|citus)\.'""").split()
        self.assertIn("colocate.shard_count", names)
        pages = explaining_pages()
        self.assertEqual([name for name in names if not re.search(rf"[`. ]{re.escape(name)}[`(\s]", pages)], [])

    def test_citus_names_resolve_under_any_search_path(self):
        session = self.connect(options="-c search_path=")
        for signature in CITUS_FUNCTIONS.replace("\n  ", " ").strip().splitlines():
            found = session.execute("SELECT format('%%s(%%s) %%s', proname, pg_get_function_arguments(oid), "
                                    "pg_get_function_result(oid)) FROM pg_proc WHERE oid = %s::regproc",
                                    [signature.split("(")[0]])
            self.assertEqual(found.fetchall(), [(signature,)])
        for view, columns in CITUS_VIEWS.items():
            self.assertEqual(", ".join(column.name for column in session.execute(f"TABLE {view}").description), columns)

    def test_citus_settings_act_as_their_twins(self):
        self.assertEqual(self.home.sql("""
            SHOW citus.shard_count; SHOW citus.enable_repartition_joins;
            SET citus.shard_count = 5; SET citus.enable_repartition_joins = on;
            SET citus.multi_shard_modify_mode = 'sequential';
            CREATE TABLE pair WITH (colocate.key = 'a') AS SELECT n AS a, -n AS b FROM generate_series(-3, 3) n;
            SELECT shard_count FROM citus_tables;
            SELECT count(*) FROM pair x JOIN pair y ON x.a = y.b""").split(), ["32", "off", "5", "7"])
