-- Planned statements call these. The internal argument keeps SQL from doing so.
CREATE FUNCTION colocate.guard_partition(internal) RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_guard_partition';

CREATE FUNCTION colocate.call_in_session(internal) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_call_in_session';

CREATE FUNCTION colocate.next_of_many(internal) RETURNS bigint
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_next_of_many';

CREATE FUNCTION colocate.fire_early(internal) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_fire_early';
