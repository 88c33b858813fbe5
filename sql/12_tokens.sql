
-- Where a key belongs. A value of another type than its column is converted through its text.
CREATE FUNCTION colocate.token_for(table_name regclass, VARIADIC key "any") RETURNS bigint
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'colocate_token_for';

CREATE FUNCTION colocate.node_for(table_name regclass, VARIADIC key "any") RETURNS int
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'colocate_node_for';

-- For a table without a key.
CREATE FUNCTION colocate.node_for(table_name regclass) RETURNS int
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'colocate_node_for';

CREATE FUNCTION colocate.shard_for(table_name regclass, VARIADIC key "any") RETURNS bigint
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'colocate_shard_for';

CREATE FUNCTION pg_catalog.get_shard_id_for_distribution_column(table_name regclass, distribution_value "any" DEFAULT NULL)
  RETURNS bigint LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'colocate_shard_for';
