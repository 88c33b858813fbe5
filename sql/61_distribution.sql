
CREATE FUNCTION pg_catalog.create_distributed_table(
  table_name regclass, distribution_column text, distribution_type text DEFAULT 'hash',
  colocate_with text DEFAULT 'default', shard_count int DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_create_distributed_table';

CREATE FUNCTION pg_catalog.create_distributed_table_concurrently(
  table_name regclass, distribution_column text, distribution_type text DEFAULT 'hash',
  colocate_with text DEFAULT 'default', shard_count int DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_create_distributed_table_concurrently';

CREATE FUNCTION pg_catalog.create_reference_table(table_name regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_create_reference_table';

CREATE FUNCTION pg_catalog.undistribute_table(
  table_name regclass, cascade_via_foreign_keys boolean DEFAULT false) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_undistribute_table';

CREATE FUNCTION colocate.distribute(
  table_name regclass, key text, colocate_with text DEFAULT 'default', shard_count int DEFAULT NULL,
  zone text DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_distribute';

CREATE FUNCTION colocate.replicate(table_name regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_create_reference_table';

CREATE FUNCTION colocate.undistribute(table_name regclass, cascade boolean DEFAULT false) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_undistribute_table';

CREATE FUNCTION pg_catalog.alter_distributed_table(
  table_name regclass, distribution_column text DEFAULT NULL, shard_count int DEFAULT NULL,
  colocate_with text DEFAULT NULL, cascade_to_colocated boolean DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_alter_distributed_table';

CREATE FUNCTION pg_catalog.update_distributed_table_colocation(table_name regclass, colocate_with text)
  RETURNS void LANGUAGE sql STRICT
  RETURN pg_catalog.alter_distributed_table(table_name, colocate_with => colocate_with);

-- Distributing a table leaves no rows behind, so there is nothing to do.
CREATE FUNCTION pg_catalog.truncate_local_data_after_distributing_table(table_name regclass) RETURNS void
  LANGUAGE plpgsql STRICT AS 'BEGIN END';
