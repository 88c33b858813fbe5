
-- What must be the same on every node, in words that do not depend on OIDs.
CREATE VIEW colocate.shared_definitions (object, definition) AS
WITH schemas AS (
  SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname NOT IN ('information_schema', 'colocate')
), tables AS (
  SELECT * FROM pg_class WHERE relkind IN ('r', 'p') AND relnamespace IN (TABLE schemas)
), objects (catalog, id, part, definition) AS (
  SELECT 'pg_class'::regclass, oid, 0,
         concat_ws(' ', relkind, relpersistence, 'owner', relowner::regrole, 'row security', relrowsecurity,
                   relforcerowsecurity, pg_get_partkeydef(oid), pg_get_expr(relpartbound, oid),
                   ARRAY(SELECT unnest(coalesce(relacl, acldefault('r', relowner)))::text ORDER BY 1))
  FROM tables
  UNION ALL
  SELECT 'pg_class', attrelid, attnum,
         concat_ws(' ', 'number', attnum, format_type(atttypid, atttypmod), nullif(attcollation, 0)::regcollation,
                   CASE WHEN attnotnull THEN 'NOT NULL' END, 'DEFAULT ' || pg_get_expr(adbin, adrelid))
  FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
  WHERE attrelid IN (SELECT oid FROM tables) AND attnum > 0 AND NOT attisdropped
  UNION ALL
  SELECT 'pg_class', indexrelid, 0, pg_get_indexdef(indexrelid)
  FROM pg_index WHERE indrelid IN (SELECT oid FROM tables) AND indisvalid
  UNION ALL
  SELECT 'pg_constraint', oid, 0, pg_get_constraintdef(oid)
  FROM pg_constraint WHERE connamespace IN (TABLE schemas) AND conparentid = 0 AND contype <> 'n'
  UNION ALL
  SELECT 'pg_trigger', oid, 0, concat(pg_get_triggerdef(oid), ' ', tgenabled)
  FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM tables) AND NOT tgisinternal
  UNION ALL
  SELECT 'pg_policy', oid, 0,
         concat_ws(' ', polcmd, polpermissive, polroles::regrole[], pg_get_expr(polqual, polrelid),
                   pg_get_expr(polwithcheck, polrelid))
  FROM pg_policy WHERE polrelid IN (SELECT oid FROM tables)
  UNION ALL
  SELECT 'pg_class', oid, 0, pg_get_viewdef(oid) FROM pg_class WHERE relkind = 'v' AND relnamespace IN (TABLE schemas)
  UNION ALL
  SELECT 'pg_proc', oid, 0, pg_get_functiondef(oid)
  FROM pg_proc WHERE prokind <> 'a' AND pronamespace IN (TABLE schemas)
  UNION ALL
  SELECT 'pg_type', enumtypid, 0, array_agg(enumlabel ORDER BY enumsortorder)::text
  FROM pg_enum JOIN pg_type t ON t.oid = enumtypid WHERE typnamespace IN (TABLE schemas) GROUP BY enumtypid
  UNION ALL
  SELECT 'pg_extension', oid, 0, extversion FROM pg_extension
)
SELECT object.type || ' ' || object.identity, definition
FROM objects, pg_identify_object(catalog, id, part) AS object
UNION ALL
SELECT 'placement of ' || table_name, concat_ws(' ', 'group', group_id, 'key', key, 'pending', pending)
FROM colocate.catalog_table
UNION ALL
SELECT 'map of group ' || group_id,
       md5(array_agg((first_token, shard_id, node_id) ORDER BY first_token)::text) || ' at epoch ' || epoch
FROM colocate.catalog_shard JOIN colocate.catalog_group USING (group_id)
GROUP BY group_id, epoch;

CREATE FUNCTION colocate.verify(table_name regclass DEFAULT NULL)
  RETURNS TABLE (problem text, object text, node_id int, detail text)
  LANGUAGE c AS 'MODULE_PATHNAME', 'colocate_verify';
