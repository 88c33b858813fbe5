
CREATE FUNCTION pg_catalog.rebalance_table_shards(
  relation regclass DEFAULT NULL, threshold float4 DEFAULT NULL, max_shard_moves int DEFAULT 1000000,
  excluded_shard_list bigint[] DEFAULT '{}', shard_transfer_mode text DEFAULT 'auto',
  drain_only boolean DEFAULT false, rebalance_strategy name DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_rebalance_table_shards';

CREATE FUNCTION pg_catalog.isolate_tenant_to_new_shard(
  table_name regclass, tenant_id "any", cascade_option text DEFAULT '', shard_transfer_mode text DEFAULT 'auto')
  RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_isolate_tenant_to_new_shard';

CREATE FUNCTION colocate.rebalance(
  table_name regclass DEFAULT NULL, strategy name DEFAULT 'by_disk_size', threshold float4 DEFAULT NULL)
  RETURNS void LANGUAGE sql
  RETURN pg_catalog.rebalance_table_shards(table_name, threshold, rebalance_strategy => strategy);

CREATE FUNCTION colocate.drain_node(node_id int, shard_transfer_mode text DEFAULT 'auto') RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_drain_node';

CREATE FUNCTION colocate.move_shard(shard_id bigint, node_id int, shard_transfer_mode text DEFAULT 'auto')
  RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_move_shard';

CREATE FUNCTION colocate.pin_shard(shard_id bigint, node_id int DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_pin_shard';

CREATE FUNCTION colocate.unpin_shard(shard_id bigint) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_unpin_shard';

CREATE FUNCTION colocate.split_shard(shard_id bigint, parts int DEFAULT 2) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_split_shard';

CREATE FUNCTION colocate.merge_shards(shard_ids bigint[]) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_merge_shards';

CREATE FUNCTION colocate.isolate_tenant(table_name regclass, tenant "any", node_id int DEFAULT NULL)
  RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_isolate_tenant';
