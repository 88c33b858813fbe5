CREATE TABLE shop (id int PRIMARY KEY);
CREATE FUNCTION node_of(shop int) RETURNS int LANGUAGE plpgsql AS
  'BEGIN RETURN (SELECT node_id FROM colocate.catalog_self); END';
CREATE PROCEDURE find(shop int, OUT node int) LANGUAGE sql AS 'SELECT node_id FROM colocate.catalog_self';
SELECT create_distributed_function('node_of(int)', 'shop');
SELECT create_distributed_table('shop', 'id');
SELECT create_distributed_function('node_of(int)', 'shop'), create_distributed_function('find(int)', '$1', 'shop');

\pset format unaligned
\pset tuples_only on
SELECT colocate.node_for('shop', 1), colocate.node_for('shop', 2), colocate.node_for('shop', 3);
SELECT node_of(1);
SELECT * FROM node_of(1 + 1);
CALL find(3, NULL);
EXPLAIN (COSTS OFF) SELECT node_of(1);

-- The mark outlasts a new body, and goes when asked.
CREATE OR REPLACE FUNCTION node_of(shop int) RETURNS int LANGUAGE sql AS 'SELECT -node_id FROM colocate.catalog_self';
SELECT node_of(1);
SELECT create_distributed_function('node_of(int)');
SELECT node_of(1);

CREATE FUNCTION greet(name text) RETURNS text RETURN name;
SELECT create_distributed_function('greet(text)', 'name', 'shop');
SELECT create_distributed_function('greet(text)', '$2', 'shop');
SELECT create_distributed_function('find(int)', 'node', 'shop');
CREATE FUNCTION browse(shop int) RETURNS refcursor RETURN 'rows'::refcursor;
SELECT create_distributed_function('browse(int)', 'shop', 'shop');
SET ROLE pg_monitor;
SELECT create_distributed_function('node_of(int)', 'shop');
