
-- A dump restores zones by copying rows into the home node's table.
SELECT pg_extension_config_dump('colocate.catalog_zone', '');

CREATE FUNCTION colocate.spread_new_zone() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF (SELECT node_id FROM colocate.catalog_self) <> 0 THEN
    RETURN NEW;
  END IF;
  PERFORM colocate.add_zone_if_missing(to_jsonb(NEW));
  RETURN NULL;
END $$;

CREATE FUNCTION colocate.changing_metadata() RETURNS boolean
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_changing_metadata';

CREATE TRIGGER spread BEFORE INSERT ON colocate.catalog_zone
  FOR EACH ROW WHEN (NOT colocate.changing_metadata()) EXECUTE FUNCTION colocate.spread_new_zone();

CREATE FUNCTION colocate.add_zone_if_missing(zone jsonb) RETURNS void LANGUAGE sql
RETURN colocate.change_metadata(
  'INSERT INTO colocate.catalog_zone SELECT * FROM jsonb_populate_record(NULL::colocate.catalog_zone, $1::jsonb)
   ON CONFLICT DO NOTHING', zone);

-- A change of a zone locks it alone, and placing a table in it shares the lock.
CREATE FUNCTION colocate.zone_lock(name text) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended('colocate zone ' || name, 0);

CREATE FUNCTION colocate.zone(name text) RETURNS colocate.catalog_zone
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  zone colocate.catalog_zone;
BEGIN
  SELECT * INTO zone FROM colocate.catalog_zone WHERE zone_name = name;
  IF NOT FOUND THEN
    RAISE undefined_object USING MESSAGE = format('zone "%s" does not exist', name),
      HINT = 'Create it with colocate.create_zone.';
  END IF;
  RETURN zone;
END $$;

-- The zone with these settings, once they are checked. NULL keeps a setting, and '' removes the tablespace.
CREATE FUNCTION colocate.configured_zone(zone colocate.catalog_zone, shard_count int, labels text[], replicas text,
                                         tablespace text) RETURNS colocate.catalog_zone
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF shard_count NOT BETWEEN 1 AND 64000 THEN
    RAISE invalid_parameter_value USING MESSAGE = format('%s is not a valid shard count', shard_count),
      HINT = 'Use a number from 1 to 64000.';
  ELSIF replicas !~ '^(all|[1-9][0-9]?)$' THEN
    RAISE invalid_parameter_value USING MESSAGE = format('"%s" is not a valid replica count', replicas),
      HINT = 'Use a number from 1 to 99, or ''all''.';
  ELSIF ('' <> ALL (labels)) IS NOT TRUE AND labels IS NOT NULL THEN
    RAISE invalid_parameter_value USING MESSAGE = 'a label must not be empty or null';
  ELSIF tablespace <> '' AND NOT EXISTS (SELECT FROM pg_tablespace WHERE spcname = configured_zone.tablespace) THEN
    RAISE undefined_object USING MESSAGE = format('tablespace "%s" does not exist', tablespace),
      HINT = 'Create it on every node first.';
  END IF;
  zone.shard_count := coalesce(shard_count, zone.shard_count);
  zone.labels := coalesce(labels, zone.labels);
  zone.replicas := CASE WHEN replicas IS NULL THEN zone.replicas ELSE nullif(replicas, 'all')::int END;
  zone.tablespace := nullif(coalesce(tablespace, zone.tablespace), '');
  RETURN zone;
END $$;

CREATE FUNCTION colocate.create_zone(name text, shard_count int DEFAULT NULL, labels text[] DEFAULT '{}',
                                     replicas anycompatible DEFAULT 1, tablespace text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  defaults colocate.catalog_zone := (name, current_setting('colocate.shard_count')::int, '{}', 1, NULL);
BEGIN
  PERFORM pg_advisory_xact_lock(colocate.zone_lock(name));
  IF coalesce(name, '') = '' THEN
    RAISE invalid_parameter_value USING MESSAGE = 'a zone needs a name';
  ELSIF EXISTS (SELECT FROM colocate.catalog_zone WHERE zone_name = name) THEN
    RAISE duplicate_object USING MESSAGE = format('zone "%s" already exists', name);
  END IF;
  PERFORM colocate.add_zone_if_missing(
    to_jsonb(colocate.configured_zone(defaults, shard_count, labels, replicas::text, tablespace)));
END $$;

CREATE FUNCTION colocate.move_to_tablespace(table_name regclass, tablespace text) RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  relation record;
BEGIN
  FOR relation IN
    WITH tree AS (SELECT relid FROM pg_partition_tree(table_name) UNION SELECT table_name)
    SELECT c.oid::regclass AS name, CASE WHEN relkind IN ('i', 'I') THEN 'INDEX' ELSE 'TABLE' END AS kind
    FROM pg_class c
    WHERE c.oid IN (TABLE tree UNION SELECT indexrelid FROM pg_index WHERE indrelid IN (TABLE tree))
      AND reltablespace <> (SELECT oid FROM pg_tablespace WHERE spcname = move_to_tablespace.tablespace)
  LOOP
    EXECUTE format('ALTER %s %s SET TABLESPACE %I', relation.kind, relation.name, tablespace);
  END LOOP;
END $$;

CREATE FUNCTION colocate.alter_zone(name text, shard_count int DEFAULT NULL, labels text[] DEFAULT NULL,
                                    replicas anycompatible DEFAULT NULL::text, tablespace text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  old colocate.catalog_zone := colocate.zone(name);
  new colocate.catalog_zone := colocate.configured_zone(old, shard_count, labels, replicas::text, tablespace);
  member regclass;
BEGIN
  IF NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
    RAISE insufficient_privilege USING MESSAGE = 'must be superuser to change nodes and zones';
  ELSIF (old.replicas IS NULL) <> (new.replicas IS NULL) THEN
    RAISE feature_not_supported USING MESSAGE = format('cannot change zone "%s" to or from replicas ''all''', name),
      HINT = 'Create another zone, and move the tables to it with colocate.set_zone.';
  END IF;
  -- First, because rows move online only in a transaction that has not written.
  FOR member IN
    SELECT min(t.table_name) FROM colocate.tables t
    WHERE t.zone_name = name AND t.key <> '{}' AND new.shard_count <> old.shard_count GROUP BY t.group_id
  LOOP
    PERFORM alter_distributed_table(member, shard_count => new.shard_count, cascade_to_colocated => true);
  END LOOP;
  -- Not before, or a transaction that holds up the move could be waiting for it.
  PERFORM pg_advisory_xact_lock(colocate.zone_lock(name));
  old := colocate.zone(name);
  new := colocate.configured_zone(old, shard_count, labels, replicas::text, tablespace);
  PERFORM colocate.change_metadata(
    'UPDATE colocate.catalog_zone old
     SET shard_count = new.shard_count, labels = new.labels, replicas = new.replicas, tablespace = new.tablespace
     FROM jsonb_populate_record(NULL::colocate.catalog_zone, $1::jsonb) new WHERE old.zone_name = new.zone_name',
    to_jsonb(new));
  PERFORM colocate.move_to_tablespace(table_name, new.tablespace) FROM colocate.tables
  WHERE zone_name = name AND new.tablespace IS DISTINCT FROM old.tablespace;
  IF (old.labels, old.replicas) <> (new.labels, new.replicas)
     AND EXISTS (SELECT FROM colocate.tables WHERE zone_name = name AND kind = 'distributed') THEN
    PERFORM citus_rebalance_start();
  END IF;
END $$;

CREATE FUNCTION colocate.drop_zone(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  zone colocate.catalog_zone;
  member regclass;
BEGIN
  PERFORM pg_advisory_xact_lock(colocate.zone_lock(name));
  zone := colocate.zone(name);
  member := (SELECT min(table_name) FROM colocate.tables WHERE zone_name = name);
  IF member IS NOT NULL THEN
    RAISE dependent_objects_still_exist USING MESSAGE = format('cannot drop zone "%s"', name),
      DETAIL = format('Table %s is in it.', member), HINT = 'Move its tables to another zone with colocate.set_zone.';
  END IF;
  PERFORM colocate.change_metadata(
    $sql$DELETE FROM colocate.catalog_zone WHERE zone_name = $1::jsonb ->> 'zone_name'$sql$, to_jsonb(zone));
END $$;

CREATE VIEW colocate.zones AS
SELECT z.zone_name, z.shard_count, z.labels, coalesce(z.replicas::text, 'all') AS replicas, z.tablespace,
       ARRAY(SELECT t.table_name FROM colocate.tables t WHERE t.zone_name = z.zone_name
             ORDER BY t.table_name::text) AS tables
FROM colocate.catalog_zone z;

-- Each node's estimate of its own rows in a zone.
CREATE FUNCTION colocate.estimated_rows(OUT node_id int, OUT zone_name text, OUT estimated_rows bigint)
  RETURNS SETOF record LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_estimated_rows';

CREATE VIEW colocate.zone_nodes AS
SELECT g.zone_name, s.node_id, s.host, s.port, count(*)::int AS shards, coalesce(e.estimated_rows, 0) AS estimated_rows
FROM colocate.shards s
JOIN colocate.catalog_group g USING (group_id)
LEFT JOIN colocate.estimated_rows() e USING (node_id, zone_name)
WHERE g.zone_name IS NOT NULL
GROUP BY g.zone_name, s.node_id, s.host, s.port, e.estimated_rows;

GRANT SELECT ON colocate.zones, colocate.zone_nodes TO PUBLIC;
