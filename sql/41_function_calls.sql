-- Calls are routed inside transaction blocks too, so force_delegation changes nothing.
CREATE FUNCTION pg_catalog.create_distributed_function(
  function_name regprocedure, distribution_arg_name text DEFAULT NULL, colocate_with text DEFAULT 'default',
  force_delegation boolean DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_create_distributed_function';
