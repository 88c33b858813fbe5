
-- Rows of `shape`, which is one of the node_* views below, from every node. A node that does not answer gives
-- one row, with the error.
CREATE FUNCTION colocate.from_each_node(shape anyelement)
RETURNS TABLE (node_id int, error text, item anyelement)
LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_from_each_node';

-- The client session that each of this node's backends works for, if it has to do with other nodes.
CREATE FUNCTION colocate.served_sessions() RETURNS TABLE (pid int, session_node_id int, session_pid int)
LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_served_sessions';

CREATE VIEW colocate.node_activity AS
SELECT a.pid, coalesce(s.session_node_id, self.node_id) AS session_node_id,
       coalesce(s.session_pid, a.leader_pid, a.pid) AS session_pid,
       a.usename, a.application_name, a.client_addr, a.backend_start, a.xact_start, a.query_start,
       a.state, a.wait_event_type, a.wait_event, a.query
FROM colocate.catalog_self self, pg_stat_activity a
LEFT JOIN colocate.served_sessions() s ON s.pid = coalesce(a.leader_pid, a.pid)
WHERE a.datname = current_database();

CREATE VIEW colocate.node_lock_waits AS
SELECT waiting.session_node_id AS waiting_node_id, waiting.session_pid AS waiting_pid,
       blocking.session_node_id AS blocking_node_id, blocking.session_pid AS blocking_pid,
       l.locktype, l.mode, l.relation::regclass::text AS relation, l.waitstart AS waiting_since
FROM pg_locks l
JOIN colocate.node_activity waiting USING (pid)
CROSS JOIN unnest(pg_blocking_pids(l.pid)) AS blocker (pid)
LEFT JOIN colocate.node_activity blocking ON blocking.pid = blocker.pid
WHERE NOT l.granted;

CREATE FUNCTION colocate.synchronous_standbys() RETURNS int
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (SELECT count(*) FROM pg_stat_replication WHERE sync_state IN ('sync', 'quorum'));

CREATE VIEW colocate.node_health AS
SELECT count(*)::int AS in_doubt, clock_timestamp() - min(prepared) AS oldest_in_doubt,
       (SELECT sum(numbackends)::int FROM pg_stat_database) AS connections,
       current_setting('max_connections')::int AS max_connections,
       colocate.synchronous_standbys() AS synchronous_standbys
FROM pg_prepared_xacts
WHERE database = current_database() AND gid LIKE 'colocate\_%';

CREATE VIEW colocate.activity AS
SELECT node_id, (item).* FROM colocate.from_each_node(NULL::colocate.node_activity) WHERE error IS NULL;

CREATE VIEW colocate.lock_waits AS
WITH session AS (SELECT node_id, pid, query FROM colocate.activity)
SELECT w.node_id, (w.item).*, waiting.query AS waiting_query, blocking.query AS blocking_query
FROM colocate.from_each_node(NULL::colocate.node_lock_waits) w
LEFT JOIN session waiting ON (waiting.node_id, waiting.pid) = ((w.item).waiting_node_id, (w.item).waiting_pid)
LEFT JOIN session blocking ON (blocking.node_id, blocking.pid) = ((w.item).blocking_node_id, (w.item).blocking_pid)
WHERE w.error IS NULL;

CREATE VIEW colocate.health AS
SELECT node_id, n.host, n.port, h.error IS NULL AS reachable, (h.item).*,
       CASE
         WHEN h.error IS NOT NULL THEN h.error
         WHEN (h.item).oldest_in_doubt > '5 s' THEN 'a distributed transaction has been in doubt for over 5 s'
         WHEN (h.item).synchronous_standbys + 1 < zone.replicas
           THEN format('zone "%s" needs %s synchronous standby', zone.zone_name, zone.replicas - 1)
         WHEN (h.item).connections > 0.9 * (h.item).max_connections THEN 'nearly out of connections'
       END AS problem
FROM colocate.nodes n
JOIN colocate.from_each_node(NULL::colocate.node_health) h USING (node_id)
LEFT JOIN LATERAL (
  SELECT z.zone_name, z.replicas
  FROM colocate.catalog_zone z
  JOIN colocate.catalog_group USING (zone_name)
  JOIN colocate.catalog_shard s USING (group_id)
  WHERE s.node_id = n.node_id AND z.replicas IS NOT NULL
  ORDER BY z.replicas DESC, z.zone_name LIMIT 1) zone ON true
ORDER BY node_id;

GRANT SELECT ON colocate.node_activity, colocate.node_lock_waits, colocate.node_health,
  colocate.activity, colocate.lock_waits, colocate.health TO PUBLIC;
