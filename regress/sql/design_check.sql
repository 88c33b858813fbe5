CREATE TABLE country (id int PRIMARY KEY);
CREATE TABLE plan (id int PRIMARY KEY, country_id int REFERENCES country);
CREATE TABLE tenant (id int PRIMARY KEY, plan_id int REFERENCES plan);
CREATE TABLE project (id int PRIMARY KEY, tenant_id int NOT NULL REFERENCES tenant, name text UNIQUE);
CREATE TABLE task (id int, tenant_id int REFERENCES tenant, project_id int REFERENCES project ON DELETE SET NULL,
                   PRIMARY KEY (tenant_id, id));
CREATE TABLE note (project_id int REFERENCES project, body text);
CREATE TABLE sale (buyer_id int REFERENCES tenant, seller_id int REFERENCES tenant, PRIMARY KEY (buyer_id, seller_id));

\pset format unaligned
\pset fieldsep '\n  '
\pset tuples_only on
SELECT severity || ' ' || code, message, fix, coalesce(sql, '-') FROM colocate.design_check();
\pset fieldsep ' | '

-- Another root gives other advice.
SELECT code, table_name FROM colocate.design_check('project') WHERE code IN ('can_follow', 'should_be_reference');
SELECT * FROM colocate.design_check('note');
SELECT * FROM colocate.design_check('pg_class');

-- It needs no privilege on the tables, and writes nothing.
BEGIN READ ONLY;
SET LOCAL ROLE pg_monitor;
SELECT count(*) FROM colocate.design_check();
ROLLBACK;

DROP TABLE country, plan, tenant, project, task, note, sale;

-- The distribution functions report the findings for their tables.
SET colocate.report_design_findings = on;
CREATE TABLE shop (shop_id int PRIMARY KEY);
CREATE TABLE visit (shop_id int, at date);
CREATE TABLE kind (id int PRIMARY KEY);
SELECT create_distributed_table('shop', 'shop_id');
SELECT create_distributed_table('visit', 'shop_id', colocate_with => 'none');
SELECT create_reference_table('kind');
SET colocate.report_design_findings = off;
SELECT sql FROM colocate.design_check() WHERE sql IS NOT NULL \gexec
SELECT code, table_name FROM colocate.design_check();

-- Sizes, and a table that is left pending.
SET colocate.large_table_size = 0;
CREATE TABLE region (id int PRIMARY KEY);
CREATE TABLE depot (region_id int PRIMARY KEY REFERENCES region);
INSERT INTO kind VALUES (1);
INSERT INTO region VALUES (1);
INSERT INTO depot VALUES (1);
SET client_min_messages = warning;
SELECT create_distributed_table('region', 'id');
SELECT severity, code, table_name, sql FROM colocate.design_check();
SELECT sql FROM colocate.design_check() WHERE code = 'lost_colocation' \gexec
SELECT code, table_name FROM colocate.design_check();
