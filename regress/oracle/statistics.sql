-- After ANALYZE, the statistics describe the whole table. The sample is the whole of tables this small.
CREATE TYPE mood AS ENUM ('calm', 'keen');
CREATE TABLE item (id int PRIMARY KEY, gone int, t int, m mood, note text, tags int[], j json);
SELECT create_distributed_table('item', 'id');
ALTER TABLE item DROP gone;
CREATE STATISTICS item_pairs (ndistinct) ON t, m FROM item;
INSERT INTO item SELECT i, floor(sqrt(i)), CASE WHEN i % 3 = 0 THEN 'calm' ELSE 'keen' END::mood,
                        CASE WHEN i % 4 = 0 THEN 'n' || i END, ARRAY[i % 5], '{}' FROM generate_series(1, 3000) i;
CREATE VIEW summary AS
  SELECT tablename, attname, inherited, null_frac, avg_width, n_distinct, most_common_freqs[:3],
         left(histogram_bounds::text, 30), most_common_elems::text
    FROM pg_stats WHERE schemaname = 'public' ORDER BY 1, 2;
ANALYZE item (t);
TABLE summary;
VACUUM ANALYZE item;
TABLE summary;
SELECT n_distinct FROM pg_stats_ext WHERE statistics_name = 'item_pairs';
SELECT reltuples FROM pg_class WHERE relname = 'item';
DELETE FROM item WHERE id > 1000;
VACUUM item;
SELECT reltuples FROM pg_class WHERE relname = 'item';
CREATE INDEX ON item (t);
CREATE INDEX CONCURRENTLY ON item (m);
ALTER TABLE item ADD UNIQUE (id, t);
REINDEX TABLE item;
SELECT reltuples FROM pg_class WHERE relname = 'item';

CREATE TABLE part (id int, v int) PARTITION BY RANGE (v);
CREATE TABLE part_low PARTITION OF part FOR VALUES FROM (0) TO (100);
CREATE TABLE part_high PARTITION OF part DEFAULT;
SELECT create_distributed_table('part', 'id');
INSERT INTO part SELECT i, i FROM generate_series(1, 400) i;
DROP TABLE item;
ANALYZE part;
TABLE summary;
SELECT relname, reltuples FROM pg_class WHERE relname LIKE 'part%' AND relnamespace = 'public'::regnamespace ORDER BY 1;

-- Sizes are those of the whole table, give or take each node's last page.
CREATE TABLE wide (id int PRIMARY KEY, filler char(1000) DEFAULT '');
SELECT create_distributed_table('wide', 'id');
INSERT INTO wide SELECT generate_series(1, 7000);
CREATE FUNCTION size_of(regclass) RETURNS bigint LANGUAGE sql AS 'SELECT pg_table_size($1)';
SELECT pg_relation_size('wide') / 1000000, pg_relation_size('wide', 'main') / 1000000, size_of('wide') / 1000000,
       pg_total_relation_size('wide') = pg_table_size('wide') + pg_indexes_size('wide'),
       pg_relation_size('wide_pkey') > 150000, pg_table_size(0);
