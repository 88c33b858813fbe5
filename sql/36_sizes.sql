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

-- Each node's part of pg_total_relation_size.
CREATE FUNCTION colocate.node_sizes(relation regclass, OUT node_id int, OUT bytes bigint) RETURNS SETOF record
  LANGUAGE c STRICT ROWS 10 AS 'MODULE_PATHNAME', 'colocate_node_sizes';
