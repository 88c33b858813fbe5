-- Aggregates that only the planner's own trees may call.

CREATE FUNCTION colocate.combine_state(internal, regprocedure, VARIADIC "any") RETURNS internal
  LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'colocate_combine_state';

-- The planner gives each call the result type of the aggregate that it finishes.
CREATE FUNCTION colocate.combine_result(internal) RETURNS bytea
  LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'colocate_combine_result';

CREATE AGGREGATE colocate.combine(regprocedure, VARIADIC "any") (
  STYPE = internal, SSPACE = 128, SFUNC = colocate.combine_state,
  FINALFUNC = colocate.combine_result, FINALFUNC_MODIFY = READ_WRITE);

CREATE FUNCTION colocate.collect_row(internal, record) RETURNS internal
  LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'colocate_collect_row';

CREATE FUNCTION colocate.collect_result(internal) RETURNS bigint
  LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'colocate_collect_result';

CREATE AGGREGATE colocate.collect(record) (
  STYPE = internal, SFUNC = colocate.collect_row,
  FINALFUNC = colocate.collect_result, FINALFUNC_MODIFY = READ_WRITE);

-- Default privileges must not keep a user's plan from calling them.
GRANT EXECUTE ON FUNCTION colocate.combine(regprocedure, VARIADIC "any"), colocate.collect(record) TO PUBLIC;
