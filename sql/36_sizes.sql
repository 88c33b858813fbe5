-- The planner puts these in the place of pg_relation_size, pg_table_size, pg_indexes_size and
-- pg_total_relation_size.
CREATE FUNCTION colocate.main_fork_size(relation regclass) RETURNS bigint
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_main_fork_size';

CREATE FUNCTION colocate.fork_size(relation regclass, fork text) RETURNS bigint
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_fork_size';

CREATE FUNCTION colocate.table_size(relation regclass) RETURNS bigint
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_table_size';

CREATE FUNCTION colocate.indexes_size(relation regclass) RETURNS bigint
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_indexes_size';

CREATE FUNCTION colocate.total_relation_size(relation regclass) RETURNS bigint
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_total_relation_size';

-- Each node's part of pg_total_relation_size, with one call to each node.
CREATE FUNCTION colocate.relation_sizes(relations regclass[], OUT relation regclass, OUT node_id int, OUT bytes bigint)
  RETURNS SETOF record LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_relation_sizes';

CREATE FUNCTION colocate.node_sizes(relation regclass, OUT node_id int, OUT bytes bigint) RETURNS SETOF record
LANGUAGE sql STRICT ROWS 10
BEGIN ATOMIC
  SELECT s.node_id, s.bytes FROM colocate.relation_sizes(ARRAY[node_sizes.relation]) s;
END;

-- The same for every placed table, with its partitions.
CREATE VIEW colocate.placed_sizes AS
SELECT coalesce(pg_partition_root(relation), relation) AS table_name, node_id, sum(bytes) AS bytes
FROM colocate.relation_sizes(ARRAY(SELECT table_name FROM colocate.catalog_table
                                   UNION SELECT relid FROM colocate.catalog_table, pg_partition_tree(table_name)))
GROUP BY 1, 2;
