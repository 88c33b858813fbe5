
-- Stands for a fragment in the coordinator's query until the planner replaces it by a scan.
CREATE FUNCTION colocate.fragment(internal) RETURNS SETOF record
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'colocate_fragment';

-- Lets one node do a part of a fragment that all of them run.
CREATE FUNCTION colocate.runs_on(node_id int) RETURNS boolean
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'colocate_runs_on';

-- A key column of a cursor's current row. The planner gives each call its real types.
CREATE FUNCTION colocate.cursor_key(internal, oid, int) RETURNS internal
  LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'colocate_cursor_key';
