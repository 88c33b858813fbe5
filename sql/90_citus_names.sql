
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
