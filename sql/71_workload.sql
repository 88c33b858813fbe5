-- Where the load goes. Each node counts the statements that it coordinates, and the views add them up.

CREATE FUNCTION colocate.statement_counters()
  RETURNS TABLE (userid oid, shape bigint, queryid bigint, query text, reach text, calls bigint,
                 multi_node_calls bigint, total_ms float8, nodes bigint, bytes bigint, tables text, exchange text)
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_statement_counters';

CREATE FUNCTION colocate.tenant_counters()
  RETURNS TABLE (group_id int, token bigint, tenant text, period text, calls bigint, reads bigint, total_ms float8)
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_tenant_counters';

CREATE FUNCTION colocate.node_counters() RETURNS TABLE (node_id int, calls bigint)
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_node_counters';

CREATE FUNCTION colocate.stat_reset() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_stat_reset';
REVOKE ALL ON FUNCTION colocate.stat_reset() FROM PUBLIC;

CREATE VIEW colocate.stat_statements AS
SELECT userid, min(queryid) AS queryid, min(query) AS query, reach,
       sum(calls)::bigint AS calls,
       sum(total_ms) AS total_ms,
       sum(total_ms) / sum(calls) AS mean_ms,
       (sum(nodes) / sum(calls))::float8 AS mean_nodes,
       sum(bytes)::bigint AS bytes_moved,
       min(exchange) AS exchange,
       sum(total_ms) / nullif(sum(sum(total_ms)) OVER (), 0) AS time_share,
       (sum(sum(multi_node_calls)) OVER () / sum(sum(calls)) OVER ())::float8 AS multi_node_share
FROM colocate.statement_counters()
GROUP BY userid, shape, reach
ORDER BY total_ms DESC;

CREATE VIEW colocate.stat_tenants AS
SELECT t.group_id, t.tenant, s.shard_id, s.node_id, t.calls, t.reads, t.calls - t.reads AS writes, t.total_ms
FROM (SELECT group_id, token, min(tenant) AS tenant, sum(calls)::bigint AS calls, sum(reads)::bigint AS reads,
             sum(total_ms) AS total_ms
      FROM colocate.tenant_counters() WHERE period = 'total' GROUP BY group_id, token) t
JOIN colocate.catalog_shard s ON s.group_id = t.group_id AND t.token BETWEEN s.first_token AND s.last_token
ORDER BY t.calls DESC, t.tenant;

CREATE VIEW colocate.stat_nodes AS
SELECT node_id, coalesce(sum(c.calls), 0)::bigint AS calls,
       (coalesce(sum(c.calls), 0) / nullif(sum(sum(c.calls)) OVER (), 0))::float8 AS share
FROM colocate.catalog_node LEFT JOIN colocate.node_counters() c USING (node_id)
GROUP BY node_id
ORDER BY node_id;

GRANT SELECT ON colocate.stat_statements, colocate.stat_tenants, colocate.stat_nodes TO PUBLIC;

CREATE FUNCTION colocate.sample_table(relation regclass, sample_pages int)
  RETURNS TABLE (tenant text, shard_id bigint, node_id int, estimated_rows bigint)
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_sample_table';

-- Without a table: every distributed table that the caller may read.
CREATE FUNCTION colocate.sample_tenants(relation regclass DEFAULT NULL, sample_pages int DEFAULT 1000)
  RETURNS TABLE (table_name regclass, tenant text, shard_id bigint, node_id int, estimated_rows bigint)
BEGIN ATOMIC
  SELECT t.table_name, s.*
  FROM (SELECT relation WHERE relation IS NOT NULL
        UNION ALL
        SELECT c.oid FROM colocate.tables JOIN pg_class c ON c.oid = table_name
        WHERE relation IS NULL AND kind = 'distributed' AND has_table_privilege(c.oid, 'SELECT')
          AND has_schema_privilege(c.relnamespace, 'USAGE')) AS t (table_name),
       colocate.sample_table(t.table_name, sample_pages) s;
END;

CREATE FUNCTION colocate.largest_tenants(relation regclass DEFAULT NULL, top int DEFAULT 10,
                                         sample_pages int DEFAULT 1000)
  RETURNS TABLE (table_name regclass, tenant text, shard_id bigint, node_id int, estimated_rows bigint,
                 share float8, node_share float8)
BEGIN ATOMIC
  SELECT table_name, tenant, shard_id, node_id, estimated_rows, estimated_rows / total, on_node / total
  FROM (SELECT *, sum(estimated_rows) OVER (PARTITION BY table_name)::float8 AS total,
               sum(estimated_rows) OVER (PARTITION BY table_name, node_id) AS on_node,
               row_number() OVER (PARTITION BY table_name ORDER BY estimated_rows DESC, tenant) AS rank
        FROM colocate.sample_tenants(relation, sample_pages)) s
  WHERE rank <= top
  ORDER BY table_name::text, rank;
END;

CREATE FUNCTION colocate.node_shares(relation regclass DEFAULT NULL, sample_pages int DEFAULT 1000)
  RETURNS TABLE (table_name regclass, node_id int, estimated_rows bigint, share float8)
BEGIN ATOMIC
  SELECT table_name, node_id, sum(estimated_rows),
         sum(estimated_rows) / sum(sum(estimated_rows)) OVER (PARTITION BY table_name)
  FROM colocate.sample_tenants(relation, sample_pages)
  GROUP BY table_name, node_id
  ORDER BY table_name::text, node_id;
END;

CREATE FUNCTION colocate.workload_check()
  RETURNS TABLE (severity text, code text, table_name regclass, message text, fix text, sql text)
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_workload_check';

CREATE FUNCTION colocate.evaluate_key(root regclass, top int DEFAULT 50)
  RETURNS TABLE (query text, calls bigint, total_ms float8, time_share float8, reach text, note text)
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_evaluate_key';
