
-- Nodes

CREATE FUNCTION pg_catalog.citus_add_node(nodename text, nodeport int) RETURNS int
LANGUAGE sql STRICT RETURN colocate.add_node(nodename, nodeport);

CREATE FUNCTION pg_catalog.citus_remove_node(nodename text, nodeport int) RETURNS void
LANGUAGE sql STRICT RETURN colocate.remove_node(colocate.node_at(nodename, nodeport));

CREATE FUNCTION pg_catalog.citus_update_node(node_id int, new_node_name text, new_node_port int) RETURNS void
LANGUAGE sql STRICT RETURN colocate.set_node_addresses(node_id, ARRAY[new_node_name], ARRAY[new_node_port]);

CREATE FUNCTION pg_catalog.citus_set_coordinator_host(host text, port int DEFAULT current_setting('port')::int)
RETURNS void LANGUAGE sql STRICT RETURN colocate.set_node_addresses(0, ARRAY[host], ARRAY[port]);

CREATE FUNCTION pg_catalog.citus_set_node_property(nodename text, nodeport int, property text, value boolean)
RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF property <> 'shouldhaveshards' THEN
    RAISE invalid_parameter_value USING MESSAGE = format('a node has no property "%s"', property),
      HINT = 'The only property is "shouldhaveshards".';
  END IF;
  PERFORM colocate.alter_node(colocate.node_at(nodename, nodeport), takes_shards => value);
END $$;

CREATE FUNCTION pg_catalog.citus_get_active_worker_nodes(OUT node_name text, OUT node_port bigint)
RETURNS SETOF record LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT host, port FROM colocate.nodes WHERE role = 'worker' ORDER BY node_id;
END;

-- The extension may not create a view in pg_catalog, but it may move one there.
CREATE VIEW colocate.citus_nodes AS
SELECT host AS nodename, port AS nodeport, CASE role WHEN 'home' THEN 'coordinator' ELSE role END AS role,
       true AS active
FROM colocate.nodes;
GRANT SELECT ON colocate.citus_nodes TO PUBLIC;
ALTER VIEW colocate.citus_nodes SET SCHEMA pg_catalog;
-- Sizes. Unlike PostgreSQL's functions, these include a table's partitions.
CREATE FUNCTION pg_catalog.citus_relation_size(logicalrelid regclass) RETURNS bigint LANGUAGE sql STRICT
  RETURN coalesce((SELECT sum(colocate.main_fork_size(relid))::bigint FROM pg_partition_tree(logicalrelid)),
                  colocate.main_fork_size(logicalrelid));

CREATE FUNCTION pg_catalog.citus_table_size(logicalrelid regclass) RETURNS bigint LANGUAGE sql STRICT
  RETURN coalesce((SELECT sum(colocate.table_size(relid))::bigint FROM pg_partition_tree(logicalrelid)),
                  colocate.table_size(logicalrelid));

CREATE FUNCTION pg_catalog.citus_total_relation_size(logicalrelid regclass) RETURNS bigint LANGUAGE sql STRICT
  RETURN coalesce((SELECT sum(colocate.total_relation_size(relid))::bigint FROM pg_partition_tree(logicalrelid)),
                  colocate.total_relation_size(logicalrelid));

-- Schemas, tables and shards

CREATE FUNCTION pg_catalog.citus_schema_distribute(schemaname regnamespace) RETURNS void
LANGUAGE sql STRICT RETURN colocate.distribute_schema(schemaname);

CREATE FUNCTION pg_catalog.citus_schema_undistribute(schemaname regnamespace) RETURNS void
LANGUAGE sql STRICT RETURN colocate.undistribute_schema(schemaname);

CREATE VIEW colocate.citus_tables AS
SELECT t.table_name,
       CASE WHEN s.schema_name IS NULL THEN t.kind ELSE 'schema' END AS citus_table_type,
       coalesce(nullif(array_to_string(t.key, ', '), ''), '<none>') AS distribution_column,
       t.group_id AS colocation_id,
       pg_size_pretty(z.bytes) AS table_size,
       t.shard_count::bigint,
       pg_get_userbyid(c.relowner) AS table_owner,
       am.amname AS access_method
FROM colocate.tables t
JOIN pg_class c ON c.oid = t.table_name
LEFT JOIN pg_am am ON am.oid = c.relam
LEFT JOIN colocate.schemas s ON s.schema_name = c.relnamespace AND s.group_id = t.group_id
LEFT JOIN (SELECT table_name, sum(bytes) AS bytes FROM colocate.placed_sizes GROUP BY 1) z USING (table_name)
WHERE t.kind <> 'pending'
ORDER BY t.table_name::text;

-- A node's shards share one table, so each is given an equal part of its size.
CREATE VIEW colocate.citus_shards AS
SELECT t.table_name, s.shard_id AS shardid, t.table_name::text AS shard_name, t.citus_table_type, t.colocation_id,
       n.host AS nodename, n.port AS nodeport,
       (coalesce(z.bytes, 0) / count(*) OVER (PARTITION BY t.table_name, n.node_id))::bigint AS shard_size
FROM (SELECT table_name, citus_table_type, colocation_id FROM colocate.citus_tables) t
JOIN colocate.catalog_shard s ON s.group_id = t.colocation_id
JOIN colocate.nodes n ON n.node_id = s.node_id OR s.group_id = 0
LEFT JOIN colocate.placed_sizes z ON z.table_name = t.table_name AND z.node_id = CASE s.group_id
  WHEN 0 THEN (SELECT node_id FROM colocate.catalog_self) ELSE s.node_id END;

GRANT SELECT ON colocate.citus_tables, colocate.citus_shards TO PUBLIC;
ALTER VIEW colocate.citus_tables SET SCHEMA pg_catalog;
ALTER VIEW colocate.citus_shards SET SCHEMA pg_catalog;
-- Moving shards

CREATE FUNCTION pg_catalog.citus_drain_node(nodename text, nodeport int, shard_transfer_mode text DEFAULT 'auto')
RETURNS void LANGUAGE sql STRICT
RETURN colocate.drain_node(colocate.node_at(nodename, nodeport), shard_transfer_mode);

CREATE FUNCTION pg_catalog.citus_move_shard_placement(
  shard_id bigint, source_node_name text, source_node_port int, target_node_name text, target_node_port int,
  shard_transfer_mode text DEFAULT 'auto')
RETURNS void LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  holder int := (SELECT node_id FROM colocate.shards s WHERE s.shard_id = citus_move_shard_placement.shard_id);
BEGIN
  IF holder <> colocate.node_at(source_node_name, source_node_port) THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('shard %s is not on %s:%s', shard_id, source_node_name, source_node_port),
      HINT = 'The view colocate.shards says where it is.';
  END IF;
  PERFORM colocate.move_shard(shard_id, colocate.node_at(target_node_name, target_node_port), shard_transfer_mode);
END $$;

CREATE FUNCTION pg_catalog.citus_rebalance_start(
  rebalance_strategy name DEFAULT NULL, drain_only boolean DEFAULT false, shard_transfer_mode text DEFAULT 'auto')
RETURNS bigint LANGUAGE sql
RETURN colocate.start_job(format(
  'SELECT pg_catalog.rebalance_table_shards(rebalance_strategy => %L, drain_only => %L, shard_transfer_mode => %L)',
  rebalance_strategy, drain_only, shard_transfer_mode));

CREATE FUNCTION pg_catalog.citus_rebalance_wait() RETURNS void LANGUAGE sql RETURN colocate.wait_for_job();

CREATE FUNCTION pg_catalog.citus_rebalance_stop() RETURNS void LANGUAGE sql RETURN colocate.cancel_job();

CREATE FUNCTION pg_catalog.citus_rebalance_status()
RETURNS TABLE (job_id bigint, state text, job_type name, description text, started_at timestamptz,
               finished_at timestamptz, details jsonb) LANGUAGE sql
BEGIN ATOMIC
  SELECT job_id, state, 'rebalance'::name, description, started_at, finished_at, to_jsonb(jobs)
  FROM colocate.jobs WHERE description = 'rebalance' ORDER BY job_id DESC LIMIT 1;
END;
-- Workload statistics

CREATE VIEW colocate.citus_stat_statements AS
SELECT queryid, userid, (SELECT oid FROM pg_database WHERE datname = current_database()) AS dbid, query,
       'adaptive'::text AS executor, NULL::text AS partition_key, calls
FROM colocate.stat_statements;

CREATE VIEW colocate.citus_stat_tenants AS
SELECT s.node_id AS nodeid, t.group_id AS colocation_id, min(tenant) AS tenant_attribute,
       sum(reads) FILTER (WHERE period = 'this')::int AS read_count_in_this_period,
       sum(reads) FILTER (WHERE period = 'last')::int AS read_count_in_last_period,
       sum(calls) FILTER (WHERE period = 'this')::int AS query_count_in_this_period,
       sum(calls) FILTER (WHERE period = 'last')::int AS query_count_in_last_period,
       sum(total_ms / 1000) FILTER (WHERE period = 'this') AS cpu_usage_in_this_period,
       sum(total_ms / 1000) FILTER (WHERE period = 'last') AS cpu_usage_in_last_period
FROM colocate.tenant_counters() t
JOIN colocate.catalog_shard s ON s.group_id = t.group_id AND t.token BETWEEN s.first_token AND s.last_token
GROUP BY s.node_id, t.group_id, t.token
ORDER BY sum(calls) FILTER (WHERE period <> 'total') DESC;

ALTER VIEW colocate.citus_stat_statements SET SCHEMA pg_catalog;
ALTER VIEW colocate.citus_stat_tenants SET SCHEMA pg_catalog;
GRANT SELECT ON citus_stat_statements, citus_stat_tenants TO PUBLIC;

-- Transactions

CREATE FUNCTION pg_catalog.citus_create_restore_point(name text) RETURNS pg_lsn
LANGUAGE sql STRICT RETURN colocate.create_restore_point(name);

CREATE VIEW colocate.citus_lock_waits AS
SELECT waiting_node_id * 10000000000 + waiting_pid AS waiting_gpid,
       blocking_node_id * 10000000000 + blocking_pid AS blocking_gpid,
       waiting_query AS blocked_statement, blocking_query AS current_statement_in_blocking_process,
       waiting_node_id AS waiting_nodeid, blocking_node_id AS blocking_nodeid
FROM colocate.lock_waits;
ALTER VIEW colocate.citus_lock_waits SET SCHEMA pg_catalog;
GRANT SELECT ON citus_lock_waits TO PUBLIC;
