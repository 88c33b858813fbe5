-- A condition on a group or a subquery keeps its expressions from the rows that would make them fail.
CREATE TABLE fact (item int, kind text, value text);
SELECT create_distributed_table('fact', 'item');
INSERT INTO fact SELECT n, 'count', n FROM generate_series(1, 9) n;
INSERT INTO fact SELECT n, 'colour', 'red' FROM generate_series(1, 9) n;

SELECT kind, sum(value::int) FROM fact GROUP BY kind HAVING kind = 'count' AND count(*) > 1;
SELECT * FROM (SELECT kind, sum(value::int) FROM fact GROUP BY kind) s WHERE kind LIKE 'cou%';
SELECT * FROM (SELECT upper(kind) AS kind, sum(value::int) FROM fact GROUP BY 1) s WHERE kind = 'COUNT';
SELECT sum(n) FROM (SELECT kind, value::int AS n FROM fact UNION ALL SELECT 'none', 5) s WHERE upper(kind) = 'COUNT';
SELECT sum(n) FROM (SELECT DISTINCT kind, value::int AS n FROM fact) s WHERE length(kind) = 5;

-- These conditions must wait.
SELECT kind, count(*) FROM fact GROUP BY ROLLUP (kind) HAVING kind IS NULL;
SELECT count(*) FROM (SELECT item * 1.0 AS n FROM fact EXCEPT SELECT item * 1.00 FROM fact) s WHERE scale(n) = 1;
SELECT count(*) FROM (SELECT item, generate_series(1, item) AS n FROM fact) s WHERE n % 2 = 0;
CREATE VIEW counts WITH (security_barrier) AS SELECT * FROM fact WHERE upper(lower(kind)) = 'COUNT';
SELECT count(*) FROM counts WHERE value::int > 4;

-- A condition on a parameter keeps its cast from failing.
CREATE TABLE label (value text, item int);
SELECT create_distributed_table('label', 'value');
INSERT INTO label VALUES ('one', 1);
SET colocate.enable_repartition_joins = on;
PREPARE alone (text) AS SELECT count(*) FROM fact WHERE $1 ~ '^[0-9]+$' AND item = $1::int;
PREPARE joined (text) AS SELECT count(*) FROM fact f JOIN label l USING (item) WHERE $1 <> '' AND l.item = $1::int;
PREPARE outer_joined (text) AS SELECT count(*) FROM fact f LEFT JOIN label USING (item) WHERE $1 <> '' AND item = $1::int;
PREPARE changed (text) AS UPDATE fact SET kind = kind WHERE $1 <> '' AND item = $1::int;
PREPARE added (text) AS INSERT INTO fact SELECT $1::int WHERE $1 <> '';
EXECUTE added('');
EXECUTE alone('x');
EXECUTE joined('');
EXECUTE outer_joined('');
EXECUTE changed('');
EXECUTE alone('1');
EXECUTE joined('1');
EXECUTE outer_joined('1');
EXECUTE changed('1');
