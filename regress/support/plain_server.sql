-- On the oracle, the functions that only change where rows are kept exist and do nothing.
DO $$
DECLARE
  signature text;
BEGIN
  FOREACH signature IN ARRAY ARRAY[
    'create_distributed_table(table_name regclass, distribution_column text, distribution_type text = NULL,
       colocate_with text = NULL, shard_count int = NULL)',
    'create_distributed_table_concurrently(table_name regclass, distribution_column text,
       distribution_type text = NULL, colocate_with text = NULL, shard_count int = NULL)',
    'create_reference_table(table_name regclass)',
    'undistribute_table(table_name regclass, cascade_via_foreign_keys bool = NULL)',
    'alter_distributed_table(table_name regclass, distribution_column text = NULL, shard_count int = NULL,
       colocate_with text = NULL, cascade_to_colocated bool = NULL)',
    'update_distributed_table_colocation(table_name regclass, colocate_with text)',
    'truncate_local_data_after_distributing_table(table_name regclass)',
    'create_distributed_function(function_name regprocedure, distribution_arg_name text = NULL,
       colocate_with text = NULL, force_delegation bool = NULL)',
    'rebalance_table_shards(relation regclass = NULL)',
    'citus_schema_distribute(schemaname regnamespace)',
    'citus_schema_undistribute(schemaname regnamespace)']
  LOOP
    EXECUTE format('CREATE FUNCTION pg_catalog.%s RETURNS void LANGUAGE plpgsql AS %L', signature, 'BEGIN END');
  END LOOP;
END
$$;
