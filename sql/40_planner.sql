
-- Stands for a fragment in the coordinator's query until the planner replaces it by a scan.
CREATE FUNCTION colocate.fragment(internal) RETURNS SETOF record
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'colocate_fragment';

-- Lets one node do a part of a fragment that all of them run.
CREATE FUNCTION colocate.runs_on(node_id int) RETURNS boolean
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'colocate_runs_on';

-- A key column of a cursor's current row. The planner gives each call its real types.
CREATE FUNCTION colocate.cursor_key(internal, oid, int) RETURNS internal
  LANGUAGE c VOLATILE STRICT AS 'MODULE_PATHNAME', 'colocate_cursor_key';

-- Where the row that had this ctid is now.
CREATE FUNCTION colocate.row_versions(internal, tid) RETURNS tid[]
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'colocate_row_versions';

-- The transaction's id on the node that holds a row, for comparing with its xmin or xmax.
CREATE FUNCTION colocate.node_xact_id() RETURNS xid8
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'colocate_node_xact_id';

-- Between the address at which a node stores a row and the ctid that statements see.
CREATE FUNCTION colocate.convert_ctid(tid, node_id int) RETURNS tid
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'colocate_convert_ctid';
CREATE FUNCTION colocate.convert_ctids(tid[], node_id int) RETURNS tid[]
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'colocate_convert_ctids';
