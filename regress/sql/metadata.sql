-- What the views show, and who may change it.
\set SHOW_CONTEXT never
SET colocate.shard_count = 6;
CREATE TABLE customer (id int, name text);
CREATE TABLE invoice (customer bigint, id int);
CREATE TABLE country (code text);
CREATE TABLE single (id int);
SELECT create_distributed_table('customer', 'id'), create_distributed_table('invoice', 'customer'),
       create_reference_table('country'), create_distributed_table('single', NULL);
ALTER TABLE customer RENAME id TO number;
SELECT node_id, role, takes_shards, labels FROM colocate.nodes;
SELECT * FROM colocate.tables ORDER BY table_name::text;
SELECT * FROM colocate.colocation_groups ORDER BY group_id;
SELECT shard_id, group_id, first_token, last_token, node_id FROM colocate.shards ORDER BY shard_id;
SELECT table_name, citus_table_type, distribution_column, colocation_id, shard_count, access_method FROM citus_tables;
SELECT table_name, count(*), count(DISTINCT nodeport) AS nodes, bool_and(shard_size >= 0) AS sized
FROM citus_shards GROUP BY 1 ORDER BY table_name::text;
SELECT role, count(*) FROM citus_nodes WHERE active GROUP BY 1 ORDER BY 1;
SELECT count(*) FROM citus_get_active_worker_nodes();

-- A group goes with its last table, on every node.
DROP TABLE customer, single;
SELECT success, result FROM run_command_on_workers('SELECT array_agg(tables::text) FROM colocate.colocation_groups');
SELECT success, result FROM run_command_on_workers('SELECT 1 / 0', parallel => false);
SELECT success, result FROM run_command_on_workers('VACUUM invoice');
SELECT DISTINCT success, result FROM run_command_on_workers('SELECT 1, 2');

CREATE ROLE metadata_user IN ROLE pg_write_all_data;
SET ROLE metadata_user;
SELECT count(*) FROM colocate.tables;
DELETE FROM colocate.catalog_table;
INSERT INTO colocate.catalog_zone VALUES ('mine', 1, '{}', 1, NULL);
SELECT citus_add_node('127.0.0.1', port) FROM colocate.nodes WHERE node_id = 1;
SELECT colocate.remove_node(1);
SELECT colocate.alter_node(1, takes_shards => false);
SELECT colocate.finish_restore('invoice', NULL, false, true);
SECURITY LABEL FOR colocate ON TABLE invoice IS '{"kind": "reference"}';
SELECT DISTINCT result FROM run_command_on_workers('SELECT current_user');
SELECT DISTINCT success FROM run_command_on_workers('ALTER SYSTEM RESET work_mem');
RESET ROLE;
DROP ROLE metadata_user;

\set VERBOSITY terse
DROP EXTENSION colocate;
SELECT undistribute_table('invoice');
DROP EXTENSION colocate;
SELECT count(*) FROM pg_seclabel;
