-- The design check and the distribution plan.

CREATE FUNCTION colocate.design_check(root regclass DEFAULT NULL)
  RETURNS TABLE (severity text, code text, table_name regclass, message text, fix text, sql text)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'colocate_design_check';

CREATE FUNCTION colocate.plan_distribution(root regclass DEFAULT NULL)
  RETURNS TABLE (step int, sql text, why text)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'colocate_plan_distribution';

-- Foreign keys, and the links that only a name shows: a column track_id beside a table track with that primary key.
CREATE VIEW colocate.links AS
WITH link AS (
  SELECT conrelid AS child, confrelid AS parent, conkey AS columns, confkey AS referenced, true AS declared
  FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
  UNION ALL
  SELECT child.oid, parent.oid, ARRAY[own.attnum], ARRAY[id.attnum], false
  FROM pg_constraint primary_key
  JOIN pg_class parent ON parent.oid = primary_key.conrelid AND NOT parent.relispartition
  JOIN pg_attribute id ON id.attrelid = parent.oid AND id.attnum = ANY (primary_key.conkey)
                      AND id.attname IN ('id', parent.relname || '_id')
  JOIN pg_attribute own ON own.attname = (parent.relname || '_id')::name AND own.attrelid <> parent.oid
  JOIN pg_class child ON child.oid = own.attrelid AND child.relnamespace = parent.relnamespace
                     AND child.relkind IN ('r', 'p') AND NOT child.relispartition
  WHERE primary_key.contype = 'p'
    AND NOT EXISTS (SELECT FROM pg_constraint
                    WHERE conrelid = child.oid AND contype = 'f' AND own.attnum = ANY (conkey)))
SELECT child::regclass AS table_name, parent::regclass AS referenced_table,
       ARRAY(SELECT attname::text FROM unnest(columns) WITH ORDINALITY AS c (attnum, position)
             JOIN pg_attribute a ON a.attrelid = child AND a.attnum = c.attnum ORDER BY position) AS columns,
       declared,
       CASE WHEN p.group_id = 0 THEN true
            WHEN p.group_id IS NULL THEN coalesce(c.group_id, 0) = 0
            ELSE c.group_id IS NOT DISTINCT FROM p.group_id
                 AND NOT EXISTS (SELECT * FROM unnest(c.key, p.key) EXCEPT SELECT * FROM unnest(columns, referenced))
       END AS colocated
FROM link
LEFT JOIN colocate.catalog_table c ON c.table_name = child AND NOT c.pending
LEFT JOIN colocate.catalog_table p ON p.table_name = parent AND NOT p.pending;
GRANT SELECT ON colocate.links TO PUBLIC;
