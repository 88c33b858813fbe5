-- Stored rows depend on these tokens: they must never change.
CREATE TYPE colour AS ENUM ('red', 'green');
CREATE DOMAIN shade AS colour;
CREATE TYPE swatch AS (colour shade, size int);
CREATE TYPE colours AS RANGE (subtype = colour);
CREATE SCHEMA by;
CREATE FUNCTION keyed(types text) RETURNS regclass LANGUAGE plpgsql AS $$
DECLARE
  names text := (SELECT string_agg('k' || n, ', ') FROM generate_series(1, cardinality(string_to_array(types, ','))) n);
BEGIN
  EXECUTE format('CREATE TABLE by.%I (%s)', types, (
    SELECT string_agg(format('k%s %s', n, type), ', ') FROM string_to_table(types, ',') WITH ORDINALITY t (type, n)));
  PERFORM create_distributed_table(format('by.%I', types)::regclass, names);
  RETURN format('by.%I', types);
END $$;
SELECT count(keyed(types)) FROM unnest(ARRAY['int', 'bigint', 'text', 'varchar', 'uuid', 'int,text', 'shade', 'colour[]',
                                             'swatch', 'colours', 'numeric']) types;

SELECT k, colocate.token_for('by.int', k), colocate.token_for('by.bigint', k::bigint) AS as_bigint,
       hashint4(k)::bigint & 4294967295 AS postgres
FROM unnest(ARRAY[0, 1, 42, -1, NULL]) k;
SELECT k, colocate.token_for('by.text', k), colocate.token_for('by.varchar', k::varchar) AS as_varchar,
       hashtext(k)::bigint & 4294967295 AS postgres
FROM unnest(ARRAY['', 'red', 'user:42']) k;
SELECT colocate.token_for('by.uuid', '123e4567-e89b-12d3-a456-426614174000') AS uuid,
       colocate.token_for('by."int,text"', 42, 'red') AS pair, colocate.token_for('by."int,text"', NULL, 'red') AS half,
       colocate.token_for('by.numeric', 1.50) = colocate.token_for('by.numeric', 1.5) AS equal_numbers;
SELECT colocate.token_for('by.shade', 'red') AS label, colocate.token_for('by."colour[]"', '{red,green}') AS array,
       colocate.token_for('by.swatch', '(red,42)') AS composite, colocate.token_for('by.colours', '[red,green]') AS range;

-- Enum values have other OIDs on every node.
SELECT count(DISTINCT result), bool_and(success)
FROM run_command_on_workers($$SELECT colocate.token_for('by.swatch', '(green,1)')$$);

SELECT k, node_id = colocate.node_for('by.int', k) AS same_node,
       shard_id = get_shard_id_for_distribution_column('by.int', k) AS same_shard
FROM generate_series(1, 3) k
JOIN colocate.shards ON colocate.token_for('by.int', k) BETWEEN first_token AND last_token
JOIN colocate.tables USING (group_id) WHERE table_name = 'by.int'::regclass ORDER BY k;
SELECT colocate.node_for('by."int,text"', 1);
SELECT colocate.node_for('by.int', 'one');
SELECT colocate.node_for('pg_class', 1);
