
-- What statements need to know about tables that move or have moved. Transaction ids are this node's own.
-- src/executor/moving_tables.cpp reads the columns by position.
CREATE TABLE colocate.catalog_move (
  table_name regclass PRIMARY KEY,
  moving boolean NOT NULL DEFAULT false,
  switched xid8, -- older snapshots look for rows where they no longer are
  swept xid8,    -- older snapshots see rows that the node does not own
  attempt bigint NOT NULL DEFAULT 0 -- whose copies the node takes
);
GRANT SELECT ON colocate.catalog_move TO PUBLIC;

-- pg_current_xact_id() gives the client's transaction, wherever it runs.
CREATE FUNCTION colocate.own_transaction() RETURNS xid8
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_own_transaction';
REVOKE ALL ON FUNCTION colocate.own_transaction() FROM PUBLIC;

CREATE FUNCTION colocate.move_changed() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_move_changed';
REVOKE ALL ON FUNCTION colocate.move_changed() FROM PUBLIC;
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON colocate.catalog_move
  FOR EACH ROW EXECUTE FUNCTION colocate.move_changed();
ALTER TABLE colocate.catalog_move ENABLE ALWAYS TRIGGER changed;

-- These exist only to be locked: see include/colocate/executor/moving_tables.hpp.
CREATE TABLE colocate.coordinator_gate ();
CREATE TABLE colocate.fragment_gate ();

CREATE FUNCTION colocate.owns_row_support(internal) RETURNS internal
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_owns_row_support';

-- Its low cost puts it before the statement's own conditions, which must not see the rows it hides.
CREATE FUNCTION colocate.owns_row(table_name regclass, VARIADIC key "any") RETURNS boolean
  LANGUAGE c STABLE LEAKPROOF PARALLEL SAFE COST 0.001 SUPPORT colocate.owns_row_support
  AS 'MODULE_PATHNAME', 'colocate_owns_row';
