-- 1. Each table is spread over the workers by a key, or copied to every node.
SELECT table_name, citus_table_type, distribution_column FROM citus_tables ORDER BY 2, 3, table_name::text;

-- 2. A query that names one key goes to the one node that holds it.
SELECT first_name, last_name, country FROM customer WHERE customer_id = 42;
EXPLAIN (COSTS OFF) SELECT first_name, last_name, country FROM customer WHERE customer_id = 42;

-- 3. A customer's invoices are on the customer's node, so each node joins its own rows.
SELECT country, count(*) AS invoices, sum(total)
FROM customer JOIN invoice USING (customer_id) GROUP BY country ORDER BY 3 DESC LIMIT 3;
EXPLAIN (COSTS OFF) SELECT country, count(*) AS invoices, sum(total)
FROM customer JOIN invoice USING (customer_id) GROUP BY country ORDER BY 3 DESC LIMIT 3;

-- 4. Every node has a copy of a reference table such as genre, so any table can join it.
SELECT genre.name, count(*) AS tracks
FROM track JOIN genre USING (genre_id) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3;
EXPLAIN (COSTS OFF) SELECT genre.name, count(*) AS tracks
FROM track JOIN genre USING (genre_id) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3;

-- 5. Lines are placed by invoice and tracks by album. Joining them moves rows, so it is refused.
\set ON_ERROR_STOP off
SELECT name, sum(quantity) AS sold
FROM invoice_line JOIN track USING (track_id) GROUP BY track_id, name ORDER BY 2 DESC LIMIT 3;
\set ON_ERROR_STOP on

-- 6. Once it is allowed, the plan shows what moves.
SET colocate.enable_repartition_joins = on;
SELECT name, sum(quantity) AS sold
FROM invoice_line JOIN track USING (track_id) GROUP BY track_id, name ORDER BY 2 DESC LIMIT 3;
EXPLAIN (COSTS OFF) SELECT name, sum(quantity) AS sold
FROM invoice_line JOIN track USING (track_id) GROUP BY track_id, name ORDER BY 2 DESC LIMIT 3;
