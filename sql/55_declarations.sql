
-- Placements that DDL declares: see include/colocate/ddl/declarations.hpp.

CREATE FUNCTION colocate.column_list(names text[]) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (SELECT string_agg(quote_ident(name), ', ') FROM unnest(names) AS name);

-- The key that a table has, or else its primary key.
CREATE FUNCTION colocate.default_key(relation regclass) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  key text := coalesce(
    (SELECT colocate.column_list(t.key) FROM colocate.tables t WHERE table_name = relation),
    colocate.column_list(ARRAY(
      SELECT attname::text FROM pg_constraint, unnest(conkey) WITH ORDINALITY AS k (attnum, position)
      JOIN pg_attribute a ON a.attrelid = relation AND a.attnum = k.attnum
      WHERE conrelid = relation AND contype = 'p' ORDER BY position)));
BEGIN
  IF key IS NULL THEN
    RAISE invalid_table_definition USING MESSAGE = format('table %s needs a distribution key', relation),
      HINT = 'Give it a primary key, or name the columns in colocate.key.';
  END IF;
  RETURN key;
END $$;

-- A NULL zone keeps the table's own.
CREATE FUNCTION colocate.set_zone(table_name regclass, zone text, key text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  target colocate.catalog_zone;
BEGIN
  zone := coalesce(zone, (SELECT t.zone_name FROM colocate.tables t
                          WHERE t.table_name = set_zone.table_name AND t.group_id <> 0));
  IF zone IS NOT NULL THEN
    PERFORM pg_advisory_xact_lock_shared(colocate.zone_lock(zone));
    target := colocate.zone(zone);
  END IF;
  IF zone IS NULL OR target.replicas IS NOT NULL THEN
    PERFORM colocate.distribute(table_name, coalesce(key, colocate.default_key(table_name)), zone => zone);
  ELSIF key IS NULL THEN
    PERFORM colocate.replicate(table_name);
    PERFORM colocate.set_table_zone(table_name, zone);
  ELSE
    RAISE invalid_parameter_value USING MESSAGE = format('a table in zone "%s" has no distribution key', zone),
      DETAIL = 'The zone keeps a copy of its tables on every node.', HINT = 'Leave out colocate.key.';
  END IF;
  PERFORM colocate.move_to_tablespace(table_name, target.tablespace);
END $$;

-- Records the zone of a reference table, or of a table that is alone in its group. It moves nothing.
CREATE FUNCTION colocate.set_table_zone(table_name regclass, zone text) RETURNS void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_set_table_zone';

CREATE FUNCTION colocate.finish_restore(table_name regclass, group_name uuid, open boolean, pending boolean)
  RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_finish_restore';

CREATE FUNCTION colocate.restore_shards(table_name regclass, first_tokens bigint[], pinned_tokens bigint[],
                                        pinned_nodes bigint[])
  RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'colocate_restore_shards';

-- `label` is what src/catalog/labels.cpp wrote in the cluster that was dumped.
CREATE FUNCTION colocate.restore_placement(relation regclass, label jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
  zone text := label -> 'zone' ->> 'zone_name';
  key text := colocate.column_list(ARRAY(SELECT jsonb_array_elements_text(label -> 'key')));
  partner regclass := (SELECT min(t.table_name) FROM colocate.catalog_table t JOIN colocate.catalog_group g USING (group_id)
                       WHERE g.name = (label ->> 'group')::uuid AND t.table_name <> relation);
BEGIN
  IF (label ->> 'kind' IN ('reference', 'distributed')) IS NOT TRUE THEN
    RAISE invalid_parameter_value USING MESSAGE = 'this is not a placement label',
      DETAIL = 'Only pg_dump writes security labels for colocate.', HINT = 'Use the distribution functions.';
  END IF;
  IF zone NOT IN (SELECT zone_name FROM colocate.catalog_zone) AND zone IS NOT NULL THEN
    PERFORM colocate.add_zone_if_missing(label -> 'zone');
  END IF;
  IF label ->> 'kind' = 'reference' THEN
    PERFORM colocate.replicate(relation);
    PERFORM colocate.set_table_zone(relation, zone);
  ELSIF partner IS NOT NULL THEN
    PERFORM colocate.distribute(relation, key, partner::text);
  ELSE
    PERFORM colocate.restore_group(relation, key, zone, label);
  END IF;
  PERFORM colocate.finish_restore(relation, (label ->> 'group')::uuid, (label -> 'open')::boolean,
                                  (label -> 'pending')::boolean);
END $$;

CREATE FUNCTION colocate.restore_group(relation regclass, key text, zone text, label jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM colocate.distribute(relation, key, 'none', (label ->> 'shard_count')::int, zone);
  PERFORM colocate.restore_shards(relation, (label ->> 'first_tokens')::bigint[], (label ->> 'pinned_tokens')::bigint[],
                                  (label ->> 'pinned_nodes')::bigint[]);
EXCEPTION WHEN object_not_in_prerequisite_state THEN
  IF zone IS NULL THEN
    RAISE;
  END IF;
  RAISE WARNING 'no node can take shards of zone "%"', zone
    USING DETAIL = format('Table %s is spread over the other nodes.', relation),
          HINT = 'Give nodes the zone''s labels and standbys, then rebalance.';
  PERFORM colocate.restore_group(relation, key, NULL, label);
  PERFORM colocate.set_table_zone(relation, zone);
END $$;

-- A distributed schema's tables have no key, and share one group of one shard.
CREATE VIEW colocate.schemas AS
SELECT l.objoid::regnamespace AS schema_name, s.group_id, s.node_id
FROM pg_seclabel l
LEFT JOIN colocate.catalog_shard s ON s.group_id = (
  SELECT min(t.group_id) FROM colocate.catalog_table t JOIN pg_class c ON c.oid = t.table_name
  WHERE c.relnamespace = l.objoid AND t.key = '{}' AND t.group_id <> 0)
WHERE l.provider = 'colocate_schema';
GRANT SELECT ON colocate.schemas TO PUBLIC;

CREATE FUNCTION colocate.join_schema(relation regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
  schema regnamespace := (SELECT relnamespace FROM pg_class WHERE oid = relation);
BEGIN
  -- Two first tables must not make a group each.
  PERFORM pg_advisory_xact_lock('colocate.schemas'::regclass::int, schema::int);
  PERFORM colocate.distribute(relation, NULL, coalesce((
    SELECT min(t.table_name)::regclass::text FROM colocate.catalog_table t JOIN pg_class c ON c.oid = t.table_name
    WHERE c.relnamespace = schema AND t.key = '{}' AND t.group_id <> 0 AND t.table_name <> relation), 'none'));
END $$;

CREATE FUNCTION colocate.distribute_schema(schema regnamespace) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  relation regclass;
BEGIN
  IF schema IN (SELECT schema_name FROM colocate.schemas) THEN
    RAISE NOTICE 'schema % is already distributed', schema;
    RETURN;
  END IF;
  SELECT t.table_name INTO relation FROM colocate.catalog_table t JOIN pg_class c ON c.oid = t.table_name
  WHERE c.relnamespace = schema ORDER BY c.oid;
  IF FOUND THEN
    RAISE object_not_in_prerequisite_state USING MESSAGE = format('cannot distribute schema %s', schema),
      DETAIL = format('Table %s has a placement of its own.', relation),
      HINT = format('Run SELECT undistribute_table(%L) first.', relation);
  END IF;
  EXECUTE format('SECURITY LABEL FOR colocate_schema ON SCHEMA %s IS %L', schema, 'distributed');
  FOR relation IN
    SELECT oid FROM pg_class
    WHERE relnamespace = schema AND relkind IN ('r', 'p') AND oid NOT IN (SELECT inhrelid FROM pg_inherits) ORDER BY oid
  LOOP
    PERFORM colocate.join_schema(relation);
  END LOOP;
  SELECT t.table_name INTO relation FROM colocate.catalog_table t JOIN pg_class c ON c.oid = t.table_name
  WHERE c.relnamespace = schema AND t.pending;
  IF FOUND THEN
    RAISE feature_not_supported USING MESSAGE = format('cannot distribute schema %s', schema),
      DETAIL = format('Foreign keys tie table %s to a table in another schema.', relation),
      HINT = 'Make the tables that the schema refers to reference tables, and drop the foreign keys that refer to it.';
  END IF;
END $$;

CREATE FUNCTION colocate.undistribute_schema(schema regnamespace) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  placed int := (SELECT group_id FROM colocate.schemas WHERE schema_name = schema);
  relation regclass;
BEGIN
  IF schema NOT IN (SELECT schema_name FROM colocate.schemas) THEN
    RAISE object_not_in_prerequisite_state USING MESSAGE = format('schema %s is not distributed', schema);
  END IF;
  EXECUTE format('SECURITY LABEL FOR colocate_schema ON SCHEMA %s IS NULL', schema);
  LOOP
    SELECT t.table_name INTO relation FROM colocate.catalog_table t JOIN pg_class c ON c.oid = t.table_name
    WHERE c.relnamespace = schema AND t.group_id = placed;
    EXIT WHEN NOT FOUND;
    PERFORM colocate.undistribute(relation, cascade => true);
  END LOOP;
END $$;
