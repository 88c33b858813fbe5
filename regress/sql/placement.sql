\pset tuples_only on
\pset format unaligned
CREATE VIEW placed AS
SELECT table_name, kind, key, dense_rank() OVER (ORDER BY group_id) AS place, shard_count
FROM colocate.tables ORDER BY table_name::text;

-- Tables colocate by default when their keys hash alike and their shard counts are equal.
CREATE TABLE small (id int, "Odd, name" text);
CREATE TABLE big (id bigint);
CREATE TABLE named (id text);
CREATE TABLE few (id int);
CREATE TABLE apart (id int);
CREATE TABLE pair (a int, "B" text);
CREATE TABLE whole (id int);
SELECT create_distributed_table('small', 'id'), create_distributed_table('big', 'id');
SELECT create_distributed_table('named', 'id'), create_distributed_table('apart', 'id', colocate_with => 'none');
SELECT create_distributed_table('pair', 'a, "B"'), create_distributed_table('whole', NULL);
SET citus.shard_count = 4;
SELECT create_distributed_table('few', 'id');
RESET citus.shard_count;
TABLE placed;

-- Bad arguments.
CREATE TABLE plain (id int, doc json);
CREATE TEMP TABLE scratch (id int);
SELECT create_distributed_table(NULL, 'id');
SELECT create_distributed_table('plain', 'missing');
SELECT create_distributed_table('plain', 'ctid');
SELECT create_distributed_table('plain', 'id, id');
SELECT create_distributed_table('plain', 'id', 'range');
SELECT create_distributed_table('plain', 'id', shard_count => 0);
SELECT create_distributed_table('plain', 'id', colocate_with => 'named');
SELECT create_distributed_table('plain', 'id', colocate_with => 'small', shard_count => 2);
SELECT create_distributed_table('small', 'id');
SELECT create_distributed_table('placed', 'kind');
SELECT create_reference_table('scratch');
SELECT undistribute_table('plain');
SELECT alter_distributed_table('small');
SELECT alter_distributed_table('small', shard_count => 8);
SELECT rebalance_table_shards(rebalance_strategy => 'by_luck');
SELECT rebalance_table_shards(shard_transfer_mode => 'fast');
SELECT colocate.move_shard(-1, 1);

-- Only an owner may place a table, or move a group.
CREATE ROLE placement_user;
GRANT CREATE ON SCHEMA public TO placement_user;
SET ROLE placement_user;
SELECT create_reference_table('plain');
SELECT colocate.split_shard(min(shard_id)) FROM colocate.shards;
SELECT colocate.drain_node(1);
CREATE TABLE own AS SELECT generate_series(1, 100) AS id;
SELECT create_distributed_table_concurrently('own', 'id', shard_count => 2);
SELECT colocate.move_shard(max(shard_id), 3) FROM colocate.shards;
SELECT description, state, owner, percent_done FROM colocate.jobs ORDER BY job_id LIMIT 1;
SELECT count(*) FROM own;
RESET ROLE;
DROP OWNED BY placement_user;
DROP ROLE placement_user;

-- A change rolls back with its transaction.
INSERT INTO small SELECT i, 'name ' || i % 10 FROM generate_series(1, 1000) i;
BEGIN;
SELECT alter_distributed_table('small', 'Odd, name');
UPDATE small SET id = -id;
SELECT create_reference_table('small');
SELECT count(*), sum(id) FROM small;
SELECT * FROM colocate.verify();
ROLLBACK;
SELECT count(*), sum(id) FROM small;

-- A dry run changes nothing, and is exact for a small table.
SELECT table_name, from_node, sum(rows) = (SELECT count(*) FROM small WHERE colocate.node_for('small', id) = 1)
FROM colocate.dry_run('SELECT colocate.drain_node(1)') GROUP BY 1, 2;
SELECT bool_and(takes_shards) FROM colocate.nodes WHERE role = 'worker';

-- Where owners stay the same, nothing moves.
SELECT count(*) FROM colocate.dry_run($$SELECT alter_distributed_table('small', colocate_with => 'apart')$$);
SELECT update_distributed_table_colocation('small', 'apart'), update_distributed_table_colocation('big', 'none');
SELECT alter_distributed_table('small', shard_count => 64, cascade_to_colocated => true);
CREATE VIEW map AS
SELECT s.*, epoch FROM colocate.shards s JOIN colocate.tables USING (group_id)
JOIN colocate.colocation_groups USING (group_id) WHERE table_name = 'small'::regclass ORDER BY first_token;
SELECT colocate.split_shard(shard_id, 3) FROM map LIMIT 1;
SELECT colocate.merge_shards(ARRAY(SELECT shard_id FROM map LIMIT 2));
SELECT colocate.merge_shards(ARRAY(SELECT shard_id FROM map WHERE first_token IN (0, 1 << 30)));
SELECT isolate_tenant_to_new_shard('small', 7, 'CASCADE') = get_shard_id_for_distribution_column('apart', 7);
SELECT count(*), max(epoch) FROM map;

-- A pinned tenant stays on its node, even one that takes no other shards.
SELECT colocate.isolate_tenant('small', 8, 0) AS tenant_shard \gset
SELECT colocate.rebalance(strategy => 'by_shard_count');
SELECT colocate.node_for('small', 8), colocate.node_for('apart', 8);
\set VERBOSITY sqlstate
SELECT colocate.drain_node(0);
\set VERBOSITY default
SELECT colocate.unpin_shard(:tenant_shard);
SELECT colocate.rebalance();
SELECT colocate.node_for('small', 8) > 0, count(*), sum(id) FROM small;
SELECT colocate.isolate_tenant('pair', ARRAY['1', 'one'], 2) > 0;
SELECT colocate.node_for('pair', 1, 'one'::text);
DROP TABLE small, big, named, few, apart, pair, whole, plain CASCADE;

-- Tables that foreign keys tie together wait for each other, and then move together.
CREATE TABLE country (id int PRIMARY KEY);
CREATE TABLE shop (region int, id int, country int REFERENCES country, PRIMARY KEY (region, id));
CREATE TABLE sale (shop int, region int, FOREIGN KEY (region, shop) REFERENCES shop);
INSERT INTO country VALUES (1);
INSERT INTO shop SELECT i % 7, i, 1 FROM generate_series(1, 50) i;
INSERT INTO sale SELECT id, region FROM shop;
SELECT create_distributed_table('shop', 'region');
SELECT create_distributed_table('sale', 'shop');
SELECT create_distributed_table('sale', 'region', shard_count => 2);
SELECT alter_distributed_table('sale', colocate_with => 'shop');
TABLE placed;
SELECT create_reference_table('country');
TABLE placed;
SELECT alter_distributed_table('shop', 'id');
TABLE placed;
SELECT count(*) FROM sale JOIN shop ON (shop.region, id) = (sale.region, shop);
SELECT create_reference_table('sale');
SELECT undistribute_table('shop');
SELECT undistribute_table('shop', cascade_via_foreign_keys => true);
TABLE placed;
SELECT count(*) FROM colocate.colocation_groups WHERE tables = '{}';
SELECT * FROM colocate.verify();
