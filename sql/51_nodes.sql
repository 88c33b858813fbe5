
CREATE FUNCTION colocate.add_node(host text, port int, labels text[] DEFAULT '{}') RETURNS int
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_add_node';

CREATE FUNCTION colocate.remove_node(node_id int) RETURNS void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_remove_node';

CREATE FUNCTION colocate.set_node_addresses(node_id int, hosts text[], ports int[]) RETURNS void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_set_node_addresses';

CREATE FUNCTION colocate.copy_roles() RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_copy_roles';

-- On a worker, what the home node gave the existing rows in a column that ALTER TABLE is adding.
CREATE FUNCTION colocate.added_value(number int, of_type anyelement) RETURNS anyelement
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'colocate_added_value';

-- Runs a statement on every node, for a superuser. $1 is `arguments`, in its text form.
CREATE FUNCTION colocate.change_metadata(statement text, arguments jsonb) RETURNS void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_change_metadata';

CREATE FUNCTION pg_catalog.run_command_on_workers(
  command text, parallel boolean DEFAULT true,
  OUT nodename text, OUT nodeport int, OUT success boolean, OUT result text) RETURNS SETOF record
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_run_command_on_workers';

CREATE FUNCTION colocate.node_at(host text, port int) RETURNS int
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  id int := (SELECT min(node_id) FROM colocate.nodes n WHERE node_at.host || ':' || node_at.port = ANY (n.addresses));
BEGIN
  IF id IS NULL THEN
    RAISE undefined_object USING MESSAGE = format('there is no node at %s:%s', host, port),
      HINT = 'The view colocate.nodes lists the nodes.';
  END IF;
  RETURN id;
END $$;

-- NULL leaves a property as it is.
CREATE FUNCTION colocate.alter_node(node_id int, takes_shards boolean DEFAULT NULL, labels text[] DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  node colocate.catalog_node := (SELECT n FROM colocate.catalog_node n WHERE n.node_id = alter_node.node_id);
BEGIN
  IF node IS NULL THEN
    RAISE undefined_object USING MESSAGE = format('node %s does not exist', node_id);
  END IF;
  node.takes_shards := coalesce(takes_shards, node.takes_shards);
  node.labels := coalesce(labels, node.labels);
  PERFORM colocate.change_metadata(
    'UPDATE colocate.catalog_node old SET takes_shards = new.takes_shards, labels = new.labels
     FROM jsonb_populate_record(NULL::colocate.catalog_node, $1::jsonb) new WHERE old.node_id = new.node_id',
    to_jsonb(node));
END $$;
