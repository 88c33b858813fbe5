
CREATE VIEW colocate.nodes AS
SELECT node_id, hosts[1] AS host, ports[1] AS port,
       CASE node_id WHEN 0 THEN 'home' ELSE 'worker' END AS role,
       takes_shards OR NOT EXISTS (SELECT FROM colocate.catalog_node WHERE node_id <> 0) AS takes_shards,
       labels,
       ARRAY(SELECT host || ':' || port FROM unnest(hosts, ports) AS address (host, port)) AS addresses
FROM colocate.catalog_node
ORDER BY node_id;

CREATE VIEW colocate.tables AS
SELECT t.table_name,
       CASE WHEN t.pending THEN 'pending' WHEN t.group_id = 0 THEN 'reference' ELSE 'distributed' END AS kind,
       ARRAY(SELECT a.attname::text
             FROM unnest(t.key) WITH ORDINALITY AS k (attnum, position)
             JOIN pg_attribute a ON a.attrelid = t.table_name AND a.attnum = k.attnum
             ORDER BY k.position) AS key,
       t.group_id,
       (SELECT count(*)::int FROM colocate.catalog_shard s WHERE s.group_id = t.group_id) AS shard_count,
       coalesce(t.zone_name, g.zone_name) AS zone_name
FROM colocate.catalog_table t
LEFT JOIN colocate.catalog_group g USING (group_id);

CREATE VIEW colocate.colocation_groups AS
SELECT g.group_id, g.epoch,
       (SELECT count(*)::int FROM colocate.catalog_shard s WHERE s.group_id = g.group_id) AS shard_count,
       ARRAY(SELECT t.table_name FROM colocate.catalog_table t
             WHERE t.group_id = g.group_id ORDER BY t.table_name::text) AS tables,
       g.zone_name
FROM colocate.catalog_group g
WHERE g.group_id <> 0;

CREATE VIEW colocate.shards AS
SELECT s.shard_id, s.group_id, s.first_token, s.last_token, s.node_id,
       n.hosts[1] AS host, n.ports[1] AS port, s.pinned
FROM colocate.catalog_shard s
JOIN colocate.catalog_node n USING (node_id)
WHERE s.group_id <> 0;

GRANT SELECT ON colocate.nodes, colocate.tables, colocate.colocation_groups, colocate.shards TO PUBLIC;
