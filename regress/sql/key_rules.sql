-- Keys and constraints that one node cannot check are refused, with the SQL that mends them.
\set SHOW_CONTEXT never
CREATE TABLE invoice (id int PRIMARY KEY, customer int NOT NULL, code text, span int4range);
SELECT create_distributed_table('invoice', 'customer');
ALTER TABLE invoice DROP CONSTRAINT invoice_pkey, ADD CONSTRAINT invoice_pkey PRIMARY KEY (customer, id);
CREATE UNIQUE INDEX "by (code)" ON invoice (lower(code)) INCLUDE (customer) WHERE code <> '';
SELECT create_distributed_table('invoice', 'customer');
DROP INDEX "by (code)";
SELECT create_distributed_table('invoice', 'customer');

ALTER TABLE invoice ADD UNIQUE (code) DEFERRABLE;
ALTER TABLE invoice ADD number int UNIQUE;
CREATE UNIQUE INDEX CONCURRENTLY ON invoice (code);
SELECT count(*) FROM pg_index WHERE indrelid = 'invoice'::regclass;
CREATE EXTENSION btree_gist;
ALTER TABLE invoice ADD EXCLUDE USING gist (span WITH &&);
ALTER TABLE invoice ADD EXCLUDE USING gist (customer WITH <>, span WITH &&);
ALTER TABLE invoice ADD EXCLUDE USING gist (customer WITH =, span WITH &&);
CREATE TABLE old_invoice (UNIQUE (code)) INHERITS (invoice);
CREATE TEMP TABLE draft () INHERITS (invoice);

-- The hint can be run as it is, also when foreign keys depend on the key.
CREATE TABLE project (id int PRIMARY KEY, tenant int NOT NULL);
CREATE TABLE task (project int REFERENCES project ON DELETE CASCADE);
INSERT INTO project VALUES (1, 7);
INSERT INTO task VALUES (1);
DO $$
DECLARE
  hint text;
BEGIN
  PERFORM create_distributed_table('project', 'tenant');
EXCEPTION WHEN feature_not_supported THEN
  GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
  RAISE NOTICE '%', hint;
  EXECUTE split_part(hint, 'distribution key: ', 2);
END $$;
SELECT create_distributed_table('project', 'tenant'), create_distributed_table('task', 'tenant');
SELECT * FROM task;

-- Foreign keys
CREATE TABLE line (customer int, invoice int, product int, other_customer int);
CREATE TABLE product (id int PRIMARY KEY);
CREATE TABLE customer (id bigint PRIMARY KEY, favourite int);
CREATE TABLE country (code text PRIMARY KEY, customer bigint);
SELECT create_distributed_table('line', 'customer'), create_distributed_table('customer', 'id', shard_count => 4),
       create_reference_table('country');
ALTER TABLE line ADD FOREIGN KEY (customer, invoice) REFERENCES invoice;
ALTER TABLE line ADD FOREIGN KEY (other_customer, invoice) REFERENCES invoice;
ALTER TABLE line ADD FOREIGN KEY (product) REFERENCES product;
ALTER TABLE line ADD FOREIGN KEY (customer) REFERENCES product;
ALTER TABLE line ADD FOREIGN KEY (customer) REFERENCES customer;
ALTER TABLE country ADD FOREIGN KEY (customer) REFERENCES customer;
CREATE TABLE both_parents () INHERITS (line, product);

-- Nothing may change where stored rows belong.
INSERT INTO invoice SELECT n, n FROM generate_series(1, 30) n;
ALTER TABLE line DROP customer;
ALTER TABLE line DROP CONSTRAINT line_customer_invoice_fkey;
ALTER TABLE line ALTER customer TYPE numeric;
\set VERBOSITY terse
ALTER TABLE invoice ALTER customer TYPE bigint USING customer + 1;
\set VERBOSITY default
CREATE TYPE region AS ENUM ('north', 'south');
CREATE TYPE place AS (region region, town text);
CREATE TABLE depot (at place, shape point, owner regrole);
SELECT create_distributed_table('depot', 'shape');
SELECT create_distributed_table('depot', 'owner');
SELECT create_distributed_table('depot', 'at');
ALTER TYPE region RENAME VALUE 'north' TO 'up';
ALTER TYPE place DROP ATTRIBUTE town;
CREATE TYPE tally AS (id int, total int);
CREATE TABLE typed OF tally WITH (colocate.key = 'id');
ALTER TYPE tally ALTER ATTRIBUTE id TYPE text CASCADE;
SET client_min_messages = warning;
DROP TYPE place CASCADE;

CREATE TEMP TABLE model (id int);
CREATE TABLE made (LIKE model);
CREATE RULE copy AS ON INSERT TO product DO INSERT INTO model VALUES (1);
CREATE TABLE made (id model);
CREATE FUNCTION count_models() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM model';

-- Values that only the session can compute are refused, unless no other node has rows to compute them for.
\set VERBOSITY default
CREATE TABLE document (id int, source oid) WITH (colocate.key = 'id');
ALTER TABLE document ADD draft oid DEFAULT lo_create(0);
INSERT INTO document SELECT n, 'document'::regclass FROM generate_series(1, 9) n;
ALTER TABLE document ADD body oid DEFAULT lo_create(0);
\set VERBOSITY terse
ALTER TABLE document ALTER draft TYPE bigint USING txid_current();
ALTER TABLE document ALTER source TYPE regclass;

-- Each copy of a reference table would repeat a function's writes.
CREATE TABLE format AS SELECT 1 AS id;
SELECT create_reference_table('format');
CREATE FUNCTION new_document() RETURNS int LANGUAGE sql AS 'INSERT INTO document VALUES (0) RETURNING id';
ALTER TABLE format ADD sample int DEFAULT new_document();
