-- tableoid and the names of objects mean the same on every node, although their OIDs differ.
CREATE TEMP TABLE takes_oids_here_only (note text);
CREATE TABLE reading (meter int, month int, value int) PARTITION BY RANGE (month);
CREATE TABLE winter PARTITION OF reading FOR VALUES FROM (1) TO (3);
CREATE TABLE spring PARTITION OF reading FOR VALUES FROM (3) TO (6) PARTITION BY LIST (month);
CREATE TABLE march PARTITION OF spring FOR VALUES IN (3);
CREATE TABLE april (LIKE reading);
CREATE TABLE source (meter int, name regclass, number oid);
SELECT create_distributed_table('reading', 'meter'), create_distributed_table('april', 'meter');
SELECT create_distributed_table('source', 'meter');
INSERT INTO reading SELECT meter, month, 1 FROM generate_series(1, 12) meter, generate_series(1, 3) month;
INSERT INTO april SELECT meter, 4, 1 FROM generate_series(1, 12) meter;

SELECT tableoid = 'winter'::regclass FROM (SELECT tableoid FROM reading ORDER BY month LIMIT 1) first;
SELECT DISTINCT to_json(tableoid)::text = to_json('march'::regclass::oid)::text FROM march;
SELECT tableoid::regclass::text, count(*) FROM reading GROUP BY ROLLUP (tableoid) ORDER BY 1;
SELECT count(r.tableoid), count(*) FROM generate_series(1, 20) n LEFT JOIN march r ON r.meter = n;
DELETE FROM reading WHERE (tableoid, ctid) IN (SELECT tableoid, ctid FROM reading ORDER BY meter, month LIMIT 4);
UPDATE reading SET value = 2 WHERE tableoid IN (SELECT oid FROM pg_class WHERE relname = 'march');
UPDATE reading SET value = value + 10 WHERE tableoid = ANY ('{winter}'::regclass[]);
UPDATE reading SET value = value + 100 WHERE has_table_privilege(tableoid, 'SELECT');
WITH gone AS (DELETE FROM reading WHERE meter > 9 RETURNING tableoid)
SELECT relname, count(*) FROM gone JOIN pg_class c ON c.oid = gone.tableoid GROUP BY 1 ORDER BY 1;
SELECT month, count(*), sum(value) FROM reading GROUP BY 1 ORDER BY 1;

INSERT INTO source SELECT meter, tableoid, tableoid FROM reading;
UPDATE source SET number = 'april'::regclass WHERE name = 'march'::regclass;
SELECT name::text, number::regclass::text, count(*) FROM source GROUP BY 1, 2 ORDER BY 1, 2;

-- A cached plan learns of a partition's new partition.
CREATE FUNCTION partitions() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  used CURSOR FOR SELECT DISTINCT tableoid AS number FROM reading;
BEGIN
  FOR one IN used LOOP
    RETURN NEXT one.number::regclass;
  END LOOP;
END $$;
SELECT partitions() ORDER BY 1;
ALTER TABLE spring ATTACH PARTITION april FOR VALUES IN (4);
SELECT partitions() ORDER BY 1;

-- A grouped query can filter by a partition's name inside a write.
UPDATE source SET number = 0
FROM (SELECT meter, max(tableoid::regclass::text) FROM reading WHERE tableoid::regclass::text <> 'winter' GROUP BY 1) m
WHERE m.meter = source.meter AND m.max = 'march';
DELETE FROM source WHERE 'march' IN (SELECT tableoid::regclass::text FROM reading WHERE meter = source.meter GROUP BY 1);
SELECT tableoid::regclass::text, count(*) FROM reading GROUP BY tableoid::regclass ORDER BY 1;
SELECT tableoid::regclass, pg_relation_size(tableoid) > 0 FROM reading GROUP BY tableoid ORDER BY tableoid::regclass::text;
