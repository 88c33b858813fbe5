-- Zones and distributed schemas place tables from DDL.
\set SHOW_CONTEXT never
SELECT colocate.alter_node(node_id, labels => '{fast}') FROM colocate.nodes WHERE node_id IN (1, 2);
SELECT colocate.create_zone('store', shard_count => 4, labels => '{fast}'), colocate.create_zone('shared', replicas => 'all'),
       colocate.create_zone('wide', 6), colocate.create_zone('safe', replicas => 2);
CREATE TABLE artist (artist_id int PRIMARY KEY) WITH (colocate.zone = 'store');
CREATE TABLE album (album_id serial, artist_id int REFERENCES artist, PRIMARY KEY (album_id, artist_id))
  WITH (fillfactor = 90, colocate.zone = 'store', colocate.key = 'artist_id');
CREATE TABLE genre (name text PRIMARY KEY) WITH (colocate.zone = 'shared');
CREATE TABLE play WITH (colocate.key = 'day, track') AS SELECT n AS day, n AS track FROM generate_series(1, 9) n;
INSERT INTO artist SELECT generate_series(1, 40);
INSERT INTO album (artist_id) SELECT generate_series(1, 40);
ANALYZE artist, album;
SELECT * FROM colocate.tables ORDER BY table_name::text;
SELECT * FROM colocate.zones ORDER BY zone_name;
SELECT zone_name, array_agg(node_id ORDER BY node_id) AS nodes, sum(shards) AS shards, sum(estimated_rows) AS rows
FROM colocate.zone_nodes GROUP BY 1;

ALTER TABLE artist SET (colocate.zone = 'wide');
SELECT colocate.alter_zone('wide', shard_count => 12);
SELECT table_name, shard_count, zone_name FROM colocate.tables ORDER BY table_name::text;
SELECT count(*) FROM artist JOIN album USING (artist_id);
SELECT colocate.drop_zone('wide');
SELECT colocate.drop_zone('store');

CREATE TABLE keyless (id int) WITH (colocate.zone = 'wide');
CREATE TABLE lost (id int PRIMARY KEY) WITH (colocate.zone = 'store');
CREATE TABLE alone (id int PRIMARY KEY) WITH (colocate.zone = 'safe');
CREATE TABLE typo (id int) WITH (colocate.keys = 'id');
CREATE TABLE copied (id int) WITH (colocate.zone = 'shared', colocate.key = 'id');
ALTER TABLE play SET (colocate.key = 'day', fillfactor = 50);
SELECT colocate.create_zone('wide');
SELECT colocate.create_zone('odd', replicas => 0);
SELECT colocate.create_zone('odd', tablespace => 'nowhere');
SELECT colocate.alter_zone('wide', replicas => 'all');

-- A schema's tables live on one node, and refer to each other freely.
SET client_min_messages = warning;
CREATE SCHEMA ann CREATE TABLE customer (id serial PRIMARY KEY, genre text REFERENCES public.genre)
                  CREATE TABLE sale (id int UNIQUE, customer int REFERENCES customer);
INSERT INTO ann.customer DEFAULT VALUES;
SELECT citus_schema_distribute('ann');
CREATE TABLE ann.refund (sale int REFERENCES ann.sale (id));
SET colocate.distribute_new_schemas = on;
CREATE SCHEMA bob;
CREATE TABLE bob.note AS SELECT 'first' AS body;
CREATE TABLE visitor AS SELECT 1 AS id;
ALTER TABLE visitor SET SCHEMA bob;
SELECT schema_name, node_id, tables FROM colocate.schemas JOIN colocate.colocation_groups USING (group_id) ORDER BY 1;
SELECT table_name, citus_table_type FROM citus_tables WHERE distribution_column = '<none>';
ALTER TABLE bob.visitor SET SCHEMA public;
SELECT citus_schema_undistribute('ann');
SELECT table_name FROM citus_tables WHERE distribution_column = '<none>';
SELECT (SELECT count(*) FROM ann.customer), (TABLE bob.note), (TABLE visitor);
SELECT citus_schema_distribute('public');
SELECT citus_schema_undistribute('ann');
